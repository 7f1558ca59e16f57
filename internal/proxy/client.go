package proxy

import (
	"bytes"
	"net/netip"
	"unsafe"

	"github.com/gw/gw/internal/proto/networks"
	"github.com/gw/gw/internal/proto/wire"
)

// clientAddress returns the address of whoever made a request. Each proxy appends its
// own peer to X-Forwarded-For, so an entry is true only if all to its right are
// trusted: the client is the first from the right that is not. An entry that is
// no address ends the search at the proxy that wrote it, and the client is then unknown.
func clientAddress(peer netip.Addr, fields wire.Fields, trusted *networks.Set) (client netip.Addr, unknown bool) {
	client = peer.Unmap().WithZone("")
	if !trusted.Contains(client) {
		return client, false
	}
	for i := len(fields) - 1; i >= 0; i-- {
		if fields[i].Kind != wire.ForwardedFor {
			continue
		}
		for list := fields[i].Value; len(list) > 0; {
			comma := bytes.LastIndexByte(list, ',')
			entry := wire.Trim(list[comma+1:])
			list = list[:max(comma, 0)]
			if len(entry) == 0 { // RFC 9110, section 5.6.1.2
				continue
			}
			addr, ok := parseEntry(entry)
			if !ok {
				return client, true
			}
			client = addr
			if !trusted.Contains(client) {
				return client, false
			}
		}
	}
	return client, false
}

// parseEntry reads an address, with the port or brackets that some balancers add.
func parseEntry(entry []byte) (netip.Addr, bool) {
	if entry[0] == '[' {
		var closed bool
		if entry, _, closed = bytes.Cut(entry[1:], []byte("]")); !closed {
			return netip.Addr{}, false
		}
	} else if bytes.Count(entry, []byte(":")) == 1 {
		entry, _, _ = bytes.Cut(entry, []byte(":"))
	}
	entry, _, _ = bytes.Cut(entry, []byte("%"))
	// A failed parse allocates its error, and some proxies write "unknown" all day.
	if bytes.IndexByte(entry, '.') < 0 && bytes.IndexByte(entry, ':') < 0 {
		return netip.Addr{}, false
	}
	// With no zone, the address keeps nothing of the string.
	addr, err := netip.ParseAddr(unsafe.String(&entry[0], len(entry)))
	return addr.Unmap(), err == nil
}
