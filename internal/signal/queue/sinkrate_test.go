package queue

import (
	"bytes"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
)

func TestSlowSinkMeans429NotExpiry(t *testing.T) {
	for _, ack := range []string{"queued", "stored"} {
		for _, times := range []int{2, 10} {
			bubble(t, func(t *testing.T) {
				f := startStored(t, t.TempDir(), config.Signal{Ack: ack, Concurrency: 2, MaxBatch: 50, TTL: 2 * time.Second}, slow(100*ms))
				for range 100 { // the sink takes 100 signals in each round
					s := Submission{Now: time.Now(), Signals: bytes.Fields(bytes.Repeat([]byte("{} "), 100*times))}
					if err := f.Submit(&s); err != nil && (!errors.Is(err, ErrFull) || s.RetryAfter <= 0) {
						t.Fatalf("%v, Retry-After %v", err, s.RetryAfter)
					}
					f.after(100 * ms)
				}
				atLeast(t, "delivered", f.Status().Delivered, 9500)
				f.after(2 * time.Second)
				want(t, "dropped", total(f.Status().Dropped), 0)
			})
		}
	}
}

func TestSuddenLoadOnASinkThatIsSlowBySignalMeans429(t *testing.T) {
	for _, sink := range []struct{ workers, batch int }{{16, 8}, {8, 4}, {2, 4}} {
		loadSuddenly(t, sink.workers, sink.batch)
	}
}

func loadSuddenly(t *testing.T, workers, batch int) {
	bubble(t, func(t *testing.T) {
		busy := make(chan struct{}, workers)
		f := start(t, config.Signal{Concurrency: 16, MaxBatch: batch, TTL: 2 * time.Second}, func(r request) response {
			busy <- struct{}{}
			defer func() { <-busy }()
			return slow(time.Duration(len(r.numbers)*workers) * 5 * ms)(r)
		})
		f.send(Submission{}, 0) // all that is known of the sink, which takes 200 a second
		f.after(100 * ms)
		for n := range 6000 {
			if err := f.try(Submission{}, n); err != nil && !errors.Is(err, ErrFull) {
				t.Fatal(err)
			}
			f.after(ms / 2)
		}
		atLeast(t, "delivered", f.Status().Delivered, 500)
		f.after(3 * time.Second)
		want(t, "dropped", total(f.Status().Dropped), 0)
	})
}

func TestShortOutageIsRiddenOutWithoutA429(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var down atomic.Bool
		f := start(t, config.Signal{Concurrency: 1}, func(request) response {
			time.Sleep(10 * ms)
			return refuseIf(503, func(request) bool { return down.Load() })(request{})
		})
		for step := range 400 {
			down.Store(50 <= step && step < 250)
			f.send(Submission{}, numbers(0, 100)...)
			f.after(100 * ms)
		}
		f.wantLedger(40000, 0, 0)
	})
}

func TestFullQueueIsLoggedOnceAMinute(t *testing.T) {
	bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		f := &fixture{t: t}
		f.Queue = New("events", f.settingsFor(config.Signal{QueueCapacity: 1, TTL: time.Hour}, request.hang), zerolog.New(zerolog.SyncWriter(&log)), nil)
		for range 100 {
			_ = f.try(Submission{}, 0) // all but the first are refused
			f.after(time.Second)
		}
		f.closeWithin(0)
		want(t, "lines", strings.Count(log.String(), `"reason":"queue_full"`), 2)
	})
}
