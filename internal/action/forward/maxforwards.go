package forward

import (
	"net/http"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	maxForwards = wire.NewField("Max-Forwards", "")
	messageType = wire.NewField("Content-Type", "message/http")
)

// countForward acts on the Max-Forwards of OPTIONS and TRACE (RFC 9110, section
// 7.6.2): it takes one off, or at 0 returns gw's own response. A value that is no number passes as it is.
func countForward(x *exchange.Exchange) *wire.Response {
	req := x.Req
	if string(req.Method) != http.MethodOptions && string(req.Method) != http.MethodTrace {
		return nil
	}
	for i := range req.Fields {
		f := &req.Fields[i]
		if !wire.EqualFold(f.Name, maxForwards.Name) {
			continue
		}
		left, ok := wire.ParseLength(f.Value)
		if ok && left == 0 {
			return respondAsLastHop(x)
		}
		if ok {
			f.Value = x.Number(left - 1)
		}
	}
	return nil
}

func respondAsLastHop(x *exchange.Exchange) *wire.Response {
	fields := x.LocalFields()
	var body []byte
	if string(x.Req.Method) == http.MethodTrace {
		fields, body = append(fields, messageType), traceBody(x)
	}
	return x.LocalResponse(http.StatusOK, fields, body)
}

// traceBody returns the request as TRACE shows it (RFC 9110, section 9.3.8). It
// keeps only the fields that tell its way: any other may hold a secret, the
// client's or that of a proxy in front.
func traceBody(x *exchange.Exchange) []byte {
	req := x.Req
	start := len(x.Text)
	x.Text = append(append(x.Text, "TRACE "...), req.Target...)
	x.Text = append(append(x.Text, " HTTP/"...), req.Version...)
	x.Text = append(append(x.Text, "\r\nHost: "...), req.Host...)
	for _, f := range req.Fields {
		if f.Kind == wire.Via || wire.EqualFold(f.Name, maxForwards.Name) {
			x.Text = append(append(x.Text, "\r\n"...), f.Name...)
			x.Text = append(append(x.Text, ": "...), f.Value...)
		}
	}
	x.Text = append(x.Text, "\r\n\r\n"...)
	return x.Since(start)
}
