package config

import (
	"net/netip"
	"strings"
	"time"

	"github.com/gw/gw/internal/netaddr"
)

// socket is where a listener or the admin port listens.
type socket struct {
	key, host string
}

func isEveryHost(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }

func (v *validator) listeners(c *Config) {
	if len(c.Listeners) == 0 {
		v.fail("listeners", "needs at least one, such as public: {address: 127.0.0.1:8080}")
	}
	v.acme(c)
	taken := map[int][]socket{}
	v.listen("admin.address", c.Admin.Address, taken)
	v.atLeast("health.sample_interval", c.Health.SampleInterval, time.Millisecond)
	for _, name := range v.listenerNames {
		key, l := "listeners."+name, c.Listeners[name]
		v.name(key, name)
		v.listen(key+".address", l.Address, taken)
		v.networks(key+".trusted_proxies", l.TrustedProxies)
		if l.ProxyProtocol && len(l.TrustedProxies) == 0 {
			v.fail(key+".proxy_protocol", "needs trusted_proxies, the networks whose PROXY header is believed")
		}
		if 0 < l.MaxHeaderBytes && l.MaxHeaderBytes < 256 {
			v.fail(key+".max_header_bytes", "must be at least 256")
		}
		if l.TLS != nil {
			v.listenerTLS(key+".tls", *l.TLS, c.passesThroughOn(name))
		}
		if l.TLS != nil && l.TLS.HTTP3 && l.ProxyProtocol {
			v.fail(key+".tls.http3", "does not go with proxy_protocol: QUIC carries no PROXY header, so gw would not know the client's address")
		}
		if l.TLS != nil && l.TLS.HTTP3 && l.TCP != nil {
			v.fail(key+".tls.http3", "does not go with tcp, which serves no HTTP")
		}
	}
}

func (v *validator) listen(key, address string, taken map[int][]socket) {
	host, port, err := netaddr.SplitHost(address)
	switch {
	case address == "":
		v.fail(key, "is required, such as 127.0.0.1:8080 or :8080")
	case err != nil:
		v.fail(key, "%v", err)
	case port == netaddr.NoPort:
		v.fail(key, "needs a port, as in %s:8080", address)
	case port > 0: // 0 asks for any free port
		s := socket{key, host}
		for _, other := range taken[port] {
			if s.host == other.host || isEveryHost(s.host) || isEveryHost(other.host) {
				v.fail(key, "port %d is taken by %s", port, other.key)
				return
			}
		}
		taken[port] = append(taken[port], s)
	}
}

func (v *validator) networks(key string, networks []netip.Prefix) {
	for i, network := range networks {
		switch {
		case !network.IsValid():
			v.fail(item(key, i), "is not a network, such as 10.0.0.0/8")
		case network.Addr().Is4In6():
			v.fail(item(key, i), "write an IPv4 network in its own form, without ::ffff:")
		}
	}
}

func (v *validator) listenerTLS(key string, t ListenerTLS, passesThrough bool) {
	if t.Cert != "" || t.Key != "" || len(t.Certificates) == 0 && !t.ACME && !passesThrough {
		v.keyPair(key, t.Cert, t.Key)
	}
	for i, c := range t.Certificates {
		v.keyPair(item(key+".certificates", i), c.Cert, c.Key)
	}
	if t.ClientCA == "" && t.ClientAuth != "" {
		v.fail(key+".client_auth", "has no effect without client_ca: add the authorities that sign client certificates, or remove this key")
	}
	v.clients(key+".clients", t.Clients)
}

func (v *validator) clients(key string, all []Clients) {
	seen := map[string]bool{}
	for i, c := range all {
		at := item(key, i)
		if c.ClientAuth == "none" {
			unused(v, at, c, "with client_auth: none", "client_ca")
		} else {
			v.required(at+".client_ca", c.ClientCA)
		}
		if len(c.Hosts) == 0 {
			v.fail(at+".hosts", "needs at least one, such as api.example.com")
		}
		for j, host := range c.Hosts {
			name := strings.TrimSuffix(strings.ToLower(host), ".")
			bare := strings.TrimPrefix(name, "*.")
			switch _, err := netip.ParseAddr(bare); {
			case err == nil || !netaddr.IsHostName(bare):
				v.fail(item(at+".hosts", j), "%q is not a host name without a port, or such as *.example.com", host)
			case seen[name]:
				v.fail(item(at+".hosts", j), "%q is listed twice", host)
			}
			seen[name] = true
		}
	}
}

func (v *validator) keyPair(key, certFile, keyFile string) {
	v.required(key+".cert", certFile)
	v.required(key+".key", keyFile)
}
