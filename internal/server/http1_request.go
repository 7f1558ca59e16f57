package server

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/sock"
	"github.com/gw/gw/internal/proto/wire"
)

// maxSkipped is the most of an unwanted body that is read to save its connection.
const maxSkipped = 1 << 20

// http1Request is one HTTP/1 request on a connection: its Client and its Upload.
type http1Request struct {
	req    Request
	parser headParser
	body   http1.Body
	date   dateCache
	memory budget.Account
	http1State
}

// http1State is the part of an http1Request that starts from zero each time.
type http1State struct {
	conn *conn
	// consumed is set, perhaps by the uploading goroutine, once the whole body is read.
	consumed atomic.Bool
	head     bool // the request is HEAD
	closing  bool // the connection ends with this answer
	last     bool // and the client asked for that

	readCounted int // of the connection's read buffer, in memory

	out            *buffer.Buffer // held back for one write
	chunked        bool
	closeDelimited bool // only a close ends the answer
	ended          bool
	flushed        bool // a part of the body has left
	// writing is set during a write that the budget watches. Evict clears it as it stops that write.
	writing atomic.Bool

	// continueMu orders 100 Continue, which the uploading goroutine writes,
	// against the handler's heads.
	continueMu  sync.Mutex
	expects     bool
	continueDue bool
}

var http1Requests = sync.Pool{New: func() any { return new(http1Request) }}

// serveRequest reads and answers the request whose first bytes are buffered.
func (c *conn) serveRequest() connAction {
	if t := c.pending; t != nil {
		c.pending = nil
		return c.answer(t)
	}
	c.sock.Pace(1)
	settings, start := c.server.Settings(), time.Now()
	head, fault := c.awaitHead(settings, &start)
	switch {
	case head == nil && fault == nil:
		return keepOpen
	case fault != nil && errors.Is(fault, errLeft):
		return closeNow
	case !c.used && !c.peer.TLS && string(head) == preface:
		return switchToHTTP2
	}
	return c.answer(c.newHTTP1Request(settings, start, head, fault))
}

func (c *conn) newHTTP1Request(settings *Settings, start time.Time, head []byte, fault error) *http1Request {
	t := http1Requests.Get().(*http1Request)
	t.http1State = http1State{conn: c}
	t.memory.Open(&c.server.Gate.Budget, t)
	t.req = Request{Fault: fault, Version: "1.1", Start: start, Peer: &c.peer, Settings: settings, Client: t, Memory: &t.memory,
		Request: wire.Request{Fields: t.req.Fields[:0]}}
	if fault == nil {
		t.req.Fault = t.begin(head)
	}
	if t.req.Fault != nil && bytes.HasPrefix(c.in.Buffered(), []byte("HEAD ")) {
		t.req.Method, t.head = []byte("HEAD"), true // not even a refusal has a body (RFC 9110, section 9.3.2)
	}
	return t
}

func (c *conn) answer(t *http1Request) connAction {
	c.sock.WriteWithin(t.req.Settings.BodyTimeout)
	if !c.handle(&t.req) {
		c.in = http1.Reader{} // whatever the panic left behind may still use it
		t.memory.Close()
		if t.ended {
			return closeNow // a reset could destroy the answer
		}
		return reset
	}
	end := t.nextAction()
	t.out.Release()
	t.memory.Close()
	t.conn, t.req.Peer = nil, nil
	http1Requests.Put(t)
	c.used, c.spareLines, c.idleSince = true, 0, time.Now()
	return end
}

func (t *http1Request) begin(head []byte) error {
	c, req := t.conn, &t.req
	if err := t.memory.Take(budget.Requests, requestCost(len(head))); err != nil {
		return err
	}
	hop, err := t.parser.parse(req, head)
	if err != nil {
		if errors.Is(err, http1.ErrTooManyFields) {
			return ErrHeadLines
		}
		return err
	}
	c.in.Discard(len(head))
	t.head = req.IsHead()
	t.last = hop.Close || req.Version == "1.0" && !hop.KeepAlive
	req.WantsTrailers = hop.WantsTrailers
	req.Length = max(hop.Length, 0)
	if hop.Chunked {
		req.Length = wire.Unknown
	}
	// An offer of h2c is gw's to decline; passed on, it would open a tunnel around every route.
	if len(hop.Upgrade) > 0 && req.Version != "1.0" && !offersHTTP(hop.Upgrade) {
		req.Upgrade = hop.Upgrade
	}
	if expect, ok := req.Fields.Get(wire.Expect); ok && wire.EqualFold(expect, "100-continue") {
		req.Fields = req.Fields.Without(wire.Expect)
		t.expects = req.Version != "1.0"
		t.continueDue = t.expects
	}
	if buffered := c.in.Buffered(); !hop.Chunked && int64(len(buffered)) >= req.Length {
		req.Body = buffered[:req.Length]
		c.in.Discard(len(req.Body))
		t.consumed.Store(true)
		if len(req.Body) > buffer.ReadSize {
			t.readCounted = c.in.Size()
			return t.memory.Take(budget.Bodies, t.readCounted)
		}
		return nil
	}
	t.body.Start(&c.in, hop.Length, hop.Chunked, req.Settings.MaxHeaderBytes)
	t.body.DropTrailers(hop.HopTrailers)
	req.Upload = t
	return nil
}

func offersHTTP(protocols []byte) bool {
	for len(protocols) > 0 {
		var p []byte
		if p, protocols = wire.CutItem(protocols); wire.HasPrefixFold(p, "h2") || wire.HasPrefixFold(p, "HTTP/") || wire.HasPrefixFold(p, "TLS/") {
			return true
		}
	}
	return false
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
	case t.last && len(c.in.Buffered()) == 0:
		return closeNow
	case !t.ended || t.closing:
		if len(c.in.Buffered()) == 0 && c.sock.Quiet() {
			return closeNow
		}
		return linger
	}
	if c.sock.Stopped() {
		c.sock.Resume()
	}
	return keepOpen
}

// skipBody reads a body that the endpoint did not wait for. The answer did not
// announce a close, so the client's next request may already be behind it.
func (t *http1Request) skipBody() {
	t.conn.sock.Resume()
	for start, left := time.Now(), maxSkipped; left > 0 && time.Since(start) < lingerTotal; {
		p, err := t.Next()
		if left -= len(p); err != nil {
			return
		}
	}
}

// Next is wire.Upload's.
func (t *http1Request) Next() ([]byte, error) {
	for {
		p, err := t.body.Take()
		if len(p) > 0 || err != nil {
			if t.body.Ready() && t.body.Ended() {
				t.consumed.Store(true)
			}
			if len(p) == 0 && t.consumed.Load() && len(t.body.Trailers()) == 0 {
				t.releaseReadBuffer()
			}
			return p, err
		}
		t.sendContinue()
		if err := t.fill(); err != nil {
			return nil, err
		}
	}
}

// fill reads more of the body. The read buffer grows only while the budget has bytes to spare.
func (t *http1Request) fill() error {
	c, size := t.conn, buffer.ReadSize
	if more := buffer.CopySize - t.readCounted; c.in.Full() && more > 0 && t.memory.TakeSpare(budget.Bodies, more) {
		size, t.readCounted = buffer.CopySize, buffer.CopySize
	} else {
		t.countReadBuffer()
	}
	now, before := time.Now(), len(c.in.Buffered())
	c.sock.ReadWithin(now, t.req.Settings.BodyTimeout)
	t.memory.BeginWait(now)
	err := c.in.FillUpTo(c.stream, size)
	switch evicted := t.memory.EndWait(len(c.in.Buffered()) - before); {
	case evicted:
		return ErrEvicted
	case err == nil:
		return nil
	case sock.IsTimeout(err) && !c.sock.Stopped():
		return ErrSlow
	}
	return ErrCut
}

// countReadBuffer brings the account up to date with the size of the read buffer.
func (t *http1Request) countReadBuffer() {
	t.memory.Recount(budget.Bodies, &t.readCounted, countedSize(t.conn.in.Size()))
}

// releaseReadBuffer follows the last use of the body.
func (t *http1Request) releaseReadBuffer() {
	t.conn.in.Shrink()
	t.countReadBuffer()
}

// Evict implements budget.Owner.
func (t *http1Request) Evict() {
	t.conn.sock.StopRead()
	if t.writing.Swap(false) {
		t.conn.sock.StopWrite()
	}
}

// sendContinue waits until the body is wanted, so that a refusal spares the upload.
func (t *http1Request) sendContinue() {
	if !t.expects {
		return
	}
	t.continueMu.Lock()
	defer t.continueMu.Unlock()
	if t.continueDue {
		t.continueDue = false
		_, _ = io.WriteString(t.conn.stream, "HTTP/1.1 100 Continue\r\n\r\n") // the read will fail too
	}
}

// Trailers is wire.Upload's.
func (t *http1Request) Trailers() wire.Fields { return t.body.Trailers() }

// Interrupt is wire.Upload's.
func (t *http1Request) Interrupt() { t.conn.sock.StopRead() }

// Gone is wire.Caller's.
func (t *http1Request) Gone() bool { return t.conn.sock.PeerClosed() }
