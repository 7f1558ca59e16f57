package health

import (
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// progress tells a gateway that is stuck from one that only waits. Waiting for
// a silent endpoint or on an open stream ends no attempt, and an outage ends
// them in failures and retries. Only gw is to blame when attempts keep ending
// well and their requests never finish.
type progress struct {
	last        counters
	peak        int64     // of counters.unexplained since the last progress
	first, seen time.Time // samples at which attempts had ended and nothing else moved
}

// counters sums counters. A reload or discovery can lower a sum, so only change
// has a meaning.
type counters struct {
	attempts uint64
	finished uint64 // requests and signals
	faults   uint64 // failures, retries, hedges and shed attempts
	// unexplained is attempts less the open upgrades, whose attempt ends at
	// the 101 while their request goes on.
	unexplained int64
}

// sample returns for how long the gateway has been stuck.
func (p *progress) sample(now time.Time, s *status.Snapshot) time.Duration {
	t := sumCounters(s)
	switch {
	case s.Inflight == 0 || t.finished != p.last.finished || t.faults != p.last.faults || t.attempts < p.last.attempts:
		p.first, p.seen, p.peak = time.Time{}, time.Time{}, t.unexplained
	case t.unexplained > p.peak:
		if p.first.IsZero() {
			p.first = now
		}
		p.seen, p.peak = now, t.unexplained
	}
	p.last = t
	return p.seen.Sub(p.first)
}

func sumCounters(s *status.Snapshot) (t counters) {
	for i := range s.Routes {
		t.finished += status.Sum(s.Routes[i].Outcomes)
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		t.finished += q.Accepted - q.Pending
		t.faults += q.Retries
	}
	for i := range s.Pools {
		for j := range s.Pools[i].Endpoints {
			e := &s.Pools[i].Endpoints[j]
			t.attempts += e.Attempts
			t.faults += e.Failures + e.Retries + e.Hedges + e.Shed
		}
	}
	t.unexplained = int64(t.attempts) - s.Upgrades
	return t
}
