package router

import (
	"bytes"
	"strings"

	"github.com/gw/gw/internal/netaddr"
)

// traits is what a path has that servers treat in different ways.
type traits uint8

const (
	unusual traits = 1 << iota // some step may change it
	cased                      // a capital letter or a final slash
	stop                       // only in traitsOf: look at this byte's neighbours
)

var traitsOf = func() (table [256]traits) {
	for c := 'A'; c <= 'Z'; c++ {
		table[c] = cased
	}
	for _, c := range "%\\;#\x00" {
		table[c] = unusual
	}
	table['/'], table['?'] = stop, stop
	return table
}()

// scan splits the path off a target and finds its traits, in one pass.
func scan(target []byte) (path []byte, found traits) {
	path = target
	for i, c := range target {
		if t := traitsOf[c]; t != stop {
			found |= t
		} else if c == '?' {
			path = target[:i]
			break
		} else if i+1 < len(target) && (target[i+1] == '/' || target[i+1] == '.' && endsDots(target[i+2:])) {
			found |= unusual
		}
	}
	if n := len(path); n > 1 && path[n-1] == '/' {
		found |= cased
	}
	return path, found
}

// endsDots reports whether a segment that goes on so after a dot may be "." or "..".
func endsDots(rest []byte) bool {
	return len(rest) == 0 || rest[0] == '.' || rest[0] == '/' || rest[0] == '?'
}

// A step is one thing that some servers do to a path before they route it. It
// appends the result to dst. The path starts with a slash, and so does the
// result, which is no longer than the path.
type step func(dst, path []byte) []byte

// steps are in the orders that servers take them; each may be left out. A step
// is listed twice where servers differ on whether it comes before decoding.
var steps = [...]step{
	cutTail,
	turnBackslashes,
	dropAuthority,
	dropParameters,
	decodeUnreserved,
	mergeSlashes,
	resolveDots,
	decodeAll,
	cutTail, // a second proxy parses the decoded path again
	decodeAll,
	turnBackslashes,
	dropParameters,
	mergeSlashes,
	resolveDots,
	resolveDotsToName,
}

// cutTail ends the path at a fragment, a query or the end of a C string.
func cutTail(dst, path []byte) []byte {
	if i := bytes.IndexAny(path, "#?\x00"); i >= 0 {
		path = path[:i]
	}
	return append(dst, path...)
}

// turnBackslashes reads "\" as "/", as Windows and the WHATWG URL parser do.
func turnBackslashes(dst, path []byte) []byte {
	for _, c := range path {
		if c == '\\' {
			c = '/'
		}
		dst = append(dst, c)
	}
	return dst
}

// dropAuthority reads //a/b as host a and path /b, as a server does that
// resolves the target as a URL reference (RFC 3986, section 4.2).
func dropAuthority(dst, path []byte) []byte {
	if len(path) > 1 && path[1] == '/' {
		path = bytes.TrimLeft(path, "/")
		if path = path[segmentLength(path):]; len(path) == 0 {
			return append(dst, '/')
		}
	}
	return append(dst, path...)
}

// dropParameters ends each segment at ";", as servlet containers do.
func dropParameters(dst, path []byte) []byte {
	dropping := false
	for _, c := range path {
		if dropping = c == ';' || dropping && c != '/'; !dropping {
			dst = append(dst, c)
		}
	}
	return dst
}

func mergeSlashes(dst, path []byte) []byte {
	for i, c := range path {
		if c != '/' || i == 0 || path[i-1] != '/' {
			dst = append(dst, c)
		}
	}
	return dst
}

// resolveDots is RFC 3986, section 5.2.4, except that ".." at the root stays,
// for clampDots to remove or for the caller to refuse.
func resolveDots(dst, path []byte) []byte {
	floor := len(dst)
	for len(path) > 0 {
		end := 1 + segmentLength(path[1:])
		segment := path[:end]
		path = path[end:]
		switch string(segment) {
		case "/..":
			if len(dst) == floor {
				dst = append(dst, segment...)
				floor = len(dst)
				continue
			}
			dst = dst[:floor+bytes.LastIndexByte(dst[floor:], '/')]
		case "/.":
		default:
			dst = append(dst, segment...)
			continue
		}
		if len(path) == 0 {
			dst = append(dst, '/')
		}
	}
	return dst
}

// clampDots removes each ".." that would climb above the root.
func clampDots(path []byte) (clamped []byte, climbed bool) {
	for bytes.HasPrefix(path, []byte("/../")) {
		path, climbed = path[3:], true
	}
	if string(path) == "/.." {
		return path[:1], true
	}
	return path, climbed
}

// resolveDotsToName reads /a/. as /a, as file systems do, and not as /a/.
func resolveDotsToName(dst, path []byte) []byte {
	start := len(dst)
	dst = resolveDots(dst, path)
	if n := len(dst); n > start+1 && dst[n-1] == '/' && path[len(path)-1] != '/' {
		dst = dst[:n-1]
	}
	return dst
}

// byteSet says which escapes to decode.
type byteSet [256]bool

func newByteSet(has func(c byte) bool) (set byteSet) {
	for c := range set {
		set[c] = has(byte(c))
	}
	return set
}

var (
	everyByte = newByteSet(func(byte) bool { return true })
	// RFC 3986, section 2.3.
	unreserved = newByteSet(func(c byte) bool {
		return (c|0x20)-'a' < 26 || c-'0' < 10 || strings.IndexByte("-._~", c) >= 0
	})
	// Bytes that a URL holds only escaped, so that no server tells the forms apart.
	alwaysEscaped = newByteSet(func(c byte) bool { return c >= 0x80 || strings.IndexByte(" \"<>[]^`{|}", c) >= 0 })
)

func decodeUnreserved(dst, path []byte) []byte { return decode(dst, path, &unreserved) }

func decodeAll(dst, path []byte) []byte { return decode(dst, path, &everyByte) }

func decode(dst, path []byte, set *byteSet) []byte {
	for i := 0; i < len(path); i++ {
		c := path[i]
		if b, ok := escapeAt(path, i); ok && set[b] {
			c = b
			i += 2
		}
		dst = append(dst, c)
	}
	return dst
}

// appendNormal appends the form in which paths are compared: /café, /caf%c3%a9
// and /caf%C3%A9 are one path to every server. Slashes stay as they are.
func appendNormal(dst, path []byte) []byte {
	const hex = "0123456789ABCDEF"
	for i := 0; i < len(path); i++ {
		b, ok := escapeAt(path, i)
		switch {
		case !ok:
			dst = append(dst, path[i])
			continue
		case alwaysEscaped[b]:
			dst = append(dst, b)
		default:
			dst = append(dst, '%', hex[b>>4], hex[b&15])
		}
		i += 2
	}
	return dst
}

// appendLoose appends a path in lower case, with no final slash.
func appendLoose(dst, path []byte) []byte {
	return netaddr.AppendLower(dst, bytes.TrimRight(path, "/"))
}

func escapeAt(path []byte, i int) (b byte, ok bool) {
	if path[i] != '%' || i+2 >= len(path) {
		return 0, false
	}
	high, low := unhex(path[i+1]), unhex(path[i+2])
	return high<<4 | low, high|low < 16
}

func unhex(c byte) byte {
	switch {
	case c-'0' < 10:
		return c - '0'
	case (c|0x20)-'a' < 6:
		return (c | 0x20) - 'a' + 10
	}
	return 0xff
}
