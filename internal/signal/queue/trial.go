package queue

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/spool"
)

// trialsPerRound is how many signals tryOthers sends at most.
const trialsPerRound = 4

// tryOthers sends a few signals alone, to tell a bad batch from an outage, and
// reports whether one has ended. The first come from the batch's front, which
// costs no order. Then comes the newest, since a run of bad signals may be long.
func (s *sender) tryOthers() bool {
	q := s.queue
	if q.now() < q.nextTrial {
		return false
	}
	q.bookTurns(trialsPerRound)
	q.nextTrial = q.nextTurn + trialsPerRound*turnInterval // parked signals keep half of the turns
	s.repeating = false
	defer func() { s.repeating = true }()
	own := [2]int{0, 1}
	if s.search.trials > 0 {
		own = [2]int{len(s.held) - 1, rand.IntN(len(s.held))}
	}
	s.search.trials++
	for _, i := range own {
		if len(s.held) > 1 && !s.lastFailure.Itemized && s.tryHeld(i) {
			s.size = len(s.held)
			return true
		}
	}
	return s.tryLater(0) || s.tryLater(rand.Float64())
}

// tryHeld sends one held signal alone, and reports whether it has ended. It is then no longer held.
func (s *sender) tryHeld(i int) bool {
	ended, delivered := s.try(s.held[i])
	if ended {
		s.held = slices.Delete(s.held, i, i+1)
		s.delivered += delivered
	}
	return ended
}

// tryLater sends a signal that waits behind the batch, and reports whether it
// has ended. depth goes from 0 for the newest to 1 for the oldest.
func (s *sender) tryLater(depth float64) bool {
	sig := s.origin.takeFromSpool(depth)
	if sig == nil {
		sig = s.origin.takeWaiting(depth)
	}
	if sig == nil {
		return false
	}
	ended, _ := s.try(sig)
	if !ended {
		s.origin.putBack(sig)
	}
	return ended
}

// try sends one signal. This uses up none of its attempts.
func (s *sender) try(sig *signal) (ended bool, delivered int) {
	if s.lane.isParked() {
		s.pause(turnInterval)
		defer s.waitFor(turnInterval)
	}
	if _, ends := s.queue.mustEnd(sig, s.queue.now()); ends {
		return false, 0
	}
	a := s.plan([]*signal{sig})
	s.send(&a)
	return a.left == 0, a.delivered
}

// fromNewest turns a depth into a distance below n. Near ones are likelier.
func fromNewest(n int64, depth float64) int64 {
	return min(int64(math.Pow(float64(n+1), depth))-1, n-1)
}

// takeFromSpool returns a signal that is not loaded yet, or nil.
func (o *originQueue) takeFromSpool(depth float64) (sig *signal) {
	q, b := o.queue, &o.queue.backlog
	if b.unloaded() <= 0 || o.name != "" || b.spool.End() == 0 {
		return nil
	}
	number := b.spool.End() - 1 - fromNewest(b.unloaded(), depth)
	reader := b.spool.NewReader()
	var chunk *spool.Chunk
	var err error
	q.startReading(func() { chunk, err = reader.ReadNear(number) })
	defer endReading()
	defer reader.Release()
	if err != nil {
		return nil // the loader reports it
	}
	var nearest int64
	b.spool.Offer(chunk, func(stored *spool.Signal) bool {
		if stored.Number <= number && !stored.Parked {
			nearest = stored.Number
		}
		return false
	})
	b.spool.Offer(chunk, func(stored *spool.Signal) bool {
		if stored.Number == nearest {
			sig = q.loadSignal(o, stored, time.Now())
		}
		return stored.Number == nearest
	})
	return sig
}

// takeWaiting returns a signal from the lane with the newest, or for a depth
// above 0 from any. It returns nil if none waits.
func (o *originQueue) takeWaiting(depth float64) *signal {
	lanes := slices.DeleteFunc(slices.Clone(o.lanes[plainLane:]), func(l *lane) bool { return l.waiting.len == 0 })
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
func (o *originQueue) putBack(sig *signal) {
	q, l := o.queue, o.lane(laneIndex(sig.lane))
	switch {
	case sig.stored() && (q.backlog.keeping || q.backlog.cursors[l.index].Number <= sig.number):
		q.leaveOrigin(sig)
		q.unload(sig)
		q.flushSettled()
	case q.stopped:
		q.drop(listOf(sig), closed, nil)
	default:
		l.insert(sig)
		o.wakeSender()
	}
}
