package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // pools keep their contents for one more
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// holdOpen responds with an upgrade or an event stream, and keeps it open.
func holdOpen(w http.ResponseWriter, r *http.Request) {
	control := http.NewResponseController(w)
	if r.Header.Get("Upgrade") == "" {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = control.Flush() // the client would miss the head
		<-r.Context().Done()
		return
	}
	conn, in, err := control.Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, gwtest.CRLF("HTTP/1.1 101 Switching Protocols|Connection: Upgrade|Upgrade: websocket||"))
	_, _ = in.ReadByte() // until the close
}

func TestOpenStreamsKeepNoOldConfig(t *testing.T) {
	const reloads, routes, bodySize = 10, 200, 4 << 10
	t.Setenv("GW_TEST_TOKEN", "a-token-that-is-long-enough")
	var yaml strings.Builder
	fmt.Fprintf(&yaml, "pools: {app: {endpoints: [%q]}}\nroutes:\n", gwtest.Upstream(t, holdOpen))
	yaml.WriteString("- {name: open, pool: app}\n- {name: guarded, path: /guarded, pool: app, bearer: {env: GW_TEST_TOKEN}}\n")
	for i := range routes {
		fmt.Fprintf(&yaml, "- {name: r%d, path: /r%d, respond: {status: 200, body: %s}}\n", i, i, strings.Repeat("x", bodySize))
	}
	g := gwtest.Start(t, yaml.String())
	gwtest.Reload(t, g, yaml.String())
	multiplexed := gwtest.HTTPClient(t, "h2c", nil)
	before := liveHeap()
	for range reloads {
		for _, path := range []string{"/", "/guarded"} {
			head := "GET " + path + " HTTP/1.1|Host: a|Authorization: Bearer a-token-that-is-long-enough|"
			gwtest.Contains(t, gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(head+"Connection: Upgrade|Upgrade: websocket||")).ReadHead(), " 101 ")
			gwtest.Contains(t, gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(head+"|")).ReadHead(), " 200 ")
		}
		stream, err := multiplexed.Get("http://" + g.Address() + "/")
		gwtest.Must(t, err)
		t.Cleanup(func() { stream.Body.Close() })
		gwtest.Reload(t, g, yaml.String())
	}
	var grown int64
	if !gwtest.Eventually(func() bool {
		grown = liveHeap() - before
		return grown < reloads*routes*bodySize/2
	}) {
		t.Error("the streams hold their configs")
	}
	t.Logf("%d reloads added %d KiB; a config has over %d KiB", reloads, grown>>10, routes*bodySize>>10)
}

func TestPoolsShareTheirAuthorities(t *testing.T) {
	const pools, certificates = 100, 100
	cost := func(bundle string) int64 {
		var yaml strings.Builder
		file := gwtest.File(t, "ca.pem", bundle)
		yaml.WriteString("routes: [{pool: p0}]\npools:\n")
		for i := range pools {
			fmt.Fprintf(&yaml, "  p%d: {endpoints: [\"https://127.0.0.1:1\"], tls: {ca: %q}}\n", i, file)
		}
		before := liveHeap()
		gwtest.Start(t, yaml.String())
		return liveHeap() - before
	}
	var bundle []string
	for range certificates {
		text, err := os.ReadFile(gwtest.NewAuthority(t).CertFile)
		gwtest.Must(t, err)
		bundle = append(bundle, string(text))
	}
	small, large := cost(bundle[0]), cost(strings.Join(bundle, ""))
	if large-small > int64(pools*certificates*len(bundle[0])/2) {
		t.Error("each pool holds the bundle")
	}
	t.Logf("%d pools take %d KiB with one authority, and %d KiB with %d", pools, small>>10, large>>10, certificates)
}
