package balance

import "math"

// wheel gives each of a list of members as many notches as its weight, and
// finds a notch's owner in constant time on average. Its size depends on the
// number of members alone.
type wheel struct {
	members []int
	notches uint64
	stride  uint64   // a step that visits every notch once a round, spread evenly
	ends    []uint64 // one past each member's last notch; nil if the weights are equal
	guide   []int    // for each of len(members) equal arcs, the owner of its start
}

func newWheel(all []Member, members []int) wheel {
	w := wheel{members: members, stride: 1}
	var unit uint64
	for _, i := range members {
		unit = gcd(uint64(all[i].Weight), unit)
		w.notches += uint64(all[i].Weight)
	}
	w.notches /= max(unit, 1)
	n := uint64(len(members))
	if w.notches == n {
		return w
	}
	w.ends, w.guide = make([]uint64, n), make([]int, 0, n)
	var end uint64
	for at, i := range members {
		end += uint64(all[i].Weight) / unit
		w.ends[at] = end
		for arc := uint64(len(w.guide)); arc < n && arc*w.notches/n < end; arc++ {
			w.guide = append(w.guide, at)
		}
	}
	w.stride = uint64(float64(w.notches) / math.Phi)
	for gcd(w.stride, w.notches) != 1 {
		w.stride++
	}
	return w
}

// at returns the position in w.members of a notch's owner.
func (w *wheel) at(notch uint64) int {
	if w.ends == nil {
		return int(notch)
	}
	at := w.guide[notch*uint64(len(w.guide))/w.notches]
	for w.ends[at] <= notch {
		at++
	}
	return at
}

// draw returns a random notch.
func (w *wheel) draw(rand func(int) int) uint64 {
	const most = math.MaxInt32 // what an int holds everywhere
	if w.notches <= most {
		return uint64(rand(int(w.notches)))
	}
	return (uint64(rand(most))*most + uint64(rand(most))) % w.notches
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
