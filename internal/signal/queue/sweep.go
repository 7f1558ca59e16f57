package queue

import "time"

const (
	// sweepEvery is how late a waiting signal may be found expired.
	sweepEvery = 100 * time.Millisecond
	// trimEvery is how long unused memory and senders are kept.
	trimEvery = 5 * time.Second
)

// sweepUntilStopped does all that time alone brings about, so that no signal
// needs a timer. It rests while there is nothing to look after.
func (q *Queue) sweepUntilStopped() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for trimAt := trimEvery; ; {
		select {
		case <-tick.C:
		case <-q.wakeSweep:
			tick.Reset(sweepEvery)
		case <-q.running.Done():
			return
		}
		now := q.now()
		q.sweep(now)
		if now >= trimAt {
			trimAt = now + trimEvery
			if q.trim() {
				tick.Stop()
			}
		}
	}
}

// sweep drops expired signals and removes idle origins.
func (q *Queue) sweep(now time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noteKeeping()
	var late list
	for name, o := range q.origins {
		for _, l := range o.lanes {
			l.expire(&late, now)
		}
		o.advanceRounds(now)
		o.used = min(o.used, now)
		if o.pending+o.reserved+o.senders == 0 && !o.hasParked() && now-o.used >= q.config().IdleTimeout {
			o.dueTimer.Stop()
			delete(q.origins, name)
		}
	}
	lostBefore := q.letters.lost
	q.shedLetters(now-slowDiskAfter, q.letterRoom(), everySignal)
	q.shedSpare()
	if lost := q.letters.lost - lostBefore; lost > 0 {
		q.logUnlocked(q.letterLog.Error().Uint64("lost", lost).Err(errSlowDisk), "dead letters not written")
	}
	q.drop(late, expired, nil)
}

// trim gives back what a burst left behind, and reports whether all is at rest.
func (q *Queue) trim() (resting bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, o := range q.origins {
		// Try a larger batch again, in case the sink's limit has risen.
		o.learned.maxBytes *= 2
		if o.learned.maxBytes >= int(q.config().MaxBatchBytes) {
			o.learned.maxBytes = 0
		}
	}
	resting = len(q.origins) == 0 && q.store.peak == 0
	q.store.trim()
	q.countMemory()
	return resting
}
