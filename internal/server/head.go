package server

import (
	"bufio"
	"bytes"
	"errors"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/sock"
	"github.com/gw/gw/internal/proto/wire"
)

// ErrVersion is the fault of a request line that names another HTTP version.
var ErrVersion = errors.New("the HTTP version is not 1.x")

// fasthttp's own errors quote the request, so clients and logs get these.
var (
	errHead      = errors.New("malformed request line or header, or no Host")
	errFieldName = errors.New("a header line is folded or has no valid name")
	errLineEnd   = errors.New("a line does not end in CRLF")
	errAmbiguous = errors.New("both Content-Length and Transfer-Encoding")
	errHost      = errors.New("more than one Host, or an invalid one")
	errTarget    = errors.New("the target is neither a path nor an http URL")
	errURLHost   = errors.New("the target is a URL with no host, or an invalid one")
	errConnect   = errors.New("CONNECT is for forward proxies")
	errLeft      = errors.New("the client left")
)

// preface is the part of HTTP/2's opening that looks like a head.
const preface = "PRI * HTTP/2.0\r\n\r\n"

// awaitHead returns the next head, which stays in c.in. It moves start past any
// wait: a slow client's time must not be taken from the endpoint's.
func (c *conn) awaitHead(settings *Settings, start *time.Time) ([]byte, error) {
	defer func() { c.memory.Give(budget.Requests, c.memory.Held(budget.Requests)) }()
	for waiting := false; ; {
		head := c.in.Block()
		switch {
		case len(head) > settings.MaxHeaderBytes, head == nil && len(c.in.Buffered()) > settings.MaxHeaderBytes:
			if bytes.IndexByte(c.in.Buffered()[:settings.MaxHeaderBytes], '\n') < 0 {
				return nil, ErrTargetSize // RFC 9112, section 3
			}
			return nil, ErrHeadSize
		case len(head) > len("\r\n"):
			return head, nil
		case head != nil:
			// RFC 9112, section 2.2: some clients end a body with a spare CRLF.
			c.in.Discard(len(head))
			if !waiting && len(c.in.Buffered()) == 0 && c.spareLines < maxSpareLines {
				c.spareLines++
				return nil, nil
			}
			continue
		case len(c.in.Buffered()) > 0 && !wire.ValidName(c.in.Buffered()[:1]) && c.in.Buffered()[0] != '\r':
			return nil, errHead // no method starts so; TLS on a plain port does
		case !waiting:
			waiting = true
			c.sock.ReadWithin(*start, settings.HeaderTimeout)
		}
		if err := c.fillHead(); err != nil {
			return nil, err
		}
		*start = time.Now()
	}
}

// fillHead reads more of a head, which counts as a request from its first wait on.
func (c *conn) fillHead() error {
	size, before := max(c.in.Size(), buffer.ReadSize), len(c.in.Buffered())
	if before == size {
		size *= 2
	}
	if more := baseCost + size - c.memory.Held(budget.Requests); more > 0 {
		if err := c.memory.Take(budget.Requests, more); err != nil {
			return err
		}
	}
	c.memory.BeginWait(time.Now())
	err := c.in.FillUpTo(c.stream, size)
	evicted := c.memory.EndWait(len(c.in.Buffered()) - before)
	switch {
	case evicted:
		return ErrEvicted
	case sock.IsTimeout(err):
		return ErrSlow
	case err != nil:
		return errLeft
	}
	return nil
}

// maxSpareLines bounds the blank lines that pass as idle time between requests.
const maxSpareLines = 4

// headParser has fasthttp judge a head and keep a copy of it, which frees the
// connection's buffer for the body.
type headParser struct {
	header fasthttp.RequestHeader
	source bytes.Reader
	reader *bufio.Reader
	target []byte
}

// parse fills req, which borrows from p until the next call.
func (p *headParser) parse(req *Request, head []byte) (hop http1.Hop, err error) {
	p.source.Reset(head)
	if p.reader == nil || p.reader.Size() < len(head) {
		p.reader = bufio.NewReaderSize(nil, 2*len(head))
	}
	p.reader.Reset(&p.source)
	_, _ = p.reader.Peek(len(head)) // cannot fail, and spares fasthttp a second pass
	// fasthttp would otherwise refuse what a proxy must pass on. Its normalizing
	// stays on, or it finds Host in that one spelling; RawHeaders is untouched by it.
	p.header.DisableSpecialHeader()
	if p.header.Read(p.reader) != nil || head[bytes.IndexByte(head, '\n')-1] != '\r' {
		return hop, errHead
	}
	req.Method, req.Target = p.header.Method(), p.header.RequestURI()
	switch protocol := p.header.Protocol(); {
	case string(protocol) == "HTTP/1.0":
		req.Version = "1.0"
	case !bytes.HasPrefix(protocol, []byte("HTTP/1.")):
		return hop, ErrVersion
	}
	if string(req.Method) == "CONNECT" {
		return hop, errConnect // after a 2xx the endpoint would take a pooled connection for a tunnel
	}
	req.Fields, err = findFields(req.Fields[:0], p.header.RawHeaders())
	if err != nil {
		return hop, err
	}
	fields, hop, err := http1.TakeHop(req.Fields)
	if err != nil {
		return hop, err
	}
	if hop.Chunked && (hop.Length != wire.Unknown || req.Version == "1.0") {
		return hop, errAmbiguous // RFC 9112, section 6.1
	}
	req.Fields = fields
	return hop, p.locate(req)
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
		if len(dst) == http1.MaxFields {
			return dst, http1.ErrTooManyFields
		}
		name := block[:colon]
		dst = append(dst, wire.Field{Name: name, Value: wire.Trim(block[colon+1 : end-1]), Kind: wire.KindOf(name)})
		block = block[end+1:]
	}
	return dst, nil
}

// locate moves Host out of the fields and leaves Target a path.
func (p *headParser) locate(req *Request) error {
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
		return errHost
	}
	switch {
	case req.Target[0] == '/':
		return nil
	case string(req.Target) != "*":
		return p.splitURL(req)
	case string(req.Method) != "OPTIONS":
		return errTarget // RFC 9112, section 3.2.4
	}
	return nil
}

// splitURL takes an absolute target apart. Its host wins over Host (RFC 9112, section 3.2.2).
func (p *headParser) splitURL(req *Request) error {
	scheme, rest, _ := bytes.Cut(req.Target, []byte("://"))
	if !wire.EqualFold(scheme, "http") && !wire.EqualFold(scheme, "https") {
		return errTarget
	}
	end := bytes.IndexAny(rest, "/?")
	if end < 0 {
		end = len(rest)
	}
	host, path := rest[:end], rest[end:]
	if len(host) == 0 || host[0] == ':' || !wire.PlainHost(host) {
		return errURLHost // RFC 9110, section 4.2.1
	}
	if len(path) == 0 && string(req.Method) == "OPTIONS" {
		p.target = append(p.target[:0], '*') // RFC 9112, section 3.2.4
	} else {
		p.target = append(append(p.target[:0], '/'), bytes.TrimPrefix(path, []byte("/"))...)
	}
	req.Host, req.Target = host, p.target
	return nil
}
