package balance

import "math/bits"

// pickRoundRobin steps round the wheel, so each round gives every member
// exactly its weight, and a heavy member's turns do not come in one run.
func (p *Picker) pickRoundRobin(skip func(int) bool) int {
	w := &p.wheel
	hi, lo := bits.Mul64(p.turn.Add(1)-1, w.stride)
	return firstFrom(w.members, w.at(bits.Rem64(hi, lo, w.notches)), skip)
}
