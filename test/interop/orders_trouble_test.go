package interop

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

var awaitedOrders = flag.Int("orders", 1500, "how many orders TestAwaitedOrdersOutliveEveryRestart places; its full size is 10000")

// fixedReplica is a gateway that comes back at the same address.
type fixedReplica struct {
	address, config string
	process         *process
}

// start gives the replica a process group of its own, which an upgrade's new process joins.
func (r *fixedReplica) start(t *testing.T) {
	cmd := exec.Command(gwBinary, "run", "-c", r.config)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	r.process = start(t, cmd)
	r.process.await(t, "admin port open")
}

func (r *fixedReplica) kill(t *testing.T) {
	_ = syscall.Kill(-r.process.cmd.Process.Pid, syscall.SIGKILL) // it may have exited already
	eventually(t, "the replica's port to close", func() bool {
		conn, err := net.Dial("tcp", r.address)
		return err != nil || conn.Close() != nil
	})
}

// workshop is a service that accepts each order, and its workers.
type workshop struct {
	t        *testing.T
	client   *http.Client
	replicas []*fixedReplica
	workers  sync.WaitGroup

	mu      sync.Mutex
	runs    map[string]int
	results map[string]string // status and body, of the orders whose replies were taken
}

func (s *workshop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key, waitID, replyTo := r.Header.Get("Idempotency-Key"), r.Header.Get("Gw-Wait-Id"), r.Header.Get("Gw-Reply-To")
	s.mu.Lock()
	s.runs[key]++
	number := len(s.runs)
	s.mu.Unlock()
	s.workers.Go(func() { s.work(key, waitID, replyTo, number) })
	time.Sleep(rand.N(20 * time.Millisecond))
	w.WriteHeader(http.StatusAccepted)
}

// work sends its reply until a replica takes it.
func (s *workshop) work(key, waitID, replyTo string, number int) {
	time.Sleep(rand.N(400 * time.Millisecond))
	status := []int{200, 201, 402}[number%3]
	reply := fmt.Sprintf(`{"waitId": %q, "status": %d, "result": %d}`, waitID, status, number)
	taken := gwtest.Within(patience, func() bool {
		got, _ := s.post(replyTo, "", reply)
		replyTo = s.anyReplica() + "/done"
		return got == http.StatusNoContent
	})
	if !taken {
		s.t.Errorf("no replica took the reply of %s", key)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results[key] = fmt.Sprint(status, number)
}

func (s *workshop) anyReplica() string {
	return "http://" + s.replicas[rand.N(len(s.replicas))].address
}

// post returns the status 0 if there was no response.
func (s *workshop) post(url, key, body string, headers ...string) (int, string) {
	request, _ := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	request.Header.Set("Idempotency-Key", key)
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Set(name, value)
	}
	response, err := s.client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	return response.StatusCode, string(text)
}

// place asks until it has a result or a 502. Its first try may be impatient.
func (s *workshop) place(key, firstHeader string) string {
	header, end := firstHeader, "no end"
	gwtest.Within(patience, func() bool {
		switch status, text := s.post(s.anyReplica()+"/orders", key, "order", header); status {
		case 0, http.StatusAccepted, http.StatusConflict, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
			header = "Gw-Timeout: 20s"
			return false
		case http.StatusBadGateway:
			end = "unknown"
		default:
			end = fmt.Sprint(status, " ", text)
		}
		return true
	})
	return end
}

// listen returns a function that stops the service gracefully.
func (s *workshop) listen(address string) (stop func()) {
	server, listener := &http.Server{Handler: s}, listen(s.t, address)
	go func() { _ = server.Serve(listener) }()
	return func() {
		if err := server.Shutdown(context.Background()); err != nil && !errors.Is(err, net.ErrClosed) {
			s.t.Error(err)
		}
	}
}

func TestAwaitedOrdersOutliveEveryRestart(t *testing.T) {
	const clients, ordersPerTrouble = 128, 250
	count := *awaitedOrders
	storeAddress, storeDir, endpoint := gwtest.FreeAddress(t), t.TempDir(), gwtest.FreeAddress(t)
	startStore := func() *process {
		// With "no", each write reaches the kernel before its reply, which is enough for a kill.
		return startRedis(t, storeAddress, "--port", "--dir", storeDir, "--appendonly", "yes", "--appendfsync", "no")
	}
	store := startStore()
	s := &workshop{t: t, client: newClient(newTransport(t, http1)), runs: map[string]int{}, results: map[string]string{}}
	stopService := s.listen(endpoint)
	for range 3 {
		r := &fixedReplica{address: gwtest.FreeAddress(t)}
		r.config = gwtest.File(t, "gw.yaml", fmt.Sprintf(`
listeners: {plain: {address: %q}}
admin: {address: %q}
store: {url: "redis://%s"}
pools: {app: {endpoints: [%q]}}
routes:
  - {name: orders, path: /orders, pool: app, idempotency: {}, await: {replies: done, timeout: 300ms}}
  - {name: done, path: /done, replies: {}}`, r.address, gwtest.FreeAddress(t), storeAddress, endpoint))
		r.start(t)
		defer r.kill(t)
		s.replicas = append(s.replicas, r)
	}
	troubles := []func(r *fixedReplica){
		func(r *fixedReplica) {
			r.kill(t)
			r.start(t)
		},
		func(r *fixedReplica) { // on the replica that was just started
			if !r.process.end(syscall.SIGUSR2) {
				t.Fatalf("the upgrade failed:\n%s", r.process.output(t))
			}
		},
		func(*fixedReplica) {
			stopService()
			stopService = s.listen(endpoint)
		},
		func(*fixedReplica) {
			store.end(syscall.SIGKILL)
			store = startStore()
		},
	}

	var next atomic.Int64
	forEachOrder := func(group *sync.WaitGroup, do func(n int)) {
		next.Store(0)
		for range clients {
			group.Go(func() {
				for n := int(next.Add(1)) - 1; n < count && !t.Failed(); n = int(next.Add(1)) - 1 {
					do(n)
				}
			})
		}
	}
	var group sync.WaitGroup
	defer func() {
		group.Wait()
		stopService()
		s.workers.Wait()
	}()
	firstHeaders := []string{"X-Patient: yes", "Prefer: wait=1", "Prefer: respond-async", "Gw-Timeout: 10ms"}
	firsts, repeats := make([]string, count), make([]string, count)
	forEachOrder(&group, func(n int) { firsts[n] = s.place(fmt.Sprint("k", n), firstHeaders[n%len(firstHeaders)]) })
	done := 0
	for ; (done+1)*ordersPerTrouble < count; done++ {
		eventually(t, "more orders", func() bool { return int(next.Load()) >= (done+1)*ordersPerTrouble || t.Failed() })
		troubles[done%len(troubles)](s.replicas[done/len(troubles)%len(s.replicas)])
	}
	group.Wait()
	s.workers.Wait()
	forEachOrder(&group, func(n int) { repeats[n] = s.place(fmt.Sprint("k", n), "X-Patient: yes") })
	group.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	neverRan, lateResults := 0, 0
	for n := range count {
		key := fmt.Sprint("k", n)
		want := s.results[key]
		if s.runs[key] == 0 {
			want = "unknown" // its replica or its endpoint stopped just as it was to be sent
			neverRan++
		} else if firsts[n] == "unknown" {
			lateResults++
		}
		if s.runs[key] > 1 || repeats[n] != want || firsts[n] != want && firsts[n] != "unknown" {
			t.Errorf("%s ran %d times and gave %q, then %q; want %q", key, s.runs[key], firsts[n], repeats[n], want)
		}
	}
	t.Logf("%d orders through %d restarts: %d finished, of which %d gave a 502 before their result; %d gave a 502 and never ran", count, done, len(s.results), lateResults, neverRan)
	if neverRan > count/10 {
		t.Errorf("%d orders never ran", neverRan)
	}
}
