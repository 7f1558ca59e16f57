package upstream

import (
	"net/http"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/task"
)

// lookedAt is a pool that is looked at each second.
type lookedAt struct {
	now       time.Time
	members   []*endpoint
	latencies []float64
	attempts  uint64
	inflight  int64 // of the first endpoint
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
		states[0].Inflight = p.inflight
		diagnose(p.now, time.Minute, p.members, states)
	}
	if got := states[0]; got.Reason != want || (got.Health == "UP") != (want == "") {
		t.Errorf("%s with %q, want %q", got.Health, got.Reason, want)
	}
}

func TestEndpointThatHoldsCommandsIsStuck(t *testing.T) {
	p := newLookedAt(0.002)
	p.inflight = 2
	p.expect(t, 5, "")
	p.expect(t, 1, "stuck: 2 waiting, and no response for 5s")
	p.attempts++
	p.expect(t, 5, "")
	p.expect(t, 200, "stuck: 2 waiting, and no response for 3m24s")
	p.inflight = 0
	p.expect(t, 1, "")
}

func TestEndpointWhoseClientsGiveUpIsStuck(t *testing.T) {
	p := newLookedAt(0.002)
	p.inflight = 1
	for _, want := range []string{"", "", "stuck: 1 waiting, and no response for 5s"} {
		p.expect(t, 2, want)
		p.members[0].waits.end(2*time.Second, task.ClientLeft)
		p.attempts++
	}
}

func TestUsualLongPollsAreNoFault(t *testing.T) {
	p := newLookedAt(0.002, 0.002)
	p.members[1].waits.end(30*time.Second, nil)
	p.inflight = 1
	p.expect(t, 60, "")
	p.expect(t, 1, "stuck: 1 waiting, and no response for 1m0s")

	p = newLookedAt(20, 0.002, 0.002)
	for _, e := range p.members {
		e.waits.end(30*time.Second, nil)
	}
	p.expect(t, 10, "")
	p.expect(t, 600, "")
	p.inflight = 1
	p.expect(t, 6, "stuck: 1 waiting, and no response for 5s")
}

func TestOpenResponseIsNoWait(t *testing.T) {
	for _, length := range []string{"", "10"} {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if length != "" {
				w.Header().Set("Content-Length", length)
			}
			w.(http.Flusher).Flush()
			stall(w, r)
		})
		p, stream := start(t, config.Pool{}, s.addr), newTrip("GET")
		if err := p.Forward(stream, time.Now()); err != nil {
			t.Fatal(err)
		}
		p.state()
		later := p.Status(time.Now().Add(time.Hour), config.Health{DownAfter: new(time.Second)}).Endpoints[0]
		same(t, "in flight", later.Inflight, 1)
		same(t, "symptom", later.Symptom, "")
		stream.Finish(false)
		same(t, "streams afterwards", p.view.Load().members[s.addr].waits.streaming.Load(), 0)
	}
}

func TestStreamDoesNotHideAStuckEndpoint(t *testing.T) {
	s := serve(t, func(http.ResponseWriter, *http.Request) {})
	p, stream := start(t, config.Pool{}, s.addr), newTrip("GET")
	e, now := p.view.Load().members[s.addr], time.Now()
	e.waits.look(now, 1, 0)
	stream.Unbounded = true
	if err := p.Forward(stream, now); err != nil {
		t.Fatal(err)
	}
	stream.Finish(false)
	_, silence := e.waits.look(now.Add(time.Minute), 1, e.attempts.Load())
	same(t, "silence", silence, time.Minute)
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
