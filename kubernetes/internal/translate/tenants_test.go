package translate

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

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

// tenants is a gateway whose cluster a property test changes.
type tenants struct {
	*gateway.Gateway
	t        *testing.T
	objects  *Objects
	settings *Settings
	loading  *Result
	added    []Object
}

func startTenants(t *testing.T) *tenants {
	c := &tenants{t: t, settings: newSettings(t)}
	c.objects = newCluster(t, append(append(gatewayFixtures(t), nginxFixtures(t)...),
		tlsSecret(t, "one/tls", "of-one", "a.test", "*.w.test"), tlsSecret(t, "two/tls", "of-two", "a.test", "x.w.test", "*.w.test", "*.test"),
		"Secret one/users"+users, "Secret two/users"+users,
		secretWith("one/keys", "bearer-tokens", token), secretWith("two/keys", "hmac-secrets", token),
		newIngress("one/shared", "g/share-host: two", "shared.example / a"), newIngress("two/guest", "", "shared.example /guest a"),
	)...)
	c.loading = translateOnce(c.objects, c.settings, nil)
	options := Options(func() *Result { return c.loading })
	options.Log = io.Discard
	var err error
	c.Gateway, err = gateway.Start(c.loading.Config, options)
	gwtest.Must(t, err)
	t.Cleanup(func() { gwtest.Must(t, c.Shutdown(context.Background())) })
	return c
}

func (c *tenants) put(rt *rapid.T, text string, age int) {
	rt.Log(text)
	c.added = append(c.added, parseObject(c.t, text, age))
	c.objects.Put(c.added[len(c.added)-1])
}

// draw adds some objects of a namespace, and serves them.
func (c *tenants) draw(rt *rapid.T, namespace string, parents ...string) {
	for n := range rapid.IntRange(2, 7).Draw(rt, "objects") {
		c.put(rt, drawObject(rt, fmt.Sprintf("%s/o%d", namespace, n), parents), rapid.IntRange(0, 9).Draw(rt, "age"))
	}
	c.reload(rt)
}

func (c *tenants) reload(rt *rapid.T) {
	result, err := Translate(c.objects, c.settings, func(offered *Result) error {
		c.loading, offered.Config.Disposable = offered, true
		return c.Reload(func() (*config.Config, error) { return offered.Config, nil })
	})
	gwtest.Must(c.t, err)
	checkOwnReferences(rt, result.Config)
	c.objects.Served = result.Report.Owners
}

func (c *tenants) reset() {
	for _, object := range c.added {
		c.objects.Delete(object)
	}
	c.added, c.objects.Served = nil, nil
}

// The namespace one names its hosts first, and shares only another. Then the namespace two does as it likes, with objects of any age.
func TestOneNamespaceChangesNothingOnTheHostsOfAnother(t *testing.T) {
	c := startTenants(t)
	// closestName returns the name or wildcard that a host falls under, if that has an owner.
	closestName := func(host string) string {
		names := hostAndWider(host)
		return names[slices.IndexFunc(names, func(name string) bool { return name == "" || c.objects.Served[keyOf(name)] != "" })]
	}
	rapid.Check(t, func(rt *rapid.T) {
		defer c.reset()
		c.draw(rt, "one", "one")
		before, names := map[string][]string{}, map[string]string{}
		for _, host := range probedHosts {
			names[host] = closestName(host)
			if names[host] != "" {
				before[host] = probe(t, c.Gateway, host)
			}
		}
		onTCP := probeTCP(t, c.Gateway, c.loading)
		for range 2 { // the second round edits the objects of the first
			c.draw(rt, "two", "one", "two", "two")
			if after := probeTCP(t, c.Gateway, c.loading); onTCP != "" && after != onTCP {
				rt.Fatalf("on the TCP port, before: %s\nafter: %s", onTCP, after)
			}
			for _, host := range probedHosts {
				if names[host] == "" || closestName(host) != names[host] {
					continue // it is nobody's, or a wildcard has yielded it
				}
				for i, after := range probe(t, c.Gateway, host) {
					if after != before[host][i] {
						rt.Fatalf("before: %s\nafter: %s", before[host][i], after)
					}
				}
			}
		}
	})
}
