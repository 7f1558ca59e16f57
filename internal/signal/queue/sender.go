package queue

import (
	"runtime"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

// sender is a goroutine that takes batches from an origin and stays with each
// through its retries, which keeps order when there is only one. It holds the
// queue's lock except while it waits, and ends once it has been idle for trimEvery.
type sender struct {
	queue  *Queue
	origin *originQueue // nil while it is idle
	wake   chan struct{}
	timer  *time.Timer
	delivery

	// These are kept for their memory.
	taken    []*signal
	batch    sink.Batch
	outcomes []sink.Outcome
}

// startSender gives an origin the sender that was last idle, or a new one.
func (q *Queue) startSender(o *originQueue) {
	if last := len(q.idleSenders) - 1; last >= 0 {
		s := q.idleSenders[last]
		q.idleSenders = slices.Delete(q.idleSenders, last, last+1)
		s.origin = o
		notify(s.wake)
		return
	}
	s := &sender{queue: q, origin: o, wake: make(chan struct{}, 1), timer: time.NewTimer(never)}
	q.senders[s] = struct{}{}
	q.workers.Go(s.run)
}

func (s *sender) run() {
	q := s.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	for s.origin != nil {
		s.sendWhileDue()
		s.origin.removeSender()
		s.origin = nil
		q.idleSenders = append(q.idleSenders, s)
		q.sleep(s.timer, trimEvery, s.wake)
	}
	q.idleSenders = slices.DeleteFunc(q.idleSenders, func(idle *sender) bool { return idle == s })
	delete(q.senders, s)
}

// sendWhileDue yields before each batch. Go runs a woken goroutine next, which
// would make batches of one; this lets every request that is already runnable join.
func (s *sender) sendWhileDue() {
	q, o := s.queue, s.origin
	q.unlocked(runtime.Gosched)
	o.senderStarting = false
	for due, from := o.due(); due <= q.now(); due, from = o.due() {
		s.take(from)
		s.deliver()
		q.unlocked(runtime.Gosched)
		s.endDelivery()
	}
}

// take makes the next batch of a lane the sender's delivery. Parked signals go
// with those of their own keys, so that they reach the same endpoint.
func (s *sender) take(from *lane) {
	room, keys := s.origin.emptyBatch(), from.waiting.head.lane
	s.taken = s.taken[:0]
	var prev *signal
	for sig := from.waiting.head; sig != nil && room.signals < room.maxSignals; sig = from.waiting.after(prev) {
		if sig.lane != keys {
			prev = sig
			continue
		}
		if !room.add(sig) {
			break
		}
		s.taken = append(s.taken, from.removeAfter(prev))
	}
	s.delivery = delivery{lane: from, held: s.taken, size: len(s.taken), oldest: s.taken[0].accepted, sendingSince: never}
	s.origin.sending++
	from.sending++
	from.takenAt = s.queue.now()
	s.queue.resumeLoading()
	s.origin.wakeSender()
}

func (s *sender) endDelivery() {
	s.origin.freePlace()
	s.lane.sending--
	switch {
	case s.delivered > 0:
		s.lane.runBatches = 0
	case s.parked > 0 && !s.lane.isParked():
		s.lane.runBatches++
		s.lane.runUntil = s.queue.now() + min(s.queue.config().Linger, noTTL) + runPause
	}
	s.delivery = delivery{}
	clear(s.taken)
}

// pause waits between attempts. The sender of a key or of parked signals
// lends its place meanwhile, so that they hold up no others.
func (s *sender) pause(d time.Duration) {
	q, o := s.queue, s.origin
	if !s.lane.serial() {
		q.sleep(s.timer, d, s.wake)
		return
	}
	o.freePlace()
	o.wakeSender()
	q.sleep(s.timer, d, s.wake)
	o.returning++
	for o.sending >= q.config().Concurrency && !q.stopped {
		o.placeFree.Wait()
	}
	o.returning--
	o.sending++
}
