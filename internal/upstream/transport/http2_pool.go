package transport

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/task"
)

// http2Pool is the HTTP/2 connections to an endpoint. One dial at a time is under
// way, from its start until the endpoint's SETTINGS.
type http2Pool struct {
	shared    []*http2Conn // oldest first
	forStream line
	share     int // the largest Call.Share seen
}

// openStream sends the request on a connection that has room for it, once there is one.
func (e *Endpoint) openStream(call *Call, now time.Time) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.share = max(e.share, call.Share)
	if c := e.reserve(call); c != nil {
		return c.open(call)
	}
	w := e.forStream.join(call, call.Share > 0 || call.refusals > 0)
	e.dispatchStreams()
	err := e.wait(&e.forStream, w, now)
	if err != nil {
		e.dispatchStreams()
	}
	return err
}

// reserve takes a place on the oldest connection with room for call, or returns nil. Filling
// one before the next makes the largest writes and lets the spare ones idle out.
func (e *Endpoint) reserve(call *Call) *http2Conn {
	for _, c := range e.shared {
		if c != call.refuser && c.reserve(call) {
			return c
		}
	}
	if c := call.refuser; c != nil && len(e.shared) >= e.opts.Size && c.reserve(call) {
		return c
	}
	return nil
}

// dispatchStreams sends the waiting calls in their order, closes the connections that are done, and
// dials if calls still wait. Whatever frees a place or retires a connection calls it before it unlocks.
func (e *Endpoint) dispatchStreams() {
	l := &e.forStream
	var first *waiter
	for first = l.next(); first != nil; first = l.next() {
		c := e.reserve(first.call)
		if c == nil {
			break
		}
		l.serve(first)
		first.err = c.open(first.call)
	}
	paused := false
	for _, c := range e.shared {
		if c.places == 0 && (c.retired || e.closed && first == nil) {
			c.shut()
		} else if !c.retired && c.maxStreams() == 0 {
			paused = true // more connections would only be told the same
		}
	}
	if first != nil && !l.dialing && !paused && len(e.shared) < e.opts.Size {
		l.dialing = true
		go e.dialShared(first.call.Task.Home())
	}
}

func (e *Endpoint) dialShared(loop *task.Loop) {
	deadline, socket := time.Now().Add(e.opts.Connect), new(netloop.Socket)
	t := new(task.Task)
	defer t.Close()
	multiplexed, err := e.connect(socket, t, loop, deadline, e.offerBoth)
	if err == nil && e.offerBoth != nil && !multiplexed {
		socket.Close()
		e.multiplexed.Store(false)
		err = errSwitched
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if err != nil {
		e.endDial(err)
	} else {
		e.startShared(socket, deadline)
	}
	e.dispatchStreams()
}

// endDial fails every waiting call if the dial has, which is then free to try another endpoint.
func (e *Endpoint) endDial(err error) {
	l := &e.forStream
	l.dialing = false
	for err != nil && l.first != nil {
		l.end(l.first, err)
	}
}

// adopt takes a connection on which ALPN has just chosen h2, and closes it if it is not needed.
func (e *Endpoint) adopt(socket *netloop.Socket) {
	e.multiplexed.Store(true)
	e.mu.Lock()
	needed := !e.closed && !e.forStream.dialing && e.live() == 0 && len(e.shared) < e.opts.Size
	if needed {
		e.forStream.dialing = true
		e.startShared(socket, time.Now().Add(e.opts.Connect))
	}
	e.mu.Unlock()
	if !needed {
		socket.Close()
	}
}

// live counts the connections that take new streams, or soon will.
func (e *Endpoint) live() (n int) {
	for _, c := range e.shared {
		if !c.retired {
			n++
		}
	}
	return n
}

// canSpareOne reports whether new streams would still have somewhere to go if a connection retired.
func (e *Endpoint) canSpareOne() bool { return len(e.shared) < e.opts.Size || e.live() > 1 }

func (e *Endpoint) forget(c *http2Conn) {
	e.shared = slices.DeleteFunc(e.shared, func(other *http2Conn) bool { return other == c })
}
