package gateway_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const lifeNoSignals = "routes: [{respond: {body: gone}}]"

// lifeEcho is an upstream that upgrades, and then repeats what it reads.
func lifeEcho(t *testing.T) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, rw.Reader)
	})
}

// lifeOpen returns a connection on which one request has been answered.
func lifeOpen(t *testing.T, address, head string, status int) net.Conn {
	t.Helper()
	conn := lifeDial(t, address)
	fmt.Fprint(conn, head)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	lifeMust(t, err)
	lifeMust(t, resp.Body.Close())
	lifeEqual(t, "status", resp.StatusCode, status)
	return conn
}

const lifeUpgrade = "GET /ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

func TestFailedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	app, other := lifeServe(t, 200), lifeServe(t, 200)
	g, c := lifeStart(t, lifePool, app.address, "")
	next := fmt.Sprintf(lifePool, other.address, "")
	for cause, text := range map[string]string{
		"colour":                 next + "colour: red",
		"tls.ca":                 fmt.Sprintf(lifePool, "https://"+other.address, "tls: {ca: missing.pem}"),
		"listeners.busy.address": next + `listeners: {new: {address: "127.0.0.1:0"}, busy: {address: "` + app.address + `"}}`,
	} {
		lifeContains(t, fmt.Sprint(g.ReloadYAML(text)), cause)
		lifeEqual(t, "endpoint", c.want(200, "GET /", "").body, app.address)
	}
	lifeEqual(t, "a listener of the failed config", g.Addr("new"), nil)
	g.AwaitMetric(3, "gw_config_reloads_total", `result="error"`)
	lifeAwaitPage(t, g, "/readyz", 200)
}

func TestListenersComeAndGo(t *testing.T) {
	t.Parallel()
	app := lifeServe(t, 200)
	g, c := lifeStart(t, lifePool, app.address, "")
	release := app.hold()
	running := c.begin("POST /", "x")
	app.await(t, 1)
	lifeReload(t, g, lifeNoSignals+"\n"+`listeners: {new: {address: "127.0.0.1:0"}}`)
	lifeEqual(t, "the removed listener", g.Addr("main"), nil)
	lifeEqual(t, "answer", lifeConnect(t, "http://"+g.Addr("new").String()).want(200, "GET /", "").body, "gone")
	release()
	a := <-running
	lifeEqual(t, "the running command's status, and whether it closes", fmt.Sprint(a.status, a.closes), "200 true")
}

func TestStateSurvivesReload(t *testing.T) {
	t.Parallel()
	app, bad := lifeServe(t, 200), lifeServe(t, 500)
	const text = `
pools:
  app: {endpoints: [%s, %s], balance: round_robin, ejection: {failures: 1, time: 30s}}
  %[3]s: {endpoints: [%[4]s]}
routes:
  - {name: app, pool: app}
  - {path: /ws, pool: %[3]s}
  - {path: /limited, rate_limit: {requests: 1, per: 1h}, respond: {}}`
	g, c := lifeStart(t, text, app.address, bad.address, "before", lifeEcho(t))
	socket := lifeOpen(t, g.Address(), lifeUpgrade, 101)
	c.do("GET /", "")
	c.do("GET /", "")
	c.want(200, "GET /limited", "")

	lifeReload(t, g, text, app.address, bad.address, "after", lifeEcho(t))
	if g.Metric("gw_endpoint_latency_seconds", app.address) == 0 {
		t.Error("the latency average is lost")
	}
	for range 4 {
		c.want(200, "GET /", "")
	}
	c.want(429, "GET /limited", "")
	g.AwaitMetric(6, "gw_requests_total", `route="app"`)
	lifeEqual(t, "client connections", c.dials.Load(), 1)
	seen := app.requests()
	lifeEqual(t, "upstream connection", seen[len(seen)-1].RemoteAddr, seen[0].RemoteAddr)
	fmt.Fprintln(socket, "still here")
	line, _ := bufio.NewReader(socket).ReadString('\n')
	lifeEqual(t, "echo", line, "still here\n")
}

func TestQueuedSignalsFollowTheNewPool(t *testing.T) {
	t.Parallel()
	sink := lifeServe(t, 200)
	g, c := lifeStart(t, lifeSignals, lifeRefusing(t), "")
	c.want(202, "POST /signals", `[{"n":1},{"n":2}]`)
	lifeReload(t, g, "pools: {new: {endpoints: [%s]}}\nroutes: [{name: events, pool: new, signal: {path: /new}}]", sink.address)
	lifeLedger(g, 2, 0, 0)
	r := sink.requests()[0]
	lifeEqual(t, "batch", r.RequestURI+r.body, `/new[{"n":1},{"n":2}]`)
}

func TestNewEndpointsAreNotBoundByTheOldRetryAfter(t *testing.T) {
	t.Parallel()
	g, c := lifeStart(t, lifeSignals, gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(503)
	}), "ttl: 10m")
	c.want(202, "POST /signals", "{}")
	g.AwaitMetric(1, "gw_signals_retrying")
	lifeReload(t, g, lifeSignals, lifeServe(t, 200).address, "ttl: 10m")
	lifeLedger(g, 1, 0, 0)
}

func TestRemovedRouteStillDelivers(t *testing.T) {
	t.Parallel()
	sink := lifeServe(t, 503)
	g, c := lifeStart(t, lifeSignals, sink.address, "ttl: 2h, linger: 1h, max_retry_backoff: 50ms")
	c.want(202, "POST /signals", `{"n":1}`)
	lifeReload(t, g, lifeNoSignals+"\nhealth: {handover_grace: 10ms}")
	lifeLedger(g, 0, 0, 1)
	g.AwaitMetric(1, "gw_signals_retrying")
	health := func(status string) func() bool {
		return func() bool {
			_, page := g.Admin("/health")
			return strings.Contains(page, "DEGRADED") == (status != "UP")
		}
	}
	lifeAwait(t, "handover_grace to pass", health("DEGRADED"))
	sink.status.Store(200)
	lifeAwait(t, "the hand-over to end", health("UP"))
	g.AwaitMetric(0, "gw_signals_accepted_total") // the series goes
	lifeMust(t, g.Shutdown(t.Context()))
	if strings.Contains(g.Log(), "dropped") {
		t.Error(g.Log())
	}
}

func TestRemovedRouteLogsEveryDropSinceItsRemoval(t *testing.T) {
	t.Parallel()
	app, sink := lifeServe(t, 200), lifeServe(t, 503)
	release := app.hold()
	g, c := lifeStart(t, lifeBoth, app.address, sink.address, "max_retry_backoff: 50ms", "")
	running := c.begin("POST /", "x") // it holds up the release of the route
	app.await(t, 1)
	c.want(202, "POST /signals", "[{},{}]")
	lifeReload(t, g, lifeNoSignals)
	sink.status.Store(500)
	lifeLedger(g, 0, 2, 0)
	release()
	<-running
	lifeMust(t, g.Shutdown(t.Context()))
	lifeEqual(t, "summaries", strings.Count(g.Log(), `"reason":"refused","signals":2`), 1)
}

func TestRouteThatComesBackKeepsItsQueue(t *testing.T) {
	t.Parallel()
	sink := lifeServe(t, 200)
	g, c := lifeStart(t, lifeSignals, lifeRefusing(t), "concurrency: 1")
	c.want(202, "POST /signals", `{"n":1}`)
	lifeReload(t, g, lifeNoSignals)
	lifeReload(t, g, lifeSignals, sink.address, "concurrency: 1")
	c.want(202, "POST /signals", `{"n":2}`)
	lifeLedger(g, 2, 0, 0)
	lifeEqual(t, "signals", fmt.Sprint(sink.signals(t)), `[{"n":1} {"n":2}]`)
}

func TestUploadOutlivesItsRoute(t *testing.T) {
	t.Parallel()
	sink := lifeServe(t, 200)
	g, _ := lifeStart(t, lifeSignals, sink.address, "")
	conn := lifeOpen(t, g.Address(), "POST /signals HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", 100)
	lifeReload(t, g, lifeNoSignals)
	fmt.Fprint(conn, "{}")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	lifeContains(t, line, " 202 ")
	lifeEqual(t, "signal", sink.await(t, 1)[0].body, "{}")
}

func TestReloadReadsCertificatesAndLogLevel(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	first, second := ca.Issue(t, "first.test"), ca.Issue(t, "second.test")
	const text = lifeNoSignals + "\n" + `listeners: {main: {address: "127.0.0.1:0", tls: {cert: %s, key: %s}}}` + "\nlog: {level: %s}"
	g, _ := lifeStart(t, text, first.CertFile, first.KeyFile, "error")
	lifeMust(t, os.Rename(second.CertFile, first.CertFile))
	lifeMust(t, os.Rename(second.KeyFile, first.KeyFile))
	lifeMust(t, tls.Client(lifeDial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "first.test"}).Handshake())
	lifeReload(t, g, text, first.CertFile, first.KeyFile, "info")
	lifeMust(t, tls.Client(lifeDial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "second.test"}).Handshake())
	lifeAwait(t, "a line at info", func() bool { return strings.Contains(g.Log(), "config reloaded") })
	lifeEqual(t, "a line at info from before", strings.Contains(g.Log(), "listening"), false)
}

// lifeChurn is a config in which all but the listener main has another name each time.
func lifeChurn(t *testing.T, address string) func(n int) string {
	dir, module := t.TempDir(), lifeModule(t, [3]string{"shop/*", "http://" + address, ""})
	return func(n int) string {
		return fmt.Sprintf(`
listeners: {main: {address: "127.0.0.1:0"}, l%[1]d: {address: "127.0.0.1:0"}}
pools: {p%[1]d: {endpoints: [%[2]s], probe: {}}}
routes:
  - {name: c%[1]d, pool: p%[1]d}
  - {name: s%[1]d, path: /signals, pool: p%[1]d, signal: {dead_letter: %[3]s}}
  - {name: f%[1]d, path: /fn, statefun: {module: %[4]s}}`, n, address, filepath.Join(dir, fmt.Sprint(n%3)), module)
	}
}

func TestReloadsUnderLoadLoseNothing(t *testing.T) {
	t.Parallel()
	app := lifeServe(t, 200)
	churn := lifeChurn(t, app.address)
	g, c := lifeStart(t, "%s", churn(0))
	var accepted atomic.Int64
	done, stop := lifeLoad(t, 4, func(n int64) {
		c.want(200, "POST /", "[]")
		c.want(202, "POST /signals", fmt.Sprintf(`{"n":%d}`, n))
		accepted.Add(1)
	})
	for n := range 100 {
		before := done.Load()
		lifeReload(t, g, "%s", churn(n/2%5)) // names stay, go and come back
		lifeAwait(t, "load", func() bool { return done.Load() > before })
	}
	stop()
	lifeMust(t, g.Shutdown(t.Context()))
	signals, distinct := app.signals(t), map[string]bool{}
	for _, signal := range signals {
		distinct[signal] = true
	}
	lifeEqual(t, "signals", len(signals), int(accepted.Load()))
	lifeEqual(t, "distinct signals", len(distinct), len(signals))
}

// It counts what the whole process holds, and so runs alone.
func TestThousandReloadsLeakNothing(t *testing.T) {
	churn := lifeChurn(t, gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) {}))
	g, c := lifeStart(t, "%s", churn(0))
	use := func() {
		c.want(200, "GET /", "")
		c.want(202, "POST /signals", "{}")
		c.want(200, "POST /fn", lifeCall("shop/cart", "1"))
	}
	held := func() (goroutines, descriptors, series int) {
		_, page := g.Admin("/metrics")
		open, err := os.ReadDir("/dev/fd")
		lifeMust(t, err)
		return runtime.NumGoroutine(), len(open), strings.Count(page, "\ngw_")
	}
	use()
	g.AwaitMetric(3, "gw_requests_total")
	g.AwaitMetric(1, "gw_signals_delivered_total")
	goroutines, descriptors, series := held()
	for n := 1; n <= 1000; n++ {
		lifeReload(t, g, "%s", churn(n))
		if n%10 == 0 {
			use()
		}
	}
	const slack = 5 // for a probe or a scrape under way
	if !gwtest.Eventually(func() bool {
		a, b, c := held()
		return a <= goroutines+slack && b <= descriptors+slack && c <= series+slack
	}) {
		a, b, c := held()
		t.Errorf("goroutines %d to %d, descriptors %d to %d, series %d to %d", goroutines, a, descriptors, b, series, c)
	}
}
