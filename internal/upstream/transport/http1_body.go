package transport

import (
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// streamQuiet is the silence after which a response of unknown length is taken for a stream.
	streamQuiet = time.Second
	// leastSplice is the rest of a body from which a pipe repays its making.
	leastSplice = 256 << 10
)

// Next implements wire.Download.
func (c *http1Conn) Next() ([]byte, error) {
	for {
		if p, err := c.in.Body.Take(); len(p) > 0 || err != nil {
			return p, err
		}
		err := c.awaitBody()
		if err == nil {
			err = c.fill()
		}
		if errors.Is(err, io.EOF) {
			return nil, c.in.Body.Closed()
		} else if err != nil {
			return nil, err
		}
	}
}

// Ready implements wire.Download.
func (c *http1Conn) Ready() bool { return c.in.Body.Ready() }

// Trailers implements wire.Download.
func (c *http1Conn) Trailers() wire.Fields { return c.in.Body.Trailers() }

// awaitBody waits until there is something to read.
func (c *http1Conn) awaitBody() error {
	call, since := c.call, time.Now()
	for c.idleSince = since; !c.socket.WatchInput(call.Task); c.idleSince = time.Now() {
		until, err := call.watchBody(since, c.idleSince)
		if err != nil {
			return err
		}
		if call.Response.Length == wire.Unknown {
			until = task.Earliest(until, c.watchQuiet(since))
		}
		call.Task.WakeAt(until)
		call.Task.Block()
	}
	return nil
}

// watchQuiet takes a response that has long been silent for a stream. Before that, it returns when it will.
func (c *http1Conn) watchQuiet(since time.Time) (at time.Time) {
	if c.idleSince.Sub(since) < streamQuiet {
		return since.Add(streamQuiet)
	}
	c.leavePlace()
	if len(c.in.Buffered()) == 0 {
		c.in.Release()
	}
	return at
}

// isSubscription reports whether a response is a stream from its start. Events in
// response to another method are mostly work that the endpoint is doing.
func isSubscription(req *wire.Request, resp *wire.Response) bool {
	label, _ := resp.Fields.Get(wire.ContentType)
	return string(req.Method) == http.MethodGet && wire.HasPrefixFold(label, "text/event-stream")
}

// leavePlace takes a stream out of pool_size. Like an upgrade, it can last for
// hours, and is no work for the endpoint meanwhile.
func (c *http1Conn) leavePlace() {
	if c.endpoint != nil && c.pin == nil && !c.placeless {
		c.placeless = true
		c.endpoint.freePlace()
	}
}

// CopyTo writes the rest of the body to dst inside the kernel, or nothing if it cannot
// or it would not pay. Next goes on from there. A failure of dst is task.ClientLeft.
func (c *http1Conn) CopyTo(t *task.Task, dst *netloop.Socket, silence time.Duration) (moved int64, err error) {
	body := &c.in.Body
	var pipe netloop.Pipe
	if body.Left() < leastSplice || len(c.in.Buffered()) > 0 || !pipe.Open(dst, c.socket) {
		return 0, nil
	}
	defer pipe.Close()
	c.in.Release()
	for body.Left() > 0 {
		if err := c.awaitBody(); err != nil {
			return moved, err
		}
		switch n, err := pipe.Fill(body.Left()); {
		case errors.Is(err, io.EOF):
			return moved, body.Closed()
		case err != nil && !netloop.WouldBlock(err):
			return moved, err
		case n == 0:
		case pipe.Empty(t, n, silence) != nil:
			return moved, task.ClientLeft
		default:
			body.Skip(int64(n))
			moved += int64(n)
		}
	}
	return moved, nil
}
