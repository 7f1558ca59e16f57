package queue

import (
	"runtime"
	"time"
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
	batch    Batch
	delivery delivery

	// Guarded by the queue's lock.
	oldest    time.Duration // when its first signal was accepted, or never
	until     time.Duration // as the watcher
	parkedAt  time.Duration
	dismissed bool
}

func newSender(q *originQueue) *sender {
	s := &sender{owner: q.owner, queue: q, wake: make(chan struct{}, 1), timer: time.NewTimer(never), oldest: never}
	s.batch = Batch{Origin: q.origin, Cancelled: s.cancelled}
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
			q.freePlace()
			s.delivery.lane.sending--
			s.oldest = never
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
		if s.dismissed || o.stopped() {
			delete(o.senders, s)
			o.mu.Unlock()
			return
		}

		now := o.now()
		due, from := q.due()
		sent = due <= now
		switch {
		case sent:
			s.take(from)
			o.mu.Unlock()
			s.deliver()
			clear(s.taken)
		case due != never && q.watcher == nil:
			q.watcher, s.until = s, due
			o.mu.Unlock()
			s.sleep(due-now, nil)
		default:
			s.parkedAt = now
			q.parked = append(q.parked, s)
			q.wakeSender() // the watcher's time may be too late now
			o.mu.Unlock()
			select {
			case <-s.wake:
			case <-o.stop:
			}
		}
	}
}

// take makes the next batch of a lane the sender's delivery.
func (s *sender) take(from *lane) {
	q := s.queue
	limit := q.limit()
	s.taken = s.taken[:0]
	for from.waiting.len > 0 && len(s.taken) < limit.signals {
		limit.bytes -= len(from.waiting.head.data) + limit.framing
		if limit.bytes < 0 && len(s.taken) > 0 {
			break
		}
		s.taken = append(s.taken, from.pop())
	}
	s.delivery = delivery{lane: from, held: s.taken, size: len(s.taken)}
	q.sending++
	from.sending++
	s.oldest = s.taken[0].accepted
	q.owner.resumeLoading()
	q.wakeSender()
}

// cancelled reports whether the attempt under way should be cut off.
func (s *sender) cancelled() bool {
	o := s.owner
	return o.stopped() || s.delivery.storedOnly && o.backlog.abandoned.Load()
}

// pause is sleep between attempts. The sender of a key lends its place
// meanwhile, so that keys that wait hold up no others.
func (s *sender) pause(d time.Duration, moved <-chan struct{}) {
	o, q := s.owner, s.queue
	if !s.delivery.lane.keyed() {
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
	for q.sending >= o.config().Concurrency && !o.stopped() {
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
	case <-s.owner.stop:
	}
	s.timer.Stop()
}
