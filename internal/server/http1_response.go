package server

import (
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// leastUncopied is the part of a body that is sent from where it lies, not copied behind the head.
const leastUncopied = 16 << 10

// Interim implements Client. HTTP/1.0 has no 1xx (RFC 9110, section 15.2).
func (t *http1Request) Interim(resp *wire.Response) {
	if t.terms.Old || resp.Status == 100 {
		return
	}
	t.continueMu.Lock()
	defer t.continueMu.Unlock()
	t.appendHead(resp, http1.Hop{Length: wire.Unknown}, 0)
	_ = t.flush(nil) // the final response will fail too
}

// Head implements Client.
func (t *http1Request) Head(resp *wire.Response, silence time.Duration) {
	c := t.conn
	// An endpoint may say yes first and read afterwards; gw's own responses never do.
	wanted := resp.Status < 300 && !resp.Local
	if t.terms.Expects {
		if wanted && !t.consumed.Load() {
			t.sendContinue()
		}
		t.continueMu.Lock()
		t.continueDue = false
		t.continueMu.Unlock()
	}
	hop := t.terms.Framing(resp, t.headOnly)
	t.silence, t.chunked, t.closeDelimited = silence, hop.Chunked, hop.Close
	t.closing = t.terms.Close || hop.Close || t.req.Fault != nil || !wanted && !t.consumed.Load() || c.takesNoMore()
	hop.Close = t.closing
	room := 0
	if resp.Length < leastUncopied {
		room = max(int(resp.Length), 0)
	}
	resp.Fields = t.altSvc.ensure(&t.req, t.date.ensure(resp.Fields))
	t.appendHead(resp, hop, room)
}

// takesNoMore reports whether the request under way must be the connection's last.
func (c *conn) takesNoMore() bool {
	return c.server.lastCall.Load() || c.dismissed.Load() || c.unwanted.Load() || !c.admit(&c.task, c.server.Settings())
}

func (t *http1Request) appendHead(resp *wire.Response, hop http1.Hop, room int) {
	t.out = buffer.Get(http1.HeadSize(resp.Fields) + len(resp.Reason) + room)
	t.out.B = http1.AppendResponse(t.out.B, resp, hop)
}

// Write implements Client.
func (t *http1Request) Write(p []byte, flush bool) error {
	switch {
	case len(p) == 0 || t.headOnly:
	case len(p) >= leastUncopied:
		return t.writeLarge(p)
	case t.chunked:
		t.out = t.out.Grow(len(p) + http1.ChunkOverhead)
		t.out.B = http1.AppendChunk(t.out.B, p)
	default:
		t.out = t.out.Append(p)
	}
	if flush {
		return t.flush(nil)
	}
	return nil
}

// writeLarge sends p from where it lies or, as chunks, in pieces that keep the copy small.
func (t *http1Request) writeLarge(p []byte) error {
	if !t.chunked {
		return t.flush(p)
	}
	for len(p) > 0 {
		piece := p[:min(len(p), buffer.PieceSize-buffer.ReadSize)]
		p = p[len(piece):]
		t.out = t.out.Grow(len(piece) + http1.ChunkOverhead)
		t.out.B = http1.AppendChunk(t.out.B, piece)
		if err := t.flush(nil); err != nil {
			return err
		}
	}
	return nil
}

// Socket implements Client.
func (t *http1Request) Socket() *netloop.Socket {
	if t.chunked {
		return nil
	}
	return &t.conn.socket
}

// End implements Client.
func (t *http1Request) End(trailers wire.Fields) error {
	if t.chunked {
		t.out = t.out.Grow(http1.HeadSize(trailers))
		t.out.B = http1.AppendLastChunk(t.out.B, trailers)
	}
	err := t.flush(nil)
	t.ended = err == nil
	return err
}

// flush sends what is held and then p. It waits while the client leaves more than a little unread.
func (t *http1Request) flush(p []byte) error {
	socket, out := &t.conn.socket, t.out
	t.out = nil
	if len(p) > 0 {
		socket.Queue(out)
	} else if out == nil || socket.Send(out) {
		return nil
	}
	for {
		var ready bool
		written := socket.Written()
		p, ready = socket.TryWrite(p)
		if !ready {
			if err := t.awaitReader(written); err != nil {
				return err
			}
		}
		if len(p) == 0 {
			return nil
		}
	}
}

// awaitReader waits until the socket has room. The budget may evict a stalled reader as it does a stalled upload.
func (t *http1Request) awaitReader(written int64) error {
	c := t.conn
	for {
		next, err := c.socket.WatchOutput(&c.task, t.silence)
		if next.IsZero() {
			return err
		}
		t.memory.BeginWait(&c.task, time.Now())
		c.task.WakeAt(next)
		c.task.Block()
		before := written
		written = c.socket.Written()
		if t.memory.EndWait(int(written - before)) {
			c.socket.Break(true)
		}
	}
}

// Upgrade implements Client. The tunnel ends when both sides have, when either
// breaks, when neither has moved a byte for the idle limit, or with a drain.
func (t *http1Request) Upgrade(resp *wire.Response, endpoint *netloop.Socket, early *buffer.Buffer) Tunnel {
	c := t.conn
	t.appendHead(resp, http1.Hop{Length: wire.Unknown, Upgrade: resp.Upgrade}, 0)
	t.out = t.out.Append(early.Bytes())
	early.Release()
	if t.flush(nil) != nil {
		return nil
	}
	endpoint.Send(c.in.TakeBuffered())
	c.busy.Add(-1) // closing an upgrade is no failure of a drain
	t.tunnel = new(netloop.Tunnel)
	t.tunnel.Open(&c.socket, endpoint, t.req.Settings.StreamIdleTimeout)
	return t
}

// Carry implements Tunnel.
func (t *http1Request) Carry() (open bool) {
	c := t.conn
	if !c.server.draining.Load() && c.task.AbortedBy(task.Revoked|task.Shutdown) == nil && t.tunnel.Carry(&c.task) {
		return true
	}
	t.tunnel.Close()
	c.busy.Add(1)
	t.ended, t.terms.Close = true, true
	return false
}
