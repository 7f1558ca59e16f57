// Package h2conn runs the HTTP/2 engine on a socket, for either side of gw. The
// connection's own task does all the reading and writing. Other tasks use its
// streams under the lock, and what they write leaves together when the round ends.
package h2conn

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/task"
)

// maxWrites in one turn keep a fast download from holding up the loop.
const maxWrites = 4

// Conn is an h2.Conn with its socket.
type Conn struct {
	h2.Conn
	// Mu guards the connection and its streams. It is never held during I/O.
	Mu     *sync.Mutex
	Socket *netloop.Socket
	Task   *task.Task

	scheduled bool        // Flush will be called, or has been
	due       atomic.Bool // it has been

	// Task owns the rest.
	rest *buffer.Buffer // a frame that is not whole yet
	// The latest write began at this offset of the output, and of the socket's bytes.
	lastOutput, lastWritten int64
}

// Unread puts back bytes that were read before the connection was known to be HTTP/2.
func (c *Conn) Unread(p []byte) {
	if len(p) > 0 {
		c.rest = c.rest.Append(p)
	}
}

// Read takes in one read's frames under one hold of the lock, so that a message that
// came whole is found whole. Its error is an *h2.Violation, or the socket's.
func (c *Conn) Read(now time.Time) (heard bool, err error) {
	if !c.Socket.WatchInput(c.Task) && (c.Greeted || c.rest == nil) {
		return false, nil
	}
	in := buffer.Get(buffer.PieceSize).Append(c.rest.Bytes())
	defer in.Release()
	c.rest.Release()
	c.rest = nil
	n, err := c.Socket.Read(in.B[len(in.B):cap(in.B)])
	in.B = in.B[:len(in.B)+n]
	if err != nil && !netloop.WouldBlock(err) {
		return false, err
	}
	used, v := c.receive(in.B, now)
	if v != nil {
		return true, v
	}
	c.Unread(in.B[used:])
	if c.Socket.WatchInput(c.Task) {
		c.Task.WakeAtRoundEnd()
	}
	return n > 0, nil
}

func (c *Conn) receive(p []byte, now time.Time) (int, *h2.Violation) {
	c.Mu.Lock()
	defer c.Mu.Unlock()
	used, v := c.Receive(p, now)
	c.Send()
	return used, v
}

// HeldInput returns the memory of the frames and heads that are not whole yet. It is for the connection's task.
func (c *Conn) HeldInput() int { return cap(c.rest.Bytes()) + c.Fragments() }

// Send has the output written when the round ends. It needs the lock.
func (c *Conn) Send() {
	if c.scheduled || c.Buffered() == 0 {
		return
	}
	c.scheduled = true
	if !c.Socket.Loop().AtRoundEnd(c) {
		c.Flush()
	}
}

// Flush implements task.Flusher.
func (c *Conn) Flush() {
	c.due.Store(true)
	c.Task.Wake()
}

// Write writes the output if that is due. If the socket is full, it returns
// when to call it again; it fails once the peer has taken nothing for silence.
func (c *Conn) Write(silence time.Duration) (next time.Time, err error) {
	for writes := 0; c.due.Load(); writes++ {
		next, err = c.Socket.WatchOutput(c.Task, silence)
		if err != nil || !next.IsZero() {
			return next, err
		}
		if writes == maxWrites {
			c.Task.WakeAtRoundEnd()
			break
		}
		c.writeOnce()
	}
	return next, nil
}

func (c *Conn) writeOnce() {
	c.Mu.Lock()
	offset, out := c.Taken(), c.TakeOutput()
	if out == nil {
		c.scheduled = false
		c.due.Store(false)
	}
	c.Mu.Unlock()
	if out != nil {
		c.lastOutput, c.lastWritten = offset, c.Socket.Written()
		c.Socket.Queue(out)
		c.Socket.Flush()
	}
}

// Idle reports whether all output has been written. It needs the lock.
func (c *Conn) Idle() bool { return !c.scheduled && c.Buffered() == 0 }

// Reached returns the offset in the output from which nothing can have reached
// the peer. It follows the socket's close.
func (c *Conn) Reached() int64 {
	if c.Socket.Written() == c.lastWritten {
		return c.lastOutput
	}
	return c.Taken()
}

// Wait lets go of the lock until t is woken, or a time has come.
func (c *Conn) Wait(t *task.Task, until time.Time) {
	c.Mu.Unlock()
	defer c.Mu.Lock()
	t.WakeAt(until)
	t.Block()
}

// Stream is an h2.Stream with the tasks that wait for it.
type Stream struct {
	h2.Stream
	// Reader and Writer are set before a wait, and cleared by WakeWaiters.
	Reader, Writer *task.Task
}

// WakeWaiters is for h2.Owner's OnNews.
func (s *Stream) WakeWaiters() {
	s.Reader.Wake()
	s.Reader = nil
	if s.Unsent() == 0 {
		s.Writer.Wake()
		s.Writer = nil
	}
}
