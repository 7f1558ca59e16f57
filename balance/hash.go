package balance

import (
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	slotBits  = 16
	slotCount = 1 << slotBits
	rehashes  = 32
	golden    = 0x9e3779b97f4a7c15 // SplitMix64's increment
)

// pickHash returns the owner of key's slot. If that one cannot be had, the key
// hashes again, so an absent member's keys spread over all the others and no
// other key moves.
func (p *Picker) pickHash(key uint64, skip func(int) bool) int {
	for range rehashes {
		if i := p.Owner(key); !p.members[i].Out && !skip(i) {
			return i
		}
		key = mix(key + golden)
	}
	return firstFrom(p.in, p.wheel.at(key%p.wheel.notches), skip)
}

// Owner returns the member that key belongs to under Hash, even if it is out.
// Under other policies, or with no members, it returns -1.
func (p *Picker) Owner(key uint64) int {
	if p.slots == nil {
		return -1
	}
	return int(p.slots[mix(key)>>(64-slotBits)])
}

func samePlace(a, b Member) bool { return a.ID == b.ID && a.Weight == b.Weight }

// assignSlots is weighted rendezvous hashing, run as a race. Each member claims
// random slots at random times, at a rate of its weight, and a slot goes to its
// earliest claim. A member's claims depend on its ID and weight alone, so a
// change moves only the slots that the changed member wins or loses. Filling
// the table takes about slotCount × ln(slotCount) claims, however many race.
func assignSlots(members []Member) []uint16 {
	if len(members) == 0 {
		return nil
	}
	slots := make([]uint16, slotCount)
	if len(members) == 1 {
		return slots
	}
	var rate float64
	for _, m := range members {
		rate += float64(m.Weight)
	}
	earliest := slices.Repeat([]float64{math.Inf(1)}, slotCount)
	for horizon := 14 * slotCount / rate; slices.Contains(earliest, math.Inf(1)); horizon *= 1.5 {
		for i, m := range members {
			state := xxhash.Sum64String(m.ID)
			for at := 0.0; ; {
				state += golden
				r := mix(state)
				at -= math.Log(float64(r>>slotBits+1)/(1<<(64-slotBits))) / float64(m.Weight)
				if at > horizon {
					break
				}
				if slot := r % slotCount; at < earliest[slot] {
					earliest[slot], slots[slot] = at, uint16(i)
				}
			}
		}
	}
	return slots
}

// mix is SplitMix64's finalizer. It lets keys be as plain as 1, 2, 3.
func mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
