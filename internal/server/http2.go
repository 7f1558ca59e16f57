package server

import (
	"errors"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/h2conn"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// It takes sixteen stalled uploads to hold up the rest.
	streamWindow, connWindow = 256 << 10, 4 << 20
	// leastFatalHead is the smallest head that ends its connection. Below it, and
	// below four times max_header_bytes, a head that is too large gets 431.
	leastFatalHead = 128 << 10

	// Bounds on the output. A client that reads slowly can have as much again in the socket's buffer.
	maxOutData  = 112 << 10 // bodies wait beyond it
	maxOutHeads = 192 << 10 // heads and trailers wait beyond it
	maxOut      = 1 << 20   // the connection ends beyond it
)

var (
	errNoMemory     = &h2.Violation{Code: h2.CodeRefused, What: "a request for which gw has no memory"}
	errNoHeadMemory = &h2.Violation{Code: h2.CodeCalm, What: "a large head or trailers for which gw has no memory"}
)

// http2Conn is the server's role in a connection. Its lock guards it, and the state of every request.
type http2Conn struct {
	h2conn.Conn
	client  *conn
	server  *Server
	mu      sync.Mutex
	encoder h2.ResponseEncoder

	// running are the requests whose handlers have begun, though their streams may have
	// closed. They stay within max_streams, so resetting streams starts no more work.
	running []*http2Request
	queued  []*http2Request // not yet running

	closed     bool // nothing more is read
	clientLeft bool
	silence    time.Duration // for the socket's writes
	overdrawn  bool          // by the latest read
	awaitsRoom bool          // a goroutine waits for that to end
	settling   bool          // and reading has stopped meanwhile
	roomWanted bool          // by a head or trailers, in the output
	inCounted  int           // in the connection's account
	outCounted int
	http2Timers
}

// serveHTTP2 is a run of the task of a connection that speaks HTTP/2.
func (c *conn) serveHTTP2() {
	now := time.Now()
	if c.http2 == nil {
		c.http2 = c.newHTTP2(now)
	}
	if c.http2.run(now) {
		return
	}
	if !c.http2.clientLeft {
		c.linger()
	}
	c.close()
}

func (c *conn) newHTTP2(now time.Time) *http2Conn {
	settings := c.server.Settings()
	h := &http2Conn{client: c, server: c.server, silence: settings.BodyTimeout}
	h.Mu, h.Socket, h.Task = &h.mu, &c.socket, &c.task
	h.encoder.Init()
	fatalHead := max(4*settings.MaxHeaderBytes, leastFatalHead)
	h.Init(h2.Config{
		Server: true, MaxStreams: settings.MaxStreams, StreamWindow: streamWindow, ConnWindow: connWindow,
		Blocks:  h2.BlockLimits{Kept: settings.MaxHeaderBytes + wire.MaxFields*h2.FieldOverhead, Packed: fatalHead, Unpacked: fatalHead},
		MaxHead: fatalHead, MaxTrailers: settings.MaxHeaderBytes, MaxData: maxOutData, MaxOutput: maxOut,
	}, h, now)
	h.idleAt, h.headBy = now, now.Add(settings.HeaderTimeout)
	h.Unread(c.in.Buffered())
	c.in.Release()
	return h
}

// run reads, starts requests and writes, and reports whether the connection goes on.
func (h *http2Conn) run(now time.Time) (open bool) {
	settings := h.server.Settings()
	h.client.admit(h.Task, settings)
	var err error
	if !h.closed && !h.settling { // only this task sets them
		_, err = h.Read(now)
	}
	next := h.update(err, settings, now)

	writeAt, err := h.Write(h.silence)
	h.mu.Lock()
	defer h.mu.Unlock()
	if err != nil {
		h.clientLeft = true
		h.stop()
	}
	h.onWrite(!writeAt.IsZero())
	h.Task.WakeAt(task.Earliest(next, writeAt))
	return !h.closed || len(h.running) > 0 || err == nil && !h.Idle()
}

// update follows a read, and returns when to look again.
func (h *http2Conn) update(readErr error, settings *Settings, now time.Time) time.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.onRead(readErr)
	next := h.checkTimers(settings, now)
	h.startQueued(now)
	h.Send()
	return next
}

func (h *http2Conn) onRead(err error) {
	if v, ok := errors.AsType[*h2.Violation](err); ok {
		h.abort(v)
	} else if err != nil {
		h.clientLeft, h.silence = true, lingerSilence
		h.stop()
	}
	if why := h.Task.AbortedBy(task.Shutdown); why != nil {
		for _, r := range h.running {
			r.task.Abort(task.Shutdown)
		}
	}
	memory, size := &h.client.memory, countedSize(h.HeldInput())
	if size > h.inCounted && h.Fragments() > 0 {
		if !memory.TryTake(budget.Connections, size-h.inCounted) {
			h.server.Gate.Budget.CountRefusal(budget.Connections)
			h.abort(errNoHeadMemory)
			return
		}
		h.inCounted = size
	}
	memory.Recount(budget.Connections, &h.inCounted, size)
	h.settle()
}

// onWrite counts the output of a client that does not keep up: one buffer in the socket, and one behind it.
func (h *http2Conn) onWrite(full bool) {
	size := 0
	if full {
		size = 2 * max(h.Buffered(), maxOutData)
	}
	h.client.memory.Recount(budget.Connections, &h.outCounted, size)
	if h.roomWanted && h.Buffered() < maxOutHeads {
		h.roomWanted = false
		for _, r := range h.running {
			r.WakeWaiters()
		}
	}
}

// stop ends every stream, and the reading. What is in the output still leaves.
func (h *http2Conn) stop() {
	h.closed = true
	for s := range h.Streams() {
		s.Fail(task.ClientLeft)
	}
	h.startQueued(time.Time{})
}

// abort ends the connection for a violation.
func (h *http2Conn) abort(v *h2.Violation) {
	if h.closed {
		return
	}
	h.server.Log.Debug().Str("sent", v.What).Stringer("client", &h.client.peer.Addr).Msg("HTTP/2 connection ended")
	h.silence = lingerSilence
	h.GoAway(v.Code)
	h.stop()
}

// Accept implements h2.Role.
func (h *http2Conn) Accept() *h2.Stream { return &h.newRequest().Stream.Stream }

// OnControl implements h2.Role.
func (h *http2Conn) OnControl(f h2.Frame) {
	switch {
	case f.Type == h2.FrameSettings:
		h.encoder.Limit(h.Peer.TableSize)
	case f.Type == h2.FramePing && h.drain == warned:
		h.refuseNewStreams()
	}
}

// OnReset implements h2.Role.
func (h *http2Conn) OnReset(id uint32, code h2.Code, cause error) {
	if v, ok := errors.AsType[*h2.Violation](cause); ok {
		h.server.Log.Debug().Str("sent", v.What).Stringer("client", &h.client.peer.Addr).Msg("HTTP/2 stream reset")
	}
	h.WriteReset(id, code)
}

// startQueued starts as many requests as may run, and drops those that were reset first.
func (h *http2Conn) startQueued(now time.Time) {
	waiting := h.queued[:0]
	for _, r := range h.queued {
		switch {
		case r.Err != nil || h.closed:
			r.release()
			http2Requests.Put(r)
		case len(h.running) >= h.MaxStreams || h.settling:
			waiting = append(waiting, r)
		default:
			r.start(now)
		}
	}
	clear(h.queued[len(waiting):])
	h.queued = waiting
}
