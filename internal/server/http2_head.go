package server

import (
	"bytes"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
)

// lineOverhead is what a field counts against max_header_bytes beyond its name and
// value. It is that of an HTTP/1.1 line, so that both versions take the same heads.
const lineOverhead = len(": \r\n")

// keptOfRefused is how much of a refused request's method, host and target stays for the log.
const keptOfRefused = 1 << 10

// parse fills req from the decoded head. A violation makes the request malformed
// (RFC 9113, section 8.1.1). What only gw refuses is req.Fault, and gets an answer.
func (r *http2Request) parse() *h2.Violation {
	head, req := &r.head, &r.req
	scheme, regular, v := takePseudo(req, head.Fields)
	limit := r.conn.server.Settings().MaxHeaderBytes
	size := head.Size - len(head.Fields)*(h2.FieldOverhead-lineOverhead)
	if head.Flaw != nil {
		return head.Flaw
	}
	if v != nil {
		return v
	}
	r.length = wire.Unknown
	connect := string(req.Method) == "CONNECT"
	switch {
	case len(req.Target) > limit:
		req.Fault = ErrTargetSize
	case head.TooLarge || size > limit:
		req.Fault = ErrHeadSize
	case len(regular) > http1.MaxFields:
		req.Fault = ErrHeadLines
	case connect:
		req.Fault = errConnect
	case len(req.Method) == 0 || len(scheme) == 0 || len(req.Target) == 0:
		return h2.ErrPseudo
	default:
		if v := r.takeFields(regular); v != nil {
			return v
		}
		if req.Fault == nil {
			req.Fault = checkPseudo(req, scheme)
		}
	}
	if req.Fault != nil && head.Size > buffer.ReadSize {
		r.dropHead()
	}
	return nil
}

// dropHead keeps of a refused head only what the log shows. A few bytes of HPACK
// can unpack to a large one, and its response may wait long for a window.
func (r *http2Request) dropHead() {
	req := &r.req
	for _, part := range [...]*[]byte{&req.Method, &req.Host, &req.Target} {
		*part = bytes.Clone((*part)[:min(len(*part), keptOfRefused)])
	}
	req.Fields, r.head = nil, h2.Block{}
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
		return errHead
	case !wire.EqualFold(scheme, "https") && !wire.EqualFold(scheme, "http"),
		req.Target[0] != '/' && (string(req.Target) != "*" || string(req.Method) != "OPTIONS"),
		bytes.IndexByte(req.Target, ' ') >= 0, bytes.IndexByte(req.Target, '\t') >= 0:
		return errTarget
	case !wire.PlainHost(req.Host):
		return errHost
	}
	return nil
}

// takeFields leaves the end-to-end fields in req, and acts on the others.
func (r *http2Request) takeFields(regular wire.Fields) *h2.Violation {
	req, kept := &r.req, r.head.Fields[:0]
	hosts, cookies, announcesTrailers := 0, 0, false
	for i := range regular {
		f := &regular[i]
		f.Value = wire.Trim(f.Value)
		switch f.Kind {
		case wire.Other:
			if h2.IsPseudo(f.Name) {
				return h2.ErrPseudo
			}
		case wire.Connection, wire.KeepAlive, wire.ProxyConnection, wire.TransferEncoding, wire.Upgrade:
			return h2.ErrHopByHop // RFC 9113, section 8.2.2
		case wire.HTTP2Settings:
			continue
		case wire.TE:
			if !wire.EqualFold(f.Value, "trailers") {
				return h2.ErrHopByHop
			}
			req.WantsTrailers = true
			continue
		case wire.Host:
			if hosts++; hosts > 1 {
				req.Fault = errHost
			} else if len(req.Host) == 0 {
				req.Host = f.Value
			}
			continue
		case wire.ContentLength:
			n, ok := wire.ParseLength(f.Value)
			if !ok || r.length != wire.Unknown && n != r.length {
				return h2.ErrContentLength
			}
			if n == r.length {
				continue
			}
			r.length = n
		case wire.Expect:
			if wire.EqualFold(f.Value, "100-continue") {
				r.continueDue = true
				continue
			}
		case wire.Cookie:
			cookies++
		case wire.Trailer:
			announcesTrailers = true
		}
		kept = append(kept, *f)
	}
	if r.clientEnded && r.length > 0 {
		return h2.ErrLength
	}
	r.head.Fields = kept
	if cookies > 1 {
		r.head.JoinCookies()
	}
	req.Fields, req.Length = r.head.Fields, r.length
	if announcesTrailers && !r.clientEnded {
		// Only chunks carry trailers over HTTP/1.1.
		req.Fields, req.Length = req.Fields.Without(wire.ContentLength), wire.Unknown
	}
	return nil
}

// onTrailers takes the block just decoded into r.trailers.
func (r *http2Request) onTrailers(endsStream bool) *h2.Violation {
	block := &r.trailers
	size := block.Size - len(block.Fields)*(h2.FieldOverhead-lineOverhead)
	switch {
	case !endsStream:
		return h2.ErrOrder
	case block.Flaw != nil:
		return block.Flaw
	case block.TooLarge || size > r.conn.server.Settings().MaxHeaderBytes || len(block.Fields) > http1.MaxFields:
		return errTrailerSize
	case block.Size > buffer.ReadSize && !r.memory.TryTake(budget.Requests, headCopies*block.Size):
		return errNoHeadMemory
	}
	kept := block.Fields[:0]
	for _, f := range block.Fields {
		if h2.IsPseudo(f.Name) {
			return h2.ErrPseudo
		}
		if f.Kind.FitsTrailer() {
			kept = append(kept, f.With(wire.Trim(f.Value)))
		}
	}
	block.Fields = kept
	return r.onEnd()
}
