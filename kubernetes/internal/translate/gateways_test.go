package translate

import (
	"fmt"
	"testing"
)

const webGateway = "Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}]}"

// newRoute is an HTTPRoute of the Gateway one/web.
func newRoute(name, hostnames, rules string) string {
	return fmt.Sprintf("HTTPRoute %s spec: {parentRefs: [{namespace: one, name: web}], hostnames: %s, rules: [%s]}", name, hostnames, rules)
}

func to(service string) string { return "backendRefs: [{name: " + service + ", port: 80}]" }

func TestGateways(t *testing.T) {
	withListeners := func(listeners string) string {
		return "Gateway one/web spec: {gatewayClassName: gw, listeners: [" + listeners + "]}"
	}
	const secure = "{name: https, port: 443, protocol: HTTPS, tls: {certificateRefs: [{namespace: two, name: tls}]}}"
	all, certificate := newRoute("one/all", "[]", "{"+to("a")+"}"), tlsSecret(t, "two/tls", "h.test")
	secretGrant := grant("gateway.networking.k8s.io", "Gateway", "Secret")
	dedicated := "Gateway one/web metadata: {annotations: { g/dedicated: 'true'}}, spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}]}"
	runRows(t, map[string]row{
		"another namespace's Secret": {
			objects: []string{certificate, withListeners(secure), all}, responses: map[string]string{"https://h.test/": "404"},
			conditions: []string{"web.https ResolvedRefs=False/RefNotPermitted", "web Programmed=False"},
		},
		"with a grant": {
			objects: []string{certificate, secretGrant, withListeners(secure), all}, responses: map[string]string{"https://h.test/": "200", "http://h.test/": "404"},
			conditions: []string{"web Programmed=True"},
		},
		"client certificates with no authority close the listener": {
			objects:    []string{certificate, secretGrant, withSpec(withListeners(secure), "tls: {frontend: {default: {validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: none}]}}}}"), all},
			conditions: []string{"web.https Accepted=False/NoValidCACertificate", "web ResolvedRefs=False/ListenersNotResolved"},
		},
		"one bad listener": {
			objects:   []string{withListeners("{name: http, port: 80, protocol: HTTP}, {name: plain, port: 443, protocol: HTTP}, {name: udp, port: 53, protocol: UDP}, {name: tcp, port: 80, protocol: TCP}"), all},
			responses: map[string]string{"http://h.test/": "200", "https://h.test/": "404"},
			conditions: []string{
				"web Accepted=True/ListenersNotValid", "web.plain Accepted=False/PortUnavailable", "web.udp Accepted=False/UnsupportedProtocol",
				"web.tcp Accepted=False/PortUnavailable",
			},
		},
		"hosts and namespaces": {
			objects: []string{
				withListeners("{name: http, port: 80, protocol: HTTP, hostname: '*.h.test', allowedRoutes: {namespaces: {from: Selector, selector: {matchLabels: {team: two}}}}}"),
				all, newRoute("two/some", "[a.b.h.test, other.test]", "{"+to("a")+"}"), newRoute("two/none", "[h.test]", "{"+to("a")+"}"),
			},
			responses:  map[string]string{"http://a.b.h.test/": "200 two/a", "http://other.test/": "404", "http://x.h.test/": "404"},
			conditions: []string{"all Accepted=False/NotAllowedByListeners", "none Accepted=False/NoMatchingListenerHostname", "some Accepted=True"},
		},
		"a dedicated one is left alone": {objects: []string{dedicated, all}, responses: map[string]string{"http://h.test/": "404"}},
		"and served by its own deployment": {
			objects: []string{dedicated, all}, responses: map[string]string{"http://h.test/": "200"},
			settings: func(s *Settings) { s.Gateway = Name{Namespace: "one", Name: "web"} },
		},
	})
}
