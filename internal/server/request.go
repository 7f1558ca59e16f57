// Package server accepts connections and turns what arrives on them, over
// HTTP/1.1, HTTP/2 or HTTP/3, into one kind of Request. The response is its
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
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/networks"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// Settings are what a reload may change. A request reads them when it starts.
type Settings struct {
	TLS            *tls.Config
	TLSByHost      TLSByHost // or nil
	Trusted        *networks.Set
	ProxyProtocol  bool
	HTTP3          bool // responses offer it
	MaxHeaderBytes int
	MaxStreams     int
	// Tunnels, unless nil, takes the TLS clients that are passed through or, with TCP, every client.
	Tunnels Tunnels
	TCP     bool

	HeaderTimeout, BodyTimeout, StreamIdleTimeout, IdleTimeout time.Duration
}

// Why a request could not be read. Package wire has those of a head.
var (
	ErrSlow = errors.New("the request did not arrive in time")
	// ErrCut means that the client stopped in the middle of its body.
	ErrCut = errors.New("the request body was cut short")
)

// Request is valid until the handler has returned and left it no longer Suspended. The
// handler may change it. It runs on a loop, so Task.Leave must come before anything slow.
type Request struct {
	wire.Request
	// Fault, if set, is why the head could not be read. Its text is safe to
	// show. The handler still responds, and the connection then closes.
	// The handler may set it before it responds, to the same effect.
	Fault    error
	Version  string // "1.0", "1.1", "2" or "3"
	Start    time.Time
	Peer     *Peer
	Settings *Settings
	Client   Client
	// Task runs the request, and has the one record of why it must stop.
	Task *task.Task
	// Suspended is set by a handler that returns before it has responded. It is run
	// in the handler's place when Task is next woken, and may be set again.
	Suspended task.Runner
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
		client.releaseBody()
	case *http3Request:
		client.releaseBody()
	}
}

// Multiplexed reports whether the request may share its connection with others.
func (r *Request) Multiplexed() bool { return r.Version == "2" || r.Version == "3" }

// Peer is the other end of a connection.
type Peer struct {
	Addr netip.Addr // the PROXY header's source, if that is believed
	Text []byte     // Addr as text
	TLS  bool
	// Certificate is the one that the handshake has verified, or nil. It counts only where Request.Identity is set.
	Certificate *Certificate
	// Attached is closed with the connection. Only a handler of HTTP/1 may set it.
	Attached io.Closer

	conn         *conn
	retained     bool
	tunnel       tunnelKind
	proxied      bool       // it began with a PROXY header
	balancer     netip.Addr // who sent that, if it names a source
	believed     bool       // balancer was trusted
	proxiedTLS   bool       // and says that the client used TLS
	tlsVersion   uint16
	serverName   string              // what its handshake asked for
	certificates []*x509.Certificate // the client's, if verified
	identity     wire.Fields         // describes the first of them
}

// HTTPS reports whether the client used TLS, to gw or to a balancer that says so in its PROXY header.
func (p *Peer) HTTPS() bool { return p.TLS || p.proxiedTLS }

// Dismiss closes a connection after its current responses, or soon if it is idle.
// Any goroutine may call it, while the request lasts or the peer has something Attached.
func (p *Peer) Dismiss() { p.conn.dismiss() }

// Retain keeps p valid after its connection has closed.
func (p *Peer) Retain() {
	if !p.conn.multiplexed {
		p.retained = true
	}
}

// LocalAddr returns the address that the peer connected to.
func (p *Peer) LocalAddr() net.Addr {
	if h := p.conn.http3; h != nil {
		return h.quic.LocalAddr()
	}
	return p.conn.socket.LocalAddr()
}

// TLSState describes the connection of a peer whose TLS is set.
func (p *Peer) TLSState() tls.ConnectionState {
	if h := p.conn.http3; h != nil {
		return h.quic.ConnectionState().TLS
	}
	return p.conn.socket.TLS().ConnectionState()
}

// Client takes the response to a Request: Head, any number of Writes, then End. One
// that does not reach End is cut so that the client can tell. Only Request.Task may call it.
type Client interface {
	// Interim passes on a 1xx response other than 101.
	Interim(*wire.Response)
	// Head starts the response. It keeps nothing of resp, and sends nothing yet.
	// silence is how long the client may then leave it unread.
	Head(resp *wire.Response, silence time.Duration)
	// Write adds to the body and, with flush, sends all that is held.
	Write(p []byte, flush bool) error
	End(trailers wire.Fields) error
	// Socket returns the connection if, after a flush, the body's bytes may be
	// written to it as they are; otherwise nil.
	Socket() *netloop.Socket
	// Upgrade responds with 101 and then early, and returns the tunnel to the endpoint. It is nil if that failed.
	Upgrade(resp *wire.Response, endpoint *netloop.Socket, early *buffer.Buffer) Tunnel
}

// Tunnel is an upgrade, or a connection whose bytes pass unread.
type Tunnel interface {
	// Carry moves what has come, and reports whether to call it again when the task is next woken.
	Carry() (open bool)
}
