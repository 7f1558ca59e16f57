package config

import (
	"net/netip"
	"reflect"
	"slices"

	"github.com/gw/gw/internal/netaddr"
)

// TCP makes a listener pass each connection's bytes to an endpoint, and serve no routes.
type TCP struct {
	// Pool names the pool that gets the connections.
	Pool string `key:"pool"`
	// Split shares the connections among pools by weight, in place of Pool.
	Split []Share `key:"split"`
	// Allow admits only clients in these networks.
	Allow []netip.Prefix `key:"allow"`
	// Deny refuses clients in these networks, whatever Allow says.
	Deny []netip.Prefix `key:"deny"`
}

// passthroughKeys are those of a route that need no request.
var passthroughKeys = [...]string{"passthrough", "name", "host", "hosts", "listeners", "priority", "public", "tenant", "allow", "deny", "pool", "split"}

// setTCPDefaults comes before the tags' defaults. A database's clients leave their connections idle for days.
func (c *Config) setTCPDefaults() {
	for name, l := range c.Listeners {
		if l.TCP != nil && l.StreamIdleTimeout == 0 {
			l.StreamIdleTimeout = maxDuration
			c.Listeners[name] = l
		}
	}
}

// passesThroughOn reports whether a listener has a passthrough route.
func (c *Config) passesThroughOn(listener string) bool {
	for i := range c.Routes {
		if r := &c.Routes[i]; r.Passthrough && (r.Listeners == nil || slices.Contains(r.Listeners, listener)) {
			return c.Listeners[listener].TCP == nil
		}
	}
	return false
}

// tunnels checks the tcp listeners and the passthrough routes, and keeps requests away from what is theirs.
func (v *validator) tunnels(c *Config, records []routeRecord) {
	servesRoutes := len(c.Listeners) == 0 // which is a fault of its own
	for _, name := range v.listenerNames {
		if l := c.Listeners[name]; l.TCP != nil {
			v.tcp("listeners."+name+".tcp", l.TCP)
			v.tlsBeforeTCP("listeners."+name+".tls", l.TLS)
		} else {
			servesRoutes = true
		}
	}
	if !servesRoutes && len(c.Routes) > 0 {
		v.fail("routes", "need a listener without tcp")
	}
	for i := range c.Routes {
		if records[i].same {
			continue
		}
		r := &c.Routes[i]
		for j, name := range r.Listeners {
			if c.Listeners[name].TCP != nil {
				v.fail(item(item("routes", i)+".listeners", j), "%q has tcp, and so serves no routes", name)
			}
		}
		if r.Passthrough {
			v.passthrough(item("routes", i), r)
			continue
		}
		for _, pool := range records[i].pools {
			if c.Pools[pool].Transport.ProxyProtocol {
				v.fail(item("routes", i), "sends requests to pool %q, whose transport.proxy_protocol is for tcp listeners and passthrough routes alone", pool)
			}
		}
	}
}

func (v *validator) tlsBeforeTCP(key string, t *ListenerTLS) {
	if t != nil && len(t.Clients) > 0 {
		v.fail(key+".clients", "does not go with tcp, where a client reaches the pool by any name; use client_ca")
	}
}

func (v *validator) sharesOfConnections(key string, split []Share) {
	for i, share := range split {
		unused(v, item(key+".split", i), share, "on connections that gw does not read", "request_headers", "response_headers")
	}
}

func (v *validator) tcp(key string, t *TCP) {
	route := &Route{Split: t.Split, Allow: t.Allow, Deny: t.Deny}
	v.admission(key, route)
	switch {
	case t.Pool != "" && len(t.Split) > 0:
		v.fail(key, "has pool and split, but takes only one of them")
	case t.Pool != "":
		v.refer(key+".pool", "pool", t.Pool, v.poolNames)
	case len(t.Split) > 0:
		v.split(key, route)
		v.sharesOfConnections(key, t.Split)
	default:
		v.fail(key, "needs pool or split")
	}
}

func (v *validator) passthrough(key string, r *Route) {
	route := reflect.ValueOf(r).Elem()
	for _, f := range fieldsOf(route.Type()) {
		if !slices.Contains(passthroughKeys[:], f.key) && !isDefault(f, route.Field(f.index)) {
			v.fail(key+"."+f.key, "does not go with passthrough: gw sees only the host's name and the client's address")
		}
	}
	v.sharesOfConnections(key, r.Split)
	for i, host := range r.AllHosts() {
		at := key + ".host"
		if r.Host == "" {
			at = item(key+".hosts", i)
		}
		name := netaddr.Hostname(host)
		if _, notAddress := netip.ParseAddr(name); notAddress == nil || name != host {
			v.fail(at, "with passthrough, is a name with no port: a TLS client sends neither an address nor a port")
		}
	}
}
