package spool

import (
	"runtime"
	"time"
)

// A sync costs as much CPU as dozens of requests. So on a busy route the writer
// waits for the clients that have just had their result, who mostly send again at once.
const (
	leastBusyClients = 16
	maxGatherWait    = time.Millisecond // from the last result
)

// isGathered reports whether the writer need wait for no more requests. in.mu is held.
func (in *intake) isGathered() bool {
	g := in.gathering
	return g == nil || g.full || len(g.tasks) >= in.clients || in.clients < leastBusyClients || !time.Now().Before(in.gatherUntil)
}

// take returns the group for the next sync, or nil. timer is the writer's own.
func (in *intake) take(timer *time.Timer) *group {
	// Go runs a woken goroutine next, which would make groups of one.
	// Yielding lets every request that is already runnable share this sync.
	runtime.Gosched()

	in.mu.Lock()
	defer in.mu.Unlock()
	for !in.isGathered() {
		timer.Reset(time.Until(in.gatherUntil))
		in.mu.Unlock()
		select {
		case <-in.wake:
			timer.Stop()
		case <-timer.C:
		}
		in.mu.Lock()
	}
	in.writing, in.gathering = in.gathering, nil
	in.room.Broadcast()
	return in.writing
}
