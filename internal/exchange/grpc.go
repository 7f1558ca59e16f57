package exchange

import (
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// This file has all that is different for a gRPC call. No other looks at Arrival.grpc.

var (
	grpcType    = ContentType.With([]byte("application/grpc"))
	grpcStatus  = wire.NewField("Grpc-Status", "")
	grpcMessage = wire.NewField("Grpc-Message", "")
)

// DetectGRPC notes whether the request is a call, and its grpc-timeout.
func (x *Exchange) DetectGRPC() {
	x.grpc = x.Req.Multiplexed() && grpc.HasContentType(x.Req.Fields)
	if x.grpc {
		x.ShortenTimeout(x.grpcTimeout())
	}
}

// grpcTimeout returns 0 if there is none.
func (x *Exchange) grpcTimeout() time.Duration {
	value, _ := x.Req.Fields.Get(wire.GRPCTimeout)
	return grpc.ParseTimeout(value)
}

// IsDuplex reports whether the request is a gRPC call or an upgrade, whose messages gw can neither hold nor encode.
func (x *Exchange) IsDuplex() bool { return x.grpc || len(x.Req.Upgrade) > 0 }

// MayCompress is false for gRPC, which compresses each message itself.
func (x *Exchange) MayCompress() bool { return !x.grpc }

// limitsEachMessage reports whether the limit on the body is for each gRPC message.
// A stream may run for days, so the default one is.
func (x *Exchange) limitsEachMessage() bool {
	return x.grpc && x.Req.Upload != nil && x.body.upload.byDefault
}

// beginCall holds a call to its grpc-timeout, whatever flows meanwhile. It reports whether the command is one of
// gRPC or gRPC-Web, where nothing tells a unary call from a stream whose first message is an hour away.
func (x *Exchange) beginCall() bool {
	if !x.grpc {
		return string(x.Command.Request.Method) == http.MethodPost && grpc.HasWebContentType(x.Command.Request.Fields)
	}
	if timeout := x.grpcTimeout(); timeout > 0 {
		x.Task.AbortAt(x.Req.Start.Add(timeout))
	}
	return true
}

// streamKind reports whether a response may flow without end, and whether it is an event stream that a drain ends.
func (x *Exchange) streamKind(resp *wire.Response) (endless, events bool) {
	label, _ := resp.Fields.Get(wire.ContentType)
	if wire.HasPrefixFold(label, "text/event-stream") {
		return true, !x.grpc && resp.Length == wire.Unknown
	}
	return grpc.HasWebContentType(resp.Fields) || x.grpc && grpc.HasContentType(resp.Fields), false
}

// CallTimedOut returns TimedOut if the request is a call whose time is over, and otherwise Undecided.
func (x *Exchange) CallTimedOut() Outcome {
	if !x.grpc || !x.TimeIsOver() {
		return Undecided
	}
	return x.Refuse(TimedOut, errGRPCTimeout)
}

// requestSilenceKey names the limit on a request's silent body.
func (x *Exchange) requestSilenceKey() string {
	if x.grpc {
		return "stream_idle_timeout"
	}
	return "body_timeout"
}

// statesLength reports whether a local response has a Content-Length. A call's status alone has none.
func (x *Exchange) statesLength(body []byte) bool { return !x.grpc || len(body) > 0 }

// grpcProblem returns the response that tells a call of an outcome, or nil for any other request.
func (x *Exchange) grpcProblem(fields wire.Fields, end Outcome) *wire.Response {
	if !x.grpc {
		return nil
	}
	return x.LocalResponse(http.StatusOK, x.appendGRPCStatus(append(fields, grpcType), end), nil)
}

// CutTrailers returns the trailers that tell a call why its response is cut, or nil for any other request.
func (x *Exchange) CutTrailers(why Outcome) wire.Fields {
	if !x.grpc {
		return nil
	}
	return x.appendGRPCStatus(x.LocalFields(), why)
}

func (x *Exchange) appendGRPCStatus(fields wire.Fields, end Outcome) wire.Fields {
	code, message := outcomes[end].grpc, x.detailText(end)
	if reset, ok := errors.AsType[h2.ResetError](x.Cause); ok && end == Broken {
		code, message = grpc.StatusOfReset(uint32(reset)), []byte("the endpoint reset the stream: "+h2.Code(reset).String())
	}
	fields = append(fields, grpcStatus.With(x.Number(int64(code))))
	start := len(x.Text)
	x.Text = append(x.Text, "gw: "...)
	for i, c := range message {
		if c < ' ' || c > '~' || c == '%' {
			x.Text = hex.AppendEncode(append(x.Text, '%'), message[i:i+1])
		} else {
			x.Text = append(x.Text, c)
		}
	}
	return append(fields, grpcMessage.With(x.Since(start)))
}

var errGRPCTimeout = errors.New("the call's grpc-timeout ran out")

// Understood returns a filter's verdict in a form that the client can read. A gRPC client reads no page, and follows no redirect to a sign-in.
func (x *Exchange) Understood(verdict filter.Verdict) filter.Verdict {
	r, status := &x.Filter, verdict.Status
	if !x.grpc || verdict.Kind != filter.Answered || status < http.StatusMultipleChoices {
		return verdict
	}
	r.Reply = slices.DeleteFunc(r.Reply, func(f wire.Field) bool {
		return !wire.EqualFold(f.Name, "www-authenticate") && !wire.EqualFold(f.Name, "set-cookie")
	})
	switch {
	case status < http.StatusBadRequest:
		status = http.StatusUnauthorized
	case status >= http.StatusInternalServerError:
		status = http.StatusServiceUnavailable
	}
	return filter.Refuse(status, http.StatusText(status))
}

// timeoutHeader names the header that gave x.Timeout.
func (x *Exchange) timeoutHeader() string {
	if x.grpc && x.grpcTimeout() == x.Timeout {
		return "grpc-timeout"
	}
	return "Gw-Timeout"
}
