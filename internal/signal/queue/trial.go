package queue

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

// trialsPerRound is how many signals tryOthers sends at most.
const trialsPerRound = 4

// tryOthers sends a few signals alone, to tell a bad batch from an outage, and
// reports whether one has passed. The first come from the batch's front, which
// costs no order. Then comes the newest, since a run of bad signals may be long.
func (s *sender) tryOthers() bool {
	d, f := &s.delivery, &s.delivery.search
	if !s.takeTrialRound() {
		return false
	}
	d.again = false
	defer func() { d.again = true }()
	own := [2]int{0, 1}
	if f.trials > 0 {
		own = [2]int{len(d.held) - 1, rand.IntN(len(d.held))}
	}
	f.trials++
	for _, i := range own {
		if len(d.held) > max(i, 1) && !d.last.Itemized && s.tryHeld(i) {
			d.size = len(d.held)
			return true
		}
	}
	return s.tryLater(0) || s.tryLater(rand.Float64())
}

// takeTrialRound counts a round against the route's limit of failing requests.
func (s *sender) takeTrialRound() bool {
	o := s.owner
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.now()
	if now < o.nextTrial {
		return false
	}
	o.nextTurn = max(o.nextTurn, now) + trialsPerRound*turnInterval
	o.nextTrial = o.nextTurn + trialsPerRound*turnInterval // parked signals keep half of the turns
	return true
}

// tryHeld sends one held signal alone, and reports whether it has passed.
func (s *sender) tryHeld(i int) bool {
	d := &s.delivery
	passed := s.try(d.held[i : i+1])
	if d.held[i] == nil {
		d.held = slices.Delete(d.held, i, i+1)
	}
	return passed
}

// try sends one signal, whose entry becomes nil if it has ended. This uses up no attempt.
func (s *sender) try(one []*signal) (passed bool) {
	o := s.owner
	a := s.plan(one)
	if s.delivery.lane.isParked() {
		s.pause(turnInterval, nil)
		defer s.waitFor(&a, turnInterval)
	}
	if _, ends := o.mustEnd(one[0], &a, o.now()); ends {
		return false
	}
	r := s.send(&a)
	return r.verdict == sink.Delivered && r.delivered > 0
}

// tryLater sends a signal that waits behind the batch, and reports whether it
// has passed. depth goes from 0 for the newest to 1 for the oldest.
func (s *sender) tryLater(depth float64) bool {
	o := s.owner
	one := []*signal{o.takeFromSpool(s.queue, depth)}
	if one[0] == nil {
		one[0] = s.queue.takeWaiting(depth)
	}
	if one[0] == nil {
		return false
	}
	own := s.delivery.delivered
	passed := s.try(one)
	s.delivery.delivered = own
	if one[0] != nil {
		o.putBack(one[0])
	}
	return passed
}

// fromNewest turns a depth into a distance below n. Near ones are likelier.
func fromNewest(n int64, depth float64) int64 {
	return min(int64(math.Pow(float64(n+1), depth))-1, n-1)
}

// takeFromSpool returns a signal that is not loaded yet, or nil.
func (o *Queue) takeFromSpool(q *originQueue, depth float64) (sig *signal) {
	b := &o.backlog
	o.mu.Lock()
	unloaded := b.unloaded()
	o.mu.Unlock()
	if unloaded <= 0 || q.origin != "" || b.spool.End() == 0 {
		return nil
	}
	number := b.spool.End() - 1 - fromNewest(unloaded, depth)
	reading <- struct{}{}
	defer func() { <-reading }()
	reader := b.spool.NewReader()
	defer reader.Release()
	chunk, err := reader.ReadNear(number)
	if err != nil {
		return nil // the loader reports it
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	var nearest int64
	b.spool.Offer(chunk, func(stored *spool.Signal) bool {
		if stored.Number <= number && !stored.Parked {
			nearest = stored.Number
		}
		return false
	})
	b.spool.Offer(chunk, func(stored *spool.Signal) bool {
		if stored.Number == nearest {
			sig = o.loadSignal(q, stored, time.Now())
		}
		return stored.Number == nearest
	})
	return sig
}

// takeWaiting returns a signal from the lane with the newest, or for a depth
// above 0 from any. It returns nil if none waits.
func (q *originQueue) takeWaiting(depth float64) *signal {
	q.owner.mu.Lock()
	defer q.owner.mu.Unlock()
	lanes := slices.DeleteFunc(slices.Clone(q.lanes), func(l *lane) bool { return l.isParked() || l.waiting.len == 0 })
	if len(lanes) == 0 {
		return nil
	}
	from := lanes[rand.IntN(len(lanes))]
	for _, l := range lanes {
		if depth == 0 && l.waiting.tail.accepted > from.waiting.tail.accepted {
			from = l
		}
	}
	var prev *signal
	for range int64(from.waiting.len) - 1 - fromNewest(int64(from.waiting.len), depth) {
		prev = from.waiting.after(prev)
	}
	return from.removeAfter(prev)
}

// putBack returns a signal to its place after a trial.
func (o *Queue) putBack(sig *signal) {
	o.mu.Lock()
	q := sig.queue
	l := q.lane(laneIndex(sig.lane))
	unread := sig.stored() && (o.backlog.keeping.Load() || o.backlog.cursors[l.index].Number <= sig.number)
	switch {
	case o.stopped.Load() && !unread:
		o.mu.Unlock()
		o.drop(list{head: sig, tail: sig, len: 1}, closed, nil)
		return
	case unread:
		o.leaveQueue(sig)
		o.unload(sig)
		o.resumeLoading()
		o.noteDrained()
	default:
		l.insert(sig)
		q.wakeSender()
	}
	o.mu.Unlock()
}
