package server

import (
	"io"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// skipSilence ends the skipping of an upload whose client has stopped sending.
const skipSilence = 250 * time.Millisecond

var errTrailerSize = &h2.Violation{Code: h2.CodeCalm, What: "trailers over max_header_bytes"}

// http2Upload is the body of a request. Its bytes come into memory in hold, and
// leave it in release, and nowhere else.
type http2Upload struct {
	length, received int64          // length is as declared, or wire.Unknown
	arrived          *buffer.Buffer // not yet taken
	lent             *buffer.Buffer // last taken
	receiveWindow    h2.ReceiveWindow
	grownBy          int   // of receiveWindow, beyond streamWindow
	grownAt          int64 // received, when it last grew

	grpc        bool
	continueDue bool
	answerMoved bool // since the wait for the upload last looked
	interrupted bool
	skipping    bool
	overdrawn   bool // the budget had no room for its last bytes
	refused     bool // and none came
}

// hold cannot wait for room, so the reader does, in awaitRoom, before it reads on.
func (r *http2Request) hold(p []byte) {
	before := countedSize(cap(r.arrived.Bytes()))
	r.arrived = r.arrived.Append(p)
	if more := countedSize(cap(r.arrived.B)) - before; more > 0 && !r.memory.Overdraw(budget.Bodies, more) {
		r.overdrawn, r.conn.overdrawn = true, true
	}
}

// awaitRoom follows a read that overdrew the budget. If no room comes, the uploads of that read are refused.
func (h *http2Conn) awaitRoom() {
	settled := h.server.Gate.Budget.Settle(budget.Bodies)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.overdrawn = false
	for _, entry := range h.streams {
		r := entry.Stream
		// A body that has been handed over whole has nothing left to refuse.
		if r.overdrawn && !settled && !r.refused && (r.arrived != nil || !r.clientEnded) {
			h.server.Gate.Budget.CountRefusal(budget.Bodies)
			r.refused, r.skipping = true, true
			r.dropArrived()
			r.uploadWake.notify()
		}
		r.overdrawn = false
	}
	if !h.closed {
		h.startQueued()
		h.pump()
	}
}

func (r *http2Request) release(b **buffer.Buffer) {
	r.memory.Give(budget.Bodies, countedSize(cap((*b).Bytes())))
	(*b).Release()
	*b = nil
}

// take lends all that has arrived, until the next take, and lets the client send as much again.
func (r *http2Request) take() []byte {
	r.release(&r.lent)
	r.lent, r.arrived = r.arrived, nil
	r.credit(len(r.lent.Bytes()))
	return r.lent.Bytes()
}

func (r *http2Request) dropArrived() {
	if r.arrived != nil {
		r.credit(len(r.arrived.B))
		r.release(&r.arrived)
	}
}

func (r *http2Request) releaseBody() {
	r.shrinkWindow()
	r.dropArrived()
	r.release(&r.lent)
}

// abandonBody is releaseBody after a panic. What is lent may still be in use, and
// is left to the collector.
func (r *http2Request) abandonBody() {
	r.interrupted = true
	r.shrinkWindow()
	r.dropArrived()
	r.lent = nil
	r.memory.Close()
}

func (r *http2Request) credit(n int) {
	r.conn.creditConn(n)
	if r.clientEnded || r.err != nil {
		return
	}
	if increment := r.receiveWindow.Release(n); increment > 0 {
		r.conn.sendWords(h2.FrameWindowUpdate, r.id, increment)
	}
}

// growWindow doubles the window of an upload that keeps its handler waiting though
// it flows, as one from far away does. The budget must have the bytes to spare.
// A gRPC stream would keep them for days.
func (r *http2Request) growWindow() {
	window := streamWindow + r.grownBy
	if r.grpc || window >= maxStreamWindow || r.received-r.grownAt < int64(window/2) {
		return
	}
	r.grownAt = r.received
	if r.memory.TakeSpare(budget.Bodies, window) {
		r.grownBy += window
		r.credit(window)
	}
}

// shrinkWindow follows the end of an upload. A window cannot be taken back, so the
// connection's next credits pay for it.
func (r *http2Request) shrinkWindow() {
	r.conn.windowDebt += r.grownBy
	r.memory.Give(budget.Bodies, r.grownBy)
	r.grownBy = 0
}

func (h *http2Conn) creditConn(n int) {
	paid := min(n, h.windowDebt)
	h.windowDebt -= paid
	if increment := h.receiveWindow.Release(n - paid); increment > 0 {
		h.sendWords(h2.FrameWindowUpdate, 0, increment)
	}
}

func (r *http2Request) onData(f *h2.Frame) *h2.Violation {
	if v := r.checkData(f); v != nil {
		r.conn.creditConn(f.Size)
		return v
	}
	r.received += int64(len(f.Payload))
	held := 0
	if len(f.Payload) > 0 && !r.skipping {
		r.hold(f.Payload)
		held = len(f.Payload)
	}
	r.credit(f.Size - held)
	if f.Has(h2.FlagEndStream) {
		return r.onEnd()
	}
	if len(f.Payload) > 0 {
		r.uploadWake.notify()
	}
	return nil
}

func (r *http2Request) checkData(f *h2.Frame) *h2.Violation {
	switch {
	case r.clientEnded:
		return errStreamClosed
	case !r.receiveWindow.Take(f.Size):
		return h2.ErrOverrun
	case r.length != wire.Unknown && r.received+int64(len(f.Payload)) > r.length:
		return h2.ErrLength
	}
	return nil
}

func (r *http2Request) onEnd() *h2.Violation {
	if r.length != wire.Unknown && r.received != r.length {
		if r.status < 300 {
			return h2.ErrLength
		}
		// curl ends its stream early when it is refused, and a reset could lose it the answer.
		r.interrupted = true
	}
	r.clientEnded = true
	r.shrinkWindow()
	r.closeIfEnded()
	r.uploadWake.notify()
	return nil
}

// offerBody gives req its body: whole if it has all arrived, or else as an upload.
// One of no stated length stays an upload, or the endpoint would be told a length.
func (r *http2Request) offerBody() {
	req := &r.req
	if r.clientEnded && !r.refused && len(r.trailers.Fields) == 0 && (req.Length != wire.Unknown || r.received == 0) {
		req.Body = r.take()
		req.Length, r.continueDue = int64(len(req.Body)), false
		return
	}
	req.Upload, r.grpc = r, grpc.HasContentType(req.Fields)
}

// Next is wire.Upload's. The piece that completes the length waits for the stream's
// end: if more follows, or a reset, the endpoint must not have seen a whole request.
func (r *http2Request) Next() ([]byte, error) {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	r.release(&r.lent)
	silence := r.req.Settings.BodyTimeout
	if r.grpc {
		silence = r.req.Settings.StreamIdleTimeout
	}
	for {
		switch {
		case r.refused:
			return nil, budget.Bodies.NoRoom()
		case r.interrupted, r.err != nil && !r.clientEnded:
			return nil, ErrCut
		case r.arrived != nil && (r.clientEnded || r.received != r.length):
			return r.take(), nil
		case r.clientEnded:
			return nil, io.EOF
		}
		r.sendContinue()
		r.growWindow()
		r.answerMoved = false
		if err := r.awaitData(silence); err != nil {
			return nil, err
		}
	}
}

func (r *http2Request) awaitData(silence time.Duration) error {
	// A gRPC stream may pause, and has only stalled in the middle of a large message.
	counted, before := !r.grpc || r.memory.Held(budget.Bodies) > 0, r.received
	if counted {
		r.memory.BeginWait(time.Now())
	}
	woken := r.uploadWake.waitFor(&r.conn.mu, silence)
	if counted && r.memory.EndWait(int(r.received-before)) {
		return ErrEvicted
	}
	if !woken && !r.answerMoved {
		return ErrSlow
	}
	return nil
}

// Evict implements budget.Owner. It cannot take the connection's lock, which comes before the budget's.
func (r *http2Request) Evict() {
	h, id := r.conn, r.id
	go func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if open := h.streams.Find(id); open != nil {
			open.uploadWake.notify()
			open.handlerWake.notify()
		}
	}()
}

// sendContinue waits until the body is wanted, so that a refusal spares the upload.
func (r *http2Request) sendContinue() {
	if r.continueDue && r.open() {
		r.appendHead(&wire.Response{Status: 100})
		r.conn.flush()
	}
	r.continueDue = false
}

// Trailers is wire.Upload's.
func (r *http2Request) Trailers() wire.Fields { return r.trailers.Fields }

// Interrupt is wire.Upload's.
func (r *http2Request) Interrupt() {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	r.interrupted = true
	r.uploadWake.notify()
}

// skipUpload reads past an upload that has outlasted its answer. RFC 9113, section 8.1
// allows a reset at once, but clients that are still sending then lose the answer:
// curl 7 and httpx fail, and JDK 17 waits for ever. gRPC clients expect the reset.
func (r *http2Request) skipUpload() {
	h := r.conn
	r.skipping = true
	r.releaseBody()
	for start := time.Now(); r.open() && !r.grpc && h.server.draining.Err() == nil; {
		if time.Since(start) >= lingerTotal || !r.uploadWake.waitFor(&h.mu, skipSilence) {
			return
		}
	}
}
