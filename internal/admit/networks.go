// Package admit judges who a client is and whether it may pass: its address,
// networks, rate, bearer token and CORS. It writes no answer. Nothing that
// runs for a request allocates.
package admit

import (
	"net/netip"
	"slices"
)

// Networks is an immutable set of addresses. A nil one is empty.
type Networks struct {
	// prefixes are sorted and do not overlap.
	prefixes []netip.Prefix
}

// NewNetworks makes the union of prefixes; nil if there are none.
func NewNetworks(prefixes []netip.Prefix) *Networks {
	var all []netip.Prefix
	for _, p := range prefixes {
		if p.Addr().Is4In6() && p.Bits() >= 96 {
			p = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-96)
		}
		if p.IsValid() {
			all = append(all, p.Masked())
		}
	}
	if len(all) == 0 {
		return nil
	}
	slices.SortFunc(all, netip.Prefix.Compare)
	n := new(Networks)
	for _, p := range all {
		// Prefixes nest or lie apart, and the outer one sorts first.
		if last := len(n.prefixes) - 1; last < 0 || !n.prefixes[last].Contains(p.Addr()) {
			n.prefixes = append(n.prefixes, p)
		}
	}
	return n
}

// Contains reports whether addr is in the set. An IPv4 address mapped into
// IPv6 counts as IPv4, and a zone is ignored.
func (n *Networks) Contains(addr netip.Addr) bool {
	if n == nil {
		return false
	}
	addr = plain(addr)
	i, found := slices.BinarySearchFunc(n.prefixes, addr, func(p netip.Prefix, a netip.Addr) int {
		return p.Addr().Compare(a)
	})
	return found || i > 0 && n.prefixes[i-1].Contains(addr)
}

func plain(addr netip.Addr) netip.Addr { return addr.Unmap().WithZone("") }
