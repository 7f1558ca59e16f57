package server

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/h2"
)

var errReset = errors.New("gw reset the stream")

// http2Request is one HTTP/2 request: its Client and its Upload. The mutex of its
// connection guards it, but req and head belong to the handler while that runs.
type http2Request struct {
	conn *http2Conn
	req  Request
	gone atomic.Bool // err is set
	http2Stream

	hasWorker   bool
	next        chan bool // tells a spare worker to serve a stream, or to end
	handlerWake waiter    // for room to answer
	head        h2.Block
	date        dateCache
	memory      budget.Account

	trailers   h2.Block
	uploadWake waiter
	runWorker  func() // work, bound once so that starting it allocates nothing
}

// http2Stream is the part of a request that starts from zero each time.
type http2Stream struct {
	id       uint32
	opened   time.Time
	unpaid   int           // what it must still take of budget.Requests
	started  bool          // its worker runs
	follower *http2Request // came in the same read, and is for this one to start
	// The stream closes when both sides have ended, or with err.
	clientEnded, answerEnded bool
	err                      error

	http2Answer
	http2Upload
}

// serve runs the handler and closes the stream. It is called, and returns, with the
// lock held. After a panic it reports false: whatever that left behind may still use r.
func (r *http2Request) serve() (trusted bool) {
	h, req := r.conn, &r.req
	req.Start, req.Settings = time.Now(), h.server.Settings()
	if r.unpaid > 0 {
		h.mu.Unlock()
		err := r.memory.Take(budget.Requests, r.unpaid)
		h.mu.Lock()
		req.Fault = cmp.Or(req.Fault, err)
	}
	if req.Fault == nil {
		r.offerBody()
	}
	r.silence, r.headOnly = req.Settings.BodyTimeout, req.IsHead()
	h.mu.Unlock()

	admitted := h.admit(req.Settings)
	trusted = !admitted || h.handle(req)

	h.mu.Lock()
	if trusted && cap(req.Fields) > cap(r.head.Fields) {
		r.head.Fields = req.Fields // the handler has grown it
	}
	if r.whole && !r.answerEnded && r.err == nil {
		r.endAnswer()
	}
	switch {
	case !admitted:
		r.reset(h2.CodeRefused)
	case !r.answerEnded:
		r.reset(h2.CodeInternal)
	case req.Fault == nil:
		h.resets.earn(1)
	default:
		h.resets.spend()
	}
	h.flush()
	if r.open() && trusted {
		r.skipUpload()
	}
	r.reset(h2.CodeNone) // the answer is whole, and the upload is not wanted (RFC 9113, section 8.1)
	return trusted
}

func (r *http2Request) open() bool { return r.err == nil && (!r.clientEnded || !r.answerEnded) }

// closeIfEnded follows the end of either side.
func (r *http2Request) closeIfEnded() {
	if r.clientEnded && r.answerEnded {
		r.conn.streams.Remove(r.id)
	}
}

// reset closes the stream from gw's side, if it is open.
func (r *http2Request) reset(code h2.Code) {
	if r.open() {
		r.conn.sendReset(r.id, code)
		r.fail(errReset)
	}
}

// fail closes a stream that is open. An upload that is whole can still be read.
func (r *http2Request) fail(err error) {
	r.err, r.unsent = err, nil
	r.gone.Store(true)
	r.conn.streams.Remove(r.id)
	r.conn.delist(r)
	if !r.clientEnded {
		r.dropArrived()
	}
	if r.started {
		r.handlerWake.notify()
		r.uploadWake.notify()
	}
}

// Gone is wire.Caller's.
func (r *http2Request) Gone() bool { return r.gone.Load() }

// RequireHTTP1 tells an HTTP/2 client to send the request again over HTTP/1.1
// (RFC 9113, section 7). The answer that the handler then gives goes nowhere.
func (r *Request) RequireHTTP1() {
	if stream, ok := r.Client.(*http2Request); ok {
		stream.conn.mu.Lock()
		defer stream.conn.mu.Unlock()
		stream.reset(h2.CodeHTTP1Required)
	}
}
