package server

import (
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/http1"
	"github.com/gw/gw/internal/sock"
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

	in         http1.Reader
	used       bool // it has had a request
	spareLines int  // since the last request
	idleSince  time.Time
	busy       atomic.Int32 // requests in the handler
	parked     bool         // guarded by server.mu
}

// ending is what becomes of a connection after a request.
type ending uint8

const (
	keep   ending = iota
	finish        // close; the client has nothing more to send
	linger        // close; the client may still be sending
	reset         // close so that the answer does not look whole
)

// serve answers HTTP/1 requests until the connection ends or parks.
func (c *conn) serve() {
	end := keep
	for end == keep {
		if len(c.in.Buffered()) == 0 {
			c.in.Shrink()
			c.sock.ReadWithin(c.idleSince, min(parkAfter, c.idleLimit()))
			if err := c.in.Fill(c.stream); sock.IsTimeout(err) {
				c.in.Release()
				go c.sleep()
				return
			} else if err != nil {
				break
			}
		}
		end = c.serveRequest()
	}
	switch end {
	case linger:
		c.linger()
	case reset:
		c.sock.Reset()
	}
	c.close()
}

func (c *conn) idleLimit() time.Duration {
	if c.used {
		return c.server.Settings().IdleTimeout
	}
	return c.server.Settings().HeaderTimeout
}

// sleep waits for the next request on a fresh, small stack and with no buffer.
func (c *conn) sleep() {
	defer c.survive()
	var first [1]byte
	n := 0
	if c.server.park(c, true) {
		c.sock.ReadWithin(c.idleSince, c.idleLimit())
		n, _ = c.stream.Read(first[:])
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
	if sock.CloseWrite(c.stream) != nil {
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
