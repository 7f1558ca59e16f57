package interop

import (
	"bytes"
	"net/http"
	"net/http/cgi"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestGitPushesAndClonesThroughGw(t *testing.T) {
	gitPath := program(t, "git", "git")
	// git sends a pack of more than 1 MiB with no length.
	content := gwtest.Noise(3 << 20)
	for _, w := range []way{http1, http1TLS, h2} {
		t.Run(w.name, func(t *testing.T) {
			dir := t.TempDir()
			backend := &cgi.Handler{
				Path: gitPath, Args: []string{"http-backend"},
				Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=test"},
			}
			var streamed atomic.Bool
			g := inFrontOf(t, gwtest.Upstream(t, func(response http.ResponseWriter, r *http.Request) {
				if via := r.Header.Get("Via"); !strings.HasPrefix(via, w.version()+" gw") {
					t.Errorf("%s came with Via %q, want version %s", r.URL.Path, via, w.version())
				}
				if r.ContentLength < 0 {
					streamed.Store(true)
				}
				r.TransferEncoding = nil // cgi refuses a chunked body, though git reads one to its end
				backend.ServeHTTP(response, r)
			}))
			git := func(args ...string) string {
				t.Helper()
				env := []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_SSL_CAINFO=" + g.cert.certFile}
				settings := []string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "http.version=HTTP/" + w.version()}
				return runIn(t, dir, env, gitPath, append(settings, args...)...)
			}
			url := g.url(w) + "/served.git"

			git("init", "--bare", "--initial-branch=main", "served.git")
			git("init", "--initial-branch=main", "source")
			gwtest.Must(t, os.WriteFile(filepath.Join(dir, "source", "file"), content, 0o600))
			git("-C", "source", "add", "file")
			git("-C", "source", "commit", "--message", "Add a file")
			git("-C", "source", "push", url, "main")
			git("clone", url, "clone")

			if got, want := git("-C", "clone", "rev-parse", "HEAD"), git("-C", "source", "rev-parse", "HEAD"); got != want {
				t.Errorf("the clone is at %s, want %s", got, want)
			}
			got, err := os.ReadFile(filepath.Join(dir, "clone", "file"))
			gwtest.Must(t, err)
			if !bytes.Equal(got, content) {
				t.Errorf("the clone's file has %s, want %s", summary(string(got)), summary(string(content)))
			}
			if !streamed.Load() {
				t.Error("every request had a length, so the push did not test a streamed upload")
			}
		})
	}
}
