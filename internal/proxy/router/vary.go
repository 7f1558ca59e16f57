package router

import (
	"math/bits"
	"net/textproto"
)

// varyBits stands for the headers that chose a route, or could have chosen
// another. Past 64 names they share bits, which only makes Vary longer.
type varyBits uint64

// varyNames has, for each bit, its names with ", " before each.
type varyNames [64][]byte

// place is a path in the tree of one host.
type place struct{ host, path string }

// assignVary sets the bits of rules, which are in the order of rank.
func assignVary(rules []*rule) *varyNames {
	names, bitOf, above := new(varyNames), map[string]int{}, map[place]varyBits{}
	for _, r := range rules {
		for _, c := range r.conditions {
			name := c.name
			if c.source == inQuery || c.isUpgrade() { // a cache has the one in its key, and never sees the other
				continue
			} else if c.source == inCookies {
				name = "cookie"
			}
			bit, known := bitOf[name]
			if !known {
				bit = len(bitOf) % len(names)
				bitOf[name] = bit
				names[bit] = append(names[bit], ", "+textproto.CanonicalMIMEHeaderKey(name)...)
			}
			r.vary |= 1 << bit
		}
		at := place{r.host, r.path}
		r.varyUpToHere = above[at] | r.vary
		if r.vary != 0 {
			above[at] = r.varyUpToHere
		}
	}
	return names
}

// Varies reports whether other headers or cookies could have given another route.
func (m *Match) Varies() bool { return m.vary != 0 }

// AppendVary appends the names of those headers, as a value of Vary.
func (t *Table) AppendVary(dst []byte, m *Match) []byte {
	skip := len(", ")
	for rest := uint64(m.vary); rest != 0; rest &= rest - 1 {
		dst = append(dst, t.varyNames[bits.TrailingZeros64(rest)][skip:]...)
		skip = 0
	}
	return dst
}
