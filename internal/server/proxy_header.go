package server

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"net"
	"net/netip"
	"slices"

	"github.com/pires/go-proxyproto"
	"github.com/pires/go-proxyproto/tlvparse"
)

// maxProxyLine is the longest version 1 header (section 2.1 of the specification).
const maxProxyLine = 107

func init() {
	proxyproto.V1AcceptIPv4InTCP6 = true        // as dual-stack balancers write it
	proxyproto.MaxV2HeaderSize = math.MaxUint16 // it may carry a client's certificates
}

// proxyHeader is what a balancer says of its client, in HAProxy's PROXY protocol.
type proxyHeader struct {
	// source is zero when the header names no TCP client, as for a health check.
	source netip.Addr
	tls    bool // the client reached the balancer over TLS

	sourcePort  uint16
	destination netip.AddrPort
}

func (h proxyHeader) addresses() (source, destination net.Addr) {
	return net.TCPAddrFromAddrPort(netip.AddrPortFrom(h.source, h.sourcePort)), net.TCPAddrFromAddrPort(h.destination)
}

func (p *Peer) noteProxyHeader(told proxyHeader, settings *Settings) {
	p.proxied = true
	if !told.source.IsValid() {
		return
	}
	p.balancer, p.believed = p.Addr, settings.Trusted.Contains(p.Addr)
	if p.believed {
		p.Addr, p.proxiedTLS = told.source, told.tls
	}
}

// readProxyHeader also returns the bytes that it read past the header.
func readProxyHeader(r io.Reader) (told proxyHeader, rest []byte, err error) {
	in := bufio.NewReaderSize(r, 256)
	if err := awaitProxyLine(in); err != nil {
		return told, nil, err
	}
	header, err := proxyproto.Read(in)
	if err != nil {
		return told, nil, err
	}
	if source, destination, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		told.source = source.AddrPort().Addr().Unmap()
		told.sourcePort, told.destination = source.AddrPort().Port(), destination.AddrPort()
		told.tls = saysTLS(header)
	}
	rest, err = in.Peek(in.Buffered())
	return told, rest, err
}

// saysTLS reads the flag alone: tlvparse.SSL also wants a version, which not every balancer sends.
func saysTLS(header *proxyproto.Header) bool {
	extensions, _ := header.TLVs() // malformed ones say nothing
	return slices.ContainsFunc(extensions, func(e proxyproto.TLV) bool {
		return tlvparse.IsSSL(e) && e.Value[0]&tlvparse.PP2_BITFIELD_CLIENT_SSL != 0
	})
}

// awaitProxyLine buffers a whole version 1 header. The library refuses one that comes in pieces.
func awaitProxyLine(in *bufio.Reader) error {
	for n := 1; n <= maxProxyLine; n++ {
		line, err := in.Peek(n)
		if err != nil {
			return err
		}
		if line[n-1] == '\n' || !bytes.HasPrefix(proxyproto.SIGV1, line[:min(n, len(proxyproto.SIGV1))]) {
			break
		}
	}
	return nil
}
