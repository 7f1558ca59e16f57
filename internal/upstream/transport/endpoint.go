// Package transport keeps the connections to one endpoint and runs exchanges
// on them. Which endpoint, and whether to try another, is for its caller.
package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// Options say how to reach an endpoint.
type Options struct {
	Dial    func(context.Context) (net.Conn, error)
	TLS     *tls.Config // nil for plain text; ALPN chooses the HTTP version
	H2C     bool        // HTTP/2 by prior knowledge
	Connect time.Duration
	TTL     time.Duration // less up to 20% jitter; 0: connections do not age
	Idle    time.Duration
	Size    int // most connections of each HTTP version, upgrades and streams aside
	// WaitRoom counts down as calls wait for a connection; at 0 a call fails
	// with wire.ErrBusy. The endpoints of a pool share it.
	WaitRoom *atomic.Int64
}

// errSwitched says that ALPN chose the other HTTP version.
var errSwitched = errors.New("the endpoint keeps changing its HTTP version")

// Endpoint is safe for concurrent use.
type Endpoint struct {
	opts Options
	// offerBoth and offerHTTP1 are opts.TLS with an ALPN list.
	offerBoth, offerHTTP1 *tls.Config
	multiplexed           atomic.Bool

	// mu guards the rest, and every HTTP/2 connection and stream. It is never held during I/O.
	mu     sync.Mutex
	closed bool
	http1Pool
	http2Pool
}

// New dials nothing until the first call.
func New(opts Options) *Endpoint {
	e := &Endpoint{opts: opts}
	e.multiplexed.Store(opts.H2C)
	e.forConn.room, e.forStream.room = opts.WaitRoom, opts.WaitRoom
	if opts.TLS != nil {
		e.offerHTTP1 = opts.TLS.Clone()
		e.offerHTTP1.NextProtos = []string{"http/1.1"}
		e.offerHTTP1.ClientSessionCache = tls.NewLRUClientSessionCache(1)
		e.offerBoth = e.offerHTTP1.Clone()
		e.offerBoth.NextProtos = []string{"h2", "http/1.1"}
	}
	return e
}

// Send begins an attempt at now, and returns as Call.Receive does. It waits only for a connection.
func (e *Endpoint) Send(call *Call, now time.Time) error {
	call.attempt = attempt{endpoint: e}
	return call.begin(now)
}

func (e *Endpoint) send(call *Call, now time.Time) (err error) {
	var conn *http1Conn
	switch {
	case len(call.Request.Upgrade) > 0:
		// HTTP/2 has no Upgrade, and the connection will not come back.
		conn, err = e.dialHTTP1(call, e.offerHTTP1)
	case e.multiplexed.Load() && !call.needsHTTP1:
		return e.openStream(call, now)
	default:
		conn, err = e.lease(call, now)
	}
	if err != nil {
		return err
	}
	if conn.endpoint != nil {
		conn.pin, call.pin = call.pin, nil
	}
	conn.send(call)
	return nil
}

// connect opens s, with TLS if there is an offer, and reports whether ALPN chose HTTP/2.
func (e *Endpoint) connect(s *netloop.Socket, t *task.Task, loop *task.Loop, deadline time.Time, offer *tls.Config) (multiplexed bool, err error) {
	t.Leave()
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	go func(aborted <-chan struct{}) {
		select {
		case <-aborted:
			cancel()
		case <-ctx.Done():
		}
	}(t.Done())
	err = s.Dial(loop, func() (net.Conn, error) { return e.opts.Dial(ctx) })
	if err != nil || offer == nil {
		return false, err
	}
	if err := s.Handshake(t, deadline, tls.Client, offer); err != nil {
		s.Close()
		return false, err
	}
	return s.TLS().ConnectionState().NegotiatedProtocol == "h2", nil
}

func (e *Endpoint) dialHTTP1(call *Call, offer *tls.Config) (*http1Conn, error) {
	call.Task.Leave()
	if call.Client != nil && !call.Client.HasDescriptor() {
		return nil, wire.ErrNoDescriptor
	}
	now, socket := time.Now(), new(netloop.Socket)
	callEnds := call.deadline(now)
	multiplexed, err := e.connect(socket, call.Task, call.Task.Home(), task.Earliest(callEnds, now.Add(e.opts.Connect)), offer)
	switch {
	case err != nil && call.Task.Aborted() != nil:
		return nil, call.Task.Aborted()
	case err != nil && !time.Now().Before(callEnds):
		return nil, wire.ErrTimeout
	case err != nil:
		return nil, err
	case multiplexed:
		e.adopt(socket)
		return nil, errSwitched
	}
	return &http1Conn{socket: socket}, nil
}

// endsStalledUpload reports whether a stalled upload must give up its connection or stream.
func (e *Endpoint) endsStalledUpload(now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.forConn.noteStall(now) || e.forStream.noteStall(now)
}

// Overloaded reports whether the calls that wait for a connection are a standing queue.
func (e *Endpoint) Overloaded(now time.Time) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.forConn.backlog.Standing(now) || e.forStream.backlog.Standing(now)
}

// Conns counts the open connections, upgrades and streams aside.
func (e *Endpoint) Conns() int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.taken + len(e.shared)
}

// Close closes idle connections now and busy ones as their exchanges end.
// Later calls still work, and keep no connection.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.closed = true
	e.dispatchStreams()
	pins := slices.Collect(maps.Keys(e.pins))
	e.mu.Unlock()
	for _, pin := range pins {
		pin.Close()
	}
	e.reap()
}
