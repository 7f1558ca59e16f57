package server

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// http3Request is one HTTP/3 request: its Client and its Upload. Its task has a goroutine, and no loop.
type http3Request struct {
	task       task.Task
	req        Request
	date       dateCache
	altSvc     altSvc
	memory     budget.Account
	head, tail h2.Block
	onLeft     func() // bound once
	http3State
}

// http3State is the part of a request that starts from zero each time.
type http3State struct {
	conn    *http3Conn
	stream  *quic.Stream
	held    <-chan struct{} // or nil; see warnInLull
	unpaid  bool            // it must still take baseCost
	unwatch func() bool     // or nil
	left    bool            // onLeft was started, and may still be running
	http3Upload
	http3Response
}

var http3Requests = sync.Pool{New: func() any {
	r := new(http3Request)
	r.onLeft = func() { r.task.Abort(task.ClientLeft) }
	return r
}}

// newRequest returns nil if there is no room. Only a connection's one request may wait for some.
func (h *http3Conn) newRequest(stream *quic.Stream, peer *Peer) *http3Request {
	r, shares := http3Requests.Get().(*http3Request), &h.server.Gate.Budget
	r.memory.Open(shares, nil)
	paid := r.memory.TryTake(budget.Requests, baseCost)
	if !paid && len(h.running) > 0 {
		shares.CountRefusal(budget.Requests)
		shares.MakeRoom(budget.Requests, baseCost)
		http3Requests.Put(r)
		return nil
	}
	r.conn, r.stream, r.unpaid = h, stream, !paid
	r.req = Request{Version: "3", Peer: peer, Client: r, Task: &r.task, Memory: &r.memory}
	r.task.Reset()
	return r
}

func (r *http3Request) serve() {
	h := r.conn
	defer h.goroutines.Done()
	r.unwatch = context.AfterFunc(r.stream.Context(), r.onLeft)
	trusted := r.handle()
	r.stopWatching()
	r.finish(trusted)
	h.forget(r)
	r.memory.Close()
	h.endStream(r.stream)
	if trusted && !r.left {
		r.release()
		http3Requests.Put(r)
	} else {
		r.task.Close()
	}
}

// stopWatching comes before gw closes the stream, which ends its context as a client that leaves does.
func (r *http3Request) stopWatching() {
	if r.unwatch != nil {
		r.left, r.unwatch = !r.unwatch(), nil
	}
}

// handle reports false after a panic, since whatever that left behind may still use the request.
func (r *http3Request) handle() (trusted bool) {
	h, req := r.conn, &r.req
	defer h.surviveRequest()
	if r.held != nil {
		_ = r.task.Sleep(req.Start.Add(maxHold), r.held) // an abort shows again in the next step
		req.Start = time.Now()
	}
	req.Settings = h.server.Settings()
	if !r.begin() {
		return true
	}
	if !h.admit(&r.task, req.Settings) {
		r.reset(h3.CodeRejected)
		return true
	}
	h.owner.requests.Add(1)
	r.silence, r.headOnly = req.Settings.BodyTimeout, req.IsHead()
	state := h.handle(req)
	for state == suspended {
		r.task.Block()
		state = h.handle(req)
	}
	return state == finished
}

// begin reads as much as the handler needs, and reports whether there is a request for it.
func (r *http3Request) begin() bool {
	req := &r.req
	err := r.readHead(req.Start.Add(req.Settings.HeaderTimeout))
	switch {
	case err == nil:
		req.Start, req.Settings = time.Now(), r.conn.server.Settings()
		r.offerBody()
	case errors.Is(err, ErrCut), task.IsAbort(err):
		r.reset(h3.CodeIncomplete)
		return false
	default:
		req.Fault = err
		if r.head.Size > buffer.ReadSize {
			dropHead(req, &r.head)
		}
	}
	return true
}

// readHead returns ErrCut if the stream is of no further use, or else the request's Fault.
func (r *http3Request) readHead(until time.Time) error {
	req := &r.req
	if r.unpaid {
		if err := r.memory.Take(budget.Requests, baseCost); err != nil {
			return err
		}
	}
	r.in.MaxBlock, r.length = maxBlock(req.Settings), wire.Unknown
	if err := r.readFirst(until); err != nil {
		return err
	}
	for !r.in.Head.Whole {
		if r.in.Ended {
			return ErrCut
		}
		if err := r.readMore(&r.task, until); err != nil {
			return err
		}
	}
	if r.in.Head.TooLarge {
		return wire.ErrHeadSize
	}
	if err := r.decode(&r.in.Head, &r.head); err != nil {
		return err
	}
	if v := r.parse(req, &r.head, req.Settings.MaxHeaderBytes, r.in.Ended && r.in.Received == 0); v != nil {
		return r.malformed(v)
	}
	if req.Fault != nil {
		return req.Fault
	}
	for r.mayHaveNoBody() {
		if err := r.readMore(&r.task, until); err != nil {
			return err
		}
	}
	return r.checkBody()
}

// mayHaveNoBody reports whether the end of the stream is worth waiting for. No flag of a
// head says that it ends its request, and a GET must not reach an endpoint in chunks.
func (r *http3Request) mayHaveNoBody() bool {
	if r.in.Ended || r.in.Received > 0 || r.in.Trailers.Whole || r.length > 0 {
		return false
	}
	switch string(r.req.Method) {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		return r.length == 0 // or its client may wait for the response's head
	}
	return r.length == 0 || !r.continueDue
}

// decode unpacks a whole section, and counts it.
func (r *http3Request) decode(section *h3.Section, dst *h2.Block) error {
	valid := dst.DecodeQPACK(section.Block.Bytes(), r.in.MaxBlock)
	section.Release()
	switch {
	case !valid:
		r.conn.abort(h3.ErrQPACK)
		return ErrCut
	case dst.Flaw != nil:
		return r.malformed(dst.Flaw)
	case r.memory.TryTake(budget.Requests, headCopies*dst.Size):
		return nil
	}
	if dst.Size > buffer.ReadSize { // a few bytes can unpack to too much to wait with
		*dst = h2.Block{}
		r.conn.server.Gate.Budget.CountRefusal(budget.Requests)
		return budget.Requests.NoRoom()
	}
	return r.memory.Take(budget.Requests, headCopies*dst.Size)
}

// malformed ends the stream as RFC 9114, section 4.1.2 says. A refusal still
// arrives, since some clients end their upload early when they see its head.
func (r *http3Request) malformed(v *h2.Violation) error {
	r.conn.server.Log.Debug().Str("sent", v.What).Stringer("client", &r.req.Peer.Addr).Msg("HTTP/3 stream reset")
	if !r.refused.Load() {
		r.reset(h3.CodeMessage)
	}
	return ErrCut
}

func (r *http3Request) reset(code h3.Code) { resetStream(r.stream, code) }

// offerBody gives req its body: whole if it has all arrived, or else as an upload.
func (r *http3Request) offerBody() {
	req := &r.req
	if r.in.Ended && fitsOneBody(req, r.in.Received, r.tail.Fields) {
		req.Body = r.lend()
		req.Length, r.continueDue = int64(len(req.Body)), false
		return
	}
	req.Upload, r.grpc = r, grpc.HasContentType(req.Fields)
}

// finish closes the stream, so that the client can tell a response that is not whole.
func (r *http3Request) finish(trusted bool) {
	if r.whole {
		_ = r.stream.Close() // the client may have left
	} else {
		r.stream.CancelWrite(quic.StreamErrorCode(h3.CodeInternal))
	}
	if r.whole && trusted {
		r.skipUpload()
	}
	r.stream.CancelRead(quic.StreamErrorCode(h3.CodeNone))
	r.reads.Wait()
}

// release lets go of all that a request holds.
func (r *http3Request) release() {
	if cap(r.req.Fields) > cap(r.head.Fields) {
		r.head.Fields = r.req.Fields // the handler has grown it
	}
	r.head.Reset()
	r.tail.Reset()
	r.releaseUpload()
	r.out.Release()
	r.task.WakeAt(time.Time{})
	r.req, r.http3State = Request{}, http3State{}
}
