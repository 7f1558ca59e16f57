package translate

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// secureService is a Service and its slice. The pod responds with its own name, the one that it is asked for, and its client's.
func secureService(t *testing.T, name string, ca *gwtest.Authority) []string {
	secure := &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "pod.test", "spiffe://pod.test/api").Certificate}, ClientAuth: tls.RequestClientCert}
	url := gwtest.Serve(t, "h1-tls", secure, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, name, " ", r.TLS.ServerName)
		for _, cert := range r.TLS.PeerCertificates {
			fmt.Fprint(w, " ", cert.Subject)
		}
	})
	return []string{"Service " + name + " spec: {ports: [{name: web, port: 80}]}", fmt.Sprintf(
		"EndpointSlice %s metadata: {labels: {kubernetes.io/service-name: %s}}, ports: [{name: web, port: %s}], endpoints: [{addresses: [127.0.0.1]}]",
		name, name[4:], url[strings.LastIndex(url, ":")+1:])}
}

func verifiedBy(name, target, configMap, fields string) string {
	return fmt.Sprintf("BackendTLSPolicy %s spec: {targetRefs: [{group: '', kind: Service, name: %s}], validation: {caCertificateRefs: [{group: '', kind: ConfigMap, name: %s}], %s}}",
		name, target, configMap, fields)
}

func TestBackendTLSPolicies(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	with := func(more ...string) []string {
		return append(append(secureService(t, "one/s", ca), authorityMap("one/ca", ca), authorityMap("one/other", gwtest.NewAuthority(t)),
			webGateway, newRoute("one/app", "[h.test]", "{"+to("s")+"}")), more...)
	}
	right := verifiedBy("one/right", "s", "ca", "hostname: pod.test")
	showing := func(name, host, secret string) string {
		return fmt.Sprintf("Gateway one/%s spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP, hostname: %s}], tls: {backend: {clientCertificateRef: {name: %s}}}}", name, host, secret)
	}
	runRows(t, map[string]row{
		"verified":          {objects: with(right), responses: map[string]string{"http://h.test/": "200 one/s pod.test"}, conditions: []string{"right Accepted=True"}},
		"another name":      {objects: with(verifiedBy("one/p", "s", "ca", "hostname: other.test")), responses: map[string]string{"http://h.test/": "503"}},
		"another authority": {objects: with(verifiedBy("one/p", "s", "other", "hostname: pod.test")), responses: map[string]string{"http://h.test/": "503"}},
		"a URI": {
			objects:   with(verifiedBy("one/p", "s", "ca", "hostname: other.test, subjectAltNames: [{type: URI, uri: 'spiffe://pod.test/api'}]")),
			responses: map[string]string{"http://h.test/": "200 one/s other.test"},
		},
		"the older one wins, even if it is not valid": {
			objects: with(verifiedBy("one/old", "s", "none", "hostname: pod.test"), right), responses: map[string]string{"http://h.test/": "500"},
			conditions: []string{"old Accepted=False/NoValidCACertificate", "old ResolvedRefs=False/InvalidCACertificateRef", "right Accepted=False/Conflicted"},
		},
		"a GRPCRoute, and no policy but an appProtocol": {
			objects: append(secureService(t, "one/s", ca), webGateway, "Service one/s spec: {ports: [{name: web, port: 80, appProtocol: https}]}",
				"GRPCRoute one/rpc spec: {parentRefs: [{name: web}], rules: [{"+to("s")+"}]}"),
			responses: map[string]string{"http://h.test/": "200 one/s"},
		},
		"several authorities": {
			objects:   with(verifiedBy("one/p", "s", "other}, {group: '', kind: ConfigMap, name: ca", "hostname: pod.test")),
			responses: map[string]string{"http://h.test/": "200 one/s pod.test"},
		},
		"too many to join": {
			objects: with(strings.Replace(authorityMap("one/large", ca), `"`, `"`+strings.Repeat(`\n`, maxJoinedAuthorityBytes), 1),
				verifiedBy("one/p", "s", "large}, {group: '', kind: ConfigMap, name: ca", "hostname: pod.test")),
			responses: map[string]string{"http://h.test/": "500"}, conditions: []string{"p Accepted=False/NoValidCACertificate"},
		},
		"each Gateway shows its own certificate": {
			objects: with(right, tlsSecret(t, "one/first", "first"), showing("g1", "a.test", "first"), showing("g2", "b.test", "none"),
				"HTTPRoute one/all spec: {parentRefs: [{name: g1}, {name: g2}], rules: [{"+to("s")+"}]}"),
			responses:  map[string]string{"http://a.test/": "200 one/s pod.test CN=first", "http://b.test/": "500", "http://h.test/": "200 one/s pod.test"},
			conditions: []string{"g1 ResolvedRefs=True", "g2 ResolvedRefs=False/InvalidClientCertificateRef"},
		},
	})
}

// Each backend of each rule refers to them, and every namespace waits for the translation.
func TestAuthoritiesAreReadOnce(t *testing.T) {
	first, second := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	objects := newCluster(t, webGateway, authorityMap("one/ca", first), verifiedBy("one/p", "a", "ca", "hostname: pod.test"), newRoute("one/app", "[]", "{"+to("a")+"}"))
	trusted := func() *x509.CertPool {
		result, err := Translate(objects, newSettings(t), Validate)
		gwtest.Must(t, err)
		return result.Authorities[result.Config.Pools[result.Config.Routes[0].Pool].TLS.CA]
	}
	before := trusted()
	gwtest.Equal(t, "the same pool", trusted() == before, true)
	objects.Put(parseObject(t, authorityMap("one/ca", second), 0))
	gwtest.Equal(t, "after a change", trusted().Equal(second.Pool), true)
}
