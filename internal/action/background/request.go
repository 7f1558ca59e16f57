package background

import (
	"cmp"
	"errors"
	"io"
	"math"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream"
)

// requestBytes is what a copy counts as beside its head and body: a goroutine, and a connection's buffers.
const requestBytes = 32 << 10

// The reasons why a copy is not made.
var (
	ErrFull     = errors.New("there is no room for a copy of the request")
	ErrTooLarge = errors.New("the body is too large for a copy of the request")
)

// Receiver learns how a copy has ended.
type Receiver interface {
	// Receive gets the response, or why there is none. It may wait for the body, for transport.call
	// at most, and neither closes nor keeps it. It returns the error that the body gave, if any.
	Receive(resp *wire.Response, err error) (bodyErr error)
}

// Request is a copy that shares no memory with its original. Send or Drop ends its use.
type Request struct {
	// Head may be edited before Send.
	Head wire.Request

	to          *Pool
	receiver    Receiver
	memory      budget.Account
	head        *buffer.Buffer // backs Head
	body        copiedBody
	bodyBytes   int // as counted
	task        task.Task
	transaction upstream.Transaction
	run         func() // exchange, bound once so that starting it allocates nothing
}

var requests sync.Pool

func newRequest() *Request {
	r, ok := requests.Get().(*Request)
	if !ok {
		r = new(Request)
		r.run = r.exchange
	}
	return r
}

// Copy copies x.Command.Request, which package rewrite has made. A body that is
// still arriving is left for Append. It never waits.
func (p *Pool) Copy(x *exchange.Exchange) (*Request, error) {
	from := &x.Command.Request
	if from.Length > p.maxBody {
		return nil, ErrTooLarge
	}
	if !p.load.enter() {
		return nil, ErrFull
	}
	r := newRequest()
	r.to = p
	r.memory.Open(p.budget, nil)
	err := r.copyHead(from)
	if err == nil && from.Upload == nil {
		err = r.Append(from.Body)
	}
	if err != nil {
		r.Drop()
		return nil, err
	}
	r.transaction.Key = p.keyOf(x)
	r.transaction.Silence = cmp.Or(p.pool.Config().Transport.Silence, x.Req.Settings.BodyTimeout)
	return r, nil
}

func (r *Request) copyHead(from *wire.Request) error {
	size := len(from.Method) + len(from.Target) + len(from.Host) + from.Fields.TextBytes()
	if !r.memory.TakeSpare(budget.Requests, requestBytes+memoryOf(size, from.Fields)) {
		return ErrFull
	}
	r.head = buffer.Get(size)
	r.Head = wire.Request{
		Method: keep(r.head, from.Method), Target: keep(r.head, from.Target), Host: keep(r.head, from.Host),
		Fields: keepFields(r.head, r.Head.Fields, from.Fields), Length: from.Length, WantsTrailers: from.WantsTrailers, Once: from.Once,
	}
	return nil
}

// Append adds to the body. After an error only Drop is left.
func (r *Request) Append(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	size := len(r.body.data.Bytes()) + len(p)
	if int64(size) > r.to.maxBody {
		return ErrTooLarge
	}
	if more := buffer.Size(size) - r.bodyBytes; more > 0 {
		r.bodyBytes += more
		if r.to.load.bytes.Add(int64(more)) > maxBytes || !r.memory.TakeSpare(budget.Bodies, more) {
			return ErrFull
		}
	}
	r.body.data = r.body.data.Append(p)
	return nil
}

// SetTrailers ends the body, once. After an error only Drop is left.
func (r *Request) SetTrailers(trailers wire.Fields) error {
	if len(trailers) == 0 {
		return nil
	}
	size := trailers.TextBytes()
	if !r.memory.TakeSpare(budget.Requests, memoryOf(size, trailers)) {
		return ErrFull
	}
	r.body.trailerText = buffer.Get(size)
	r.body.trailers = keepFields(r.body.trailerText, nil, trailers)
	return nil
}

// Send sends a copy whose body is whole, on a goroutine of its own. The receiver is called once.
func (r *Request) Send(receiver Receiver) {
	if !r.to.load.beginSending(time.Now()) {
		_ = receiver.Receive(nil, task.Shutdown) // there is no body to fail
		r.Drop()
		return
	}
	r.receiver = receiver
	go r.run()
}

func (r *Request) exchange() {
	defer r.to.load.sending.Done()
	defer r.Drop()
	if r.Head.Length == wire.Unknown || r.body.trailers != nil {
		r.Head.Upload = &r.body
	} else {
		r.Head.Body = r.body.data.Bytes()
	}
	t, pool, start := &r.transaction, r.to.pool, time.Now()
	t.Request, t.Task, t.Memory, t.Login = &r.Head, &r.task, &r.memory, wire.LoginOf(r.Head.Fields)
	r.task.CancelOn(r.to.load.stop)
	if err := pool.Forward(t, start); err != nil {
		_ = r.receiver.Receive(nil, err) // there is no body to fail
		return
	}
	r.task.AbortAt(time.Now().Add(pool.Config().Transport.Call))
	err := r.receiver.Receive(&t.Response, nil)
	t.Finish(err != nil && !task.IsAbort(err))
}

// Endpoint returns the address that has responded. It is for the Receiver.
func (r *Request) Endpoint() string { return r.transaction.Endpoint }

// MaxResponse returns the largest body that the pool may respond with.
func (r *Request) MaxResponse() int64 {
	return cmp.Or(int64(r.to.pool.Config().Transport.PayloadMaxBytes), math.MaxInt64)
}

// Drop gives up a copy that has not been sent.
func (r *Request) Drop() {
	r.transaction.Reset()
	r.task.Reset()
	r.task.Close()
	r.head.Release()
	r.body.data.Release()
	r.body.trailerText.Release()
	r.memory.Close()
	r.to.load.bytes.Add(-int64(r.bodyBytes))
	r.to.load.leave()
	clear(r.Head.Fields[:cap(r.Head.Fields)])
	r.Head = wire.Request{Fields: r.Head.Fields[:0]}
	r.to, r.receiver, r.head, r.body, r.bodyBytes = nil, nil, nil, copiedBody{}, 0
	requests.Put(r)
}

// copiedBody is a whole body. As a wire.Upload it keeps the framing of an original with no stated length, or with trailers.
type copiedBody struct {
	data, trailerText *buffer.Buffer
	trailers          wire.Fields
	taken             bool
}

func (b *copiedBody) Next(*task.Task) ([]byte, error) {
	if b.taken || b.data == nil {
		return nil, io.EOF
	}
	b.taken = true
	return b.data.B, nil
}

func (b *copiedBody) Trailers() wire.Fields { return b.trailers }
