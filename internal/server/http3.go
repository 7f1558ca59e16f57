package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/qlogwriter"
	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/quicsocket"
	"github.com/gw/gw/internal/task"
)

const (
	// The windows begin small, since each connection counts its own in full. quic-go
	// widens them for an upload that flows, if the budget has the bytes to spare.
	firstQUICStreamWindow, firstQUICConnWindow = 32 << 10, 128 << 10
	quicConnCost                               = 96<<10 + firstQUICConnWindow

	// maxUnprovenHandshakes is how many handshakes may be under way before a new
	// client must prove its address, at the cost of a round trip (RFC 9000, section 8.1.2).
	maxUnprovenHandshakes = 32
	// maxUniStreams are the three that HTTP/3 needs, and some of types that gw ignores.
	maxUniStreams = 8
	// leastQUICIdle keeps a short idle_timeout from ending a connection whose request is only quiet.
	leastQUICIdle = time.Minute
)

var errNotAccepting = errors.New("gw takes no further HTTP/3 connection")

// HTTP3 serves one UDP socket. It can be stopped and served again.
type HTTP3 struct {
	// core holds the connections for what they share with those over TCP. It has no listener.
	core      Server
	options   atomic.Pointer[Options]
	socket    *quicsocket.Socket
	transport quic.Transport
	listener  *quic.Listener // nil until Serve
	timers    *task.Loop     // runs the connections' own tasks
	acceptor  sync.WaitGroup
	workers   http3Workers
	closing   chan struct{}

	stopped, handedOver atomic.Bool
	handshakes          atomic.Int64
	requests            atomic.Uint64

	mu    sync.Mutex
	conns map[*http3Conn]struct{} // whose handshake is done
}

// NewHTTP3 takes the socket over, and reads nothing of it before Serve.
func NewHTTP3(socket *quicsocket.Socket, gate *Gate, log zerolog.Logger) *HTTP3 {
	s := &HTTP3{socket: socket, timers: task.NewLoop(nil), closing: make(chan struct{}), conns: map[*http3Conn]struct{}{}}
	s.workers.requests = make(chan *http3Request)
	s.core.Options = Options{
		Gate: gate, Log: log,
		Handler:  func(req *Request) { s.options.Load().Handler(req) },
		Settings: func() *Settings { return s.options.Load().Settings() },
	}
	s.transport = quic.Transport{Conn: socket, ConnectionIDGenerator: socket, VerifySourceAddress: s.needsProof, ConnContext: s.beginHandshake}
	return s
}

// Addr is the address that the server listens on.
func (s *HTTP3) Addr() net.Addr { return s.socket.LocalAddr() }

// Serve puts the Handler, Settings and HandshakeErrors of opts in force, and accepts until
// Stop. Each connection checks that the settings would admit it, and closes if not.
func (s *HTTP3) Serve(opts Options) (err error) {
	s.options.Store(&opts)
	s.stopped.Store(false)
	s.each(func(h *http3Conn) { h.task.Wake() })
	if s.listener != nil {
		return nil
	}
	secure := &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: s.tlsConfig}
	s.listener, err = s.transport.Listen(secure, &quic.Config{GetConfigForClient: s.quicConfig})
	if err == nil {
		s.acceptor.Go(s.accept)
	}
	return err
}

func (s *HTTP3) tlsConfig(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	secure := s.core.Settings().TLSFor(bytes.ToLower([]byte(hello.ServerName))).Clone()
	if secure == nil {
		return nil, errNotAccepting
	}
	secure.NextProtos = []string{"h3"}
	return secure, nil
}

// quicConfig leaves 0-RTT off, since anyone on the path could send such a request again.
func (s *HTTP3) quicConfig(*quic.ClientInfo) (*quic.Config, error) {
	settings := s.core.Settings()
	handshakeEnd := time.Now().Add(settings.HeaderTimeout)
	return &quic.Config{
		HandshakeIdleTimeout:           settings.HeaderTimeout / 2, // the whole may take twice this
		MaxIdleTimeout:                 max(settings.IdleTimeout, leastQUICIdle),
		InitialStreamReceiveWindow:     firstQUICStreamWindow,
		MaxStreamReceiveWindow:         maxStreamWindow,
		InitialConnectionReceiveWindow: firstQUICConnWindow,
		MaxConnectionReceiveWindow:     2 * connWindow,
		AllowConnectionWindowIncrease: func(conn *quic.Conn, more uint64) bool {
			return http3ConnOf(conn.Context()).unread.widen(int(more))
		},
		Tracer: func(ctx context.Context, _ bool, _ quic.ConnectionID) qlogwriter.Trace {
			return http3ConnOf(ctx).unread.trace(settings.MaxStreams, func() { s.sleepUntil(handshakeEnd) })
		},
		MaxIncomingStreams:    int64(settings.MaxStreams),
		MaxIncomingUniStreams: maxUniStreams,
		// A stream counts until its handler has returned, so resetting streams starts no more work.
		RequireStreamCreditRelease: true,
	}, nil
}

func (s *HTTP3) sleepUntil(end time.Time) {
	select {
	case <-time.After(time.Until(end)):
	case <-s.closing:
	}
}

func (s *HTTP3) needsProof(net.Addr) bool { return s.handshakes.Load() >= maxUnprovenHandshakes }

type http3ConnKey struct{}

func http3ConnOf(ctx context.Context) *http3Conn { return ctx.Value(http3ConnKey{}).(*http3Conn) }

// beginHandshake counts a new connection, or refuses it. It takes only memory that is
// spare, and no other's place, since its client can use TCP.
func (s *HTTP3) beginHandshake(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	if s.stopped.Load() && !s.handedOver.Load() {
		return nil, errNotAccepting
	}
	gate, h := s.core.Gate, s.newConn(client.RemoteAddr)
	gate.overUDP.Add(1)
	fits := gate.Open.Add(1) <= gate.Max.Load()
	if fits && !h.memory.TakeSpare(budget.Connections, quicConnCost) {
		gate.Budget.CountRefusal(budget.Connections)
		fits = false
	}
	if !fits {
		gate.Refused.Add(1)
		h.leaveGate()
		return nil, errNotAccepting
	}
	s.handshakes.Add(1)
	h.passHandshake = context.AfterFunc(ctx, func() {
		err := context.Cause(ctx)
		s.options.Load().HandshakeErrors.counts[quicReasonOf(err)].Add(1)
		s.core.Log.Debug().Err(err).Stringer("client", h.peer.Addr).Msg("connection refused")
		h.leaveGate()
		s.handshakes.Add(-1)
	})
	return context.WithValue(ctx, http3ConnKey{}, h), nil
}

func quicReasonOf(err error) handshakeReason {
	if failure, ok := errors.AsType[*quic.TransportError](err); ok && failure.Remote {
		if failure.ErrorCode.IsCryptoError() {
			return reasonRejected
		}
		return reasonClosed
	}
	if _, closed := errors.AsType[*quic.ApplicationError](err); closed {
		return reasonClosed
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return reasonTimeout
	}
	return reasonOf(err)
}

func (s *HTTP3) accept() {
	for {
		conn, err := s.listener.Accept(context.Background())
		if err != nil {
			if !errors.Is(err, quic.ErrServerClosed) {
				s.core.Log.Error().Err(err).Msg("cannot accept HTTP/3 connections")
			}
			return
		}
		if h := http3ConnOf(conn.Context()); h.passHandshake() {
			h.quic = conn
			s.mu.Lock()
			s.conns[h] = struct{}{}
			s.mu.Unlock()
			s.handshakes.Add(-1)
			s.core.running.Go(h.serve)
		}
	}
}

func (s *HTTP3) each(do func(*http3Conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for h := range s.conns {
		do(h)
	}
}

// Counts returns the connections that are open, and the requests that have come.
func (s *HTTP3) Counts() (connections int, requests uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.conns), s.requests.Load()
}

// LastCall makes every response from now on send its client away.
func (s *HTTP3) LastCall() { s.core.LastCall() }

// Stop has the clients go away once their requests have ended. New ones go to the
// process that has replaced this one, or else are refused.
func (s *HTTP3) Stop(replaced bool) {
	s.handedOver.Store(replaced && s.socket.HandOver())
	s.stopped.Store(true)
	s.each(func(h *http3Conn) { h.task.Wake() })
}

// drainPoll is how often a drain looks whether the last connection has closed.
const drainPoll = 10 * time.Millisecond

// Drain follows Stop, and waits until the connections have closed, or the next Serve. When
// ctx ends it cuts them off, and returns how many of them had a request.
func (s *HTTP3) Drain(ctx context.Context) (cut int) {
	tick := time.NewTicker(drainPoll)
	defer tick.Stop()
	// A handshake may never end, and has no request yet.
	handshakesEnd := time.Now().Add(goAwayGrace)
	for ; s.stopped.Load(); <-tick.C {
		handshaking := s.handshakes.Load() > 0 && time.Now().Before(handshakesEnd) && ctx.Err() == nil
		if open, _ := s.Counts(); open == 0 && !handshaking {
			break
		}
		if ctx.Err() != nil {
			cut += s.cutOff()
		}
	}
	return cut
}

func (s *HTTP3) cutOff() (busy int) {
	s.each(func(h *http3Conn) {
		if h.task.AbortedBy(task.Shutdown) == nil && h.busy.Load() > 0 {
			busy++
		}
		h.task.Abort(task.Shutdown)
	})
	return busy
}

// Close ends what connections are left, and closes the socket.
func (s *HTTP3) Close() error {
	close(s.closing)
	if s.listener != nil {
		_ = s.listener.Close() // it cannot fail
		s.acceptor.Wait()
		s.cutOff()
		s.core.running.Wait()
		s.workers.stop()
		_ = s.transport.Close() // nor can this, with a socket that is not its own
	}
	return s.socket.Close()
}
