package netloop

import (
	"context"
	"net"
	"net/netip"

	"github.com/gw/gw/internal/task"
)

// Listen is net.Listen without Multipath TCP, on whose sockets older kernels
// refuse the options that connections would inherit.
func Listen(network, address string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	return config.Listen(context.Background(), network, address)
}

// Shared is a listener whose socket another process may still accept from.
type Shared interface {
	net.Listener
	// Unwrap returns the listener that has the socket.
	Unwrap() net.Listener
	// AwaitTurn returns once this process may accept, or the listener is closed.
	AwaitTurn()
}

// Listener accepts sockets.
type Listener struct {
	net.Listener
	socket   Socket // open if a loop watches the listener
	inherits bool   // new connections have the listener's options
	tuned    bool
	shared   Shared // until its turn has come
}

// NewListener takes ln over.
func NewListener(ln net.Listener) *Listener {
	l := &Listener{Listener: ln}
	if shared, ok := ln.(Shared); ok {
		l.shared, ln = shared, shared.Unwrap()
	}
	l.watch(ln)
	return l
}

// Loop returns a loop for the task that accepts.
func (l *Listener) Loop() *task.Loop {
	if l.socket.loop == nil {
		return task.NewLoop(nil)
	}
	return l.socket.loop
}

// Accept opens s on the next connection, and returns its peer. After ErrWouldBlock, t is woken for the next.
func (l *Listener) Accept(t *task.Task, s *Socket) (peer netip.Addr, err error) {
	if l.shared != nil {
		t.Leave()
		l.shared.AwaitTurn()
		l.shared = nil
	}
	if l.socket.loop != nil {
		return l.acceptDescriptor(t, s)
	}
	t.Leave()
	conn, err := l.Listener.Accept()
	if err != nil {
		return peer, err
	}
	if tcp, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
		peer = tcp.AddrPort().Addr().Unmap().WithZone("")
	}
	s.Open(conn, nil)
	return peer, nil
}

// Close may be called from any goroutine. Accept then fails with net.ErrClosed.
func (l *Listener) Close() error {
	l.socket.Break(false)
	l.socket.Close()
	return l.Listener.Close()
}
