package interop

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/net/webdav"

	"github.com/gw/gw/internal/gwtest"
)

func serveWebDAV(t *testing.T) string {
	return gwtest.Upstream(t, (&webdav.Handler{FileSystem: webdav.NewMemFS(), LockSystem: webdav.NewMemLS()}).ServeHTTP)
}

// The server does not pass all of litmus by itself, so the test wants the same
// verdict on every case with gw as without.
func TestLitmusFindsNoDifferenceThroughGw(t *testing.T) {
	litmus := program(t, "litmus", "litmus")
	report := func(t *testing.T, address string) string {
		out := runIn(t, t.TempDir(), nil, litmus, "--keep-going", "http://"+address+"/")
		out = regexp.MustCompile(`(?m)^.*\r`).ReplaceAllString(out, "") // progress that a terminal overwrites
		return strings.ReplaceAll(out, address, "server")
	}
	direct := report(t, serveWebDAV(t))
	t.Log(direct)
	if suites, passed := strings.Count(direct, "<- summary"), strings.Count(direct, " pass\n"); suites != 5 || passed < 90 {
		t.Fatalf("without gw, litmus ran %d suites and passed %d cases", suites, passed)
	}
	for _, scheme := range []string{"http", "h2c"} {
		t.Run(scheme+" endpoint", func(t *testing.T) {
			g := inFrontOf(t, scheme+"://"+serveWebDAV(t))
			if diff := cmp.Diff(direct, report(t, g.plain)); diff != "" {
				t.Errorf("- without gw, + through gw:\n%s", diff)
			}
		})
	}
}

func TestLitmusCopiesAndMovesUnderAPrefix(t *testing.T) {
	litmus, server := program(t, "litmus", "litmus"), serveWebDAV(t)
	g := startGateway(t, "pools: {app: {endpoints: ["+server+"]}}\nroutes: [{path: /dav, strip_prefix: true, rewrite_location: true, pool: app}]")
	out := runIn(t, t.TempDir(), []string{"TESTS=copymove"}, litmus, "http://"+g.plain+"/dav/")
	if !strings.Contains(out, " 0 failed") {
		t.Error(out)
	}
}
