package queue

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
)

// failingSink fails each batch with a signal that is bad, until it is fixed.
type failingSink struct {
	bad   func(n int) bool
	fixed atomic.Bool
}

func (m *failingSink) respond(r request) response {
	if !m.fixed.Load() && slices.ContainsFunc(r.numbers, m.bad) {
		return response{Status: 500}
	}
	return response{Status: 204}
}

func below(end int) *failingSink { return &failingSink{bad: func(n int) bool { return n < end }} }

func (f *fixture) sendInRequests(to int) {
	for from := 0; from < to; from += 500 {
		f.send(Submission{}, numbers(from, min(from+500, to))...)
	}
}

func (f *fixture) wantTookInAnyOrder(ns ...int) {
	f.t.Helper()
	f.seenMu.Lock()
	slices.Sort(f.took)
	f.seenMu.Unlock()
	f.wantTook(ns...)
}

func TestBadSignalsAreParkedAndTheOthersKeepTheirOrder(t *testing.T) {
	for _, bad := range [][]int{{0}, {3}, {63}, {199}, {3, 4, 5, 70}} {
		for _, ack := range []string{"stored", "queued"} {
			bubble(t, func(t *testing.T) {
				cfg, to := searching(1), &failingSink{bad: func(n int) bool { return slices.Contains(bad, n) }}
				cfg.Ack, cfg.MaxRetryBackoff = ack, 200*ms // so that the search ends before the first round
				f := startStored(t, t.TempDir(), cfg, to.respond)
				f.send(Submission{}, numbers(0, 200)...)
				atMost(t, "requests", len(f.after(900*ms)), 25+10*len(bad))
				f.wantTook(slices.DeleteFunc(numbers(0, 200), to.bad)...)
				st := f.Status()
				want(t, "parked, retrying and cause", fmt.Sprint(st.Parked, " ", st.Retrying, " ", st.ParkedCause), fmt.Sprint(len(bad), " 0 answered 500"))
				f.after(time.Hour / 2)
				want(t, "age", f.Status().OldestAge, (time.Hour/2 + 900*ms).Seconds())
				to.fixed.Store(true)
				f.after(maxRoundWait + time.Second)
				f.wantLedger(200, 0, 0)
				want(t, "parked at the end", f.Status().Parked, 0)
			})
		}
	}
}

func TestRunOfBadSignalsHoldsUpNoLaterOne(t *testing.T) {
	const bad = 30_010
	for name, cfg := range map[string]config.Signal{
		"defaults":      {},
		"one sender":    {Concurrency: 1},
		"one key":       {Key: "/user"},
		"small memory":  {QueueBytes: 256 << 10},
		"large batches": {MaxBatch: 10_000, MaxBatchBytes: 4 << 20, Concurrency: 2, Linger: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T) {
				dir, to := t.TempDir(), below(bad)
				f := startStored(t, dir, cfg, to.respond)
				f.sendInRequests(bad + 300)
				f.after(5 * time.Second)
				f.wantTookInAnyOrder(numbers(bad, bad+300)...)
				want(t, "parked", f.Status().Parked, bad)
				atMost(t, "failing requests in 10 s", len(f.after(10*time.Second)), 200)
				want(t, "idle, for a drain", f.Idle(), true)
				f.stopStored()

				f = startStored(t, dir, cfg, to.respond)
				f.after(10 * time.Second)
				f.send(Submission{}, bad)
				f.after(5 * time.Second)
				f.wantTook(bad)
				to.fixed.Store(true)
				f.after(5 * time.Second)
				f.wantLedger(bad+1, 0, 0)
			})
		})
	}
}

// With no later signal to try, nothing tells a bad signal from an outage.
func TestLoneBadSignalIsParkedOnlyOnceALaterOnePasses(t *testing.T) {
	for _, cfg := range []config.Signal{{}, {Concurrency: 1}, {Key: "/user"}} {
		bubble(t, func(t *testing.T) {
			cfg.ParkFor = time.Minute
			f := startStored(t, t.TempDir(), cfg, refuseIf(500, hasAny(1)))
			f.send(Submission{}, 0)
			f.after(ms)
			f.send(Submission{}, 1)
			f.after(5 * time.Minute)
			want(t, "parked and retrying", [2]uint64{f.Status().Parked, f.Status().Retrying}, [2]uint64{0, 1})
			f.send(Submission{}, 2)
			f.after(5 * time.Second)
			want(t, "parked and retrying afterwards", [2]uint64{f.Status().Parked, f.Status().Retrying}, [2]uint64{1, 0})
			f.wantLedger(2, 0, 1)
		})
	}
}

func TestEndOfALongRunIsFoundInFewRequests(t *testing.T) {
	for _, bad := range []int{longRun + 1, 500, 998, 999} {
		bubble(t, func(t *testing.T) {
			f := startStored(t, t.TempDir(), config.Signal{Concurrency: 1, MaxBatch: 1000}, below(bad).respond)
			f.send(Submission{}, numbers(0, 1000)...)
			seen := f.after(10 * time.Second)
			firstGood := slices.IndexFunc(seen, func(r request) bool { return r.numbers[0] == bad })
			atMost(t, "requests before the first good signal", firstGood, 2*longRun)
			f.wantTookInAnyOrder(numbers(bad, 1000)...)
			want(t, "parked", f.Status().Parked, uint64(bad))
		})
	}
}

func TestGoodSignalsBetweenRunsAreFreed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		to := &failingSink{bad: func(n int) bool { return n < 1000 && n%50 != 25 }}
		f := startStored(t, t.TempDir(), config.Signal{}, to.respond)
		f.sendInRequests(1001)
		f.after(10 * time.Minute)
		f.wantTookInAnyOrder(slices.DeleteFunc(numbers(0, 1001), to.bad)...)
	})
}

func TestRoundsComeAfterOneSecondDoublingToAMinuteAndAnewAfterAReload(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{}, below(1).respond)
		f.send(Submission{}, 0, 1)
		seen := f.after(500 * ms)
		last := seen[len(seen)-1].at
		var waits []time.Duration
		for _, r := range f.after(200 * time.Second) {
			waits, last = append(waits, (r.at-last).Truncate(time.Second)), r.at
		}
		want(t, "waits", fmt.Sprint(waits), "[1s 2s 4s 8s 16s 32s 1m0s 1m0s]")
		f.Apply(f.settingsFor(*f.config(), always(204)))
		f.after(sweepEvery)
		f.wantTook(1, 0)
	})
}

func TestParkForCountsFromEachSignalsParking(t *testing.T) {
	bubble(t, func(t *testing.T) {
		dir := t.TempDir()
		f := startStored(t, dir, config.Signal{ParkFor: time.Hour}, below(200).respond)
		f.send(Submission{}, numbers(0, 100)...)
		f.after(2 * time.Hour)
		want(t, "parked while nothing has passed", f.Status().Parked, 0)
		f.send(Submission{}, 200)
		f.after(30 * time.Minute)
		f.send(Submission{}, numbers(100, 200)...)
		f.send(Submission{}, 201)
		f.after(29 * time.Minute)
		f.wantLedger(2, 0, 200)
		f.after(10 * time.Minute)
		f.wantLedger(2, 100, 100)
		f.after(30 * time.Minute)
		f.wantLedger(2, 200, 0)
		want(t, "letters", strings.Count(readLetters(dir), `"reason":"refused","status":500`), 200)
	})
}

func TestParkedSignalsUseUpMaxAttempts(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{MaxAttempts: 8}, below(1).respond)
		f.send(Submission{}, 0, 1)
		f.after(5 * time.Minute)
		want(t, "failed", f.Status().Dropped["failed"], 1)
	})
}

func TestParkedSignalsGoWithTheirOwnKeys(t *testing.T) {
	bubble(t, func(t *testing.T) {
		to := below(200)
		f := startStored(t, t.TempDir(), config.Signal{Key: "/user"}, to.respond)
		for n := range 204 {
			f.send(Submission{Signals: [][]byte{fmt.Appendf(nil, `{"n":%d,"user":%d}`, n, n%4)}})
		}
		f.after(5 * time.Second)
		want(t, "parked", f.Status().Parked, 200)
		to.fixed.Store(true)
		for _, r := range f.after(time.Minute) {
			for _, n := range r.numbers {
				want(t, "lane", r.lane, int(laneOf(f.settings.Load().key, fmt.Appendf(nil, `{"user":%d}`, n%4))))
			}
		}
		f.wantLedger(204, 0, 0)
	})
}

func TestSinkThatIsAwayParksNothingWhileOthersPass(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := startStored(t, t.TempDir(), config.Signal{MaxBatch: 1}, refuseIf(503, hasAny(0)))
		f.send(Submission{}, 0, 1, 2)
		f.after(time.Minute)
		want(t, "parked and retrying", [2]uint64{f.Status().Parked, f.Status().Retrying}, [2]uint64{0, 1})
	})
}

func TestKeyKeepsItsOrderWhenAckChanges(t *testing.T) {
	bubble(t, func(t *testing.T) {
		cfg := config.Signal{Key: "/user", QueueBytes: 256 << 10}
		f := startStored(t, t.TempDir(), cfg, slow(ms))
		f.sendInRequests(5000)
		cfg.Ack = "queued"
		f.Apply(f.settingsFor(cfg, slow(ms)))
		awaited := Submission{Receipt: NewReceipt()}
		want(t, "one that cannot be stored", f.try(awaited, -1), errBehind)
		awaited.Receipt.Discard()
		for n := 5000; n < 5200; n++ {
			f.send(Submission{}, n)
			f.after(ms)
		}
		f.after(time.Second)
		f.wantTook(numbers(0, 5200)...)
		end := f.backlog.spool.End()
		f.send(Submission{}, 5200)
		want(t, "signals stored once the backlog is gone", f.backlog.spool.End()-end, 0)
	})
}

func TestRoutesShareOneBudgetAndNoneStopsAnother(t *testing.T) {
	bubble(t, func(t *testing.T) {
		const routes, limit = 8, 2 << 20
		var shared budget.Budget
		shared.SetLimits(budget.Limits{budget.Queues: limit})
		var all []*fixture
		for range routes {
			f := startWithBudget(t, t.TempDir(), config.Signal{}, always(503), &shared)
			f.sendInRequests(20_000)
			f.after(time.Second)
			all = append(all, f)
		}
		atMost(t, "memory of stored backlogs", shared.Usage(budget.Queues).Used, limit/2+routes*leastMemory)

		stuck := startWithBudget(t, t.TempDir(), config.Signal{Ack: "queued"}, always(503), &shared)
		var err error
		for err == nil {
			err = stuck.try(Submission{}, numbers(0, 100)...)
		}
		want(t, "refusal", errors.Unwrap(err), ErrFull)
		want(t, "cause", err, errBudget)
		well := startWithBudget(t, t.TempDir(), config.Signal{Ack: "queued"}, always(204), &shared)
		well.send(Submission{}, 1)
		all[0].Apply(all[0].settingsFor(*all[0].config(), always(204)))
		all[0].after(5 * time.Second)
		all[0].wantLedger(20_000, 0, 0)
		for _, f := range append(all, stuck, well) {
			f.stopStored()
		}
		want(t, "memory at the end", shared.Usage(budget.Queues).Used, 0)
	})
}

func TestKeysKeepTheirOrderThroughAnOutageOf500s(t *testing.T) {
	bubble(t, func(t *testing.T) {
		to := below(1 << 30)
		f := startStored(t, t.TempDir(), config.Signal{Key: "/user", QueueBytes: 256 << 10}, to.respond)
		for n := 0; n < 10_000; {
			var s Submission
			for ; len(s.Signals) < 500; n++ {
				s.Signals = append(s.Signals, fmt.Appendf(nil, `{"n":%d,"user":%d}`, n, n%10))
			}
			f.send(s)
		}
		f.after(20 * time.Second)
		want(t, "parked", f.Status().Parked, 0)
		to.fixed.Store(true)
		f.after(5 * time.Second)
		for key := range 10 {
			took := slices.DeleteFunc(slices.Clone(f.took), func(n int) bool { return n%10 != key })
			want(t, fmt.Sprint("signals of key ", key), fmt.Sprint(took), fmt.Sprint(slices.DeleteFunc(numbers(0, 10_000), func(n int) bool { return n%10 != key })))
		}
	})
}
