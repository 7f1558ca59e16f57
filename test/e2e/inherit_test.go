package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/gwtest"
)

const officeOnly = "allow: [192.0.2.0/24]"

func startWithTwoPools(t *testing.T, routes string, args ...any) (*gwtest.Gateway, *gwtest.Client) {
	return gwtest.Startf(t, "pools: {app: {endpoints: [%s]}, other: {endpoints: [%s]}}\nroutes: [%s]",
		gwtest.Upstream(t, gwtest.Echo), gwtest.Upstream(t, gwtest.Echo), fmt.Sprintf(routes, args...))
}

func TestEachRewriteMeetsTheGuardOfWhereItLeads(t *testing.T) {
	type row struct{ keys, closed, open string }
	gwtest.Cases(t, map[string]row{
		"strip_prefix":   {"path: /x, strip_prefix: true", "/x/admin/users", "/x/cart"},
		"a group":        {"path: /x, path_regex: '^/x/(?P<rest>.*)', rewrite_path: '/{rest}'", "/x/ADMIN", "/x/cart"},
		"a group, below": {"path: /x, path_regex: '^/x/(?P<id>\\d+)|^/x/$', rewrite_path: '/admin/{id}'", "/x/7", "/x/a"},
		"a parameter":    {"path: /x, path_regex: '^/x/(?P<do>.*)', rewrite_path: '/run?do={do}'", "/x/drop", "/x/list"},
		"a header":       {"path: /run/x, replace_prefix: /run, path_regex: '^/run/x/(?P<do>.*)', request_headers: {template: {Do: '{do}'}}", "/run/x/drop", "/run/x/list"},
		"rewrite_host":   {"path: /x, strip_prefix: true, rewrite_host: admin.test", "/x/secret", "/x/cart"},
	}, func(t *testing.T, tc row) {
		_, c := startWithTwoPools(t, `{pool: app, %s}, {pool: app}, {path: /admin, pool: app, %[2]s}, {host: admin.test, path: /secret, pool: app, %[2]s},
  {path: /run, query: {do: drop}, pool: app, %[2]s}, {path: /run, headers: {Do: drop}, pool: app, %[2]s}`, tc.keys, officeOnly)
		c.Want(403, "GET "+tc.closed, "")
		c.Want(200, "GET "+tc.open, "")
	})
}

func TestGuardedFileHasNoOpenPath(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, name := range []string{"private/pay.csv", "staff/list", "docs/index.html", "docs/a.css"} {
		gwtest.Must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o700))
		gwtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(name), 0o600))
	}
	link := filepath.Join(t.TempDir(), "link")
	gwtest.Must(t, os.Symlink(dir, link))
	_, c := startWithTwoPools(t, `{path: /private, %[1]s, files: {dir: %[2]s}}, {path: /staff, strip_prefix: true, %[1]s, files: {dir: %[2]s/staff}},
  {path: /docs/index.html, %[1]s, files: {dir: %[2]s}}, {files: {dir: %[2]s}}, {path: /link, strip_prefix: true, files: {dir: %[3]s}},
  {path: /inner, strip_prefix: true, files: {dir: %[2]s/private}}, {path: /app, files: {dir: %[2]s, fallback: /docs/index.html}}`, officeOnly, dir, link)
	for _, target := range strings.Fields("/link/private/pay.csv /link/%70rivate/pay.csv /link/staff/list /inner/pay.csv /docs/ /link/docs/ /app/x") {
		c.Want(403, "GET "+target, "")
	}
	c.Want(200, "GET /link/docs/a.css", "")
}

func TestInheritedSignInSuppliesAndConsumesHeaders(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	_, c := startWithTwoPools(t, `{%s, pool: app}, {cookies: {beta: '1'}, pool: other}, {path: /open, pool: other},
  {path: /b, %s, pool: app}, {path: /b, query: {beta: '1'}, pool: app}`, issuer.routeKeys(t), bearerKeys(t, "t"))
	got := c.Want(200, "GET /", "", "Cookie: beta=1", "X-User: root", "X-Team: root", issuer.header(t, "ann", time.Hour))
	gwtest.Equal(t, "identity", fmt.Sprint(got.Header["Got-X-User"], got.Header["Got-X-Team"]), "[ann] []")
	gwtest.Equal(t, "on an open route to the heir's pool", c.Want(200, "GET /open", "", "X-User: root").Header.Get("Got-X-User"), "")
	gwtest.Equal(t, "token", c.Want(200, "GET /b?beta=1", "", "Authorization: Bearer t").Header.Get("Got-Authorization"), "")
}

func TestEqualGuardsRunOnceAndALimitSharesItsCount(t *testing.T) {
	t.Parallel()
	var asked atomic.Int64
	sso := gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) { asked.Add(1) })
	_, c := gwtest.Startf(t, `pools: {app: {endpoints: [%s]}, sso: {endpoints: [%s]}}
routes:
  - {path: /login, forward_auth: {pool: sso}, rate_limit: {requests: 3, per: 1h}, pool: app}
  - {path: /api, strip_prefix: true, forward_auth: {pool: sso}, pool: app}`, gwtest.Upstream(t, gwtest.Echo), sso)
	for _, target := range []string{"/login", "/api/login", "/api/login"} {
		c.Want(200, "GET "+target, "")
	}
	gwtest.Equal(t, "questions", asked.Load(), 3)
	c.Want(429, "GET /login", "")
	c.Want(200, "GET /api/other", "")
}

func TestInheritedSignInServiceIsAskedAboutTheRewrittenPath(t *testing.T) {
	t.Parallel()
	sso := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Forwarded-Uri"), "/admin") {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	_, c := gwtest.Startf(t, `pools: {app: {endpoints: [%s]}, sso: {endpoints: [%s]}}
routes: [{forward_auth: {pool: sso}, pool: app}, {path: /api, strip_prefix: true, pool: app}]`, gwtest.Upstream(t, gwtest.Echo), sso)
	c.Want(401, "GET /api/admin", "")
	c.Want(200, "GET /api/cart", "")
}

func TestGuardMeetsTheHeadersThatARouteSets(t *testing.T) {
	t.Parallel()
	_, c := startWithTwoPools(t, `{headers: {Team: a}, %s, pool: app}, {path: /a, strip_prefix: true, request_headers: {set: {Team: a}}, pool: app},
  {path: /b, strip_prefix: true, request_headers: {set: {Team: b}}, pool: app}`, officeOnly)
	c.Want(403, "GET /a", "")
	c.Want(200, "GET /b", "", "Team: a")
}

func TestReloadEndsAnUploadThatAnInheritedGuardRefuses(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	const yaml = "pools: {app: {endpoints: [%s]}}\nroutes: [{path: /pay, %s, pool: app}, {path: /api, strip_prefix: true, pool: app}]"
	g, _ := gwtest.Startf(t, yaml, app.Address, bearerKeys(t, "old", "kept"))
	begin := func(token string) *gwtest.RawConn {
		c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST /api/pay HTTP/1.1|Host: a|Authorization: Bearer " + token + "|Expect: 100-continue|Content-Length: 4||"))
		gwtest.Contains(t, c.ReadHead(), "100 Continue")
		return c
	}
	old, kept := begin("old"), begin("kept")
	gwtest.Reloadf(t, g, yaml, app.Address, bearerKeys(t, "kept"))
	gwtest.Equal(t, "revoked", old.Send("late").ReadResponse().StatusCode, 401)
	gwtest.Equal(t, "kept", kept.Send("fine").ReadResponse().StatusCode, 200)
	for _, seen := range app.Requests() {
		if seen.Text == "late" {
			t.Error("the endpoint got the revoked body")
		}
	}
}

func TestCheckAndRouteNameInheritedGuards(t *testing.T) {
	t.Parallel()
	const start = "listeners: {main: {address: ':80'}}\npools: {app: {endpoints: [a:1]}}\nroutes:\n- {name: site, pool: app}\n"
	cfg, err := configfile.Parse("gw.yaml", []byte(start+`- {name: office, path: /admin, allow: [10.0.0.0/8], pool: app}
- {name: hidden, path: /env, respond: {status: 404}}
- {name: api, path: /api, strip_prefix: true, rate_limit: {requests: 1}, pool: app}
- {name: assets, path: /admin/assets, pool: app}
- {name: blog, host: blog.test, public: true, pool: app}`), configfile.Options{})
	gwtest.Must(t, err)
	gwtest.Equal(t, "listed", strings.Join(gateway.InheritedGuards(cfg), "\n"), `route "api" (routes[3]) inherits allow from route "office" (routes[1])
route "api" (routes[3]) inherits respond from route "hidden" (routes[2])`)
	for target, want := range map[string]string{
		"/api/admin": "passes rate_limit, from route api\n  passes allow, from route office\n", "/api/env": "is refused with 404 by respond, from route hidden",
	} {
		text, err := gateway.Explain(cfg, "", "GET", target, nil)
		gwtest.Must(t, err)
		gwtest.Contains(t, text, want)
	}
	_, err = configfile.Parse("gw.yaml", []byte(start+"- {allow: [10.0.0.0/8], pool: app}"), configfile.Options{Check: gateway.Check})
	gwtest.Contains(t, fmt.Sprint(err), `routes[1]: has a guard, but can never match: route "site"`)
}

func TestHostBehindClientCAIsNotServedElsewhere(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	site, partners := ca.Issue(t, "app.test", "both.test"), ca.Issue(t, "*.b2b.test", "both.test")
	g, _ := gwtest.Startf(t, `listeners:
  main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}
  site: {address: "127.0.0.1:0", tls: {cert: %q, key: %q}}
  partners: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, client_ca: %q, client_auth: optional}}
routes: [{respond: {}}, {path: /named, listeners: [main], respond: {}}, {path: /moved, redirect: {scheme: https}}]`,
		site.CertFile, site.KeyFile, partners.CertFile, partners.KeyFile, ca.CertFile)
	for request, want := range map[string]int{
		"/|Host: A.b2b.test.:1": 421, "/|X-Forwarded-Host: a.b2b.test": 421, "/|Host: both.test": 200, "/|Host: b2b.test": 200,
		"/named|Host: a.b2b.test": 200, "/moved|Host: a.b2b.test": 308,
	} {
		target, header, _ := strings.Cut(request, "|")
		gwtest.Equal(t, request, gwtest.Dial(t, g.Address()).Ask("GET "+target, header).StatusCode, want)
	}
	for listener, want := range map[string]int{"site": 421, "partners": 200} {
		c, err := tls.Dial("tcp", g.Addr(listener).String(), &tls.Config{RootCAs: ca.Pool, ServerName: "both.test"})
		gwtest.Must(t, err)
		gwtest.Equal(t, listener, gwtest.WrapConn(t, c).Ask("GET /", "Host: a.b2b.test").StatusCode, want)
	}
}

func TestUnknownClientPassesNoAddressList(t *testing.T) {
	t.Parallel()
	_, c := gwtest.Startf(t, `listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
routes: [{path: /a, allow: [127.0.0.0/8], respond: {}}, {path: /d, deny: [192.0.2.0/24], respond: {}}, {rate_limit: {requests: 9}, respond: {}}]`)
	for target, want := range map[string]int{"/a": 403, "/d": 403, "/": 200} {
		c.Want(200, "GET "+target, "")
		c.Want(want, "GET "+target, "", "X-Forwarded-For: 127.0.0.2, unknown")
	}
}

func TestPathInAHeaderIsRemovedOnlyBesideAGuard(t *testing.T) {
	t.Parallel()
	_, c := startWithTwoPools(t, "{path: /admin, %s, pool: app}, {public: true, pool: app}, {path: /t, tenant: t, pool: other}", officeOnly)
	for target, want := range map[string]string{"/": "", "/t": "/admin/admin"} {
		got := c.Want(200, "GET "+target, "", "X-Original-URL: /admin", "X_Rewrite_URL: /admin").Header
		gwtest.Equal(t, target, got.Get("Got-X-Original-Url")+got.Get("Got-X_rewrite_url"), want)
	}
}
