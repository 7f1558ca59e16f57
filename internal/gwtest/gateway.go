// Package gwtest runs a gateway and its upstreams on loopback for tests.
package gwtest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
)

// Timeout bounds every wait, so that a fault fails a test and does not hang it.
const Timeout = 20 * time.Second

// Gateway is a running gateway that stops with its test.
type Gateway struct {
	*gateway.Gateway
	t   testing.TB
	dir string
	log lockedBuffer
}

// Start runs a config given as YAML, to which it adds an admin port and, if the
// text has no listeners, one named main. The system picks their ports.
func Start(t testing.TB, yaml string) *Gateway {
	t.Helper()
	return StartWith(t, yaml, gateway.Options{})
}

// StartWith is Start with options; it sets their Log if that is nil.
func StartWith(t testing.TB, yaml string, opts gateway.Options) *Gateway {
	t.Helper()
	g := &Gateway{t: t, dir: t.TempDir()}
	if opts.Log == nil {
		opts.Log = &g.log
	}
	cfg, err := g.parse(yaml)
	if err == nil {
		g.Gateway, err = gateway.Start(cfg, opts)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithCancel(context.Background())
		cancel()
		_ = g.Shutdown(ctx) // tests of the drain call it themselves
		if strings.Contains(g.Log(), `"panic"`) {
			t.Errorf("a request panicked:\n%s", g.Log())
		}
	})
	return g
}

func (g *Gateway) parse(yaml string) (*config.Config, error) {
	for key, value := range map[string]string{"admin": `{address: "127.0.0.1:0"}`, "listeners": `{main: {address: "127.0.0.1:0"}}`} {
		if !strings.Contains("\n"+yaml, "\n"+key+":") {
			yaml += "\n" + key + ": " + value
		}
	}
	return configfile.Parse(filepath.Join(g.dir, "gw.yaml"), []byte(yaml), configfile.Options{})
}

// ReloadYAML reloads with a config as Start takes it.
func (g *Gateway) ReloadYAML(yaml string) error {
	return g.Reload(func() (*config.Config, error) { return g.parse(yaml) })
}

// Address is the host and port of the listener named main.
func (g *Gateway) Address() string { return g.Addr("main").String() }

// Log returns what has been logged so far.
func (g *Gateway) Log() string { return g.log.String() }

// Admin returns the status and body of a page of the admin port.
func (g *Gateway) Admin(path string) (int, string) {
	g.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: Timeout}
	resp, err := client.Get("http://" + g.AdminAddr().String() + path)
	if err != nil {
		g.t.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		g.t.Fatal(err)
	}
	return resp.StatusCode, string(body)
}

// Metric sums the series of a name that have all the labels, each given as name="value".
func (g *Gateway) Metric(name string, labels ...string) (sum float64) {
	g.t.Helper()
	_, page := g.Admin("/metrics")
lines:
	for line := range strings.Lines(page) {
		if !strings.HasPrefix(line, name+"{") && !strings.HasPrefix(line, name+" ") {
			continue
		}
		for _, label := range labels {
			if !strings.Contains(line, label) {
				continue lines
			}
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndexByte(line, ' '):]), 64)
		if err != nil {
			g.t.Fatal(err)
		}
		sum += value
	}
	return sum
}

// AwaitMetric waits until Metric is want: a request is counted after its response has left.
func (g *Gateway) AwaitMetric(want float64, name string, labels ...string) {
	g.t.Helper()
	var got float64
	if !Eventually(func() bool { got = g.Metric(name, labels...); return got == want }) {
		g.t.Fatalf("%s%v = %v, want %v", name, labels, got, want)
	}
}

// Eventually polls, for what real sockets and no fake clock bring about.
func Eventually(holds func() bool) bool { return Within(Timeout, holds) }

// Within is Eventually with another limit, for what a slow program brings about.
func Within(limit time.Duration, holds func() bool) bool {
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	for start := time.Now(); !holds(); <-tick.C {
		if time.Since(start) > limit {
			return false
		}
	}
	return true
}

// File writes a file that lasts as long as the test, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}
