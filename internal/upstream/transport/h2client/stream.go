package h2client

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/transport/backlog"
)

// stream is one RoundTrip, across however many connections it takes, and then
// the body of its answer. Client.mu guards it.
type stream struct {
	client    *Client
	wake      sync.Cond // the caller waits on it
	drained   sync.Cond // upload waits on it
	runUpload func()    // upload, bound once so that starting it allocates nothing

	head, trailers, spare h2.Block
	interims              []interim

	exchange
}

// exchange is the part of a stream that starts afresh with each call.
type exchange struct {
	call             *wire.Call
	signal, headOnly bool
	err              error // why the answer will not be whole
	malformed        bool  // err is the endpoint's violation
	wakeAt           time.Duration
	exact            bool // wakeAt is a deadline, not a routine look

	// Its place.
	queue      *queue
	prev, next *stream
	seated     bool           // counted in Options.WaitRoom
	ticket     backlog.Ticket // while it is seated
	queued     time.Duration  // for how long it was
	conn       *conn          // nil before the stream opens and after it closes
	id         uint32
	offset     int64 // of its HEADERS among the bytes of conn
	refuser    *conn
	spent      int // of maxSpent

	// The request.
	sent         bool
	pending      []byte // body bytes that wait for a window
	last         bool   // nothing but outTrail follows pending
	outTrail     wire.Fields
	sentEnd      bool
	sendWindow   h2.SendWindow
	repeatable   bool           // Request.Body or kept holds all that was sent
	kept         *buffer.Buffer // the upload so far
	uploading    bool           // upload runs
	pulling      bool           // upload is inside Call.Pull
	stopped      bool           // no more of the request will be sent
	unsent       []byte         // what upload had pulled, and not kept, when it was stopped
	uploadFailed bool
	bodySent     int64
	movedAt      time.Time // when uploadStalled last saw progress
	movedTo      int64     // bodySent by then

	// The answer.
	answered         bool // some frame of it came
	status           int  // 0 until the final head
	interimCount     int
	length, received int64
	empty            bool           // it has a body, of a declared length of 0
	ended            bool           // it is whole
	arrived, lent    *buffer.Buffer // not yet taken by Next; last returned by Next
	counted          int            // of those, in Call.Memory
	recvWindow       h2.ReceiveWindow
}

func newStream(c *Client) *stream {
	s := &stream{client: c}
	s.wake.L, s.drained.L, s.runUpload = &c.mu, &c.mu, s.upload
	return s
}

func (s *stream) begin(call *wire.Call) {
	s.call, s.signal, s.headOnly = call, call.Share > 0, call.Request.IsHead()
	s.last, s.repeatable = call.Request.Upload == nil, true
	s.recvWindow, s.wakeAt = h2.NewReceiveWindow(streamWindow, streamWindow/4), never
}

// fail ends the exchange, and cancels its stream if that is open. An answer
// that is whole stays so.
func (s *stream) fail(err error) {
	if s.conn != nil {
		s.conn.reset(s, h2.CodeCancel)
	}
	s.dequeue()
	if s.err == nil && !s.ended {
		s.err = err
	}
	s.stopped = true
	s.wake.Signal()
	s.drained.Signal()
}

// abort is fail for the callers that do not dispatch anyway.
func (s *stream) abort(err error) {
	placed := s.conn != nil || s.queue != nil
	s.fail(err)
	if placed {
		s.client.dispatch()
	}
}

// sleep waits for news, or for the sweep to find that d has passed since now.
func (s *stream) sleep(now time.Time, d time.Duration) {
	c := s.client
	at := now.Sub(c.epoch)
	s.wakeAt, s.exact = at+d, d < wire.Tick
	c.sweepBy(at + min(d, sweepEvery))
	s.wake.Wait()
	s.wakeAt = never
}

// headReady reports whether the final head may be passed on. That of an empty
// body is the answer's last piece, and so waits for the stream's end.
func (s *stream) headReady() bool { return s.status != 0 && (!s.empty || s.ended) }

// awaitHead is called, and returns, with the lock held.
func (s *stream) awaitHead(now time.Time) error {
	c, call := s.client, s.call
	for {
		switch {
		case len(s.interims) > 0:
			s.passInterim()
		case s.headReady() && !s.malformed:
			return nil
		case s.err != nil:
			return s.err
		case !s.seat(now):
			s.abort(wire.ErrBusy)
		default:
			s.sleep(now, call.Wake(now).Sub(now))
		}
		if s.headReady() || s.err != nil {
			continue
		}
		c.mu.Unlock()
		now = time.Now()
		err, callerStalled := call.CheckHead(now), call.UploadStalled(now)
		c.mu.Lock()
		if err == nil || errors.Is(err, wire.ErrTimeout) {
			err = cmp.Or(s.checkBacklog(now, callerStalled), err)
		}
		if err == nil && s.uploadStalled(now) {
			err = wire.ErrStalled
		}
		if err != nil && !s.headReady() {
			s.abort(err)
		}
	}
}

// uploadStalled reports whether the endpoint has taken none of a flowing upload
// for Call.Silence. Call it every Tick.
func (s *stream) uploadStalled(now time.Time) bool {
	waiting := s.uploading && s.conn != nil && len(s.pending) > 0
	if !waiting || s.movedAt.IsZero() || s.bodySent != s.movedTo {
		s.movedAt, s.movedTo = now, s.bodySent
		return false
	}
	return s.call.Silence > 0 && now.Sub(s.movedAt) >= s.call.Silence
}

func (s *stream) passInterim() {
	first := s.interims[0]
	s.interims = slices.Delete(s.interims, 0, 1)
	if call := s.call; call.Caller != nil {
		s.client.mu.Unlock()
		call.Response = wire.Response{Status: first.status, Fields: append(call.Response.Fields[:0], first.block.Fields...)}
		call.Caller.Interim(&call.Response)
		s.client.mu.Lock()
	}
	s.spare = first.block
}

// The piece that completes the length waits for the stream's end: if more
// follows, or a reset, the client must not have seen a whole answer.
func (s *stream) ready() bool {
	return s.arrived != nil && s.received != s.length || s.ended || s.err != nil
}

// Ready implements wire.Download.
func (s *stream) Ready() bool {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	return s.ready()
}

// Next implements wire.Download. It returns all that has arrived.
func (s *stream) Next() ([]byte, error) {
	s.client.mu.Lock()
	defer s.client.mu.Unlock()
	s.lent.Release()
	s.lent = nil
	s.countBuffers()
	if !s.ready() {
		s.awaitBody()
	}
	switch {
	case !s.ended && s.length != wire.Unknown && s.received >= s.length:
		// What has arrived could make it look whole.
	case s.arrived != nil:
		s.lent, s.arrived = s.arrived, nil
		s.credit(len(s.lent.B))
		return s.lent.B, nil
	case s.ended:
		return nil, io.EOF
	}
	return nil, s.err
}

// countBuffers counts what waits for the client, beyond what any request costs.
func (s *stream) countBuffers() {
	size := cap(s.arrived.Bytes()) + cap(s.lent.Bytes())
	s.call.Memory.Recount(budget.Requests, &s.counted, max(size-buffer.ReadSize, 0))
}

func (s *stream) awaitBody() {
	since := time.Now()
	for now := since; !s.ready(); {
		d := wire.Tick
		if left := s.call.Silence - now.Sub(since); left > 0 {
			d = min(d, left)
		}
		if s.sleep(now, d); s.ready() {
			return
		}
		s.client.mu.Unlock()
		now = time.Now()
		err := s.call.CheckBody(now, since)
		s.client.mu.Lock()
		if err != nil && !s.ready() {
			s.abort(err)
		}
	}
}

// Trailers implements wire.Download.
func (s *stream) Trailers() wire.Fields { return s.trailers.Fields }

// Close implements wire.Download.
func (s *stream) Close() {
	c := s.client
	c.mu.Lock()
	if s.conn != nil && s.ended {
		s.finishUpload()
	}
	s.abort(wire.ErrGone)
	if s.pulling {
		c.mu.Unlock()
		s.call.Request.Upload.Interrupt()
		c.mu.Lock()
	}
	for s.uploading {
		s.wake.Wait()
	}
	c.mu.Unlock()

	s.call.Memory.Give(budget.Requests, s.counted)
	s.arrived.Release()
	s.lent.Release()
	s.kept.Release()
	s.head.Reset()
	s.trailers.Reset()
	s.spare.Reset()
	s.exchange = exchange{}
	c.streams.Put(s)
}
