package proxy

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
)

// This file finds the one limit that ended a request, where several could have.

// detailText is what the client is told. It is empty unless gw refused or failed.
func (x *exchange) detailText(end outcome) []byte {
	start := len(x.text)
	x.text = append(x.text, cmp.Or(x.detail, outcomes[end].detail)...)
	if x.refusedBy != "" && end != panicked {
		x.text = append(append(append(x.text, " (filter: "...), x.refusedBy...), ')')
	}
	return x.since(start)
}

// pageDetail is what the status page shows of detailText. It leaves out the texts
// that may quote the client: an embedder's, and those on the content of signals.
func (x *exchange) pageDetail(end outcome) string {
	switch {
	case x.refusedBy != "" && x.runtime.Filters[x.refusedBy] != nil:
		return ""
	case x.refusedBy == "" && x.route != nil && x.route.cfg.Signal != nil &&
		(x.status == http.StatusBadRequest || x.status == http.StatusUnprocessableEntity):
		return outcomes[end].detail
	}
	return cmp.Or(x.detail, outcomes[end].detail)
}

// errorText is the `error` of the log and the span: what the client was told,
// and then the cause that only an operator may see.
func (x *exchange) errorText(end outcome) []byte {
	start := len(x.text)
	detail := x.detailText(end)
	if x.cause != nil && x.cause.Error() != x.detail {
		if len(detail) > 0 {
			x.text = append(x.text, ": "...)
		}
		x.text = append(x.text, x.cause.Error()...)
	}
	return x.since(start)
}

// slowRequestDetail is for a request that did not arrive in time.
func (x *exchange) slowRequestDetail() string {
	if x.req.Fault != nil {
		return "the request's head did not arrive within header_timeout"
	}
	if x.grpc {
		return "the request's body was silent for stream_idle_timeout"
	}
	return "the request's body was silent for body_timeout"
}

// busyDetail is for a wire.ErrBusy.
func busyDetail(err error) string {
	switch {
	case errors.Is(err, wire.ErrShed):
		return "the endpoint is overloaded, and none of its pool_size connections came free in time; nothing was sent"
	case errors.Is(err, wire.ErrNoDescriptor):
		return "the gateway is short of file descriptors; nothing was sent"
	case errors.Is(err, wire.ErrPinsBusy):
		return "logins hold half of pool_size; nothing was sent"
	}
	return "pool_waiters commands already wait for a connection; nothing was sent"
}

// timeoutDetail is for a command, begun at start, that got no answer in time.
func (x *exchange) timeoutDetail(err error, pool *config.Pool, start time.Time) string {
	transaction, limit := &x.command.transaction, pool.Transport.Call
	callers := x.timeout > 0 && (transaction.Unbounded || x.timeout < limit)
	if callers {
		limit = x.timeout
	}
	early := transaction.Deadline.Before(start.Add(limit))
	var key string
	switch {
	case errors.Is(err, wire.ErrStalled):
		return "the endpoint took none of the body for " + x.silenceKey() + "; the command may have run"
	case callers && !early:
		key = x.timeoutHeader()
	case transaction.Unbounded:
		key = "stream_idle_timeout"
	case early && pool.Retry.AttemptTimeout > 0:
		key = "attempt_timeout"
	default:
		key = "transport.call"
	}
	return "the endpoint did not answer within " + key + "; the command may have run"
}

// silentAnswerDetail is for an answer whose body stopped.
func (x *exchange) silentAnswerDetail() string {
	return "the endpoint's answer was silent for " + x.silenceKey()
}

func (x *exchange) silenceKey() string {
	if x.command.transaction.Silence == x.command.poolSilence {
		return "transport.silence"
	}
	if transaction := &x.command.transaction; transaction.Unbounded || transaction.Silence != x.req.Settings.BodyTimeout {
		return "stream_idle_timeout"
	}
	return "body_timeout"
}

// timeoutHeader names the header that gave x.timeout.
func (x *exchange) timeoutHeader() string {
	if text, ok := x.req.Fields.Get(wire.GRPCTimeout); ok && x.grpc && grpc.ParseTimeout(text) == x.timeout {
		return "grpc-timeout"
	}
	return "Gw-Timeout"
}
