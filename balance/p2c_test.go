package balance

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestConcurrentCallersGetFairShares(t *testing.T) {
	const callers, each = 16, 500
	for _, policy := range []Policy{P2C, RoundRobin, MinFailCount} {
		synctest.Test(t, func(t *testing.T) {
			p, err := New(Options{Policy: policy}, []Member{{Weight: 1}, {Weight: 1}, {Weight: 2}, {Weight: 4}})
			if err != nil {
				t.Fatal(err)
			}
			var got [4]atomic.Int64
			var wg sync.WaitGroup
			for range callers {
				wg.Go(func() {
					for range each {
						i := p.Pick(time.Now(), 0, nil)
						c := p.Start(i, time.Now())
						time.Sleep(1500*time.Microsecond + rand.N(time.Millisecond))
						c.Report(time.Now(), true)
						c.Done()
						got[i].Add(1)
					}
				})
			}
			wg.Wait()
			for i, m := range p.members {
				want, slack := int64(callers*each*m.Weight/8), int64(0)
				if policy == P2C {
					slack = want / 4
				}
				if n := got[i].Load(); n < want-slack || n > want+slack {
					t.Errorf("%s: member %d got %d calls, want %d", policy, i, n, want)
				}
			}
		})
	}
}

func TestFailuresInARowCostASixteenthAQuarterThenAll(t *testing.T) {
	now, p := t0, picker(t, P2C, 1)
	for _, want := range []time.Duration{time.Second / 16, time.Second / 4, time.Second, time.Second} {
		now = now.Add(time.Minute)
		c := p.Start(0, now)
		c.Report(now, false)
		c.Done()
		if got, _ := p.Load(0).peak.extraLatency(nanos(now), time.Second); time.Duration(got) != want {
			t.Errorf("cost %v, want %v", time.Duration(got), want)
		}
	}
}

func TestLongFirstCallDoesNotStarveAColdEndpoint(t *testing.T) {
	now, p := t0, picker(t, P2C, 1, 1)
	for range 2 {
		c := p.Start(0, now)
		now = now.Add(2 * time.Millisecond)
		c.Report(now, true)
		c.Done()
	}
	for range 10 {
		p.Start(0, now)
	}
	p.Start(1, now)
	if got := p.Pick(now.Add(10*time.Second-1), 0, nil); got != 0 {
		t.Error("a second call went to the cold endpoint early")
	}
	if got := p.Pick(now.Add(10*time.Second), 0, nil); got != 1 {
		t.Error("the cold endpoint is still held back")
	}
}

func TestSlowEndpointOfALargePoolRecoversWithinSeconds(t *testing.T) {
	p := picker(t, P2C, slices.Repeat([]int{1}, 1000)...)
	for i := range p.members {
		p.Load(i).peak.average.Store(int64(2 * time.Millisecond))
	}
	p.Load(0).peak.average.Store(int64(50 * time.Millisecond))
	p.Load(0).peak.sampled.Store(nanos(t0))
	instant := func(after time.Duration) (picks int) {
		for range 50000 {
			if p.Pick(t0.Add(after), 0, nil) == 0 {
				picks++
			}
		}
		return picks
	}
	if early, late := instant(2*time.Second), instant(3*time.Second); early != 0 || late < 25 {
		t.Errorf("%d picks after 2s and %d after 3s, want none and about 50", early, late)
	}
}
