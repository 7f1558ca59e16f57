package queue

import "math/bits"

// classOf rounds n up to one of four sizes per doubling, from 64 bytes.
func classOf(n int) (class, size int) {
	n = max(n, 64) - 1
	shift := bits.Len(uint(n)) - 3
	steps := n>>shift + 1 // 5 to 8
	return 4*shift + steps - 20, steps << shift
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
