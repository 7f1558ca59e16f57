package exchange

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/signal/intake"
)

// Fields of gw's error responses.
var (
	problemType    = ContentType.With([]byte("application/problem+json"))
	RequestIDField = wire.NewField("X-Request-Id", "")
	htmlType       = ContentType.With([]byte("text/html; charset=utf-8"))
	VaryAccept     = wire.NewField("Vary", "Accept")
	proxyStatus    = wire.NewField("Proxy-Status", "")
	retryAfter     = wire.NewField("Retry-After", "")
	allowPost      = wire.NewField("Allow", "POST")
	acceptGzip     = wire.NewField("Accept-Encoding", "gzip")
)

// Refuse shows the client why. err must hold nothing secret.
func (x *Exchange) Refuse(end Outcome, err error) Outcome {
	x.Detail = err.Error()
	return end
}

// RefuseFault refuses a request whose head or body could not be read.
func (x *Exchange) RefuseFault(err error) Outcome {
	end := x.Refuse(faultOutcome(err), err)
	if end == SlowRequest && !errors.Is(err, server.ErrEvicted) {
		x.Detail = x.slowRequestDetail()
	}
	return end
}

func faultOutcome(err error) Outcome {
	switch {
	case errors.Is(err, server.ErrSlow):
		return SlowRequest
	case errors.Is(err, budget.ErrNoRoom):
		return Overloaded
	case errors.Is(err, wire.ErrHeadSize), errors.Is(err, wire.ErrHeadLines):
		return HeadTooLarge
	case errors.Is(err, wire.ErrTargetSize):
		return TargetTooLong
	case errors.Is(err, wire.ErrVersion):
		return BadVersion
	case errors.Is(err, http1.ErrUnknownCoding):
		return UnknownCoding
	case errors.Is(err, errBodyTooLarge), errors.Is(err, errPayloadTooLarge):
		return BodyTooLarge
	case errors.Is(err, ErrPanicked):
		return Panicked
	}
	return Malformed
}

// Problem returns the error response of an outcome (RFC 9457), or its gRPC
// status. extra are a filter's fields for it.
func (x *Exchange) Problem(end Outcome, status int, extra wire.Fields) *wire.Response {
	x.CountedStatus = status // a gRPC client gets 200, but metrics show the failure
	start := len(x.Text)
	x.Text = append(append(x.Text, "gw; error="...), outcomes[end].proxyError...)
	fields := append(x.LocalFields(), proxyStatus.With(x.Since(start)))
	fields = append(fields, RequestIDField.With(x.ID()))
	fields = append(fields, extra...)
	switch {
	case end == WrongMethod && len(extra) == 0:
		fields = append(fields, allowPost)
	case end == BadEncoding:
		fields = append(fields, acceptGzip) // RFC 9110, section 12.5.3
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable:
		seconds := max((x.RetryAfter+time.Second-1)/time.Second, 1)
		fields = append(fields, retryAfter.With(x.Number(int64(seconds))))
	}
	if resp := x.grpcProblem(fields, end); resp != nil {
		return resp
	}
	if page := x.ErrorPages[status]; page != nil {
		fields = append(fields, VaryAccept)
		if AcceptsHTML(x.Req.Fields) {
			return x.LocalResponse(status, append(fields, htmlType), page)
		}
	}
	detail := x.detailText(end)
	start = len(x.Text)
	x.Text = append(append(x.Text, `{"title":"`...), http.StatusText(status)...)
	x.Text = strconv.AppendInt(append(x.Text, `","status":`...), int64(status), 10)
	x.Text = append(append(x.Text, `,"outcome":"`...), end.String()...)
	x.Text = intake.AppendEscaped(append(x.Text, `","detail":"`...), detail)
	x.Text = append(x.Text, "\"}\n"...)
	return x.LocalResponse(status, append(fields, problemType), x.Since(start))
}

// AcceptsHTML reports whether a browser is asking for a page. Programs send */*, which does not count.
func AcceptsHTML(request wire.Fields) bool {
	weight, _ := request.Weight("accept", "text/html")
	return weight > 0
}
