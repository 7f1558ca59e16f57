package upstream

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/gw/gw/internal/upstream/discovery"
	"github.com/gw/gw/internal/upstream/transport"
)

// destination is one place to connect to.
type destination struct {
	scheme  string
	address string // to dial
	name    string // to verify over TLS
	host    string // to send as Host when a request has none
}

// id tells the endpoints of a pool apart, and names them in logs and metrics.
func (t destination) id() string {
	if t.scheme == "unix" {
		return "unix:" + t.address
	}
	return t.address
}

// endpointClient is the connections to a destination under one set of settings.
type endpointClient struct {
	destination
	pool      *Pool
	conns     *transport.Endpoint
	hostBytes []byte
}

func (p *Pool) newClient(s *Settings, to destination) *endpointClient {
	opts := s.options(to)
	opts.WaitRoom = &p.waitRoom
	return &endpointClient{destination: to, pool: p, conns: transport.New(opts), hostBytes: []byte(to.host)}
}

func hostPort(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

func tcpDestination(scheme, address, name string, port int) destination {
	name, _, _ = strings.Cut(strings.TrimSuffix(name, "."), "%") // a zone means nothing to the endpoint
	usual := ":80"
	if scheme == "https" {
		usual = ":443"
	}
	return destination{scheme, address, name, strings.TrimSuffix(hostPort(name, port), usual)}
}

// name returns what to look up for the source, if anything.
//
// localhost is one endpoint, left to the dialer: as two, its IPv6 half would
// fail for ever beside a server that listens on 127.0.0.1 only.
func (s source) name() (name discovery.Name, ok bool) {
	if _, err := netip.ParseAddr(s.Host); err == nil || s.Scheme == "unix" || s.Host == "localhost" {
		return name, false
	}
	return discovery.Name{Host: s.Host, Port: uint16(s.Port), SRV: s.SRV}, true
}

// fixed is the destination of a source that needs no look-up.
func (s source) fixed() destination {
	if s.Scheme == "unix" {
		return destination{scheme: "unix", address: s.Path, host: "localhost"}
	}
	address := hostPort(s.Host, s.Port)
	if ip, err := netip.ParseAddr(s.Host); err == nil {
		address = hostPort(ip.Unmap().String(), s.Port)
	}
	return tcpDestination(s.Scheme, address, s.Host, s.Port)
}

// resolved is the destination of one address of the source's name.
func (s source) resolved(m discovery.Member) destination {
	name := s.Host
	if s.SRV {
		// The configured domain is verified, never a name that DNS gave:
		// whoever forged the record could hold a certificate for that.
		name = strings.SplitN(name, ".", 3)[2]
	}
	return tcpDestination(s.Scheme, m.Addr.String(), name, int(m.Addr.Port()))
}

func (t destination) dial(ctx context.Context) (net.Conn, error) {
	network := "tcp"
	if t.scheme == "unix" {
		network = "unix"
	}
	return new(net.Dialer).DialContext(ctx, network, t.address)
}
