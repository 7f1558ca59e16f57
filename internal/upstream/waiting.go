package upstream

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// cohortSpan is the least time for which a cohort takes new attempts.
	cohortSpan = 500 * time.Millisecond
	// longWait is the wait for a response head from which it is remembered, for longWaitMemory.
	longWait       = time.Second
	longWaitMemory = 10 * time.Minute
)

// cohort is the attempts that began between two looks at an endpoint. It tells
// their age at the cost of a counter, where a list would need a lock.
type cohort struct {
	waiting atomic.Int64
	closed  time.Time // all of them began before this
}

// waits follows the attempts that wait for an endpoint's response head.
type waits struct {
	newest   atomic.Pointer[cohort] // nil until the first attempt
	answered atomic.Bool            // since the last look
	longest  atomic.Int64           // wait that ended in an answer, since the last look

	// Pool.mu guards the rest.
	older       []*cohort // oldest first
	silentSince time.Time // attempts have waited at every look since, and none was answered
	usual       time.Duration
	usualAt     time.Time
}

// begin counts an attempt, until end.
func (w *waits) begin() *cohort {
	if w.newest.Load() == nil {
		w.newest.CompareAndSwap(nil, new(cohort))
	}
	c := w.newest.Load()
	c.waiting.Add(1)
	return c
}

func (w *waits) end(c *cohort, took time.Duration, answered bool) {
	c.waiting.Add(-1)
	if !answered {
		return
	}
	if !w.answered.Load() {
		w.answered.Store(true)
	}
	if took >= longWait && int64(took) > w.longest.Load() {
		w.longest.Store(int64(took))
	}
}

// look returns how many attempts wait, and a lower bound on the longest wait.
// The bound is as exact as looks are frequent. Pool.mu is held.
func (w *waits) look(now time.Time) (waiting int64, oldest time.Duration) {
	w.noteUsual(now)
	w.older = slices.DeleteFunc(w.older, func(c *cohort) bool { return c.waiting.Load() == 0 })
	for _, c := range w.older {
		waiting += c.waiting.Load()
	}
	if c := w.newest.Load(); c != nil && c.waiting.Load() > 0 {
		waiting += c.waiting.Load()
		if len(w.older) == 0 || now.Sub(w.older[len(w.older)-1].closed) >= cohortSpan {
			c.closed = now
			w.older = append(w.older, c)
			w.newest.Store(new(cohort))
		}
	}
	if w.answered.Swap(false) || waiting == 0 {
		w.silentSince = time.Time{}
	}
	if waiting > 0 && w.silentSince.IsZero() {
		w.silentSince = now
	}
	if len(w.older) > 0 {
		oldest = now.Sub(w.older[0].closed)
	}
	return waiting, oldest
}

// noteUsual keeps the longest answered wait for as long as similar ones recur.
func (w *waits) noteUsual(now time.Time) {
	if now.Sub(w.usualAt) > longWaitMemory {
		w.usual = 0
	}
	if longest := time.Duration(w.longest.Swap(0)); longest > w.usual/2 {
		w.usual, w.usualAt = max(w.usual, longest), now
	}
}

// joinCohort counts an attempt among its endpoint's waits if a response is
// due. None is while the client uploads, or on a stream with no deadline.
func (t *Transaction) joinCohort() *cohort {
	due := t.Request.Upload == nil
	if t.Unbounded {
		due = t.Timeout > 0
	}
	if t.current == nil || !due {
		return nil
	}
	return t.current.waits.begin()
}
