package proxy

import (
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/tunnel"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/server"
)

var errPassedThrough = errors.New("the host's TLS is passed through to its endpoint; ask for it on a connection of its own")

// tunnels is the server.Tunnels of one listener under one config.
type tunnels struct {
	routes   *Routes
	listener string
	endsTLS  bool
	idle     time.Duration
	tcp      *tunnelMatch // nil unless the listener has tcp
}

// tunnelMatch is where a connection goes, and the address lists on its way.
type tunnelMatch struct {
	route  *route // nil on a tcp listener
	target *tunnel.Target
	guards []*filters.Step
}

// buildTunnels follows the routes.
func (r *Routes) buildTunnels(b *action.Builder, facts []router.Facts) {
	r.passthrough = router.NewPassthrough(r.table, b.Config.Routes, facts)
	r.tunnels = map[string]*tunnels{}
	var passing []*route
	for _, route := range r.routes {
		if route.Config.Passthrough {
			passing = append(passing, route)
		}
	}
	for name, cfg := range b.Config.Listeners {
		t := &tunnels{routes: r, listener: name, endsTLS: cfg.TLS != nil, idle: cfg.StreamIdleTimeout}
		if cfg.TCP != nil {
			lists := &config.Route{Name: name, Allow: cfg.TCP.Allow, Deny: cfg.TCP.Deny}
			chain, _ := filters.Build(&filters.Env{Config: b.Config, Route: lists}, nil) // address lists read no file
			t.tcp = &tunnelMatch{target: tunnel.NewListener(b, name), guards: chain.Steps}
		}
		if cfg.TCP != nil || slices.ContainsFunc(passing, func(route *route) bool { return route.isOn(name) }) {
			r.tunnels[name] = t
		}
	}
	r.refuseUnseenGuards(b)
}

func (r *route) isOn(listener string) bool {
	return r.Config.Listeners == nil || slices.Contains(r.Config.Listeners, listener)
}

// Tunnels returns what takes those of a listener's connections that gw does not read, or nil if it reads all.
func (r *Routes) Tunnels(listener string) server.Tunnels {
	if t := r.tunnels[listener]; t != nil {
		return t
	}
	return nil
}

// PassesThrough reports whether a passthrough route takes a host on a listener.
func (r *Routes) PassesThrough(listener, host string) bool {
	t := r.tunnels[listener]
	return t != nil && t.tcp == nil && t.Takes(host)
}

func (t *tunnels) findRoute(host []byte) (*route, []router.Inherited) {
	var room [router.MaxName]byte
	name, _ := router.AppendName(room[:0], host)
	index, inherited, found := t.routes.passthrough.Match(t.listener, name, t.endsTLS)
	if !found {
		return nil, nil
	}
	return t.routes.routes[index], inherited
}

// match returns nil if gw itself serves the name.
func (t *tunnels) match(serverName string) *tunnelMatch {
	if t.tcp != nil {
		return t.tcp
	}
	route, inherited := t.findRoute([]byte(serverName))
	if route == nil {
		return nil
	}
	m := &tunnelMatch{route: route, target: route.Action.(*tunnel.Target), guards: slices.Clone(route.Chain.Steps)}
	for _, from := range inherited {
		for _, step := range t.routes.routes[from.Route].Chain.Steps {
			if step.Kind&from.Kinds != 0 && !slices.ContainsFunc(m.guards, step.Repeats) {
				m.guards = append(m.guards, step)
			}
		}
	}
	return m
}

func (m *tunnelMatch) admits(client netip.Addr) bool {
	request := &filter.Request{Client: client}
	return !slices.ContainsFunc(m.guards, func(step *filters.Step) bool { return step.Filter.Request(request).Kind != filter.Admitted })
}

// Takes implements server.Tunnels.
func (t *tunnels) Takes(serverName string) bool {
	route, _ := t.findRoute([]byte(serverName))
	return route != nil
}

// Open implements server.Tunnels.
func (t *tunnels) Open(client *server.Connection) server.TunnelHandler {
	m := t.match(client.ServerName)
	h := &tunnelHandler{client: client, guarded: len(m.guards) > 0}
	if m.admits(client.Peer.Addr) {
		h.Connection = m.target.Connect(client, t.listener, t.idle)
	} else {
		h.Connection = m.target.Refuse(client, t.listener)
	}
	return h
}

// tunnelHandler puts a connection to the guards of each config that follows the one that admitted it.
type tunnelHandler struct {
	*tunnel.Connection
	client  *server.Connection
	guarded bool // by the last of those configs
}

// Revoked implements server.TunnelHandler.
func (h *tunnelHandler) Revoked(next server.Tunnels) bool {
	var m *tunnelMatch
	if t, ok := next.(*tunnels); ok {
		m = t.match(h.client.ServerName)
	}
	if m == nil {
		return h.guarded // the removal of a route that was open to all revokes nothing
	}
	h.guarded = len(m.guards) > 0
	return !m.admits(h.client.Peer.Addr)
}

// refusePassedThrough keeps a request that gw has decrypted from a host whose TLS it must not end.
// A browser then stops sharing that connection (RFC 9110, section 15.5.20).
func (x *request) refusePassedThrough() exchange.Outcome {
	t := x.binding.tunnels[x.binding.name]
	if t == nil || t.tcp != nil || !x.Req.Peer.TLS {
		return exchange.Undecided
	}
	start := len(x.Text)
	x.Text, _ = router.AppendName(x.Text, x.Req.Host)
	index, _, found := x.binding.passthrough.Match(t.listener, x.Since(start), t.endsTLS)
	if !found {
		return exchange.Undecided
	}
	x.Metrics = x.binding.routes[index].metrics
	return x.Refuse(exchange.Misdirected, errPassedThrough)
}
