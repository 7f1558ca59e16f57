package queue

import (
	"runtime/debug"
	"time"
)

const (
	// sweepEvery is how late a waiting signal may be found expired.
	sweepEvery = 100 * time.Millisecond
	// trimEvery is how long unused memory and senders are kept.
	trimEvery = 5 * time.Second
	// burstBytes is how much freed memory is worth a collection of its own.
	burstBytes = 16 << 20
)

// sweepUntilStopped does all that time alone brings about, so that no signal
// needs a timer. It rests while there is nothing to look after.
func (o *Queue) sweepUntilStopped() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for trimAt := trimEvery; ; {
		select {
		case <-tick.C:
		case <-o.wakeSweep:
			tick.Reset(sweepEvery)
		case <-o.stop:
			return
		}
		now := o.now()
		o.sweep(now)
		if now >= trimAt {
			trimAt = now + trimEvery
			if o.trim(now) {
				tick.Stop()
			}
		}
		o.collect()
	}
}

// sweep drops expired signals and removes idle queues.
func (o *Queue) sweep(now time.Duration) {
	var late list
	o.mu.Lock()
	cfg := o.config()
	o.noteKeeping()
	for origin, q := range o.queues {
		for _, l := range q.lanes {
			l.expire(&late, now)
		}
		q.used = min(q.used, now)
		if q.pending == 0 && q.reserved == 0 && len(q.parked) == q.senders && now-q.used >= cfg.IdleTimeout {
			q.dismiss(never)
			delete(o.queues, origin)
		}
	}
	o.resumeLoading()
	o.shedLetters(now-slowDiskAfter, int64(cfg.QueueBytes)/8)
	o.mu.Unlock()
	o.drop(late, expired, cause{})
}

// trim gives back what a burst left behind, and reports whether all is at rest.
func (o *Queue) trim(now time.Duration) (resting bool) {
	o.mu.Lock()
	for _, q := range o.queues {
		q.dismiss(now - trimEvery)
		// Feel for a larger batch again, in case a 413 was a passing thing.
		q.learned.maxBytes *= 2
		if q.learned.maxBytes >= int(o.config().MaxBatchBytes) {
			q.learned.maxBytes = 0
		}
	}
	resting = len(o.queues) == 0 && o.store.peak == 0
	o.store.trim()
	o.mu.Unlock()
	return resting
}

// collect returns the memory that the store has let go of, once it is much.
// Left alone, a gateway that allocates nothing would keep it for minutes, and
// a full queue whose signals change size would double the heap.
func (o *Queue) collect() {
	o.mu.Lock()
	due := o.store.shed >= max(burstBytes, o.store.held/4)
	if due {
		o.store.shed = 0
	}
	o.mu.Unlock()
	if due {
		debug.FreeOSMemory()
	}
}
