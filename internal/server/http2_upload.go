package server

import (
	"errors"
	"io"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// skipSilence ends the skipping of an upload whose client has stopped sending.
	skipSilence = 250 * time.Millisecond
	// maxStreamWindow is what a stream's window can grow to: 20 MiB a second at a round trip of 100 ms.
	maxStreamWindow = 2 << 20
)

// http2Upload is the body of a request.
type http2Upload struct {
	declaredBody
	grpc      bool
	widenedAt int64 // Received, when the window last grew

	counted     int // of its buffers, in budget.Bodies
	tailCounted bool
	overdrawn   bool  // the budget had no room for its last bytes
	refusal     error // and none came
}

// onUploadNews counts what has arrived. It cannot wait for room, so the connection does, in settle, before it reads on.
func (r *http2Request) onUploadNews() {
	if r.Err != nil && !r.Ended {
		r.Skip() // an upload that is whole can still be read
		r.Tail.Reset()
	}
	if r.Ended {
		r.narrow()
	}
	if r.Tail.Size > buffer.ReadSize && r.Ended && !r.tailCounted {
		r.tailCounted = true
		if !r.memory.TryTake(budget.Requests, headCopies*r.Tail.Size) {
			r.refusal = budget.Requests.NoRoom()
			r.Tail.Reset()
		}
	}
	r.countBuffers()
}

func (r *http2Request) countBuffers() {
	arrived, lent := r.Held()
	size := countedSize(arrived) + countedSize(lent)
	if size <= r.counted {
		r.memory.Recount(budget.Bodies, &r.counted, size)
		return
	}
	if !r.memory.Overdraw(budget.Bodies, size-r.counted) {
		r.overdrawn, r.conn.overdrawn = true, true
	}
	r.counted = size
}

// settle stops the reading after a read that overdrew the budget, until there is room.
func (h *http2Conn) settle() {
	if h.settling && !h.overdrawn {
		h.Task.Wake() // to read on
	}
	h.settling = h.overdrawn && !h.closed
	if !h.settling || h.awaitsRoom {
		return
	}
	h.awaitsRoom = true
	go func() {
		settled := h.server.Gate.Budget.Settle(budget.Bodies)
		h.mu.Lock()
		defer h.mu.Unlock()
		h.overdrawn, h.awaitsRoom = false, false
		for s := range h.Streams() {
			s.Owner.(*http2Request).afterSettle(settled)
		}
		h.Task.Wake()
	}()
}

// afterSettle refuses an upload for which no room came. One that has been handed over whole has nothing left to refuse.
func (r *http2Request) afterSettle(settled bool) {
	if arrived, _ := r.Held(); r.overdrawn && !settled && r.refusal == nil && (arrived > 0 || !r.Ended) {
		r.conn.server.Gate.Budget.CountRefusal(budget.Bodies)
		r.refusal = budget.Bodies.NoRoom()
		r.Skip()
		r.countBuffers()
		r.WakeWaiters()
	}
	r.overdrawn = false
}

// widen doubles the window of an upload that keeps its handler waiting though
// it flows, as one from far away does. The budget must have the bytes to spare.
// A gRPC stream would keep them for days.
func (r *http2Request) widen() {
	window := streamWindow + r.Widened
	if r.grpc || window >= maxStreamWindow || r.Received-r.widenedAt < int64(window/2) {
		return
	}
	r.widenedAt = r.Received
	if r.memory.TakeSpare(budget.Bodies, window) {
		r.Widen(window)
	}
}

func (r *http2Request) narrow() {
	if r.Widened > 0 {
		r.memory.Give(budget.Bodies, r.Widened)
		r.Narrow()
	}
}

// offerBody gives req its body: whole if it has all arrived, or else as an upload.
func (r *http2Request) offerBody() {
	req := &r.req
	if r.Ended && r.refusal == nil && fitsOneBody(req, r.Received, r.Tail.Fields) {
		req.Body, _ = r.Take() // the error is io.EOF, if there is none
		req.Length, r.continueDue = int64(len(req.Body)), false
		return
	}
	req.Upload, r.grpc = r, grpc.HasContentType(req.Fields)
}

func (r *http2Request) releaseBody() {
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	r.Release()
	r.countBuffers()
}

// Next implements wire.Upload.
func (r *http2Request) Next(reader *task.Task) ([]byte, error) {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	defer h.Send()
	for until := (time.Time{}); r.refusal == nil; {
		p, err := r.Take()
		r.countBuffers()
		switch {
		case len(p) > 0, errors.Is(err, io.EOF):
			return p, err
		case err != nil:
			return nil, ErrCut
		case until.IsZero() || r.moved:
			until, r.moved = time.Now().Add(r.req.uploadSilence(r.grpc)), false
		}
		r.sendContinue()
		r.widen()
		if err := r.awaitData(reader, until); err != nil {
			return nil, err
		}
	}
	return nil, r.refusal
}

func (r *Request) uploadSilence(isGRPC bool) time.Duration {
	if isGRPC {
		return r.Settings.StreamIdleTimeout
	}
	return r.Settings.BodyTimeout
}

func (r *http2Request) awaitData(reader *task.Task, until time.Time) error {
	h, now, before := r.conn, time.Now(), r.Received
	if err := reader.Aborted(); err != nil {
		return err
	}
	if !now.Before(until) {
		return ErrSlow
	}
	// A gRPC stream may pause, and has only stalled in the middle of a large message.
	watched := !r.grpc || r.memory.Held(budget.Bodies) > 0
	if watched {
		r.memory.BeginWait(reader, now)
	}
	h.Send()
	r.Reader = reader
	h.Wait(reader, until)
	if watched && r.memory.EndWait(int(r.Received-before)) {
		return ErrEvicted
	}
	return nil
}

// sendContinue waits until the body is wanted, so that a refusal spares the upload.
func (r *http2Request) sendContinue() {
	if r.continueDue && r.Open() {
		r.writeHead(&wire.Response{Status: 100})
		r.conn.Send()
	}
	r.continueDue = false
}

// Trailers implements wire.Upload.
func (r *http2Request) Trailers() wire.Fields { return r.Tail.Fields }

// skipUpload reads past an upload that has outlasted its response. RFC 9113, section 8.1
// allows a reset at once, but clients that are still sending then lose the response:
// curl 7 and httpx fail, and JDK 17 waits for ever. gRPC clients expect the reset.
func (r *http2Request) skipUpload() {
	h, now := r.conn, time.Now()
	r.narrow()
	r.Release()
	r.countBuffers()
	h.Send()
	end, quietAt := now.Add(lingerTotal), now.Add(skipSilence)
	for r.Open() && !r.grpc && !h.server.draining.Load() && now.Before(end) && now.Before(quietAt) {
		received := r.Received
		r.Reader = &r.task
		h.Wait(&r.task, quietAt)
		now = time.Now()
		if r.Received != received {
			quietAt = now.Add(skipSilence)
		}
	}
}
