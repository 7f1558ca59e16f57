package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestRouteKeys(t *testing.T) {
	g := gwtest.Start(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}}
routes:
  - {path: /, pool: app}
  - {host: shop.test, respond: {body: exact}}
  - {host: "*.shop.test", respond: {body: wildcard}}
  - {path: /one, exact: true, respond: {status: 204}}
  - {path: /m, methods: [put], respond: {status: 201}}
  - {path: /m, headers: {X-Beta: "yes"}, respond: {status: 202, body: "{}", content_type: application/json}}
  - {path: /api, strip_prefix: true, pool: app}
  - {path: /host, rewrite_host: "inner.test:81", pool: app}
  - path: /rules
    pool: app
    request_headers: {set: {X-Set: new}, remove: [x-gone, X-Forwarded-Host]}
    response_headers: {set: {Got-Host: hidden}, remove: [got-x-kept]}
  - {path: /secure, redirect: {scheme: https}}
  - {path: /old, redirect: {host: new.test, path: /new/, status: 301}}
  - {path: /cors, pool: app, cors: {origins: ["https://page.test"], credentials: true}, bearer: {file: %[2]q}}
  - {path: /office, pool: app, allow: [10.0.0.0/8]}
  - {path: /local, pool: app, allow: [127.0.0.0/8]}
  - {path: /banned, pool: app, allow: [127.0.0.0/8], deny: [127.0.0.1]}
  - {path: /token, pool: app, bearer: {file: %[2]q}}
`, gwtest.Upstream(t, gwtest.Echo), gwtest.File(t, "tokens", "first-token\r\nsecond-token\r\n")))
	type row struct {
		request     string
		status      int
		shows, body string
	}
	gwtest.Cases(t, map[string]row{
		"host in any case, with a port": {"GET /|Host: SHOP.test:8080", 200, "Content-Type: text/plain; charset=utf-8", "exact"},
		"wildcard host":                 {"GET /api|Host: a.shop.test", 200, "", "wildcard"},
		"exact path":                    {"GET /one?q", 204, "Content-Length", ""},
		"below an exact path":           {"GET /one/x", 200, "Got-Line: GET /one/x", ""},
		"method":                        {"PUT /m", 201, "Content-Type|Content-Length: 0", ""},
		"header":                        {"GET /m|x-beta: yes", 202, "Content-Type: application/json", "{}"},
		"strip":                         {"GET /api/a%2Fb?c", 200, "Got-Line: GET /a%2Fb?c", ""},
		"strip all":                     {"GET /api?c", 200, "Got-Line: GET /?c", ""},
		"whole segments":                {"GET /apis", 200, "Got-Line: GET /apis", ""},
		"out of a stripped prefix":      {"GET /api/../x", 400, "Got-Line", ""},
		"dots around a guard":           {"GET /x/%2e%2e/token", 400, "Got-Line", ""},
		"slashes around a guard":        {"GET //token", 401, "Got-Line", ""},
		"escapes around a guard":        {"GET /%74oken", 400, "Got-Line", ""},
		"rewrite_host":                  {"GET /host", 200, "Got-Host: inner.test:81|Got-X-Forwarded-Host: app.test", ""},
		"header rules": {"GET /rules|x-set: a|X-Set: b|X-Gone: c|X-Kept: d|Connection: X-Set", 200,
			"Got-X-Set: new|Got-X-Gone|Got-X-Forwarded-Host|Got-Host: hidden|Got-X-Kept", ""},
		"redirect to HTTPS":   {"GET /secure/a?b|Host: app.test:8080", 308, "Location: https://app.test/secure/a?b", ""},
		"redirect of IPv6":    {"GET /secure|Host: [::1]", 308, "Location: https://[::1]/secure", ""},
		"redirect to a path":  {"GET /old/a?b|X-Forwarded-Proto: https", 301, "Location: http://new.test/new/a?b", ""},
		"preflight":           {"OPTIONS /cors|Origin: https://page.test|Access-Control-Request-Method: PUT", 204, "Access-Control-Allow-Origin: https://page.test|Access-Control-Allow-Methods: PUT|Got-Line", ""},
		"foreign preflight":   {"OPTIONS /cors|Origin: https://other.test|Access-Control-Request-Method: PUT", 204, "Access-Control-Allow-Origin", ""},
		"CORS on a response":  {"GET /cors|Origin: https://page.test|Authorization: Bearer first-token", 200, "Access-Control-Allow-Credentials: true|Vary: Origin", ""},
		"CORS on a refusal":   {"GET /cors|Origin: https://page.test", 401, "Access-Control-Allow-Origin: https://page.test", ""},
		"not allowed":         {"GET /office|X-Forwarded-For: 10.0.0.1", 403, "", ""},
		"allowed":             {"GET /local", 200, "Got-Line: GET /local", ""},
		"denied over allowed": {"GET /banned", 403, "", ""},
		"no token":            {"GET /token", 401, `WWW-Authenticate: Bearer realm="gw"`, ""},
		"part of a token":     {"GET /token|Authorization: Bearer first", 401, "", ""},
		"token":               {"GET /token|Authorization: bearer second-token", 200, "Got-Line: GET /token", ""},
		"own request id":      {"GET /|X-Request-Id: mine", 200, "Got-X-Request-Id: mine|X-Request-Id", ""},
		"bad Gw-Timeout":      {"GET /|Gw-Timeout: soon", 400, "", ""},
	}, func(t *testing.T, tc row) {
		lines := strings.Split(tc.request, "|")
		a := gwtest.Dial(t, g.Address()).Ask(lines[0], lines[1:]...)
		gwtest.Equal(t, "status", a.StatusCode, tc.status)
		if gwtest.HasHeaders(t, a.Header, tc.shows); tc.status < 400 {
			gwtest.Equal(t, "body", a.Text, tc.body)
		}
	})
}

func TestSplit(t *testing.T) {
	t.Parallel()
	named := func(name string) string {
		return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
	}
	g := gwtest.Start(t, fmt.Sprintf(`
pools: {old: {endpoints: [%q]}, new: {endpoints: [%q]}, none: {endpoints: [%q]}}
routes:
  - {path: /any, split: [{pool: none, weight: 0}, {pool: old, weight: 3}, {pool: new}]}
  - {path: /header, split: [{pool: old, weight: 3}, {pool: new}], sticky: {header: X-User}}
  - {path: /cookie, split: [{pool: old, weight: 3}, {pool: new}], sticky: {cookie: user}}
  - {path: /raised, split: [{pool: old}, {pool: new}], sticky: {header: X-User}}
`, named("old"), named("new"), named("none")))
	c, counts := gwtest.Dial(t, g.Address()), map[string]int{}
	for user := range 200 {
		counts["any "+c.Ask("GET /any").Text]++
		pool := c.Ask("GET /header", fmt.Sprint("X-User: ", user)).Text
		counts["sticky "+pool]++
		gwtest.Equal(t, "pool by the same key", c.Ask("GET /cookie", fmt.Sprint("Cookie: a=b; user=", user)).Text, pool)
		if pool == "new" {
			gwtest.Equal(t, "pool after a raise", c.Ask("GET /raised", fmt.Sprint("X-User: ", user)).Text, pool)
		}
	}
	// 50 are expected; the bounds lie six standard deviations out.
	if len(counts) != 4 || min(counts["any new"], counts["sticky new"]) < 14 || max(counts["any new"], counts["sticky new"]) > 87 {
		t.Errorf("shares are %v", counts)
	}
}

func TestEachRequestGetsItsOwnID(t *testing.T) {
	t.Parallel()
	c := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{}).Address())
	if a, b := c.Ask("GET /").Header.Get("Got-X-Request-Id"), c.Ask("GET /").Header.Get("Got-X-Request-Id"); len(a) != 32 || a == b {
		t.Errorf("ids are %q and %q", a, b)
	}
}

func TestLoopIsRefusedAndAChainIsNot(t *testing.T) {
	t.Parallel()
	inner := gwtest.StartEcho(t, gwtest.Keys{})
	outer := gwtest.Start(t, gwtest.Keys{}.YAML(inner.Address()))
	gwtest.Equal(t, "Via lines", len(gwtest.Dial(t, outer.Address()).Ask("GET /").Header["Got-Via"]), 2)
	if err := inner.ReloadYAML(gwtest.Keys{}.YAML(outer.Address())); err != nil {
		t.Fatal(err)
	}
	gwtest.Equal(t, "status", gwtest.Dial(t, outer.Address()).Ask("GET /").StatusCode, 508)
}
