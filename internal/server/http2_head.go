package server

import (
	"bytes"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

// keptOfRefused is how much of a refused request's method, host and target stays for the log.
const keptOfRefused = 1 << 10

// declaredBody is what the head of an HTTP/2 or HTTP/3 request says of its body.
type declaredBody struct {
	length      int64 // or wire.Unknown
	continueDue bool
}

// fitsOneBody reports whether an upload that has ended can be given as a whole body.
// One of no stated length cannot, or the endpoint would be told a length.
func fitsOneBody(req *Request, received int64, trailers wire.Fields) bool {
	return len(trailers) == 0 && (req.Length != wire.Unknown || received == 0)
}

// OnHead implements h2.Owner.
func (r *http2Request) OnHead(endsStream bool) *h2.Violation {
	if v := r.parse(&r.req, &r.Stream.Head, r.conn.server.Settings().MaxHeaderBytes, endsStream); v != nil {
		return v
	}
	if r.req.Fault != nil && r.Stream.Head.Size > buffer.ReadSize {
		dropHead(&r.req, &r.Stream.Head)
	}
	if !r.count() {
		return errNoMemory
	}
	r.Begin(r.length)
	return nil
}

// parse fills req from the decoded head. A violation makes the request malformed
// (RFC 9113, section 8.1.1). What only gw refuses is req.Fault, and gets a response.
func (d *declaredBody) parse(req *Request, head *h2.Block, limit int, endsStream bool) *h2.Violation {
	d.length = wire.Unknown
	scheme, regular, v := takePseudo(req, head.Fields)
	if v != nil {
		return v
	}
	connect := string(req.Method) == "CONNECT"
	switch {
	case len(req.Target) > limit:
		req.Fault = wire.ErrTargetSize
	case head.TooLarge || head.TextSize() > limit:
		req.Fault = wire.ErrHeadSize
	case len(regular) > wire.MaxFields:
		req.Fault = wire.ErrHeadLines
	case connect:
		req.Fault = wire.ErrConnect
	case len(req.Method) == 0 || len(scheme) == 0 || len(req.Target) == 0:
		return h2.ErrPseudo
	default:
		if v := d.takeFields(req, head, regular, endsStream); v != nil {
			return v
		}
		if req.Fault == nil {
			req.Fault = checkPseudo(req, scheme)
		}
	}
	return nil
}

// dropHead keeps of a refused head only what the log shows. A few bytes of HPACK
// can unpack to a large one, and its response may wait long for a window.
func dropHead(req *Request, head *h2.Block) {
	for _, part := range [...]*[]byte{&req.Method, &req.Host, &req.Target} {
		*part = bytes.Clone((*part)[:min(len(*part), keptOfRefused)])
	}
	req.Fields, *head = nil, h2.Block{}
}

// takePseudo takes the pseudo-headers off the front (RFC 9113, section 8.3.1).
func takePseudo(req *Request, fields wire.Fields) (scheme []byte, regular wire.Fields, v *h2.Violation) {
	for ; len(fields) > 0 && h2.IsPseudo(fields[0].Name); fields = fields[1:] {
		var value *[]byte
		switch string(fields[0].Name) {
		case ":method":
			value = &req.Method
		case ":scheme":
			value = &scheme
		case ":authority":
			value = &req.Host
		case ":path":
			value = &req.Target
		}
		if value == nil || *value != nil {
			return nil, nil, h2.ErrPseudo
		}
		*value = fields[0].Value
	}
	return scheme, fields, nil
}

func checkPseudo(req *Request, scheme []byte) error {
	switch {
	case !wire.ValidName(req.Method):
		return wire.ErrHead
	case !wire.EqualFold(scheme, "https") && !wire.EqualFold(scheme, "http"),
		req.Target[0] != '/' && (string(req.Target) != "*" || string(req.Method) != "OPTIONS"),
		bytes.IndexByte(req.Target, ' ') >= 0, bytes.IndexByte(req.Target, '\t') >= 0:
		return wire.ErrTarget
	case !wire.PlainHost(req.Host):
		return wire.ErrHost
	}
	return nil
}

// takeFields leaves the end-to-end fields in req, and acts on the others.
func (d *declaredBody) takeFields(req *Request, head *h2.Block, regular wire.Fields, endsStream bool) *h2.Violation {
	kept := head.Fields[:0]
	hosts, cookies, announcesTrailers := 0, 0, false
	for i := range regular {
		f := &regular[i]
		f.Value = wire.Trim(f.Value)
		switch f.Kind {
		case wire.HTTP2Settings:
			continue
		case wire.TE:
			if !wire.EqualFold(f.Value, "trailers") {
				return h2.ErrHopByHop
			}
			req.WantsTrailers = true
			continue
		case wire.Host:
			hosts++
			if hosts > 1 {
				req.Fault = wire.ErrHost
			} else if len(req.Host) == 0 {
				req.Host = f.Value
			}
			continue
		case wire.Expect:
			if wire.EqualFold(f.Value, "100-continue") {
				d.continueDue = true
				continue
			}
		case wire.Cookie:
			cookies++
		case wire.Trailer:
			announcesTrailers = true
		}
		keep, v := h2.CheckField(f, &d.length)
		if v != nil {
			return v
		}
		if keep {
			kept = append(kept, *f)
		}
	}
	head.Fields = kept
	if cookies > 1 {
		head.JoinCookies()
	}
	req.Fields, req.Length = head.Fields, d.length
	if announcesTrailers && !endsStream {
		// Only chunks carry trailers over HTTP/1.1.
		req.Fields, req.Length = req.Fields.Without(wire.ContentLength), wire.Unknown
	}
	return nil
}

// count takes what the request costs, and reports whether it may start. The connection
// cannot wait for room. Its only request can, if its head is small; the client of
// any other is told that it may try again.
func (r *http2Request) count() bool {
	h, size := r.conn, r.Stream.Head.Size
	cost := requestCost(size)
	if r.memory.TryTake(budget.Requests, cost) {
		return true
	}
	if len(h.running) == 0 && len(h.queued) == 1 && size <= buffer.ReadSize {
		r.unpaid = cost
		return true
	}
	h.server.Gate.Budget.CountRefusal(budget.Requests)
	h.server.Gate.Budget.MakeRoom(budget.Requests, cost)
	return false
}
