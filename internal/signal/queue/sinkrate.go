package queue

import (
	"cmp"
	"math"
	"time"
)

// sinkRate is how fast an origin's sink works.
type sinkRate struct {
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

// record notes a delivery that has just ended. With waited, that was not all the sink's time.
func (r *sinkRate) record(began, now time.Duration, signals int, waited bool) {
	took := now - began
	if r.batchTime == 0 {
		r.batchSize = float64(signals)
	}
	r.batchSize += (float64(signals) - r.batchSize) / 4
	switch {
	case r.batchTime > 0:
		// The batch that rode out an outage says little about the next.
		r.batchTime += (min(took, 4*r.batchTime+time.Millisecond) - r.batchTime) / 4
	case !waited:
		r.batchTime = took
	default:
		r.batchTime = time.Millisecond
	}
	r.passedAt = now
	if b := &r.backlog; b.began > 0 {
		b.batches++
		b.signals += signals
		b.retried = b.retried || waited
	}
}

// lateBy returns by how much the signals of s would miss a ttl, with some margin,
// behind those that are ahead. It is 0 or less if they would not, and during an
// outage, whose end nobody can foresee.
func (o *originQueue) lateBy(s *Submission, ahead int, ttl time.Duration) time.Duration {
	q, r := o.queue, &o.rate
	places := q.config().Concurrency
	now := s.Now.Sub(q.epoch)
	if ahead == 0 || r.batchTime == 0 || now-r.passedAt > time.Second+2*r.batchTime {
		r.backlog = newBacklog{}
		return 0
	}
	if len(o.lanes) > plainLane+1 {
		places = min(places, max(o.busyLanes(), 1))
	}
	empty := o.emptyBatch()
	perBatch := max(min(empty.maxSignals, (empty.maxBytes-empty.bytes)/(len(s.Signals[0])+empty.framing)), 1)
	waiting := ahead + len(s.Signals)
	switch round := perBatch * places; {
	case waiting <= round:
		r.backlog = newBacklog{}
		return 0
	case ahead > round:
		r.backlog.began = cmp.Or(r.backlog.began, now)
		// Full batches are on their way. Until they are timed, they may take longer by their size.
		perBatch = min(perBatch, int(math.Ceil(r.batchSize)))
	}
	rounds := (waiting-1)/(perBatch*places) + 1
	wait := max(float64(rounds)*float64(r.batchTime), r.backlog.timeFor(waiting, places, now))
	return time.Duration(min(wait, float64(noTTL))) - ttl/5*4
}

func (o *originQueue) busyLanes() (n int) {
	for _, l := range o.lanes[parkedLane:] {
		if l.sending > 0 || l.waiting.len > 0 {
			n++
		}
	}
	return n
}
