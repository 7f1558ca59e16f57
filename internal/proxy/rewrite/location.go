package rewrite

import (
	"bytes"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

// Response gives the URLs and cookies of a response the client's scheme, host and path.
func (m *Mapping) Response(fields wire.Fields) {
	for i := range fields {
		switch f := &fields[i]; {
		case wire.EqualFold(f.Name, "location"), wire.EqualFold(f.Name, "content-location"):
			f.Value = m.location(f.Value)
		case wire.EqualFold(f.Name, "set-cookie"):
			f.Value = m.cookie(f.Value)
		}
	}
}

func (m *Mapping) location(url []byte) []byte {
	origin, authority, target, secure := splitURL(url)
	if authority == nil && !bytes.HasPrefix(target, slash) {
		return m.relativeLocation(url)
	}
	replacesOrigin := authority != nil && len(m.Host) > 0 && (m.isInternal(authority, secure) || m.losesTLS(origin, authority))
	if authority != nil && !replacesOrigin && !wire.EqualFold(authority, m.Host) {
		return url
	}
	prefix, rest := m.mapPath(target)
	switch {
	case replacesOrigin:
		return m.url(m.Scheme, m.Host, prefix, rest)
	case authority == nil:
		return m.ownPath(prefix, rest)
	}
	return m.join(origin, prefix, rest)
}

// ownPath returns a path on the client's host. One that a browser would take for a host,
// as it does //a, gets an origin. A browser drops tabs, and reads a backslash as a slash.
func (m *Mapping) ownPath(prefix, rest []byte) []byte {
	path := m.join(prefix, rest)
	second := bytes.TrimLeft(path[1:], "\t")
	if len(second) > 0 && (second[0] == '/' || second[0] == '\\') {
		return m.url(m.Scheme, m.Host, prefix, rest)
	}
	return path
}

// relativeLocation leaves a reference as it is, unless the client would resolve it to
// another place than the endpoint means: ./ is /app/ for the endpoint, and / for a client at /app.
func (m *Mapping) relativeLocation(reference []byte) []byte {
	end := bytes.IndexAny(reference, "?#")
	if end < 0 {
		end = len(reference)
	}
	path, query := reference[:end], reference[end:]
	first, _, _ := bytes.Cut(path, slash)
	hasScheme := bytes.IndexByte(first, ':') >= 0
	if len(path) == 0 || hasScheme || !bytes.HasPrefix(m.Path, slash) || !bytes.HasPrefix(m.SentPath, slash) {
		return reference
	}
	prefix, rest, mapped := m.clientPath(m.resolve(m.SentPath, path))
	if !mapped {
		return reference
	}
	meant := m.join(prefix, rest)
	if bytes.Equal(meant, m.resolve(m.Path, path)) {
		return reference
	}
	return m.ownPath(meant, query)
}

// resolve merges a relative path with an absolute one (RFC 3986, sections 5.2.3 and 5.2.4).
func (m *Mapping) resolve(base, path []byte) []byte {
	start := len(m.Text)
	m.Text = append(m.Text, base[:bytes.LastIndexByte(base, '/')+1]...)
	for more := true; more; {
		var segment []byte
		segment, path, more = bytes.Cut(path, slash)
		switch string(segment) {
		case ".":
		case "..":
			parent := bytes.LastIndexByte(m.Text[start:len(m.Text)-1], '/')
			m.Text = m.Text[:start+max(parent, 0)+1]
		default:
			m.Text = append(m.Text, segment...)
			if more {
				m.Text = append(m.Text, '/')
			}
		}
	}
	return m.since(start)
}

// losesTLS reports whether a URL sends an HTTPS client to its own host over plain HTTP.
// An endpoint that ignores X-Forwarded-Proto writes those, with the port of Host or with none.
func (m *Mapping) losesTLS(origin, authority []byte) bool {
	if m.Scheme != "https" || !wire.HasPrefixFold(origin, "http:") {
		return false
	}
	name, port := netaddr.CutPort(authority)
	clientName, clientPort := netaddr.CutPort(m.Host)
	return wire.EqualFold(name, clientName) && (len(port) == 0 || string(port) == "80" || string(port) == "443" || bytes.Equal(port, clientPort))
}

// isInternal reports whether a URL's host and port are the endpoint's, and not those that the client used.
func (m *Mapping) isInternal(authority []byte, secure bool) bool {
	if wire.EqualFold(authority, m.Host) {
		return false
	}
	name, port := netaddr.CutPort(authority)
	usualPort := "80"
	if secure {
		usualPort = "443"
	}
	var room [maxAuthority]byte
	whole := append(netaddr.AppendLower(room[:0], name), ':')
	if len(port) == 0 {
		whole = append(whole, usualPort...)
	} else {
		whole = append(whole, port...)
	}
	port = whole[len(name)+1:]
	if string(whole) == m.Endpoint || m.Pool.names[string(whole)] {
		return true
	}
	// A server often joins the name in Host to the port that it listens on.
	_, endpointPort := netaddr.CutPort(m.Endpoint)
	ownPort := string(port) == endpointPort
	if clientName, _ := netaddr.CutPort(m.Host); len(m.SentHost) == 0 {
		return wire.EqualFold(name, clientName) && ownPort && string(port) != usualPort
	}
	sentName, sentPort := netaddr.CutPort(m.SentHost)
	return wire.EqualFold(name, sentName) && (ownPort || bytes.Equal(port, sentPort) || len(sentPort) == 0 && string(port) == usualPort)
}
