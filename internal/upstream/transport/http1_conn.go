package transport

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

var (
	errClosedEarly = errors.New("the endpoint closed the connection before it responded")
	errUpgradeBody = errors.New("the endpoint switched protocols, but the request's body did not reach it")
)

// http1Conn is one HTTP/1.1 connection, the exchange on it, and the Download of its response.
// It holds no buffer while it waits for that, so a few serve all and stay in the cache.
type http1Conn struct {
	socket    *netloop.Socket
	endpoint  *Endpoint // nil for an upgrade
	pin       *Pin      // set once the connection carries a login
	expires   time.Time
	idleSince time.Time // when it was last read
	idleLimit time.Duration
	asked     bool // for keep-alive
	// placeless is set while it carries a stream, and does not count in pool_size.
	placeless bool

	call     *Call
	written  int64 // before the call
	in       http1.ResponseReader
	reusable bool
	lastSize int // of the last response: the next likely needs as much room
	readSize int // what the budget lets in grow to
	counted  int // for that, in call.Memory
}

// send sends the request, and starts its upload if it has one.
func (c *http1Conn) send(call *Call) {
	req := call.Request
	c.call, call.exchange, c.written = call, c, c.socket.Written()
	c.reusable, c.readSize = false, buffer.ReadSize
	c.in.Reset()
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
	c.socket.Send(out) // if that fails the read will too, but the endpoint may have responded before it closed
	if flowing {
		call.startUpload(c, false)
	}
}

func (c *http1Conn) writeBody(t *task.Task, p []byte, silence time.Duration) error {
	if c.call.Request.Length != wire.Unknown {
		return c.write(t, p, silence)
	}
	const maxChunk = buffer.PieceSize - http1.ChunkOverhead
	chunk := buffer.Get(min(len(p), maxChunk) + http1.ChunkOverhead)
	defer chunk.Release()
	for piece := range slices.Chunk(p, maxChunk) {
		if err := c.write(t, http1.AppendChunk(chunk.B, piece), silence); err != nil {
			return err
		}
	}
	return nil
}

func (c *http1Conn) endBody(t *task.Task, trailers wire.Fields, silence time.Duration) error {
	if c.call.Request.Length != wire.Unknown {
		return nil
	}
	out := buffer.Get(http1.HeadSize(trailers))
	defer out.Release()
	return c.write(t, http1.AppendLastChunk(out.B, trailers), silence)
}

func (c *http1Conn) write(t *task.Task, p []byte, silence time.Duration) error {
	err := c.socket.Write(t, p, silence)
	if netloop.IsTimeout(err) {
		return wire.ErrStalled
	}
	return err
}

func (c *http1Conn) receiveHead(now time.Time) error {
	call, resp := c.call, &c.call.Response
	c.idleSince = now
	for {
		hop, found, err := c.in.Head(resp, call.Request)
		switch {
		case err != nil:
			return err
		case found && resp.Status == 101:
			return c.switchProtocols()
		case found && resp.Status >= 200:
			c.startBody(hop)
			return nil
		case found:
			call.interim()
			continue
		case !c.socket.WatchInput(call.Task):
			return call.watchHead(now)
		}
		c.growBuffer(c.lastSize)
		if err := c.fill(); errors.Is(err, io.EOF) {
			return errClosedEarly
		} else if err != nil {
			return err
		}
	}
}

func (c *Call) interim() {
	if c.Client != nil {
		c.Client.Interim(&c.Response)
	}
}

func (c *http1Conn) fail(error) (again bool) {
	call := c.call
	c.Close()
	call.Sent = c.socket.Written() > c.written
	return false
}

// growBuffer lets the read buffer take size bytes, if the budget has them to spare.
// It counts twice that, since a response is often copied on its way out.
func (c *http1Conn) growBuffer(size int) {
	if size <= c.readSize {
		return
	}
	size = buffer.Size(size)
	if c.call.Memory.TakeSpare(budget.Requests, 2*size-c.counted) {
		c.readSize, c.counted = size, 2*size
	}
}

// fill reads once, and finding nothing is no error. A read that filled the buffer suggests that more is waiting.
func (c *http1Conn) fill() error {
	if c.in.Full() {
		c.growBuffer(buffer.CopySize)
	}
	err := c.in.Fill(c.socket, c.readSize)
	if size := c.in.Size(); size > c.readSize { // a head or trailers needed it
		c.readSize = size
		c.call.Memory.Recount(budget.Requests, &c.counted, 2*size)
	}
	if netloop.WouldBlock(err) {
		return nil
	}
	return err
}

func (c *http1Conn) startBody(hop http1.Hop) {
	call, resp := c.call, &c.call.Response
	resp.Body, c.reusable = c, !hop.Close
	call.Sent, call.BodySent = true, !call.uploading()
	if hop.Timed && c.endpoint != nil {
		// Early enough that no request crosses the endpoint's close.
		c.idleLimit = min(hop.IdleLimit-min(time.Second, hop.IdleLimit/2), c.endpoint.opts.Idle)
	}
	if c.pin != nil {
		c.pin.onResponse(resp, c.reusable)
	}
	if resp.Length == wire.Unknown && isSubscription(call.Request, resp) {
		c.leavePlace()
	}
	c.lastSize = 0
	if resp.Length <= int64(buffer.CopySize) {
		c.lastSize = min(c.in.HeadSize+int(resp.Length), buffer.CopySize)
	}
}

// switchProtocols leaves the connection to the caller after a 101.
func (c *http1Conn) switchProtocols() error {
	// The new protocol begins where the request's body ends (RFC 9110, section 7.8).
	if !c.call.joinUpload(true) {
		return errUpgradeBody
	}
	c.call.Response.Body, c.call.Sent = c, true
	return nil
}

// Upgraded returns the socket after a 101, and what has already been read of the new protocol.
func (c *http1Conn) Upgraded() (socket *netloop.Socket, early *buffer.Buffer) {
	return c.socket, c.in.TakeBuffered()
}

// Close implements wire.Download. Only a complete exchange with not a byte more
// leaves the connection fit for another.
func (c *http1Conn) Close() {
	call := c.call
	if call.Response.Length == wire.Unknown {
		c.lastSize = int(min(int64(c.in.HeadSize)+c.in.Body.Taken(), int64(buffer.CopySize)))
	}
	c.reusable = c.reusable && c.in.Body.Ready() && c.in.Body.Ended() && len(c.in.Buffered()) == 0
	uploaded := call.joinUpload(c.reusable && call.Response.Status < 300)
	c.reusable = c.reusable && uploaded && c.endpoint != nil && c.sentAll()
	c.in.Release()
	call.Memory.Recount(budget.Requests, &c.counted, 0)
	call.releasePin()
	c.call = nil
	if c.placeless && c.reusable {
		c.placeless = !c.endpoint.takeFreePlace()
	}
	switch {
	case !c.reusable || c.placeless:
	case c.pin == nil && c.endpoint.put(c), c.pin != nil && c.pin.holdIdle(c):
		return
	}
	c.discard()
}

// sentAll lets a request finish that the endpoint has acknowledged before it had read it.
func (c *http1Conn) sentAll() bool {
	call := c.call
	return c.socket.Sent() || call.Response.Status < 300 && c.socket.Write(call.Task, nil, call.Silence) == nil
}

func (c *http1Conn) discard() {
	c.socket.Close()
	if c.pin != nil {
		c.pin.end()
		c.endpoint.removePin(c.pin)
	}
	if c.endpoint != nil && !c.placeless {
		c.endpoint.freePlace()
	}
}
