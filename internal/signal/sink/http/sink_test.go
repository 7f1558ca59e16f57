package httpsink_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/gwtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const roundRobin = `
pools: {sink: {endpoints: [%s, %s], balance: round_robin}}
routes: [{name: events, path: /signals, pool: sink, signal: {%s}}]`

func TestOnlyARedirectThatKeepsTheBodyAndTheEndpointIsFollowed(t *testing.T) {
	for _, tc := range []struct {
		status    int
		location  string
		delivered float64
	}{
		{308, "/in/?a=1", 1}, {307, "in/?a=1", 1}, {308, "http://HOST/in/?a=1", 1},
		{302, "/in/?a=1", 0}, {308, "http://elsewhere.test/in/?a=1", 0}, {307, "", 0}, {307, "again/", 0},
	} {
		t.Run(fmt.Sprint(tc.status, tc.location), func(t *testing.T) {
			sink := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); r.RequestURI != "/in/?a=1" || string(body) != "{}" {
					w.Header().Set("Location", strings.Replace(tc.location, "HOST", r.Host, 1))
					w.WriteHeader(tc.status)
				}
			})
			g, c := gwtest.Startf(t, gwtest.SignalConfig, sink, "ack: queued")
			c.Want(202, "POST /signals", "{}")
			gwtest.AwaitSignalCounts(g, tc.delivered, 1-tc.delivered, 0)
		})
	}
}

func TestRetryAfterHoldsBackOnlyItsEndpoint(t *testing.T) {
	var requests atomic.Int64
	busy := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, c := gwtest.Startf(t, roundRobin, busy, gwtest.NewRecorder(t, 200).Address, "ack: delivered")
	for range 10 {
		c.Want(200, "POST /signals", "{}")
	}
	gwtest.Equal(t, "requests to the busy one", requests.Load(), 1)
}

func TestEndpointThatLeavesABatchWithoutAResponseGetsNoMore(t *testing.T) {
	frozen, well := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	defer frozen.Hold()()
	g, c := gwtest.Startf(t, roundRobin, frozen.Address, well.Address, "concurrency: 2, max_batch: 1, attempt_timeout: 1h")
	c.Want(202, "POST /signals", strings.Repeat("{}\n", 50))
	gwtest.AwaitSignalCounts(g, 49, 0, 1)
}

func TestFrozenEndpointHoldsUpOnlyItsOwnKeys(t *testing.T) {
	frozen, well := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	release := sync.OnceFunc(frozen.Hold())
	defer release()
	g, c := gwtest.Startf(t, roundRobin, frozen.Address, well.Address, "concurrency: 2, key: /user, attempt_timeout: 1h")
	for user := range 200 {
		c.Want(202, "POST /signals", fmt.Sprintf(`{"user":%d}`, user))
	}
	gwtest.Await(t, "the other keys", func() bool { return g.Metric("gw_signals_delivered_total") >= 30 })
	gwtest.Equal(t, "batches at the frozen one", len(frozen.Await(t, 1)), 1)
	release()
	gwtest.AwaitSignalCounts(g, 200, 0, 0)
}

func TestKeyKeepsItsEndpointUntilThatFails(t *testing.T) {
	for _, status := range []int64{500, 503} {
		sinks := []*gwtest.Recorder{gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)}
		_, c := gwtest.Startf(t, roundRobin, sinks[0].Address, sinks[1].Address, "ack: delivered, key: /user, retry_backoff: 1ms")
		for range 5 {
			c.Want(200, "POST /signals", `{"user":1}`)
		}
		owner := sinks[min(len(sinks[1].Requests()), 1)]
		gwtest.Equal(t, "requests to the owner", len(owner.Requests()), 5)
		owner.StatusCode.Store(status)
		c.Want(200, "POST /signals", `{"user":1}`)
	}
}

func TestStalledBatchGoesToAnotherEndpointWithItsKey(t *testing.T) {
	keys := make(chan [2]string, 100)
	var stalled atomic.Bool
	handler := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.ReadAll(r.Body)
		keys <- [2]string{r.Host, r.Header.Get("Idempotency-Key")}
		if !stalled.Swap(true) {
			<-r.Context().Done()
		}
	}
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.Upstream(t, handler)+", "+gwtest.Upstream(t, handler), "attempt_timeout: 500ms")
	c.Want(202, "POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	if first, second := <-keys, <-keys; first[0] == second[0] || first[1] != second[1] || first[1] == "" {
		t.Errorf("endpoints and keys: %q, %q", first, second)
	}
}

func TestCutBulkResponseCountsAsNone(t *testing.T) {
	var requests atomic.Int64
	sink := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.Header().Set("Content-Length", "100")
		}
		_, _ = io.WriteString(w, `{"errors":false}`)
	})
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink, "format: bulk")
	c.Want(202, "POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Equal(t, "requests", requests.Load(), 2)
}

func TestSinkOfArraysIsRememberedEvenWithABadSignal(t *testing.T) {
	var requests atomic.Int64
	sink := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		if body, _ := io.ReadAll(r.Body); body[0] != '[' || strings.Contains(string(body), "bad") {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	_, c := gwtest.Startf(t, gwtest.SignalConfig, sink, "ack: delivered")
	c.Want(502, "POST /signals", `{"bad":1}`)
	c.Want(200, "POST /signals", "{}")
	c.Want(200, "POST /signals", "{}")
	gwtest.Equal(t, "requests", requests.Load(), 5)
}

func TestListsOfStatusesTakeClasses(t *testing.T) {
	var requests atomic.Int64
	sink := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader([...]int{409, 499, 200}[requests.Add(1)-1])
	})
	_, c := gwtest.Startf(t, gwtest.SignalConfig, sink, "ack: delivered, retry_on: [4xx, 503]")
	c.Want(200, "POST /signals", "{}")
}

func TestBulkItemsThatAlwaysFailAreParked(t *testing.T) {
	sink := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var items []string
		for line := range strings.Lines(string(body)) {
			if code, found := strings.CutPrefix(line, `{"status":`); found {
				items = append(items, `{"create":{"status":`+code+"}")
			}
		}
		_, _ = fmt.Fprintf(w, `{"errors":true,"items":[%s]}`, strings.Join(items, ","))
	})
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink, "format: bulk, concurrency: 1, max_batch: 4, retry_backoff: 1ms")
	c.Want(202, "POST /signals", strings.Repeat(`{"status":403}{"status":201}`, 20))
	gwtest.AwaitSignalCounts(g, 20, 0, 20)
	gwtest.Await(t, "all to be parked", func() bool { return g.Metric("gw_signals_parked") == 20 })
}
