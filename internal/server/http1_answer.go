package server

import (
	"net"
	"time"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
)

// leastUncopied is the part of a body that is sent from where it lies, not copied behind the head.
const leastUncopied = 16 << 10

// Interim is wire.Caller's. HTTP/1.0 has no 1xx (RFC 9110, section 15.2).
func (t *http1Request) Interim(resp *wire.Response) {
	if t.req.Version == "1.0" || resp.Status == 100 {
		return
	}
	t.continueMu.Lock()
	defer t.continueMu.Unlock()
	t.appendHead(resp, http1.Hop{Length: wire.Unknown}, 0)
	_ = t.flush() // the final answer will fail too
}

// Head is Client's.
func (t *http1Request) Head(resp *wire.Response, silence time.Duration) {
	// An endpoint may say yes first and read afterwards; gw's own answers never do.
	wanted := resp.Status < 300 && !resp.Local
	if t.expects {
		if wanted && !t.consumed.Load() {
			t.sendContinue()
		}
		t.continueMu.Lock()
		t.continueDue = false
		t.continueMu.Unlock()
	}
	hop := http1.Hop{Length: resp.Length, Upgrade: resp.Upgrade}
	old := t.req.Version == "1.0"
	switch {
	case t.head || wire.Bodiless(resp.Status):
		hop.Length = wire.Unknown
	case old:
		t.closeDelimited = resp.Length == wire.Unknown
	case resp.Length == wire.Unknown:
		t.chunked = true
	case resp.Length > 0 && resp.Fields.Has(wire.Trailer):
		// HTTP/2 allows a length and trailers together; here only chunks carry trailers.
		resp.Fields, t.chunked = resp.Fields.Without(wire.ContentLength), true
	}
	t.closing = t.last || t.closeDelimited || t.conn.server.lastCall.Load() || t.conn.dismissed.Load() ||
		t.req.Fault != nil || !wanted && !t.consumed.Load()
	hop.Chunked, hop.Close, hop.KeepAlive = t.chunked, t.closing, old
	t.conn.sock.WriteWithin(silence)
	room := 0
	if resp.Length < leastUncopied {
		room = max(int(resp.Length), 0)
	}
	resp.Fields = t.date.ensure(resp.Fields)
	t.appendHead(resp, hop, room)
}

func (t *http1Request) appendHead(resp *wire.Response, hop http1.Hop, room int) {
	t.out = buffer.Get(http1.HeadSize(resp.Fields) + len(resp.Reason) + room)
	t.out.B = http1.AppendResponse(t.out.B, resp, hop)
}

// Write implements Client. A small response that leaves in one write is not worth
// the budget's lock. Any other is watched, so that a stalled reader can be evicted.
func (t *http1Request) Write(p []byte, flush bool) error {
	large := len(p) > buffer.CopySize
	if !large && (!flush || !t.flushed && !holdsMessage(&t.memory)) {
		t.flushed = t.flushed || flush
		return t.write(p, flush)
	}
	for {
		// In pieces, so that progress shows and no copy is large.
		piece := p[:min(len(p), buffer.CopySize)]
		p = p[len(piece):]
		if err := t.writeWatched(piece); err != nil || len(p) == 0 {
			return err
		}
	}
}

func (t *http1Request) writeWatched(p []byte) error {
	t.writing.Store(true)
	t.memory.BeginWait(time.Now())
	err := t.write(p, true)
	t.memory.EndWait(len(p))
	if !t.writing.Swap(false) {
		t.closing = true
		return ErrEvicted
	}
	return err
}

func (t *http1Request) write(p []byte, flush bool) error {
	switch {
	case len(p) == 0 || t.head:
	case t.chunked:
		t.out = t.out.Grow(len(p) + http1.ChunkOverhead)
		t.out.B = http1.AppendChunk(t.out.B, p)
	case t.out == nil && flush:
		_, err := t.conn.stream.Write(p)
		return err
	case flush && len(p) >= leastUncopied && !t.conn.peer.TLS:
		err := t.conn.sock.WriteBoth(t.out.B, p)
		t.out.Release()
		t.out = nil
		return err
	default:
		t.out = t.out.Append(p)
	}
	if flush {
		return t.flush()
	}
	return nil
}

// Stream is Client's.
func (t *http1Request) Stream() net.Conn {
	if t.chunked {
		return nil
	}
	return t.conn.stream
}

// End is Client's.
func (t *http1Request) End(trailers wire.Fields) error {
	if t.chunked {
		t.out = t.out.Grow(http1.HeadSize(trailers))
		t.out.B = http1.AppendLastChunk(t.out.B, trailers)
	}
	var err error
	switch plain := t.out != nil && !t.conn.peer.TLS; {
	case plain && !t.closing:
		err = t.conn.sock.WriteLast(t.out.B)
	case plain && t.consumed.Load():
		err = t.conn.sock.WriteAndEnd(t.out.B)
	default:
		err = t.flush()
	}
	t.out.Release()
	t.out = nil
	t.ended = err == nil
	return err
}

func (t *http1Request) flush() error {
	if t.out == nil {
		return nil
	}
	_, err := t.conn.stream.Write(t.out.B)
	t.out.Release()
	t.out = nil
	return err
}
