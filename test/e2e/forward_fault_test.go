package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

const childEnv = "GW_TEST_ENDPOINT"

// With lifeChildEnv set, the test binary is an endpoint. It prints its address,
// then the body of each POST before it responds, and breaks as stdin tells it.
func init() {
	if os.Getenv(childEnv) == "" {
		return
	}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(ln.Addr())
	resetting := make(chan struct{})
	server := http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); len(body) > 0 {
			fmt.Println(string(body))
		}
		select {
		case <-resetting:
			conn, _, _ := http.NewResponseController(w).Hijack()
			_ = conn.(*net.TCPConn).SetLinger(0)
			_ = conn.Close()
		default:
		}
	})}
	go func() { _ = server.Serve(ln) }()
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		switch orders.Text() {
		case "reset":
			close(resetting)
		case "exhaust":
			_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: 3})
			server.SetKeepAlivesEnabled(false)
		}
	}
	os.Exit(0)
}

type child struct {
	*exec.Cmd
	address string
	orders  io.Writer
	// end kills it and returns the POSTs that it ran.
	end func() []string
}

func spawnChild(t *testing.T) *child {
	self, err := os.Executable()
	gwtest.Must(t, err)
	c := &child{Cmd: exec.Command(self)}
	c.Env = append(os.Environ(), childEnv+"=1")
	c.orders, err = c.StdinPipe()
	gwtest.Must(t, err)
	out, err := c.StdoutPipe()
	gwtest.Must(t, err)
	gwtest.Must(t, c.Start())
	lines := bufio.NewScanner(out)
	lines.Scan()
	c.address = lines.Text()
	var (
		ran     []string
		reading sync.WaitGroup
	)
	reading.Go(func() {
		for lines.Scan() {
			ran = append(ran, lines.Text())
		}
	})
	c.end = sync.OnceValue(func() []string {
		_ = c.Process.Kill()
		reading.Wait()
		_ = c.Wait()
		return ran
	})
	t.Cleanup(func() { c.end() })
	return c
}

func (c *child) order(what string) error {
	_, err := fmt.Fprintln(c.orders, what)
	return err
}

func TestEndpointBreaksUnderLoad(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]func(*child) error{
		"killed":             func(c *child) error { return c.Process.Kill() },
		"stalls":             func(c *child) error { return c.Process.Signal(syscall.SIGSTOP) },
		"resets":             func(c *child) error { return c.order("reset") },
		"out of descriptors": func(c *child) error { return c.order("exhaust") },
	} {
		t.Run(name, func(t *testing.T) { breakEndpoint(t, fault) })
	}
}

func breakEndpoint(t *testing.T, fault func(*child) error) {
	const clients = 8
	healthy, victim := spawnChild(t), spawnChild(t)
	// Round robin keeps commands coming to the victim until it is ejected.
	g, c := gwtest.Startf(t, gwtest.PoolConfig, healthy.address+", "+victim.address, "balance: round_robin, retry: {attempt_timeout: 1500ms}, ejection: {time: 30s}")
	var (
		mu       sync.Mutex
		statuses = map[string]int{}
	)
	done, stop := gwtest.Load(t, clients, func(n int64) {
		if n%3 == 0 {
			c.Want(200, "GET /", "") // safe to repeat, so it never fails
			return
		}
		id := strconv.FormatInt(n, 10)
		status := c.Do("POST /", id).StatusCode
		mu.Lock()
		defer mu.Unlock()
		statuses[id] = status
	})
	gwtest.Await(t, "load", func() bool { return done.Load() > 100 })
	gwtest.Must(t, fault(victim))
	label := `endpoint="` + victim.address + `"`
	g.AwaitMetric(1, "gw_endpoint_ejections_total", label)
	ejectedAt := done.Load()
	gwtest.Await(t, "load after the ejection", func() bool { return done.Load() > ejectedAt+100 })
	stop()
	g.AwaitMetric(0, "gw_endpoint_inflight")
	g.AwaitMetric(0, "gw_commands_inflight")

	runs := map[string]int{}
	for _, id := range healthy.end() {
		runs[id]++
		gwtest.Equal(t, "status from the healthy endpoint", statuses[id], 200)
	}
	for _, id := range victim.end() {
		runs[id]++
	}
	failed := 0
	for id, status := range statuses {
		switch {
		case status == 200 && runs[id] == 1:
		case (status == 502 || status == 504) && runs[id] <= 1:
			failed++
		default:
			t.Errorf("POST %s got %d and ran %d times", id, status, runs[id])
		}
	}
	if sent := g.Metric("gw_endpoint_failures_total", label); float64(failed) > min(sent, 4*clients) {
		t.Errorf("%d POSTs failed, and %v attempts on the broken endpoint", failed, sent)
	}
}
