package gwtest

import (
	"context"
	"crypto/tls"
	"net"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"
)

// DialQUIC connects from a loopback socket that closes with the test.
func DialQUIC(ctx context.Context, t testing.TB, address string, secure *tls.Config, config *quic.Config) (*quic.Conn, error) {
	remote, err := net.ResolveUDPAddr("udp", address)
	if err != nil {
		return nil, err
	}
	return QUICTransport(t, "127.0.0.1").Dial(ctx, remote, secure, config)
}

// QUICTransport is a client's socket on that address. It closes with the test.
func QUICTransport(t testing.TB, ip string) *quic.Transport {
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(ip)})
	if err != nil {
		t.Error(err)
	}
	transport := &quic.Transport{Conn: udp}
	t.Cleanup(func() {
		_ = transport.Close()
		_ = udp.Close()
	})
	return transport
}

// NewHTTP3Client returns a client that speaks only HTTP/3, to a host and port.
func NewHTTP3Client(t *testing.T, address string, secure *tls.Config) *Client {
	c, socket := NewClient(t, "https://"+address), QUICTransport(t, "127.0.0.1")
	transport := &http3.Transport{
		TLSClientConfig: secure, DisableCompression: true,
		Dial: func(ctx context.Context, _ string, secure *tls.Config, config *quic.Config) (*quic.Conn, error) {
			c.Dials.Add(1)
			remote, err := net.ResolveUDPAddr("udp", address)
			if err != nil {
				return nil, err
			}
			return socket.Dial(ctx, remote, secure, config)
		},
	}
	t.Cleanup(func() { _ = transport.Close() })
	c.Transport.RegisterProtocol("https", transport)
	return c
}
