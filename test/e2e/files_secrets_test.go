package e2e_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestFilesThatGwUsesAreNotServed(t *testing.T) {
	t.Parallel()
	dir := site(t, map[string]string{
		"..data/tokens": "secret", "more.yaml": "routes: [{path: /more, respond: {}}]", "down.html": "down", "index.html": "home",
		"gw.state/acme/a.key": "secret", "keys.json": `{"keys": [{"kty": "oct", "k": "YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh"}]}`,
	})
	in := func(name string) string { return filepath.Join(dir, name) }
	gwtest.Must(t, os.Symlink("..data/tokens", in("tokens")))
	gwtest.Must(t, os.Link(in("..data/tokens"), in("hard.txt")))
	gwtest.Must(t, os.Symlink("gw.state/acme", in("link")))
	gwtest.Must(t, os.Symlink("keys.json", in("down.html.gz")))
	g, _ := gwtest.Startf(t, `
state_dir: %[1]s/gw.state
include: [%[1]s/more.yaml]
routes:
  - {path: /a, respond: {}, bearer: {file: %[1]s/tokens}, error_pages: {"401": %[1]s/down.html}}
  - {path: /b, respond: {}, jwt: {jwks_file: %[1]s/keys.json, issuer: i, audience: a}}
  - {path_regex: '^/.*\.|tokens', files: {dir: %[1]s}}`, dir)
	gwtest.Must(t, os.Rename(in("keys.json"), in("keys.old")))
	gwtest.Must(t, os.WriteFile(in("keys.json"), []byte("the next secret"), 0o600))
	for _, name := range []string{"tokens", "hard.txt", "keys.json", "keys.old", "more.yaml", "gw.state/acme/a.key", "link/a.key"} {
		gwtest.Equal(t, name, askRaw(t, g, "GET /"+name).StatusCode, 404)
	}
	gwtest.Equal(t, "an error page", askRaw(t, g, "GET /down.html", "Accept-Encoding: gzip").Text, "down")
	gwtest.Equal(t, "a page", askRaw(t, g, "GET /index.html").Text, "home")
	gwtest.Must(t, g.ReloadYAML("routes: [{files: {dir: "+dir+"}}, {path: /a, respond: {}, bearer: {file: "+in("index.html")+"}}]"))
	gwtest.Equal(t, "a file that a reload made private", askRaw(t, g, "GET /index.html").StatusCode, 404)
}

func TestSiteMayLiveInTheStateFolder(t *testing.T) {
	t.Parallel()
	dir := site(t, map[string]string{"www/index.html": "home", "acme/a.key": "secret"})
	g, _ := gwtest.Startf(t, "state_dir: %[1]s\nroutes: [{files: {dir: %[1]s}}]", dir)
	gwtest.Equal(t, "statuses", []int{askRaw(t, g, "GET /www/").StatusCode, askRaw(t, g, "GET /acme/a.key").StatusCode}, []int{200, 404})
}
