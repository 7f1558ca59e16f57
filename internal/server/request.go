// Package server accepts connections and turns what arrives on them, over
// HTTP/1.1 or HTTP/2, into one kind of Request. What to answer is its
// handler's to decide.
package server

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/networks"
	"github.com/gw/gw/internal/proto/wire"
)

// Settings are what a reload may change. A request reads them when it starts.
type Settings struct {
	TLS            *tls.Config
	Trusted        *networks.Set
	ProxyProtocol  bool
	MaxHeaderBytes int
	MaxStreams     int

	HeaderTimeout, BodyTimeout, StreamIdleTimeout, IdleTimeout time.Duration
}

// Why a request could not be read. Any other fault means that it is malformed.
var (
	ErrSlow      = errors.New("the request did not arrive in time")
	ErrHeadSize  = errors.New("the request head is over max_header_bytes")
	ErrHeadLines = errors.New("the request head has more than 1024 lines")
	// ErrTargetSize means that the request line alone is more than a head may be.
	ErrTargetSize = errors.New("the request line is over max_header_bytes")
	// ErrCut means that the client stopped in the middle of its body.
	ErrCut = errors.New("the request body was cut short")
)

// Request is valid until the handler returns. The handler may change it.
type Request struct {
	wire.Request
	// Fault, if set, is why the head could not be read. Its text is safe to
	// show. The handler still answers, and the connection then closes.
	// The handler may set it before it answers, to the same effect.
	Fault    error
	Version  string // "1.0", "1.1" or "2"
	Start    time.Time
	Peer     *Peer
	Settings *Settings
	Client   Client
	// Memory counts what the request holds. All of it is given back when the handler returns.
	Memory *budget.Account
}

// ReleaseBody says that the whole body has been read, and that nothing uses Body,
// the upload's last piece or its trailers any more.
func (r *Request) ReleaseBody() {
	r.Body = nil
	switch client := r.Client.(type) {
	case *http1Request:
		client.releaseReadBuffer()
	case *http2Request:
		client.conn.mu.Lock()
		defer client.conn.mu.Unlock()
		client.release(&client.lent)
	}
}

// Peer is the other end of a connection.
type Peer struct {
	Addr netip.Addr // the PROXY header's source, if that is believed
	Text []byte     // Addr as text
	TLS  bool
	// Attached is closed with the connection. Only a handler of HTTP/1 may set it.
	Attached io.Closer

	conn         *conn
	proxied      bool       // it began with a PROXY header
	balancer     netip.Addr // who sent that, if it names a source
	believed     bool       // balancer was trusted
	proxiedTLS   bool       // and says that the client used TLS
	tlsVersion   uint16
	certificates []*x509.Certificate // the client's, if verified
	identity     wire.Fields         // describes the first of them
}

// HTTPS reports whether the client used TLS, to gw or to a balancer that says so in its PROXY header.
func (p *Peer) HTTPS() bool { return p.TLS || p.proxiedTLS }

// Dismiss closes an HTTP/1 connection after its current answer, or soon if it
// is idle. Any goroutine may call it.
func (p *Peer) Dismiss() { p.conn.server.dismiss(p.conn) }

// Client takes the answer to a Request: Head, any number of Writes, then End.
// An answer that does not reach End is cut so that the client can tell.
type Client interface {
	wire.Caller
	// Head starts the answer. It keeps nothing of resp, and sends nothing yet.
	// silence is how long the client may then leave it unread.
	Head(resp *wire.Response, silence time.Duration)
	// Write adds to the body and, with flush, sends all that is held.
	Write(p []byte, flush bool) error
	End(trailers wire.Fields) error
	// Stream returns the connection if, after a flush, the body's bytes may be
	// written to it as they are; otherwise nil.
	Stream() net.Conn
	// Tunnel answers 101 and carries bytes both ways until both sides end.
	Tunnel(resp *wire.Response)
}
