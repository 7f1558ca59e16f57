package server

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/task"
)

const (
	// maxAccepts in one round leave the other connections their turn.
	maxAccepts = 64
	// A listener that cannot accept pauses for firstPause, and then longer each time.
	firstPause, longestPause = 5 * time.Millisecond, 250 * time.Millisecond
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
	listener *netloop.Listener
	acceptor task.Task
	pause    time.Duration  // the latest, or 0
	running  sync.WaitGroup // the acceptor and the connections that may bring requests
	tunnels  sync.WaitGroup // the other connections

	lastCall atomic.Bool // responses close their connections
	draining atomic.Bool
	stopped  chan struct{} // closed with that
	cutOff   atomic.Bool   // the drain's time is up

	mu    sync.Mutex
	conns []*conn
}

// Serve accepts from ln until Stop.
func Serve(ln net.Listener, opts Options) *Server {
	s := &Server{Options: opts, listener: netloop.NewListener(ln), stopped: make(chan struct{})}
	s.running.Add(1)
	s.acceptor.Start(s.listener.Loop(), (*acceptor)(s))
	s.acceptor.Wake()
	return s
}

// Addr is the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

type acceptor Server

// Run implements task.Runner.
func (a *acceptor) Run() {
	s := (*Server)(a)
	for range maxAccepts {
		c := newConn()
		peer, err := s.listener.Accept(&s.acceptor, &c.socket)
		if err == nil {
			s.pause = 0
			s.Gate.awaitDescriptor(&s.acceptor, s.stopped)
			s.start(c, peer)
			continue
		}
		conns.Put(c)
		switch {
		case netloop.WouldBlock(err):
		case errors.Is(err, net.ErrClosed), s.draining.Load():
			s.acceptor.Stop()
			s.running.Done()
		default:
			s.pauseFor(err)
		}
		return
	}
	s.acceptor.WakeAtRoundEnd()
}

// pauseFor mostly follows a lack of descriptors, which closing connections will end.
func (s *Server) pauseFor(err error) {
	s.Gate.reclaim()
	if s.pause == 0 {
		s.Log.Warn().Err(err).Msg("cannot accept connections; waiting")
	}
	s.pause = min(max(2*s.pause, firstPause), longestPause)
	s.acceptor.WakeAt(time.Now().Add(s.pause))
}

func (s *Server) start(c *conn, peer netip.Addr) {
	if s.Gate.Open.Add(1) > s.Gate.Max.Load() || !s.Gate.admitConn(c, s.Settings()) {
		s.Gate.Open.Add(-1)
		s.Gate.Refused.Add(1)
		c.socket.Close()
		conns.Put(c)
		return
	}
	c.connState = connState{server: s, peer: Peer{Addr: peer, conn: c}}
	c.task.Reset()
	s.running.Add(1)
	s.mu.Lock()
	c.index = len(s.conns)
	s.conns = append(s.conns, c)
	s.mu.Unlock()
	c.task.Start(c.socket.Loop(), c)
	c.task.Wake()
}

func (s *Server) forget(c *conn) {
	s.mu.Lock()
	last := len(s.conns) - 1
	s.conns[last].index = c.index
	s.conns[c.index] = s.conns[last]
	s.conns[last] = nil
	s.conns = s.conns[:last]
	s.mu.Unlock()
	s.Gate.leave(c)
	if c.tunnelled {
		s.tunnels.Done()
	} else {
		s.running.Done()
	}
}

// LastCall makes every response from now on close its connection.
func (s *Server) LastCall() { s.lastCall.Store(true) }

// Stop closes the listening socket, the upgrades and the idle connections.
func (s *Server) Stop() {
	s.LastCall()
	if s.draining.Swap(true) {
		return
	}
	close(s.stopped)
	_ = s.listener.Close()
	s.acceptor.Wake()
	s.each(func(c *conn) { c.task.Wake() })
}

// Drain follows Stop, and waits for the requests that are running. When ctx ends
// it cuts them off, and returns how many connections that hit.
func (s *Server) Drain(ctx context.Context) (cut int) {
	done := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		defer close(done)
		s.cutOff.Store(true)
		s.each(func(c *conn) {
			busy := c.busy.Load() > 0
			if busy {
				cut++
			}
			c.socket.Break(busy)
			c.task.Abort(task.Shutdown)
		})
	})
	s.running.Wait()
	if !stop() {
		<-done
	}
	return cut
}

func (s *Server) each(do func(*conn)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		do(c)
	}
}
