package discovery

import (
	"fmt"
	"net/netip"
	"slices"
)

// internalNetworks lead into a machine's own network, beyond those that netip knows.
var internalNetworks = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),        // this network (RFC 1122)
	netip.MustParsePrefix("100.64.0.0/10"),    // shared space (RFC 6598), which clusters use for pods
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services
	netip.MustParsePrefix("192.0.0.0/24"),     // protocol assignments (RFC 6890)
	netip.MustParsePrefix("198.18.0.0/15"),    // benchmarks (RFC 2544)
	netip.MustParsePrefix("240.0.0.0/4"),      // reserved (RFC 1112)
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	// nat64 ends in the IPv4 address that it leads to (RFC 6052).
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

func checkPublic(members []Member) error {
	for _, m := range members {
		if !isPublic(m.Addr.Addr()) {
			return fmt.Errorf("%s is not a public address", m.Addr.Addr())
		}
	}
	return nil
}

func isPublic(ip netip.Addr) bool {
	if nat64.Contains(ip) {
		ip = netip.AddrFrom4([4]byte(ip.AsSlice()[12:]))
	}
	if ip.Is6() {
		return globalIPv6.Contains(ip)
	}
	isInternal := slices.ContainsFunc(internalNetworks, func(network netip.Prefix) bool { return network.Contains(ip) })
	return ip.IsGlobalUnicast() && !ip.IsPrivate() && !isInternal
}
