package server

import (
	"time"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/task"
)

// goAwayGrace is how long a client has to reply to the PING between the two GOAWAYs.
const goAwayGrace = time.Second

var errSlowFrame = &h2.Violation{Code: h2.CodeCalm, What: "its preface or trailers slower than header_timeout"}

// drainStep is how far a connection has come in closing without losing a
// request (RFC 9113, section 6.8).
type drainStep uint8

const (
	serving  drainStep = iota
	warned             // the first GOAWAY is sent, and requests on their way are still served
	refusing           // the second has named the last stream
)

// http2Timers holds a connection's time limits. A request does not read the clock for them.
type http2Timers struct {
	used       bool      // a request has ended since the last check
	idleAt     time.Time // when the last one did
	headBy     time.Time // when an unfinished head or preface must be whole, or zero
	unfinished uint32    // the stream of that head
	refuseAt   time.Time // once warned
	drain      drainStep
}

// checkTimers acts on the time limits and on orders to close, and returns when to look again.
func (h *http2Conn) checkTimers(settings *Settings, now time.Time) (next time.Time) {
	if h.closed {
		return next
	}
	c := h.client
	next = h.checkHead(settings, now)
	next = task.Earliest(next, h.checkIdle(settings, now))
	if h.server.draining.Load() || c.dismissed.Load() {
		h.warn()
	}
	if c.unwanted.Load() {
		// No wait for requests on their way, which GOAWAY has the client repeat. But
		// if one has just come, its response must arrive.
		c.unwanted.Store(h.OpenStreams() == 0)
		h.refuseNewStreams()
	}
	if h.drain == warned && !now.Before(h.refuseAt) {
		h.refuseNewStreams()
	}
	if h.drain == warned {
		next = task.Earliest(next, h.refuseAt)
	}
	if h.drain == refusing && h.OpenStreams() == 0 && len(h.queued) == 0 {
		h.stop()
	}
	return next
}

func (h *http2Conn) checkIdle(settings *Settings, now time.Time) (next time.Time) {
	busy := len(h.running)+len(h.queued) > 0
	if busy || h.used {
		h.idleAt, h.used = now, false
		h.server.Gate.markBusy(h.client)
	}
	switch idled := now.Sub(h.idleAt); {
	case idled >= settings.IdleTimeout:
		if h.headBy.IsZero() {
			h.warn()
		}
		return next
	case idled < parkAfter:
		return h.idleAt.Add(min(parkAfter, settings.IdleTimeout))
	}
	h.server.Gate.markIdle(h.client, h.idleAt)
	return h.idleAt.Add(settings.IdleTimeout)
}

// checkHead holds a head that a read has left unfinished to header_timeout.
func (h *http2Conn) checkHead(settings *Settings, now time.Time) (next time.Time) {
	switch {
	case !h.Greeted:
	case h.Unfinished == 0:
		h.headBy = time.Time{}
	case h.Unfinished != h.unfinished:
		h.headBy = now.Add(settings.HeaderTimeout)
	}
	h.unfinished = h.Unfinished
	if !h.headBy.IsZero() && !now.Before(h.headBy) {
		h.headBy = time.Time{}
		h.onSlowHead()
	}
	return h.headBy
}

// onSlowHead has the handler respond with 408. No frame can follow an unfinished head,
// so the connection ends with the requests that it has.
func (h *http2Conn) onSlowHead() {
	if h.unfinished <= h.LastStream || h.unfinished%2 == 0 || h.drain == refusing {
		h.abort(errSlowFrame)
		return
	}
	r := h.newRequest()
	r.req.Fault = ErrSlow
	h.Adopt(&r.Stream.Stream, h.unfinished)
	h.refuseNewStreams()
}

// warn sends the first GOAWAY. Any task may call it.
func (h *http2Conn) warn() {
	if h.drain == serving && !h.closed {
		h.drain, h.refuseAt = warned, time.Now().Add(goAwayGrace)
		h.Warn()
		h.Send()
	}
}

func (h *http2Conn) refuseNewStreams() {
	if h.drain != refusing {
		h.drain = refusing
		h.GoAway(h2.CodeNone)
	}
}
