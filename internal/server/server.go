package server

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/proto/sock"
)

// Options are what lasts as long as a Server.
type Options struct {
	Handler  func(*Request)
	Settings func() *Settings
	Gate     *Gate
	Log      zerolog.Logger

	HandshakeErrors *HandshakeErrors // needed with TLS
}

// Server serves one listening socket.
type Server struct {
	Options
	listener net.Listener
	accepted chan struct{} // closed when the accept loop ends
	running  sync.WaitGroup

	lastCall atomic.Bool // answers close their connections
	draining context.Context
	drain    context.CancelFunc

	spareWorkers spareWorkers

	mu    sync.Mutex
	conns map[*conn]struct{}
}

// Serve accepts from ln until Stop.
func Serve(ln net.Listener, opts Options) *Server {
	s := &Server{Options: opts, listener: ln, accepted: make(chan struct{}), conns: map[*conn]struct{}{}}
	s.draining, s.drain = context.WithCancel(context.Background())
	go s.accept()
	return s
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

func (s *Server) accept() {
	defer close(s.accepted)
	const firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
	for pause := firstPause; ; {
		raw, err := s.listener.Accept()
		switch {
		case err == nil:
			pause = firstPause
			s.Gate.awaitDescriptor(s.draining.Done())
			s.start(raw)
		case errors.Is(err, net.ErrClosed), s.draining.Err() != nil:
			return
		default:
			// Mostly a lack of descriptors, which closing connections will end.
			s.Gate.reclaim()
			if pause == firstPause {
				s.Log.Warn().Err(err).Msg("cannot accept connections; waiting")
			}
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
		}
	}
}

func (s *Server) start(raw net.Conn) {
	c := &conn{server: s}
	if s.Gate.Open.Add(1) > s.Gate.Max.Load() || !s.Gate.admitConn(c, s.Settings()) {
		s.Gate.Open.Add(-1)
		s.Gate.Refused.Add(1)
		_ = raw.Close()
		return
	}
	c.sock = sock.Wrap(raw)
	c.peer.conn = c
	s.running.Add(1)
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	go c.open()
}

func (s *Server) forget(c *conn) {
	if c.peer.Attached != nil {
		_ = c.peer.Attached.Close()
	}
	s.mu.Lock()
	delete(s.conns, c)
	s.mu.Unlock()
	s.Gate.leave(c)
	s.running.Done()
}

// park marks c as idle for long, or no longer so. A drain ends parked
// connections only: one that was just used may have a request on its way.
func (s *Server) park(c *conn, parked bool) (ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.parked = parked
	return s.draining.Err() == nil && !c.dismissed.Load()
}

func (s *Server) dismiss(c *conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.dismissed.Store(true)
	if c.parked {
		c.sock.StopRead()
	}
}

// LastCall makes every answer from now on close its connection.
func (s *Server) LastCall() { s.lastCall.Store(true) }

// Stop closes the listening socket and the upgrades.
func (s *Server) Stop() {
	s.LastCall()
	s.drain()
	_ = s.listener.Close()
}

// Drain follows Stop. It closes idle connections and waits for the requests
// that are running. When ctx ends it cuts them off, and returns how many
// connections that hit.
func (s *Server) Drain(ctx context.Context) (cut int) {
	<-s.accepted
	s.each(func(c *conn) {
		if c.parked {
			c.sock.StopRead()
		}
	})
	stopped := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(stopped)
		var closing sync.WaitGroup // a close waits until the connection's handler has noticed it
		s.each(func(c *conn) {
			if c.busy.Load() > 0 {
				cut++
				closing.Go(c.sock.Reset)
			} else {
				closing.Go(func() { _ = c.sock.Close() })
			}
		})
		closing.Wait()
	})
	s.running.Wait()
	s.spareWorkers.close()
	if !stop() {
		<-stopped
	}
	return cut
}

func (s *Server) each(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		do(c)
	}
}
