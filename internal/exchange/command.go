package exchange

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/transport"
)

// command is a request on its way to an endpoint, and that endpoint's response.
type command struct {
	Request     wire.Request // as package rewrite makes it
	Transaction upstream.Transaction
	begun       bool // transaction needs its Reset
	open        bool // transaction needs its Finish
	pool        *upstream.Pool
	start       time.Time

	// For respond.
	MaxResponse   int64
	ClientSilence time.Duration
	poolSilence   time.Duration // transport.silence, or 0
}

// Send sends x.Command.Request, and returns the head of the endpoint's response.
// After Pending, Receive goes on with it.
func (x *Exchange) Send(pool *upstream.Pool, maxResponse int64, now time.Time) (*wire.Response, Outcome) {
	c, transaction, settings := &x.Command, &x.Command.Transaction, x.Req.Settings
	c.pool, c.start, c.MaxResponse = pool, now, maxResponse
	c.begun, c.poolSilence = true, pool.Config().Transport.Silence
	transaction.Request, transaction.Silence, transaction.Timeout = &c.Request, cmp.Or(c.poolSilence, settings.BodyTimeout), x.Timeout
	transaction.Task, transaction.Client, transaction.Memory = x.Task, x.Phases, x.Req.Memory
	if x.beginCall() {
		transaction.Unbounded, transaction.Silence = true, max(c.poolSilence, settings.StreamIdleTimeout)
	}
	if end := x.noteLogin(); end != Undecided {
		return nil, end
	}
	if transaction.Unbounded {
		x.Stream.Watch()
	}
	if x.Span != nil {
		transaction.Tracer = x.Span
	}
	if x.Observer != nil {
		x.Observer.Sending(x)
	}
	x.noteSent()
	return x.received(pool.Begin(transaction, now))
}

// Receive goes on with a Send that has returned Pending.
func (x *Exchange) Receive() (*wire.Response, Outcome) {
	return x.received(x.Command.Transaction.Resume())
}

func (x *Exchange) received(err error) (*wire.Response, Outcome) {
	c, transaction := &x.Command, &x.Command.Transaction
	if transport.IsPending(err) {
		return nil, Pending
	}
	if err != nil {
		end := x.sendFailed(err)
		if end == TimedOut && x.Detail == "" {
			x.Detail = x.timeoutDetail(err, c.pool.Config(), c.start)
		}
		return nil, end
	}
	c.open, x.overhead.responded = true, true
	x.limitResponse()
	if transaction.Response.Length > c.MaxResponse {
		return nil, ResponseTooLarge
	}
	return &transaction.Response, Relayed
}

// limitResponse sets how large and how slow the endpoint's response may be.
func (x *Exchange) limitResponse() {
	c, resp, settings := &x.Command, &x.Command.Transaction.Response, x.Req.Settings
	c.ClientSilence = settings.BodyTimeout
	endless, events := x.streamKind(resp)
	if endless {
		c.MaxResponse, c.Transaction.Silence = math.MaxInt64, max(c.poolSilence, settings.StreamIdleTimeout)
	}
	if events {
		x.Stream.WatchEvents()
	}
	if c.Transaction.Unbounded {
		c.ClientSilence = c.Transaction.Silence // not reading is how a gRPC client paces a stream
	}
}

// TimeIsOver reports whether a stream's deadline, or the drain, ends it.
func (x *Exchange) TimeIsOver() bool {
	x.Task.CheckDeadline()
	return x.Task.AbortedBy(task.Deadline|task.Drain) != nil
}

func (x *Exchange) sendFailed(err error) Outcome {
	if end := x.Stream.Refused(); end != Undecided {
		return x.Refuse(end, task.Revoked)
	}
	x.Cause = err
	mayHaveRun := x.Command.Transaction.MayHaveRun
	switch {
	case x.CallTimedOut() != Undecided:
		x.Cause = errGRPCTimeout
		return TimedOut
	case task.IsAbort(err):
		return Abandoned
	case errors.Is(err, wire.ErrUploadStalled):
		return x.Refuse(SlowRequest, wire.ErrUploadStalled)
	case errors.Is(err, wire.ErrUpload):
		return x.RefuseFault(x.body.upload.err)
	case errors.Is(err, transport.ErrNTLMOverHTTP2):
		return x.Refuse(NeedsHTTP1, transport.ErrNTLMOverHTTP2)
	case !mayHaveRun && errors.Is(err, transport.ErrRequestHead):
		return x.Refuse(HeadTooLarge, transport.ErrRequestHead)
	case !mayHaveRun && errors.Is(err, wire.ErrBusy):
		x.Detail = busyDetail(err)
		return Overloaded
	case !mayHaveRun:
		return Unreachable
	case errors.Is(err, wire.ErrTimeout):
		return TimedOut
	}
	return Broken
}

// Close ends the exchange with the endpoint, if there is one.
func (c *command) Close(endpointsFault bool) {
	if c.open {
		c.open = false
		c.Transaction.Finish(endpointsFault)
	}
}

func (c *command) Reset() {
	if c.begun {
		c.Transaction.Reset()
		c.begun, c.pool = false, nil
	}
}

// HoldFailed is for an error in a body that was being read into memory.
func (x *Exchange) HoldFailed(err error) Outcome {
	end := x.sendFailed(err)
	if errors.Is(err, wire.ErrTimeout) && end == TimedOut {
		x.Detail = x.silentResponseDetail()
	}
	x.Command.Close(end == Broken || end == TimedOut)
	return end
}

// BodyFailed returns the outcome for an error in a response's body, and whether the endpoint is at fault.
func (x *Exchange) BodyFailed(err error) (why Outcome, endpointsFault bool) {
	x.Cause = err
	switch {
	case errors.Is(err, wire.ErrUpload):
		return x.RefuseFault(x.body.upload.err), false
	case errors.Is(err, ErrResponseTooLarge):
		return x.Refuse(Broken, err), false
	case errors.Is(err, wire.ErrTimeout):
		x.Detail = x.silentResponseDetail()
		return TimedOut, true
	}
	return Broken, true
}

// ErrResponseTooLarge ends a body at its pool's limit.
var ErrResponseTooLarge = errors.New("the response is over payload_max_bytes")

// AsFromEndpoint has a response that gw has kept, of at most limit bytes, treated as that endpoint's.
func (x *Exchange) AsFromEndpoint(endpoint string, limit int64) {
	x.Command.begun, x.Command.Transaction.Endpoint = true, endpoint
	x.Command.MaxResponse, x.Command.ClientSilence = limit, x.Req.Settings.BodyTimeout
}
