package exchange

import (
	"cmp"
	"errors"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// This file finds the one limit that ended a request, where several could have.

// detailText is what the client is told. It is empty unless gw refused or failed.
func (x *Exchange) detailText(end Outcome) []byte {
	start := len(x.Text)
	x.Text = append(x.Text, cmp.Or(x.Detail, end.Detail())...)
	if x.RefusedBy != "" && end != Panicked {
		x.Text = append(append(append(x.Text, " (filter: "...), x.RefusedBy...), ')')
	}
	return x.Since(start)
}

// ErrorText is the `error` of the log and the span: what the client was told,
// and then the cause that only an operator may see.
func (x *Exchange) ErrorText(end Outcome) []byte {
	start := len(x.Text)
	detail := x.detailText(end)
	if x.Cause != nil && x.Cause.Error() != x.Detail {
		if len(detail) > 0 {
			x.Text = append(x.Text, ": "...)
		}
		x.Text = append(x.Text, x.Cause.Error()...)
	}
	return x.Since(start)
}

// slowRequestDetail is for a request that did not arrive in time.
func (x *Exchange) slowRequestDetail() string {
	if x.Req.Fault != nil {
		return "the request's head did not arrive within header_timeout"
	}
	return "the request's body was silent for " + x.requestSilenceKey()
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

// timeoutDetail is for a command, begun at start, that got no response in time.
func (x *Exchange) timeoutDetail(err error, pool *config.Pool, start time.Time) string {
	transaction, limit := &x.Command.Transaction, pool.Transport.Call
	byClient := x.Timeout > 0 && (transaction.Unbounded || x.Timeout < limit)
	if byClient {
		limit = x.Timeout
	}
	early := transaction.Deadline.Before(start.Add(limit))
	var key string
	switch {
	case errors.Is(err, wire.ErrStalled):
		return "the endpoint took none of the body for " + x.silenceKey() + "; the command may have run"
	case byClient && !early:
		key = x.timeoutHeader()
	case transaction.Unbounded:
		key = "stream_idle_timeout"
	case early && pool.Retry.AttemptTimeout > 0:
		key = "attempt_timeout"
	default:
		key = "transport.call"
	}
	return "the endpoint did not respond within " + key + "; the command may have run"
}

// silentResponseDetail is for a response whose body stopped.
func (x *Exchange) silentResponseDetail() string {
	return "the endpoint's response was silent for " + x.silenceKey()
}

func (x *Exchange) silenceKey() string {
	if x.Command.Transaction.Silence == x.Command.poolSilence {
		return "transport.silence"
	}
	if transaction := &x.Command.Transaction; transaction.Unbounded || transaction.Silence != x.Req.Settings.BodyTimeout {
		return "stream_idle_timeout"
	}
	return "body_timeout"
}
