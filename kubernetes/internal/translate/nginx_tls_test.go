package translate

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const clientsOf = "n/auth-tls-secret: "

func authoritySecret(t *testing.T, name string, authority *gwtest.Authority) string {
	text, err := os.ReadFile(authority.CertFile)
	gwtest.Must(t, err)
	return fmt.Sprintf("Secret %s data: {ca.crt: %s}", name, base64.StdEncoding.EncodeToString(text))
}

func TestClientCertificatesOfAnIngress(t *testing.T) {
	authority := gwtest.NewAuthority(t)
	certs := map[string]*tls.Certificate{
		"ann": new(authority.Issue(t, "ann").Certificate), "bob": new(authority.Issue(t, "bob").Certificate),
		"stranger": new(gwtest.NewAuthority(t).Issue(t, "ann").Certificate), "none": {},
	}
	result, g := serve(t, newCluster(t, authoritySecret(t, "one/ca", authority),
		newIngress("one/api", clientsOf+"one/ca, n/server-alias: alias.test, g/share-host: two", "api.test /api a"),
		newIngress("one/more", "", "api.test /more b", "open.test / b"), newIngress("two/guest", "", "api.test /guest a"),
		newIngress("one/ann", clientsOf+"ca, n/auth-tls-match-cn: CN=ann, n/auth-tls-error-page: 'https://help.test/', n/auth-tls-pass-certificate-to-upstream: 'true'", "ann.test / a"),
		newIngress("one/any", clientsOf+"ca, n/auth-tls-verify-client: optional", "any.test / a"),
		newIngress("one/bob", "g/route: 'client_cert: {subject: CN=bob}'", "any.test /bob a"),
		newIngress("one/off", clientsOf+"ca, n/auth-tls-verify-client: 'off'", "off.test / a"),
	), newSettings(t))
	gwtest.Equal(t, "Events", len(result.Report.Events), 0)
	for request, want := range map[string]string{
		"ann api.test/api": "200 SUCCESS CN=ann CN=test authority", "none api.test/api": "403", "stranger api.test/api": "403",
		"none api.test/more": "403", "none api.test/guest": "403", "bob api.test/more": "200 SUCCESS CN=bob CN=test authority",
		"none alias.test/more": "403", "ann alias.test/api": "200 SUCCESS CN=ann CN=test authority",
		"ann ann.test/": "200 SUCCESS CN=ann CN=test authority -----BEGIN%20CERTIFICATE-----%0A", "bob ann.test/": "302 https://help.test/",
		"none any.test/bob": "403", "ann any.test/bob": "403", "bob any.test/bob": "200 SUCCESS CN=bob CN=test authority",
		"none any.test/": "200 NONE", "stranger any.test/": "refused", "none off.test/": "200 NONE",
		"none open.test/": "200 forged", // gw supplies no Ssl-Client-Cert to these pods, so only that header passes
	} {
		user, address, _ := strings.Cut(request, " ")
		host, path, _ := strings.Cut(address, "/")
		client := gwtest.HTTPClient(t, "h2-tls", &tls.Config{ServerName: host, InsecureSkipVerify: true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certs[user], nil }})
		req := gwtest.NewRequest(t, "GET", "https://"+g.Addr(httpsListener).String()+"/"+path, nil, "Ssl-Client-Verify: forged", "Ssl-Client-Cert: forged")
		req.Host = host
		got := "refused"
		if resp, err := client.Do(req); err == nil {
			gwtest.Must(t, resp.Body.Close())
			told := func(name string) string { return resp.Header.Get("Got-Ssl-Client-" + name) }
			got = fmt.Sprintf("%d %s %s %s %s %.32s", resp.StatusCode, resp.Header.Get("Location"), told("Verify"), told("Subject-Dn"), told("Issuer-Dn"), told("Cert"))
		}
		gwtest.Equal(t, request, strings.Join(strings.Fields(got), " "), want)
	}
	gwtest.Contains(t, send(t, g, "http://api.test/api"), "403")
}

// oneSession offers its last session to every name, as a client may.
type oneSession struct{ last *tls.ClientSessionState }

func (s *oneSession) Get(string) (*tls.ClientSessionState, bool) { return s.last, s.last != nil }

func (s *oneSession) Put(_ string, session *tls.ClientSessionState) { s.last = session }

func TestASessionProvesNothingToAnotherHost(t *testing.T) {
	theirs := gwtest.NewAuthority(t)
	_, g := serve(t, newCluster(t, authoritySecret(t, "one/ca", gwtest.NewAuthority(t)), authoritySecret(t, "two/ca", theirs),
		newIngress("one/api", clientsOf+"ca", "api.test / a"), newIngress("two/own", clientsOf+"ca, n/auth-tls-verify-client: optional", "own.test / a"),
	), newSettings(t))
	cert := theirs.Issue(t, "ann").Certificate
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		sessions := new(oneSession)
		get := func(host string) string {
			client := gwtest.HTTPClient(t, "h1-tls", &tls.Config{ServerName: host, InsecureSkipVerify: true, MaxVersion: version,
				ClientSessionCache: sessions, Certificates: []tls.Certificate{cert}})
			req := gwtest.NewRequest(t, "GET", "https://"+g.Addr(httpsListener).String(), nil)
			req.Host = host
			resp, err := client.Do(req)
			gwtest.Must(t, err)
			gwtest.Must(t, resp.Body.Close())
			return fmt.Sprint(resp.StatusCode, " resumed=", resp.TLS.DidResume)
		}
		gwtest.Equal(t, "its own host", get("own.test"), "200 resumed=false")
		gwtest.Equal(t, "another host", get("api.test"), "403 resumed=true")
	}
}

func TestClientChecksThatClose(t *testing.T) {
	ca := authoritySecret(t, "one/ca", gwtest.NewAuthority(t))
	site := newIngress("one/site", "g/share-host: two", "h.test / a")
	runRows(t, map[string]row{
		"a missing Secret closes the host": {
			objects:   []string{site, newIngress("one/web", clientsOf+"none", "h.test /web a")},
			responses: map[string]string{"https://h.test/": "503", "https://h.test/web": "503"}, events: []string{"web: no Secret one/none", "site: whole host"},
		},
		"a subject is demanded even if verifying is off": {
			objects:   []string{ca, newIngress("one/web", clientsOf+"ca, n/auth-tls-verify-client: 'off', n/auth-tls-match-cn: CN=ann", "h.test / a")},
			responses: map[string]string{"https://h.test/": "403"},
		},
		"a revocation list": {
			objects:   []string{strings.Replace(ca, "{", "{ca.crl: AAAA, ", 1), newIngress("one/web", clientsOf+"ca", "h.test / a")},
			responses: map[string]string{"https://h.test/": "503"}, events: []string{"web: revocation"},
		},
		"a guest's": {
			objects:   []string{site, strings.Replace(ca, "one/", "two/", 1), newIngress("two/web", clientsOf+"ca", "h.test /web a")},
			responses: map[string]string{"https://h.test/": "200", "https://h.test/web": "503"}, events: []string{"web: belongs to the namespace one"},
		},
		"an alias that another namespace owns": {
			objects: []string{
				ca, newIngress("two/site", "g/share-host: one", "alias.test / a"),
				newIngress("one/web", clientsOf+"ca, n/server-alias: alias.test", "h.test /web a"), newIngress("one/more", "", "h.test /more b"),
			},
			responses: map[string]string{"https://h.test/more": "403", "https://alias.test/more": "503", "https://alias.test/": "200"},
			events:    []string{"web: belongs to the namespace two", "more: Ingress/one/web speaks for the whole host"},
		},
		"a second one that differs": {
			objects:   []string{ca, newIngress("one/any", clientsOf+"ca, n/auth-tls-verify-client: optional", "h.test / a"), newIngress("one/web", clientsOf+"ca", "h.test /web a")},
			responses: map[string]string{"https://h.test/": "200", "https://h.test/web": "503"}, events: []string{"web: asks for other certificates"},
		},
		"no host": {
			objects: []string{ca, newIngress("one/web", clientsOf+"ca", "- / a")}, responses: map[string]string{"https://h.test/": "503"}, events: []string{"web: with a host"},
		},
	})
}

func TestSSLPassthrough(t *testing.T) {
	pod := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "own TLS for ", r.TLS.ServerName, ".") }))
	t.Cleanup(pod.Close)
	const passes = "n/ssl-passthrough: 'true', n/backend-protocol: HTTPS"
	with := func(objects ...string) []string {
		return append(objects, "Service one/tls spec: {ports: [{name: web, port: 443}]}", fmt.Sprintf(
			"EndpointSlice one/tls metadata: {labels: {kubernetes.io/service-name: tls}}, ports: [{name: web, port: %s}], endpoints: [{addresses: [127.0.0.1]}]",
			strings.TrimPrefix(pod.URL, "https://127.0.0.1:")))
	}
	web := func(more string) string { return newIngress("one/web", passes+more, "h.test / tls") }
	runRows(t, map[string]row{
		"the pod ends TLS": {
			objects:   with(web(", n/force-ssl-redirect: 'true', n/server-alias: alias.test, n/whitelist-source-range: 127.0.0.1"), newIngress("one/other", "", "other.test / a")),
			responses: map[string]string{"https://h.test/x": "200 own TLS for h.test.", "https://alias.test/": "200 own TLS for alias.test.", "http://h.test/": "308", "https://other.test/": "200 one/a"},
		},
		"another path of the host is left plain HTTP": {
			objects:   with(web(""), newIngress("one/more", "", "h.test /more a")),
			responses: map[string]string{"https://h.test/more": "200 own TLS", "http://h.test/more": "200 one/a"}, events: []string{"more: not served over TLS"},
		},
		"without the path / gw ends TLS": {
			objects:   with(newIngress("one/web", passes, "h.test /ui tls")),
			responses: map[string]string{"https://h.test/ui": "200 own TLS for ."}, events: []string{"web: needs a host with the path /"},
		},
		"it would go around sign-in": {
			objects:   with(web(", n/auth-url: 'http://b/auth'")),
			responses: map[string]string{"https://h.test/" + hasToken: "503"}, events: []string{"web: would go around a guard"},
		},
		"or another path's address list": {
			objects:   with(web(""), newIngress("one/admin", officeOnly, "h.test +/admin tls")),
			responses: map[string]string{"https://h.test/admin": "403", "https://h.test/": "503"}, events: []string{"web: a guard of Ingress/one/admin"},
		},
		"or a wider host's sign-in": {
			objects:   with(web(""), newIngress("one/admin", "n/auth-url: 'http://b/auth'", "*.test +/admin tls")),
			responses: map[string]string{"https://h.test/": "503"}, events: []string{"web: would inherit forward_auth"},
		},
		"a guest gets none": {
			objects:   with(newIngress("two/site", "g/share-host: one", "h.test =/ a"), web("")),
			responses: map[string]string{"https://h.test/": "200 two/a", "https://h.test/x": "503"}, events: []string{"web: belongs to the namespace two"},
		},
	})
}
