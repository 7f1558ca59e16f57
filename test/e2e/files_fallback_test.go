package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// startFilesFirst takes routes in which DIR is a small site.
func startFilesFirst(t *testing.T, routes string) (*gwtest.Gateway, *gwtest.Client, *gwtest.Recorder) {
	t.Parallel()
	dir, app := t.TempDir(), gwtest.NewRecorder(t, 201)
	for _, name := range []string{"a.css", ".env", "tokens", "docs/index.html", "assets/b.js"} {
		gwtest.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		gwtest.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("the-content-of-"+name), 0o600))
	}
	g, c := gwtest.Startf(t, "pools: {app: {endpoints: [%q]}}\nroutes: %s", app.Address, strings.ReplaceAll(routes, "DIR", dir))
	return g, c, app
}

func TestWhatNamesNoFileGoesToTheFallbackPool(t *testing.T) {
	g, c, app := startFilesFirst(t, `
  - {name: site, files: {dir: DIR, fallback_pool: app}, request_headers: {set: {X-A: b}}}
  - {path: /private, bearer: {file: DIR/tokens}, respond: {}}`)
	for request, status := range map[string]int{
		"GET /a.css": 200, "HEAD /a.css": 200, "GET /docs/": 200, "GET /docs": 200, // after a redirect
		"GET /": 201, "GET /assets": 201, "GET /users/7?x": 201, "GET /a.css/b": 201, "GET /missing.js": 201,
		"GET /.env": 201, "GET /tokens": 201, "POST /a.css": 201,
	} {
		c.Want(status, request, "")
	}
	c.Want(201, "GET /a.css", "", "Connection: upgrade", "Upgrade: websocket")
	body := strings.Repeat("x", 1<<20)
	c.Want(201, "PUT /upload", body)
	last := app.Requests()[9]
	gwtest.Equal(t, "the upload", []bool{last.Text == body, last.Header.Get("X-A") == "b"}, []bool{true, true})
	g.AwaitMetric(10, "gw_requests_total", `route="site"`, `pool="app"`)
	g.AwaitMetric(5, "gw_requests_total", `route="site"`, `pool=""`)
}

func TestOnlyWhatGoesToTheFallbackPoolIsMirrored(t *testing.T) {
	g, c, app := startFilesFirst(t, "[{files: {dir: DIR, fallback_pool: app}, mirror: {pool: app}}]")
	c.Want(200, "GET /a.css", "")
	c.Want(201, "GET /users", "")
	awaitCopies(g, 1, "responded")
	gwtest.Equal(t, "requests", len(app.Requests()), 2)
}

func TestFallbackPoolIsBehindTheGuardsOfItsOtherRoutes(t *testing.T) {
	_, c, app := startFilesFirst(t, `
  - {path: /site, strip_prefix: true, files: {dir: DIR, fallback_pool: app}}
  - {path: /admin, pool: app, allow: [10.0.0.0/8]}
  - {path: /in, pool: app, forward_auth: {pool: app, path: /check, copy_headers: [X-User]}}`)
	c.Want(403, "GET /site/admin", "")
	c.Want(403, "POST /site/admin/users", "x")
	c.Want(201, "GET /site/users", "", "X-User: root")
	gwtest.Equal(t, "the user", app.Requests()[0].Header.Get("X-User"), "")
}

func TestGuardsOfAFilesRouteProtectItsFallbackPool(t *testing.T) {
	_, c, _ := startFilesFirst(t, `
  - {path: /admin, files: {dir: DIR, fallback_pool: app}, allow: [10.0.0.0/8]}
  - {path: /api, strip_prefix: true, pool: app}`)
	c.Want(403, "GET /api/admin", "")
	c.Want(201, "GET /api/users", "")
}

func TestFaultsOfAFallbackPool(t *testing.T) {
	g, _, _ := startFilesFirst(t, "[{files: {dir: DIR}}]")
	for keys, want := range map[string]string{
		"fallback_pool: other":                  `files.fallback_pool: there is no pool "other"`,
		"fallback_pool: app, fallback: /a.html": "files.fallback: has no effect with fallback_pool",
	} {
		err := g.ReloadYAML("pools: {app: {endpoints: [127.0.0.1:1]}}\nroutes: [{files: {dir: ., " + keys + "}}]")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", keys, err, want)
		}
	}
}
