// Package rewrite edits a request for its endpoint, and a response for its client, by a route's Rules.
// A Mapping carries URLs between the client's view and the endpoint's, which may have another scheme, host and prefix.
package rewrite

import (
	"bytes"
	"net"
	"strconv"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

// Pool is how a pool's endpoints may name themselves.
type Pool struct {
	scheme string          // of the first
	names  map[string]bool // each host in lower case, by itself and with its port
}

// NewPool reads the names that a config gives.
func NewPool(endpoints []config.Endpoint) *Pool {
	p := &Pool{scheme: "http", names: map[string]bool{}}
	for i, endpoint := range endpoints {
		a, err := netaddr.Parse(endpoint.Address)
		if err != nil || a.Host == "" {
			continue
		}
		if i == 0 && a.Scheme == "https" {
			p.scheme = a.Scheme
		}
		authority := net.JoinHostPort(a.Host, strconv.Itoa(a.Port))
		host, _ := netaddr.CutPort(authority)
		p.names[authority], p.names[host] = true, true
	}
	return p
}

// Mapping is one request as the client sent it, and as the endpoint gets it.
type Mapping struct {
	Scheme     string
	Host, Path []byte

	Pool     *Pool
	Endpoint string // its address, once one has responded
	SentHost []byte // rewrite_host, or empty
	SentPath []byte
	// Replacement takes the place of Prefix, which has no final slash. It is nil if the route has none.
	Prefix, Replacement []byte
	// Templated is set if rewrite_path has made SentPath.
	Templated bool

	// Text backs the values that are made. It only grows.
	Text []byte
}

var slash = []byte("/")

// since returns what was appended to Text from start on.
func (m *Mapping) since(start int) []byte { return m.Text[start:len(m.Text):len(m.Text)] }

func (m *Mapping) join(parts ...[]byte) []byte {
	start := len(m.Text)
	for _, part := range parts {
		m.Text = append(m.Text, part...)
	}
	return m.since(start)
}

func (m *Mapping) url(scheme string, host, prefix, rest []byte) []byte {
	start := len(m.Text)
	m.Text = append(append(m.Text, scheme...), "://"...)
	m.join(host, prefix, rest)
	return m.since(start)
}

// clientPath returns, in two pieces, the client's target for one of the endpoint's, and whether there is one.
func (m *Mapping) clientPath(target []byte) (prefix, rest []byte, mapped bool) {
	if m.Templated {
		// A template cannot be undone, so only this request's own path is known.
		if rest, ok := cutSegments(target, m.SentPath); ok && !bytes.HasPrefix(rest, slash) {
			return m.Path, rest, true
		}
		return nil, target, false
	}
	rest, under := cutSegments(target, bytes.TrimRight(m.Replacement, "/"))
	if m.Replacement == nil || !under {
		return nil, target, false
	}
	if len(m.Prefix) == 0 && !bytes.HasPrefix(rest, slash) {
		return slash, rest, true
	}
	return m.Prefix, rest, true
}

// mapPath is clientPath for a path that the endpoint wrote in full.
func (m *Mapping) mapPath(target []byte) (prefix, rest []byte) {
	// An endpoint that reads X-Forwarded-Prefix has put the prefix there itself.
	if _, has := cutSegments(target, m.Prefix); has && len(m.Prefix) > len(bytes.TrimRight(m.Replacement, "/")) {
		return nil, target
	}
	prefix, rest, _ = m.clientPath(target)
	return prefix, rest
}

// cutSegments removes a prefix of whole segments from a target.
func cutSegments(target, prefix []byte) (rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(target, prefix)
	return rest, ok && (len(rest) == 0 || strings.IndexByte("/?#;", rest[0]) >= 0)
}

// splitURL takes an http or https URL, or one that starts with //, apart. Any other is all target.
func splitURL(url []byte) (origin, authority, target []byte, secure bool) {
	scheme, authority, target, ok := netaddr.CutURL(url)
	secure = wire.EqualFold(scheme, "https")
	if !ok || len(scheme) > 0 && !secure && !wire.EqualFold(scheme, "http") {
		return nil, nil, url, false
	}
	return url[:len(url)-len(target)], authority, target, secure
}

// maxAuthority has room for any DNS name with a port.
const maxAuthority = 272
