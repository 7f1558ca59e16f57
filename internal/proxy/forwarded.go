package proxy

import (
	"bytes"
	"net/netip"

	"github.com/gw/gw/internal/proto/wire"
)

// namesClient reports whether a field of the kind wire.ForwardedOther may pass on
// from a trusted proxy. Most proxies write only X-Forwarded-For, -Proto and
// -Host, and pass on the rest as the client wrote it. So a field that names an
// address must name client, and no proxy writes a name with "_".
func namesClient(f *wire.Field, client netip.Addr) bool {
	switch {
	case wire.EqualFold(f.Name, "forwarded"):
		return forwardedOnlyFor(f.Value, client)
	case wire.SameVariable(f.Name, "x-real-ip"), wire.SameVariable(f.Name, "x-forwarded-for"):
		return isAddress(f.Value, client)
	}
	return wire.PlainName(f.Name)
}

// forwardedOnlyFor reports whether each element of a Forwarded field (RFC 7239)
// is for client. It also splits inside quotes, and so meets every "for" that an
// endpoint could.
func forwardedOnlyFor(list []byte, client netip.Addr) bool {
	found := false
	for len(list) > 0 {
		var element []byte
		element, list = wire.CutItem(list)
		found = false
		for len(element) > 0 {
			var pair []byte
			pair, element, _ = bytes.Cut(element, []byte(";"))
			name, value, _ := bytes.Cut(pair, []byte("="))
			if !wire.EqualFold(wire.Trim(name), "for") {
				continue
			}
			if !isAddress(bytes.Trim(value, "\" \t"), client) {
				return false
			}
			found = true
		}
		if !found {
			return false
		}
	}
	return found
}

// isAddress reports whether text is addr, with at most brackets and a port.
func isAddress(text []byte, addr netip.Addr) bool {
	if host, port, ok := cutPort(text); ok {
		if _, isNumber := wire.ParseLength(port); !isNumber {
			return false
		}
		text = host
	}
	if len(text) > 2 && text[0] == '[' && text[len(text)-1] == ']' {
		text = text[1 : len(text)-1]
	}
	// parseEntry passes over what follows these, and an endpoint may not.
	if len(text) == 0 || bytes.ContainsAny(text, "[%") || bytes.Count(text, []byte(":")) == 1 {
		return false
	}
	got, ok := parseEntry(text)
	return ok && got == addr
}

func cutPort(text []byte) (host, port []byte, ok bool) {
	colon := bytes.LastIndexByte(text, ':')
	if colon < 1 || text[colon-1] != ']' && bytes.IndexByte(text, ':') != colon {
		return nil, nil, false
	}
	return text[:colon], text[colon+1:], true
}
