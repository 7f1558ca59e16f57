package http1

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/gw/gw/internal/proto/wire"
)

var (
	errStatusLine = errors.New("the response does not start with an HTTP/1 status line")
	errHeadSize   = errors.New("the response's head is over 128 KiB")
	errInterims   = errors.New("more than 128 interim responses")
	// ErrUnasked is a 101 to a request that offered no upgrade.
	ErrUnasked = errors.New("the endpoint switched protocols unasked")
)

// ResponseReader is the state of a connection to an endpoint. Its owner fills the
// Reader whenever Head or Body needs more.
type ResponseReader struct {
	Reader
	Body Body
	// HeadSize is that of the latest head.
	HeadSize int
	interims int
}

// Reset readies the reader for the response to the next request.
func (r *ResponseReader) Reset() { r.interims = 0 }

// Head takes the next head, if it is whole, into resp, which borrows from the Reader.
// After a final one Body is ready, and Hop.Close says whether the connection ends with it.
func (r *ResponseReader) Head(resp *wire.Response, req *wire.Request) (hop Hop, found bool, err error) {
	if err := checkStart(r.Buffered()); err != nil {
		return hop, false, err
	}
	head := r.Block()
	if len(head) > wire.MaxResponseHead || head == nil && len(r.Buffered()) > wire.MaxResponseHead {
		return hop, false, errHeadSize
	}
	if head == nil {
		return hop, false, nil
	}
	hop, err = ParseResponse(resp, head)
	if err != nil {
		return hop, false, err
	}
	r.Discard(len(head))
	r.HeadSize = len(head)
	switch {
	case resp.Status == http.StatusSwitchingProtocols:
		if len(req.Upgrade) == 0 || len(resp.Upgrade) == 0 {
			return hop, false, ErrUnasked
		}
		r.Body.Start(&r.Reader, 0, false, 0)
	case resp.Status >= http.StatusOK:
		r.startBody(resp, req, &hop)
	case r.interims == wire.MaxInterims:
		return hop, false, errInterims
	default:
		r.interims++
	}
	return hop, true, nil
}

func (r *ResponseReader) startBody(resp *wire.Response, req *wire.Request, hop *Hop) {
	if wire.Bodiless(resp.Status) || req.IsHead() {
		hop.Length, hop.Chunked = 0, false
	}
	resp.Length, resp.Upgrade = hop.Length, nil
	if resp.Status == http.StatusUpgradeRequired {
		resp.Upgrade = hop.Protocols // RFC 9110, section 15.5.22
	}
	hop.Close = hop.Close || !hop.Chunked && hop.Length == wire.Unknown
	r.Body.Start(&r.Reader, hop.Length, hop.Chunked, wire.MaxResponseHead)
	r.Body.DropTrailers(hop.HopTrailers)
}

// checkStart refuses the first bytes of a response that cannot become a status
// line, so that another protocol's greeting is not waited on.
func checkStart(b []byte) error {
	const start = "HTTP/1."
	if n := min(len(b), len(start)); string(b[:n]) != start[:n] {
		return errStatusLine
	}
	return nil
}

// ParseResponse fills resp, which then borrows from head, all but its Length
// and Body. Hop.Close says whether the connection ends with this response.
func ParseResponse(resp *wire.Response, head []byte) (Hop, error) {
	line, block, _ := bytes.Cut(head, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	if len(line) < 12 || checkStart(line) != nil || line[7]-'0' > 9 || line[8] != ' ' {
		return Hop{}, errStatusLine
	}
	status, ok := wire.ParseLength(line[9:12])
	reason, spaced := bytes.CutPrefix(line[12:], []byte(" "))
	if !ok || status < 100 || len(reason) > 0 && !spaced || !wire.ValidValue(reason) {
		return Hop{}, errStatusLine
	}
	fields, err := ScanFields(resp.Fields[:0], block, false)
	if err != nil {
		return Hop{}, err
	}
	fields, hop, err := TakeHop(fields)
	if err != nil {
		return Hop{}, err
	}
	if line[7] == '0' && (!hop.KeepAlive || hop.Chunked) {
		hop.Close = true
	}
	if hop.Chunked && hop.Length != wire.Unknown {
		// RFC 9112, section 6.3: chunks win, the length goes, and the sender is not trusted again.
		fields, hop.Length, hop.Close = fields.Without(wire.ContentLength), wire.Unknown, true
	}
	if wire.ForbidsLength(int(status)) {
		fields = fields.Without(wire.ContentLength)
	}
	*resp = wire.Response{Status: int(status), Reason: reason, Fields: fields, Upgrade: hop.Upgrade}
	return hop, nil
}
