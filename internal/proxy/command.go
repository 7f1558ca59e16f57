package proxy

import (
	"cmp"
	"errors"
	"math"
	"net/http"
	"time"

	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/transport"
	"github.com/gw/gw/internal/upstream/transport/h2client"
)

// command is a request on its way to an endpoint, and that endpoint's answer.
type command struct {
	request     wire.Request // as rewrite makes it
	transaction upstream.Transaction
	begun       bool // transaction needs its Reset
	open        bool // transaction needs its Finish
	stream      streamCaller

	failedOver bool // another pool of the split could not be reached

	// For respond.
	maxAnswer     int64
	clientSilence time.Duration
	poolSilence   time.Duration // transport.silence, or 0
}

// send sends x.command.request, and returns the head of the endpoint's answer.
func (x *exchange) send(pool *upstream.Pool, maxAnswer int64, now time.Time) (*wire.Response, outcome) {
	c, transaction, settings := &x.command, &x.command.transaction, x.req.Settings
	c.begun, c.poolSilence = true, pool.Config().Transport.Silence
	transaction.Request, transaction.Caller, transaction.Silence, transaction.Timeout = &c.request, &x.recheck, cmp.Or(c.poolSilence, settings.BodyTimeout), x.timeout
	transaction.GiveUp, transaction.Descriptors = x.runtime.ShutdownDeadline.Done(), x
	transaction.Memory = x.req.Memory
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
	x.recheck.streaming = transaction.Unbounded
	if x.span != nil {
		transaction.Tracer = x.span
	}
	x.noteSent()
	if err := pool.Forward(transaction, now); err != nil {
		end := x.sendFailed(err)
		if end == timedOut && x.detail == "" {
			x.detail = x.timeoutDetail(err, pool.Config(), now)
		}
		return nil, end
	}
	c.open, x.overhead.answered = true, true
	x.limitAnswer(maxAnswer)
	if transaction.Response.Length > c.maxAnswer {
		return nil, answerTooLarge
	}
	return &transaction.Response, answered
}

// limitAnswer sets how large and how slow the endpoint's answer may be.
func (x *exchange) limitAnswer(maxAnswer int64) {
	c, resp, settings := &x.command, &x.command.transaction.Response, x.req.Settings
	c.maxAnswer, c.clientSilence = maxAnswer, settings.BodyTimeout
	label, _ := resp.Fields.Get(wire.ContentType)
	events := wire.HasPrefixFold(label, "text/event-stream")
	if events || grpc.HasWebContentType(resp.Fields) || x.grpc && grpc.HasContentType(resp.Fields) {
		c.maxAnswer, c.transaction.Silence = math.MaxInt64, max(c.poolSilence, settings.StreamIdleTimeout)
	}
	if events && !x.grpc && resp.Length == wire.Unknown {
		x.watchDrain()
	}
	if c.transaction.Unbounded {
		c.clientSilence = c.transaction.Silence // not reading is how a gRPC client paces a stream
	}
	x.recheck.streaming = c.transaction.Unbounded || resp.Length == wire.Unknown
}

func (x *exchange) sendFailed(err error) outcome {
	if end := x.recheck.refused(); end != undecided {
		return x.refuse(end, errRevoked)
	}
	x.cause = err
	mayHaveRun := x.command.transaction.MayHaveRun
	switch {
	case x.command.stream.due():
		x.cause = errGRPCTimeout
		return x.refuse(timedOut, errGRPCTimeout)
	case errors.Is(err, wire.ErrGone):
		return abandoned
	case errors.Is(err, wire.ErrUploadStalled):
		return x.refuse(slowRequest, wire.ErrUploadStalled)
	case errors.Is(err, wire.ErrUpload):
		return x.refuseFault(x.body.upload.err)
	case errors.Is(err, transport.ErrNTLMOverHTTP2):
		return x.refuse(needsHTTP1, transport.ErrNTLMOverHTTP2)
	case !mayHaveRun && errors.Is(err, h2client.ErrRequestHead):
		return x.refuse(headTooLarge, h2client.ErrRequestHead)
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
		c.begun, c.stream = false, streamCaller{}
	}
	c.failedOver = false
}
