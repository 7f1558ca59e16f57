package gateway

import (
	"cmp"
	"maps"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/acme"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy"
	"github.com/gw/gw/internal/server"
)

// plan is a config with its files read, its routes built and its parts
// declared. Making one opens no socket and starts nothing, so a bad one changes nothing.
type plan struct {
	cfg       *config.Config
	completed *config.Completed // has cfg
	parts     *lifecycle.Set
	routes    *proxy.Routes
	settings  map[string]*server.Settings // by listener
	faults    action.Faults

	certificates map[string]*certificates // by listener, for those with TLS
	acme         acme.Settings

	// Set when the parts are installed.
	listeners map[string]*listener // by name
	admin     *adminSocket
}

// newPlan returns a plan for every valid config, and with it the faults of the files that it names.
// It takes over what has not changed from the plan in force, and so can be installed only after that one.
func (g *Gateway) newPlan(given *config.Config) (*plan, error) {
	last := cmp.Or(g.current.Load(), new(plan))
	given = new(*given)
	addACMEBlock(given)
	completed, err := given.Complete(last.completed)
	if err != nil {
		return nil, err
	}
	cfg := completed.Config
	p := &plan{cfg: cfg, completed: completed, parts: lifecycle.NewSet(), settings: map[string]*server.Settings{}, listeners: map[string]*listener{}}
	p.certificates = map[string]*certificates{}
	// Sockets are declared first, since they are the likeliest to fail to open.
	g.declareAdminSocket(p)
	for _, name := range slices.Sorted(maps.Keys(cfg.Listeners)) {
		g.declareListener(p, name)
	}
	p.routes = proxy.Build(completed, last.routes, &g.runtime, p.parts, &p.faults)
	p.setTunnels()
	g.declareACME(p)
	p.setCertifiedHosts()
	g.declareServing(p)
	g.declareHTTP3Serving(p)
	p.declareOrders()
	if len(p.faults) > 0 {
		return p, config.Errors(p.faults)
	}
	return p, nil
}

// setCertifiedHosts tells the routes which hosts each listener has certificates for.
func (p *plan) setCertifiedHosts() {
	for name, certs := range p.certificates {
		if p.settings[name].TCP {
			continue
		}
		hosts := proxy.CertifiedHosts{}
		for host := range certs.leaves {
			hosts[host] = true
		}
		for host := range certs.automatic {
			hosts[host] = true
		}
		p.routes.SetCertifiedHosts(name, hosts, p.cfg.Listeners[name].TLS.ClientCA != "")
		p.routes.AddCheckedHosts(p.settings[name].TLSByHost)
	}
}
