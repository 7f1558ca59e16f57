package gateway

import (
	"cmp"
	"context"
	neturl "net/url"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/server"
)

// setTunnels gives each listener what takes the connections that gw does not read.
func (p *plan) setTunnels() {
	for name, settings := range p.settings {
		settings.Tunnels, settings.TCP = p.routes.Tunnels(name), p.cfg.Listeners[name].TCP != nil
		if settings.TCP && settings.TLS != nil {
			settings.TLS.NextProtos = nil // gw knows nothing of the protocol
		}
	}
}

// drainTunnels counts no cut as a failure: gw cannot tell a client that is done from one that is not.
func (g *Gateway) drainTunnels(s *server.Server) {
	ctx, cancel := context.WithTimeout(g.runtime.ShutdownDeadline, time.Duration(g.drainTimeout.Load()))
	defer cancel()
	s.DrainTunnels(ctx)
}

// withoutTCP returns those of names that serve routes.
func withoutTCP(cfg *config.Config, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return cfg.Listeners[name].TCP != nil })
}

// explainTunnels is Explain for those of the listeners that would not read a connection to the URL. It may be empty.
func (p *plan) explainTunnels(names []string, u *neturl.URL) string {
	port := cmp.Or(u.Port(), defaultPort(u.Scheme))
	onPort := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !hasPort(p.cfg.Listeners[name], port) })
	if len(onPort) > 0 {
		names = onPort
	} else if others := withoutTCP(p.cfg, names); len(others) > 0 {
		names = others
	}
	var text strings.Builder
	for _, name := range names {
		l := p.cfg.Listeners[name]
		if l.TCP != nil || isSecure(u.Scheme) || u.Scheme == "" && l.TLS != nil {
			text.WriteString(p.routes.ExplainTunnel(name, u.Hostname()))
		}
	}
	return text.String()
}
