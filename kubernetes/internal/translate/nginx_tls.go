package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"

	"k8s.io/utils/ptr"

	"github.com/gw/gw/config"
)

// RevocationsKey is where a Secret lists the client certificates that are revoked.
const RevocationsKey = "ca.crl"

// clientCheck is what the annotations auth-tls-* ask of a host's clients.
type clientCheck struct {
	handshake clientRule
	guard     config.ClientCert
	edits     []headerEdit
	fault     error
}

var parseVerifyClient = oneOf(map[string]string{"on": "on", "off": "off", "optional": "optional", "optional_no_ca": "optional_no_ca"})

// readClientCheck returns nil if no certificate is asked for.
func (t *translator) readClientCheck(from *source, a *annotations) *clientCheck {
	if a.unread["auth-tls-secret"] == "" {
		return nil
	}
	mode := read(a, "auth-tls-verify-client", "on", parseVerifyClient)
	// With requested, a client that is refused gets a response, as from nginx.
	c := &clientCheck{handshake: clientRule{auth: "requested"}, guard: config.ClientCert{
		Optional: mode != "on", Subject: a.text("auth-tls-match-cn"), Redirect: read(a, "auth-tls-error-page", "", urlTemplate),
		MaxIntermediates: new(min(a.number("auth-tls-verify-depth", 1), 100)),
		Headers:          map[string]string{"Ssl-Client-Verify": "verified", "Ssl-Client-Subject-Dn": "subject", "Ssl-Client-Issuer-Dn": "issuer"},
	}}
	if a.flag("auth-tls-pass-certificate-to-upstream", false) {
		c.guard.Headers["Ssl-Client-Cert"] = "pem"
	} else {
		c.edits = []headerEdit{{name: "Ssl-Client-Cert"}}
	}
	switch mode {
	case "off":
		if c.guard.Subject == "" { // ingress-nginx demands a subject in any mode
			a.text("auth-tls-secret")
			return nil
		}
	case "optional":
		c.handshake.auth = "optional"
	case "optional_no_ca":
		t.report(from, Breaks, CauseAnnotation, "under optional_no_ca, a certificate that "+nginxPrefix+"auth-tls-secret does not verify counts as none")
	}
	c.handshake.authorities = read(a, "auth-tls-secret", "", func(name string) (string, error) { return t.clientAuthorities(from, name) })
	c.fault = a.takeFault()
	return c
}

// clientAuthorities returns the name under which a config finds those of a Secret.
func (t *translator) clientAuthorities(from *source, written string) (string, error) {
	name, found, err := t.authSecret(from, written)
	if err != nil {
		return "", err
	}
	if len(found.Data[RevocationsKey]) > 0 {
		return "", withCause(CauseSecret, fmt.Errorf("the Secret %s has a %s, and gw does not check revocation lists", name, RevocationsKey))
	}
	authorities, err := t.addAuthorities(AuthoritiesKey+" of the Secret "+name.String(), string(found.Data[AuthoritiesKey]))
	return authorities, withCause(CauseSecret, err)
}

// takeClientCheck has the handshakes of a host ask for certificates, unless an older Ingress has.
func (t *translator) takeClientCheck(all *servers, in *ingress, host string) {
	switch {
	case in.verifyOff:
		all.verifyOff[scope{namespace: in.Namespace, host: host}] = true
	case in.clients == nil, all.clients[host] != nil:
	case t.mustOwn(host, in) == nil && (in.clients.fault != nil || t.askClients(listenerHost{httpsListener, host}, in.clients.handshake)):
		all.clients[host] = in
	default:
		all.unchecked[scope{namespace: in.Namespace, host: host}] = in
	}
}

// verifyOffEdits keep a client from writing the headers that ingress-nginx sets even if it asks for no certificate.
func (t *translator) verifyOffEdits(all *servers, namespace, host string) []headerEdit {
	h := t.hosts[host]
	isOff := all.verifyOff[scope{namespace: namespace, host: host}] || h != nil && all.verifyOff[scope{namespace: h.owner, host: host}]
	if !isOff || all.clients[host] != nil {
		return nil
	}
	return []headerEdit{
		{name: "Ssl-Client-Verify", value: "NONE", template: "NONE", beforeSignIn: true}, {name: "Ssl-Client-Cert", beforeSignIn: true},
		{name: "Ssl-Client-Subject-Dn", beforeSignIn: true}, {name: "Ssl-Client-Issuer-Dn", beforeSignIn: true},
	}
}

// clientCheckFault says why an Ingress's check does not hold for a host. inForce has the one that does, or is nil.
func (t *translator) clientCheckFault(in, inForce *ingress, host string) error {
	err := t.mustOwn(host, in)
	switch {
	case inForce != nil && in.clients.handshake == inForce.clients.handshake && reflect.DeepEqual(in.clients.guard, inForce.clients.guard):
		return nil
	case err != nil:
	case inForce != nil:
		err = withCause(CauseConflict, fmt.Errorf("%s asks for other certificates on %s", inForce.template.from, host))
	default:
		err = withCause(CauseConflict, fmt.Errorf("a Gateway or --config decides which certificates %s asks for", host))
	}
	return fmt.Errorf("%sauth-tls-secret: %w", nginxPrefix, err)
}

// addClientGuard gives a route its host's guard, beside any from the route annotation.
func (r *route) addClientGuard(guard config.ClientCert) {
	if own := r.ClientCert; own != nil {
		if own.Subject != "" && guard.Subject != "" && own.Subject != guard.Subject {
			r.failGuard(errors.New("client_cert.subject and " + nginxPrefix + "auth-tls-match-cn differ; keep one of them"))
		}
		guard.Optional, guard.Subject, guard.Redirect = guard.Optional && own.Optional, cmp.Or(own.Subject, guard.Subject), cmp.Or(own.Redirect, guard.Redirect)
		guard.MaxIntermediates = new(min(*guard.MaxIntermediates, ptr.Deref(own.MaxIntermediates, math.MaxInt)))
		guard.Headers = maps.Clone(guard.Headers)
		maps.Copy(guard.Headers, own.Headers)
	}
	r.ClientCert = &guard
}

// mustOwn keeps a guest from deciding on the handshakes of a shared host.
func (t *translator) mustOwn(host string, in *ingress) error {
	if !isServerName(host) {
		return errors.New("needs a rule with a host")
	}
	if owner := t.hosts[host].owner; owner != in.Namespace {
		return withCause(CauseHost, fmt.Errorf("holds for the whole host, and %s belongs to the namespace %s", host, owner))
	}
	return nil
}

// passthroughOf returns the path whose backend gets a host's TLS connections. As in ingress-nginx, that is /.
func (all *servers) passthroughOf(in *ingress, host string) *claim {
	if host == "" {
		return nil
	}
	claims := all.claimsOf(serverOf(host, in.Namespace))
	if i := slices.IndexFunc(claims, func(c *claim) bool { return c.owner == in && c.path == "/" }); i >= 0 {
		return claims[i]
	}
	return nil
}

// addPassthrough adds the route for TLS. The Ingress's paths still serve plain HTTP.
func (t *translator) addPassthrough(all *servers, in *ingress, host string) {
	from, c := in.template.from, all.passthroughOf(in, host)
	if c == nil {
		t.report(from, Harmless, CauseAnnotation, "ignored, as in ingress-nginx: "+nginxPrefix+"ssl-passthrough needs a host with the path /")
		return
	}
	if t.mustOwn(host, in) != nil {
		return // applyHostGuards has closed its paths
	}
	r := route{from: from, fault: in.template.fault, guardFault: in.template.guardFault, Route: config.Route{
		Name: " passthrough", Listeners: []string{httpsListener}, Host: host, Path: "/", Priority: priority("/", false, rankSecure),
		Passthrough: true, Allow: in.template.Allow, Deny: in.template.Deny,
	}}
	for _, other := range all.claimsOf(serverOf(host, in.Namespace)) {
		switch guards := other.owner.template; {
		case other.owner.Namespace == in.Namespace && all.needsRequests(other, in):
			r.failGuard(fmt.Errorf("%sssl-passthrough would go around a guard of %s; remove one of the two", nginxPrefix, guards.from))
		case other.owner != in && !other.match().isChallenge():
			t.report(guards.from, Breaks, CauseConflict, fmt.Sprintf("not served over TLS: %s has ssl-passthrough for %s", from, host))
		}
	}
	backend, err := t.ingressPool(c, poolOptions{scheme: "http", byClusterIP: in.pool.byClusterIP})
	r.Pool = backend.Pool
	r.fail(err)
	t.add(r)
}

// needsRequests reports whether a path has a guard that the connections of an Ingress with ssl-passthrough would not meet.
func (all *servers) needsRequests(c *claim, passing *ingress) bool {
	guards := c.owner.template
	if c.owner == passing || slices.Equal(guards.Allow, passing.template.Allow) && slices.Equal(guards.Deny, passing.template.Deny) {
		guards.Allow, guards.Deny = nil, nil
	}
	if c.owner == passing {
		guards.guardFault = false // it is reported by itself
	}
	return guards.guarded() || all.guardsHost(c.host, c.owner.Namespace)
}

// guardsHost reports whether client certificates or a server-snippet guard a namespace's paths of a host.
func (all *servers) guardsHost(host, namespace string) bool {
	s := all.snippetOf(host, namespace)
	return all.clients[host] != nil || all.unchecked[scope{namespace: namespace, host: host}] != nil ||
		s != nil && (s.fault != nil || slices.ContainsFunc(s.locations, (*location).guarded))
}
