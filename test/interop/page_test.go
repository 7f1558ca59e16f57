package interop

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/gw/gw/internal/gwtest"
)

func respondsWith(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func takes(d time.Duration) http.HandlerFunc {
	return func(http.ResponseWriter, *http.Request) { time.Sleep(d) }
}

func TestPageShowsARefusingSink(t *testing.T) {
	var mended atomic.Bool
	var taken sink
	refuser := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if mended.Load() {
			taken.ServeHTTP(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	file := filepath.Join(t.TempDir(), "dead letters.ndjson")
	w := startWatched(t, fmt.Sprintf(`
pools: {sink: {endpoints: [%q]}, locked: {endpoints: [%q]}}
routes:
  - {name: clicks, path: /clicks, pool: sink, signal: {retry_on: [503], dead_letter: %q}}
  - {name: events, path: /events, pool: locked, signal: {retry_on: [401]}}
`, refuser, gwtest.Upstream(t, respondsWith(401)), file))
	w.post("/clicks", "["+strings.Repeat("{},", 1233)+"{}]")
	w.post("/events", "{}")
	b := openPage(t, w.gateway)
	b.await(".problems li", "1,234 dropped")
	b.await(".problems li", "the sink answered 401; nothing is delivered")
	b.expectText(`li[data-key="signals clicks"]`, "DEGRADED", "answered 401", file)
	b.await(`.queues tr[data-key=events]`, "the oldest for")
	b.expectText(`.queues tr[data-key=events]`, "in the spool")
	b.expect("document.title.includes('UP')", "false")
	b.checkLooks()

	mended.Store(true)
	w.until(t, "the dead letters", func() bool {
		letters, _ := os.ReadFile(file)
		return strings.Count(string(letters), "\n") == 1234
	})
	b.await(".replay .command", "--into")
	runIn(t, t.TempDir(), nil, "sh", "-c", gwBinary+strings.TrimPrefix(b.text(".replay .command"), "gw"))
	eventually(t, "the replayed signals", func() bool { return len(taken.sorted()) == 1234 })
}

func TestPageShowsAHungEndpoint(t *testing.T) {
	release := make(chan struct{})
	hung := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-release
		}
	})
	w := startWatched(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{name: all, pool: app}]", hung))
	var clients sync.WaitGroup
	defer clients.Wait()
	defer close(release)
	for range 20 {
		w.post("/", "{}")
	}
	b := openPage(t, w.gateway)
	for range 42 {
		clients.Go(func() { w.post("/hang", "{}") })
	}
	b.await(".problems li", hung+": stuck: 42 waiting, and no response for")
	b.expectText(".endpoints tbody tr", "stuck, DEGRADED")
	b.checkLooks()
}

func TestPageShowsTheDemosSlowEndpoint(t *testing.T) {
	g := startDemo(t, "--traffic")
	g.cert = newCertificate(t)
	slow := g.await(t, `(\S+) is slow`)
	b := openPage(t, g)
	b.await(".problems li", slow+": slow: ")
	b.expectText(fmt.Sprintf("tr[data-key=%q]", slow), "slow, DEGRADED", "against the pool's")
	if health := get(t, "http://"+g.admin+"/health"); !strings.Contains(health, slow+": slow: ") {
		t.Errorf("/health is %s", health)
	}
	b.awaitRefreshes(3)
	b.checkLooks()
}

func TestPageListsTheSlowEndpointOfALargePool(t *testing.T) {
	var endpoints []string
	for range 299 {
		endpoints = append(endpoints, strconv.Quote(gwtest.Upstream(t, says("ok"))))
	}
	slow := gwtest.Upstream(t, takes(400*time.Millisecond))
	w := startWatched(t, fmt.Sprintf("pools: {app: {endpoints: [%s, %q]}}\nroutes: [{name: all, pool: app}]", strings.Join(endpoints, ","), slow))
	w.until(t, "calls of the slow endpoint", func() bool {
		for range 200 {
			w.post("/", "{}")
		}
		return w.endpoint(t, slow).Attempts >= 2
	})
	openPage(t, w.gateway).await(fmt.Sprintf("tr[data-key=%q]", slow), "slow, DEGRADED")
}

func TestPageShowsWhatFailedBeforeItOpened(t *testing.T) {
	app := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/r173/fail":
			w.WriteHeader(http.StatusServiceUnavailable)
		case "/r180/cut":
			w.Header().Set("Content-Length", "100")
			fmt.Fprint(w, "short")
		}
	})
	config := fmt.Sprintf(`
limits: {max_connections: 8}
pools: {app: {endpoints: [%q]}, next: {endpoints: [%[1]q]}, rpc: {endpoints: ["h2c://%s"]}}
routes:
  - {name: rpc, path: /grpc.testing.TestService, pool: rpc}
  - {name: canary, path: /canary, split: [{pool: app, weight: 9}, {pool: next}]}
  - {name: limited, path: /limited, pool: app, rate_limit: {requests: 1, per: 1h}}
`, app, serveGRPC(t).address)
	for i := range 200 {
		config += fmt.Sprintf("  - {name: r%d, path: /r%[1]d, pool: app}\n", i)
	}
	w := startWatched(t, config)
	for _, path := range []string{"/r173/fail", "/r173/fail", "/r173/fail", "/r180/cut", "/limited", "/limited", "/nowhere", "/canary"} {
		w.post(path, "{}")
	}
	_, _ = testpb.NewTestServiceClient(w.dial(t, h2c)).UnaryCall(patient(t), &testpb.SimpleRequest{
		ResponseStatus: &testpb.EchoStatus{Code: int32(codes.Unavailable)},
	})
	w.overfillConnections(8)
	time.Sleep(12 * time.Second) // longer than the page's figures reach back

	b := openPage(t, w.gateway)
	b.eval("document.querySelector('[data-list=incidents]').click()")
	b.expectText(".incidents", "r173→ app503, answered3", "r180→ app200, cut1", "rpc→ rpcgrpc-status 14, answered1",
		"limited→ app429, rate_limitedrate_limit: ", "404, no_routeno route matches the request1", "refused at limits.max_connections")
	b.expect("[...document.querySelectorAll('.routes tbody th')].slice(0, 3).map(th => th.firstChild.data)", "r173,r180,rpc")
	b.expectText(".routes", "last error: 503, answered, ", "→ app, weight 9 (90%)", "→ next, weight 1 (10%)")
	b.checkLooks()
}

func TestPageRanksByHarm(t *testing.T) {
	fine, failing, dead := gwtest.Upstream(t, says("ok")), gwtest.Upstream(t, respondsWith(500)), gwtest.FreeAddress(t)
	pools := fmt.Sprintf("  zone: {endpoints: [%q, %q], probe: {interval: 100ms, down_after: 0s}}\n", fine, dead)
	routes := "  - {name: zone, path: /zone, pool: zone}\n"
	for i := range 10 {
		pools += fmt.Sprintf("  p%d: {endpoints: [%q]}\n", i, failing)
		routes += fmt.Sprintf("  - {name: r%d, path: /r%[1]d, pool: p%[1]d}\n", i)
	}
	w := startWatched(t, "pools:\n"+pools+"routes:\n"+routes)
	for i := range 10 {
		w.post(fmt.Sprint("/r", i), "{}")
	}
	w.keepPosting("/zone")
	b := openPage(t, w.gateway)
	b.await(".problems li:first-child", dead)
	b.expectText(".endpoints tbody tr", dead, "down")
	b.checkLooks()

	const order = "[...document.querySelectorAll('.title h3, .routes tbody th')].map(e => e.firstChild.data)"
	b.eval("(window.more = document.querySelector('[data-list=pools]'), more.focus(), more.click())")
	b.expect("[...document.querySelectorAll('.title h3')].map(e => e.textContent)", "zone,p0,p1,p2,p3,p4,p5,p6,p7,p8,p9")
	before := b.eval(order)
	w.post("/nowhere", "{}") // adds a row
	b.await(".routes", "no route")
	b.awaitRefreshes(2)
	b.expect(order+".filter(name => name)", before)
	b.expect("document.activeElement === more", "true")

	b.filter("down")
	b.expect("[...document.querySelectorAll('.endpoints tbody code')].map(e => e.textContent)", dead)
	b.filter("Degraded")
	b.expect("document.querySelectorAll('.title h3').length", "11")
}

func TestPageGoesOnWhenABusyRouteIsRemoved(t *testing.T) {
	config := fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes:\n  - {name: calm, path: /calm, pool: app}\n", gwtest.Upstream(t, says("ok")))
	w := startWatched(t, config+"  - {name: busy, path: /busy, pool: app}\n")
	for range 3000 {
		w.post("/busy", "{}")
	}
	w.keepPosting("/calm")
	b := openPage(t, w.gateway)
	b.awaitRefreshes(3)
	w.write(config)
	w.signal(syscall.SIGHUP)
	b.await("#summary", "reloaded ")
	for range 3 {
		b.expect("parseFloat(document.querySelector('.tile b').textContent) > 0", "true")
		b.awaitRefreshes(1)
	}
	b.expect("document.querySelectorAll('.tile .line').length", "5")
	b.checkLooks()
}

func TestPageSaysThatGwIsFrozen(t *testing.T) {
	w := startWatched(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{name: all, pool: app}]", gwtest.Upstream(t, says("ok"))))
	b := openPage(t, w.gateway)
	b.checkLooks()
	b.eval("(document.body.style.minHeight = '5000px', scrollTo(0, 4000))")
	b.eval("Object.defineProperty(document, 'hidden', {value: true})")
	b.awaitRefreshes(1)
	w.signal(syscall.SIGSTOP)
	b.await("#offline", "No response from gw (it is silent)")
	b.expect("document.title", "gw: no response")
	b.expect("offline.getBoundingClientRect().top >= 0", "true")
	w.signal(syscall.SIGCONT)
	b.await("title", "gw: UP")
}

func TestPageFollowsAnUpgrade(t *testing.T) {
	app := gwtest.Upstream(t, takes(time.Second)) // so that the first probe is slow
	config := fmt.Sprintf(`
shutdown: {timeout: 10s}
pools:
  app: {endpoints: [%q], required: true, probe: {path: /, timeout: 10s}}
  sink: {endpoints: [%q]}
routes:
  - {name: app, pool: app}
  - {name: events, path: /events, pool: sink, signal: {ack: queued, ttl: 5m}}
`, app, gwtest.Upstream(t, respondsWith(503)))
	w := startUpgradable(t, gwBinary, config)
	b := openPage(t, w.gateway)
	b.await("title", "gw: UP")

	w.write("nonsense: true")
	w.signal(syscall.SIGUSR2)
	b.await(".problems li", "The last upgrade failed")
	t.Run("failed", func(t *testing.T) { tab{t, b.ctx}.checkLooks() })
	if metrics := get(t, "http://"+w.admin+"/metrics"); !strings.Contains(metrics, "\ngw_upgrades_failed_total 1\n") {
		t.Error("the failed upgrade is not counted")
	}

	w.write(config)
	if code := w.post("/events", "[{},{},{},{},{},{},{}]"); code != http.StatusAccepted {
		t.Fatalf("the signals got %d", code)
	}
	w.signal(syscall.SIGUSR2)
	eventually(t, "the new process", func() bool {
		get(t, "http://"+w.admin+"/readyz")
		return strings.Contains(b.text("#summary"), "upgraded")
	})
	b.await(".problems li", "the former process is draining, with 7 signals in its memory")
	b.expectText(".tiles", "7 pending")
	b.await(".problems li", "dropped 7 signals")
	b.checkLooks()
	if metrics := get(t, "http://"+w.admin+"/metrics"); !strings.Contains(metrics, `gw_signals_dropped_total{route="events",reason="closed"} 7`) {
		t.Error("what the old process dropped is not scraped")
	}
}

func TestPoolsMadeFromAFunctionsNameReachThePage(t *testing.T) {
	functions := startInstance(t, "127.0.0.1:0")
	port := functions.address[strings.LastIndex(functions.address, ":"):]
	module := gwtest.File(t, "module.yaml", `
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/*
  urlPathTemplate: http://{function.name}.fn.test`+port+`/functions/{function.name}
  transport: {call: 2 sec}
`)
	g := startGateway(t, fmt.Sprintf("routes: [{name: fn, statefun: {module: %q, discovery: {resolver: %q}}}]",
		module, serveName(t, "greet.fn.test", "127.0.0.1")))
	client, base := g.client(t, http1)
	got, err := invoke(client, base, toFunction("greet", "a", invocation("Ada")))
	if err != nil || got.Status != http.StatusOK || !strings.Contains(got.Body, "hello Ada") {
		t.Fatalf("greet: %d %q, %v", got.Status, got.Body, err)
	}
	got, err = invoke(client, base, toFunction("unknown", "a", invocation("Ada")))
	if err != nil || got.Status != http.StatusServiceUnavailable {
		t.Fatalf("a function with no address: %d %q, %v", got.Status, got.Body, err)
	}

	b := openPage(t, g)
	b.expectText(`.card[data-key="pool fn/shop/*@greet.fn.test`+port+`"]`, "UP", functions.address)
	b.expectText(".problems", "pool fn/shop/*@unknown.fn.test"+port, "the last look-up failed")
	b.expectText(".incidents", "503, unreachable")
	b.expectText("#summary span:nth-child(2)", "ready")
	get(t, "http://"+g.admin+"/readyz")
	b.checkLooks()
}
