package translate

import (
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, overrides it
	m.Run()
}

var (
	tenantHosts       = []string{"", "a.test", "x.w.test", "*.w.test", "*.test"}
	tenantPaths       = []string{"/", "/login", "=/login", "+/admin", "/admin", "/admin/x", "/(.*)", "/.*.*.*.*.*", "/a(?=b)"}
	tenantAnnotations = []string{
		"", "", officeOnly, "n/auth-url: 'http://b/auth', n/auth-response-headers: X-Note", basicAuth + "users", "n/server-snippet: 'deny all;'",
		"n/use-regex: 'true'", "n/rewrite-target: /admin/$1", "n/force-ssl-redirect: 'true'", "n/app-root: /app", "n/permanent-redirect: 'https://new.test'",
		"n/canary: 'true', n/canary-weight: '100'", "n/affinity: cookie, n/session-cookie-name: route", "g/share-host: 'OWN'", "g/balance: fastest",
	}
	// probedHosts has a name for each of tenantHosts, and probedPaths some that each of tenantPaths matches or nearly does.
	probedHosts = []string{"a.test", "x.w.test", "y.w.test", "b.test"}
	probedPaths = []string{"/", "/login", "/admin", "/admin/x", "/admin.php", "/ADMIN", "/%61dmin", "/other"}
)

// drawObject returns an object of a namespace. Its routes may ask for any of the parents.
func drawObject(t *rapid.T, name string, parents []string) string {
	pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
	namespace, _, _ := strings.Cut(name, "/")
	host := pick(tenantHosts...)
	switch pick("nginx", "Ingress", "nginx", "Ingress", "nginx", "keys", "TLS", "default", "Gateway", "Gateway", "HTTPRoute", "HTTPRoute", "TLSRoute", "TCPRoute", "policy") {
	case "Ingress":
		return newIngress(name, strings.ReplaceAll(pick(tenantAnnotations...), "OWN", namespace), "-"+host+" "+pick(tenantPaths...)+" "+pick("a", "b", "none"))
	case "nginx":
		return drawNginxIngress(t, name, host)
	case "keys":
		return newIngress(name, drawRouteKeys(t), "-"+host+" "+pick(tenantPaths...)+" a")
	case "TLS":
		return withSpec(newIngress(name, "", "-"+host+" / a"), fmt.Sprintf("tls: [{hosts: ['%s'], secretName: %s}]", pick(tenantHosts[1:]...), pick("tls", "''")))
	case "default":
		return "Ingress " + name + " spec: {defaultBackend: {service: {name: b, port: {number: 80}}}}"
	case "Gateway":
		return drawGateway(pick, namespace, host)
	case "HTTPRoute":
		return drawHTTPRoute(pick, name, drawRouteKeys(t), host, parents)
	case "TLSRoute":
		return fmt.Sprintf("TLSRoute %s spec: {parentRefs: [{namespace: %s, name: web}], hostnames: %s, rules: [{%s}]}", name, pick(parents...), hostnamesOf(host), to(pick("s", "none")))
	case "TCPRoute":
		return fmt.Sprintf("TCPRoute %s spec: {parentRefs: [{namespace: %s, name: web}], rules: [{%s}]}", name, pick(parents...), to(pick("a", "none")))
	}
	return verifiedBy(name, pick("a", "b", "s"), pick("ca", "none"), "hostname: "+pick("pod.test", "other.test"))
}

// probe returns what a gateway serves for a host: its certificate, and each response.
func probe(t *testing.T, g *gateway.Gateway, host string) (served []string) {
	var asked atomic.Bool // a browser would then have its user choose a certificate
	noCertificate := func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked.Store(true)
		return new(tls.Certificate), nil
	}
	transport := &http.Transport{TLSClientConfig: &tls.Config{ServerName: host, InsecureSkipVerify: true, GetClientCertificate: noCertificate}}
	defer transport.CloseIdleConnections()
	for _, scheme := range bothListeners {
		for _, path := range probedPaths {
			req := gwtest.NewRequest(t, "GET", scheme+"://"+g.Addr(scheme).String()+path, nil, "X-Note: from the client", "Origin: https://page.test")
			req.Host = host
			resp, err := transport.RoundTrip(req)
			if err != nil { // a handshake is refused, or a connection is reset
				served = append(served, fmt.Sprintf("%s://%s%s: no response", scheme, host, path))
				continue
			}
			body, err := io.ReadAll(resp.Body)
			gwtest.Must(t, err)
			gwtest.Must(t, resp.Body.Close())
			line := fmt.Sprintf("%s://%s%s: %d %s %s", scheme, host, path, resp.StatusCode, resp.Header.Get("Location"), body)
			line += " " + resp.Header.Get("Access-Control-Allow-Origin")
			for _, cookie := range resp.Cookies() {
				line += " cookie " + cookie.Name
			}
			if resp.TLS != nil {
				line += " certificate " + resp.TLS.PeerCertificates[0].Subject.CommonName
			}
			served = append(served, line)
		}
	}
	return append(served, fmt.Sprint(host, " asks for a certificate: ", asked.Load()))
}

// The namespace one names its hosts first, and shares only another. Then the namespace two does as it likes, with objects of any age.
func TestOneNamespaceChangesNothingOnTheHostsOfAnother(t *testing.T) {
	objects, settings := newCluster(t, append(append(gatewayFixtures(t), nginxFixtures(t)...),
		tlsSecret(t, "one/tls", "of-one", "a.test", "*.w.test"), tlsSecret(t, "two/tls", "of-two", "a.test", "x.w.test", "*.w.test", "*.test"),
		"Secret one/users"+users, "Secret two/users"+users,
		secretWith("one/keys", "bearer-tokens", token), secretWith("two/keys", "hmac-secrets", token),
		newIngress("one/shared", "g/share-host: two", "shared.example / a"), newIngress("two/guest", "", "shared.example /guest a"),
	)...), newSettings(t)
	loading := translateOnce(objects, settings, nil)
	options := Options(func() *Result { return loading })
	options.Log = io.Discard
	g, err := gateway.Start(loading.Config, options)
	gwtest.Must(t, err)
	defer func() { gwtest.Must(t, g.Shutdown(t.Context())) }()

	var added []metav1.Object
	add := func(rt *rapid.T, namespace string, parents ...string) {
		for n := range rapid.IntRange(2, 7).Draw(rt, "objects") {
			text := drawObject(rt, fmt.Sprintf("%s/o%d", namespace, n), parents)
			rt.Log(text)
			added = append(added, parseObject(t, text, rapid.IntRange(0, 9).Draw(rt, "age")))
			objects.Put(added[len(added)-1])
		}
		result, err := Translate(objects, settings, func(offered *Result) error {
			loading = offered
			return g.Reload(func() (*config.Config, error) { return offered.Config, nil })
		})
		gwtest.Must(t, err)
		checkOwnReferences(rt, result.Config)
		objects.Served = result.Report.Owners
	}
	// closestName returns the name or wildcard that a host falls under, if that has an owner.
	closestName := func(host string) string {
		names := hostAndWider(host)
		return names[slices.IndexFunc(names, func(name string) bool { return name == "" || objects.Served[keyOf(name)] != "" })]
	}
	rapid.Check(t, func(rt *rapid.T) {
		defer func() {
			for _, object := range added {
				objects.Delete(object)
			}
			added, objects.Served = nil, nil
		}()
		add(rt, "one", "one")
		before, names := map[string][]string{}, map[string]string{}
		for _, host := range probedHosts {
			names[host] = closestName(host)
			if names[host] != "" {
				before[host] = probe(t, g, host)
			}
		}
		onTCP := probeTCP(t, g, loading)
		for range 2 { // the second round edits the objects of the first
			add(rt, "two", "one", "two", "two")
			if after := probeTCP(t, g, loading); onTCP != "" && after != onTCP {
				rt.Fatalf("on the TCP port, before: %s\nafter: %s", onTCP, after)
			}
			for _, host := range probedHosts {
				if names[host] == "" || closestName(host) != names[host] {
					continue // it is nobody's, or a wildcard has yielded it
				}
				for i, after := range probe(t, g, host) {
					if after != before[host][i] {
						rt.Fatalf("before: %s\nafter: %s", before[host][i], after)
					}
				}
			}
		}
	})
}
