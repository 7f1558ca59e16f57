package pool

import (
	"errors"
	"flag"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, overrides it
	goleak.VerifyTestMain(m)
}

var policies = []string{"p2c", "p2c_classic", "min_fail_count", "round_robin", "hash"}

func build(t testing.TB, opts Options, n int) *Pool[int] {
	t.Helper()
	var members []Member[int]
	for i := range n {
		members = append(members, Member[int]{ID: strconv.Itoa(i), Value: i})
	}
	p, err := New(opts, members)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func call(p *Pool[int], now time.Time, r Result, avoid ...*Endpoint[int]) {
	k, _ := p.Pick(now, uint64(now.UnixNano()), avoid...)
	k.Report(now, r)
	k.Done()
}

func TestEjectionDoublesAndEndsByOneTrial(t *testing.T) {
	now := time.Unix(1e9, 0)
	p := build(t, Options{EjectAfter: 1, Now: func() time.Time { return now }}, 2)
	good, bad := p.Endpoints()[0], p.Endpoints()[1]
	call(p, now, Failed, good)
	for _, out := range []time.Duration{1, 2, 4, 8, 16, 30, 30} {
		now = now.Add(out * time.Second)
		early, _ := p.Pick(now.Add(-1), 0)
		left, _ := p.Pick(now, 0)
		left.Done()
		trial, _ := p.Pick(now, 0)
		next, _ := p.Pick(now, 0)
		if early.Endpoint != good || trial.Endpoint != bad || next.Endpoint != good {
			t.Fatalf("no single trial after exactly %ds", out)
		}
		trial.Report(now, Failed)
		trial.Done()
	}
	now = now.Add(30 * time.Second)
	call(p, now, Succeeded)
	for _, want := range []State{Warming, Active} {
		if got := bad.Stats().State; got != want {
			t.Errorf("state %v, want %v", got, want)
		}
		now = now.Add(2 * time.Second)
	}
}

func TestErrorResponsesEjectAtMostHalf(t *testing.T) {
	for r, want := range map[Result]int{ErrorResponse: 2, Failed: 4} {
		out, now := 0, time.Now()
		p := build(t, Options{OnChange: func(string, State, string) { out++ }}, 4)
		for range 200 {
			call(p, now, r)
		}
		if out != want {
			t.Errorf("result %d ejected %d, want %d", r, out, want)
		}
	}
}

func TestFailCountSaturatesHalvesAndSurvivesUpdate(t *testing.T) {
	now := time.Unix(1e9, 0)
	p := build(t, Options{Now: func() time.Time { return now }}, 1)
	e := p.Endpoints()[0]
	for range 70000 {
		e.Fail()
	}
	if err := p.Update(nil); !errors.Is(err, ErrEmpty) {
		t.Errorf("empty update: %v", err)
	}
	if err := p.Update([]Member[int]{{ID: "0"}, {ID: "new"}}); err != nil {
		t.Fatal(err)
	}
	for i, wait := range []time.Duration{5*time.Minute - 1, 1, 25 * time.Second} {
		now = now.Add(wait)
		if got, want := p.Endpoints()[0].FailCount(), []int{65535, 32767, 8191}[i]; got != want {
			t.Errorf("count %d, want %d", got, want)
		}
	}
	p.Close()
	p.Close()
	if _, err := p.Pick(now, 0); !errors.Is(err, ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestOnlyAllowEmptyLetsAPoolBeEmpty(t *testing.T) {
	if _, err := New[int](Options{}, nil); !errors.Is(err, ErrEmpty) {
		t.Errorf("New: %v", err)
	}
	for _, policy := range policies {
		p := build(t, Options{Balance: policy, AllowEmpty: true}, 0)
		if err := p.Update([]Member[int]{{ID: "a"}}); err != nil {
			t.Fatal(err)
		}
		open, err := p.Pick(time.Now(), 0)
		if err := errors.Join(err, p.Update(nil)); err != nil {
			t.Fatal(err)
		}
		open.Report(time.Now(), Failed)
		open.Done()
		if _, err := p.Pick(time.Now(), 0); !errors.Is(err, ErrEmpty) {
			t.Errorf("%s: Pick: %v", policy, err)
		}
	}
}

func TestConcurrentUseLeavesNothingInFlight(t *testing.T) {
	for _, policy := range policies {
		p := build(t, Options{Balance: policy, EjectAfter: 1, EjectTime: 1000, SlowStart: 1000}, 3)
		var wg sync.WaitGroup
		for g := range 4 {
			wg.Go(func() {
				for i := range 500 {
					call(p, time.Now(), Result(i%3))
					p.Endpoints()[g%3].SetDown(i%7 == 0, "probe")
				}
			})
		}
		wg.Wait()
		for _, e := range p.Endpoints() {
			if n := e.Stats().Inflight; n != 0 {
				t.Errorf("%s: %d in flight", policy, n)
			}
		}
	}
}

func TestPickAllocatesNothing(t *testing.T) {
	for _, policy := range policies {
		p := build(t, Options{Balance: policy}, 1000)
		tried := p.Endpoints()[0]
		if n := testing.AllocsPerRun(200, func() { call(p, time.Now(), Succeeded, tried) }); n != 0 {
			t.Errorf("%s: %v allocations", policy, n)
		}
	}
}

func BenchmarkPick(b *testing.B) {
	for _, policy := range policies {
		for _, n := range []int{4, 1000} {
			b.Run(policy+"/"+strconv.Itoa(n), func(b *testing.B) {
				p, now := build(b, Options{Balance: policy}, n), time.Now()
				for b.Loop() {
					now = now.Add(time.Microsecond)
					call(p, now, Succeeded)
				}
			})
		}
	}
}
