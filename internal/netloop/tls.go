package netloop

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"time"

	"github.com/gw/gw/internal/task"
)

// maxEncrypted is how much Write encrypts for one system call: with the records' overhead, it fits a buffer of 128 KiB.
const maxEncrypted = 7 << 14

// rawConn is the socket as crypto/tls and other readers of a stream see it. Its writes only queue.
type rawConn struct {
	socket *Socket
	task   *task.Task // nil if reads do not wait
	until  time.Time
}

// recordCount follows the framing of what crypto/tls is given, to spare it the read that finds nothing.
type recordCount struct {
	whole  int // at least as many as it has yet to decrypt
	header [5]byte
	filled int // of header
	left   int // of the record's body
	probe  [1]byte
}

func (c *recordCount) add(p []byte) {
	for len(p) > 0 {
		if c.filled < len(c.header) {
			n := copy(c.header[c.filled:], p)
			c.filled, p = c.filled+n, p[n:]
			c.left = int(binary.BigEndian.Uint16(c.header[3:]))
		}
		n := min(len(p), c.left)
		c.left, p = c.left-n, p[n:]
		if c.filled == len(c.header) && c.left == 0 {
			c.whole, c.filled = c.whole+1, 0
		}
	}
}

// Blocking returns the socket below TLS as a net.Conn whose reads have t wait, until a time.
func (s *Socket) Blocking(t *task.Task, until time.Time) net.Conn {
	return &rawConn{socket: s, task: t, until: until}
}

// Handshake begins TLS, with secure being tls.Client or tls.Server.
func (s *Socket) Handshake(t *task.Task, until time.Time, secure func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) error {
	t.Leave()
	raw := &rawConn{socket: s, task: t, until: until}
	s.records = recordCount{}
	conn := secure(raw, config)
	err := conn.Handshake()
	s.Flush()
	if err == nil {
		raw.task, s.tls, s.decrypted = nil, conn, true
	}
	return err
}

// TLS returns the connection's TLS, or nil. It is for its state alone.
func (s *Socket) TLS() *tls.Conn { return s.tls }

// readTLS takes every record that fits p.
func (s *Socket) readTLS(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = s.tls.Read(p[n:])
		n += more
		if err == nil && n < len(p) { // so it has used up a record
			s.records.whole--
			if s.records.whole <= 0 {
				err = ErrWouldBlock
			}
		}
	}
	s.decrypted = !WouldBlock(err)
	if !s.decrypted {
		s.records.whole = 0
	}
	if n > 0 {
		return n, nil // the error comes again
	}
	return 0, err
}

// holdsRecords reports whether TLS has input that the kernel no longer shows. It may use up a byte of it.
func (s *Socket) holdsRecords() bool {
	if s.decrypted {
		if _, err := s.readTLS(s.records.probe[:]); !WouldBlock(err) {
			return true
		}
	}
	return s.records.filled > 0
}

// encrypt queues p. Several records so leave in one system call.
func (s *Socket) encrypt(p []byte) {
	const recordOverhead = 32
	if len(p) > maxDeferred {
		s.mu.Lock()
		s.reserve(len(p) + len(p)/(1<<10)*recordOverhead)
		s.mu.Unlock()
	}
	if len(p) > 0 {
		_, _ = s.tls.Write(p) // it fails only if the socket has
	}
}

func (s *Socket) reserve(n int) {
	if s.out == nil {
		s.outStart = 0
	}
	if s.writeErr == nil {
		s.out = s.out.Grow(n)
	}
}

func (c *rawConn) Read(p []byte) (int, error) {
	for {
		n, err := c.socket.readRaw(p)
		c.socket.records.add(p[:n])
		if c.task == nil || !WouldBlock(err) {
			return n, err
		}
		c.socket.Flush()
		if err := c.socket.AwaitInput(c.task, c.until); err != nil {
			return 0, err
		}
	}
}

// maxAhead bounds what a peer that reads nothing can have queued, as by asking for new keys.
const maxAhead = 4 << 20

func (c *rawConn) Write(p []byte) (int, error) {
	s := c.socket
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent()) > maxAhead {
		s.writeErr = net.ErrClosed
	}
	if s.writeErr != nil {
		return 0, s.writeErr
	}
	s.reserve(len(p))
	s.out.B = append(s.out.B, p...)
	return len(p), nil
}

func (c *rawConn) LocalAddr() net.Addr            { return c.socket.LocalAddr() }
func (*rawConn) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*rawConn) Close() error                     { return nil }
func (*rawConn) SetDeadline(time.Time) error      { return nil }
func (*rawConn) SetReadDeadline(time.Time) error  { return nil }
func (*rawConn) SetWriteDeadline(time.Time) error { return nil }
