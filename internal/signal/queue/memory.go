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

// countMemory brings the route's part of the budget up to date. The lock is held.
func (o *Queue) countMemory() {
	o.account.Recount(budget.Queues, &o.counted, int(o.store.held+max(o.reserved, o.store.spare)+o.bodyBytes.Load()+o.backlog.readerBytes))
}

// sharedMemory returns the limit of all routes together, and what the others hold.
func (o *Queue) sharedMemory() (limit, others int64) {
	if o.budget != nil {
		usage := o.budget.Usage(budget.Queues)
		limit, others = usage.Max, usage.Used-int64(o.counted)
	}
	if limit == 0 {
		return int64(never / 4), 0
	}
	return limit, others
}

// fitsBudget reports whether signals of this cost may join those in memory. A
// route that keeps up may overdraw the limit, and all such together may double it.
func (o *Queue) fitsBudget(cost int64) bool {
	limit, others := o.sharedMemory()
	own := o.store.held + o.reserved
	if own < leastMemory {
		limit *= 2
	}
	return others+own+cost <= limit
}

// window returns how much memory the signals loaded from the spool may take. As
// much again is left for the bodies of their batches, and for the spool's buffers.
func (o *Queue) window() int64 {
	return min(int64(o.config().QueueBytes)/2, o.usefulWindow(), max(o.spareMemory(), leastLoaded))
}

func (o *Queue) usefulWindow() int64 {
	cfg := o.config()
	return max(leastWindow, windowBatches*int64(cfg.Concurrency)*int64(cfg.MaxBatchBytes))
}

// spareMemory returns what the other routes leave for bytes that only add speed.
func (o *Queue) spareMemory() int64 {
	limit, others := o.sharedMemory()
	shared := min(limit/2, max(allWindows, 2*o.usefulWindow()))
	if !o.sinkTakes {
		shared /= 2 // routes whose sinks are away leave room for those that work
	}
	return shared - others
}

// shedSpare lets go of recycled signals when other routes are short of memory.
func (o *Queue) shedSpare() {
	if limit, others := o.sharedMemory(); others > 0 && others+int64(o.counted) > limit/2 {
		o.store.shrinkTo(o.store.held + leastLoaded)
	}
	o.countMemory()
}
