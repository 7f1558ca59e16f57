package balance

import (
	"slices"
	"testing"
	"time"
)

// respond gives member i one finished call that began at t0.
func respond(p *Picker, i int, latency time.Duration, ok bool) {
	c := p.Start(i, t0)
	c.Report(t0.Add(latency), ok)
	c.Done()
}

func TestClassicDraws(t *testing.T) {
	for name, tc := range map[string]struct {
		draws []int
		want  int
	}{
		"the lighter of the pair":      {[]int{2, 1}, 1},
		"the second skips the first":   {[]int{1, 1}, 1}, // 1 and 2
		"a second below stays":         {[]int{1, 0}, 0},
		"an unhealthy pair is redrawn": {[]int{3, 0, 2, 1}, 1},
		"the third pair stands":        {[]int{3, 0, 0, 2, 1, 2}, 3},
	} {
		p := picker(t, P2CClassic, 1, 1, 1, 1)
		// Loads are floor(sqrt(lag+1)): 10, 20, 30 and 2. A first response sets the score outright.
		for i, lag := range []time.Duration{99, 399, 899, 3} {
			respond(p, i, lag, i != 3)
		}
		var bounds []int
		p.opts.Rand = func(n int) int {
			bounds = append(bounds, n)
			return tc.draws[len(bounds)-1]
		}
		got := p.Pick(t0.Add(time.Millisecond), 0, nil)
		if got != tc.want || !slices.Equal(bounds, slices.Repeat([]int{4, 3}, len(tc.draws)/2)) {
			t.Errorf("%s: picked %d after draws below %v, want %d", name, got, bounds, tc.want)
		}
	}
}

func TestClassicComparesRoundedLoadsAndForcesAPick(t *testing.T) {
	for name, tc := range map[string]struct {
		lag, after     time.Duration // the first member's lag; the second's is 99, a load of 10
		inflight, want int           // on the second
	}{
		"a tie after rounding keeps the first": {119, 0, 0, 0},
		"11 is above 10":                       {120, 0, 0, 1},
		"20 ties with 10 times 2":              {399, 0, 1, 0},
		"21 is above 10 times 2":               {440, 0, 1, 1},
		"not forced at one second":             {120, time.Second, 0, 1},
		"forced just after":                    {120, time.Second + 1, 0, 0},
	} {
		p := picker(t, P2CClassic, 1, 1)
		p.opts.Rand = func(int) int { panic("a pool of two needs no draw") }
		respond(p, 0, tc.lag, true)
		respond(p, 1, 99, true)
		for range tc.inflight {
			p.Start(1, t0)
		}
		if got := p.Pick(t0.Add(tc.after), 0, nil); got != tc.want {
			t.Errorf("%s: picked %d", name, got)
		}
	}
}
