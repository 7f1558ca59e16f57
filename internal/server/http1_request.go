package server

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// maxSkipped is the most of an unwanted body that is read to save its connection.
const maxSkipped = 1 << 20

// http1Request is one HTTP/1 request on a connection: its Client and its Upload.
type http1Request struct {
	req    Request
	date   dateCache
	altSvc altSvc
	memory budget.Account
	http1State
}

// http1State is the part of an http1Request that starts from zero each time.
type http1State struct {
	conn  *conn
	terms http1.Terms
	// text is a copy of the head, and of a small body that came with it. A request that
	// waits so holds no read buffer.
	text *buffer.Buffer
	// consumed is set, perhaps by the uploading goroutine, once the whole body is read.
	consumed    atomic.Bool
	readCounted int // of the connection's read buffer, in memory

	headOnly       bool
	out            *buffer.Buffer // held back for one write
	silence        time.Duration
	chunked        bool
	closing        bool // the connection ends with this response
	closeDelimited bool // and only that ends the response
	ended          bool
	tunnel         *netloop.Tunnel

	// continueMu orders 100 Continue, which the uploading goroutine writes,
	// against the handler's heads.
	continueMu  sync.Mutex
	continueDue bool
}

var http1Requests = sync.Pool{New: func() any { return new(http1Request) }}

func (c *conn) newHTTP1Request(settings *Settings, start time.Time, head []byte, fault error) *http1Request {
	t := http1Requests.Get().(*http1Request)
	t.http1State = http1State{conn: c, silence: settings.BodyTimeout}
	t.memory.Open(&c.server.Gate.Budget, t)
	t.req = Request{
		Request: wire.Request{Fields: t.req.Fields[:0]}, Fault: fault, Version: "1.1",
		Start: start, Peer: &c.peer, Settings: settings, Client: t, Task: &c.task, Memory: &t.memory,
	}
	t.headOnly = bytes.HasPrefix(c.in.Buffered(), []byte("HEAD "))
	if fault == nil {
		t.req.Fault = t.begin(head)
	}
	if t.req.Fault != nil && t.headOnly {
		t.req.Method = []byte("HEAD") // not even a refusal has a body (RFC 9110, section 9.3.2)
	}
	return t
}

func (t *http1Request) begin(head []byte) (err error) {
	c, req := t.conn, &t.req
	if err := t.memory.Take(budget.Requests, requestCost(len(head))); err != nil {
		return err
	}
	buffered := c.in.Buffered()
	t.text = t.text.Append(buffered[:min(len(buffered), len(head)+buffer.ReadSize)])
	t.terms, err = http1.ParseRequest(&req.Request, t.text.B[:len(head):len(head)])
	if t.terms.Old {
		req.Version = "1.0"
	}
	if err != nil {
		return err
	}
	c.in.Discard(len(head))
	t.continueDue = t.terms.Expects
	if body := t.text.B[len(head):]; req.Length != wire.Unknown && int64(len(body)) >= req.Length {
		req.Body = body[:req.Length:req.Length]
		c.in.Discard(len(req.Body))
		t.consumed.Store(true)
		if len(c.in.Buffered()) == 0 {
			c.in.Release()
		}
		return nil
	}
	c.in.Body.Start(&c.in.Reader, t.terms.Length, t.terms.Chunked, req.Settings.MaxHeaderBytes)
	c.in.Body.DropTrailers(t.terms.HopTrailers)
	req.Upload = t
	return nil
}

// serve runs the handler as far as it goes.
func (t *http1Request) serve() connAction {
	c := t.conn
	switch c.handle(&t.req) {
	case suspended:
		return wait
	case panicked:
		c.in.Reader, c.request, c.peer.retained = http1.Reader{}, nil, true
		t.memory.Close()
		if t.ended {
			return closeNow // a reset could destroy the response
		}
		return reset
	}
	next := t.nextAction()
	t.out.Release()
	t.text.Release()
	t.memory.Close()
	t.conn, t.req.Peer, t.req.Task = nil, nil, nil
	http1Requests.Put(t)
	c.request, c.used, c.idleSince = nil, true, time.Now()
	return next
}

func (t *http1Request) nextAction() connAction {
	c := t.conn
	if t.ended && !t.closing && !t.consumed.Load() {
		t.skipBody()
	}
	switch {
	case !t.ended && t.closeDelimited:
		return reset
	case !t.consumed.Load():
		return linger // unread bytes of a body must never be taken for a request
	case t.terms.Close && len(c.in.Buffered()) == 0:
		return closeNow
	case !t.ended || t.closing:
		if len(c.in.Buffered()) == 0 && c.socket.Quiet(true) {
			return closeNow
		}
		return linger
	}
	return keepOpen
}

// skipBody reads a body that the endpoint did not wait for. The response did not
// announce a close, so the client's next request may already be behind it.
func (t *http1Request) skipBody() {
	for start, left := time.Now(), maxSkipped; left > 0 && time.Since(start) < lingerTotal; {
		p, err := t.Next(&t.conn.task)
		if err != nil {
			return
		}
		left -= len(p)
	}
}

// Next implements wire.Upload.
func (t *http1Request) Next(reader *task.Task) ([]byte, error) {
	c, body := t.conn, &t.conn.in.Body
	if body.Left() > int64(len(c.in.Buffered())) && t.mayGrowReadBuffer() {
		_ = c.in.Fill(&c.socket, buffer.CopySize) // so that the first piece is no small one; an error comes again
	}
	for {
		p, err := body.Take()
		if len(p) > 0 || err != nil {
			if body.Ready() && body.Ended() {
				t.consumed.Store(true)
			}
			if len(p) == 0 && t.consumed.Load() && len(body.Trailers()) == 0 {
				t.releaseReadBuffer()
			}
			return p, err
		}
		t.sendContinue()
		if err := t.fill(reader); err != nil {
			return nil, err
		}
	}
}

// mayGrowReadBuffer counts a larger read buffer, if the last read filled this one and the budget has bytes to spare.
func (t *http1Request) mayGrowReadBuffer() bool {
	more := buffer.CopySize - t.readCounted
	if !t.conn.in.Full() || more <= 0 || !t.memory.TakeSpare(budget.Bodies, more) {
		return false
	}
	t.readCounted = buffer.CopySize
	return true
}

// fill reads more of the body.
func (t *http1Request) fill(reader *task.Task) error {
	c, size := t.conn, buffer.ReadSize
	if t.mayGrowReadBuffer() {
		size = buffer.CopySize
	} else {
		t.countReadBuffer()
	}
	return c.fill(reader, &t.memory, size, time.Now().Add(t.req.Settings.BodyTimeout))
}

// countReadBuffer brings the account up to date with the size of the read buffer.
func (t *http1Request) countReadBuffer() {
	t.memory.Recount(budget.Bodies, &t.readCounted, countedSize(t.conn.in.Size()))
}

// releaseReadBuffer follows the last use of the body.
func (t *http1Request) releaseReadBuffer() {
	if len(t.conn.in.Buffered()) == 0 {
		t.conn.in.Release()
	}
	t.countReadBuffer()
}

// Leave implements budget.Owner.
func (t *http1Request) Leave() { t.conn.task.Leave() }

// sendContinue waits until the body is wanted, so that a refusal spares the upload.
func (t *http1Request) sendContinue() {
	if !t.terms.Expects {
		return
	}
	t.continueMu.Lock()
	defer t.continueMu.Unlock()
	if t.continueDue {
		t.continueDue = false
		t.conn.socket.Send(buffer.Get(0).Append([]byte("HTTP/1.1 100 Continue\r\n\r\n")))
	}
}

// Trailers implements wire.Upload.
func (t *http1Request) Trailers() wire.Fields { return t.conn.in.Body.Trailers() }
