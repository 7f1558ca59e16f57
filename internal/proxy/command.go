package proxy

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/transport"
)

var errGRPCTimeout = errors.New("the call's grpc-timeout ran out")

// command is a request on its way to an endpoint, and that endpoint's answer.
type command struct {
	request     wire.Request // as rewrite makes it
	transaction upstream.Transaction
	begun       bool // transaction needs its Reset
	open        bool // transaction needs its Finish
	pool        *upstream.Pool
	start       time.Time

	failedOver bool // another pool of the split could not be reached

	// For respond.
	maxAnswer     int64
	clientSilence time.Duration
	poolSilence   time.Duration // transport.silence, or 0
}

// send sends x.command.request, and returns the head of the endpoint's response.
// After pending, receive goes on with it.
func (x *exchange) send(pool *upstream.Pool, maxAnswer int64, now time.Time) (*wire.Response, outcome) {
	c, transaction, settings := &x.command, &x.command.transaction, x.req.Settings
	c.pool, c.start, c.maxAnswer = pool, now, maxAnswer
	c.begun, c.poolSilence = true, pool.Config().Transport.Silence
	transaction.Request, transaction.Silence, transaction.Timeout = &c.request, cmp.Or(c.poolSilence, settings.BodyTimeout), x.timeout
	transaction.Task, transaction.Client, transaction.Memory = x.task, x, x.req.Memory
	if x.grpc || string(c.request.Method) == http.MethodPost && grpc.HasWebContentType(c.request.Fields) {
		// Nothing tells a unary call from a stream whose first message is an hour away.
		transaction.Unbounded, transaction.Silence = true, max(c.poolSilence, settings.StreamIdleTimeout)
	}
	if x.grpc {
		x.watchDeadline()
	}
	if end := x.noteLogin(); end != undecided {
		return nil, end
	}
	if transaction.Unbounded {
		x.recheck.watch()
	}
	if x.span != nil {
		transaction.Tracer = x.span
	}
	x.noteSent()
	return x.received(pool.Begin(transaction, now))
}

func (x *exchange) receive() (*wire.Response, outcome) {
	return x.received(x.command.transaction.Resume())
}

func (x *exchange) received(err error) (*wire.Response, outcome) {
	c, transaction := &x.command, &x.command.transaction
	if transport.IsPending(err) {
		return nil, pending
	}
	if err != nil {
		end := x.sendFailed(err)
		if end == timedOut && x.detail == "" {
			x.detail = x.timeoutDetail(err, c.pool.Config(), c.start)
		}
		return nil, end
	}
	c.open, x.overhead.answered = true, true
	x.limitAnswer()
	if transaction.Response.Length > c.maxAnswer {
		return nil, answerTooLarge
	}
	return &transaction.Response, answered
}

// limitAnswer sets how large and how slow the endpoint's answer may be.
func (x *exchange) limitAnswer() {
	c, resp, settings := &x.command, &x.command.transaction.Response, x.req.Settings
	c.clientSilence = settings.BodyTimeout
	label, _ := resp.Fields.Get(wire.ContentType)
	events := wire.HasPrefixFold(label, "text/event-stream")
	if events || grpc.HasWebContentType(resp.Fields) || x.grpc && grpc.HasContentType(resp.Fields) {
		c.maxAnswer, c.transaction.Silence = math.MaxInt64, max(c.poolSilence, settings.StreamIdleTimeout)
	}
	if events && !x.grpc && resp.Length == wire.Unknown {
		x.recheck.watchEvents()
	}
	if c.transaction.Unbounded {
		c.clientSilence = c.transaction.Silence // not reading is how a gRPC client paces a stream
	}
}

// watchDeadline holds a gRPC call to its grpc-timeout, whatever flows meanwhile.
func (x *exchange) watchDeadline() {
	value, _ := x.req.Fields.Get(wire.GRPCTimeout)
	if timeout := grpc.ParseTimeout(value); timeout > 0 {
		x.task.AbortAt(x.req.Start.Add(timeout))
	}
}

// timeIsOver reports whether a stream's deadline, or the drain, ends it.
func (x *exchange) timeIsOver() bool {
	x.task.CheckDeadline()
	return x.task.AbortedBy(task.Deadline|task.Drain) != nil
}

// Interim implements transport.Client. What the route takes out of a response must not
// leave in a 103 before it.
func (x *exchange) Interim(resp *wire.Response) {
	if x.task == x.req.Task {
		resp.Fields = x.route.responseRules.strip(resp.Fields)
		x.req.Client.Interim(resp)
	}
}

func (x *exchange) sendFailed(err error) outcome {
	if end := x.recheck.refused(); end != undecided {
		return x.refuse(end, task.Revoked)
	}
	x.cause = err
	mayHaveRun := x.command.transaction.MayHaveRun
	switch {
	case x.grpc && x.timeIsOver():
		x.cause = errGRPCTimeout
		return x.refuse(timedOut, errGRPCTimeout)
	case task.IsAbort(err):
		return abandoned
	case errors.Is(err, wire.ErrUploadStalled):
		return x.refuse(slowRequest, wire.ErrUploadStalled)
	case errors.Is(err, wire.ErrUpload):
		return x.refuseFault(x.body.upload.err)
	case errors.Is(err, transport.ErrNTLMOverHTTP2):
		return x.refuse(needsHTTP1, transport.ErrNTLMOverHTTP2)
	case !mayHaveRun && errors.Is(err, transport.ErrRequestHead):
		return x.refuse(headTooLarge, transport.ErrRequestHead)
	case !mayHaveRun && errors.Is(err, wire.ErrBusy):
		x.detail = busyDetail(err)
		return overloaded
	case !mayHaveRun:
		return unreachable
	case errors.Is(err, wire.ErrTimeout):
		return timedOut
	}
	return broken
}

// close ends the exchange with the endpoint, if there is one.
func (c *command) close(endpointsFault bool) {
	if c.open {
		c.open = false
		c.transaction.Finish(endpointsFault)
	}
}

func (c *command) reset() {
	if c.begun {
		c.transaction.Reset()
		c.begun, c.pool = false, nil
	}
	c.failedOver = false
}
