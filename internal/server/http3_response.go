package server

import (
	"errors"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// maxSend is the most that a response gives quic-go at once.
const maxSend = 2 * buffer.PieceSize

// http3Response is the state of a response on its way out.
type http3Response struct {
	out      *buffer.Buffer // not yet given to the stream
	sent     int64
	sendErr  error
	headOnly bool
	whole    bool // the stream has all of it
	// endWaits keeps the stream open until the handler returns, as over HTTP/2.
	endWaits bool
	moved    atomic.Bool // since the wait for the upload began
	refused  atomic.Bool // by its status
	silence  time.Duration

	// continueMu guards continueDue, and keeps a 100 from the upload's goroutine out of another head.
	continueMu sync.Mutex
}

// sendContinue waits until the body is wanted, so that a refusal spares the upload. Only the first call counts.
func (r *http3Request) sendContinue(wanted bool) {
	r.continueMu.Lock()
	defer r.continueMu.Unlock()
	if r.continueDue && wanted {
		frame := appendHeaders(nil, h2.AppendQPACKHead(nil, &wire.Response{Status: http.StatusContinue}))
		_ = r.stream.TryWriteAll(frame.B) // a client that takes nothing will stop waiting
		frame.Release()
	}
	r.continueDue = false
}

func appendHeaders(out *buffer.Buffer, block []byte) *buffer.Buffer {
	out = out.Grow(h3.MaxFrameHeader + len(block))
	out.B = append(h3.AppendFrameHeader(out.B, h3.FrameHeaders, len(block)), block...)
	return out
}

func (r *http3Request) appendHead(resp *wire.Response) {
	block := buffer.Get(h2.MaxEncoded(resp.Fields))
	r.out = appendHeaders(r.out, h2.AppendQPACKHead(block.B, resp))
	block.Release()
}

// Interim implements Client.
func (r *http3Request) Interim(resp *wire.Response) {
	if resp.Status == http.StatusContinue {
		return
	}
	r.continueMu.Lock()
	defer r.continueMu.Unlock()
	r.appendHead(resp)
	r.flush(false)
}

// Head implements Client.
func (r *http3Request) Head(resp *wire.Response, silence time.Duration) {
	resp.Fields = r.altSvc.ensure(&r.req, r.date.ensure(resp.Fields))
	if r.conn.server.lastCall.Load() {
		r.conn.dismiss()
	}
	wanted := resp.Status < http.StatusMultipleChoices && !resp.Local
	r.sendContinue(wanted)
	r.refused.Store(resp.Status >= http.StatusMultipleChoices)
	r.silence, r.endWaits = silence, wanted && r.req.Upload != nil && !r.grpc
	r.appendHead(resp)
	if resp.Length == 0 || r.headOnly || wire.Bodiless(resp.Status) {
		_ = r.End(nil) // the handler hears of it at its own End
	}
}

// Write implements Client.
func (r *http3Request) Write(p []byte, flush bool) error {
	if r.whole || r.sendErr != nil {
		return r.sendErr
	}
	if len(p) > 0 {
		r.out = r.out.Grow(h3.MaxFrameHeader)
		r.out.B = h3.AppendFrameHeader(r.out.B, h3.FrameData, len(p))
	}
	if len(r.out.Bytes())+len(p) >= leastUncopied {
		r.flush(len(p) > 0)
		r.send(p, false)
		return r.sendErr
	}
	r.out = r.out.Append(p)
	if flush {
		r.flush(false)
	}
	return r.sendErr
}

// End implements Client.
func (r *http3Request) End(trailers wire.Fields) error {
	if r.whole || r.sendErr != nil {
		return r.sendErr
	}
	if len(trailers) > 0 {
		block := buffer.Get(h2.MaxEncoded(trailers))
		r.out = appendHeaders(r.out, h2.AppendQPACKTrailers(block.B, trailers))
		block.Release()
	}
	r.flush(false)
	r.whole = r.sendErr == nil
	if r.whole && !r.endWaits {
		r.stopWatching()
		_ = r.stream.Close() // the client may have left
	}
	return r.sendErr
}

func (r *http3Request) flush(more bool) {
	r.send(r.out.Bytes(), more)
	r.out.Release()
	r.out = nil
}

// send gives p to the stream. With more, another send follows at once.
// Only a small response is queued without a wait, since quic-go would take any amount.
func (r *http3Request) send(p []byte, more bool) {
	if len(p) == 0 || r.sendErr != nil {
		return
	}
	defer r.moved.Store(true)
	r.sent += int64(len(p))
	if r.sent <= int64(buffer.ReadSize) && r.stream.TryWriteAll(p) == nil {
		return
	}
	for len(p) > 0 && r.sendErr == nil {
		n := min(len(p), maxSend)
		if r.sendErr = r.sleep(r.conn.countInFlight(n)); r.sendErr == nil {
			r.sendErr = r.sendWaiting(p[:n], more)
		}
		p = p[n:]
	}
	if r.sendErr != nil {
		r.reset(h3.CodeCancelled)
	}
}

// sendWaiting returns when p is in packets. A client that takes nothing for the limit, or
// that the budget evicts, has left.
func (r *http3Request) sendWaiting(p []byte, more bool) error {
	// With a limiter, quic-go keeps no last bytes back, which a closing connection would lose.
	limiter := func(n int) int { return n }
	if more {
		limiter = nil
	}
	for movedAt := time.Now(); ; {
		now := time.Now()
		_ = r.stream.SetWriteDeadline(now.Add(min(streamPoll, r.silence/4)))
		r.memory.BeginWait(&r.task, now)
		n, err := r.stream.WriteWithLimit(p, limiter)
		evicted := r.memory.EndWait(n)
		p = p[n:]
		switch {
		case err == nil:
			return nil
		case evicted, !errors.Is(err, os.ErrDeadlineExceeded):
			return task.ClientLeft
		case n > 0:
			movedAt = time.Now()
			r.moved.Store(true)
		case time.Since(movedAt) >= r.silence:
			return task.ClientLeft
		}
	}
}

// sleep is a wait for the client, in which the budget may evict it. An abort ends it, and shows again in the next step.
func (r *http3Request) sleep(until time.Time) error {
	for now := time.Now(); now.Before(until) && r.task.Aborted() == nil; now = time.Now() {
		r.memory.BeginWait(&r.task, now)
		_ = r.task.Sleep(task.Earliest(until, now.Add(streamPoll)), nil)
		if r.memory.EndWait(0) {
			return task.ClientLeft
		}
	}
	return nil
}

// countInFlight counts what quic-go may hold until the client acknowledges it: the congestion window.
// If the budget cannot spare that, it returns the end of a pause that keeps the window from growing.
func (h *http3Conn) countInFlight(n int) (until time.Time) {
	stats := h.quic.ConnectionStats()
	size := int(min(stats.CongestionWindow, stats.BytesSent))
	h.mu.Lock()
	defer h.mu.Unlock()
	if size > h.outCounted && !h.memory.TakeSpare(budget.Connections, size-h.outCounted) {
		return h.pause(n, stats.SmoothedRTT, time.Now())
	}
	h.outCounted = max(h.outCounted, size)
	return until
}

// pause returns when n bytes may go, so that all responses together send maxSend in a round trip. It needs h.mu.
func (h *http3Conn) pause(n int, roundTrip time.Duration, now time.Time) (until time.Time) {
	if h.pauseEnd.Before(now) {
		h.pauseEnd = now
	}
	h.pauseEnd = h.pauseEnd.Add(min(roundTrip, streamPoll) * time.Duration(n) / maxSend)
	return h.pauseEnd
}

// Socket implements Client.
func (*http3Request) Socket() *netloop.Socket { return nil }

// Upgrade implements Client. An HTTP/3 request never asks for one, so the stream is reset.
func (*http3Request) Upgrade(*wire.Response, *netloop.Socket, *buffer.Buffer) Tunnel { return nil }
