package upstream

import (
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
)

func hedged(after time.Duration) config.Pool { return config.Pool{Retry: config.Retry{Hedge: after}} }

func (r *running) hedgesAndFailures() (hedges, failures uint64) {
	for _, e := range r.state().Endpoints {
		hedges, failures = hedges+e.Hedges, failures+e.Failures
	}
	return hedges, failures
}

func TestHedgeCancelsTheLoserAndDoesNotBlameIt(t *testing.T) {
	for scheme, serve := range map[string]func(*testing.T, http.HandlerFunc) *server{"http://": serve, "h2c://": serveH2C} {
		for _, loser := range []int64{1, 2} {
			var calls atomic.Int64
			both, cancelled := make(chan struct{}), make(chan struct{})
			handle := func(w http.ResponseWriter, r *http.Request) {
				n := calls.Add(1)
				if n == 2 {
					close(both)
				}
				<-both
				if n == loser {
					stall(w, r)
					close(cancelled)
					return
				}
				_, _ = io.WriteString(w, "won")
			}
			p := start(t, hedged(20*ms), scheme+serve(t, handle).addr, scheme+serve(t, handle).addr)
			same(t, "attempts", p.ask("GET").is(t, 200, "won").Attempts, 2)
			<-cancelled
			hedges, failures := p.hedgesAndFailures()
			same(t, "hedges", hedges, 1)
			same(t, "failures", failures, 0)
		}
	}
}

func TestFailedHedgeLeavesTheFirstAttemptAlone(t *testing.T) {
	for _, fail := range []http.HandlerFunc{reset, respond(500, "no")} {
		var calls atomic.Int64
		var p atomic.Pointer[running]
		handle := func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) > 1 {
				fail(w, r)
				return
			}
			eventually(t, "the hedge fails", func() bool {
				_, failures := p.Load().hedgesAndFailures()
				return failures > 0
			})
			_, _ = io.WriteString(w, "first")
		}
		p.Store(start(t, hedged(200*ms), serve(t, handle).addr, serve(t, handle).addr))
		p.Load().ask("GET").is(t, 200, "first")
	}
}

func TestHedgeSparesWhatIsUnsafeAndKeepsToTheBudget(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { time.Sleep(100 * ms) }
	p := start(t, hedged(ms), serve(t, slow).addr, serve(t, slow).addr)
	same(t, "attempts of a POST", p.ask("POST").is(t, 200, "").Attempts, 1)

	began := time.Now()
	var commands sync.WaitGroup
	for range 100 {
		commands.Go(func() { same(t, "status", p.ask("GET").status, 200) })
	}
	commands.Wait()
	hedges, _ := p.hedgesAndFailures()
	if most := 21 + 10 + uint64(10*time.Since(began).Seconds()) + 1; hedges == 0 || hedges > most {
		t.Errorf("%d hedges, want 1 to %d", hedges, most)
	}
}

func TestHedgesThatRaceTheResponseMixNothingUp(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }
	cfg := hedged(100 * time.Microsecond)
	cfg.Retry.Budget = 1
	p := start(t, cfg, serve(t, echo).addr, "h2c://"+serveH2C(t, echo).addr)
	var callers sync.WaitGroup
	for _, path := range []string{"/a", "/b", "/c", "/d"} {
		callers.Go(func() {
			transaction := newTrip("GET")
			request, own := transaction.Request, transaction.Task
			request.Target = []byte(path)
			for range 200 {
				transaction.Reset()
				transaction.Request, transaction.Task, transaction.Silence = request, own, time.Minute
				if r := p.do(transaction); r.err != nil || r.body != path {
					t.Errorf("%s got %q, %v", path, r.body, r.err)
				}
			}
		})
	}
	callers.Wait()
}

func TestWriteIsNeverHedged(t *testing.T) {
	slow := func(http.ResponseWriter, *http.Request) { <-time.After(20 * ms) }
	cfg := hedged(time.Microsecond)
	cfg.Retry.NonIdempotent = true
	p := start(t, cfg, serve(t, slow).addr, serve(t, slow).addr)
	for _, method := range []string{"PUT", "DELETE", "POST"} {
		same(t, "attempts of "+method, p.ask(method).is(t, 200, "").Attempts, 1)
	}
}
