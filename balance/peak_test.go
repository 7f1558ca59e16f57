package balance

import (
	"testing"
	"time"
)

// callInTurn makes one call after another for a time, and returns how many each member got.
func callInTurn(p *Picker, now *time.Time, length time.Duration, latencies ...time.Duration) []int {
	got := make([]int, len(latencies))
	for end := now.Add(length); now.Before(end); {
		i := p.Pick(*now, 0, nil)
		c := p.Start(i, *now)
		*now = now.Add(latencies[i])
		c.Report(*now, true)
		c.Done()
		got[i]++
	}
	return got
}

func TestTrialsOfASlowEndpointBackOffAndItRegainsItsShare(t *testing.T) {
	const fast = 2 * time.Millisecond
	for _, slow := range []time.Duration{20 * time.Millisecond, 2 * time.Second} {
		p, _ := New(Options{}, make([]Member, 4))
		now := time.Unix(1e9, 0)
		callInTurn(p, &now, 40*time.Second, fast, fast, fast, slow) // until the others are known, each call is a toss
		if got := callInTurn(p, &now, time.Minute, fast, fast, fast, slow); got[3] == 0 || got[3] > 5 {
			t.Errorf("at %v: the slow endpoint got %d calls in a minute", slow, got[3])
		}
		callInTurn(p, &now, 28*time.Second, fast, fast, fast, fast)
		if got := callInTurn(p, &now, 2*time.Second, fast, fast, fast, fast); got[3] < 180 {
			t.Errorf("at %v: 30 s after it recovered, calls go %v", slow, got)
		}
	}
}

func TestBurstAfterIdlenessIsSpread(t *testing.T) {
	const latency = 5 * time.Millisecond
	for earlier := range 12 {
		for range 20 {
			p, _ := New(Options{}, make([]Member, 3))
			now := time.Unix(1e9, 0)
			callInTurn(p, &now, time.Duration(earlier)*latency, latency, latency, latency)
			now = now.Add(5 * time.Second)
			var got [3]int
			for range 60 {
				i := p.Pick(now, 0, nil)
				p.Start(i, now)
				got[i]++
			}
			if min(got[0], got[1], got[2]) < 12 {
				t.Fatalf("after %d calls and a pause, a burst went %v", earlier, got)
			}
		}
	}
}
