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
func (o *Queue) sweepUntilStopped() {
	tick := time.NewTicker(sweepEvery)
	defer tick.Stop()
	for trimAt := trimEvery; ; {
		select {
		case <-tick.C:
		case <-o.wakeSweep:
			tick.Reset(sweepEvery)
		case <-o.running.Done():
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
		q.parking.resting.expire(&late, now)
		q.advanceRounds(now)
		q.used = min(q.used, now)
		if q.pending == 0 && !q.hasParked() && q.reserved == 0 && len(q.idle) == q.senders && now-q.used >= cfg.IdleTimeout {
			q.dismiss(never)
			delete(o.queues, origin)
		}
	}
	lost := o.letters.lost
	o.shedLetters(now-slowDiskAfter, o.letterRoom(), everySignal)
	lost = o.letters.lost - lost
	o.shedSpare()
	o.mu.Unlock()
	if lost > 0 && o.letterLog.due(now) {
		o.log.Error().Str("route", o.route).Uint64("lost", lost).Err(errSlowDisk).Msg("dead letters not written")
	}
	o.drop(late, expired, nil)
}

// trim gives back what a burst left behind, and reports whether all is at rest.
func (o *Queue) trim(now time.Duration) (resting bool) {
	o.mu.Lock()
	for _, q := range o.queues {
		q.dismiss(now - trimEvery)
		// Feel for a larger batch again, in case the refusal was a passing thing.
		q.learned.maxBytes *= 2
		if q.learned.maxBytes >= int(o.config().MaxBatchBytes) {
			q.learned.maxBytes = 0
		}
	}
	resting = len(o.queues) == 0 && o.store.peak == 0
	o.store.trim()
	o.countMemory()
	o.mu.Unlock()
	return resting
}
