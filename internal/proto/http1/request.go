package http1

import (
	"bufio"
	"bytes"
	"errors"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/internal/proto/wire"
)

// fasthttp's own errors quote the request, so clients and logs get these.
var (
	errAmbiguous = errors.New("both Content-Length and Transfer-Encoding")
	errURLHost   = errors.New("the target is a URL with no host, or an invalid one")
)

// Preface is the part of HTTP/2's opening that looks like a head.
const Preface = "PRI * HTTP/2.0\r\n\r\n"

// RequestReader is the state of a connection from a client. Its owner fills the
// Reader whenever Head or Body needs more.
type RequestReader struct {
	Reader
	Body Body
}

// Head returns the next head if it is whole. It stays in the Reader.
func (r *RequestReader) Head(limit int) ([]byte, error) {
	for {
		head, buffered := r.Block(), r.Buffered()
		switch {
		case head != nil && len(head) <= len("\r\n"):
			r.Discard(len(head)) // RFC 9112, section 2.2: some clients end a body with a spare CRLF
		case len(buffered) > 0 && !wire.ValidName(buffered[:1]) && string(buffered) != "\r":
			return nil, wire.ErrHead // no method starts so; TLS on a plain port does
		case len(head) > limit, head == nil && len(buffered) > limit:
			if bytes.IndexByte(buffered[:limit], '\n') < 0 {
				return nil, wire.ErrTargetSize // RFC 9112, section 3
			}
			return nil, wire.ErrHeadSize
		default:
			return head, nil
		}
	}
}

// Terms are what a request's head says of its connection.
type Terms struct {
	Hop
	Old     bool // it is HTTP/1.0
	Expects bool // 100 Continue
}

// ParseRequest fills req, which then borrows from head, all but its body. Terms.Close says that no request follows.
func ParseRequest(req *wire.Request, head []byte) (terms Terms, err error) {
	terms.Old, err = judge(req, head)
	if err != nil {
		return terms, err
	}
	req.Fields, err = findFields(req.Fields[:0], head[bytes.IndexByte(head, '\n')+1:])
	if err != nil {
		return terms, err
	}
	fields, hop, err := TakeHop(req.Fields)
	if err != nil {
		return terms, err
	}
	if hop.Chunked && (hop.Length != wire.Unknown || terms.Old) {
		return terms, errAmbiguous // RFC 9112, section 6.1
	}
	req.Fields, req.WantsTrailers, req.Length = fields, hop.WantsTrailers, max(hop.Length, 0)
	if hop.Chunked {
		req.Length = wire.Unknown
	}
	// An offer of h2c is gw's to decline; passed on, it would open a tunnel around every route.
	if len(hop.Upgrade) > 0 && !terms.Old && !offersHTTP(hop.Upgrade) {
		req.Upgrade = hop.Upgrade
	}
	if expect, ok := req.Fields.Get(wire.Expect); ok && wire.EqualFold(expect, "100-continue") {
		req.Fields, terms.Expects = req.Fields.Without(wire.Expect), !terms.Old
	}
	terms.Hop = hop
	terms.Close = hop.Close || terms.Old && !hop.KeepAlive
	return terms, locate(req)
}

func offersHTTP(protocols []byte) bool {
	for len(protocols) > 0 {
		var p []byte
		p, protocols = wire.CutItem(protocols)
		if wire.HasPrefixFold(p, "h2") || wire.HasPrefixFold(p, "HTTP/") || wire.HasPrefixFold(p, "TLS/") {
			return true
		}
	}
	return false
}

// headParser is fasthttp's. No request keeps one, so a few serve all and stay in the cache.
type headParser struct {
	header fasthttp.RequestHeader
	source bytes.Reader
	reader *bufio.Reader
}

var headParsers = sync.Pool{New: func() any { return new(headParser) }}

// judge has fasthttp read a head, and sets the method and the target.
func judge(req *wire.Request, head []byte) (old bool, err error) {
	p := headParsers.Get().(*headParser)
	defer headParsers.Put(p)
	p.source.Reset(head)
	if p.reader == nil || p.reader.Size() < len(head) {
		p.reader = bufio.NewReaderSize(nil, 2*len(head))
	}
	p.reader.Reset(&p.source)
	_, _ = p.reader.Peek(len(head)) // cannot fail, and spares fasthttp a second pass
	// fasthttp would otherwise refuse what a proxy must pass on. Its normalizing
	// stays on, or it finds Host in that one spelling.
	p.header.DisableSpecialHeader()
	if p.header.Read(p.reader) != nil || head[bytes.IndexByte(head, '\n')-1] != '\r' {
		return false, wire.ErrHead
	}
	method, target, protocol := p.header.Method(), p.header.RequestURI(), p.header.Protocol()
	if !bytes.HasPrefix(head[len(method)+1:], target) {
		return false, wire.ErrHead
	}
	req.Method, req.Target = head[:len(method):len(method)], head[len(method)+1:][:len(target):len(target)]
	switch {
	case !bytes.HasPrefix(protocol, []byte("HTTP/1.")):
		return false, wire.ErrVersion
	case string(method) == "CONNECT":
		return false, wire.ErrConnect // after a 2xx the endpoint would take a pooled connection for a tunnel
	}
	return string(protocol) == "HTTP/1.0", nil
}

// Framing returns how a response to a request with these terms is framed. It may
// take Content-Length out of resp. Hop.Close is set if only a close can end the body.
func (t *Terms) Framing(resp *wire.Response, headOnly bool) Hop {
	hop := Hop{Length: resp.Length, Upgrade: resp.Upgrade, KeepAlive: t.Old}
	switch {
	case headOnly || wire.Bodiless(resp.Status):
		hop.Length = wire.Unknown
	case t.Old:
		hop.Close = resp.Length == wire.Unknown
	case resp.Length == wire.Unknown:
		hop.Chunked = true
	case resp.Length > 0 && resp.Fields.Has(wire.Trailer):
		// HTTP/2 allows a length and trailers together; here only chunks carry trailers.
		resp.Fields, hop.Chunked = resp.Fields.Without(wire.ContentLength), true
	}
	return hop
}

// findFields appends the fields of a block that fasthttp has accepted, in their
// order and spelling. fasthttp has judged each byte of the names and values, but
// lets folds, bare LFs and spaces in names pass.
func findFields(dst wire.Fields, block []byte) (wire.Fields, error) {
	for len(block) > len("\r\n") {
		colon := 0
		for block[colon] != ':' {
			if block[colon] <= ' ' {
				return dst, errFieldName
			}
			colon++
		}
		end := colon + bytes.IndexByte(block[colon:], '\n')
		if block[end-1] != '\r' {
			return dst, errLineEnd
		}
		if len(dst) == wire.MaxFields {
			return dst, wire.ErrHeadLines
		}
		name := block[:colon]
		dst = append(dst, wire.Field{Name: name, Value: wire.Trim(block[colon+1 : end-1]), Kind: wire.KindOf(name)})
		block = block[end+1:]
	}
	return dst, nil
}

// locate moves Host out of the fields and leaves Target a path.
func locate(req *wire.Request) error {
	hosts, kept := 0, req.Fields[:0]
	for _, f := range req.Fields {
		if f.Kind == wire.Host {
			req.Host = f.Value
			hosts++
		} else {
			kept = append(kept, f)
		}
	}
	req.Fields = kept
	if hosts > 1 || !wire.PlainHost(req.Host) {
		return wire.ErrHost
	}
	switch {
	case req.Target[0] == '/':
		return nil
	case string(req.Target) != "*":
		return splitURL(req)
	case string(req.Method) != "OPTIONS":
		return wire.ErrTarget // RFC 9112, section 3.2.4
	}
	return nil
}

// splitURL takes an absolute target apart. Its host wins over Host (RFC 9112, section 3.2.2).
func splitURL(req *wire.Request) error {
	scheme, rest, _ := bytes.Cut(req.Target, []byte("://"))
	if !wire.EqualFold(scheme, "http") && !wire.EqualFold(scheme, "https") {
		return wire.ErrTarget
	}
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	host, path := rest[:end], rest[end:]
	if len(host) == 0 || host[0] == ':' || !wire.PlainHost(host) {
		return errURLHost // RFC 9110, section 4.2.1
	}
	switch {
	case len(path) == 0 && string(req.Method) == "OPTIONS":
		path = []byte("*") // RFC 9112, section 3.2.4
	case len(path) == 0 || path[0] != '/':
		path = append([]byte("/"), path...)
	}
	req.Host, req.Target = host, path
	return nil
}
