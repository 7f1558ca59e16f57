package server

import (
	"container/list"
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/sock"
)

const (
	// parkAfter is how long a connection idles before it gives up its buffer
	// and its grown stack.
	parkAfter = 500 * time.Millisecond
	// A client that is still sending when gw closes would get a reset, which
	// can destroy the answer (RFC 9112, section 9.6). So gw reads on for a while.
	lingerSilence, lingerTotal = time.Second, 10 * time.Second
)

// conn is one client connection. One goroutine at a time serves it.
type conn struct {
	server   *Server
	sock     *sock.Conn
	stream   net.Conn // sock, or TLS on it
	peer     Peer
	peerText [len("255.255.255.255")]byte

	memory     budget.Account
	in         http1.Reader
	used       bool          // it has had a request
	spareLines int           // since the last request
	pending    *http1Request // by Received, for serve to answer
	end        connAction
	idleSince  time.Time
	busy       atomic.Int32  // requests in the handler
	dismissed  atomic.Bool   // it takes no further request
	parked     bool          // guarded by server.mu
	idleEntry  *list.Element // among the gate's idle connections
	unwanted   atomic.Bool   // its descriptor is needed, so it does not linger

	admitted atomic.Pointer[Settings]           // the last that peer was found to meet; nil while it opens
	refused  atomic.Bool                        // by later settings
	goAway   atomic.Pointer[context.CancelFunc] // set over HTTP/2
}

// connAction is what becomes of a connection after a request.
type connAction uint8

const (
	keepOpen      connAction = iota
	closeNow                 // close; the client has nothing more to send
	linger                   // close; the client may still be sending
	reset                    // close so that the answer does not look whole
	switchToHTTP2            // it began with that preface
)

// serve answers HTTP/1 requests until the connection ends or parks.
func (c *conn) serve() {
	growStack(0)
	for c.end == keepOpen {
		if c.pending != nil || len(c.in.Buffered()) > 0 {
			c.end = c.serveRequest()
			continue
		}
		c.beginIdle()
		var err error
		if c.peer.TLS {
			err = c.in.Fill(c.stream)
		} else {
			err = c.sock.ReadEach(c)
		}
		if sock.IsTimeout(err) {
			c.in.Release()
			go c.awaitParked()
			return
		} else if err != nil {
			c.end = closeNow
		}
	}
	switch c.end {
	case switchToHTTP2:
		c.serveHTTP2()
		return
	case linger:
		c.linger()
	case reset:
		c.sock.Reset()
	}
	c.close()
}

// growStack makes the room that a request will need. The runtime pays for each
// frame that it moves, so growing here costs far less than deep in a handler.
//
//go:noinline
func growStack(i int) byte {
	var room [5 << 10]byte
	return room[i]
}

func (c *conn) beginIdle() {
	c.in.Shrink()
	c.sock.ReadWithin(c.idleSince, min(parkAfter, c.idleLimit()))
}

// Room is sock.Receiver's.
func (c *conn) Room() []byte { return c.in.Room(buffer.ReadSize) }

// Received is sock.Receiver's. It answers a request that came whole in one
// read, and leaves to serve whatever needs more reading.
func (c *conn) Received(n int) (more bool) {
	c.in.Filled(n)
	c.sock.Pace(1)
	head, settings := c.in.Block(), c.server.Settings()
	if len(head) <= len("\r\n") || len(head) > settings.MaxHeaderBytes || string(head) == preface {
		return false
	}
	t := c.newHTTP1Request(settings, time.Now(), head, nil)
	if t.req.Upload != nil || t.req.Upgrade != nil {
		c.pending = t
		return false
	}
	c.end = c.answer(t)
	if c.end != keepOpen || len(c.in.Buffered()) > 0 {
		return false
	}
	c.beginIdle()
	return true
}

func (c *conn) idleLimit() time.Duration {
	if c.used {
		return c.server.Settings().IdleTimeout
	}
	return c.server.Settings().HeaderTimeout
}

// awaitParked waits for the next request on a fresh, small stack and with no buffer.
func (c *conn) awaitParked() {
	defer c.survive()
	var first [1]byte
	n := 0
	if c.server.park(c, true) {
		c.sock.ReadWithin(c.idleSince, c.idleLimit())
		c.server.Gate.markIdle(c, c.idleSince, c.peer.Dismiss)
		n, _ = c.stream.Read(first[:])
		c.server.Gate.markBusy(c)
	}
	if !c.server.park(c, false) {
		c.sock.Resume()
	}
	if n == 0 {
		c.close()
		return
	}
	c.in.Filled(copy(c.in.Room(1), first[:]))
	c.serve()
}

func (c *conn) linger() {
	c.in.Release()
	if sock.CloseWrite(c.stream) != nil || c.unwanted.Load() {
		return
	}
	c.sock.Resume()
	// A drain does not wait for this courtesy beyond one silence.
	for start, now := time.Now(), time.Now(); now.Sub(start) < lingerTotal; now = time.Now() {
		c.sock.ReadWithin(now, lingerSilence)
		if n, _ := io.CopyN(io.Discard, c.sock, 64<<10); n == 0 || c.server.draining.Err() != nil {
			return
		}
	}
}

func (c *conn) close() {
	c.sock.WriteWithin(lingerSilence) // TLS says goodbye
	_ = c.stream.Close()
	c.in.Release()
	c.server.forget(c)
}
