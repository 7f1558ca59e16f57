package proxy

import (
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/signal/intake"
)

var (
	problemType = contentType.With([]byte("application/problem+json"))
	grpcType    = contentType.With([]byte("application/grpc"))
	proxyStatus = wire.NewField("Proxy-Status", "")
	retryAfter  = wire.NewField("Retry-After", "")
	allowPost   = wire.NewField("Allow", "POST")
	acceptGzip  = wire.NewField("Accept-Encoding", "gzip")
	grpcStatus  = wire.NewField("Grpc-Status", "")
	grpcMessage = wire.NewField("Grpc-Message", "")
)

// refuse shows the client why. err must hold nothing secret.
func (x *exchange) refuse(end outcome, err error) outcome {
	x.detail = err.Error()
	return end
}

// refuseFault refuses a request whose head or body could not be read.
func (x *exchange) refuseFault(err error) outcome {
	end := x.refuse(faultOutcome(err), err)
	if end == slowRequest && !errors.Is(err, server.ErrEvicted) {
		x.detail = x.slowRequestDetail()
	}
	return end
}

func faultOutcome(err error) outcome {
	switch {
	case errors.Is(err, server.ErrSlow):
		return slowRequest
	case errors.Is(err, budget.ErrNoRoom):
		return overloaded
	case errors.Is(err, wire.ErrHeadSize), errors.Is(err, wire.ErrHeadLines):
		return headTooLarge
	case errors.Is(err, wire.ErrTargetSize):
		return targetTooLong
	case errors.Is(err, wire.ErrVersion):
		return badVersion
	case errors.Is(err, http1.ErrUnknownCoding):
		return unknownCoding
	case errors.Is(err, errBodyTooLarge), errors.Is(err, errPayloadTooLarge):
		return bodyTooLarge
	case errors.Is(err, errPanicked):
		return panicked
	}
	return malformed
}

// problem returns the error response of an outcome (RFC 9457), or its gRPC
// status. extra are a filter's fields for it.
func (x *exchange) problem(end outcome, status int, extra wire.Fields) *wire.Response {
	x.countedStatus = status // a gRPC client gets 200, but metrics show the failure
	start := len(x.text)
	x.text = append(append(x.text, "gw; error="...), outcomes[end].proxyError...)
	fields := append(x.localFields(), proxyStatus.With(x.since(start)))
	fields = append(fields, requestID.With(x.id()))
	fields = append(fields, extra...)
	switch {
	case end == wrongMethod && len(extra) == 0:
		fields = append(fields, allowPost)
	case end == badEncoding:
		fields = append(fields, acceptGzip) // RFC 9110, section 12.5.3
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		seconds := max((x.retryAfter+time.Second-1)/time.Second, 1)
		fields = append(fields, retryAfter.With(x.number(int64(seconds))))
	}
	if x.grpc {
		return x.localResponse(http.StatusOK, x.appendGRPCStatus(append(fields, grpcType), end), nil)
	}
	if x.route != nil && x.route.errorPages[status] != nil {
		fields = append(fields, varyAccept)
		if acceptsHTML(x.req.Fields) {
			return x.localResponse(status, append(fields, htmlType), x.route.errorPages[status])
		}
	}
	detail := x.detailText(end)
	start = len(x.text)
	x.text = append(append(x.text, `{"title":"`...), http.StatusText(status)...)
	x.text = strconv.AppendInt(append(x.text, `","status":`...), int64(status), 10)
	x.text = append(append(x.text, `,"outcome":"`...), outcomes[end].label...)
	x.text = intake.AppendEscaped(append(x.text, `","detail":"`...), detail)
	x.text = append(x.text, "\"}\n"...)
	return x.localResponse(status, append(fields, problemType), x.since(start))
}

func (x *exchange) appendGRPCStatus(fields wire.Fields, end outcome) wire.Fields {
	code, message := outcomes[end].grpc, x.detailText(end)
	if reset, ok := errors.AsType[h2.ResetError](x.cause); ok && end == broken {
		code, message = grpc.StatusOfReset(uint32(reset)), []byte("the endpoint reset the stream: "+h2.Code(reset).String())
	}
	fields = append(fields, grpcStatus.With(x.number(int64(code))))
	start := len(x.text)
	x.text = append(x.text, "gw: "...)
	for i, c := range message {
		if c < ' ' || c > '~' || c == '%' {
			x.text = hex.AppendEncode(append(x.text, '%'), message[i:i+1])
		} else {
			x.text = append(x.text, c)
		}
	}
	return append(fields, grpcMessage.With(x.since(start)))
}
