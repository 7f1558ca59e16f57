package pool

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// rig is a pool on a clock that the test moves, in which one failure ejects.
type rig struct {
	*Pool[int]
	now     time.Time
	opts    Options
	changes []State
}

func newRig(t testing.TB, opts Options, n int) *rig {
	r := &rig{now: time.Unix(1e9, 0), opts: opts}
	r.opts.EjectAfter = max(opts.EjectAfter, 1)
	r.opts.Now = func() time.Time { return r.now }
	r.opts.Rand = rand.New(rand.NewPCG(1, 2)).IntN
	r.opts.OnChange = func(_ string, s State, _ string) { r.changes = append(r.changes, s) }
	r.Pool = build(t, r.opts, n)
	return r
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

// pick starts a call to e.
func (r *rig) pick(e *Endpoint[int]) Pick[int] {
	k, _ := r.Pick(r.now, 0, slices.DeleteFunc(r.Endpoints(), func(other *Endpoint[int]) bool { return other == e })...)
	return k
}

func (r *rig) fail(e *Endpoint[int]) {
	k := r.pick(e)
	k.Report(r.now, Failed)
	k.Done()
}

// shares counts the endpoints of so many picks, none of which is reported.
func (r *rig) shares(picks uint64) []int {
	got := make([]int, len(r.Endpoints()))
	for key := range picks {
		k, _ := r.Pick(r.now, key)
		k.Done()
		got[k.Endpoint.Value()]++
	}
	return got
}

func (r *rig) wantChanges(t *testing.T, want ...State) {
	t.Helper()
	if !slices.Equal(r.changes, want) {
		t.Errorf("changes %v, want %v", r.changes, want)
	}
	r.changes = nil
}

func TestSlowStartRampsFromATenth(t *testing.T) {
	for _, policy := range []string{"p2c", "round_robin", "hash"} {
		r := newRig(t, Options{Balance: policy}, 10)
		e := r.Endpoints()[0]
		e.SetDown(true, "probe")
		e.SetDown(false, "probe")
		for _, want := range []int{200, 1100, 2000} { // of a full share of 2000
			if got := r.shares(20000)[0]; got < want*3/4 || got > want*5/4 {
				t.Errorf("%s: %d calls, want about %d", policy, got, want)
			}
			r.pass(time.Second)
		}
		r.wantChanges(t, Down, Warming, Active)
	}
}

func TestSetDownTransitions(t *testing.T) {
	r := newRig(t, Options{}, 2)
	e := r.Endpoints()[0]
	e.SetDown(false, "already in")
	r.wantChanges(t)

	early := r.pick(e)
	e.SetDown(true, "first")
	e.SetDown(true, "second")
	r.pass(time.Hour)
	if got, reason := r.shares(100)[0], e.Stats().Reason; got != 0 || reason != "second" {
		t.Errorf("while down: %d calls, reason %q", got, reason)
	}
	e.SetDown(false, "passed")
	early.Report(r.now, Failed) // it began before, and says nothing of the endpoint now
	early.Done()
	r.wantChanges(t, Down, Warming)

	r.fail(e)
	e.SetDown(true, "failed")
	e.SetDown(false, "passed")
	r.wantChanges(t, Ejected, Down, Ejected)
	call(r.Pool, r.now, Succeeded) // the trial is due at once
	r.wantChanges(t, Warming)
}

func TestPoolThatIsAllDownStillPicksAndStaysDown(t *testing.T) {
	r := newRig(t, Options{}, 1)
	r.Endpoints()[0].SetDown(true, "probe")
	call(r.Pool, r.now, Succeeded)
	r.wantChanges(t, Down)
}

func TestTrialThatIsNeverReportedLapses(t *testing.T) {
	r := newRig(t, Options{}, 2)
	e := r.Endpoints()[0]
	r.fail(e)
	r.pass(time.Second)
	longPoll, _ := r.Pick(r.now, 0)
	r.pass(30*time.Second - 1)
	if got := r.shares(10)[0]; longPoll.Endpoint != e || got != 0 {
		t.Fatalf("the trial went to %s, and %d calls beside it", longPoll.Endpoint.ID(), got)
	}
	r.pass(1)
	second, _ := r.Pick(r.now, 0)
	longPoll.Done()
	if got := r.shares(10)[0]; second.Endpoint != e || got != 0 {
		t.Fatalf("the second trial went to %s, and %d calls beside it", second.Endpoint.ID(), got)
	}
	second.Report(r.now, Succeeded)
	second.Done()
	r.wantChanges(t, Ejected, Warming)
}

func TestConfigureKeepsStateAndShortensEjections(t *testing.T) {
	r := newRig(t, Options{EjectTime: time.Hour}, 3)
	bad, good := r.Endpoints()[0], r.Endpoints()[1]
	r.fail(bad)
	open := r.pick(good)

	for _, opts := range []Options{{Balance: "fastest"}, {SlowStart: -1}, {Decay: -1}} {
		if err := r.Configure(opts); err == nil {
			t.Errorf("took %+v", opts)
		}
	}
	r.opts.Balance, r.opts.EjectTime = "round_robin", time.Second
	if err := r.Configure(r.opts); err != nil {
		t.Fatal(err)
	}
	if got := r.shares(100); !slices.Equal(got, []int{0, 50, 50}) {
		t.Errorf("shares %v", got)
	}
	if count, inflight := bad.FailCount(), good.Stats().Inflight; count != 1 || inflight != 1 {
		t.Errorf("fail count %d and %d in flight, want 1 of each", count, inflight)
	}
	open.Done()
	r.pass(30 * time.Second)
	call(r.Pool, r.now, Succeeded)
	r.wantChanges(t, Ejected, Warming)
}
