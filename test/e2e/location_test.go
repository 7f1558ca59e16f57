package e2e_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestLocationAndCookiesAreMappedBack(t *testing.T) {
	const same = "="
	type row struct {
		route  string
		values map[string]string // a value with "s=" or "__Host-" is a cookie
	}
	gwtest.Cases(t, map[string]row{
		"stripped": {"path: /app, strip_prefix: true", map[string]string{
			"/login?next=/a": "/app/login?next=/a", "/": "/app/", "/app/login": same, "/apple": "/app/apple", "login": same, "../a?b": "/app/a?b", "./a/../b": same, "?a": same,
			"http://ENDPOINT/a": "http://app.test/app/a", "//ENDPOINT": "http://app.test/app", "http://app.test:PORT/a": "http://app.test/app/a",
			"https://app.test/a": "https://app.test/app/a", "http://app.test:1/a": same, "https://id.test/a": same, "//id.test/a": same,
			"http://ENDPOINT.evil.test/": same, "http://ENDPOINT@evil.test/": same, "mailto:a@b.test": same,
			"s=1; Path=/": "s=1; Path=/app", "s=1;path=/a; HttpOnly": "s=1;path=/app/a; HttpOnly", "s=Path=/": same,
			"s=1; Domain=other.test": same, "s=1; Domain=127.0.0.1": "s=1; Domain=app.test", "__Host-s=1; Path=/": same,
		}},
		"replaced": {"path: /app, replace_prefix: /v2, rewrite_host: inner.test", map[string]string{
			"/v2/a": "/app/a", "/v2": "/app", "/v2#x": "/app#x", "/v20": same, "/other": same,
			"http://Inner.test:80/v2/a": "http://app.test/app/a", "https://inner.test/other": "http://app.test/other", "http://inner.test:1/v2": same,
			"s=1; Path=/": same, "s=1; Domain=.inner.test; Path=/v2": "s=1; Domain=app.test; Path=/app",
		}},
		"added": {"replace_prefix: /v2", map[string]string{
			"/v2": "/", "/v2?a": "/?a", "/v2/a": "/a", "/v2//evil.test": "http://app.test//evil.test", "s=1; Path=/v2/": "s=1; Path=/",
		}},
		"template": {"rewrite_path: /inner", map[string]string{"/inner?a": "/app/x?a", "/inner/a": same, "/other": same}},
	}, func(t *testing.T, tc row) {
		up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(r.Header.Get("Name"), r.Header.Get("Value"))
		})
		g := gwtest.Start(t, gwtest.Keys{Route: tc.route + ", rewrite_location: true"}.YAML(up))
		fill := strings.NewReplacer("ENDPOINT", up, "PORT", up[strings.LastIndexByte(up, ':')+1:]).Replace
		for value, want := range tc.values {
			name := "Location"
			if strings.Contains(value, "s=") {
				name = "Set-Cookie"
			}
			if want == same {
				want = value
			}
			gwtest.Equal(t, value, gwtest.Dial(t, g.Address()).Ask("GET /app/x", "Name: "+name, "Value: "+fill(value)).Header.Get(name), fill(want))
		}
	})
}

func TestClientsPathNeverBecomesTheHostOfALocation(t *testing.T) {
	t.Parallel()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Location", "/index.php?login") })
	g := gwtest.Start(t, gwtest.Keys{Route: "rewrite_path: /index.php, rewrite_location: true"}.YAML(up))
	for _, path := range []string{"//evil.test/", `/\evil.test/`} {
		gwtest.Equal(t, path, askRaw(t, g, "GET "+path).Header.Get("Location"), "http://app.test"+path+"?login")
	}
}

func TestLocationKeepsTheSchemeAndThePrefix(t *testing.T) {
	t.Parallel()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Location", r.Header.Get("Value")) })
	g, _ := gwtest.Startf(t, `
listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
pools: {app: {endpoints: [%s]}}
routes: [{path: /code, strip_prefix: true, rewrite_location: true, pool: app}]`, up)
	for _, tc := range [][3]string{
		{"/code", "./?x=1", "/code/?x=1"}, {"/code", "login", "/code/login"}, {"/code", "?x=1", "?x=1"}, {"/code/", "./?x=1", "./?x=1"},
		{"/code/code/a", "b", "b"}, {"/code/a/b", "../../../c", "/code/c"},
		{"/code/a", "http://app.test/a/", "https://app.test/code/a/"}, {"/code/a", "HTTP://App.test:80/a/", "https://app.test/code/a/"},
		{"/code/a", "http://app.test:81/a", "http://app.test:81/a"}, {"/code/a", "http://other.test/a", "http://other.test/a"},
	} {
		got := askRaw(t, g, "GET "+tc[0], "X-Forwarded-Proto: https", "Value: "+tc[1])
		gwtest.Equal(t, tc[1]+" for "+tc[0], got.Header.Get("Location"), tc[2])
	}
}

func TestWebDAVURLsAreMappedForTheEndpoint(t *testing.T) {
	t.Parallel()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Seen", r.Header.Get("Destination")+r.Header.Get("If"))
	})
	g := gwtest.Start(t, gwtest.Keys{Route: "path: /dav, replace_prefix: /users/ann, rewrite_host: inner, rewrite_location: true"}.YAML(up))
	const refused = ""
	for header, want := range map[string]string{
		"Destination: https://app.test/dav/a%20b": "http://inner/users/ann/a%20b", "Destination: /dav/a": "http://inner/users/ann/a",
		"Destination: /users/bob/a": refused, "Destination: /dav/%2e%2e/bob/a": refused, "Destination: http://inner/users/bob/a": refused, "Destination: /dave": refused,
		"If: <http://app.test/dav/a> (<urn:uuid:1>)": "<http://inner/users/ann/a> (<urn:uuid:1>)",
	} {
		got := askRaw(t, g, "MOVE /dav/x", header)
		gwtest.Equal(t, header, got.Header.Get("Seen"), want)
		if want == refused {
			gwtest.Equal(t, header, got.StatusCode, 400)
		}
	}
}
