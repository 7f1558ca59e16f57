package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// lifeAnswer is what a client saw. Its status is 0 if the request failed.
type lifeAnswer struct {
	status int
	header http.Header
	body   string
	closes bool
	err    error
}

// lifeClient calls one listener, from any goroutine.
type lifeClient struct {
	t         *testing.T
	base      string
	transport *http.Transport
	dials     atomic.Int64
}

func lifeConnect(t *testing.T, base string) *lifeClient {
	c := &lifeClient{t: t, base: base}
	c.transport = &http.Transport{
		MaxIdleConnsPerHost: 64, DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			c.dials.Add(1)
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	t.Cleanup(c.transport.CloseIdleConnections)
	return c
}

func lifeStart(t *testing.T, format string, args ...any) (*gwtest.Gateway, *lifeClient) {
	t.Helper()
	g := gwtest.Start(t, fmt.Sprintf(format, args...))
	return g, lifeConnect(t, "http://"+g.Address())
}

func lifeReload(t *testing.T, g *gwtest.Gateway, format string, args ...any) {
	t.Helper()
	if err := g.ReloadYAML(fmt.Sprintf(format, args...)); err != nil {
		t.Fatal(err)
	}
}

func (c *lifeClient) useHTTP2() {
	c.transport.Protocols = new(http.Protocols)
	c.transport.Protocols.SetUnencryptedHTTP2(true)
}

// do sends a request such as "GET /", with headers such as "Name: value".
func (c *lifeClient) do(request, body string, headers ...string) lifeAnswer {
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequest(method, c.base+path, strings.NewReader(body))
	if err != nil {
		return lifeAnswer{err: err}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	resp, err := (&http.Client{Transport: c.transport, Timeout: gwtest.Patience}).Do(req)
	if err != nil {
		return lifeAnswer{err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return lifeAnswer{err: err}
	}
	return lifeAnswer{status: resp.StatusCode, header: resp.Header, body: string(text), closes: resp.Close}
}

func (c *lifeClient) want(status int, request, body string, headers ...string) lifeAnswer {
	c.t.Helper()
	a := c.do(request, body, headers...)
	if a.status != status {
		c.t.Errorf("%s %.60q: %d %s (%v), want %d", request, body, a.status, a.body, a.err, status)
	}
	return a
}

// begin is do in the background.
func (c *lifeClient) begin(request, body string) <-chan lifeAnswer {
	answer := make(chan lifeAnswer, 1)
	go func() { answer <- c.do(request, body) }()
	return answer
}

// lifeSeen is a request as an upstream got it.
type lifeSeen struct {
	*http.Request
	body string
}

// lifeUpstream records requests, and answers each with its status and its own address.
type lifeUpstream struct {
	address string
	status  atomic.Int64

	mu   sync.Mutex
	seen []lifeSeen
	gate chan struct{} // while not nil, requests other than probes wait for it
}

func lifeServe(t *testing.T, status int) *lifeUpstream {
	u := new(lifeUpstream)
	u.status.Store(int64(status))
	u.address = gwtest.Upstream(t, u.ServeHTTP)
	return u
}

func (u *lifeUpstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := int(u.status.Load())
	body, _ := io.ReadAll(r.Body)
	var gate chan struct{}
	if r.UserAgent() != "gw-probe" {
		u.mu.Lock()
		u.seen, gate = append(u.seen, lifeSeen{r, string(body)}), u.gate
		u.mu.Unlock()
	}
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	}
	w.WriteHeader(status)
	fmt.Fprint(w, r.Context().Value(http.LocalAddrContextKey))
}

// hold makes requests wait until release.
func (u *lifeUpstream) hold() (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.gate = make(chan struct{})
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		close(u.gate)
		u.gate = nil
	}
}

func (u *lifeUpstream) requests() []lifeSeen {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.seen)
}

func (u *lifeUpstream) await(t *testing.T, n int) []lifeSeen {
	t.Helper()
	lifeAwait(t, fmt.Sprint(n, " requests upstream"), func() bool { return len(u.requests()) >= n })
	return u.requests()
}

// signals returns those of all batches, in the order they came.
func (u *lifeUpstream) signals(t *testing.T) (all []string) {
	t.Helper()
	for _, r := range u.requests() {
		if !strings.HasPrefix(r.body, "[") {
			r.body = "[" + r.body + "]"
		}
		var batch []json.RawMessage
		if err := json.Unmarshal([]byte(r.body), &batch); err != nil {
			t.Fatalf("batch %q: %v", r.body, err)
		}
		for _, signal := range batch {
			all = append(all, string(signal))
		}
	}
	return all
}

// lifeRefusing is an address on which nothing accepts. It is one end of an open
// connection, so no other test can be given its port.
func lifeRefusing(t *testing.T) string {
	return lifeDial(t, gwtest.Upstream(t, http.NotFound)).LocalAddr().String()
}

func lifeDial(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", address)
	lifeMust(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	lifeMust(t, conn.SetDeadline(time.Now().Add(gwtest.Patience)))
	return conn
}

func lifeMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func lifeAwait(t *testing.T, what string, holds func() bool) {
	t.Helper()
	if !gwtest.Eventually(holds) {
		t.Fatalf("waited in vain for %s", what)
	}
}

func lifeAwaitPage(t *testing.T, g *gwtest.Gateway, path string, want int) {
	t.Helper()
	lifeAwait(t, fmt.Sprint(want, " from ", path), func() bool { status, _ := g.Admin(path); return status == want })
}

func lifeEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %v, want %v", what, got, want)
	}
}

func lifeContains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, text)
		}
	}
}

// lifeLedger waits for the signal counters to come to rest at these values.
func lifeLedger(g *gwtest.Gateway, delivered, dropped, pending float64) {
	g.AwaitMetric(delivered, "gw_signals_delivered_total")
	g.AwaitMetric(dropped, "gw_signals_dropped_total")
	g.AwaitMetric(pending, "gw_signals_pending")
	g.AwaitMetric(delivered+dropped+pending, "gw_signals_accepted_total")
}

// lifeLoad calls do from several goroutines, with a new number each time, until stop.
func lifeLoad(t *testing.T, callers int, do func(n int64)) (done *atomic.Int64, stop func()) {
	var (
		next    atomic.Int64
		stopped atomic.Bool
		running sync.WaitGroup
	)
	done = new(atomic.Int64)
	for range callers {
		running.Go(func() {
			for !stopped.Load() {
				do(next.Add(1))
				done.Add(1)
			}
		})
	}
	stop = func() { stopped.Store(true); running.Wait() }
	t.Cleanup(stop)
	return done, stop
}
