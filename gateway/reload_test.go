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

const noSignalsConfig = "routes: [{respond: {body: gone}}]"

// echoUpgrade is an upstream that upgrades, and then repeats what it reads.
func echoUpgrade(t *testing.T) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, rw, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		_, _ = io.Copy(conn, rw.Reader)
	})
}

// openUpgrade returns a connection on which one request has had its response.
func openUpgrade(t *testing.T, address, head string, status int) net.Conn {
	t.Helper()
	conn := gwtest.Dial(t, address)
	fmt.Fprint(conn, head)
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	gwtest.Must(t, err)
	gwtest.Must(t, resp.Body.Close())
	gwtest.Equal(t, "status", resp.StatusCode, status)
	return conn
}

const upgradeRequest = "GET /ws HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n"

func TestFailedReloadChangesNothing(t *testing.T) {
	t.Parallel()
	app, other := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, gwtest.PoolConfig, app.Address, "")
	next := fmt.Sprintf(gwtest.PoolConfig, other.Address, "")
	for cause, text := range map[string]string{
		"colour":                 next + "colour: red",
		"tls.ca":                 fmt.Sprintf(gwtest.PoolConfig, "https://"+other.Address, "tls: {ca: missing.pem}"),
		"listeners.busy.address": next + `listeners: {new: {address: "127.0.0.1:0"}, busy: {address: "` + app.Address + `"}}`,
	} {
		gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(text)), cause)
		gwtest.Equal(t, "endpoint", c.Want(200, "GET /", "").Text, app.Address)
	}
	gwtest.Equal(t, "a listener of the failed config", g.Addr("new"), nil)
	g.AwaitMetric(3, "gw_config_reloads_total", `result="error"`)
	gwtest.AwaitPage(t, g, "/readyz", 200)
}

func TestListenersComeAndGo(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, gwtest.PoolConfig, app.Address, "")
	release := app.Hold()
	running := c.Begin("POST /", "x")
	app.Await(t, 1)
	gwtest.Reloadf(t, g, noSignalsConfig+"\n"+`listeners: {new: {address: "127.0.0.1:0"}}`)
	gwtest.Equal(t, "the removed listener", g.Addr("main"), nil)
	gwtest.Equal(t, "response", gwtest.NewClient(t, "http://"+g.Addr("new").String()).Want(200, "GET /", "").Text, "gone")
	release()
	a := <-running
	gwtest.Equal(t, "the running command's status, and whether it closes", fmt.Sprint(a.StatusCode, a.Close), "200 true")
}

func TestStateSurvivesReload(t *testing.T) {
	t.Parallel()
	app, bad := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 500)
	const text = `
pools:
  app: {endpoints: [%s, %s], balance: round_robin, ejection: {failures: 1, time: 30s}}
  %[3]s: {endpoints: [%[4]s]}
routes:
  - {name: app, pool: app}
  - {path: /ws, pool: %[3]s}
  - {path: /limited, rate_limit: {requests: 1, per: 1h}, respond: {}}`
	g, c := gwtest.Startf(t, text, app.Address, bad.Address, "before", echoUpgrade(t))
	socket := openUpgrade(t, g.Address(), upgradeRequest, 101)
	c.Do("GET /", "")
	c.Do("GET /", "")
	c.Want(200, "GET /limited", "")

	gwtest.Reloadf(t, g, text, app.Address, bad.Address, "after", echoUpgrade(t))
	if g.Metric("gw_endpoint_latency_seconds", app.Address) == 0 {
		t.Error("the latency average is lost")
	}
	for range 4 {
		c.Want(200, "GET /", "")
	}
	c.Want(429, "GET /limited", "")
	g.AwaitMetric(6, "gw_requests_total", `route="app"`)
	gwtest.Equal(t, "client connections", c.Dials.Load(), 1)
	seen := app.Requests()
	gwtest.Equal(t, "upstream connection", seen[len(seen)-1].RemoteAddr, seen[0].RemoteAddr)
	fmt.Fprintln(socket, "still here")
	line, _ := bufio.NewReader(socket).ReadString('\n')
	gwtest.Equal(t, "echo", line, "still here\n")
}

func TestQueuedSignalsFollowTheNewPool(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.RefusingAddress(t), "")
	c.Want(202, "POST /signals", `[{"n":1},{"n":2}]`)
	gwtest.Reloadf(t, g, "pools: {new: {endpoints: [%s]}}\nroutes: [{name: events, pool: new, signal: {path: /new}}]", sink.Address)
	gwtest.AwaitSignalCounts(g, 2, 0, 0)
	r := sink.Requests()[0]
	gwtest.Equal(t, "batch", r.RequestURI+r.Text, `/new[{"n":1},{"n":2}]`)
}

func TestNewEndpointsAreNotBoundByTheOldRetryAfter(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(503)
	}), "ttl: 10m")
	c.Want(202, "POST /signals", "{}")
	g.AwaitMetric(1, "gw_signals_retrying")
	gwtest.Reloadf(t, g, gwtest.SignalConfig, gwtest.NewRecorder(t, 200).Address, "ttl: 10m")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
}

func TestRemovedRouteStillDelivers(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 503)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "ttl: 2h, linger: 1h, max_retry_backoff: 50ms")
	c.Want(202, "POST /signals", `{"n":1}`)
	gwtest.Reloadf(t, g, noSignalsConfig+"\nhealth: {handover_grace: 10ms}")
	gwtest.AwaitSignalCounts(g, 0, 0, 1)
	g.AwaitMetric(1, "gw_signals_retrying")
	health := func(status string) func() bool {
		return func() bool {
			_, page := g.Admin("/health")
			return strings.Contains(page, "DEGRADED") == (status != "UP")
		}
	}
	gwtest.Await(t, "handover_grace to pass", health("DEGRADED"))
	sink.StatusCode.Store(200)
	gwtest.Await(t, "the hand-over to end", health("UP"))
	g.AwaitMetric(0, "gw_signals_accepted_total") // the series goes
	gwtest.Must(t, g.Shutdown(t.Context()))
	if strings.Contains(g.Log(), "dropped") {
		t.Error(g.Log())
	}
}

func TestRemovedRouteLogsEveryDropSinceItsRemoval(t *testing.T) {
	t.Parallel()
	app, sink := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 503)
	release := app.Hold()
	g, c := gwtest.Startf(t, drainConfig, app.Address, sink.Address, "max_retry_backoff: 50ms", "")
	running := c.Begin("POST /", "x") // it holds up the release of the route
	app.Await(t, 1)
	c.Want(202, "POST /signals", "[{},{}]")
	gwtest.Reloadf(t, g, noSignalsConfig)
	sink.StatusCode.Store(400)
	gwtest.AwaitSignalCounts(g, 0, 2, 0)
	release()
	<-running
	gwtest.Must(t, g.Shutdown(t.Context()))
	gwtest.Equal(t, "summaries", strings.Count(g.Log(), `"reason":"refused","signals":2`), 1)
}

func TestRouteThatComesBackKeepsItsQueue(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.RefusingAddress(t), "concurrency: 1")
	c.Want(202, "POST /signals", `{"n":1}`)
	gwtest.Reloadf(t, g, noSignalsConfig)
	gwtest.Reloadf(t, g, gwtest.SignalConfig, sink.Address, "concurrency: 1")
	c.Want(202, "POST /signals", `{"n":2}`)
	gwtest.AwaitSignalCounts(g, 2, 0, 0)
	gwtest.Equal(t, "signals", fmt.Sprint(sink.Signals(t)), `[{"n":1} {"n":2}]`)
}

func TestUploadOutlivesItsRoute(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	g, _ := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "")
	conn := openUpgrade(t, g.Address(), "POST /signals HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n", 100)
	gwtest.Reloadf(t, g, noSignalsConfig)
	fmt.Fprint(conn, "{}")
	line, _ := bufio.NewReader(conn).ReadString('\n')
	gwtest.Contains(t, line, " 202 ")
	gwtest.Equal(t, "signal", sink.Await(t, 1)[0].Text, "{}")
}

func TestReloadReadsCertificatesAndLogLevel(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	first, second := ca.Issue(t, "first.test"), ca.Issue(t, "second.test")
	const text = noSignalsConfig + "\n" + `listeners: {main: {address: "127.0.0.1:0", tls: {cert: %s, key: %s}}}` + "\nlog: {level: %s}"
	g, _ := gwtest.Startf(t, text, first.CertFile, first.KeyFile, "error")
	gwtest.Must(t, os.Rename(second.CertFile, first.CertFile))
	gwtest.Must(t, os.Rename(second.KeyFile, first.KeyFile))
	gwtest.Must(t, tls.Client(gwtest.Dial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "first.test"}).Handshake())
	gwtest.Reloadf(t, g, text, first.CertFile, first.KeyFile, "info")
	gwtest.Must(t, tls.Client(gwtest.Dial(t, g.Address()), &tls.Config{RootCAs: ca.Pool, ServerName: "second.test"}).Handshake())
	gwtest.Await(t, "a line at info", func() bool { return strings.Contains(g.Log(), "config reloaded") })
	gwtest.Equal(t, "a line at info from before", strings.Contains(g.Log(), "listening"), false)
}

// churn is a config in which all but the listener main has another name each time.
func churn(t *testing.T, address string) func(n int) string {
	dir, module := t.TempDir(), gwtest.StateFunModule(t, [3]string{"shop/*", "http://" + address, ""})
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
	app := gwtest.NewRecorder(t, 200)
	churn := churn(t, app.Address)
	g, c := gwtest.Startf(t, "%s", churn(0))
	var accepted atomic.Int64
	done, stop := gwtest.Load(t, 4, func(n int64) {
		c.Want(200, "POST /", "[]")
		c.Want(202, "POST /signals", fmt.Sprintf(`{"n":%d}`, n))
		accepted.Add(1)
	})
	for n := range 100 {
		before := done.Load()
		gwtest.Reloadf(t, g, "%s", churn(n/2%5)) // names stay, go and come back
		gwtest.Await(t, "load", func() bool { return done.Load() > before })
	}
	stop()
	gwtest.Must(t, g.Shutdown(t.Context()))
	signals, distinct := app.Signals(t), map[string]bool{}
	for _, signal := range signals {
		distinct[signal] = true
	}
	gwtest.Equal(t, "signals", len(signals), int(accepted.Load()))
	gwtest.Equal(t, "distinct signals", len(distinct), len(signals))
}

// It counts what the whole process holds, and so runs alone.
func TestThousandReloadsLeakNothing(t *testing.T) {
	churn := churn(t, gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) {}))
	g, c := gwtest.Startf(t, "%s", churn(0))
	use := func() {
		c.Want(200, "GET /", "")
		c.Want(202, "POST /signals", "{}")
		c.Want(200, "POST /fn", gwtest.StateFunCall("shop/cart", "1"))
	}
	held := func() (goroutines, descriptors, series int) {
		_, page := g.Admin("/metrics")
		open, err := os.ReadDir("/dev/fd")
		gwtest.Must(t, err)
		return runtime.NumGoroutine(), len(open), strings.Count(page, "\ngw_")
	}
	use()
	g.AwaitMetric(3, "gw_requests_total")
	g.AwaitMetric(1, "gw_signals_delivered_total")
	goroutines, descriptors, series := held()
	for n := 1; n <= 1000; n++ {
		gwtest.Reloadf(t, g, "%s", churn(n))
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
