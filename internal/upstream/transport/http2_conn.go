package transport

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"time"

	"github.com/gw/gw/internal/h2conn"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// streamWindow bounds the bytes that wait for a slow client. As many again may be on their way to it.
	streamWindow = 256 << 10
	// maxBusyOutput sends new streams elsewhere.
	maxBusyOutput = 1 << 20
	// linger bounds the last write and the last read of a connection.
	linger = time.Second
)

var http2Config = h2.Config{
	MaxStreams:   1000, // when the endpoint allows more, or names no limit
	StreamWindow: streamWindow, ConnWindow: 1 << 30,
	// Up to Packed, a head that is too large costs only its own stream.
	Blocks:  h2.BlockLimits{Kept: wire.MaxResponseHead, Packed: 2 * wire.MaxResponseHead, Unpacked: math.MaxInt},
	MaxHead: wire.MaxResponseHead, MaxTrailers: wire.MaxResponseHead,
	MaxData: 240 << 10, MaxOutput: 4 * maxBusyOutput,
}

var (
	errClosed     = errors.New("the endpoint closed the HTTP/2 connection")
	errDead       = errors.New("the endpoint did not reply to an HTTP/2 PING")
	errNotReading = errors.New("the endpoint stopped reading the HTTP/2 connection")
)

type goAwayError h2.Code

func (e goAwayError) Error() string {
	return "the endpoint ended the connection with GOAWAY: " + h2.Code(e).String()
}

// http2Conn is the client's role in one connection. Endpoint.mu guards it.
type http2Conn struct {
	h2conn.Conn
	endpoint *Endpoint
	task     task.Task
	encoder  h2.RequestEncoder
	// places counts the streams that are open or promised, and commands those of them that are no batches.
	places, commands int

	fresh   bool      // it is the endpoint's dial under way
	retired bool      // it takes no new streams
	closing bool      // it ends once its output has left
	closeBy time.Time // whatever happens; or zero
	cause   error     // why it ends, if that is known before the read fails
	resets  resetLog
	watch
}

// startShared sends the preface. Streams wait for the endpoint's SETTINGS: that
// costs a new connection one round trip, and in return no request is sent
// beyond a limit or lost to a peer that speaks another protocol.
func (e *Endpoint) startShared(socket *netloop.Socket, deadline time.Time) {
	now := time.Now()
	c := &http2Conn{endpoint: e, fresh: true, closeBy: deadline, watch: watch{expires: e.expiry(now), busyAt: now}}
	c.Mu, c.Socket, c.Task = &e.mu, socket, &c.task
	c.Init(http2Config, c, now)
	e.shared = append(e.shared, c)
	c.task.Start(socket.Loop(), c)
	c.Send()
}

// Run implements task.Runner.
func (c *http2Conn) Run() {
	now := time.Now()
	var heard bool
	var err error
	if !c.failed {
		heard, err = c.Read(now)
	}
	c.Mu.Lock()
	next := c.update(now, heard, err)
	c.Mu.Unlock()

	writeAt, err := c.Write(deadAfter)
	c.Mu.Lock()
	if err != nil {
		c.onWriteError(now, err)
	}
	if c.endpoint.forStream.first != nil {
		c.endpoint.dispatchStreams() // the write may have ended a stream
	}
	ends := c.closing && (c.Idle() || err != nil) || !c.closeBy.IsZero() && !now.Before(c.closeBy)
	c.task.WakeAt(task.Earliest(task.Earliest(next, writeAt), c.closeBy))
	c.Mu.Unlock()
	if ends {
		c.finish()
	}
}

// update follows a read, and returns when to look again.
func (c *http2Conn) update(now time.Time, heard bool, readErr error) time.Time {
	c.heard = c.heard || heard
	if v, ok := errors.AsType[*h2.Violation](readErr); ok {
		c.failed, c.cause = true, blame(v)
		c.goAway(v.Code)
	} else if readErr != nil {
		c.failed = true
		c.cut(c.explain(readErr))
	}
	if c.fresh && c.Greeted && !c.retired {
		c.fresh, c.closeBy = false, time.Time{}
		c.endpoint.endDial(nil)
	}
	next := c.sweep(now)
	c.endpoint.dispatchStreams()
	return next
}

func blame(v *h2.Violation) error { return fmt.Errorf("the endpoint sent %w", v) }

// explain never wraps io.EOF, which would pass for the end of a whole body.
func (c *http2Conn) explain(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errClosed
	}
	if !c.Greeted {
		return fmt.Errorf("no HTTP/2 SETTINGS came: %w", err)
	}
	return err
}

// onWriteError leaves the reader the last word: responses, and a GOAWAY that says
// what was processed, may still wait to be read.
func (c *http2Conn) onWriteError(now time.Time, err error) {
	if netloop.IsTimeout(err) {
		c.cut(errNotReading)
	}
	c.retired, c.closeBy = true, task.Earliest(c.closeBy, now.Add(linger))
}

// shut ends a connection that has no streams.
func (c *http2Conn) shut() { c.goAway(h2.CodeNone) }

func (c *http2Conn) goAway(why h2.Code) {
	if c.closing {
		return
	}
	c.retired, c.closing, c.closeBy = true, true, task.Earliest(c.closeBy, time.Now().Add(linger))
	c.GoAway(why)
	c.Send()
	c.task.Wake()
}

// cut ends the connection in this run of its task.
func (c *http2Conn) cut(cause error) {
	if c.cause == nil {
		c.cause = cause
	}
	c.retired, c.closing, c.closeBy = true, true, time.Unix(1, 0)
}

func (c *http2Conn) finish() {
	c.Socket.Close()
	c.task.Stop()
	c.task.Close()
	c.Mu.Lock()
	defer c.Mu.Unlock()
	if c.fresh && !c.closing {
		c.cut(c.explain(os.ErrDeadlineExceeded))
	}
	c.cut(errClosed)
	reached := c.Reached()
	for s := range c.Streams() {
		if s.Offset >= reached {
			s.Owner.(*http2Stream).refusal = costRefusal
		}
		s.Fail(c.cause)
	}
	c.endpoint.forget(c)
	if c.fresh {
		c.endpoint.endDial(c.cause)
	}
	c.endpoint.dispatchStreams()
}

// Accept implements h2.Role.
func (*http2Conn) Accept() *h2.Stream { return nil }

// OnControl implements h2.Role.
func (c *http2Conn) OnControl(f h2.Frame) {
	if f.Type != h2.FrameGoAway {
		return
	}
	c.retired, c.cause = true, goAwayError(f.Code())
	cost := costRefusal
	if f.Number() > 0 {
		cost = costRoutine
	}
	for s := range c.Streams() {
		if s.ID > f.Number() {
			s.Owner.(*http2Stream).refusal = cost
			s.Fail(c.cause)
		}
	}
}

func (c *http2Conn) maxStreams() int { return int(min(c.Peer.MaxStreams, int64(c.MaxStreams))) }

// reserve takes a place for call, if there is room.
func (c *http2Conn) reserve(call *Call) bool {
	most, req := c.maxStreams(), call.Request
	switch {
	case c.fresh, c.retired, c.places >= most, c.Buffered() >= maxBusyOutput:
		return false
	case int64(c.LastStream)+2*int64(c.places-c.OpenStreams()+1) > h2.MaxUint31:
		c.retired = c.places == c.OpenStreams()
		return false
	case c.starved && c.WindowShut() && (req.Upload != nil || len(req.Body) > 0):
		return false
	case call.Share > 0:
	case c.commands >= most-min(c.endpoint.share, most/2):
		return false
	default:
		c.commands++
	}
	c.places++
	return true
}

func (c *http2Conn) free(batch bool) {
	c.places--
	if !batch {
		c.commands--
	}
}
