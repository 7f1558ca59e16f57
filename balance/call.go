package balance

import (
	"sync/atomic"
	"time"
)

// Load is what has been measured of one endpoint. It outlives the Pickers that
// use it. The zero value is a cold endpoint; a Load must not be copied.
//
// The count of calls in flight is exact. The averages are read and written
// without a lock, so of two simultaneous samples one may be lost.
type Load struct {
	inflight atomic.Int64
	peak     peak
	classic  classic
}

// Call is one call to one member.
type Call struct {
	picker *Picker
	load   *Load
	start  int64
}

// Start counts a call to member i as in flight, until its Done.
func (p *Picker) Start(i int, now time.Time) Call {
	c := Call{p, p.members[i].Load, nanos(now)}
	c.load.inflight.Add(1)
	if p.opts.Policy == P2CClassic {
		c.load.classic.picked.Store(c.start)
	} else if !c.load.peak.proven() {
		c.load.peak.trial.Store(c.start)
	}
	return c
}

// Report records how the call went and how long it took. Call it at most once.
func (c Call) Report(now time.Time, ok bool) {
	opts := &c.picker.opts
	switch {
	case opts.Policy == P2CClassic:
		c.load.classic.record(c.start, nanos(now), ok, opts.Decay)
	case ok:
		c.load.peak.succeed(c.start, nanos(now), c.picker)
	default:
		c.load.peak.fail(c.start, nanos(now), opts.FailurePenalty)
	}
	c.load.peak.endTrial(c.start)
}

// Overtaken stands in for Report when a call is given up because another was
// faster. P2C learns that the endpoint takes at least this long.
func (c Call) Overtaken(now time.Time) {
	k := &c.load.peak
	if c.picker.opts.Policy == P2C && nanos(now)-c.start > k.average.Load() {
		k.measure(c.start, nanos(now), c.picker)
	}
}

// Done ends the call. Call it exactly once. Without a Report, the call counts
// neither for nor against its endpoint.
func (c Call) Done() {
	c.load.peak.endTrial(c.start)
	c.load.inflight.Add(-1)
}

// Penalize makes P2C shun an endpoint as after a failed call, for a fault that
// no Report covers.
func (p *Picker) Penalize(l *Load, now time.Time) {
	if p.opts.Policy == P2C {
		l.peak.fail(nanos(now), nanos(now), p.opts.FailurePenalty)
	}
}

// Stats are the numbers of one endpoint.
type Stats struct {
	// Inflight is the number of calls started and not done.
	Inflight int
	// Latency is the policy's average, without any penalty; 0 before the first response.
	Latency time.Duration
	// Success is P2CClassic's score, from 0 to 1000. Other policies leave it at 1000.
	Success int
}

// Stats returns the numbers of an endpoint as p's policy keeps them.
func (p *Picker) Stats(l *Load) Stats {
	latency := l.peak.latency()
	if p.opts.Policy == P2CClassic {
		latency = l.classic.lag.Load()
	}
	return Stats{int(l.inflight.Load()), time.Duration(latency), int(l.classic.success())}
}

// Load returns the Load of member i.
func (p *Picker) Load(i int) *Load { return p.members[i].Load }
