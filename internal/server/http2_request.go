package server

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/h2conn"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

var errReset = errors.New("gw reset the stream")

// http2Request is one HTTP/2 request: its Client and its Upload. The lock of its
// connection guards it, but req and the head belong to the handler while that runs.
type http2Request struct {
	h2conn.Stream
	task   task.Task
	req    Request
	date   dateCache
	altSvc altSvc
	memory budget.Account
	http2State
}

// http2State is the part of a request that starts from zero each time.
type http2State struct {
	conn    *http2Conn
	started bool
	index   int // in conn.running
	unpaid  int // what it must still take of budget.Requests
	http2Response
	http2Upload
}

var http2Requests = sync.Pool{New: func() any {
	r := new(http2Request)
	r.Owner = r
	return r
}}

func (h *http2Conn) newRequest() *http2Request {
	r := http2Requests.Get().(*http2Request)
	r.http2State = http2State{conn: h}
	r.req = Request{Version: "2", Peer: &h.client.peer, Client: r, Task: &r.task, Memory: &r.memory}
	r.memory.Open(&h.server.Gate.Budget, r)
	r.task.Reset()
	h.queued = append(h.queued, r)
	return r
}

// Leave implements budget.Owner.
func (r *http2Request) Leave() { r.task.Leave() }

// OnNews implements h2.Owner.
func (r *http2Request) OnNews() {
	if r.Err != nil {
		r.task.Abort(task.ClientLeft)
	}
	if r.Err != nil && !r.started {
		r.req.Request = wire.Request{} // a few bytes of HPACK can unpack to a large head
		r.Stream.Head.Reset()
	}
	r.onUploadNews()
	r.WakeWaiters()
}

func (r *http2Request) start(now time.Time) {
	h, req := r.conn, &r.req
	r.started, r.index = true, len(h.running)
	h.running = append(h.running, r)
	req.Start, req.Settings = now, h.server.Settings()
	if req.Fault == nil {
		r.offerBody()
	}
	r.silence, r.headOnly = req.Settings.BodyTimeout, req.IsHead()
	r.task.Start(h.Socket.Loop(), r)
	r.task.Wake()
}

// Run implements task.Runner.
func (r *http2Request) Run() {
	c, req := r.conn.client, &r.req
	if req.Suspended == nil && !c.admit(&r.task, req.Settings) {
		r.finish(h2.CodeRefused, true)
		return
	}
	if r.unpaid > 0 {
		req.Fault = cmp.Or(req.Fault, r.memory.Take(budget.Requests, r.unpaid))
		r.unpaid = 0
	}
	if state := c.handle(req); state != suspended {
		r.finish(h2.CodeInternal, state == finished)
	}
}

// finish closes the stream: with cut, if its response is not whole. After a panic the
// request is not trusted, since whatever that left behind may still use it.
func (r *http2Request) finish(cut h2.Code, trusted bool) {
	h := r.conn
	h.mu.Lock()
	if r.whole && !r.SentEnd && r.Open() {
		r.Stream.End()
	}
	if !r.SentEnd {
		r.Reset(cut, errReset)
	} else if r.req.Fault != nil {
		h.SpendReset()
	}
	h.Send()
	if r.Open() && trusted {
		r.skipUpload()
	}
	r.Reset(h2.CodeNone, errReset) // the response is whole, and the upload is not wanted (RFC 9113, section 8.1)
	r.task.Stop()
	h.forget(r)
	if trusted {
		r.release()
	} else {
		r.Skip()
		r.narrow()
		r.memory.Close()
	}
	h.Send()
	h.mu.Unlock()
	if trusted {
		http2Requests.Put(r)
	}
}

func (h *http2Conn) forget(r *http2Request) {
	last := len(h.running) - 1
	h.running[last].index = r.index
	h.running[r.index] = h.running[last]
	h.running[last] = nil
	h.running, h.used = h.running[:last], true
	if len(h.queued) > 0 || h.drain != serving || h.closed {
		h.Task.Wake()
	}
}

// release lets go of all that a request holds.
func (r *http2Request) release() {
	if cap(r.req.Fields) > cap(r.Stream.Head.Fields) {
		r.Stream.Head.Fields = r.req.Fields // the handler has grown it
	}
	r.narrow()
	r.Release()
	r.memory.Close()
	r.Stream.Head.Reset()
	r.Tail.Reset()
	r.conn, r.req, r.Reader, r.Writer = nil, Request{}, nil, nil
}

// RequireHTTP1 tells a Multiplexed client to send the request again over HTTP/1.1
// (RFC 9113, section 7; RFC 9114, section 8.1). The response that the handler then gives goes nowhere.
func (r *Request) RequireHTTP1() {
	switch stream := r.Client.(type) {
	case *http3Request:
		stream.reset(h3.CodeVersionFallback)
	case *http2Request:
		stream.conn.mu.Lock()
		defer stream.conn.mu.Unlock()
		stream.Reset(h2.CodeHTTP1Required, errReset)
	}
}
