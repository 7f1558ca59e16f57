package queue

import (
	"bytes"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"unsafe"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

// maxHost is the longest DNS name (RFC 1035, section 2.3.4).
const maxHost = 253

// Origins is what Gw-Origin may name. A nil one allows nothing.
type Origins struct {
	pool     bool
	named    map[string]bool
	networks []network
}

type network struct {
	prefix netip.Prefix
	port   uint16
}

// ParseOrigins reads entries that are each pool, host:port or CIDR:port.
func ParseOrigins(allowed []string) (*Origins, error) {
	a := &Origins{named: map[string]bool{}}
	for _, entry := range allowed {
		if strings.EqualFold(entry, "pool") {
			a.pool = true
		} else if origin, _, ok := appendOrigin(nil, []byte(entry)); ok {
			a.named[string(origin)] = true
		} else if prefix, port, ok := netaddr.ParseNetworkPort(entry); ok {
			a.networks = append(a.networks, network{prefix, port})
		} else {
			return nil, fmt.Errorf("origin %q is not pool, host:port or CIDR:port", entry)
		}
	}
	return a, nil
}

// Allow appends the one spelling of the origin in header to dst, and reports
// whether it is allowed. A name is never resolved to match a CIDR. inPool says
// whether an origin is an endpoint of the pool; it must not keep the string.
func (a *Origins) Allow(dst, header []byte, inPool func(string) bool) (canonical []byte, ok bool) {
	if a == nil {
		return dst, false
	}
	canonical, addr, ok := appendOrigin(dst, header)
	if !ok {
		return dst, false
	}
	origin := borrow(canonical[len(dst):])
	for _, n := range a.networks {
		if n.port == addr.Port() && n.prefix.Contains(addr.Addr()) {
			return canonical, true
		}
	}
	if a.named[origin] || a.pool && inPool != nil && inPool(origin) {
		return canonical, true
	}
	return dst, false
}

// appendOrigin appends the one spelling of a host:port: a name in lower case
// with no final dot, an address as netip prints it, a port with no leading zero.
func appendOrigin(dst, hostPort []byte) ([]byte, netip.AddrPort, bool) {
	var none netip.AddrPort
	host, digits := netaddr.CutPort(wire.Trim(hostPort))
	port, _ := netaddr.ParsePort(digits)
	host = bytes.TrimSuffix(host, []byte("."))
	if port == 0 || len(host) == 0 || len(host) > maxHost {
		return dst, none, false
	}
	host, bracketed := netaddr.CutBrackets(host)
	if bracketed || len(bytes.Trim(host, "0123456789.")) == 0 {
		if bytes.IndexByte(host, '%') >= 0 { // a zone would choose gw's own interface
			return dst, none, false
		}
		addr, err := netip.ParseAddr(borrow(host))
		if err != nil || addr.Is6() != bracketed {
			return dst, none, false
		}
		addrPort := netip.AddrPortFrom(addr.Unmap(), port)
		return addrPort.AppendTo(dst), addrPort, true
	}
	out := dst
	for _, c := range host {
		c = wire.Lower(c)
		if c-'a' >= 26 && c-'0' >= 10 && c != '-' && c != '_' && c != '.' {
			return dst, none, false
		}
		out = append(out, c)
	}
	if host[0] == '.' || host[len(host)-1] == '.' {
		return dst, none, false
	}
	return strconv.AppendUint(append(out, ':'), uint64(port), 10), none, true
}

// borrow views b as a string for a callee that keeps neither. A conversion
// would allocate, since the compiler cannot see that.
func borrow(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
