package queue

import (
	"math"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// secondSenderDelay is how long signals wait for a request in flight to end before
	// another starts beside it. With a fast receiver one sender then carries
	// everything in large batches, and a slow one still gets its concurrency.
	secondSenderDelay = 2 * time.Millisecond
	// maxExtraSenders, plus the concurrency, bounds a route's senders beyond
	// each queue's first, whose stacks and connections are memory too.
	maxExtraSenders = 256
)

// originQueue is the signals for one origin. The queue's lock guards all but drops.
type originQueue struct {
	owner  *Queue
	origin string
	drops  atomic.Uint64

	pending  int   // signals waiting or with a sender
	bytes    int64 // their cost
	reserved int   // signals that have been promised room
	used     time.Duration
	learned  learned
	pace     pace
	parking  parking
	lanes    []*lane // by index

	// The latest attempt and the latest signal that the sink has taken.
	passedAttempt uint64
	passedNumber  int64

	senders   int
	sending   int       // places taken, of the concurrency
	returning int       // senders that wait to get their place back
	placeFree sync.Cond // for those
	idle      []*sender // the most recent last
	woken     *sender   // about to look at the queue
	watcher   *sender   // asleep until the waiting signals are due
}

// learned is what verdicts have shown about a sink.
type learned struct {
	singles  bool // it reads no batches
	trust    int  // signs of that to overlook, since it has read one
	maxBytes int  // above 0, a batch size that it takes
}

// queueFor returns an origin's queue, which it makes if need be.
func (o *Queue) queueFor(origin []byte) *originQueue {
	q := o.queues[string(origin)]
	if q == nil {
		q = &originQueue{owner: o, origin: string(origin), used: never, passedNumber: math.MinInt64}
		q.placeFree.L = &o.mu
		o.queues[q.origin] = q
		notify(o.wakeSweep)
	}
	return q
}

func (q *originQueue) lane(index int) *lane {
	for len(q.lanes) <= index {
		q.lanes = append(q.lanes, &lane{index: len(q.lanes)})
	}
	return q.lanes[index]
}

// add counts a new signal.
func (q *originQueue) add(s *signal) {
	s.queue = q
	q.pending++
	q.bytes += s.cost()
}

// remove moves the waiting signals that match to dst.
func (q *originQueue) remove(dst *list, match func(*signal) bool) {
	q.parking.resting.remove(dst, match)
	for _, l := range q.lanes {
		l.remove(dst, match)
	}
}

// batchLimit bounds a batch. One signal always fits.
type batchLimit struct {
	signals int
	bytes   int // of the signals and their framing
	framing int // for each signal
}

func (q *originQueue) limit() batchLimit {
	cfg := q.owner.config()
	limit := batchLimit{cfg.MaxBatch, int(cfg.MaxBatchBytes), q.owner.settings.Load().Sink.Framing()}
	if q.learned.singles {
		limit.signals = 1
	}
	if q.learned.maxBytes > 0 {
		limit.bytes = min(limit.bytes, q.learned.maxBytes)
	}
	limit.bytes-- // the opening bracket
	return limit
}

// due returns when the next batch should leave, as things stand, and from which
// lane. Of lanes that are due it takes the one that has waited longest.
func (q *originQueue) due() (due time.Duration, from *lane) {
	cfg := q.owner.config()
	if q.sending+q.returning >= cfg.Concurrency {
		return never, nil
	}
	wait := min(cfg.Linger, noTTL)
	if q.sending > 0 {
		wait = max(wait, secondSenderDelay)
	}
	if q.owner.closing.Load() {
		wait = 0
	}
	due = never
	for _, l := range q.lanes {
		if l.waiting.len == 0 || l.serial() && l.sending > 0 {
			continue
		}
		at := l.waiting.head.accepted
		if wait > 0 && !l.blocked && !l.isParked() && l.waiting.len < cfg.QueueCapacity && !l.fills(q.limit()) {
			at = min(at+wait, l.urgent)
		}
		if at < due {
			due, from = at, l
		}
	}
	return due, from
}

// freePlace ends a sender's use of the concurrency.
func (q *originQueue) freePlace() {
	q.sending--
	if q.returning > 0 {
		q.placeFree.Signal()
	}
}

// wakeSender sees to it that a sender looks at the queue by the time it is due.
func (q *originQueue) wakeSender() {
	if q.woken != nil || q.owner.stopped.Load() {
		return
	}
	o := q.owner
	switch due, _ := q.due(); {
	case due == never:
	case q.watcher != nil:
		if due < q.watcher.until {
			q.woken = q.watcher
			notify(q.woken.wake)
		}
	case len(q.idle) > 0:
		last := len(q.idle) - 1
		q.woken, q.idle[last] = q.idle[last], nil
		q.idle = q.idle[:last]
		notify(q.woken.wake)
	case q.senders == 0 || o.extraSenders < maxExtraSenders+o.config().Concurrency:
		q.senders++
		if q.senders > 1 {
			o.extraSenders++
		}
		q.woken = newSender(q)
		o.senders[q.woken] = struct{}{}
		o.workers.Go(q.woken.run)
	}
}

// dismiss ends the senders that have been idle since before a moment.
func (q *originQueue) dismiss(before time.Duration) {
	for len(q.idle) > 0 && q.idle[0].idleSince < before {
		q.idle[0].dismissed = true
		notify(q.idle[0].wake)
		q.idle[0], q.idle = nil, q.idle[1:]
		q.senders--
		if q.senders > 0 {
			q.owner.extraSenders--
		}
	}
}
