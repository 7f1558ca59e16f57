package proxy

import (
	"errors"
	"io"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// defaultMaxBody stands in where a route states no max_request_bytes.
const defaultMaxBody = 32 << 20

// maxOnLoop is the most of a body that a request works through, or passes on, before it leaves its loop.
const maxOnLoop = 128 << 10

// pieceSize is the most of an unfinished body in one buffer.
const pieceSize = 64 << 10

var (
	errBodyTooLarge    = errors.New(outcomes[bodyTooLarge].detail)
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
	x        *exchange
	room     int64
	byPool   bool // room is payload_max_bytes
	received int64
	err      error       // read once the upload has been joined
	trailers wire.Fields // scratch space

	// With a limit on messages, streamRoom takes room's place if the body goes to an HTTP/2 endpoint.
	messages   grpc.Meter
	streamRoom int64
}

// meterBody holds a body that is still arriving to the route's limit.
func (x *exchange) meterBody() {
	req, u := x.req, &x.body.upload
	if req.Upload != nil {
		*u = meteredUpload{Upload: req.Upload, x: x, room: x.route.maxBody, trailers: u.trailers}
		req.Upload = u
	}
}

// limitsEachMessage reports whether the route's limit is for each gRPC message.
// A stream may run for days, so the default one is.
func (x *exchange) limitsEachMessage() bool {
	return x.grpc && x.route.cfg.MaxRequestBytes == 0 && x.req.Upload != nil
}

// limitPayload applies a pool's payload_max_bytes, before any of the body has flowed.
func (x *exchange) limitPayload(limit int64) outcome {
	if x.req.Length > limit {
		return x.refuse(bodyTooLarge, errPayloadTooLarge)
	}
	if x.req.Upload == nil {
		return undecided
	}
	u := &x.body.upload
	if limit < u.room {
		u.room, u.byPool = limit, true
	}
	if x.limitsEachMessage() {
		u.messages, u.streamRoom = grpc.Meter{Limit: u.room}, limit
	}
	return undecided
}

// OverHTTP2 is wire.MessageUpload's.
func (u *meteredUpload) OverHTTP2() {
	if u.streamRoom > 0 {
		u.room, u.streamRoom, u.byPool = u.streamRoom, 0, true
	}
}

// Next is wire.Upload's.
func (u *meteredUpload) Next(t *task.Task) (p []byte, err error) {
	// This may run on a transport's goroutine, where a panic would end the process.
	defer func() { u.err = err }()
	defer u.x.survive(func() { p, err = nil, errPanicked })
	p, err = u.Upload.Next(t)
	if u.x.recheck.revoked(t) {
		return nil, task.Revoked
	}
	u.room -= int64(len(p))
	u.received += int64(len(p))
	if u.room < 0 {
		return nil, tooLarge(u.byPool)
	}
	if u.messages.Limit > 0 && !u.messages.Fits(p) {
		return nil, tooLarge(u.messages.Limit < u.x.route.maxBody)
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
	rules := &u.x.route.requestRules
	return rules.strip(rules.withhold(u.trailers))
}

// gather reads what is left of the body into req.Body. Memory follows the
// bytes that arrive, not the length that the client announces.
func (x *exchange) gather() outcome {
	req, b := x.req, &x.body
	if req.Upload == nil {
		return undecided
	}
	b.memory = req.Memory
	began := time.Since(req.Start)
	err := b.readAll(x.task, req.Upload)
	x.overhead.uploading += time.Since(req.Start) - began
	if err == nil {
		req.ReleaseBody()
		err = b.join()
	}
	if err != nil {
		b.release()
		if errors.Is(err, task.Revoked) {
			return x.refuse(x.recheck.refused(), task.Revoked)
		}
		if task.IsAbort(err) {
			return abandoned
		}
		return x.refuseFault(err)
	}
	req.Body, req.Upload = b.gathered.Bytes(), nil
	req.Length = int64(len(req.Body))
	return undecided
}

func (b *requestBody) readAll(t *task.Task, upload wire.Upload) error {
	for {
		p, err := upload.Next(t)
		if errors.Is(err, io.EOF) {
			return b.add(p)
		}
		if len(b.pieces)*pieceSize > maxOnLoop {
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

// leaveIfLarge comes before work on a whole body.
func (x *exchange) leaveIfLarge() {
	if len(x.req.Body) > maxOnLoop {
		x.task.Leave()
	}
}

// releaseSent frees a body that the endpoint has, so that a slow reader of the response does not keep it.
func (x *exchange) releaseSent() {
	if len(x.req.Body) > buffer.ReadSize && x.command.transaction.BodySent {
		x.command.request.Body = nil
		x.body.release()
		x.req.ReleaseBody()
	}
}

// releaseSignals ends the use of a body whose signals the outboxes have copied.
func (x *exchange) releaseSignals() {
	x.splitter.Release()
	x.body.release()
	x.req.Body = nil
}
