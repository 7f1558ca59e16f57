package queue

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
)

// searching has 500 in both lists.
func searching(concurrency int) config.Signal {
	return config.Signal{Concurrency: concurrency, TTL: time.Hour, RetryOn: []int{500, 503}, SplitOn: []int{400, 500}}
}

func hasAny(bad ...int) func(request) bool {
	return func(r request) bool {
		return slices.ContainsFunc(r.numbers, func(n int) bool { return slices.Contains(bad, n) })
	}
}

func TestOutageDropsNothingAndCostsFewRequests(t *testing.T) {
	for _, concurrency := range []int{1, 16} {
		bubble(t, func(t *testing.T) {
			var fixed atomic.Bool
			f := start(t, searching(concurrency), refuseIf(500, func(request) bool { return !fixed.Load() }))
			f.send(Submission{}, numbers(0, 2000)...)
			atMost(t, "requests in the outage", len(f.after(time.Minute)), 60*(2*concurrency+12)-1)
			fixed.Store(true)
			atMost(t, "requests after it", len(f.after(2*time.Second)), 69)
			f.wantLedger(2000, 0, 0)
			if concurrency == 1 {
				f.wantTook(numbers(0, 2000)...)
			}
		})
	}
}

func TestSinkThatFailsAtRandomLosesNothing(t *testing.T) {
	bubble(t, func(t *testing.T) {
		r := rand.New(rand.NewPCG(1, 1))
		f := start(t, searching(1), refuseIf(500, func(request) bool { return r.IntN(10) < 3 }))
		for n := range 2000 {
			f.send(Submission{}, n)
			f.after(100 * ms)
		}
		f.after(time.Minute)
		f.wantLedger(2000, 0, 0)
	})
}

func TestHalvingWaitsWhenItsBudgetIsSpentAndTriesEachSignalAlone(t *testing.T) {
	bubble(t, func(t *testing.T) {
		f := start(t, config.Signal{MaxBatch: 200}, always(400))
		f.send(Submission{}, numbers(0, 200)...)
		seen := f.after(0)
		want(t, "requests before the first wait", len(seen), searchBudget)
		seen = slices.DeleteFunc(append(seen, f.after(10*time.Second)...), func(r request) bool { return len(r.numbers) > 1 })
		want(t, "tried alone", len(seen), 200)
		f.wantLedger(0, 200, 0)
	})
}

func TestStoredSignalsEndOnceThroughFaultsReloadsAndRestarts(t *testing.T) {
	for seed := range uint64(12) {
		bubble(t, func(t *testing.T) {
			var mu sync.Mutex
			r, faults := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1))
			ends, dir, sent := map[int]int{}, t.TempDir(), 0
			skipped := map[int]bool{}
			respond := func(req request) response {
				mu.Lock()
				defer mu.Unlock()
				a := response{Status: oneOf(faults, 204, 204, 204, 204, 204, 0, 400, 409, 413, 500, 503)}
				if slices.ContainsFunc(req.numbers, func(n int) bool { return n%23 == 0 }) {
					a.Status = 500
				}
				for _, n := range req.numbers {
					if a.Status == 204 {
						ends[n]++
					}
				}
				return a
			}
			cfg := func() config.Signal {
				return config.Signal{
					Ack: "stored", Key: oneOf(r, "", "/n"), Concurrency: oneOf(r, 1, 4), MaxBatch: oneOf(r, 3, 64), Linger: oneOf(r, 0, 20*ms),
					QueueBytes: oneOf[config.Size](r, 2<<10, 1<<20), SpoolBytes: 256 << 10, ParkFor: oneOf(r, time.Second, time.Minute), MaxAttempts: oneOf(r, 0, 2), TTL: oneOf(r, 0, time.Second),
				}
			}
			f := startStored(t, dir, cfg(), respond)
			for range 60 {
				switch n := 1 + r.IntN(30); r.IntN(10) {
				case 0:
					f.stopStored()
					f = startStored(t, dir, cfg(), respond)
				case 1:
					s := f.settingsFor(cfg(), respond)
					s.KeepStoredFrom = oneOf(r, time.Time{}, time.Now())
					f.Apply(s)
				case 2, 3:
					f.after(oneOf(r, ms, 300*ms))
				default:
					if f.try(Submission{}, numbers(sent, sent+n)...) == nil {
						sent += n
					}
				}
			}
			f.Apply(f.settingsFor(cfg(), respond))
			for range 100 { // a bad signal at the end waits for one that passes
				f.after(3 * time.Second)
				if st := f.Status(); st.Pending == st.Parked {
					break
				}
				if sent%23 != 0 && f.try(Submission{}, sent) == nil {
					sent++
				} else if sent%23 == 0 {
					skipped[sent] = true
					sent++
				}
			}
			for i := 0; i < 60 && f.Status().Pending > 0; i++ {
				f.after(10 * time.Second)
			}
			want(t, "pending", f.Status().Pending, 0)
			f.stopStored()
			want(t, "bytes held", f.Status().Bytes, 0)
			dropped := readLetters(dir)
			for n := range sent {
				if skipped[n] {
					continue
				}
				want(t, fmt.Sprint("seed ", seed, ": ends of signal ", n), ends[n]+strings.Count(dropped, fmt.Sprintf(`\"n\":%d}`, n)), 1)
			}
		})
	}
}
