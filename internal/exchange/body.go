package exchange

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/task"
)

// DefaultMaxBody stands in where a route states no max_request_bytes.
const DefaultMaxBody = 32 << 20

// MaxOnLoop is the most of a body that a request works through, or passes on, before it leaves its loop.
const MaxOnLoop = 128 << 10

// pieceSize is the most of an unfinished body in one buffer.
const pieceSize = 64 << 10

var (
	errBodyTooLarge    = errors.New(BodyTooLarge.Detail())
	errPayloadTooLarge = errors.New("the body is over the pool's payload_max_bytes")
)

// requestBody is a body that did not come with its head.
type requestBody struct {
	upload   meteredUpload
	pieces   []*buffer.Buffer // that are full, while it arrives
	gathered *buffer.Buffer   // what follows them
	memory   *budget.Account
	counted  int // in memory
}

// meteredUpload ends an upload at its limit, and remembers why it failed.
type meteredUpload struct {
	wire.Upload
	x         *Exchange
	limit     int64 // the route's
	byDefault bool  // the route states none
	room      int64
	byPool    bool // room is payload_max_bytes
	received  int64
	err       error       // read once the upload has been joined
	trailers  wire.Fields // scratch space

	// With a limit on messages, streamRoom takes room's place if the body goes to an HTTP/2 endpoint.
	messages   grpc.Meter
	streamRoom int64
}

// LimitBody holds the body to a route's max_request_bytes, which may be 0. It reports whether the announced length fits.
func (x *Exchange) LimitBody(stated int64) bool {
	limit := cmp.Or(stated, DefaultMaxBody)
	req, u := x.Req, &x.body.upload
	if req.Upload != nil {
		*u = meteredUpload{Upload: req.Upload, x: x, limit: limit, room: limit, byDefault: stated == 0, trailers: u.trailers}
		req.Upload = u
	}
	return req.Length <= limit || x.limitsEachMessage()
}

// LimitPayload applies a pool's payload_max_bytes, before any of the body has flowed.
func (x *Exchange) LimitPayload(limit int64) Outcome {
	if x.Req.Length > limit {
		return x.Refuse(BodyTooLarge, errPayloadTooLarge)
	}
	if x.Req.Upload == nil {
		return Undecided
	}
	u := &x.body.upload
	if limit < u.room {
		u.room, u.byPool = limit, true
	}
	if x.limitsEachMessage() {
		u.messages, u.streamRoom = grpc.Meter{Limit: u.room}, limit
	}
	return Undecided
}

// OverHTTP2 implements wire.MessageUpload.
func (u *meteredUpload) OverHTTP2() {
	if u.streamRoom > 0 {
		u.room, u.streamRoom, u.byPool = u.streamRoom, 0, true
	}
}

// Next implements wire.Upload.
func (u *meteredUpload) Next(t *task.Task) (p []byte, err error) {
	// This may run on a transport's goroutine, where a panic would end the process.
	defer func() { u.err = err }()
	defer u.x.Survive(func() { p, err = nil, ErrPanicked })
	p, err = u.Upload.Next(t)
	if u.x.Stream.Revoked(t) {
		return nil, task.Revoked
	}
	u.room -= int64(len(p))
	u.received += int64(len(p))
	if u.room < 0 {
		return nil, tooLarge(u.byPool)
	}
	if u.messages.Limit > 0 && !u.messages.Fits(p) {
		return nil, tooLarge(u.messages.Limit < u.limit)
	}
	return p, err
}

func tooLarge(byPool bool) error {
	if byPool {
		return errPayloadTooLarge
	}
	return errBodyTooLarge
}

// Trailers leaves out the names that the route sets or removes. It edits a
// copy, because an upload that is sent again asks twice.
func (u *meteredUpload) Trailers() wire.Fields {
	u.trailers = append(u.trailers[:0], u.Upload.Trailers()...)
	return u.x.Phases.EditTrailers(u.trailers)
}

// Gather reads what is left of the body into Req.Body. Memory follows the
// bytes that arrive, not the length that the client announces.
func (x *Exchange) Gather() Outcome {
	req, b := x.Req, &x.body
	if req.Upload == nil {
		return Undecided
	}
	b.memory = req.Memory
	began := time.Since(req.Start)
	err := b.readAll(x.Task, req.Upload)
	x.overhead.uploading += time.Since(req.Start) - began
	if err == nil {
		req.ReleaseBody()
		err = b.join()
	}
	if err != nil {
		b.release()
		if errors.Is(err, task.Revoked) {
			return x.Refuse(x.Stream.Refused(), task.Revoked)
		}
		if task.IsAbort(err) {
			return Abandoned
		}
		return x.RefuseFault(err)
	}
	req.Body, req.Upload = b.gathered.Bytes(), nil
	req.Length = int64(len(req.Body))
	return Undecided
}

func (b *requestBody) readAll(t *task.Task, upload wire.Upload) error {
	for {
		p, err := upload.Next(t)
		if errors.Is(err, io.EOF) {
			return b.add(p)
		}
		if len(b.pieces)*pieceSize > MaxOnLoop {
			t.Leave()
		}
		if err == nil {
			err = b.add(p)
		}
		if err != nil {
			return err
		}
	}
}

// add keeps p in pieces of one size. A buffer that doubled would leave each
// smaller one behind, and what an evicted upload frees would not fit the next.
func (b *requestBody) add(p []byte) error {
	for len(p) > 0 {
		if len(b.gathered.Bytes()) == pieceSize {
			b.pieces, b.gathered = append(b.pieces, b.gathered), nil
		}
		have := len(b.gathered.Bytes())
		n := min(len(p), pieceSize-have)
		if err := b.count(len(b.pieces)*pieceSize + buffer.Size(have+n)); err != nil {
			return err
		}
		b.gathered, p = b.gathered.Append(p[:n]), p[n:]
	}
	return nil
}

// join leaves the whole body in gathered.
func (b *requestBody) join() error {
	if len(b.pieces) == 0 {
		return nil
	}
	size := len(b.pieces)*pieceSize + len(b.gathered.Bytes())
	if err := b.count(buffer.Size(size)); err != nil {
		return err
	}
	b.pieces, b.gathered = append(b.pieces, b.gathered), buffer.Get(size)
	for _, piece := range b.pieces {
		b.gathered.B = append(b.gathered.B, piece.Bytes()...)
	}
	b.releasePieces()
	return nil
}

// count raises what the body counts as in limits.buffer_bytes.
func (b *requestBody) count(size int) error {
	if size <= b.counted {
		return nil
	}
	err := b.memory.Take(budget.Bodies, size-b.counted)
	if err == nil {
		b.counted = size
	}
	return err
}

// recycle leaves a large buffer to the collector while memory is short. In the
// pool it would stay, uncounted, beside whatever takes its room in the budget.
func (b *requestBody) recycle(used *buffer.Buffer) {
	if cap(used.Bytes()) < pieceSize || !b.memory.Short(budget.Bodies) {
		used.Release()
	}
}

func (b *requestBody) releasePieces() {
	for _, piece := range b.pieces {
		b.recycle(piece)
	}
	clear(b.pieces)
	b.pieces = b.pieces[:0]
}

func (b *requestBody) release() {
	b.releasePieces()
	b.recycle(b.gathered)
	b.memory.Give(budget.Bodies, b.counted)
	b.gathered, b.memory, b.counted = nil, nil, 0
}

// LeaveIfLarge comes before work on a whole body.
func (x *Exchange) LeaveIfLarge() {
	if len(x.Req.Body) > MaxOnLoop {
		x.Task.Leave()
	}
}

// ReleaseSent frees a body that the endpoint has, so that a slow reader of the response does not keep it.
func (x *Exchange) ReleaseSent() {
	if len(x.Req.Body) > buffer.ReadSize && x.Command.Transaction.BodySent {
		x.Command.Request.Body = nil
		x.body.release()
		x.Req.ReleaseBody()
	}
}

// ReleaseBody ends the use of the request's body, before a long wait.
func (x *Exchange) ReleaseBody() {
	x.body.release()
	x.Req.Body = nil // or a filter that edits the response could read the next user of that buffer
}

// RequestBytes is the body's stated length or, if it has none, what gw has read of it.
func (x *Exchange) RequestBytes() int64 {
	if upload := &x.body.upload; x.Req.Length == wire.Unknown && x.Req.Upload == wire.Upload(upload) {
		return upload.received
	}
	return max(x.Req.Length, 0)
}

// SplitBody returns the JSON objects of a gathered body, which last until parser is released.
func (x *Exchange) SplitBody(parser *intake.Parser, rules *intake.Rules) ([][]byte, Outcome) {
	encoding, _ := x.Req.Fields.Get(wire.ContentEncoding)
	if len(encoding) > 0 || bytes.HasPrefix(x.Req.Body, []byte("\x1f\x8b")) { // it is packed
		x.Task.Leave()
	}
	x.LeaveIfLarge()
	parser.Memory = x.Req.Memory
	objects, err := parser.Split(x.Req.Body, encoding, rules)
	switch {
	case err == nil:
		return objects, Undecided
	case errors.Is(err, intake.ErrTooLarge):
		return nil, x.Refuse(BodyTooLarge, err)
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.RefuseFault(err)
	case errors.Is(err, intake.ErrEncoding):
		return nil, x.Refuse(BadEncoding, err)
	}
	return nil, x.Refuse(Malformed, err)
}
