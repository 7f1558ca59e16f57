package queue

import (
	"math"
	"math/bits"
	"time"
)

const (
	// never is later than any moment.
	never = time.Duration(math.MaxInt64)
	// noTTL is the ttl of a signal that has none: 73 years, which leaves room to add.
	noTTL = never / 4
)

// signal is one accepted signal. It has one owner at a time: its origin, a
// sender, the dead letters, or the store.
type signal struct {
	next     *signal
	data     []byte       // as it is sent, envelope included
	origin   *originQueue // nil while the store has it
	receipt  *Receipt
	drop     *dropping // set once it is dropped
	accepted time.Duration
	deadline time.Duration
	number   int64  // rises with each signal; in the spool if it is above 0
	id       uint64 // tells it from other signals with the same bytes
	start    int32  // of the signal inside its envelope
	failures int32  // attempts that it has used up
	lane     uint8  // by laneOf, or 0
	parked   bool
}

// overhead is the memory of a signal apart from its data.
const overhead = 112

func (s *signal) stored() bool { return s.number > 0 }

func everySignal(*signal) bool { return true }

// isBefore compares numbers, unless only one of the signals is stored.
func (s *signal) isBefore(other *signal) bool {
	if s.stored() != other.stored() {
		return s.accepted < other.accepted
	}
	return s.number < other.number
}

func (s *signal) countFailure() { s.failures = min(s.failures+1, math.MaxInt32-1) }

// envelopeID returns the id in the signal's envelope, or nil.
func (s *signal) envelopeID() []byte {
	if int(s.start) <= idEnd || string(s.data[:len(idMember)]) != idMember || s.data[idEnd] != '"' {
		return nil
	}
	return s.data[len(idMember):idEnd]
}

func (s *signal) cost() int64 { return int64(cap(s.data)) + overhead }

// costOf is what a signal of n bytes counts against queue_bytes.
func costOf(n int) int64 {
	_, size := classOf(n)
	return int64(size) + overhead
}

// classOf rounds n up to one of four sizes per doubling, from 64 bytes.
func classOf(n int) (class, size int) {
	n = max(n, 64) - 1
	shift := bits.Len(uint(n)) - 3
	steps := n>>shift + 1 // 5 to 8
	return 4*shift + steps - 20, steps << shift
}

// list is signals in order, linked through themselves.
type list struct {
	head, tail *signal
	len        int
}

func listOf(s *signal) list { return list{head: s, tail: s, len: 1} }

func (l *list) push(s *signal) { l.insertAfter(l.tail, s) }

// link returns what points to the signal after prev, or to the first if prev is nil.
func (l *list) link(prev *signal) **signal {
	if prev == nil {
		return &l.head
	}
	return &prev.next
}

func (l *list) after(prev *signal) *signal { return *l.link(prev) }

func (l *list) insertAfter(prev, s *signal) {
	link := l.link(prev)
	s.next, *link = *link, s
	if l.tail == prev {
		l.tail = s
	}
	l.len++
}

func (l *list) pop() *signal { return l.removeAfter(nil) }

// prepend puts the signals of front before those of l.
func (l *list) prepend(front list) {
	if front.len == 0 {
		return
	}
	if l.len == 0 {
		l.tail = front.tail
	}
	front.tail.next, l.head = l.head, front.head
	l.len += front.len
}

func (l *list) removeAfter(prev *signal) *signal {
	link := l.link(prev)
	s := *link
	*link, s.next = s.next, nil
	if l.tail == s {
		l.tail = prev
	}
	l.len--
	return s
}

// store recycles signals by size. Unlike a sync.Pool it knows how much it
// keeps, so spare and held memory together stay within queue_bytes.
type store struct {
	free  [4 * bits.UintSize]*signal
	held  int64 // bytes handed out
	spare int64 // bytes in free
	peak  int64 // the most held since the last trim
}

// get returns an empty signal with room for n bytes.
func (st *store) get(n int, limit int64) *signal {
	class, size := classOf(n)
	st.held += int64(size) + overhead
	st.peak = max(st.peak, st.held)
	s := st.free[class]
	if s == nil {
		st.shrinkTo(limit)
		return &signal{data: make([]byte, 0, size)}
	}
	st.free[class], s.next = s.next, nil
	st.spare -= s.cost()
	return s
}

func (st *store) put(s *signal) {
	if s.origin == nil {
		panic("queue: a signal was released twice")
	}
	class, _ := classOf(cap(s.data))
	*s = signal{next: st.free[class], data: s.data[:0]}
	st.free[class] = s
	st.held -= s.cost()
	st.spare += s.cost()
}

// shrinkTo lets go of spare signals until the store is no larger than limit.
func (st *store) shrinkTo(limit int64) {
	for class := 0; st.spare > 0 && st.held+st.spare > limit; {
		s := st.free[class]
		if s == nil {
			class++
			continue
		}
		st.free[class] = s.next
		st.spare -= s.cost()
	}
}

// trim lets go of what has not been needed since the last trim.
func (st *store) trim() {
	const reserve = 1 << 20 // absorbs the swings of steady traffic
	st.shrinkTo(st.peak + min(st.peak, reserve))
	st.peak = st.held
}
