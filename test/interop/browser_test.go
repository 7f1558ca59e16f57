package interop

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/gw/gw/internal/gwtest"
)

// tab is a page of a headless Chromium that reaches loopback only.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab starts a browser that trusts g's certificate. A flag is a name, name=value, or name=false to leave it out.
func openTab(t *testing.T, g *gateway, flags ...string) tab {
	t.Helper()
	key := sha256.Sum256(g.cert.Leaf.RawSubjectPublicKeyInfo)
	opts := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(program(t, "chromium", "chromium")),
		chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:])),
	}
	for _, name := range append([]string{
		"headless", "hide-scrollbars", "no-sandbox", "disable-gpu", "disable-quic", "no-first-run", "no-proxy-server",
		"disable-background-networking", "disable-component-update", "disable-sync", "disable-dev-shm-usage",
	}, flags...) {
		if name, value, hasValue := strings.Cut(name, "="); hasValue && value != "false" {
			opts = append(opts, chromedp.Flag(name, value))
		} else {
			opts = append(opts, chromedp.Flag(name, !hasValue))
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, opts...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return tab{t, ctx}
}

func (b tab) visit(url string) {
	b.t.Helper()
	gwtest.Must(b.t, chromedp.Do(b.ctx, chromedp.Navigate(url)))
}

// eval returns the value of a script, or of its promise, as a string.
func (b tab) eval(script string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
	gwtest.Must(b.t, err)
	return value
}

func (b tab) expect(script, want string) {
	b.t.Helper()
	if got := b.eval(script); got != want {
		b.t.Errorf("%s\nis %q, want %q", script, got, want)
	}
}

// await waits until an element that matches selector holds text.
func (b tab) await(selector, text string) {
	b.t.Helper()
	script := fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => !e.hidden && e.textContent.includes(%q))", selector, text)
	eventually(b.t, text+" in "+selector, func() bool { return b.eval(script) == "true" })
}

func TestChromiumLoadsAPageOverH2(t *testing.T) {
	const scripts = 50
	site := http.NewServeMux()
	site.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><link rel=icon href=data:,><script>let sum = 0</script>")
		for n := range scripts {
			fmt.Fprintf(w, `<script src="/add/%d"></script>`, n+1)
		}
	})
	site.HandleFunc("/add/{n}", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprintf(w, "%s sum += %s", strings.Repeat(" ", 100_000), r.PathValue("n"))
	})
	site.HandleFunc("POST /echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the page sees a short echo
		_, _ = w.Write(body)
	})
	site.HandleFunc("/chat", echoSocket)
	g := inFrontOf(t, gwtest.Upstream(t, site.ServeHTTP))
	b := openTab(t, g)
	b.visit("https://" + g.secure)
	b.expect("sum", fmt.Sprint(scripts*(scripts+1)/2))
	b.expect(`performance.getEntries().filter(e => e.nextHopProtocol === 'h2').length`, fmt.Sprint(1+scripts))
	b.expect(`(async body => body === await (await fetch('/echo', {method: 'POST', body})).text())('0123456789'.repeat(300000))`, "true")
	b.expect(`new Promise(done => {
		const socket = new WebSocket('/chat', 'chat');
		socket.onmessage = e => done(e.data);
		socket.onclose = e => done('closed with ' + e.code);
	})`, "welcome")
}

func TestStatusPageInChromium(t *testing.T) {
	const markup = `<img src=x id=injected onerror="window.injected=1">&amp;`
	app := gwtest.Upstream(t, says("ok"))
	g := startGateway(t, fmt.Sprintf(`
pools:
  %[1]q: {endpoints: [%[2]q]}
routes:
  - {name: orders, path: /orders, pool: %[1]q}
  - {name: clicks, path: /clicks, pool: %[1]q, signal: {}}
  - {name: %[1]q, path: /markup, pool: %[1]q}
`, markup, app))
	b := openTab(t, g)
	var mu sync.Mutex
	var requested []string
	gwtest.Must(t, chromedp.Listen(b.ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok {
			mu.Lock()
			defer mu.Unlock()
			requested = append(requested, e.Request.URL)
		}
	}))
	page := "http://" + g.admin + "/"
	b.visit(page)
	b.await("table.routes th", "orders")
	b.await("table.endpoints th", app)
	b.await("table.queues th", "clicks")

	for _, place := range []string{"table.routes th", ".title h3"} {
		b.await(place, markup)
	}
	// An element with that id would be window.injected too.
	b.expect("typeof window.injected", "undefined")

	for range 7 {
		get(t, "http://"+g.plain+"/orders")
	}
	b.await(".tile", "7 since the start")

	if !g.end(syscall.SIGTERM) {
		t.Error("gw did not exit 0 while the page was open")
	}
	b.await("#offline", "No response from gw")

	mu.Lock()
	defer mu.Unlock()
	if !slices.Contains(requested, page+"status") {
		t.Errorf("the page's own requests are not among %q", requested)
	}
	for _, url := range requested {
		if !strings.HasPrefix(url, page) {
			t.Errorf("the page asked for %s", url)
		}
	}
}

// sink keeps the signals of the batches that it gets.
type sink struct {
	mu      sync.Mutex
	signals []string
}

func (s *sink) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a short batch fails the comparison
	var batch []json.RawMessage
	if json.Unmarshal(body, &batch) != nil {
		batch = []json.RawMessage{body}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, signal := range batch {
		s.signals = append(s.signals, string(signal))
	}
}

func (s *sink) sorted() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(slices.Values(s.signals))
}

func TestChromiumSendsSignalsFromAnotherSite(t *testing.T) {
	const blank = "<!doctype html><title>page</title>"
	allowed, other, s := "http://"+gwtest.Upstream(t, says(blank)), "http://"+gwtest.Upstream(t, says(blank)), &sink{}
	g := startGateway(t, fmt.Sprintf(`
pools: {sink: {endpoints: [%q]}}
routes:
  - {name: events, path: /events, pool: sink, signal: {concurrency: 1}, cors: {origins: [%q], credentials: true}}
`, gwtest.Upstream(t, s.ServeHTTP), allowed))
	url := "https://" + g.secure + "/events"
	// This Content-Type makes the browser ask first, with a preflight.
	fetch := func(body string) string {
		return fmt.Sprintf(`fetch(%q, {method: 'POST', headers: {'Content-Type': 'application/json'}, body: %q}).then(r => r.status, () => 'blocked')`, url, body)
	}
	b := openTab(t, g)
	b.visit(other)
	b.expect(fetch(`{"by":"another site"}`), "blocked")
	b.visit(allowed)
	b.expect(fetch(`{"by":"fetch"}`), "202")
	b.expect(fetch(`not JSON`), "400")
	b.expect(fmt.Sprintf(`navigator.sendBeacon(%q, '{"by":"beacon"}')`, url), "true")
	b.expect(fmt.Sprintf(`navigator.sendBeacon(%q, new Blob(['{"by":"blob"}'], {type: 'application/json'}))`, url), "true")
	b.eval(fmt.Sprintf(`addEventListener('pagehide', () => navigator.sendBeacon(%q, '{"by":"leaving"}'))`, url))
	b.visit(other)

	want := []string{`{"by":"beacon"}`, `{"by":"blob"}`, `{"by":"fetch"}`, `{"by":"leaving"}`}
	eventually(t, "the signals", func() bool { return len(s.sorted()) >= len(want) })
	if got := s.sorted(); !slices.Equal(got, want) {
		t.Errorf("the sink got %q, want %q", got, want)
	}
}
