package pool

import (
	"fmt"
	"time"
)

// health is an endpoint's place in the cycle of ejection and readmission.
type health struct {
	state State
	cause string

	pending   bool          // it joined as Pending, and no probe has passed yet
	ejected   bool          // it owes a trial, even while Down
	length    time.Duration // of the last ejection
	until     time.Time     // when the next trial is due
	trial     uint64        // numbers the trials; only the latest may hand its turn back
	admitted  time.Time     // when it last came back
	ejections uint64
}

func (h *health) in() bool { return h.state != Ejected && h.state != Down }

// enter sets the state and queues the change for OnChange. pool.mu is held.
func (e *Endpoint[T]) enter(state State, cause string) {
	if e.health.state != state && !e.removed.Load() {
		e.pool.changes = append(e.pool.changes, change{e.id, state, cause})
	}
	e.health.state, e.health.cause = state, cause
}

// newTerm makes the calls now in flight irrelevant to ejection. pool.mu is held.
func (e *Endpoint[T]) newTerm() {
	e.term.Add(1)
	e.streak.Store(0)
	e.health.trial++
}

// eject takes e out, for twice as long as last time unless it has since stayed
// in for its slow start and as long again as it was out. pool.mu is held.
func (e *Endpoint[T]) eject(now time.Time, opts *Options, cause string) {
	h := &e.health
	if !h.ejected && now.Sub(h.admitted)-opts.SlowStart >= h.length {
		h.length = 0
	}
	h.length += min(h.length, opts.MaxEjectTime-h.length)
	h.length = min(max(h.length, opts.EjectTime), opts.MaxEjectTime)
	h.ejected, h.until = true, now.Add(h.length)
	h.ejections++
	e.newTerm()
	e.enter(Ejected, fmt.Sprintf("%s; out for %v", cause, h.length))
}

// admit begins e's slow start. pool.mu is held.
func (e *Endpoint[T]) admit(now time.Time, cause string) {
	e.health.ejected, e.health.admitted = false, now
	e.newTerm()
	e.enter(Warming, cause)
}

// judge ejects or readmits k's endpoint if the result calls for it. Only then
// does it take the lock.
func (k Pick[T]) judge(now time.Time, r Result) {
	e, p := k.Endpoint, k.Endpoint.pool
	if k.term != e.term.Load() || k.state == Down || e.removed.Load() {
		return
	}
	var streak int64
	switch v := p.view.Load(); {
	case k.state == Ejected:
		if r != Succeeded && k.trial == 0 {
			return // a last resort that fails does not lengthen the ejection
		}
	case r == Succeeded:
		if e.streak.Load() != 0 {
			e.streak.Store(0)
		}
		return
	default:
		streak = e.streak.Add(1)
		if streak < int64(v.opts.EjectAfter) || r != Failed && !v.mayEjectForErrors() {
			return
		}
	}

	p.mu.Lock()
	defer p.unlock()
	switch v := p.view.Load(); {
	case k.term != e.term.Load() || e.health.state == Down || e.health.ejected != (k.state == Ejected):
		return // it changed state while the call was being picked or judged
	case r == Succeeded:
		e.admit(now, "recovering: a trial request succeeded")
	case k.trial != 0:
		e.eject(now, v.opts, "a trial request failed")
	case r == Failed || r == Dropped && v.mayEjectForErrors():
		e.eject(now, v.opts, fmt.Sprintf("failures in a row: %d", streak))
	case v.mayEjectForErrors():
		e.eject(now, v.opts, fmt.Sprintf("error responses in a row: %d", streak))
	default:
		return
	}
	p.noteChange(now)
}

// SetDown takes the endpoint out or brings it back, on the word of a probe.
// It comes back through a slow start; if it was ejected too, through a trial
// that is due at once. Saying what already holds changes only the reason.
// A Pending endpoint that was never out takes its full share at once.
func (e *Endpoint[T]) SetDown(down bool, cause string) {
	p, h := e.pool, &e.health
	now := p.view.Load().opts.Now()
	p.mu.Lock()
	defer p.unlock()
	released := h.pending && !down
	if released {
		h.pending = false
	}
	switch {
	case down == (h.state == Down):
		if down {
			h.cause = cause
		}
		if !released {
			return
		}
	case down:
		e.newTerm()
		e.enter(Down, cause)
	case h.ejected:
		h.until = now
		e.newTerm()
		e.enter(Ejected, cause)
	default:
		e.admit(now, cause)
	}
	p.noteChange(now)
}
