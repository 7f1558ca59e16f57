package server

import (
	"net"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// looksPerSilence is how often a write that waits for a window looks for progress within its limit.
const looksPerSilence = 4

// http2Answer is the state of an answer on its way out.
type http2Answer struct {
	status   int // once the final head is out
	headOnly bool
	whole    bool // the handler has given all of it
	// endWaits keeps the stream open until the handler returns. An endpoint may say
	// yes first and read afterwards, and clients stop their upload at the answer's end.
	endWaits   bool
	enlisted   bool // among the connection's senders
	silence    time.Duration
	sendWindow h2.SendWindow
	unsent     []byte // of the Write that is under way

	// Where the stream's latest frame lies in out, if the writer has not taken that since.
	lastFrame int
	lastWrite uint64
}

// Interim is wire.Caller's.
func (r *http2Request) Interim(resp *wire.Response) {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if resp.Status != 100 && r.awaitRoom() {
		r.appendHead(resp)
		h.flush()
	}
}

// Head is Client's.
func (r *http2Request) Head(resp *wire.Response, silence time.Duration) {
	resp.Fields = r.date.ensure(resp.Fields)
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.server.lastCall.Load() {
		h.warn()
	}
	wanted := resp.Status < 300 && !resp.Local
	r.continueDue, r.endWaits = r.continueDue && wanted, wanted && !r.clientEnded && !r.grpc
	r.sendContinue()
	r.silence = silence
	if !r.awaitRoom() {
		return
	}
	r.status = resp.Status
	r.appendHead(resp)
	if resp.Length == 0 || r.headOnly || wire.Bodiless(resp.Status) {
		r.endBody() // now, as gRPC takes a status in the head only if that frame ends the stream
	}
}

// awaitRoom waits until a head or trailers may be added, and reports whether the
// stream is still open. The socket's time limit bounds the wait.
func (r *http2Request) awaitRoom() bool {
	h := r.conn
	for r.err == nil && len(h.out.Bytes()) >= maxOutHeads {
		h.flush()
		r.awaitReader(noLimit)
	}
	return r.err == nil
}

func (r *http2Request) appendHead(resp *wire.Response) {
	block := buffer.Get(h2.MaxEncoded(resp.Fields))
	block.B = r.conn.encoder.AppendHead(block.B, resp)
	r.appendBlock(block)
}

// appendBlock takes block from its caller.
func (r *http2Request) appendBlock(block *buffer.Buffer) {
	h := r.conn
	h.out = h.out.Grow(h2.BlockSize(block.B))
	r.lastFrame, r.lastWrite = len(h.out.B), h.writes
	h.out.B = h2.AppendBlock(h.out.B, 0, r.id, block.B)
	block.Release()
}

// Write is Client's.
func (r *http2Request) Write(p []byte, flush bool) error {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	if r.whole {
		return nil
	}
	if r.err != nil {
		return r.err
	}
	r.unsent, r.answerMoved = p, true
	for moved := true; moved && len(r.unsent) > 0 && len(h.senders) == 0 && h.canSendData(); {
		moved = r.sendData()
	}
	if flush || len(r.unsent) > 0 {
		h.flush()
	}
	if len(r.unsent) > 0 {
		h.enlist(r)
		h.pump()
		r.awaitSent()
	}
	return r.err
}

// sendData adds one frame of unsent to out, and reports whether the windows allowed it.
func (r *http2Request) sendData() bool {
	h := r.conn
	n := h2.Spend(len(r.unsent), &r.sendWindow, &h.sendWindow)
	if n == 0 {
		return false
	}
	r.lastFrame, r.lastWrite = len(h.out.Bytes()), h.writes
	h.appendFrame(h2.FrameData, 0, r.id, r.unsent[:n])
	r.unsent, r.answerMoved = r.unsent[n:], true
	h.dataSent += int64(n)
	h.overhead.earn(earnedByFrame)
	return true
}

// awaitSent waits until unsent is all in out. A window that stays shut for silence
// resets the stream, and the connection then takes no new ones. While only the
// socket or other streams hold it up, their limits apply.
func (r *http2Request) awaitSent() {
	h := r.conn
	for looks := 0; len(r.unsent) > 0; {
		left, dataSent := len(r.unsent), h.dataSent
		if r.awaitReader(r.silence / looksPerSilence) {
			continue
		}
		shut := r.sendWindow <= 0 || h.sendWindow <= 0 && h.dataSent == dataSent
		if len(r.unsent) != left || !shut {
			looks = 0
		} else if looks++; looks == looksPerSilence {
			r.reset(h2.CodeCancel)
			h.warn()
		}
	}
}

// awaitReader waits for the client to take more of the response, and reports whether
// there was news within d. The budget may evict a stalled reader as it does a stalled upload.
func (r *http2Request) awaitReader(d time.Duration) bool {
	left := len(r.unsent)
	r.memory.BeginWait(time.Now())
	woken := r.handlerWake.waitFor(&r.conn.mu, d)
	if r.memory.EndWait(left - len(r.unsent)) {
		r.reset(h2.CodeCancel)
		return true
	}
	return woken
}

// End is Client's.
func (r *http2Request) End(trailers wire.Fields) error {
	h := r.conn
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case r.whole:
		return nil
	case r.err != nil, len(trailers) > 0 && !r.awaitRoom():
		return r.err
	case len(trailers) > 0:
		block := buffer.Get(h2.MaxEncoded(trailers))
		block.B = h.encoder.AppendTrailers(block.B, trailers)
		r.appendBlock(block)
		r.endWaits = false // trailers must end the stream
	}
	r.endBody()
	return nil
}

func (r *http2Request) endBody() {
	r.whole = true
	if !r.endWaits || r.clientEnded {
		r.endAnswer()
	}
	r.conn.flush()
}

// endAnswer has the stream's latest frame end it, or adds one if that has left.
func (r *http2Request) endAnswer() {
	if h := r.conn; r.lastWrite == h.writes {
		h2.MarkEnd(h.out.B[r.lastFrame:])
	} else {
		h.appendFrame(h2.FrameData, h2.FlagEndStream, r.id, nil)
	}
	r.answerEnded = true
	r.closeIfEnded()
}

// Stream is Client's.
func (r *http2Request) Stream() net.Conn { return nil }

// Tunnel is Client's. An HTTP/2 request never asks for one, so the stream is reset.
func (r *http2Request) Tunnel(*wire.Response) {}
