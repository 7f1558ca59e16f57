package gateway

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/acme"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/statedir"
)

const maxACMEHosts = 10_000 // on one listener

// addACMEBlock gives a config whose listeners use ACME the block that it may leave out.
func addACMEBlock(cfg *config.Config) {
	for _, l := range cfg.Listeners {
		if cfg.ACME == nil && l.TLS != nil && l.TLS.ACME {
			cfg.ACME = &config.ACME{}
		}
	}
}

// acmeHosts returns the exact host names of a listener's routes, but for those that it has a certificate for.
func acmeHosts(p *plan, listener string, given *certificates) ([]string, error) {
	hosts := slices.DeleteFunc(slices.Sorted(maps.Keys(routeHostsOn(p.cfg, listener).names)), func(host string) bool {
		_, notAddress := netip.ParseAddr(host)
		return notAddress == nil || strings.Contains(host, "*") || p.routes.PassesThrough(listener, host)
	})
	if len(hosts) == 0 && p.settings[listener].TCP {
		return nil, errors.New("with tcp, gets the certificates of the routes that have a host and name no listeners, and there is none")
	}
	if len(hosts) == 0 {
		return nil, errors.New("needs a route on this listener with a host, such as shop.example.com; a wildcard, an IP address or a passthrough host gets no certificate")
	}
	hosts = slices.DeleteFunc(hosts, func(host string) bool { return len(given.named(host)) > 0 })
	if len(hosts) > maxACMEHosts {
		return nil, fmt.Errorf("the listener's routes have %d hosts, and the limit is %d", len(hosts), maxACMEHosts)
	}
	return hosts, nil
}

// declareACME declares a certificate for each host that needs one. It comes
// before the listeners serve, so that they have what is stored from the first handshake on.
func (g *Gateway) declareACME(p *plan) {
	if p.cfg.ACME == nil {
		return
	}
	p.acme = acme.Settings{
		Directory: p.cfg.ACME.Directory, Email: p.cfg.ACME.Email,
		Folder: filepath.Join(statedir.Resolve(p.cfg.StateDir), "acme"),
	}
	if p.cfg.ACME.CA != "" {
		var err error
		p.acme.Roots, err = pemfile.Authorities(p.cfg.ACME.CA)
		p.faults.Add("acme.ca", err)
	}
	for _, name := range slices.Sorted(maps.Keys(p.cfg.Listeners)) {
		settings, certs := p.cfg.Listeners[name].TLS, p.certificates[name]
		p.acme.PlainHTTP = p.acme.PlainHTTP || settings == nil && !p.settings[name].TCP
		if settings == nil || !settings.ACME {
			continue
		}
		hosts, err := acmeHosts(p, name, certs)
		p.faults.Add("listeners."+name+".tls.acme", err)
		for _, host := range hosts {
			certs.automatic[host] = nil
			lifecycle.Declare(p.parts, lifecycle.Part[*acme.Certificate]{
				Name:  p.acmePartName(host),
				Open:  func() (*acme.Certificate, error) { return acme.Open(host, p.acme, g.log), nil },
				Use:   func(c *acme.Certificate) { certs.automatic[host] = c },
				Final: true,
				Leave: (*acme.Certificate).Stop,
				Close: (*acme.Certificate).Close,
			})
		}
	}
}

// declareOrders starts the orders. It comes after the listeners serve, since they respond to the challenges.
func (p *plan) declareOrders() {
	hosts := map[string]*acme.Certificate{}
	for _, certs := range p.certificates {
		maps.Copy(hosts, certs.automatic)
	}
	for host := range hosts {
		lifecycle.Declare(p.parts, lifecycle.Part[*acme.Certificate]{Name: p.acmePartName(host), Use: func(c *acme.Certificate) { c.Start(p.acme) }})
	}
}

func (p *plan) acmePartName(host string) string {
	return host + " " + p.acme.Directory + " " + p.acme.Folder
}
