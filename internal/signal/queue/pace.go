package queue

import (
	"cmp"
	"math"
	"time"
)

// pace is how fast a queue's sink works.
type pace struct {
	batchTime time.Duration // an average, retries included; 0 until it is known
	batchSize float64       // the average signals of those batches
	passedAt  time.Duration // when a batch was last delivered
	backlog   newBacklog
}

// newBacklog counts what the sink takes in the first rounds of a backlog. Until
// then batchTime is that of a sink with less to do, which may not keep its speed.
type newBacklog struct {
	began            time.Duration // 0 while all that waits fits in one round
	batches, signals int
	retried          bool // so the count is of an outage
}

const newBacklogRounds = 2

// timeFor returns how long n signals take at the rate so far, or 0 if that says nothing.
func (b *newBacklog) timeFor(n, places int, now time.Duration) float64 {
	if b.retried || b.signals == 0 || b.batches >= newBacklogRounds*places {
		return 0
	}
	return float64(now-b.began) * float64(n) / float64(b.signals)
}

// notePace records a delivery that began at a moment and has just ended.
func (s *sender) notePace(began time.Duration, signals int) {
	o, p := s.owner, &s.queue.pace
	now := o.now()
	o.mu.Lock()
	defer o.mu.Unlock()
	took := now - began
	if p.batchTime == 0 {
		p.batchSize = float64(signals)
	}
	p.batchSize += (float64(signals) - p.batchSize) / 4
	switch {
	case p.batchTime > 0:
		// The batch that rode out an outage says little about the next.
		p.batchTime += (min(took, 4*p.batchTime+time.Millisecond) - p.batchTime) / 4
	case s.delivery.retryAt == 0:
		p.batchTime = took
	default:
		p.batchTime = time.Millisecond
	}
	p.passedAt = now
	if b := &p.backlog; b.began > 0 {
		b.batches++
		b.signals += signals
		b.retried = b.retried || s.delivery.retryAt != 0
	}
}

// lateBy returns by how much the signals of s would miss a ttl, with some margin,
// behind those that are ahead. It is 0 or less if they would not, and during an
// outage, whose end nobody can foresee.
func (q *originQueue) lateBy(s *Submission, ahead int, ttl time.Duration) time.Duration {
	o, p := q.owner, &q.pace
	places := o.config().Concurrency
	now := s.Now.Sub(o.epoch)
	if ahead == 0 || p.batchTime == 0 || now-p.passedAt > time.Second+2*p.batchTime {
		p.backlog = newBacklog{}
		return 0
	}
	if len(q.lanes) > plainLane+1 {
		places = min(places, max(q.busyLanes(), 1))
	}
	limit := q.limit()
	perBatch := max(min(limit.signals, limit.bytes/(len(s.Signals[0])+limit.framing)), 1)
	waiting := ahead + len(s.Signals)
	switch round := perBatch * places; {
	case waiting <= round:
		p.backlog = newBacklog{}
		return 0
	case ahead > round:
		p.backlog.began = cmp.Or(p.backlog.began, now)
		// Full batches are on their way. Until they are timed, they may take longer by their size.
		perBatch = min(perBatch, int(math.Ceil(p.batchSize)))
	}
	rounds := (waiting-1)/(perBatch*places) + 1
	wait := max(float64(rounds)*float64(p.batchTime), p.backlog.timeFor(waiting, places, now))
	return time.Duration(min(wait, float64(noTTL))) - ttl/5*4
}

func (q *originQueue) busyLanes() (n int) {
	for _, l := range q.lanes {
		if l.sending > 0 || l.waiting.len > 0 {
			n++
		}
	}
	return n
}
