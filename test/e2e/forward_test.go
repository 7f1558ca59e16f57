package e2e_test

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

func TestFailingEndpointLosesItsShare(t *testing.T) {
	t.Parallel()
	good, bad := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 500)
	_, c := gwtest.Startf(t, gwtest.PoolConfig, good.Address+", "+bad.Address, "")
	for range 200 {
		if a := c.Do("POST /", "x"); a.StatusCode != 200 {
			gwtest.Equal(t, "the endpoint's own response", fmt.Sprint(a.StatusCode, " ", a.Text), "500 "+bad.Address)
		}
	}
	if n := len(bad.Requests()); n > 20 {
		t.Errorf("the failing endpoint got %d of 200", n)
	}
}

func TestStalledEndpointLosesItsShare(t *testing.T) {
	t.Parallel()
	fast, slow := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	release := slow.Hold()
	_, c := gwtest.Startf(t, gwtest.PoolConfig, fast.Address+", "+slow.Address, "")
	done, stop := gwtest.Load(t, 16, func(int64) { c.Want(200, "GET /", "") })
	// Round robin would have all clients stuck after 32.
	gwtest.Await(t, "300 commands beside the stalled ones", func() bool { return done.Load() >= 300 })
	release()
	stop()
}

func TestReadinessFollowsTheProbeOfARequiredPool(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 500)
	g, _ := gwtest.Startf(t, `
pools:
  app: {endpoints: [%s], required: true, probe: {interval: 20ms, down_after: 0s}}
  other: {endpoints: [%s], probe: {interval: 20ms, down_after: 0s}}
routes: [{pool: app}, {path: /other, pool: other}]`, app.Address, gwtest.RefusingAddress(t))
	for _, status := range []int{503, 200, 503} {
		app.StatusCode.Store(int64(status))
		gwtest.AwaitPage(t, g, "/readyz", status)
		gwtest.AwaitPage(t, g, "/livez", 200)
	}
}

func TestWhatGoesAgain(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		method, keys string
		attempts     int
	}{
		{"GET", "", 1},
		{"GET", "retry: {on: [503]}", 3},
		{"POST", "retry: {on: [503]}", 1},
		{"POST", "retry: {on: [503], non_idempotent: true, attempts: 2}", 2},
	} {
		app := gwtest.NewRecorder(t, 503)
		_, c := gwtest.Startf(t, gwtest.PoolConfig, app.Address, tc.keys)
		gwtest.Equal(t, "the endpoint's own response", c.Want(503, tc.method+" /", "body").Text, app.Address)
		gwtest.Equal(t, tc.method+" with "+tc.keys, len(app.Requests()), tc.attempts)
		for _, r := range app.Requests() {
			gwtest.Equal(t, "body", r.Text, "body")
		}
	}
}

func TestUnsentCommandGoesElsewhereOrGets503(t *testing.T) {
	t.Parallel()
	app, dead := gwtest.NewRecorder(t, 200), gwtest.RefusingAddress(t)
	g, c := gwtest.Startf(t, gwtest.PoolConfig, dead+", "+app.Address, "balance: round_robin")
	for range 10 {
		c.Want(200, "POST /", "x")
	}
	gwtest.Equal(t, "requests", len(app.Requests()), 10)
	gwtest.Reloadf(t, g, gwtest.PoolConfig, dead, "")
	if c.Want(503, "POST /", "x").Header.Get("Retry-After") == "" {
		t.Error("503 has no Retry-After")
	}
}

func TestHashMovesOnlyTheKeysOfARemovedEndpoint(t *testing.T) {
	t.Parallel()
	stay, gone := gwtest.NewRecorder(t, 200).Address+", "+gwtest.NewRecorder(t, 200).Address, gwtest.NewRecorder(t, 200)
	const keys = "balance: hash, hash: {header: X-User}"
	g, c := gwtest.Startf(t, gwtest.PoolConfig, stay+", "+gone.Address, keys)
	owner := func(user int) string { return c.Want(200, "GET /", "", fmt.Sprint("X-User: ", user)).Text }
	var before [60]string
	for user := range before {
		before[user] = owner(user)
	}
	if n := len(gone.Requests()); n == 0 || n == len(before) {
		t.Errorf("one endpoint of three owns %d keys", n)
	}
	gwtest.Reloadf(t, g, gwtest.PoolConfig, stay, keys)
	for user, was := range before {
		if now := owner(user); (now != was) != (was == gone.Address) {
			t.Errorf("a user went from %s to %s when %s left", was, now, gone.Address)
		}
	}
}

func TestCommandsWaitTheirTurnWithinPoolWaiters(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	release := app.Hold()
	g, c := gwtest.Startf(t, gwtest.PoolConfig, app.Address, "transport: {pool_size: 1, pool_waiters: 1}")
	first := c.Begin("POST /", "x")
	app.Await(t, 1)
	c.Want(503, "POST /", "x", "Gw-Timeout: 50ms")

	waiter, other := c.Begin("POST /", "x"), c.Begin("POST /", "x")
	select {
	case a := <-other:
		gwtest.Equal(t, "beyond pool_waiters", a.StatusCode, 503)
	case a := <-waiter:
		gwtest.Equal(t, "beyond pool_waiters", a.StatusCode, 503)
		waiter = other
	}
	release()
	gwtest.Equal(t, "statuses", fmt.Sprint((<-first).StatusCode, (<-waiter).StatusCode), "200 200")
	seen := app.Requests()
	gwtest.Equal(t, "requests", len(seen), 2)
	gwtest.Equal(t, "connection", seen[len(seen)-1].RemoteAddr, seen[0].RemoteAddr)
	g.AwaitMetric(0, "gw_endpoint_failures_total")
}

func TestGwTimeoutShortensCallAndBlamesNoEndpoint(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	app.Hold()
	g, c := gwtest.Startf(t, gwtest.PoolConfig, app.Address, "transport: {call: 1s}")
	c.Want(504, "POST /", "x", "Gw-Timeout: 500ms")
	g.AwaitMetric(0, "gw_endpoint_failures_total")
	c.Want(504, "POST /", "x", "Gw-Timeout: 1h")
	g.AwaitMetric(1, "gw_endpoint_failures_total")
}

func TestHeadOverTheEndpointsLimitGets431(t *testing.T) {
	t.Parallel()
	s := httptest.NewUnstartedServer(http.NotFoundHandler())
	s.Config.MaxHeaderBytes, s.Config.Protocols = 1024, new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	g, c := gwtest.Startf(t, gwtest.PoolConfig, "h2c://"+s.Listener.Addr().String(), "")
	c.Want(404, "GET /", "")
	gwtest.Contains(t, c.Want(431, "GET /", "", "X-Large: "+strings.Repeat("x", 8000)).Text, "endpoint")
	g.AwaitMetric(2, "gw_endpoint_attempts_total")
	g.AwaitMetric(0, "gw_endpoint_failures_total")
}

func TestPoolFollowsDNS(t *testing.T) {
	t.Parallel()
	a, b := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	zone := func(u *gwtest.Recorder) []string {
		_, port, _ := net.SplitHostPort(u.Address)
		return []string{"_http._tcp.app.test. SRV 0 1 " + port + " node.test.", "node.test. A 127.0.0.1"}
	}
	dns := dnstest.Start(t, zone(a)...)
	g, c := gwtest.Startf(t, gwtest.PoolConfig, "_http._tcp.app.test", "discovery: {interval: 20ms, resolver: "+dns.Addr+"}")
	release := a.Hold()
	running := c.Begin("POST /", "x")
	a.Await(t, 1)

	dns.Set(zone(b)...)
	g.AwaitMetric(0, "gw_endpoint_inflight") // the removed endpoint's series goes
	gwtest.Equal(t, "endpoint", c.Want(200, "GET /", "").Text, b.Address)
	release()
	gwtest.Equal(t, "the command on the removed endpoint", (<-running).StatusCode, 200)

	dns.Set()
	gwtest.Await(t, "an empty look-up", func() bool { return strings.Contains(g.Log(), "name does not resolve") })
	gwtest.Equal(t, "endpoint", c.Want(200, "GET /", "").Text, b.Address)
}
