package pool

import (
	"slices"
	"testing"
	"time"
)

func TestMinFailCountFollowsFailuresAndHalvings(t *testing.T) {
	r := newRig(t, Options{Balance: "min_fail_count"}, 3)
	e := r.Endpoints()
	for _, step := range []struct {
		name string
		do   func()
		want []int
	}{
		{"one fails", e[0].Fail, []int{0, 30, 30}},
		{"its count halves", func() { r.pass(5 * time.Minute) }, []int{20, 20, 20}},
		{"two fail", func() { e[0].Fail(); e[1].Fail() }, []int{0, 0, 60}},
		{"the third overtakes them", func() { e[2].Fail(); e[2].Fail() }, []int{30, 30, 0}},
		{"all halve", func() { r.pass(5 * time.Minute) }, []int{30, 30, 0}},
		{"all halve again", func() { r.pass(5 * time.Minute) }, []int{20, 20, 20}},
	} {
		step.do()
		if got := r.shares(60); !slices.Equal(got, step.want) {
			t.Errorf("%s: shares %v, want %v", step.name, got, step.want)
		}
	}
}

func TestOutageUnderMinFailCountRebuildsOnceARound(t *testing.T) {
	const endpoints, rounds = 1000, 3
	r := newRig(t, Options{Balance: "min_fail_count", EjectAfter: 100}, endpoints)
	views := map[*view[int]]bool{}
	for range endpoints * rounds {
		call(r.Pool, r.now, ErrorResponse)
		views[r.view.Load()] = true
	}
	if len(views) > rounds {
		t.Errorf("%d views in %d rounds", len(views), rounds)
	}
	for _, e := range r.Endpoints() {
		if got := e.FailCount(); got != rounds {
			t.Fatalf("endpoint %s failed %d times, want %d", e.ID(), got, rounds)
		}
	}
}
