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

// Listener accepts sockets.
type Listener struct {
	net.Listener
	socket   Socket // open if a loop watches the listener
	inherits bool   // new connections have the listener's options
	tuned    bool
}

// NewListener takes ln over.
func NewListener(ln net.Listener) *Listener {
	l := &Listener{Listener: ln}
	l.watch()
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
