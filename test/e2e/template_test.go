package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestHeaderTemplatesAndAdd(t *testing.T) {
	t.Parallel()
	g := startRoutes(t, fmt.Sprintf(`
  - path_regex: '^/(?P<first>\w+)'
    bearer: {file: %q}
    request_headers:
      template: {X-Seen: '{client_ip} {scheme} {host} {method} {path} {query} {first}', X-Copy: '{header.X-In}', X-None: '{header.X-Absent}', X-Token: '{header.Authorization}'}
      add: {X-In: '{literal}'}
    response_headers: {template: {X-Id: 'id {request_id}', X-Back: '{header.X-In}'}, add: {Got-Host: more}}
    pool: app`, gwtest.File(t, "tokens", "secret")))
	h := gwtest.Dial(t, g.Address()).Ask("GET /a/%7e?b=%20", "Authorization: Bearer secret", "X-In: {host}", "X-In: 2", "X_Seen: forged", "X-None: forged").Header
	gwtest.Equal(t, "seen", h.Get("Got-X-Seen"), "127.0.0.1 http app.test GET /a/%7e b=%20 a")
	gwtest.Equal(t, "copy", h.Get("Got-X-Copy"), "{host}, 2")
	gwtest.Equal(t, "added", strings.Join(h.Values("Got-X-In"), "|"), "{host}|2|{literal}")
	gwtest.Equal(t, "added to the response", strings.Join(h.Values("Got-Host"), "|"), "app.test|more")
	gwtest.Equal(t, "id", h.Get("X-Id"), "id "+h.Get("Got-X-Request-Id"))
	gwtest.HasHeaders(t, h, "Got-X_seen|Got-X-None|Got-X-Token|Vary: X-In")
}

func TestRequestIDOfATemplateIsTheEndpoints(t *testing.T) {
	t.Parallel()
	h := gwtest.Dial(t, startRoutes(t, " [{rewrite_path: '/id/{request_id}', pool: app}]").Address()).Ask("GET /").Header
	gwtest.Equal(t, "length", len(h.Get("Got-X-Request-Id")), 32)
	gwtest.Equal(t, "line", h.Get("Got-Line"), "GET /id/"+h.Get("Got-X-Request-Id"))
}

func TestRedirectToATemplate(t *testing.T) {
	t.Parallel()
	g := startRoutes(t, `
  - {path: /old, path_regex: '^/old/(?P<rest>.*)$', redirect: {to: '/{rest}?{query}'}}
  - {path: /login, redirect: {to: 'https://id.test/in?next={path}&by={header.X-By}#top'}}
  - {path: /same, redirect: {to: 'http://{host}{path}?{query}'}}
  - {pool: app}`)
	for target, want := range map[string]string{
		"/old/a%2Fb?c=d&e": "http://app.test/a%2Fb?c=d&e", "/old/a": "http://app.test/a", "/old//evil.test": "http://app.test//evil.test",
		"/login/a&b": "https://id.test/in?next=/login/a%26b&by=x%26y#top", "/same": "",
	} {
		gwtest.Equal(t, target, gwtest.Dial(t, g.Address()).Ask("GET "+target, "X-By: x&y").Header.Get("Location"), want)
	}
}

func TestRedirectKeepsThePortOfAnUnchangedScheme(t *testing.T) {
	t.Parallel()
	g := gwtest.Start(t, `listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
routes: [{redirect: {scheme: https}}, {path: /old, redirect: {scheme: https, path: /new}}, {respond: {}}]`)
	for target, want := range map[string]string{"/": "", "/old": "https://a.test:8443/new"} {
		a := gwtest.Dial(t, g.Address()).Ask("GET http://a.test:8443"+target, "X-Forwarded-Proto: https")
		gwtest.Equal(t, target, a.Header.Get("Location"), want)
	}
}

func TestRouteChosenByAHeaderOrCookieVaries(t *testing.T) {
	t.Parallel()
	g := startRoutes(t, `
  - {path: /a, headers: {X-Tenant: a}, pool: app}
  - {path: /a, response_headers: {remove: [Vary]}, pool: app}
  - {path: /b, cookies: {canary: "*"}, respond: {}}
  - {path: /c, headers: {X-Forwarded-For: 192.0.2.1}, pool: app}
  - {path: /c, pool: app}
  - {path: /d, pool: app}`)
	for target, want := range map[string]string{"/a": "Vary: X-Tenant", "/b": "Vary: Cookie", "/c": "Vary: *", "/d": "Vary"} {
		gwtest.HasHeaders(t, gwtest.Dial(t, g.Address()).Ask("GET "+target).Header, want)
		gwtest.HasHeaders(t, gwtest.Dial(t, g.Address()).Ask("GET "+target, "X-Tenant: a", "Cookie: canary=1").Header, want)
	}
}

func TestTemplateGivesACookieNoAttributeOfTheClients(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, `routes: [{respond: {}, response_headers: {template: {Set-Cookie: "from={path}?{query}|{header.X-A}; Path=/"}}}]`)
	got := askRaw(t, g, "GET /a;Domain=test?b=%20;Secure", "X-A: c; Max-Age=9").Header.Get("Set-Cookie")
	gwtest.Equal(t, "cookie", got, "from=/a%3BDomain=test?b=%20%3BSecure|c%3B Max-Age=9; Path=/")
}
