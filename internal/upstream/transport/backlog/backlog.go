// Package backlog decides what becomes of the calls that wait for a connection
// to one endpoint: who is served next, and who is refused. The line itself, and
// the lock that guards it, are the caller's.
//
// A line that stops growing is served in order, so a burst loses nothing. One
// that keeps growing is a standing queue. As in CoDel with adaptive LIFO, the
// newest call is then served first, and the old ones are refused.
package backlog

import (
	"time"
)

const (
	// A line is a standing queue once it has grown in growingPeriods periods in a row. A
	// period lasts minPeriod and twice the endpoint's latency, and has minArrivals, at least.
	growingPeriods = 2
	minPeriod      = 500 * time.Millisecond
	minArrivals    = 8

	// A call waits in a standing queue for minWait, or twice the latency if that is longer.
	minWait = 100 * time.Millisecond

	// stallMemory is how long uploads come last after one has stalled.
	stallMemory = 5 * time.Second
)

// Ticket is what is known of one waiting call.
type Ticket struct {
	Call
	joined time.Time
}

// Call is what the line must know of a call.
type Call struct {
	Deadline time.Time
	Latency  LatencySource // or nil
	// Batch says that it carries signals. Those are bounded in number and were
	// accepted long ago, so they keep their place and are never refused early.
	Batch bool
}

// LatencySource tells how fast an endpoint responds.
type LatencySource interface {
	// Latency is the usual wait for a response head, or 0 if that is unknown. It takes no lock.
	Latency() time.Duration
}

// Waited returns how long the call has been in line.
func (t *Ticket) Waited(now time.Time) time.Duration { return now.Sub(t.joined) }

func (t *Ticket) latency() time.Duration {
	if t.Latency == nil {
		return 0
	}
	return t.Latency.Latency()
}

func (t *Ticket) period() time.Duration { return max(minPeriod, 2*t.latency()) }

// Monitor follows one line. The zero value is ready.
type Monitor struct {
	began           time.Time // the current period
	arrived, served int       // in it
	grown           int       // periods in a row
	standingUntil   time.Time
	stalledAt       time.Time
}

// Join notes a call that begins to wait. first says that the line was empty.
func (m *Monitor) Join(call Call, now time.Time, first bool) Ticket {
	t := Ticket{Call: call, joined: now}
	switch {
	case first:
		m.grown = 0
		m.beginPeriod(now)
	case m.arrived >= minArrivals && now.Sub(m.began) >= t.period():
		m.grown++
		// The margin is for clients that each ask again once served, whose line only wavers.
		if m.arrived <= m.served+m.served/16+2 {
			m.grown = 0
		}
		if m.grown >= growingPeriods {
			m.standingUntil = now.Add(t.period())
		}
		m.beginPeriod(now)
	}
	m.arrived++
	return t
}

func (m *Monitor) beginPeriod(now time.Time) { m.began, m.arrived, m.served = now, 0, 0 }

// Serve notes that a waiting call got its turn.
func (m *Monitor) Serve() { m.served++ }

// Standing reports whether the line is a standing queue, of which the newest
// call is served first. That ends a period after the last call was refused.
func (m *Monitor) Standing(now time.Time) bool { return now.Before(m.standingUntil) }

// Sheds reports whether a call must now be refused: it has waited too long in a
// standing queue, or has too little time left for a response.
func (m *Monitor) Sheds(t *Ticket, now time.Time) bool {
	latency, left := t.latency(), t.Deadline.Sub(now)
	if t.Batch {
		return left <= 0
	}
	if m.Standing(now) && t.Waited(now) >= max(minWait, 2*latency) {
		m.standingUntil = now.Add(t.period())
		return true
	}
	// Long polls can make the average say little of this call, so it may always wait for half its time.
	return left <= min(latency*3/2, t.Deadline.Sub(t.joined)/2)
}

// NoteStall notes that a stalled upload was ended to make room.
func (m *Monitor) NoteStall(now time.Time) { m.stalledAt = now }

// UploadsLast reports whether calls with no flowing upload go first. Otherwise a
// line of stalled uploads would hold each connection in turn.
func (m *Monitor) UploadsLast(now time.Time) bool { return now.Sub(m.stalledAt) < stallMemory }
