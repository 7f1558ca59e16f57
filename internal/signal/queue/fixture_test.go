package queue

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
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

// request is what a receiver saw of a Batch.
type request struct {
	origin, body string
	key          string
	numbers      []int
	at, deadline time.Duration
	cancelled    func() bool
}

// hang is a receiver that never answers.
func (r request) hang() Answer {
	for left := r.deadline - r.at; left > 0 && !r.cancelled(); left -= wire.Tick {
		time.Sleep(min(left, wire.Tick))
	}
	return Answer{Err: wire.ErrTimeout}
}

func always(status int) func(request) Answer {
	return func(request) Answer { return Answer{Status: status} }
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

func start(t *testing.T, cfg config.Signal, answer func(request) Answer) *fixture {
	f := &fixture{t: t}
	f.Queue = New("events", f.settingsFor(cfg, answer), zerolog.Nop(), nil)
	t.Cleanup(func() { f.closeWithin(0) })
	return f
}

func (f *fixture) settingsFor(cfg config.Signal, answer func(request) Answer) Settings {
	cfg.Ack = cmp.Or(cfg.Ack, "queued")
	if cfg.Ack == "queued" && cfg.RetryOn == nil {
		cfg.RetryOn, cfg.SplitOn = []int{429, 503}, []int{400, 413, 422} // so that 500 is a final answer
	}
	setDefaults(&cfg)
	return Settings{Signal: cfg, Send: func(b *Batch) Answer {
		r := request{origin: b.Origin, key: string(b.IdempotencyKey[:]), body: string(b.Body), at: f.now(), deadline: b.Deadline.Sub(f.epoch), cancelled: b.Cancelled}
		array := r.body
		if array[0] != '[' {
			array = "[" + array + "]"
		}
		var signals []struct{ N int }
		_ = json.Unmarshal([]byte(array), &signals) // tests of other formats read the body
		for _, s := range signals {
			r.numbers = append(r.numbers, s.N)
		}
		a := answer(r)
		f.seenMu.Lock()
		defer f.seenMu.Unlock()
		f.seen = append(f.seen, r)
		if a.Status/100 == 2 {
			f.took = append(f.took, r.numbers...)
		}
		return a
	}}
}

func setDefaults(signal *config.Signal) {
	cfg := config.Config{Routes: []config.Route{{Signal: signal}}}
	cfg.SetDefaults()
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

// after lets time pass and returns the requests answered meanwhile.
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
		f.t.Errorf("the receiver took %v, want %v", f.took, ns)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// Submit is the three steps of a request to one route.
func (o *Queue) Submit(s *Submission) error {
	r, err := o.Reserve(s)
	if err != nil {
		return err
	}
	return r.Commit(s).Wait()
}
