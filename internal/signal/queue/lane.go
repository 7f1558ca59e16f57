package queue

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/internal/signal/intake"
)

// keyLanes is how many lanes the keys share. Spools hold lane numbers, so a
// change to it or to laneOf would break the order across an upgrade.
const keyLanes = 64

// laneOf returns the lane of a signal, from 1. Signals that lack the key share one.
func laneOf(key intake.Pointer, signal []byte) uint8 {
	return 1 + uint8(xxhash.Sum64(intake.Unquote(key.Find(signal)))%keyLanes)
}

// An origin's lanes, by index. Those of the keys follow.
const (
	restingLane = iota // parked signals in memory that wait for the next round; never due
	parkedLane
	plainLane
	numLanes = plainLane + 1 + keyLanes
)

// laneIndex takes the result of laneOf, or 0 for a signal of a route without a key.
func laneIndex(lane uint8) int { return plainLane + int(lane) }

// lane is waiting signals, in order. Each but the plain one has one batch in flight at most.
type lane struct {
	index   int
	sending int           // senders that hold its signals
	takenAt time.Duration // by the last of them
	blocked bool          // the spool has more for it, and it has no room
	// runBatches counts its last batches of which all was parked. A run ends with a pause, too.
	runBatches int
	runUntil   time.Duration

	waiting  list
	bytes    int           // of their data
	cost     int64         // of their memory
	urgent   time.Duration // when a waiting signal has used half its time
	latest   time.Duration // the latest deadline that has waited
	disorder time.Duration // the most that a deadline precedes one ahead of it
}

func (l *lane) serial() bool   { return l.index != plainLane }
func (l *lane) isParked() bool { return l.index == parkedLane }

func (l *lane) push(s *signal) { l.insertAfter(l.waiting.tail, s) }

// insert puts a signal back where it was.
func (l *lane) insert(s *signal) {
	var prev *signal
	for next := l.waiting.head; next != nil && next.isBefore(s); next = next.next {
		prev = next
	}
	l.insertAfter(prev, s)
}

func (l *lane) insertAfter(prev, s *signal) {
	if l.waiting.len == 0 {
		l.urgent, l.latest, l.disorder = never, s.deadline, 0
	}
	l.urgent = min(l.urgent, s.accepted+(s.deadline-s.accepted)/2)
	l.latest = max(l.latest, s.deadline)
	l.disorder = max(l.disorder, l.latest-s.deadline)
	l.waiting.insertAfter(prev, s)
	l.bytes += s.size()
	l.cost += s.cost()
}

func (l *lane) pop() *signal { return l.removeAfter(nil) }

func (l *lane) removeAfter(prev *signal) *signal {
	s := l.waiting.removeAfter(prev)
	l.bytes -= s.size()
	l.cost -= s.cost()
	return s
}

// remove moves the waiting signals that match to dst.
func (l *lane) remove(dst *list, match func(*signal) bool) {
	for range l.waiting.len {
		if s := l.pop(); match(s) {
			dst.push(s)
		} else {
			l.push(s)
		}
	}
}

// fills reports whether the waiting signals make a full batch.
func (l *lane) fills(empty batchRoom) bool {
	return l.waiting.len >= empty.maxSignals || empty.bytes+l.bytes+l.waiting.len*empty.framing >= empty.maxBytes
}

// expire moves the waiting signals whose time is up to dst. When deadlines
// rise in order it looks at no others.
func (l *lane) expire(dst *list, now time.Duration) {
	var prev *signal
	for s := l.waiting.head; s != nil && s.deadline-l.disorder <= now; {
		next := s.next
		if s.deadline <= now {
			dst.push(l.removeAfter(prev))
		} else {
			prev = s
		}
		s = next
	}
}
