package queue

import "github.com/gw/gw/internal/budget"

const (
	// leastMemory is what a route may hold however much the others do, so that none is stopped by another.
	leastMemory = 256 << 10
	// leastLoaded is that for a backlog, which can wait on disk. Hundreds of routes may have one.
	leastLoaded = 64 << 10
	// leastWindow and windowBatches size the part of a spool that is worth having in memory.
	leastWindow   = 8 << 20
	windowBatches = 4
	// allWindows is what the windows of all routes take together, however much memory there is.
	allWindows = 64 << 20
)

// reading bounds how many routes read their spools at a time, each into a
// buffer as large as a request.
var reading = make(chan struct{}, 4)

// startReading runs read unlocked, once it is this route's turn. endReading ends the turn.
func (q *Queue) startReading(read func()) {
	q.unlocked(func() {
		reading <- struct{}{}
		read()
	})
}

func endReading() { <-reading }

// countMemory brings the route's part of the budget up to date.
func (q *Queue) countMemory() {
	q.account.Recount(budget.Queues, &q.counted, int(q.store.held+max(q.reserved, q.store.spare)+q.bodyBytes+q.backlog.readerBytes))
}

// sharedMemory returns the limit of all routes together, and what the others hold.
func (q *Queue) sharedMemory() (limit, others int64) {
	if q.budget != nil {
		usage := q.budget.Usage(budget.Queues)
		limit, others = usage.Max, usage.Used-int64(q.counted)
	}
	if limit == 0 {
		return int64(never / 4), 0
	}
	return limit, others
}

// fitsBudget reports whether signals of this cost may join those in memory. A
// route that keeps up may overdraw the limit, and all such together may double it.
func (q *Queue) fitsBudget(cost int64) bool {
	limit, others := q.sharedMemory()
	own := q.store.held + q.reserved
	if own < leastMemory {
		limit *= 2
	}
	return others+own+cost <= limit
}

// window returns how much memory the signals loaded from the spool may take. As
// much again is left for the bodies of their batches, and for the spool's buffers.
func (q *Queue) window() int64 {
	return min(int64(q.config().QueueBytes)/2, q.usefulWindow(), max(q.spareMemory(), leastLoaded))
}

func (q *Queue) usefulWindow() int64 {
	cfg := q.config()
	return max(leastWindow, windowBatches*int64(cfg.Concurrency)*int64(cfg.MaxBatchBytes))
}

// spareMemory returns what the other routes leave for bytes that only add speed.
func (q *Queue) spareMemory() int64 {
	limit, others := q.sharedMemory()
	shared := min(limit/2, max(allWindows, 2*q.usefulWindow()))
	if !q.sinkTakes {
		shared /= 2 // routes whose sinks are away leave room for those that work
	}
	return shared - others
}

// shedSpare lets go of recycled signals when other routes are short of memory.
func (q *Queue) shedSpare() {
	if limit, others := q.sharedMemory(); others > 0 && others+int64(q.counted) > limit/2 {
		q.store.shrinkTo(q.store.held + leastLoaded)
	}
	q.countMemory()
}
