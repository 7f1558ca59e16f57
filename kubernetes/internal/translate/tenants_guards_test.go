package translate

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Whatever a guest's server-snippet has, the requests that reach the owner's pods without it still do.
func TestGuestsSnippetTakesNoRequestOfTheOwner(t *testing.T) {
	c := startTenants(t)
	statements := []string{
		"location / { return 200 own; }", "location /login { return 200 own; }", "location = /login { return 200 own; }", "location ^~ /admin { deny all; }",
		"location /admin/ { return 200 own; }", "location = /admin/x { deny all; }", "location ~ . { return 200 own; }", "location ~ ^/admin/ { deny all; }",
		"location ~* ^/other { return 200 own; }", "rewrite ^/ /other last;", "rewrite ^/admin/x /admin last;",
		"location ~ login { return 200 own; }", `location ~ \.php$ { deny all; }`,
	}
	// Any guard of a guest also takes the other spellings of its own path.
	paths := []string{"/", "/login", "/admin", "/admin/x", "/admin/y", "/admin/login", "/other"}
	rapid.Check(t, func(rt *rapid.T) {
		defer c.reset()
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "choice") }
		drawRule := func() string {
			return "a.test " + pick("/", "/login", "=/login", "+/admin", "/admin/x", "/admin/(x|y)", "/other") + " a"
		}
		c.put(rt, newIngress("one/site", "g/share-host: two, "+pick("", "n/use-regex: 'true'"), drawRule(), drawRule(), pick(drawRule(), "- / b")), 0)
		c.put(rt, "Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}]}", 0)
		c.put(rt, newRoute("one/api", "[a.test]", fmt.Sprintf("{matches: [{path: {value: %s}}], %s}", pick("/api", "/", "/admin", "/admin/y"), to("b"))), 0)
		annotations, rules := pick("", "n/use-regex: 'true', "), []string{drawRule(), pick(drawRule(), "a.test /log a", "a.test /[^/]+$ a")}
		c.put(rt, newIngress("two/app", annotations, rules...), 1)
		c.reload(rt)
		ofOwner := slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return !strings.HasPrefix(send(t, c.Gateway, "http://a.test"+path), "200 one/")
		})
		c.put(rt, newIngress("two/app", annotations+serverSnippet(pick(statements...)), rules...), 1)
		c.reload(rt)
		for _, path := range ofOwner {
			if got := send(t, c.Gateway, "http://a.test"+path); !strings.HasPrefix(got, "200 one/") {
				rt.Fatalf("%s gets %s", path, got)
			}
		}
	})
}

// A host that turns away the clients with no certificate still does when its Gateway has lost what it refers to.
func TestBrokenGatewayAdmitsNoMoreClients(t *testing.T) {
	c := startTenants(t)
	rapid.Check(t, func(rt *rapid.T) {
		defer c.reset()
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(rt, "choice") }
		c.draw(rt, "one", "one")
		c.put(rt, newIngress("one/site", "", "-"+pick(tenantHosts...)+" / a"), 0)
		sound := fmt.Sprintf("Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: secure, port: 443, hostname: '%s', protocol: HTTPS, "+
			"tls: {certificateRefs: [{name: tls}]}}], %s}", pick(tenantHosts...), frontendTLS("ca", "AllowValidOnly"))
		c.put(rt, sound, 0)
		c.reload(rt)
		isRefused := func(host string) bool {
			return sendAs(t, c.Gateway, httpsListener, host, host, new(tls.Certificate)) == "refused"
		}
		refused := slices.DeleteFunc(slices.Clone(probedHosts), func(host string) bool { return !isRefused(host) })
		old, broken, _ := strings.Cut(pick("name: ca>name: none", "kind: ConfigMap>kind: Service", "name: tls>name: none",
			"listeners:>infrastructure: {parametersRef: {kind: Any, name: any}}, listeners:"), ">")
		c.put(rt, strings.Replace(sound, old, broken, 1), 0)
		c.reload(rt)
		for _, host := range refused {
			if !isRefused(host) {
				rt.Fatalf("%s admits a client with no certificate", host)
			}
		}
	})
}
