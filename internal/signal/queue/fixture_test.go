package queue

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/sink"
)

const ms = time.Millisecond

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, overrides it
	goleak.VerifyTestMain(m)
}

// bubble runs test on a fake clock. Receipts hold channels, which must not cross its edge.
func bubble(t *testing.T, test func(*testing.T)) {
	forgetReceipts()
	defer forgetReceipts()
	synctest.Test(t, test)
}

func forgetReceipts() { receipts = sync.Pool{New: receipts.New} }

// response is what a test's sink says to a batch. Its statuses are those of HTTP, for short.
type response struct {
	Status     int
	Body       []byte
	Err        error
	RetryAfter time.Duration
}

// testSink gives all signals of a batch the verdict of a response.
type testSink struct {
	cfg  *config.Signal
	send func(context.Context, *sink.Batch) response
}

func (testSink) Framing() int { return 1 }

func (s testSink) Send(ctx context.Context, b *sink.Batch, outcomes []sink.Outcome) time.Duration {
	a := s.send(ctx, b)
	if a.Status/100 == 2 {
		sink.Fill(outcomes, sink.Delivered, nil)
		return 0
	}
	verdict := sink.Refused
	switch retried, split := slices.Contains(s.cfg.RetryOn, a.Status), slices.Contains(s.cfg.SplitOn, a.Status); {
	case retried && split:
		verdict = sink.Suspect
	case retried, a.Status == 0:
		verdict = sink.Retry
	case split:
		verdict = sink.Split
	}
	sink.Fill(outcomes, verdict, &sink.Cause{Code: a.Status, Text: string(a.Body), Err: a.Err, TooLarge: a.Status == 413})
	return a.RetryAfter
}

// bodyOf returns a lone signal as it is, and several as an array.
func bodyOf(b *sink.Batch) []byte {
	var parts [][]byte
	for _, s := range b.Signals {
		parts = append(parts, s.Data)
	}
	if len(parts) == 1 {
		return bytes.Clone(parts[0])
	}
	return fmt.Appendf(nil, "[%s]", bytes.Join(parts, []byte(",")))
}

// request is what a sink saw of a batch.
type request struct {
	origin, body string
	key          string
	lane         int
	numbers      []int
	at, deadline time.Duration
	cancelled    <-chan struct{}
}

// hang is a receiver that never responds.
func (r request) hang() response {
	select {
	case <-r.cancelled:
	case <-time.After(r.deadline - r.at):
	}
	return response{Err: wire.ErrTimeout}
}

func always(status int) func(request) response {
	return func(request) response { return response{Status: status} }
}

// fixture is a queue with a receiver of signals like {"n":1}.
type fixture struct {
	*Queue
	t *testing.T

	seenMu sync.Mutex
	seen   []request
	took   []int
	told   []string // the reasons of the drops
}

func start(t *testing.T, cfg config.Signal, respond func(request) response) *fixture {
	f := &fixture{t: t}
	f.Queue = New("events", f.settingsFor(cfg, respond), zerolog.Nop(), nil)
	t.Cleanup(func() { f.closeWithin(0) })
	return f
}

func (f *fixture) settingsFor(cfg config.Signal, respond func(request) response) Settings {
	cfg.Ack = cmp.Or(cfg.Ack, "queued")
	if cfg.Ack == "queued" && cfg.RetryOn == nil {
		cfg.RetryOn, cfg.SplitOn = []int{429, 503}, []int{400, 413, 422} // so that 500 is a final response
	}
	if cfg.RetryOn == nil {
		cfg.RetryOn = []int{429, 500, 503}
	}
	setDefaults(&cfg)
	return Settings{Signal: cfg, Sink: testSink{&cfg, func(ctx context.Context, b *sink.Batch) response {
		r := request{origin: b.Origin, lane: b.Lane, body: string(bodyOf(b)), at: f.now(), deadline: b.Deadline.Sub(f.epoch)}
		r.cancelled = ctx.Done()
		r.key = fmt.Sprint(b.Signals[0].Serial, b.Signals[len(b.Signals)-1].Serial)
		array := r.body
		if array[0] != '[' {
			array = "[" + array + "]"
		}
		var signals []struct{ N int }
		_ = json.Unmarshal([]byte(array), &signals) // some tests send other bytes
		for _, s := range signals {
			r.numbers = append(r.numbers, s.N)
		}
		a := respond(r)
		f.seenMu.Lock()
		defer f.seenMu.Unlock()
		f.seen = append(f.seen, r)
		if a.Status/100 == 2 {
			f.took = append(f.took, r.numbers...)
		}
		return a
	}}}
}

func setDefaults(signal *config.Signal) {
	cfg := config.Config{Routes: []config.Route{{Signal: signal}}}
	cfg.SetDefaults()
	signal.MaxBatchBytes = cmp.Or(signal.MaxBatchBytes, new(config.Sink).BatchBytes())
}

func numbers(from, to int) (ns []int) {
	for n := from; n < to; n++ {
		ns = append(ns, n)
	}
	return ns
}

func (f *fixture) try(s Submission, ns ...int) error {
	for _, n := range ns {
		s.Signals = append(s.Signals, fmt.Appendf(nil, `{"n":%d}`, n))
	}
	s.Now = time.Now()
	return f.Submit(&s)
}

func (f *fixture) send(s Submission, ns ...int) {
	f.t.Helper()
	if err := f.try(s, ns...); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) closeWithin(d time.Duration) uint64 {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return f.Close(ctx)
}

// after lets time pass and returns the requests that ended meanwhile.
func (f *fixture) after(d time.Duration) []request {
	time.Sleep(d)
	synctest.Wait()
	f.seenMu.Lock()
	defer f.seenMu.Unlock()
	seen := f.seen
	f.seen = nil
	return seen
}

func (f *fixture) wantTook(ns ...int) {
	f.t.Helper()
	f.seenMu.Lock()
	defer f.seenMu.Unlock()
	if !slices.Equal(f.took, ns) {
		same := 0
		for same < min(len(f.took), len(ns)) && f.took[same] == ns[same] {
			same++
		}
		f.t.Errorf("after %d signals the sink took %.100s, want %.100s", same, fmt.Sprint(f.took[same:]), fmt.Sprint(ns[same:]))
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func atMost[T cmp.Ordered](t *testing.T, what string, got, most T) {
	t.Helper()
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

func atLeast[T cmp.Ordered](t *testing.T, what string, got, least T) {
	t.Helper()
	if got < least {
		t.Errorf("%s: got %v, want at least %v", what, got, least)
	}
}

func wantPart(t *testing.T, what, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%s: got %q, want %q in it", what, got, part)
	}
}

// Submit is the three steps of a request to one route.
func (q *Queue) Submit(s *Submission) error {
	r, err := q.Reserve(s)
	if err != nil {
		return err
	}
	return r.Commit(s).Wait()
}

var takesAll = testSink{send: func(context.Context, *sink.Batch) response { return response{Status: 204} }}

// closedIf stands for a client that has left, or that stays.
func closedIf(left bool) <-chan struct{} {
	c := make(chan struct{})
	if left {
		close(c)
	}
	return c
}
