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

// lane is waiting signals, in order. Lane 0 has those of a route without a key.
// Every other has one batch in flight at most.
type lane struct {
	index   int
	sending int  // senders that hold its signals
	blocked bool // the spool has more for it, and it has no room

	waiting  list
	bytes    int           // of their data
	cost     int64         // of their memory
	urgent   time.Duration // when a waiting signal has used half its time
	latest   time.Duration // the latest deadline that has waited
	disorder time.Duration // the most that a deadline precedes one ahead of it
}

func (l *lane) keyed() bool { return l.index > 0 }

func (l *lane) push(s *signal) {
	if l.waiting.len == 0 {
		l.urgent, l.latest, l.disorder = never, s.deadline, 0
	}
	l.urgent = min(l.urgent, s.accepted+(s.deadline-s.accepted)/2)
	l.latest = max(l.latest, s.deadline)
	l.disorder = max(l.disorder, l.latest-s.deadline)
	l.waiting.push(s)
	l.bytes += len(s.data)
	l.cost += s.cost()
}

func (l *lane) pop() *signal { return l.removeAfter(nil) }

func (l *lane) removeAfter(prev *signal) *signal {
	s := l.waiting.removeAfter(prev)
	l.bytes -= len(s.data)
	l.cost -= s.cost()
	return s
}

// fills reports whether the waiting signals make a full batch.
func (l *lane) fills(limit batchLimit) bool {
	return l.waiting.len >= limit.signals || l.bytes+l.waiting.len*limit.framing >= limit.bytes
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
