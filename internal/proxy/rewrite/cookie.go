package rewrite

import (
	"bytes"

	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/wire"
)

func (m *Mapping) cookie(cookie []byte) []byte {
	pair, attributes, _ := bytes.Cut(cookie, []byte(";"))
	if wire.HasPrefixFold(pair, "__Host-") {
		return cookie // a browser takes it only with Path=/ and no Domain
	}
	start := len(m.Text)
	m.Text = append(m.Text, pair...)
	for len(attributes) > 0 {
		var attribute []byte
		attribute, attributes, _ = bytes.Cut(attributes, []byte(";"))
		m.appendAttribute(attribute)
	}
	return m.since(start)
}

func (m *Mapping) appendAttribute(attribute []byte) {
	name, value, _ := bytes.Cut(attribute, []byte("="))
	value = wire.Trim(value)
	var prefix []byte
	switch {
	case wire.EqualFold(wire.Trim(name), "path") && bytes.HasPrefix(value, slash):
		prefix, value = m.mapPath(value)
		if len(prefix) > 0 && len(value) == len("/") {
			value = nil // /app/ would not cover /app
		}
	case wire.EqualFold(wire.Trim(name), "domain") && m.isInternalDomain(bytes.TrimPrefix(value, []byte("."))):
		prefix, _ = netaddr.CutPort(m.Host)
		value = nil
	default:
		m.Text = append(append(m.Text, ';'), attribute...)
		return
	}
	// The client's text must not add an attribute. With this one left out, a browser goes by the URL.
	if len(prefix)+len(value) > 0 && bytes.IndexByte(prefix, ';') < 0 {
		m.Text = append(append(append(m.Text, ';'), name...), '=')
		m.Text = append(append(m.Text, prefix...), value...)
	}
}

func (m *Mapping) isInternalDomain(domain []byte) bool {
	sentName, _ := netaddr.CutPort(m.SentHost)
	endpointName, _ := netaddr.CutPort(m.Endpoint)
	var room [maxAuthority]byte
	return len(domain) > 0 && (wire.EqualFold(domain, sentName) || m.Pool.names[string(netaddr.AppendLower(room[:0], domain))] ||
		wire.EqualFold(domain, endpointName))
}
