package netloop

import (
	"io"
	"net"
	"sync/atomic"
	"syscall"

	"github.com/gw/gw/internal/task"
)

// dialled is of the whole process, as the limit on descriptors is.
var dialled atomic.Int64

// Dialled counts the connections of Dial that are being made or are open.
func Dialled() int64 { return dialled.Load() }

// Open takes conn over, on a loop if it can: that one, or any for nil.
func (s *Socket) Open(conn net.Conn, loop *task.Loop) {
	if !s.openDescriptor(conn, loop) {
		s.openPortable(conn)
	}
}

// Dial is Open with the connection that dial makes.
func (s *Socket) Dial(loop *task.Loop, dial func() (net.Conn, error)) error {
	dialled.Add(1)
	conn, err := dial()
	if err != nil {
		dialled.Add(-1)
		return err
	}
	s.Open(conn, loop)
	s.dialled = true
	return nil
}

// rawSocket returns the socket of c, or nil. A wrapper that shows its socket may still change the bytes.
func rawSocket(c io.Closer) (raw syscall.RawConn) {
	switch c.(type) {
	case *net.TCPConn, *net.UnixConn, *net.TCPListener:
		raw, _ = c.(syscall.Conn).SyscallConn() // fails only once c is closed
	}
	return raw
}
