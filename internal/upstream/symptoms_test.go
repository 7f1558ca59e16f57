package upstream

import (
	"testing"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// lookedAt is a pool that is looked at each second.
type lookedAt struct {
	now       time.Time
	members   []*endpoint
	latencies []float64
	attempts  uint64
	failures  [5]uint64
}

func newLookedAt(latencies ...float64) *lookedAt {
	p := &lookedAt{now: time.Unix(1e9, 0), latencies: latencies, attempts: 50}
	for range latencies {
		p.members = append(p.members, new(endpoint))
	}
	return p
}

// expect lets seconds pass, and checks the first endpoint's reason.
func (p *lookedAt) expect(t *testing.T, seconds int, want string) {
	t.Helper()
	states := make([]status.Endpoint, len(p.members))
	for range seconds {
		p.now = p.now.Add(time.Second)
		for i := range states {
			states[i] = status.Endpoint{State: status.Active, Health: "UP", Latency: p.latencies[i], Attempts: p.attempts, Failures: p.failures[i]}
		}
		diagnose(p.now, time.Minute, p.members, states)
	}
	if got := states[0]; got.Reason != want || (got.Health == "UP") != (want == "") {
		t.Errorf("%s with %q, want %q", got.Health, got.Reason, want)
	}
}

func TestEndpointThatHoldsCommandsIsStuck(t *testing.T) {
	p := newLookedAt(0.002)
	w := &p.members[0].waits
	first := w.begin()
	p.expect(t, 3, "")
	second := w.begin()
	w.end(w.begin(), time.Millisecond, true)
	p.expect(t, 3, "stuck: 2 waiting for an answer, the oldest for 5s")
	w.end(first, 6*time.Second, false)
	p.expect(t, 200, "stuck: 1 waiting for an answer, the oldest for 3m22s")
	w.end(second, time.Hour, false)
	p.expect(t, 1, "")
}

func TestEndpointWhoseCallersGiveUpIsStuck(t *testing.T) {
	p := newLookedAt(0.002)
	w := &p.members[0].waits
	for _, want := range []string{"", "", "stuck: 1 waiting, and no answer for 5s"} {
		c := w.begin()
		p.expect(t, 2, want)
		w.end(c, 2*time.Second, false)
	}
}

func TestUsualLongPollsAreNoFault(t *testing.T) {
	p := newLookedAt(0.002, 0.002)
	other := &p.members[1].waits
	other.end(other.begin(), 30*time.Second, true)
	p.members[0].waits.begin()
	p.expect(t, 60, "")
	p.expect(t, 1, "stuck: 1 waiting for an answer, the oldest for 1m0s")

	p = newLookedAt(20, 0.002, 0.002)
	for _, e := range p.members {
		e.waits.end(e.waits.begin(), 30*time.Second, true)
	}
	p.expect(t, 10, "")
	p.expect(t, 600, "")
	p.members[0].waits.begin()
	p.expect(t, 6, "stuck: 1 waiting for an answer, the oldest for 5s")
}

func TestSlowEndpointIsComparedWithItsPool(t *testing.T) {
	p := newLookedAt(0.06, 0.003, 0.0031, 0.004)
	p.expect(t, 2, "")
	p.expect(t, 1, "slow: 60ms against the pool's 3ms")
	p.expect(t, 60, "") // no call since

	newLookedAt(0.06, 0.003).expect(t, 3, "slow: 60ms against the pool's 3ms")
	newLookedAt(0.06, 0.07, 0.003).expect(t, 3, "slow: 60ms against the pool's 3ms")
	newLookedAt(0.06, 0.06, 0.06, 0.06, 0.003).expect(t, 3, "") // one odd endpoint is no measure for many
	newLookedAt(0.01, 0.0001).expect(t, 3, "")
	newLookedAt(0.2, 0.1).expect(t, 3, "")
	newLookedAt(5).expect(t, 3, "")

	p = newLookedAt(0.06, 0.06, 0.001)
	p.failures[2] = 40 // it is quick because it fails
	p.expect(t, 3, "")
}
