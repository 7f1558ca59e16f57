// Package netloop makes sockets that never block, and wakes the tasks that wait for them.
// On Linux each core has an epoll loop. Elsewhere, and for a net.Conn that is no
// socket, goroutines read and write. It knows no protocol but TLS.
package netloop

import (
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// ErrWouldBlock means that there is nothing to read yet. It is never wrapped.
var ErrWouldBlock error = wouldBlock{}

// wouldBlock is temporary, so crypto/tls goes on from where it was.
type wouldBlock struct{}

func (wouldBlock) Error() string   { return "nothing to read yet" }
func (wouldBlock) Timeout() bool   { return false }
func (wouldBlock) Temporary() bool { return true }

// WouldBlock reports whether err is ErrWouldBlock.
func WouldBlock(err error) bool {
	_, ok := err.(wouldBlock) //nolint:errorlint // it is never wrapped, and this is on every read
	return ok
}

// IsTimeout reports whether a time limit caused err.
func IsTimeout(err error) bool { return errors.Is(err, os.ErrDeadlineExceeded) }

// driver moves a socket's bytes. Its methods are called with the socket's lock
// held, but for release, and none of them waits.
type driver interface {
	// read clears Socket.readable when it has taken all that there is.
	read(p []byte) (int, error)
	// write takes what it can of a and then b, and clears Socket.writable when it
	// can take no more. With last, the stream's end follows.
	write(a, b []byte, last bool) (int, error)
	// queued counts the bytes that write took and the peer has not.
	queued() int
	// quiet reports that the peer has neither sent nor closed.
	quiet() bool
	localAddr() net.Addr
	remoteAddr() net.Addr
	closeWrite()
	// release closes the connection: with reset, so that the peer sees an error.
	release(reset bool)
}

// Socket is a connection. One task may read while another writes. Any goroutine
// may call Break, but only its owner closes it, once nobody else uses it.
type Socket struct {
	// OnHangUp, if set before the socket opens, hears that the peer has closed its
	// side or reset the connection. It may be called late, or more than once.
	OnHangUp func()

	mu sync.Mutex
	socketState
	descriptor descriptor // the driver on Linux
}

// socketState starts from zero with each connection.
type socketState struct {
	driver         driver // nil while the socket is closed
	loop           *task.Loop
	reader, writer *task.Task // that wait

	readable, writable, hungUp bool
	broken, resets, dialled    bool
	// urgent is set once the peer has sent an urgent byte. A read stops short at one, and a splice cannot pass it.
	urgent bool

	out      *buffer.Buffer // what the driver has not taken, from outStart on
	outStart int
	flushDue bool
	written  int64
	writeErr error
	movedAt  time.Time // when a write that waits last saw the peer take something
	movedTo  int64

	// The reader owns these.
	tls       *tls.Conn
	records   recordCount
	early     []byte // was read too soon
	decrypted bool   // tls may hold more
}

// Loop returns the loop that hears of the socket.
func (s *Socket) Loop() *task.Loop { return s.loop }

// Read returns ErrWouldBlock in place of waiting.
func (s *Socket) Read(p []byte) (int, error) {
	if s.tls != nil {
		return s.readTLS(p)
	}
	return s.readRaw(p)
}

func (s *Socket) readRaw(p []byte) (int, error) {
	if len(s.early) > 0 {
		n := copy(p, s.early)
		s.early = s.early[n:]
		if len(s.early) == 0 {
			s.early = nil
		}
		return n, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.broken || s.driver == nil:
		return 0, net.ErrClosed
	case !s.readable:
		return 0, ErrWouldBlock
	}
	return s.driver.read(p)
}

// Unread puts back bytes that were read before TLS began. It keeps p.
func (s *Socket) Unread(p []byte) { s.early = append(p, s.early...) }

// WatchInput reports whether a Read may succeed now. If not, t is woken when it may.
func (s *Socket) WatchInput(t *task.Task) (ready bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ready = s.readable || s.broken || s.decrypted || len(s.early) > 0
	if !ready {
		s.reader = t
	}
	return ready
}

// AwaitInput waits until a Read may succeed. Its error is a timeout or a task.Cause.
func (s *Socket) AwaitInput(t *task.Task, until time.Time) error {
	for !s.WatchInput(t) {
		if !time.Now().Before(until) {
			return os.ErrDeadlineExceeded
		}
		if err := t.Wait(until); err != nil {
			return err
		}
	}
	return nil
}

// Quiet reports that the peer has neither sent nor closed. Without ask, it may
// miss what has happened since the loop's round began.
func (s *Socket) Quiet(ask bool) bool {
	if s.tls != nil && s.holdsRecords() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hungUp || s.broken || s.driver == nil {
		return false
	}
	return !s.readable && !ask || s.driver.quiet()
}

// HungUp reports whether the peer has closed its side.
func (s *Socket) HungUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hungUp && s.driver != nil
}

// LocalAddr returns the address that the peer connected to.
func (s *Socket) LocalAddr() net.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.driver == nil {
		return &net.TCPAddr{}
	}
	return s.driver.localAddr()
}

// RemoteAddr returns the peer's address.
func (s *Socket) RemoteAddr() net.Addr {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.driver == nil {
		return &net.TCPAddr{}
	}
	return s.driver.remoteAddr()
}

// news is what a driver has learnt of its socket.
type news struct{ readable, writable, hungUp bool }

// note takes in news, and returns the tasks to wake. It needs s.mu.
func (s *Socket) note(n news) (reader, writer *task.Task) {
	s.hungUp = s.hungUp || n.hungUp
	if n.readable {
		s.readable = true
		reader, s.reader = s.reader, nil
	}
	if n.writable {
		s.writable = true
		s.send(nil, false)
		if s.writable || s.writeErr != nil {
			writer, s.writer = s.writer, nil
		}
	}
	return reader, writer
}

// Break makes reads and writes fail, now and later. With reset, the peer will see the close as an error.
func (s *Socket) Break(reset bool) {
	s.mu.Lock()
	s.broken, s.resets, s.writeErr = true, s.resets || reset, net.ErrClosed
	reader, writer := s.note(news{readable: true, writable: true})
	s.mu.Unlock()
	reader.Wake()
	writer.Wake()
}

// Close drops what has not been sent. It may be repeated, and the socket may be opened again.
func (s *Socket) Close() {
	s.mu.Lock()
	d, reset := s.driver, s.resets
	s.out.Release()
	s.driver, s.out, s.reader, s.writer = nil, nil, nil, nil
	s.writeErr = net.ErrClosed
	s.mu.Unlock()
	if d == nil {
		return
	}
	d.release(reset)
	if s.dialled {
		dialled.Add(-1)
	}
}
