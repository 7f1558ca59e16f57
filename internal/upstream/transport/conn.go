package transport

import (
	"errors"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/sock"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	errClosedEarly = errors.New("the endpoint closed the connection before it answered")
	errHeadSize    = errors.New("the answer's head is over 128 KiB")
	errInterim     = errors.New("more than 128 interim answers")
	errUnasked     = errors.New("the endpoint switched protocols unasked")
)

// conn is one HTTP/1.1 connection, and the Download of the answer on it. The
// exchange runs on the caller's goroutine; only a flowing upload has its own.
type conn struct {
	sock   *sock.Conn
	stream net.Conn // sock, or TLS on it
	secure bool

	pool      *connPool // nil for an upgrade
	pin       *Pin      // set once the connection carries a login
	expires   time.Time
	idleSince time.Time
	idleLimit time.Duration
	asked     bool // for keep-alive

	call     *wire.Call
	in       http1.Reader
	body     http1.Body
	lastSize int // of the last answer: the next likely needs as much room
	reusable bool
	readSize int // what the budget lets in grow to
	counted  int // for that, in call.Memory
	// placeless is set while it carries a stream, and does not count in pool_size.
	placeless bool

	uploading bool
	uploaded  chan error
	stalled   atomic.Bool // the upload ended because the endpoint took no more
}

func (c *conn) roundTrip(call *wire.Call, now time.Time) error {
	c.call, c.reusable, c.readSize = call, true, buffer.ReadSize
	c.growBuffer(c.lastSize)
	c.sock.ReadWithin(now, call.Wake(now).Sub(now))
	err := call.Cancel.Watch(c)
	if err == nil {
		err = c.send(now)
	}
	if err == nil {
		err = c.readHead()
	}
	if cancelled := call.Cancel.Watch(nil); cancelled != nil {
		err = cancelled
	}
	if err != nil {
		c.reusable = false
		c.Close()
		return err
	}
	call.BodySent = !c.uploading || len(c.uploaded) > 0
	return nil
}

// growBuffer lets the read buffer take size bytes, if the budget has them to spare.
// It counts twice that, since a response is often copied on its way out.
func (c *conn) growBuffer(size int) {
	if size <= c.readSize {
		return
	}
	size = buffer.Size(size)
	if c.call.Memory.TakeSpare(budget.Requests, 2*size-c.counted) {
		c.readSize, c.counted = size, 2*size
	}
}

// fill reads once. A read that filled the buffer suggests that more is waiting.
func (c *conn) fill() error {
	if c.in.Full() {
		c.growBuffer(buffer.CopySize)
	}
	err := c.in.FillUpTo(c.stream, c.readSize)
	if size := c.in.Size(); size > c.readSize { // a head or trailers needed it
		c.readSize = size
		c.call.Memory.Recount(budget.Requests, &c.counted, 2*size)
	}
	return err
}

// CancelWait is wire.Canceller's.
func (c *conn) CancelWait() {
	c.sock.StopRead()
	c.sock.StopWrite()
}

// send writes the request, or starts the goroutine that does.
func (c *conn) send(now time.Time) error {
	req := c.call.Request
	flowing := req.Upload != nil || len(req.Body) > buffer.BufferedSize
	size := http1.HeadSize(req.Fields) + len(req.Target) + len(req.Host)
	if !flowing {
		size += len(req.Body)
	}
	out := buffer.Get(size)
	out.B = http1.AppendRequest(out.B, req)
	if !c.asked && len(req.Upgrade) == 0 && !req.WantsTrailers {
		// Apache and Tomcat tell their Keep-Alive timeout only to those who ask.
		out.B, c.asked = http1.AskKeepAlive(out.B), true
	}
	if !flowing {
		out.B = append(out.B, req.Body...)
	}

	whole := len(out.B)
	if !flowing && !c.secure {
		var n int
		// A failed read is left for readHead to meet again.
		if out, n, _ = c.sock.Ask(out, c); n > 0 {
			c.in.Filled(n)
		}
	}
	if out != nil {
		c.sock.WriteWithin(max(c.call.Deadline.Sub(now), time.Millisecond))
		n, err := c.stream.Write(out.B)
		sent := whole - len(out.B) + n
		out.Release()
		switch {
		case sock.IsTimeout(err):
			c.call.Sent = true
			return wire.ErrTimeout
		case err != nil && sent == 0:
			return err
		case err != nil:
			c.reusable = false // but it may have answered before it closed
		}
	}
	c.call.Sent = true
	if flowing {
		c.startUpload()
	}
	return nil
}

// Room is sock.Destination's.
func (c *conn) Room() []byte { return c.in.Room(c.readSize) }

func (c *conn) readHead() error {
	resp := &c.call.Response
	for range wire.MaxInterims + 1 {
		head, err := c.awaitHead()
		if err != nil {
			return err
		}
		hop, err := http1.ParseResponse(resp, head)
		if err != nil {
			return err
		}
		c.in.Discard(len(head))
		switch {
		case resp.Status == 101:
			return c.switchProtocols()
		case resp.Status >= 200:
			c.startBody(hop, len(head))
			return nil
		case c.call.Caller != nil:
			c.call.Caller.Interim(resp)
		}
	}
	return errInterim
}

func (c *conn) awaitHead() ([]byte, error) {
	for {
		if err := http1.CheckStart(c.in.Buffered()); err != nil {
			return nil, err
		}
		head := c.in.Block()
		if len(head) > wire.MaxResponseHead || head == nil && len(c.in.Buffered()) > wire.MaxResponseHead {
			return nil, errHeadSize
		}
		if head != nil {
			return head, nil
		}
		switch err := c.fill(); {
		case sock.IsTimeout(err):
			now := time.Now()
			if err := c.call.CheckHead(now); err != nil {
				return nil, err
			}
			if c.stalled.Load() {
				return nil, wire.ErrStalled
			}
			if c.pool != nil && c.call.UploadStalled(now) && c.pool.endsStalledUpload(now) {
				return nil, wire.ErrUploadStalled
			}
			c.sock.ReadWithin(now, c.call.Wake(now).Sub(now))
		case errors.Is(err, io.EOF):
			return nil, errClosedEarly
		case err != nil:
			return nil, err
		}
	}
}

func (c *conn) startBody(hop http1.Hop, headSize int) {
	resp := &c.call.Response
	if wire.Bodiless(resp.Status) || c.call.Request.IsHead() {
		hop.Length, hop.Chunked = 0, false
	}
	resp.Length, resp.Body, resp.Upgrade = hop.Length, c, nil
	if resp.Status == http.StatusUpgradeRequired {
		resp.Upgrade = hop.Protocols // RFC 9110, section 15.5.22
	}
	if hop.Timed && c.pool != nil {
		// Early enough that no request crosses the endpoint's close.
		c.idleLimit = min(hop.IdleLimit-min(time.Second, hop.IdleLimit/2), c.pool.opts.Idle)
	}
	c.reusable = c.reusable && !hop.Close && (hop.Chunked || hop.Length != wire.Unknown)
	if c.pin != nil {
		c.pin.answered(resp, c.reusable)
	}
	c.body.Start(&c.in, hop.Length, hop.Chunked, wire.MaxResponseHead)
	c.body.DropTrailers(hop.HopTrailers)
	if hop.Length == wire.Unknown && isSubscription(c.call.Request, resp) {
		c.leavePlace()
	}
	c.lastSize = 0
	if hop.Length <= int64(buffer.CopySize) {
		c.lastSize = headSize + int(hop.Length)
	}
}

// Next is wire.Download's.
func (c *conn) Next() ([]byte, error) {
	var since time.Time
	for {
		if p, err := c.body.Take(); len(p) > 0 || err != nil {
			return p, err
		}
		if err := c.waitOn(&since); err != nil {
			return nil, err
		}
		switch err := c.fill(); {
		case errors.Is(err, io.EOF):
			return nil, c.body.Closed()
		case err != nil && !sock.IsTimeout(err):
			return nil, err
		}
	}
}

// waitOn readies a read of the body. since is when the silence began, or zero before the first read.
func (c *conn) waitOn(since *time.Time) error {
	now := time.Now()
	if since.IsZero() {
		*since = now
	} else if err := c.call.CheckBody(now, *since); err != nil {
		return err
	}
	if now.Sub(*since) >= streamQuiet && c.call.Response.Length == wire.Unknown {
		c.leavePlace()
	}
	c.sock.ReadWithin(now, min(wire.Tick, c.call.Silence))
	return nil
}

// Ready is wire.Download's.
func (c *conn) Ready() bool { return c.body.Ready() }

// Trailers is wire.Download's.
func (c *conn) Trailers() wire.Fields { return c.body.Trailers() }

// Close is wire.Download's. Only a complete exchange with not a byte more
// leaves the connection fit for another.
func (c *conn) Close() {
	c.reusable = c.reusable && c.body.Ready() && c.body.Ended() && len(c.in.Buffered()) == 0
	if c.uploading {
		c.joinUpload()
	}
	c.in.Release()
	c.call.Memory.Recount(budget.Requests, &c.counted, 0)
	c.call = nil
	if c.placeless && c.reusable {
		c.placeless = !c.pool.takeFreeSlot()
	}
	switch {
	case !c.reusable || c.pool == nil || c.placeless:
		c.discard()
	case c.pin == nil:
		c.pool.put(c)
	case !c.pin.holdIdle(c):
		c.discard()
	}
}

func (c *conn) discard() {
	_ = c.sock.Close() // not the TLS stream, whose farewell could block
	if c.pin != nil {
		c.pin.end()
		c.pool.removePin(c.pin)
	}
	if c.pool != nil && !c.placeless {
		c.pool.freeSlot()
	}
}
