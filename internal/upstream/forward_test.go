package upstream

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/retry"
)

var policies = []string{"p2c", "p2c_classic", "min_fail_count", "round_robin", "hash"}

func TestUnsentCommandFindsTheOneLiveEndpointWithNoWait(t *testing.T) {
	for _, policy := range policies {
		live := serve(t, respond(200, "ok"))
		rules := config.Retry{Attempts: 1, Backoff: time.Hour, MaxBackoff: time.Hour}
		p := start(t, config.Pool{Balance: policy, Retry: rules}, append(dead(t, 40), live.addr)...)
		for key := range 20 {
			transaction := newTrip("POST")
			transaction.Key = uint64(key)
			same(t, "endpoint", p.do(transaction).is(t, 200, "ok").Endpoint, live.addr)
		}
		same(t, policy+": commands run", live.calls.Load(), 20)
	}
}

func TestUnreachablePoolSendsNothingAndGivesUp(t *testing.T) {
	for endpoints, attempts := range map[int]int{1: 3, 2: 3, 5: 5} {
		r := start(t, config.Pool{}, dead(t, endpoints)...).ask("POST")
		if r.err == nil || r.MayHaveRun || r.Attempts != attempts || len(r.Request.Host) != 0 {
			t.Errorf("%d endpoints: %v, may have run %v, %d attempts, host %q", endpoints, r.err, r.MayHaveRun, r.Attempts, r.Request.Host)
		}
	}
	p := start(t, config.Pool{Ejection: config.Ejection{Failures: 1, Time: time.Hour}}, dead(t, maxSweep+8)...)
	same(t, "attempts while all are in", p.ask("GET").Attempts, maxSweep+8)
	same(t, "attempts once all are ejected", p.ask("GET").Attempts, maxSweep)
}

func TestSentCommandGoesAgainOnlyIfSafe(t *testing.T) {
	piece := func() *upload { return &upload{pieces: []string{"x"}, end: io.EOF} }
	for name, tc := range map[string]struct {
		transaction *Transaction
		rules       config.Retry
		runs        int64
	}{
		"POST":               {newTrip("POST"), config.Retry{}, 1},
		"POST until call":    {newTrip("POST"), config.Retry{UntilCall: true}, 1},
		"POST opted in":      {newTrip("POST"), config.Retry{NonIdempotent: true}, 3},
		"GET":                {newTrip("GET"), config.Retry{}, 3},
		"GET with 1 attempt": {newTrip("GET"), config.Retry{Attempts: 1}, 1},
		"PUT streamed":       {uploading("PUT", piece()), config.Retry{}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			readThenReset := func(w http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body); reset(w, r) }
			a, b := serve(t, readThenReset), serve(t, readThenReset)
			start(t, config.Pool{Retry: tc.rules}, a.addr, b.addr).do(tc.transaction).fails(t, true)
			same(t, "runs", a.calls.Load()+b.calls.Load(), tc.runs)
			same(t, "both endpoints tried", a.calls.Load()*b.calls.Load() > 0, tc.runs > 1)
		})
	}
}

func TestChosenStatusesAreRetriedAndTheLastResponsePassesUnchanged(t *testing.T) {
	busy := serve(t, respond(503, "busy"))
	p := start(t, config.Pool{Retry: config.Retry{On: []int{503}}}, busy.addr)
	same(t, "GET attempts", p.ask("GET").is(t, 503, "busy").Attempts, 3)
	same(t, "POST attempts", p.ask("POST").is(t, 503, "busy").Attempts, 1)
	same(t, "streamed attempts", p.do(uploading("PUT", &upload{end: io.EOF})).is(t, 503, "busy").Attempts, 1)
	e := p.endpoint(busy.addr)
	same(t, "attempts, failures, retries", [3]uint64{e.Attempts, e.Failures, e.Retries}, [3]uint64{5, 5, 2})
	same(t, "attempts by default", start(t, config.Pool{}, busy.addr).ask("GET").is(t, 503, "busy").Attempts, 1)
}

func TestBudgetBoundsRetriesOfSentCommands(t *testing.T) {
	busy := serve(t, respond(503, "busy"))
	p := start(t, config.Pool{Retry: config.Retry{On: []int{503}, Backoff: 1}}, busy.addr)
	began := time.Now()
	for range 200 {
		p.ask("GET").is(t, 503, "busy")
	}
	most := 40 + retry.Floor + int64(time.Since(began).Seconds()*retry.Floor)
	if retries := busy.calls.Load() - 200; retries < 40 || retries > most || p.state().RetriesDenied == 0 {
		t.Errorf("%d retries, want 40 to %d; %d denied", retries, most, p.state().RetriesDenied)
	}
}

func TestRetryEverythingGoesOnUntilSuccessOrCall(t *testing.T) {
	var n atomic.Int64
	flaky := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if turn := n.Add(1); turn <= 30 {
			[]http.HandlerFunc{reset, respond(404, ""), respond(500, "")}[turn%3](w, r)
		}
	})
	s := prepare(t, config.Pool{Retry: config.Retry{MaxBackoff: ms}}, flaky.addr)
	s.RetryEverything()
	same(t, "attempts", run(t, s).ask("POST").is(t, 200, "").Attempts, 31)

	s = prepare(t, config.Pool{Transport: config.Transport{Call: 300 * ms}}, dead(t, 1)...)
	s.RetryEverything()
	if r := run(t, s).ask("POST").fails(t, false); r.Attempts > 10 {
		t.Errorf("%d attempts, so they did not back off", r.Attempts)
	}
}

func TestAttemptTimeoutLeavesAStalledEndpoint(t *testing.T) {
	stalled, live := serve(t, stall), serve(t, respond(200, "ok"))
	p := start(t, config.Pool{Balance: "round_robin", Retry: config.Retry{AttemptTimeout: 200 * ms}}, stalled.addr, live.addr)
	p.ask("GET").is(t, 200, "ok")
	p.ask("GET").is(t, 200, "ok")
	if e := p.endpoint(stalled.addr); e.Failures == 0 {
		t.Errorf("the stall is no failure: %+v", e)
	}
}

func TestOnlyTheEndpointsOwnFaultsCountAgainstIt(t *testing.T) {
	hasty, gone := newTrip("GET"), newTrip("GET")
	hasty.Timeout = 20 * ms
	gone.Task.Abort(task.ClientLeft)
	for name, tc := range map[string]struct {
		transaction *Transaction
		call        time.Duration
		want        error
		failures    uint64
	}{
		"call":          {newTrip("GET"), 100 * ms, wire.ErrTimeout, 1},
		"short timeout": {hasty, time.Minute, wire.ErrTimeout, 0},
		"client left":   {gone, time.Minute, task.ClientLeft, 0},
		"bad upload":    {uploading("PUT", &upload{pieces: []string{"x"}, end: io.ErrUnexpectedEOF}), time.Minute, wire.ErrUpload, 0},
	} {
		stalled := serve(t, stall)
		p := start(t, config.Pool{Transport: config.Transport{Call: tc.call}}, stalled.addr)
		if r := p.do(tc.transaction); !errors.Is(r.err, tc.want) || r.Attempts != 1 {
			t.Errorf("%s: %v after %d attempts", name, r.err, r.Attempts)
		}
		same(t, name+": failures", p.endpoint(stalled.addr).Failures, tc.failures)
	}
}

func TestBackoffEndsWhenTheClientLeaves(t *testing.T) {
	transaction := newTrip("GET")
	p := start(t, config.Pool{Retry: config.Retry{Backoff: time.Minute, MaxBackoff: time.Minute}}, dead(t, 1)...)
	ended := make(chan result, 1)
	go func() { ended <- p.do(transaction) }()
	eventually(t, "the backoff begins", func() bool { return p.state().Endpoints[0].Retries == 1 })
	transaction.Task.Abort(task.ClientLeft)
	if r := <-ended; !errors.Is(r.err, task.ClientLeft) || r.Attempts != 1 {
		t.Errorf("%v after %d attempts", r.err, r.Attempts)
	}
}

func TestUploadTimeIsNeitherCallTimeNorLatency(t *testing.T) {
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.ReadAll(r.Body) })
	p := start(t, config.Pool{Transport: config.Transport{Call: 300 * ms}}, s.addr)
	p.do(uploading("POST", &upload{pieces: []string{"a", "b"}, pause: 250 * ms, end: io.EOF})).is(t, 200, "")
	if latency := p.endpoint(s.addr).Latency; latency <= 0 || latency > 0.3 {
		t.Errorf("latency is %vs", latency)
	}
}

func TestStreamOutlastsCallButNotSilenceOrTimeout(t *testing.T) {
	late := serve(t, func(http.ResponseWriter, *http.Request) { time.Sleep(100 * ms) })
	cfg := config.Pool{Transport: config.Transport{Call: 20 * ms}}
	stream := func(silence, timeout time.Duration) *Transaction {
		transaction := newTrip("POST")
		transaction.Unbounded, transaction.Silence, transaction.Timeout = true, silence, timeout
		return transaction
	}
	start(t, cfg, late.addr).do(stream(time.Minute, 0)).is(t, 200, "")
	start(t, cfg, late.addr).do(stream(time.Minute, time.Minute)).is(t, 200, "")
	p := start(t, cfg, serve(t, stall).addr)
	same(t, "silence", p.do(stream(50*ms, 0)).err, wire.ErrTimeout)
	same(t, "timeout", p.do(stream(time.Hour, 50*ms)).err, wire.ErrTimeout)
}

func TestFullWaitingRoomShedsLoad(t *testing.T) {
	release := make(chan struct{})
	s := serve(t, func(http.ResponseWriter, *http.Request) { <-release })
	p := start(t, config.Pool{Retry: config.Retry{UntilCall: true}, Transport: config.Transport{PoolSize: 1, PoolWaiters: 1}}, s.addr)
	var wg sync.WaitGroup
	for range 2 {
		wg.Go(func() { same(t, "status", p.ask("GET").status, 200) })
	}
	eventually(t, "one waits", func() bool { return p.waitRoom.Load() == 0 })
	r := p.ask("GET")
	close(release)
	wg.Wait()
	if !errors.Is(r.fails(t, false).err, wire.ErrBusy) {
		t.Errorf("got %v, want %v", r.err, wire.ErrBusy)
	}
	same(t, "failures", p.endpoint(s.addr).Failures, 0)
}

func TestErrorResponsesEjectWithOneLogLineAndATrialReadmits(t *testing.T) {
	var code atomic.Int64
	code.Store(500)
	sick := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) })
	cfg := config.Pool{Balance: "round_robin", Ejection: config.Ejection{Failures: 2, Time: 300 * ms, SlowStart: ms}}
	p := start(t, cfg, sick.addr, serve(t, respond(200, "")).addr)
	for range 4 {
		p.ask("POST")
	}
	e := p.endpoint(sick.addr)
	same(t, "state and health", e.State+" "+e.Health, "ejected DEGRADED")
	same(t, "log lines", p.logged(`"state":"ejected","cause":"error responses in a row: 2; out for 300ms; last failure: responded with 500"`), 1)
	code.Store(200)
	eventually(t, "readmitted", func() bool { p.ask("POST"); return p.endpoint(sick.addr).State == status.Active })
}

func TestCutBodyCountsAgainstTheEndpoint(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "10")
		_, _ = io.WriteString(w, "half")
	})
	p := start(t, config.Pool{}, s.addr)
	p.ask("GET").fails(t, true)
	e := p.endpoint(s.addr)
	same(t, "fail count", e.FailCount, 1)
	same(t, "health", e.Health, "DEGRADED")
}

func TestWeightsAndKeysReachThePicker(t *testing.T) {
	a, b := serve(t, respond(200, "")), serve(t, respond(200, ""))
	p := start(t, config.Pool{Balance: "round_robin", Endpoints: []config.Endpoint{{Address: a.addr, Weight: 3}}}, b.addr)
	for range 40 {
		p.ask("GET")
	}
	same(t, "the heavy endpoint's share", a.calls.Load(), 30)

	p.Apply(prepare(t, config.Pool{Balance: "hash"}, a.addr, b.addr))
	owners, seen := map[uint64]string{}, map[string]bool{}
	for i := range uint64(120) {
		transaction := newTrip("GET")
		transaction.Key = i % 40 * 0x9e3779b97f4a7c15
		if p.do(transaction); i >= 40 {
			same(t, "owner", transaction.Endpoint, owners[transaction.Key])
		}
		owners[transaction.Key], seen[transaction.Endpoint] = transaction.Endpoint, true
	}
	same(t, "endpoints with keys", len(seen), 2)
}
