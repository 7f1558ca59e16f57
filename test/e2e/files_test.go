package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// site writes files, given as name and content, below a folder named public.
func site(t *testing.T, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "public")
	for name, content := range files {
		path := filepath.Join(dir, name)
		gwtest.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		gwtest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

func askRaw(t *testing.T, g *gwtest.Gateway, line string, lines ...string) gwtest.Response {
	return gwtest.Dial(t, g.Address()).Ask(line, lines...)
}

func TestFilesAreServedWithRangesAndConditions(t *testing.T) {
	t.Parallel()
	large := strings.Repeat("0123456789", 30_000)
	dir := site(t, map[string]string{"index.html": "home", "a b%.js": "0123456789", "large.txt": large, "docs/index.html": "docs", "empty.txt": ""})
	g, c := gwtest.Startf(t, "routes: [{path: /s, strip_prefix: true, files: {dir: %q}}]", dir)
	for _, overHTTP2 := range []bool{false, true} {
		if overHTTP2 {
			c.UseHTTP2()
		}
		got := c.Want(200, "GET /s/a%20b%25.js?v=1", "")
		gwtest.Equal(t, "a file", got.Text+" "+got.Header.Get("Content-Type"), "0123456789 text/javascript; charset=utf-8")
		c.Want(304, "GET /s/a%20b%25.js", "", "If-None-Match: "+got.Header.Get("Etag"))
		c.Want(304, "GET /s/a%20b%25.js", "", "If-Modified-Since: "+got.Header.Get("Last-Modified"))
		gwtest.Equal(t, "a range", c.Want(206, "GET /s/large.txt", "", "Range: bytes=100002-100004").Text, "234")
		gwtest.Equal(t, "a large range", c.Want(206, "GET /s/large.txt", "", "Range: bytes=7-250003").Text, large[7:250004])
		gwtest.Equal(t, "a range of another version", c.Want(200, "GET /s/large.txt", "", "Range: bytes=2-4", `If-Range: "old"`).Text, large)
		tag := c.Want(200, "HEAD /s/large.txt", "").Header.Get("Etag")
		c.Want(206, "GET /s/large.txt", "", "Range: bytes=2-4", "If-Range: "+tag)
		c.Want(412, "GET /s/large.txt", "", "Range: bytes=2-4", `If-Match: "old"`)
		gwtest.Equal(t, "doubled slashes", c.Want(200, "GET /s//docs///index.html", "").Text, "docs")
		c.Want(416, "GET /s/large.txt", "", "Range: bytes=999999-")
		gwtest.Equal(t, "HEAD", c.Want(200, "HEAD /s/large.txt", "").ContentLength, int64(len(large)))
		gwtest.Equal(t, "indexes", c.Want(200, "GET /s/", "").Text+c.Want(200, "GET /s/docs/", "").Text+c.Want(200, "GET /s/empty.txt", "").Text, "homedocs")
		gwtest.Equal(t, "Allow", c.Want(405, "POST /s/", "x").Header["Allow"], []string{"GET, HEAD"})
	}
	gwtest.Equal(t, "a folder", askRaw(t, g, "GET /s/docs?a=b").Header.Get("Location"), "./docs/?a=b")
	gwtest.Equal(t, "the route's own path", askRaw(t, g, "GET /s").Header.Get("Location"), "./s/")
}

func TestFilesServeNothingHiddenOrOutside(t *testing.T) {
	t.Parallel()
	dir := site(t, map[string]string{
		".env": "secret", ".git/config": "secret", "a/.htpasswd": "secret", "../outside.txt": "secret", "a/b.txt": "b", ".well-known/security.txt": "open",
	})
	gwtest.Must(t, os.Symlink("../outside.txt", filepath.Join(dir, "link.txt")))
	gwtest.Must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	g, _ := gwtest.Startf(t, "routes: [{files: {dir: %q}}]", dir)
	for _, target := range []string{
		"/.env", "/%2eenv", "/.git/config", "/a%2F.htpasswd", "/../outside.txt", "/a/%2e%2e/%2e%2e/outside.txt", "/.well-known/../.env", "/%252eenv",
		"/link.txt", "/pipe", "/a/", "/a/b.txt/", "/a/b.txt%00", "/%zz",
	} {
		if got := askRaw(t, g, "GET "+target); got.StatusCode != 404 && got.StatusCode != 400 {
			t.Errorf("%s: got %d %q", target, got.StatusCode, got.Text)
		}
	}
	gwtest.Equal(t, ".well-known", askRaw(t, g, "GET /.well-known/security.txt").Text, "open")
}

func TestFallbackIsForPagesOnly(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, "routes: [{files: {dir: %q, fallback: /index.html}}]", site(t, map[string]string{"index.html": "app", ".env": "x"}))
	var got []string
	for _, ask := range [][2]string{{"/orders/7", "*/*"}, {"/users/a.b", "text/html"}, {"/gone.js", "*/*"}, {"/.env", "text/html"}} {
		response := askRaw(t, g, "GET "+ask[0], "Accept: "+ask[1])
		got = append(got, fmt.Sprint(response.StatusCode, response.Header["Vary"]))
	}
	gwtest.Equal(t, "responses", got, []string{"200 []", "200 [Accept]", "404 [Accept]", "404 []"})
}

func TestPrecompressedFileIsPreferredAndNothingIsWritten(t *testing.T) {
	t.Parallel()
	plain := strings.Repeat("x", 5000)
	dir := site(t, map[string]string{"app.js": plain, "app.js.br": "as br", "app.js.gz": "as gzip", "app.js.zst": "stale", "other.js": plain})
	gwtest.Must(t, os.Chtimes(filepath.Join(dir, "app.js.zst"), time.Time{}, time.Now().Add(-time.Hour)))
	g, _ := gwtest.Startf(t, "routes: [{files: {dir: %q}, compress: {}}]", dir)
	for accepted, want := range map[string]string{"gzip, br, zstd": "br as br", "gzip": "gzip as gzip", "identity": " " + plain} {
		got := askRaw(t, g, "GET /app.js", "Accept-Encoding: "+accepted)
		gwtest.Equal(t, accepted, got.Header.Get("Content-Encoding")+" "+got.Text, want)
		gwtest.HasHeaders(t, got.Header, "Vary: Accept-Encoding|Content-Type: text/javascript; charset=utf-8")
	}
	gwtest.Equal(t, "a file with no copy", askRaw(t, g, "GET /other.js", "Accept-Encoding: gzip").Header.Get("Content-Encoding"), "gzip")
	for _, overHTTP2 := range []bool{false, true} {
		c := gwtest.NewClient(t, "http://"+g.Address())
		if overHTTP2 {
			c.UseHTTP2()
		}
		gwtest.HasHeaders(t, c.Want(200, "HEAD /other.js", "", "Accept-Encoding: br").Header, "Content-Encoding: br|Content-Length")
	}
	entries, _ := os.ReadDir(dir)
	gwtest.Equal(t, "files in the folder", len(entries), 5)
}

func TestReplacedFolderIsServedWithoutAReload(t *testing.T) {
	t.Parallel()
	current := filepath.Join(t.TempDir(), "current")
	gwtest.Must(t, os.Symlink(site(t, map[string]string{"index.html": "old"}), current))
	_, c := gwtest.Startf(t, "routes: [{files: {dir: %q}}]", current)
	gwtest.Equal(t, "before", c.Want(200, "GET /", "").Text, "old")
	gwtest.Must(t, os.Remove(current))
	gwtest.Must(t, os.Symlink(site(t, map[string]string{"index.html": "newer"}), current))
	gwtest.Await(t, "the new page", func() bool { return c.Want(200, "GET /", "").Text == "newer" })
}
