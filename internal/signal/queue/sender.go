package queue

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

// sender is a goroutine that takes batches from one queue and stays with each
// through its retries, which keeps order when there is only one. It ends when
// its queue dismisses it or the queue stops.
type sender struct {
	owner    *Queue
	queue    *originQueue
	wake     chan struct{}
	timer    *time.Timer
	taken    []*signal
	delivery delivery
	hasTurn  bool // to send parked signals
	// Of the attempt under way.
	batch        sink.Batch
	outcomes     []sink.Outcome
	passed       []*signal
	sendingSince atomic.Int64 // or never

	// Guarded by the queue's lock.
	oldest    time.Duration // when its first signal was accepted, or never
	until     time.Duration // as the watcher
	idleSince time.Duration
	dismissed bool
}

func newSender(q *originQueue) *sender {
	s := &sender{owner: q.owner, queue: q, wake: make(chan struct{}, 1), timer: time.NewTimer(never), oldest: never}
	s.sendingSince.Store(int64(never))
	return s
}

func (s *sender) run() {
	o, q := s.owner, s.queue
	defer s.timer.Stop()
	for sent := false; ; {
		// Go runs a woken goroutine next, which would make batches of one.
		// Yielding lets every request that is already runnable join this batch.
		runtime.Gosched()

		o.mu.Lock()
		if sent {
			s.endDelivery()
		}
		if q.woken == s {
			q.woken = nil
		}
		if q.watcher == s {
			q.watcher = nil
		}
		select {
		case <-s.wake: // a wake-up that lost the race with the timer
		default:
		}
		if s.dismissed || o.stopped.Load() {
			delete(o.senders, s)
			o.mu.Unlock()
			return
		}

		now := o.now()
		due, from := q.due()
		sent = due <= now
		switch {
		case sent:
			s.take(from, now)
			o.mu.Unlock()
			s.deliver()
			clear(s.taken)
		case due != never && q.watcher == nil:
			q.watcher, s.until = s, due
			o.mu.Unlock()
			s.sleep(due-now, nil)
		default:
			s.idleSince = now
			q.idle = append(q.idle, s)
			q.wakeSender() // the watcher's time may be too late now
			o.mu.Unlock()
			select {
			case <-s.wake:
			case <-o.running.Done():
			}
		}
	}
}

// take makes the next batch of a lane the sender's delivery. Parked signals go
// with those of their own keys, so that they reach the same endpoint.
func (s *sender) take(from *lane, now time.Duration) {
	q := s.queue
	limit, keys := q.limit(), from.waiting.head.lane
	s.taken = s.taken[:0]
	var prev *signal
	for sig := from.waiting.head; sig != nil && len(s.taken) < limit.signals; sig = from.waiting.after(prev) {
		if sig.lane != keys {
			prev = sig
			continue
		}
		limit.bytes -= len(sig.data) + limit.framing
		if limit.bytes < 0 && len(s.taken) > 0 {
			break
		}
		s.taken = append(s.taken, from.removeAfter(prev))
	}
	s.delivery = delivery{lane: from, held: s.taken, size: len(s.taken)}
	q.sending++
	from.sending++
	from.takenAt, s.oldest = now, s.taken[0].accepted
	q.owner.resumeLoading()
	q.wakeSender()
}

func (s *sender) endDelivery() {
	d := &s.delivery
	s.queue.freePlace()
	d.lane.sending--
	s.oldest = never
	switch {
	case d.delivered > 0:
		d.lane.runBatches = 0
	case d.parked > 0 && !d.lane.isParked():
		d.lane.runBatches++
		d.lane.runUntil = s.owner.now() + min(s.owner.config().Linger, noTTL) + runPause
	}
}

// pause is sleep between attempts. The sender of a key or of parked signals
// lends its place meanwhile, so that they hold up no others.
func (s *sender) pause(d time.Duration, moved <-chan struct{}) {
	o, q := s.owner, s.queue
	if !s.delivery.lane.serial() {
		s.sleep(d, moved)
		return
	}
	o.mu.Lock()
	q.freePlace()
	q.wakeSender()
	o.mu.Unlock()

	s.sleep(d, moved)

	o.mu.Lock()
	defer o.mu.Unlock()
	q.returning++
	for q.sending >= o.config().Concurrency && !o.stopped.Load() {
		q.placeFree.Wait()
	}
	q.returning--
	q.sending++
}

// sleep waits for d, a wake-up, the end of the queue, or moved, which may be nil.
func (s *sender) sleep(d time.Duration, moved <-chan struct{}) {
	s.timer.Reset(d)
	select {
	case <-s.timer.C:
	case <-s.wake:
	case <-moved:
	case <-s.owner.running.Done():
	}
	s.timer.Stop()
}
