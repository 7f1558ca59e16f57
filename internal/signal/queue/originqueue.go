package queue

import (
	"math"
	"slices"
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
	// each origin's first, whose stacks and connections are memory too.
	maxExtraSenders = 256
)

// originQueue is the signals for one origin. The queue's lock guards all but drops.
type originQueue struct {
	queue *Queue
	name  string
	drops atomic.Uint64

	pending  int   // signals waiting or with a sender
	bytes    int64 // their cost
	reserved int   // signals that have been promised room
	used     time.Duration
	learned  learned
	rate     sinkRate
	parking  parking
	lanes    []*lane // by index

	// The latest attempt and the latest signal that the sink has taken.
	passedAttempt uint64
	passedNumber  int64

	senders   int
	sending   int       // places taken, of the concurrency
	returning int       // senders that wait to get their place back
	placeFree sync.Cond // for those

	senderStarting bool // one is about to look at the lanes
	dueTimer       *time.Timer
	dueAt          time.Duration // when that fires, or never
}

// learned is what verdicts have shown about a sink.
type learned struct {
	singles  bool // it reads no batches
	trust    int  // signs of that to overlook, since it has read one
	maxBytes int  // above 0, a batch size that it takes
}

// originFor returns an origin's queue, which it makes if need be.
func (q *Queue) originFor(origin []byte) *originQueue {
	o := q.origins[string(origin)]
	if o == nil {
		o = &originQueue{queue: q, name: string(origin), used: never, dueAt: never, passedNumber: math.MinInt64}
		o.placeFree.L = &q.mu
		o.dueTimer = time.AfterFunc(never, o.onDue)
		o.lane(plainLane)
		q.origins[o.name] = o
		notify(q.wakeSweep)
	}
	return o
}

func (o *originQueue) lane(index int) *lane {
	for len(o.lanes) <= index {
		o.lanes = append(o.lanes, &lane{index: len(o.lanes)})
	}
	return o.lanes[index]
}

// add counts a new signal.
func (o *originQueue) add(s *signal) {
	s.origin = o
	o.pending++
	o.bytes += s.cost()
}

// remove moves the waiting signals that match to dst.
func (o *originQueue) remove(dst *list, match func(*signal) bool) {
	for _, l := range o.lanes {
		l.remove(dst, match)
	}
}

// batchRoom is the size of a batch, and its limits.
type batchRoom struct {
	signals, maxSignals int
	bytes, maxBytes     int // of the signals and their framing
	framing             int // for each signal
}

func (o *originQueue) emptyBatch() batchRoom {
	s := o.queue.settings.Load()
	room := batchRoom{maxSignals: s.Signal.MaxBatch, maxBytes: int(s.Signal.MaxBatchBytes), framing: s.Sink.Framing()}
	if o.learned.singles {
		room.maxSignals = 1
	}
	if o.learned.maxBytes > 0 {
		room.maxBytes = min(room.maxBytes, o.learned.maxBytes)
	}
	room.bytes = 1 // the opening bracket
	return room
}

// add counts a signal if it fits. The first always does.
func (b *batchRoom) add(s *signal) bool {
	bytes := b.bytes + s.size() + b.framing
	if b.signals > 0 && (b.signals >= b.maxSignals || bytes > b.maxBytes) {
		return false
	}
	b.signals, b.bytes = b.signals+1, bytes
	return true
}

// due returns when the next batch should leave, as things stand, and from which
// lane. Of lanes that are due it takes the one that has waited longest.
func (o *originQueue) due() (due time.Duration, from *lane) {
	cfg := o.queue.config()
	if o.sending+o.returning >= cfg.Concurrency || o.queue.stopped {
		return never, nil
	}
	wait := min(cfg.Linger, noTTL)
	if o.sending > 0 {
		wait = max(wait, secondSenderDelay)
	}
	if o.queue.closing.Load() {
		wait = 0
	}
	due = never
	for _, l := range o.lanes[parkedLane:] {
		if l.waiting.len == 0 || l.serial() && l.sending > 0 || o.awaitsLoading(l) || o.awaitsKeys(l) {
			continue
		}
		at := l.waiting.head.accepted
		if wait > 0 && !l.blocked && !l.isParked() && l.waiting.len < cfg.QueueCapacity && !l.fills(o.emptyBatch()) {
			at = min(at+wait, l.urgent)
		}
		if at < due {
			due, from = at, l
		}
	}
	return due, from
}

// awaitsKeys reports whether the plain lane of a route that keeps all in order is behind signals that an earlier config gave a key.
func (o *originQueue) awaitsKeys(l *lane) bool {
	if cfg := o.queue.config(); l.index != plainLane || cfg.Key != "" || cfg.Concurrency > 1 {
		return false
	}
	return slices.ContainsFunc(o.lanes[plainLane+1:], func(keyed *lane) bool { return keyed.waiting.len+keyed.sending > 0 })
}

// freePlace ends a sender's use of the concurrency.
func (o *originQueue) freePlace() {
	o.sending--
	if o.returning > 0 {
		o.placeFree.Signal()
	}
}

// wakeSender sees to it that a sender looks at the lanes by the time one is due.
func (o *originQueue) wakeSender() {
	if o.senderStarting {
		return
	}
	q := o.queue
	switch due, _ := o.due(); {
	case due >= o.dueAt:
	case due > q.now():
		o.dueAt = due
		o.dueTimer.Reset(due - q.now())
	case o.senders == 0 || q.extraSenders < maxExtraSenders+q.config().Concurrency:
		q.extraSenders += min(o.senders, 1)
		o.senders++
		o.senderStarting = true
		q.startSender(o)
	}
}

func (o *originQueue) onDue() {
	o.queue.mu.Lock()
	defer o.queue.mu.Unlock()
	o.dueAt = never
	o.wakeSender()
}

func (o *originQueue) removeSender() {
	o.senders--
	o.queue.extraSenders -= min(o.senders, 1)
	o.wakeSender()
}
