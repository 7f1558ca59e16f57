package interop

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

// startRedis listens on address. portFlag is --port or --tls-port.
func startRedis(t *testing.T, address, portFlag string, args ...string) *process {
	t.Helper()
	host, port, _ := net.SplitHostPort(address)
	args = append([]string{"--bind", host, "--save", "", "--dir", t.TempDir(), "--port", "0", portFlag, port}, args...)
	p := start(t, exec.Command(program(t, "redis-server", "redis-server"), args...))
	p.await(t, "Ready to accept connections")
	return p
}

// startReplica returns a gateway that the test may kill.
func startReplica(t *testing.T, store, endpoint, routeKeys string) *gateway {
	t.Helper()
	g := &gateway{process: start(t, exec.Command(gwBinary, "run", "-c", gwtest.File(t, "gw.yaml", fmt.Sprintf(`
listeners: {plain: {address: "127.0.0.1:0"}}
admin: {address: "127.0.0.1:0"}
store: {%s}
pools: {app: {endpoints: [%q]}}
routes: [{name: orders, pool: app, %s}]`, store, endpoint, routeKeys))))}
	g.plain, g.admin = g.listener(t, "plain"), g.await(t, `"address":"([^"]+)".*"admin port open"`)
	return g
}

// orders is a service that responds to each run with a new number.
type orders struct {
	mu    sync.Mutex
	runs  map[string]int // by key
	total int
	work  func()
}

func (o *orders) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	o.mu.Lock()
	o.runs[r.Header.Get("Idempotency-Key")]++
	o.total++
	number := o.total
	o.mu.Unlock()
	o.work()
	w.Header().Set("Location", fmt.Sprint("/orders/", number))
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, number)
}

func serveOrders(t *testing.T, work func()) (*orders, string) {
	o := &orders{runs: map[string]int{}, work: work}
	return o, gwtest.Upstream(t, o.ServeHTTP)
}

func (o *orders) runsOf(key string) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.runs[key]
}

// order returns the status, and the Location and body as one text. The status is 0 if there was no response.
func order(client *http.Client, g *gateway, key string, timeout time.Duration) (int, string) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+g.plain+"/orders", strings.NewReader("order "+key))
	request.Header.Set("Idempotency-Key", key)
	response, err := client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, response.Header.Get("Location") + " " + string(body)
}

func TestOrdersRunOnceThoughClientsRetryAndReplicasAreKilled(t *testing.T) {
	const count, clients, killEvery = 10_000, 256, 1500
	address := gwtest.FreeAddress(t)
	startRedis(t, address, "--port")
	service, endpoint := serveOrders(t, func() { time.Sleep(rand.N(20 * time.Millisecond)) })
	var replicas [3]atomic.Pointer[gateway]
	renew := func(i int) { replicas[i].Store(startReplica(t, "url: redis://"+address, endpoint, "idempotency: {}")) }
	for i := range replicas {
		renew(i)
	}

	client := newClient(newTransport(t, http1))
	var next, noResponse, made, lost atomic.Int64
	// place asks until it has two final responses, and compares them.
	place := func(key string, random *rand.Rand) {
		var finals []string
		timeout := time.Duration(1+random.IntN(200)) * time.Millisecond
		for end := time.Now().Add(patience); len(finals) < 2; timeout = min(2*timeout, 4*time.Second) {
			switch status, text := order(client, replicas[random.IntN(len(replicas))].Load(), key, timeout); {
			case time.Now().After(end):
				t.Errorf("%s has no final response; the last was %d %s", key, status, text)
				return
			case status == http.StatusCreated:
				finals = append(finals, text)
			case status == http.StatusBadGateway:
				finals = append(finals, "lost")
			case status == 0 || status == http.StatusServiceUnavailable:
				noResponse.Add(1)
				time.Sleep(time.Duration(random.IntN(10)) * time.Millisecond)
			default:
				t.Errorf("%s: %d %s", key, status, text)
				return
			}
		}
		switch {
		case finals[0] != finals[1]:
			t.Errorf("%s got %q, then %q", key, finals[0], finals[1])
		case finals[0] == "lost":
			lost.Add(1)
		case service.runsOf(key) == 1:
			made.Add(1)
		}
	}
	var group sync.WaitGroup
	defer group.Wait()
	for id := range uint64(clients) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, id))
			for n := next.Add(1); n <= count && !t.Failed(); n = next.Add(1) {
				place(fmt.Sprint("k", n), random)
			}
		})
	}
	kills := 0
	for at := int64(killEvery); at < count; at += killEvery {
		eventually(t, "more orders", func() bool { return next.Load() >= at || t.Failed() })
		replicas[kills%len(replicas)].Load().end(syscall.SIGKILL)
		renew(kills % len(replicas))
		kills++
	}
	group.Wait()

	for n := 1; n <= count; n++ {
		if runs := service.runsOf(fmt.Sprint("k", n)); runs > 1 {
			t.Errorf("order %d ran %d times", n, runs)
		}
	}
	t.Logf("%d made, %d lost in %d kills, %d tries without a response", made.Load(), lost.Load(), kills, noResponse.Load())
	// A kill loses only what its replica was running, and each client has one order at a time.
	if made.Load()+lost.Load() != count || lost.Load() == 0 || lost.Load() > int64(kills*clients) || noResponse.Load() == 0 {
		t.Error("every order must be made or lost, and the kills and timeouts must have met some")
	}
}

// scriptsForRequests asks the server how many scripts it ran, less gw's check of each second, which alone calls SET.
func scriptsForRequests(t *testing.T, address string) int {
	t.Helper()
	stats := redisCLI(t, address, "info", "commandstats")
	calls := map[string]int{}
	for _, match := range regexp.MustCompile(`cmdstat_(\w+):calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		calls[match[1]], _ = strconv.Atoi(match[2])
	}
	return calls["eval"] + calls["evalsha"] - calls["set"]
}

func TestKeyedCommandMakesTwoRoundTrips(t *testing.T) {
	const count = 200
	address, client := gwtest.FreeAddress(t), newClient(newTransport(t, http1))
	startRedis(t, address, "--port")
	var running sync.Mutex // held to keep an order running
	service, endpoint := serveOrders(t, func() {
		running.Lock()
		defer running.Unlock()
	})
	a, b := startReplica(t, "url: redis://"+address, endpoint, "idempotency: {}"), startReplica(t, "url: redis://"+address, endpoint, "idempotency: {}")
	place := func(g *gateway, key string) {
		if status, text := order(client, g, key, patience); status != http.StatusCreated {
			t.Errorf("%s: %d %s", key, status, text)
		}
	}
	counted := 0
	want := func(what string, trips int) {
		t.Helper()
		now := scriptsForRequests(t, address)
		if now-counted != trips {
			t.Errorf("%s made %d round trips, want %d", what, now-counted, trips)
		}
		counted = now
	}
	for n := range count {
		place(a, fmt.Sprint(n))
	}
	want("new keys", 2*count)
	for n := range count {
		place(b, fmt.Sprint(n))
	}
	want("repeats", count)

	redisCLI(t, address, "flushall") // leaves the next order's record as the only one
	running.Lock()
	finish := sync.OnceFunc(running.Unlock)
	defer finish()
	var clients sync.WaitGroup
	clients.Go(func() { place(a, "slow") })
	eventually(t, "the slow order", func() bool { return service.runsOf("slow") == 1 })
	// With a lease that never ends, only being told can wake the repeat.
	record := strings.TrimSpace(redisCLI(t, address, "keys", "gw:key:*"))
	redisCLI(t, address, "hset", record, "lease", fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()))
	clients.Go(func() { place(b, "slow") })
	eventually(t, "the repeat to look", func() bool { return scriptsForRequests(t, address) >= counted+2 })
	finish()
	clients.Wait()
	want("a command and the repeat that waited for it", 4)
}

func TestCommandOutlastsItsFirstLease(t *testing.T) {
	t.Parallel()
	address, client := gwtest.FreeAddress(t), newClient(newTransport(t, http1))
	startRedis(t, address, "--port")
	_, endpoint := serveOrders(t, func() { time.Sleep(12 * time.Second) })
	g := startReplica(t, "url: redis://"+address, endpoint, "idempotency: {}")
	var clients sync.WaitGroup
	for range 2 {
		clients.Go(func() {
			if status, text := order(client, g, "k", patience); text != "/orders/1 1" {
				t.Errorf("got %d %s", status, text)
			}
		})
	}
	clients.Wait()
}

func TestStoreOverTLSWithAPasswordMayStartLateAndHang(t *testing.T) {
	t.Parallel()
	address, cert, client := gwtest.FreeAddress(t), newCertificate(t), newClient(newTransport(t, http1))
	_, endpoint := serveOrders(t, func() {})
	store := fmt.Sprintf("url: 'rediss://:open%%2Fsesame@%s/3', ca: %q", address, cert.certFile)
	g := startReplica(t, store, endpoint, "idempotency: {}, rate_limit: {requests: 100, per: 1h, shared: true}")
	want := func(key string, wanted int) {
		t.Helper()
		if status, text := order(client, g, key, patience); status != wanted {
			t.Fatalf("%s: got %d %s, want %d", key, status, text, wanted)
		}
	}
	awaitMetric := func(line string) {
		t.Helper()
		g.until(t, line, func() bool { return strings.Contains(get(t, "http://"+g.admin+"/metrics"), "\n"+line+"\n") })
	}
	want("a", http.StatusServiceUnavailable)
	redis := startRedis(t, address, "--tls-port", "--tls-cert-file", cert.certFile, "--tls-key-file", cert.keyFile,
		"--tls-auth-clients", "no", "--requirepass", "open/sesame")
	awaitMetric("gw_store_up 1")
	want("a", http.StatusCreated)
	awaitMetric("gw_store_round_trips_total 3") // one is the rate limit's

	gwtest.Must(t, redis.cmd.Process.Signal(syscall.SIGSTOP))
	want("b", http.StatusServiceUnavailable)
	awaitMetric("gw_store_up 0")
	shown := get(t, "http://"+g.admin+"/status")
	gwtest.Must(t, redis.cmd.Process.Signal(syscall.SIGCONT))
	awaitMetric("gw_store_up 1")
	want("b", http.StatusCreated)
	if strings.Contains(shown+g.output(t), "sesame") {
		t.Error("the password was shown")
	}
}
