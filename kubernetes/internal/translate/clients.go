package translate

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proxy/router"
)

// noAuthorities names an empty set, which verifies no certificate.
const noAuthorities = "no authorities"

// clientRule says which certificate a client must show. The zero value asks for none.
type clientRule struct {
	// authorities is a name from addAuthorities, and auth a value of client_auth.
	authorities, auth string
}

// askClients puts a rule in force for a host that has an owner, or with "" for all that have
// none. It reports false if the handshake cannot have it, as when another rule is there first.
func (t *translator) askClients(at listenerHost, rule clientRule) bool {
	if t.settings.checksClients() || at.host != "" && !isServerName(at.host) {
		return false
	}
	first, exists := t.clientRules[at]
	if !exists {
		t.clientRules[at] = rule
	}
	return !exists || first == rule
}

// checksClients reports whether --config has a client_ca. It holds for every host, and no object may replace it.
func (s *Settings) checksClients() bool { return s.HTTPS.TLS != nil && s.HTTPS.TLS.ClientCA != "" }

// passthroughFault keeps a route that passes TLS through from going around a demand for certificates.
func (t *translator) passthroughFault(r *route) error {
	if !r.Passthrough {
		return nil
	}
	if t.settings.checksClients() && cmp.Or(t.settings.HTTPS.TLS.ClientAuth, "required") == "required" {
		return errors.New("--config requires a certificate of every client, and gw sees none when it passes TLS through")
	}
	for _, socket := range r.Listeners {
		if r.Host != "" && t.clientRules[listenerHost{socket, r.Host}].auth == "required" {
			return fmt.Errorf("a Gateway requires a certificate of the clients of %s, and gw sees none when it passes TLS through", r.Host)
		}
	}
	return nil
}

// isServerName reports whether a handshake can ask for a host. gw would refuse the whole listener for another.
func isServerName(host string) bool {
	name := strings.TrimPrefix(host, "*.")
	_, notAddress := netip.ParseAddr(name)
	return notAddress != nil && netaddr.IsHostName(name)
}

// frontendValidation returns what a Gateway asks of the clients of a port, or nil.
func (g *servedGateway) frontendValidation(port gatewayv1.PortNumber) *gatewayv1.FrontendTLSValidation {
	frontend := ptr.Deref(ptr.Deref(g.Spec.TLS, gatewayv1.GatewayTLSConfig{}).Frontend, gatewayv1.FrontendTLSConfig{})
	for _, own := range frontend.PerPort {
		if own.Port == port {
			return own.TLS.Validation
		}
	}
	return frontend.Default.Validation
}

// readClientRule refuses an HTTPS listener that asks for certificates and has no authority to check them by.
func (t *translator) readClientRule(l *listener) {
	validation := l.gateway.frontendValidation(l.Port)
	if validation == nil {
		return
	}
	l.clients.auth = "required"
	if validation.Mode == gatewayv1.AllowInsecureFallback {
		l.clients.auth = "requested"
	}
	l.clients.authorities, l.authorityFault = t.readAuthorities(l.gateway.from, validation.CACertificateRefs, string(gatewayv1.ListenerReasonInvalidCACertificateKind))
	if t.settings.checksClients() {
		l.refusal = cmp.Or(l.refusal, refFault(gatewayv1.ListenerReasonUnsupportedValue, "the client_ca of --config holds for all, so tls.frontend cannot"))
	}
	if l.clients.authorities == "" {
		l.refusal = cmp.Or(l.refusal, refFault(gatewayv1.ListenerReasonNoValidCACertificate, "no authority for the clients' certificates is usable"))
		l.clients.authorities, t.Authorities[noAuthorities] = noAuthorities, x509.NewCertPool()
	}
}

// askGatewaysClients puts a listener's rule in force for the hosts that their owners name through its Gateway.
// For hosts with no owner, the oldest HTTPS listener with no hostname decides.
func (t *translator) askGatewaysClients(gateways []*servedGateway) {
	asks := false
	for _, g := range gateways {
		for _, l := range g.listeners {
			asks = asks || l.asksClients()
			if l.decidesHandshakes() && l.Protocol == gatewayv1.HTTPSProtocolType && l.host == "" {
				t.askListenersClients(l, "")
			}
		}
	}
	if !asks {
		clear(t.clientRules)
		return
	}
	for host, h := range t.hosts {
		for _, l := range askingListeners(h) {
			t.askListenersClients(l, host)
		}
	}
}

// askingListeners returns those that want certificates of a host's clients. The ones that require them come first, and then the oldest.
func askingListeners(h *ownedHost) (asking []*listener) {
	for _, g := range h.gateways {
		for _, l := range g.listeners {
			if l.asksClients() && l.decidesHandshakes() && router.HostCovers(l.host, h.name) && l.isClosestTo(h.name) {
				asking = append(asking, l)
			}
		}
	}
	strictFirst := []string{"required", "requested"}
	slices.SortStableFunc(asking, func(a, b *listener) int {
		return cmp.Or(slices.Index(strictFirst, a.clients.auth)-slices.Index(strictFirst, b.clients.auth), compareAge(a.gateway, b.gateway))
	})
	return asking
}

func (t *translator) askListenersClients(l *listener, host string) {
	socket := t.socketName(l)
	if t.Config.Listeners[socket].TLS != nil && t.askClients(listenerHost{socket, host}, l.clients) {
		l.checked[host] = true
	}
}

// decidesHandshakes keeps a demand for certificates in force while its listener has a fault, since other objects may serve the same hosts.
func (l *listener) decidesHandshakes() bool { return l.serves() || l.clients.auth == "required" }

func (l *listener) asksClients() bool { return l.clients != clientRule{} }

// mayServe reports whether the clients of a host have shown what the listener asks for. h is nil if the host has no owner.
func (l *listener) mayServe(h *ownedHost) bool {
	if h == nil {
		return !l.asksClients() || l.checked[""]
	}
	return !l.asksClients() || l.checked[h.name]
}

// addClientRules writes the rules into the listeners. Each host that has an owner gets
// its own rule or none, and never that of a wider host.
func (t *translator) addClientRules() {
	sockets := map[string]bool{}
	for at := range t.clientRules {
		sockets[at.listener] = true
	}
	for socket := range sockets {
		settings, rest := t.Config.Listeners[socket].TLS, t.clientRules[listenerHost{socket, ""}]
		settings.ClientCA, settings.ClientAuth = rest.authorities, rest.auth
		hosts := map[clientRule][]string{}
		for host := range t.hosts {
			if rule := t.clientRules[listenerHost{socket, host}]; isServerName(host) && rule != t.widerClientRule(socket, host) {
				hosts[rule] = append(hosts[rule], host)
			}
		}
		byName := func(a, b clientRule) int {
			return cmp.Or(cmp.Compare(a.authorities, b.authorities), cmp.Compare(a.auth, b.auth))
		}
		for _, rule := range slices.SortedFunc(maps.Keys(hosts), byName) {
			slices.Sort(hosts[rule])
			settings.Clients = append(settings.Clients, config.Clients{Hosts: hosts[rule], ClientCA: rule.authorities, ClientAuth: cmp.Or(rule.auth, "none")})
		}
	}
}

// widerClientRule returns the rule that gw would give a host with no entry of its own.
func (t *translator) widerClientRule(socket, host string) clientRule {
	wider := hostAndWider(host)[1:]
	closest := slices.IndexFunc(wider, func(name string) bool { return name == "" || t.hosts[name] != nil })
	return t.clientRules[listenerHost{socket, wider[closest]}]
}
