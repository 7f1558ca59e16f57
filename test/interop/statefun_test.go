package interop

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// startFunctions runs two instances behind one name, and gw in front of them.
func startFunctions(t *testing.T, attemptTimeout string) (g *gateway, first, second instance) {
	t.Helper()
	first = startInstance(t, "127.0.0.1:0")
	_, port, err := net.SplitHostPort(first.address)
	gwtest.Must(t, err)
	second = startInstance(t, "127.0.0.2:"+port)
	module := gwtest.File(t, "module.yaml", `
kind: io.statefun.endpoints.v2/http
spec:
  functions: shop/*
  urlPathTemplate: http://functions.test:`+port+`/functions/{function.name}
  transport: {call: 30 sec}
`)
	g = startGateway(t, fmt.Sprintf(`
routes:
  - path: /statefun
    statefun: {module: %q, attempt_timeout: %s, discovery: {resolver: %q}}
`, module, attemptTimeout, serveName(t, "functions.test", "127.0.0.1", "127.0.0.2")))
	g.until(t, "both instances to join", func() bool { return g.endpoint(t, second.address).State != "" })
	return g, first, second
}

func invoke(client *http.Client, url string, message []byte) (response, error) {
	return call(client, http.MethodPost, url, typed("application/octet-stream"), bytes.NewReader(message))
}

func TestFunctionsRespondAsTheyDoDirectly(t *testing.T) {
	g, first, _ := startFunctions(t, "30s")
	client, base := g.client(t, http1)
	large := strings.Repeat("0123456789abcdef", 1<<18)
	for name, c := range map[string]struct {
		function string
		batch    [][]byte
		holds    string
	}{
		"no state":      {"greet", [][]byte{invocation("Ada")}, "hello Ada"},
		"4 MiB":         {"greet", [][]byte{invocation(large)}, "hello " + large},
		"empty batch":   {"greet", nil, string(field(100))},
		"missing state": {"count", [][]byte{invocation("x")}, "io.statefun.types/int"},
		"state":         {"count", [][]byte{visitsSoFar(41), invocation("x")}, "visit 42 of a."},
		"batch":         {"count", [][]byte{visitsSoFar(7), invocation("x"), invocation("y"), invocation("z")}, "visit 10 of a."},
	} {
		t.Run(name, func(t *testing.T) {
			message := toFunction(c.function, "a", c.batch...)
			want, err := invoke(client, "http://"+first.address+"/functions/"+c.function, message)
			gwtest.Must(t, err)
			if want.Status != http.StatusOK || !strings.Contains(want.Body, c.holds) {
				t.Fatalf("directly: %d %.200q, want %.200q in it", want.Status, want.Body, c.holds)
			}
			got, err := invoke(client, base+"/statefun", message)
			gwtest.Must(t, err)
			if got.Status != want.Status || got.Body != want.Body || got.Header.Get("Content-Type") != want.Header.Get("Content-Type") {
				t.Errorf("got %d %v %.200q\nwant %d %v %.200q", got.Status, got.Header, got.Body, want.Status, want.Header, want.Body)
			}
		})
	}
}

// callAround keeps 32 clients busy before, during and after event. Each call
// must get its own response.
func callAround(t *testing.T, g *gateway, event func()) {
	t.Helper()
	client, base := g.client(t, http1)
	var responded atomic.Int64
	var stop atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop.Store(true)
	for id := range 32 {
		clients.Go(func() {
			for n := 1; !stop.Load(); n++ {
				got, err := invoke(client, base+"/statefun", toFunction("count", fmt.Sprint(id), visitsSoFar(n), invocation("x")))
				if want := fmt.Sprintf("visit %d of %d.", n+1, id); err != nil || got.Status != http.StatusOK || !strings.Contains(got.Body, want) {
					t.Errorf("got %d %q, %v; want %q", got.Status, got.Body, err, want)
					return
				}
				responded.Add(1)
			}
		})
	}
	event()
	enough := responded.Load() + 2000
	eventually(t, "2000 more responses", func() bool { return t.Failed() || responded.Load() >= enough })
}

func TestKillingAnInstanceFailsNoCall(t *testing.T) {
	g, _, victim := startFunctions(t, "30s")
	callAround(t, g, func() {
		g.until(t, "the instance to be busy", func() bool {
			e := g.endpoint(t, victim.address)
			return e.Attempts >= 200 && e.Inflight >= 4
		})
		victim.end(syscall.SIGKILL)
	})
	if e := g.endpoint(t, victim.address); e.Retries == 0 {
		t.Errorf("no call went again: %+v", e)
	}
}

func TestAnInstanceThatStallsFailsNoCall(t *testing.T) {
	g, _, victim := startFunctions(t, "500ms")
	// The kernel still takes its connections and their bytes.
	gwtest.Must(t, victim.cmd.Process.Signal(syscall.SIGSTOP))
	callAround(t, g, func() {
		g.until(t, "a call to leave the stalled instance", func() bool { return g.endpoint(t, victim.address).Retries > 0 })
	})
}
