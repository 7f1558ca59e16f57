package transport

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/h2conn"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// A request that the endpoint did not process goes again until its refusals have
// cost maxRefusals. A GOAWAY from an endpoint that served other streams is routine,
// and may meet the same request many times.
const (
	maxRefusals = 32
	costRoutine = 1
	costRefusal = 8
)

// ErrRequestHead means that the request cannot go to this endpoint. Nothing was sent, and the endpoint is not at fault.
var ErrRequestHead = errors.New("the request head is larger than the endpoint accepts")

var errRequestTrailers = fmt.Errorf("%w: its trailers are larger than the endpoint accepts", wire.ErrUpload)

// http2Stream is one exchange over HTTP/2, and the Download of its response. Endpoint.mu guards it.
type http2Stream struct {
	h2conn.Stream
	interims []interim
	spare    h2.Block // for the head after an interim one
	http2Exchange
}

// http2Exchange starts from zero with each call.
type http2Exchange struct {
	conn            *http2Conn
	call            *Call
	batch, headOnly bool
	placed          bool       // it counts in conn.places
	uploader        *task.Task // or nil
	refusal         int        // its cost, if the endpoint says that it did not process the request
	counted         int        // of the body's buffers, in Call.Memory

	status       int // 0 until the final head
	length       int64
	interimCount int
	empty        bool // it has a body, of a declared length of 0
}

var http2Streams = sync.Pool{New: func() any {
	s := new(http2Stream)
	s.Owner = s
	return s
}}

// open sends the head of a call that has a place, and as much of its body as there is.
func (c *http2Conn) open(call *Call) error {
	req, scheme := call.Request, "http"
	if c.endpoint.opts.TLS != nil {
		scheme = "https"
	}
	c.encoder.Request(req, scheme, c.LastStream == 0)
	if c.encoder.Size > c.Peer.MaxHead {
		// Some servers would end the connection, with everyone's streams.
		c.free(call.Share > 0)
		return ErrRequestHead
	}
	s := http2Streams.Get().(*http2Stream)
	s.http2Exchange = http2Exchange{conn: c, call: call, batch: call.Share > 0, headOnly: req.IsHead(), placed: true}
	call.exchange, c.used = s, true
	c.Open(&s.Stream.Stream)
	s.WriteBlock(c.encoder.Block)
	if req.Upload == nil {
		s.Write(req.Body, true)
	} else {
		if messages, ok := req.Upload.(wire.MessageUpload); ok {
			messages.OverHTTP2()
		}
		call.startUpload(s, true)
		s.uploader = &call.upload.task
	}
	c.Send()
	return nil
}

// OnNews implements h2.Owner.
func (s *http2Stream) OnNews() {
	if s.placed && !s.Open() {
		s.placed = false
		s.conn.free(s.batch)
		if s.uploader != nil && s.Err != nil {
			s.uploader.Abort(task.Cancelled) // after a whole response, that is all that a reset means (RFC 9113, section 8.1)
		}
	}
	s.countBuffers()
	s.WakeWaiters()
}

// countBuffers counts what waits for the client, beyond what any request costs.
func (s *http2Stream) countBuffers() {
	arrived, lent := s.Held()
	s.call.Memory.Recount(budget.Requests, &s.counted, max(arrived+lent-buffer.ReadSize, 0))
}

func (s *http2Stream) writeBody(t *task.Task, p []byte, silence time.Duration) error {
	s.conn.Mu.Lock()
	defer s.conn.Mu.Unlock()
	if s.Open() {
		s.Write(p, false)
		s.conn.Send()
	}
	return s.awaitSent(t, silence)
}

// awaitSent returns once the latest Write is all in the output.
func (s *http2Stream) awaitSent(t *task.Task, silence time.Duration) error {
	for s.Unsent() > 0 {
		stalled, next := s.CheckProgress(time.Now(), silence, false)
		if stalled {
			return wire.ErrStalled
		}
		if err := t.AbortedBy(netloop.EndsWrite); err != nil {
			return err
		}
		s.Writer = t
		s.conn.Wait(t, next)
	}
	if s.Err != nil {
		return task.Cancelled
	}
	return nil
}

func (s *http2Stream) endBody(_ *task.Task, trailers wire.Fields, _ time.Duration) error {
	c := s.conn
	c.Mu.Lock()
	defer c.Mu.Unlock()
	c.encoder.Trailers(trailers)
	switch {
	case !s.Open():
		return task.Cancelled
	case c.encoder.Size > c.Peer.MaxHead:
		return errRequestTrailers
	case c.encoder.Size > 0:
		s.WriteBlock(c.encoder.Block)
	}
	s.End()
	c.Send()
	return nil
}

// fail has a request go again if the endpoint did not process it, or wants it over HTTP/1.1 (RFC 9113, section 7).
func (s *http2Stream) fail(error) (again bool) {
	call, c := s.call, s.conn
	c.Mu.Lock()
	cost, heard := s.refusal, s.Heard
	wantsHTTP1 := errors.Is(s.Err, h2.ResetError(h2.CodeHTTP1Required)) || errors.Is(s.Err, goAwayError(h2.CodeHTTP1Required))
	if errors.Is(s.Err, h2.ResetError(h2.CodeRefused)) {
		cost, call.refuser = costRefusal, c
	} else if errors.Is(s.Err, h2.ResetError(h2.CodeHTTP1Required)) {
		cost = costRoutine
	}
	c.Mu.Unlock()
	s.release(false)
	call.Sent = heard || cost == 0 // an endpoint that has begun to respond contradicts itself
	call.refusals += cost
	if heard || !call.canRepeat() {
		return false
	}
	if wantsHTTP1 {
		// Only this request: the endpoint may ask it for one path, and serve gRPC on another.
		call.needsHTTP1 = true
		return !call.Sent || call.Request.Idempotent()
	}
	return !call.Sent && call.refusals < maxRefusals
}

// Close implements wire.Download.
func (s *http2Stream) Close() {
	call := s.call
	s.release(true)
	call.releasePin()
}

// release lets the request finish after a whole and favourable response. A gRPC status ends the whole call.
func (s *http2Stream) release(mayFinish bool) {
	call, c := s.call, s.conn
	c.Mu.Lock()
	finishes := mayFinish && s.Open() && s.Ended && s.status < 300 && !s.Head.Fields.Has(wire.GRPCStatus) && !s.Tail.Fields.Has(wire.GRPCStatus)
	if s.uploader != nil {
		c.Mu.Unlock()
		call.joinUpload(finishes)
		c.Mu.Lock()
	} else if finishes {
		_ = s.awaitSent(call.Task, call.Silence) // the reset below ends what is left
	}
	if s.Open() {
		s.Reset(h2.CodeCancel, task.Cancelled)
		c.Send()
		c.endpoint.dispatchStreams()
	}
	s.Release()
	s.Reader, s.Writer = nil, nil
	c.Mu.Unlock()

	call.Memory.Give(budget.Requests, s.counted)
	s.Head.Reset()
	s.Tail.Reset()
	s.spare.Reset()
	s.interims, s.http2Exchange = nil, http2Exchange{}
	http2Streams.Put(s)
}
