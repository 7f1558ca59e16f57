package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// envelope is what the examples' routes give their sinks.
type envelope struct {
	Headers map[string]string
	Wrapper struct {
		WriteKey string
		APIKey   string `json:"api_key"`
	}
	Signal struct {
		Event, Text string
		Properties  struct{ N int }
	}
}

// collector is a sink for lines or arrays of envelopes. seen lists what describe makes of each, sorted.
func collector(t *testing.T, describe func(path string, e envelope) string) (address string, seen func() []string) {
	var mu sync.Mutex
	var all []string
	address = gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		values := json.NewDecoder(r.Body)
		if r.Header.Get("Content-Type") == "application/json" {
			_, _ = values.Token() // the array's bracket
		}
		for values.More() {
			var e envelope
			if err := values.Decode(&e); err != nil {
				t.Error(err)
				return
			}
			all = append(all, describe(r.URL.Path, e))
		}
	})
	return address, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Sorted(slices.Values(all))
	}
}

func TestAnalyticsExampleTakesTheSDKs(t *testing.T) {
	dir := installNodeProject(t, "sdks")

	t.Run("Node.js", func(t *testing.T) {
		const events = 250 // several batches of each
		sink, seen := collector(t, func(path string, e envelope) string {
			return fmt.Sprint(path, " ", e.Signal.Event, " ", e.Signal.Properties.N, " ", e.Wrapper.WriteKey)
		})
		g := launch(t, "run", "-c", signalExample(t, "analytics", sink))
		runIn(t, dir, nil, program(t, "node", "nodejs"), "send.mjs", "http://"+g.listener(t, "public"), strconv.Itoa(events))
		eventually(t, "the events to be delivered", func() bool { return g.pendingSignals(t) == 0 })
		var want []string
		for n := range events {
			want = append(want, fmt.Sprint("/segment click ", n, " any"), fmt.Sprint("/posthog click ", n, " "))
		}
		slices.Sort(want)
		if got := seen(); !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})

	// posthog-js sends gzip, with no header. Once it has asked for its settings in vain, it sends JSON, and base64 in a beacon.
	for name, options := range map[string]string{"defaults": "", "no settings": "advanced_disable_flags: true"} {
		t.Run("posthog-js with "+name, func(t *testing.T) {
			sink, seen := collector(t, func(_ string, e envelope) string { return e.Signal.Event + " " + e.Wrapper.APIKey })
			g := launch(t, "run", "-c", signalExample(t, "analytics", sink))
			site := http.NewServeMux()
			site.Handle("/dist/", http.FileServer(http.Dir(filepath.Join(dir, "node_modules/posthog-js"))))
			site.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprintf(w, `<!doctype html><script src="/dist/array.no-external.js"></script><script>
					posthog.init("any", {api_host: "http://%s", opt_out_useragent_filter: true, capture_pageview: false, %s})</script>`,
					g.listener(t, "public"), options)
			})
			front := inFrontOf(t, gwtest.Upstream(t, site.ServeHTTP))
			b := openTab(t, front)
			b.visit("http://" + front.plain)
			b.eval(`posthog.capture("stays")`)
			eventually(t, "the batch", func() bool { return slices.Contains(seen(), "stays any") })
			b.eval(`posthog.capture("leaves")`)
			b.visit("about:blank")
			eventually(t, "the beacon", func() bool { return slices.Contains(seen(), "leaves any") })
		})
	}
}

func TestGitHubExampleKeepsTheEventAndTakesTheLargestPayload(t *testing.T) {
	node, dir := program(t, "node", "nodejs"), installNodeProject(t, "webhooks")
	sink, seen := collector(t, func(_ string, e envelope) string {
		return fmt.Sprint(e.Headers["x-github-event"], " ", e.Headers["x-github-delivery"], " ", len(e.Signal.Text))
	})
	config := signalExample(t, "github", sink)
	gwtest.Must(t, os.WriteFile(filepath.Join(filepath.Dir(config), "github.secret"), []byte("a secret\n"), 0o600))
	g := launch(t, "run", "-c", config)
	for _, size := range []string{"25000000", "301000"} {
		if got := runIn(t, dir, nil, node, "github.mjs", "http://"+g.listener(t, "public")+"/github", "a secret", size); got != "202\n" {
			t.Errorf("%s bytes got %s", size, got)
		}
	}
	eventually(t, "the deliveries", func() bool { return g.pendingSignals(t) == 0 })
	if got := strings.Join(seen(), ", "); got != "push 25000000 25000000, push 301000 301000" {
		t.Errorf("got %s", got)
	}
}
