package server

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/h3"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// streamPoll is how long a request blocks in quic-go before it looks at its task and the budget.
const streamPoll = 250 * time.Millisecond

// http3Upload is what arrives on a request's stream. One task at a time uses it.
type http3Upload struct {
	declaredBody
	in            h3.Request
	lent          *buffer.Buffer // to the handler
	grpc          bool
	wide          bool // it reads large pieces, which it has counted
	blocksCounted int  // of field blocks that are not yet decoded
	failure       error

	// A read that may block has a goroutine of its own, so that an abort can end the wait for it.
	reads   sync.WaitGroup
	piece   *buffer.Buffer // of the read under way, or nil
	readErr error
	arrived atomic.Bool // the read has returned
	reader  atomic.Pointer[task.Task]
}

// readFirst spares the usual request, which arrives whole, a second goroutine.
func (r *http3Request) readFirst(until time.Time) error {
	r.piece = buffer.Get(buffer.ReadSize)
	_ = r.stream.SetReadDeadline(task.Earliest(until, r.req.Start.Add(streamPoll)))
	r.read()
	if r.readErr == nil || errors.Is(r.readErr, os.ErrDeadlineExceeded) {
		r.readErr = r.stream.SetReadDeadline(time.Time{})
	}
	return r.takePiece()
}

func (r *http3Request) readStream(p []byte) (int, error) { return r.conn.unread.read(r.stream, p) }

func (r *http3Request) read() {
	n, err := r.readStream(r.piece.B[:cap(r.piece.B)])
	r.piece.B, r.readErr = r.piece.B[:n], err
}

// readMore waits for the next bytes of the stream, or its end.
func (r *http3Request) readMore(reader *task.Task, until time.Time) error {
	r.reader.Store(reader)
	if r.piece == nil {
		r.startRead()
	}
	for !r.arrived.Load() {
		if err := r.awaitPiece(reader, until); err != nil {
			return err
		}
	}
	return r.takePiece()
}

func (r *http3Request) startRead() {
	r.piece = buffer.Get(buffer.ReadSize)
	if r.wide {
		r.piece = r.piece.Grow(buffer.PieceSize)
	}
	r.arrived.Store(false)
	r.reads.Go(func() {
		r.read()
		r.arrived.Store(true)
		r.reader.Load().Wake()
	})
}

func (r *http3Request) awaitPiece(reader *task.Task, until time.Time) error {
	if r.grpc { // it may pause, and holds little
		if !time.Now().Before(until) {
			return ErrSlow
		}
		return reader.Wait(until)
	}
	err := awaitClient(reader, &r.memory, until)
	moved := 0
	if r.arrived.Load() {
		moved = len(r.piece.B)
	}
	if r.memory.EndWait(moved) {
		return ErrEvicted
	}
	return err
}

// takePiece sorts what a read has brought.
func (r *http3Request) takePiece() error {
	size, ended := len(r.piece.B), errors.Is(r.readErr, io.EOF)
	v := r.in.Feed(r.piece.B)
	r.piece.Release()
	r.piece = nil
	if v == nil && ended {
		v = r.in.End()
	}
	if v != nil {
		r.conn.abort(v)
	}
	if v != nil || r.readErr != nil && !ended {
		return ErrCut
	}
	// A gRPC stream would keep large pieces for days.
	if r.in.Received > int64(buffer.ReadSize) && size >= buffer.ReadSize && !r.wide && !r.grpc {
		r.wide = r.memory.TakeSpare(budget.Bodies, 2*buffer.PieceSize) // as it is read, and as it is lent
	}
	return r.countBlocks()
}

func (r *http3Request) countBlocks() error {
	size := countedSize(cap(r.in.Head.Block.Bytes()) + cap(r.in.Trailers.Block.Bytes()))
	if size <= r.blocksCounted {
		return nil
	}
	more := size - r.blocksCounted
	r.blocksCounted = size
	if r.memory.TryTake(budget.Requests, more) {
		return nil
	}
	r.conn.server.Gate.Budget.CountRefusal(budget.Requests)
	return budget.Requests.NoRoom()
}

// checkBody holds what has arrived to the declared length, and decodes the trailers at the end.
func (r *http3Request) checkBody() error {
	in := &r.in
	switch {
	case r.length != wire.Unknown && (in.Received > r.length || in.Ended && in.Received < r.length):
		return r.malformed(h2.ErrLength)
	case in.Trailers.TooLarge:
		return r.malformed(h2.ErrTrailerSize)
	case !in.Ended || !in.Trailers.Whole:
		return nil
	}
	if err := r.decode(&in.Trailers, &r.tail); err != nil {
		return err
	}
	if v := r.tail.CheckTrailers(r.req.Settings.MaxHeaderBytes); v != nil {
		return r.malformed(v)
	}
	return nil
}

// lend returns the body that has arrived, which is valid until releaseBody.
func (r *http3Request) lend() []byte {
	r.lent, r.in.Data = r.in.Data, nil
	return r.lent.Bytes()
}

func (r *http3Request) releaseBody() {
	r.lent.Release()
	r.lent = nil
	if r.wide && r.in.Ended {
		r.wide = false
		r.memory.Give(budget.Bodies, 2*buffer.PieceSize)
	}
}

// Next implements wire.Upload. The last piece of a declared length waits for the end
// of the stream, or an endpoint would take a request for whole that is then reset.
func (r *http3Request) Next(reader *task.Task) ([]byte, error) {
	r.releaseBody()
	for until := (time.Time{}); r.failure == nil; {
		switch {
		case r.in.Data != nil && (r.in.Ended || r.in.Received != r.length):
			return r.lend(), nil
		case r.in.Ended:
			return nil, io.EOF
		case until.IsZero():
			r.moved.Store(false)
			until = time.Now().Add(r.req.uploadSilence(r.grpc))
		}
		r.sendContinue(true)
		switch err := r.readMore(reader, until); {
		case task.IsAbort(err):
			return nil, err
		case errors.Is(err, ErrSlow) && !errors.Is(err, ErrEvicted) && r.moved.Load():
			until = time.Time{}
		case err != nil:
			r.failure = err
		default:
			r.failure = r.checkBody()
		}
	}
	return nil, r.failure
}

// Trailers implements wire.Upload.
func (r *http3Request) Trailers() wire.Fields { return r.tail.Fields }
