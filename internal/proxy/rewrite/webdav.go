package rewrite

import (
	"bytes"
	"errors"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
)

var errDestination = errors.New("the Destination is outside this route")

// Request gives the URLs in WebDAV's Destination and If (RFC 4918, sections 10.3 and 10.4)
// the endpoint's scheme, host and path. It refuses a destination that the route does not
// lead to, which the endpoint would take for a path of its own.
func (m *Mapping) Request(req *wire.Request) error {
	if m.Templated {
		return nil // a template is for the request's own path
	}
	moves := string(req.Method) == "MOVE" || string(req.Method) == "COPY"
	for i := range req.Fields {
		switch f := &req.Fields[i]; {
		case wire.EqualFold(f.Name, "if"):
			f.Value = m.conditionURLs(f.Value)
		case moves && wire.EqualFold(f.Name, "destination"):
			url, ok := m.endpointURL(f.Value)
			if !ok && m.Replacement != nil {
				return errDestination
			}
			f.Value = url
		}
	}
	return nil
}

// endpointURL returns the endpoint's URL for one of the client's, or else url itself and false.
func (m *Mapping) endpointURL(url []byte) ([]byte, bool) {
	_, authority, target, _ := splitURL(url)
	name, _ := netaddr.CutPort(authority)
	clientName, _ := netaddr.CutPort(m.Host)
	rest, under := cutSegments(target, m.Prefix)
	if authority != nil && !wire.EqualFold(name, clientName) || !bytes.HasPrefix(target, slash) || !under || router.MayClimb(target) {
		return url, false
	}
	if bytes.HasSuffix(m.Replacement, slash) {
		rest = bytes.TrimPrefix(rest, slash)
	}
	host := m.Host
	if len(m.SentHost) > 0 {
		host = m.SentHost
	}
	return m.url(m.Pool.scheme, host, m.Replacement, rest), true
}

// conditionURLs maps what stands in angle brackets. Lock tokens do too, but are no URLs of the route.
func (m *Mapping) conditionURLs(list []byte) []byte {
	start := len(m.Text)
	for {
		before, after, opens := bytes.Cut(list, []byte("<"))
		url, rest, closes := bytes.Cut(after, []byte(">"))
		if !opens || !closes {
			m.Text = append(m.Text, list...)
			return m.since(start)
		}
		m.Text = append(append(m.Text, before...), '<')
		if _, appended := m.endpointURL(url); !appended {
			m.Text = append(m.Text, url...)
		}
		m.Text, list = append(m.Text, '>'), rest
	}
}
