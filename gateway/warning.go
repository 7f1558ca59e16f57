package gateway

import (
	"crypto/x509"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/pemfile"
)

// Warnings returns all the warnings about a config that Check accepts: its own,
// and those that show in the files it names or among its routes.
func Warnings(cfg *config.Config) []config.Warning { return Options{}.Warnings(cfg) }

// Warnings is the function Warnings for a config that may use the names in o.
func (o Options) Warnings(cfg *config.Config) []config.Warning {
	p, _ := newGateway(o).newPlan(cfg) // faults are for Check to report
	if p == nil {
		return nil
	}
	warnings := p.cfg.Warnings()
	listeners := slices.Sorted(maps.Keys(p.cfg.Listeners))
	var plain []string
	for _, name := range listeners {
		if p.cfg.Listeners[name].TLS == nil {
			plain = append(plain, name)
		} else {
			warnings = append(warnings, certificateWarnings(p.cfg, name)...)
		}
	}
	warnings = append(warnings, p.routes.PassthroughWarnings(p.cfg)...)
	return append(warnings, p.routes.Warnings(withoutTCP(p.cfg, listeners), withoutTCP(p.cfg, plain))...)
}

func certificateWarnings(cfg *config.Config, listener string) (warnings []config.Warning) {
	key, settings, hosts := "listeners."+listener+".tls", cfg.Listeners[listener].TLS, routeHostsOn(cfg, listener)
	examine := func(key, cert, private string) {
		pair, faults := pemfile.KeyPair(key, cert, private)
		if len(faults) > 0 {
			return
		}
		warn := func(cause string) { warnings = append(warnings, config.Warning{Key: key + ".cert", Cause: cause}) }
		if leaf := pair.Leaf; time.Now().After(leaf.NotAfter) {
			warn("the certificate expired on " + leaf.NotAfter.Format(time.DateOnly))
		} else if time.Now().Before(leaf.NotBefore) {
			warn("the certificate is not valid before " + leaf.NotBefore.Format(time.RFC3339))
		}
		if names := certificateNames(pair.Leaf); !hosts.anyHost && !slices.ContainsFunc(names, hosts.fit) {
			warn(fmt.Sprintf("the certificate is for %q, which fits the host of no route on this listener", names))
		}
	}
	if settings.Cert != "" {
		examine(key, settings.Cert, settings.Key)
	}
	for i, pair := range settings.Certificates {
		examine(fmt.Sprintf("%s.certificates[%d]", key, i), pair.Cert, pair.Key)
	}
	return warnings
}

func certificateNames(leaf *x509.Certificate) (names []string) {
	for _, name := range leaf.DNSNames {
		names = append(names, strings.ToLower(name))
	}
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	return names
}

// routeHosts are the hosts that the routes of a listener serve.
type routeHosts struct {
	anyHost bool
	// names has each host without its port, and the wildcard of a certificate that would cover it.
	names, covering map[string]bool
}

func routeHostsOn(cfg *config.Config, listener string) routeHosts {
	h := routeHosts{anyHost: cfg.Listeners[listener].TCP != nil, names: map[string]bool{}, covering: map[string]bool{}}
	for i := range cfg.Routes {
		route := &cfg.Routes[i]
		if route.Passthrough || len(route.Listeners) > 0 && !slices.Contains(route.Listeners, listener) {
			continue
		}
		h.anyHost = h.anyHost || len(route.AllHosts()) == 0 && !onlySecures(route.Redirect)
		for _, host := range route.AllHosts() {
			name := strings.TrimSuffix(netaddr.Hostname(host), ".")
			_, parent, _ := strings.Cut(name, ".")
			h.names[name], h.covering["*."+parent] = true, true
		}
	}
	return h
}

// onlySecures reports whether a redirect, in either of its forms, changes nothing but the scheme to https.
func onlySecures(redirect *config.Redirect) bool {
	if redirect == nil {
		return false
	}
	parts, _ := redirect.Parts()
	return parts == config.Redirect{Scheme: "https", Status: redirect.Status}
}

// fit reports whether a client could reach a route by a name of a certificate.
func (h routeHosts) fit(name string) bool {
	fits := h.names[name] || h.covering[name]
	for i := range len(name) {
		fits = fits || name[i] == '.' && h.names["*"+name[i:]]
	}
	return fits
}
