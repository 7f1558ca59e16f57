package proxy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/proxy/router"
)

// routeListeners says of each listener that serves routes whether it has tls.
func routeListeners(cfg *config.Config) map[string]bool {
	listeners := map[string]bool{}
	for name, l := range cfg.Listeners {
		if l.TCP == nil {
			listeners[name] = l.TLS != nil
		}
	}
	return listeners
}

// refuseUnseenGuards makes a fault of each guard that a passthrough route would go around.
func (r *Routes) refuseUnseenGuards(b *action.Builder) {
	if r.passthrough == nil {
		return
	}
	inherited := r.passthrough.Inheritance()
	for _, i := range slices.Sorted(maps.Keys(inherited)) {
		for _, from := range inherited[i] {
			from.Kinds &^= router.Allow | router.Deny
			if names := r.inheritedNames(r.routes[i], from); len(names) > 0 {
				b.Faults.Add(routeKey(i)+".passthrough", fmt.Errorf(
					"would inherit %s from %s, but gw sees none of its requests; set public: true, or give the two different hosts or listeners",
					strings.Join(names, ", "), r.label(from.Route)))
			}
		}
	}
	for _, s := range r.passthrough.NeverMatching(routeListeners(b.Config)) {
		if r.routes[s.Route].Chain.Kinds != 0 {
			b.Faults.Add(routeKey(s.Route), errors.New("has a guard, but "+r.neverMatches(s)))
		}
	}
}

// PassthroughWarnings returns those about the passthrough routes of the config that r was built from.
func (r *Routes) PassthroughWarnings(cfg *config.Config) (warnings []config.Warning) {
	if r.passthrough == nil {
		return nil
	}
	listeners := routeListeners(cfg)
	for _, s := range r.passthrough.NeverMatching(listeners) {
		warnings = append(warnings, config.Warning{Key: routeKey(s.Route), Cause: r.neverMatches(s)})
	}
	for _, name := range slices.Sorted(maps.Keys(listeners)) {
		for i, route := range r.routes {
			if route.Config.Passthrough && route.isOn(name) && skipsClientCA(&route.Config, cfg.Listeners[name].TLS) {
				cause := fmt.Sprintf("takes clients on listener %q that no client_ca has checked, since gw does not end their TLS", name)
				warnings = append(warnings, config.Warning{Key: routeKey(i) + ".passthrough", Cause: cause})
			}
		}
	}
	return append(warnings, r.sharedPoolWarnings()...)
}

// sharedPoolWarnings is about guards that a client can go around by naming one host in its ClientHello and another in its requests.
func (r *Routes) sharedPoolWarnings() (warnings []config.Warning) {
	guarded := map[string][]*route{} // by pool
	for _, g := range r.routes {
		if g.Chain.Kinds != 0 && len(g.Config.AllHosts()) > 0 {
			for _, pool := range rewrite.PoolsOf(&g.Config) {
				guarded[pool] = append(guarded[pool], g)
			}
		}
	}
	for i, route := range r.routes {
		if !route.Config.Passthrough || route.Config.Public {
			continue
		}
		for _, pool := range route.pools {
			if at := slices.IndexFunc(guarded[pool], route.skipsGuardsOfOtherHost); at >= 0 {
				cause := fmt.Sprintf("shares pool %q with route %q, whose guards a client can go around by asking for that host inside its TLS; "+
					"give the two the same address lists or different pools, or set public: true", pool, guarded[pool][at].Config.Name)
				warnings = append(warnings, config.Warning{Key: routeKey(i) + ".passthrough", Cause: cause})
			}
		}
	}
	return warnings
}

func (r *route) skipsGuardsOfOtherHost(g *route) bool {
	isOther := func(host string) bool { return !slices.Contains(r.Config.AllHosts(), host) }
	lacks := func(step *filters.Step) bool {
		return step.Kind != 0 && !slices.ContainsFunc(r.Chain.Steps, step.Repeats)
	}
	return g.Config.Tenant == r.Config.Tenant && slices.ContainsFunc(g.Config.AllHosts(), isOther) && slices.ContainsFunc(g.Chain.Steps, lacks)
}

// skipsClientCA reports whether a listener seems to ask a passthrough route's clients for certificates.
// A route that names the listener is meant to stand beside its client_ca.
func skipsClientCA(route *config.Route, tls *config.ListenerTLS) bool {
	if tls == nil {
		return false
	}
	for _, clients := range tls.Clients {
		for _, checked := range clients.Hosts {
			covers := func(host string) bool { return router.HostCovers(strings.ToLower(checked), host) }
			if clients.ClientCA != "" && slices.ContainsFunc(route.AllHosts(), covers) {
				return true
			}
		}
	}
	return tls.ClientCA != "" && route.Listeners == nil
}

// ExplainTunnel says, for people, where a listener would pass a connection that asks for a name. It is empty if gw would read it.
func (r *Routes) ExplainTunnel(listener, serverName string) string {
	t := r.tunnels[listener]
	if t == nil {
		return ""
	}
	m := t.match(serverName)
	if m == nil {
		return ""
	}
	text := fmt.Sprintf("listener %s: tcp, with no routes\n", listener)
	if m.route != nil {
		text = fmt.Sprintf("listener %s: route %s (%s)\n  matches %s\n", listener, m.route.Config.Name, m.route.Key, describeHosts(&m.route.Config))
	}
	for _, step := range m.guards {
		if m.route != nil {
			text += fmt.Sprintf("  passes %s, from route %s\n", step.Name, step.Route)
		} else {
			text += fmt.Sprintf("  passes %s\n", step.Name)
		}
	}
	return text + "  " + m.target.Describe(nil) + "\n"
}
