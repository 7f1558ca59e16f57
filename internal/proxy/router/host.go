package router

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unsafe"

	"github.com/gw/gw/internal/netaddr"
)

// MaxName is more than any DNS name takes (RFC 1035, section 2.3.4).
const MaxName = 256

// hosts holds a tree of paths for each host.
type hosts struct {
	exact    map[string]*node
	wildcard map[string]*node // by suffix, such as ".example.com"
	every    *node
	all      []*node
}

// newHosts places each rule, in the order of rank, at the path given for it.
func newHosts(rules []*rule, pathOf func(*rule) string) hosts {
	h := hosts{every: new(node)}
	for _, r := range rules {
		root := h.every
		if suffix, ok := strings.CutPrefix(r.host, "*"); suffix != "" && ok {
			root = child(&h.wildcard, suffix)
		} else if suffix != "" {
			root = child(&h.exact, r.host)
		}
		root.add(pathOf(r), r)
	}
	h.all = slices.AppendSeq(slices.AppendSeq([]*node{h.every}, maps.Values(h.exact)), maps.Values(h.wildcard))
	for _, root := range h.all {
		root.index()
	}
	return h
}

// roots yields the trees of a name: the exact host's, each wildcard's from the closest, then that of any host.
func (h *hosts) roots(name []byte) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if root := h.exact[string(name)]; root != nil && !yield(root) {
			return
		}
		for i := 1; h.wildcard != nil && i < len(name); i++ {
			if name[i] != '.' {
				continue
			}
			if root := h.wildcard[string(name[i:])]; root != nil && !yield(root) {
				return
			}
		}
		yield(h.every)
	}
}

func (h *hosts) find(q *query, path []byte) (best *rule) {
	for root := range h.roots(q.name) {
		best = unlessReserved(best, root.find(q, path, path))
		if best != nil && !best.reserved {
			break
		}
	}
	return best
}

// unlessReserved returns r, a rule of a wider host, unless it is shorter than the reserved one. Both may be nil.
func unlessReserved(reserved, r *rule) *rule {
	if reserved != nil && (r == nil || r.depth < reserved.depth) {
		return reserved
	}
	return r
}

// AppendName appends the normal form of a Host value's name, at most MaxName
// bytes: lower case, with no final dot, and an IPv6 address in its shortest
// spelling. port is 0 when there is none, and -1 when it is no port.
func AppendName(dst, host []byte) (name []byte, port int) {
	host, digits := netaddr.CutPort(host)
	if n, ok := netaddr.ParsePort(digits); ok {
		port = int(n)
	} else if len(digits) > 0 {
		port = -1
	}
	if inner, bracketed := netaddr.CutBrackets(host); bracketed && len(host) < MaxName {
		// The string does not outlive the call; a copy would be allocated.
		if addr, err := netip.ParseAddr(unsafe.String(unsafe.SliceData(inner), len(inner))); err == nil {
			return append(addr.WithZone("").AppendTo(append(dst, '[')), ']'), port
		}
	}
	for len(host) > 0 && host[len(host)-1] == '.' {
		host = host[:len(host)-1]
	}
	// Only a wildcard can match a longer name, and its end decides that.
	return netaddr.AppendLower(dst, host[max(0, len(host)-MaxName):]), port
}
