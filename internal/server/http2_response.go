package server

import (
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// http2Response is the state of a response on its way out.
type http2Response struct {
	headOnly bool
	whole    bool // the handler has given all of it
	// endWaits keeps the stream open until the handler returns. An endpoint may say
	// yes first and read afterwards, and clients stop their upload at the response's end.
	endWaits bool
	moved    bool // since the wait for the upload last looked
	silence  time.Duration
}

// Interim implements Client.
func (r *http2Request) Interim(resp *wire.Response) {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if resp.Status != 100 && r.awaitRoom() {
		r.writeHead(resp)
		h.Send()
	}
}

// Head implements Client.
func (r *http2Request) Head(resp *wire.Response, silence time.Duration) {
	resp.Fields = r.altSvc.ensure(&r.req, r.date.ensure(resp.Fields))
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.server.lastCall.Load() {
		h.warn()
	}
	wanted := resp.Status < 300 && !resp.Local
	r.continueDue, r.endWaits = r.continueDue && wanted, wanted && !r.Ended && !r.grpc
	r.sendContinue()
	// curl ends its stream early when it is refused, and a reset could lose it the response.
	r.silence, r.MayEndEarly = silence, resp.Status >= 300
	if !r.awaitRoom() {
		return
	}
	r.writeHead(resp)
	if resp.Length == 0 || r.headOnly || wire.Bodiless(resp.Status) {
		r.endBody() // now, as gRPC takes a status in the head only if that frame ends the stream
	}
}

// awaitRoom waits until a head or trailers may be added, and reports whether the
// stream is still open. The socket's time limit bounds the wait.
func (r *http2Request) awaitRoom() bool {
	h := r.conn
	for r.Open() && h.Buffered() >= maxOutHeads {
		h.roomWanted = true
		r.awaitReader(time.Time{})
	}
	return r.Open()
}

// awaitReader waits for the client to take more of the response. The budget may
// evict a stalled reader as it does a stalled upload.
func (r *http2Request) awaitReader(until time.Time) {
	left := r.Unsent()
	r.conn.Send()
	r.Writer = &r.task
	r.memory.BeginWait(&r.task, time.Now())
	r.conn.Wait(&r.task, until)
	if r.memory.EndWait(left - r.Unsent()) {
		r.Reset(h2.CodeCancel, errReset)
	}
}

func (r *http2Request) writeHead(resp *wire.Response) {
	block := buffer.Get(h2.MaxEncoded(resp.Fields))
	r.WriteBlock(r.conn.encoder.AppendHead(block.B, resp))
	block.Release()
}

// Write implements Client. A window that stays shut for the limit resets the
// stream, and the connection then takes no new ones.
func (r *http2Request) Write(p []byte, flush bool) error {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.whole {
		return nil
	}
	if r.Open() {
		r.Stream.Write(p, false)
		r.moved = true
	}
	for r.Unsent() > 0 {
		stalled, next := r.CheckProgress(time.Now(), r.silence, true)
		if stalled {
			r.Reset(h2.CodeCancel, errReset)
			h.warn()
			break
		}
		r.awaitReader(next)
		r.moved = true
	}
	if flush {
		h.Send()
	}
	return r.Err
}

// End implements Client.
func (r *http2Request) End(trailers wire.Fields) error {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.whole:
		return nil
	case r.Err != nil, len(trailers) > 0 && !r.awaitRoom():
		return r.Err
	case len(trailers) > 0:
		block := buffer.Get(h2.MaxEncoded(trailers))
		r.WriteBlock(h.encoder.AppendTrailers(block.B, trailers))
		block.Release()
		r.endWaits = false // trailers must end the stream
	}
	r.endBody()
	return nil
}

func (r *http2Request) endBody() {
	r.whole = true
	if !r.endWaits || r.Ended {
		r.Stream.End()
	}
	r.conn.Send()
}

// Socket implements Client.
func (*http2Request) Socket() *netloop.Socket { return nil }

// Upgrade implements Client. An HTTP/2 request never asks for one, so the stream is reset.
func (*http2Request) Upgrade(*wire.Response, *netloop.Socket, *buffer.Buffer) Tunnel { return nil }
