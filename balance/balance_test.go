package balance

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"
)

var t0 = time.Unix(1e9, 0)

func picker(t *testing.T, policy Policy, weights ...int) *Picker {
	t.Helper()
	var members []Member
	for i, w := range weights {
		members = append(members, Member{ID: strconv.Itoa(i), Weight: w})
	}
	p, err := New(Options{Policy: policy, Rand: rand.New(rand.NewPCG(1, 2)).IntN}, members)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// shares makes calls one after another and counts them by member.
func shares(p *Picker, now *time.Time, calls int, latency func(i int) time.Duration) []int {
	got := make([]int, len(p.members))
	for key := range calls {
		i := p.Pick(*now, uint64(key), nil)
		c := p.Start(i, *now)
		*now = now.Add(latency(i))
		c.Report(*now, true)
		c.Done()
		got[i]++
	}
	return got
}

func steady(int) time.Duration { return 2 * time.Millisecond }

func TestSharesFollowWeights(t *testing.T) {
	for policy, slack := range map[Policy]int{RoundRobin: 0, MinFailCount: 0, P2C: 200, Hash: 200} {
		now := t0
		got := shares(picker(t, policy, 1, 3, 6), &now, 10000, steady)
		for i, want := range []int{1000, 3000, 6000} {
			if max(got[i]-want, want-got[i]) > slack {
				t.Errorf("%s: shares %v", policy, got)
			}
		}
	}
}

func TestNoiseAndSpikesStarveNobody(t *testing.T) {
	now, r := t0, rand.New(rand.NewPCG(3, 4))
	got := shares(picker(t, P2C, 1, 1, 1, 1), &now, 1600, func(int) time.Duration {
		if r.IntN(100) == 0 {
			return 20 * time.Millisecond
		}
		return time.Duration(100+r.IntN(800)) * time.Microsecond
	})
	if slices.Min(got) <= 200 {
		t.Errorf("shares %v", got)
	}
}

func TestSlowEndpointIsShunnedAndRecovers(t *testing.T) {
	now, p := t0, picker(t, P2C, 1, 1, 1)
	if got := shares(p, &now, 1600, func(i int) time.Duration { return steady(i) * time.Duration(1+i/2*24) }); got[2] > 12 {
		t.Errorf("while slow: %v", got)
	}
	shares(p, &now, 1000, steady)
	if got := shares(p, &now, 900, steady); got[2] < 240 {
		t.Errorf("2s after recovering: %v", got)
	}
}

func TestHashMovesKeysOnlyToANewMember(t *testing.T) {
	three, four := picker(t, Hash, 1, 1, 1), picker(t, Hash, 1, 1, 1, 1)
	for key := range uint64(5000) {
		if a, b := three.Pick(t0, key, nil), four.Pick(t0, key, nil); a != b && b != 3 {
			t.Fatalf("key %d moved from %d to %d", key, a, b)
		}
	}
}

func TestClassicFollowsItsFormulas(t *testing.T) {
	p := picker(t, P2CClassic, 1)
	p.Start(0, t0).Report(t0.Add(1000), true)
	p.Start(0, t0.Add(10*time.Second-1000)).Report(t0.Add(10*time.Second+1000), false)
	// w = 1/e, so lag = 1000w + 2000(1-w) and success = 1000w.
	if got, want := p.Stats(p.Load(0)), (Stats{Inflight: 2, Latency: 1632, Success: 367}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestWithKeepsLoadsByIDAndSharesNoneAmongTheUnnamed(t *testing.T) {
	members := []Member{{ID: "a"}, {}, {}}
	first, err := New(Options{}, members)
	if err != nil {
		t.Fatal(err)
	}
	next, err := first.With(members)
	if err != nil {
		t.Fatal(err)
	}
	if next.Load(0) != first.Load(0) || next.Load(1) == next.Load(2) {
		t.Error("a load was lost or is shared")
	}
}
