package server

import (
	"runtime"
	"slices"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
)

// Bounds on what waits for the writer. A client that reads slowly can have as much
// again in the write that is under way.
const (
	maxOutData  = 48 << 10  // bodies wait beyond it; with one frame more they fill four TLS records
	maxOutHeads = 128 << 10 // heads and trailers wait beyond it
	maxOut      = 1 << 20   // the connection ends beyond it
)

// maxYields bounds how long an answer waits for others to share its write.
const maxYields = 3

// http2Output is the writer's part of a connection.
type http2Output struct {
	out        *buffer.Buffer // frames for the next write, or nil
	writes     uint64         // how often the writer has taken out
	flushDue   bool
	encoder    h2.ResponseEncoder
	sendWindow h2.SendWindow
	dataSent   int64
	senders    []*http2Request // that wait for sendWindow or for room in out

	hasWriter       bool
	writerDismissed bool
	writerWake      waiter
}

// flush has the writer send out.
func (h *http2Conn) flush() {
	if h.out == nil || h.flushDue {
		return
	}
	h.flushDue = true
	if h.hasWriter {
		h.writerWake.notify()
		return
	}
	h.hasWriter = true
	h.goroutines.Add(1)
	go h.runWriter()
}

// write sends all that is ready in one write, and so in one TLS record if it fits.
func (h *http2Conn) write() {
	defer h.goroutines.Done()
	h.mu.Lock()
	defer h.mu.Unlock()
	for {
		for !h.flushDue && !h.closed && !h.writerDismissed {
			h.writerWake.wait(&h.mu)
		}
		h.writerDismissed = false
		if !h.flushDue {
			h.hasWriter = false
			return
		}
		h.gather()
		out := h.takeOut()
		h.mu.Unlock()
		counted := 2 * countedSize(cap(out.B)) // as much again may gather behind a write that blocks
		if counted > 0 {
			h.memory.Overdraw(budget.Connections, counted)
		}
		_, err := h.stream.Write(out.B)
		h.memory.Give(budget.Connections, counted)
		out.Release()
		h.mu.Lock()
		if err != nil {
			h.stop()
			h.sock.StopWrite()
			return // hasWriter stays set, so that no other starts
		}
	}
}

// gather lets the workers that can run add their answers, for as long as some do.
// With none of those it returns at once.
func (h *http2Conn) gather() {
	for held, yields := 0, 0; h.running > 0 && held < len(h.out.B) && yields < maxYields; yields++ {
		held = len(h.out.B)
		if held >= maxOutData {
			return
		}
		h.mu.Unlock()
		runtime.Gosched()
		h.mu.Lock()
	}
}

func (h *http2Conn) takeOut() *buffer.Buffer {
	out := h.out
	h.out, h.flushDue = nil, false
	h.writes++
	if len(out.B) >= maxOutHeads {
		for _, open := range h.streams {
			open.Stream.handlerWake.notify()
		}
	}
	h.pump()
	return out
}

func (h *http2Conn) sendWords(kind byte, stream uint32, words ...uint32) {
	if !h.closed {
		h.out = h.out.Grow(h2.FrameHeaderLen + 4*len(words))
		h.out.B = h2.AppendWords(h.out.B, kind, stream, words...)
		h.flush()
	}
}

func (h *http2Conn) sendAck(kind byte, payload []byte) {
	h.appendFrame(kind, h2.FlagAck, 0, payload)
	h.flush()
}

func (h *http2Conn) sendReset(id uint32, code h2.Code) {
	h.lastDropped = max(h.lastDropped, id)
	h.sendWords(h2.FrameReset, id, uint32(code))
}

func (h *http2Conn) appendFrame(kind, flags byte, stream uint32, payload []byte) {
	h.out = h.out.Grow(h2.FrameHeaderLen + len(payload))
	h.out.B = h2.AppendFrame(h.out.B, kind, flags, stream, payload)
}

func (h *http2Conn) enlist(r *http2Request) {
	if len(r.unsent) > 0 && !r.enlisted {
		r.enlisted = true
		h.senders = append(h.senders, r)
	}
}

func (h *http2Conn) delist(r *http2Request) {
	if r.enlisted {
		r.enlisted = false
		i := slices.Index(h.senders, r)
		h.senders = slices.Delete(h.senders, i, i+1)
	}
}

// pump gives the senders a frame each in turn, while there is room. One that
// has no window leaves the line until it is granted more.
func (h *http2Conn) pump() {
	for len(h.senders) > 0 && h.canSendData() {
		r := h.senders[0]
		h.delist(r)
		if r.sendData() {
			h.enlist(r)
			h.flush()
		}
		if len(r.unsent) == 0 {
			r.handlerWake.notify()
		}
	}
}

func (h *http2Conn) canSendData() bool { return h.sendWindow > 0 && len(h.out.Bytes()) < maxOutData }
