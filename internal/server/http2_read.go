package server

import (
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
)

var (
	errPreface      = &h2.Violation{Code: h2.CodeProtocol, What: "no HTTP/2 preface"}
	errCircular     = &h2.Violation{Code: h2.CodeProtocol, What: "a stream that depends on itself"}
	errStreamClosed = &h2.Violation{Code: h2.CodeStreamClosed, What: "a frame on a stream that it had ended"}
	errStreamLimit  = &h2.Violation{Code: h2.CodeRefused, What: "more streams than max_streams"}
	errNoMemory     = &h2.Violation{Code: h2.CodeRefused, What: "a request for which gw has no memory"}
	errNoHeadMemory = &h2.Violation{Code: h2.CodeCalm, What: "a large head or trailers for which gw has no memory"}
)

// http2Input is the reader's part of a connection.
type http2Input struct {
	prefaced, greeted bool      // the preface came; the first SETTINGS too
	readAt            time.Time // of the latest read
	lastBurst         int       // the requests that it brought, which the next likely does too
	decoder           h2.Decoder
	receiveWindow     h2.ReceiveWindow
	windowDebt        int // by which receiveWindow is larger than its open streams justify
	fragmentsCounted  int // of the decoder, in memory
	inCounted         int // of the read buffer, in memory

	lastSeen, lastAccepted uint32 // stream ids
	// lastDropped is the highest stream that gw has reset or ignored. Up to it, a
	// frame for a closed stream may have left before the client knew.
	lastDropped uint32

	resets, overhead allowance
	overdrawn        bool // by the latest read: see hold
}

// receive handles every whole frame in h.in under one hold of the lock, so that
// a request whose body came with its head starts whole. It reports whether to read on.
func (h *http2Conn) receive(now time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return false
	}
	h.readAt = now
	v := h.takeFrames()
	if v != nil {
		h.abort(v)
		return false
	}
	h.lastBurst = len(h.queued)
	h.watchHead(now)
	h.checkBy(now.Add(parkAfter), now)
	if !h.overdrawn {
		h.startQueued()
	}
	h.pump()
	h.stopIfDone()
	return !h.closed
}

func (h *http2Conn) takeFrames() *h2.Violation {
	if !h.prefaced {
		b := h.in.Buffered()
		n := min(len(b), len(h2.Preface))
		if string(b[:n]) != h2.Preface[:n] {
			return errPreface
		}
		if n < len(h2.Preface) {
			return nil
		}
		h.in.Discard(n)
		h.prefaced = true
	}
	for f := (h2.Frame{}); ; {
		n, v := f.Parse(h.in.Buffered())
		if n == 0 || v != nil {
			return v
		}
		if v := h.onFrame(&f); v != nil {
			return v
		}
		if v := h.checkFloods(h.readAt); v != nil {
			return v
		}
		h.in.Discard(n)
	}
}

func (h *http2Conn) onFrame(f *h2.Frame) *h2.Violation {
	switch {
	case !h.greeted && (f.Type != h2.FrameSettings || f.Has(h2.FlagAck)):
		return errPreface
	case !h.decoder.InOrder(f):
		return h2.ErrContinuation
	case f.Circular:
		return errCircular
	}
	switch f.Type {
	case h2.FrameHeaders, h2.FrameContinuation:
		return h.onFragment(f)
	case h2.FrameData, h2.FrameReset, h2.FrameWindowUpdate:
		return h.onStreamFrame(f)
	}
	h.overhead.spend()
	switch {
	case f.Type == h2.FrameSettings && !f.Has(h2.FlagAck):
		return h.onSettings(f.Payload)
	case f.Type == h2.FramePing && !f.Has(h2.FlagAck):
		h.sendAck(h2.FramePing, f.Payload)
	case f.Type == h2.FramePing && h.drain == warned:
		h.refuseNewStreams()
	}
	return nil
}

func (h *http2Conn) onStreamFrame(f *h2.Frame) *h2.Violation {
	if f.Stream == 0 { // only a WINDOW_UPDATE parses so
		return h.sendWindow.Grant(f.Number())
	}
	if f.Stream%2 == 0 || f.Stream > h.lastSeen {
		return h2.ErrFrameStream
	}
	r := h.streams.Find(f.Stream)
	switch {
	case f.Type == h2.FrameData:
		return h.onData(r, f)
	case f.Type == h2.FrameReset:
		if r == nil || h.readAt.Sub(r.opened) < rapidReset {
			h.resets.spend()
		}
		if r != nil {
			r.fail(errLeft)
		}
	case r != nil:
		h.reject(r, r.sendWindow.Grant(f.Number()))
		h.enlist(r)
	}
	return nil
}

// reject resets r alone, if there is a violation.
func (h *http2Conn) reject(r *http2Request, v *h2.Violation) {
	if v != nil {
		h.rejectID(r.id, v)
		r.fail(v)
	}
}

func (h *http2Conn) rejectID(id uint32, v *h2.Violation) {
	h.server.Log.Debug().Str("sent", v.What).Stringer("client", &h.peer.Addr).Msg("HTTP/2 stream reset")
	h.resets.spend()
	h.sendReset(id, v.Code)
}

// onData takes DATA for r, which is nil if its stream has closed.
func (h *http2Conn) onData(r *http2Request, f *h2.Frame) *h2.Violation {
	if !h.receiveWindow.Take(f.Size) {
		return h2.ErrOverrun
	}
	if len(f.Payload) > 0 {
		h.overhead.earn(1)
	} else if r == nil || !f.Has(h2.FlagEndStream) {
		h.overhead.spend()
	}
	if r != nil {
		h.reject(r, r.onData(f))
		return nil
	}
	h.creditConn(f.Size)
	if f.Stream > h.lastDropped {
		h.rejectID(f.Stream, errStreamClosed)
	}
	return nil
}

func (h *http2Conn) onFragment(f *h2.Frame) *h2.Violation {
	if f.Stream%2 == 0 {
		return h2.ErrFrameStream
	}
	if f.Type == h2.FrameContinuation && f.Size < h2.MaxFrame/2 {
		h.overhead.spend()
	}
	src, whole, v := h.decoder.Gather(f)
	if v != nil {
		return v
	}
	if !whole {
		return h.countFragment(f.Size)
	}
	h.memory.Recount(budget.Connections, &h.fragmentsCounted, 0)
	h.headBy = time.Time{}
	if f.Stream > h.lastSeen {
		return h.onHead(f.Stream, src)
	}
	r := h.streams.Find(f.Stream)
	switch {
	case r != nil && !r.clientEnded:
		if v := h.decoder.Decode(&r.trailers, src); v != nil {
			return v
		}
		v := r.onTrailers(h.decoder.EndsStream())
		if v != nil {
			r.trailers.Reset()
		}
		h.reject(r, v)
		return nil
	case r != nil:
		h.reject(r, errStreamClosed)
	case f.Stream <= h.lastDropped:
		h.overhead.spend()
	case f.Stream == h.lastSeen:
		return errStreamClosed
	default:
		return h2.ErrFrameStream // it is closed, or was skipped (RFC 9113, section 5.1.1)
	}
	return h.decoder.Decode(new(h2.Block), src) // for the table's sake
}

func (h *http2Conn) onHead(id uint32, src []byte) *h2.Violation {
	r := h.newRequest(id)
	if v := h.decoder.Decode(&r.head, src); v != nil {
		h.recycle(r)
		return v
	}
	r.clientEnded = h.decoder.EndsStream()
	h.admitStream(r, r.parse())
	return nil
}

// admitStream opens the stream of a new request, unless it is malformed or not welcome.
func (h *http2Conn) admitStream(r *http2Request, v *h2.Violation) {
	h.lastSeen = r.id
	if v == nil && len(h.streams) >= h.maxStreams {
		v = errStreamLimit
	}
	if v == nil && !r.count() {
		v = errNoMemory
	}
	switch {
	case h.drain == refusing:
		h.lastDropped = r.id // GOAWAY has told the client
		h.resets.spend()
		h.recycle(r)
	case v != nil:
		h.rejectID(r.id, v)
		h.recycle(r)
	default:
		h.lastAccepted = r.id
		h.overhead.earn(earnedByFrame)
		h.streams.Add(r.id, r)
		h.queued = append(h.queued, r)
	}
}

// count takes what the request costs, and reports whether it may start. The reader
// cannot wait for room. The worker of a connection's only request can, if its head
// is small; the client of any other is told that it may try again.
func (r *http2Request) count() bool {
	h, cost := r.conn, requestCost(r.head.Size)
	if r.memory.TryTake(budget.Requests, cost) {
		return true
	}
	if h.running == 0 && len(h.queued) == 0 && r.head.Size <= buffer.ReadSize {
		r.unpaid = cost
		return true
	}
	h.server.Gate.Budget.CountRefusal(budget.Requests)
	h.server.Gate.Budget.MakeRoom(budget.Requests, cost)
	return false
}

// countFragment counts a head or trailers that are arriving in several frames.
func (h *http2Conn) countFragment(size int) *h2.Violation {
	if !h.memory.TryTake(budget.Connections, 2*size) { // their buffer doubles
		h.server.Gate.Budget.CountRefusal(budget.Connections)
		return errNoHeadMemory
	}
	h.fragmentsCounted += 2 * size
	return nil
}

func (h *http2Conn) onSettings(payload []byte) *h2.Violation {
	shift, v := h.client.Apply(payload)
	if v != nil {
		return v
	}
	if !h.greeted {
		h.greeted, h.headBy = true, time.Time{}
	}
	h.encoder.Limit(h.client.TableSize)
	h.sendAck(h2.FrameSettings, nil)
	for i := 0; shift != 0 && i < len(h.streams); i++ {
		r := h.streams[i].Stream
		if v := r.sendWindow.Shift(shift); v != nil {
			return v
		}
		h.enlist(r)
	}
	return nil
}
