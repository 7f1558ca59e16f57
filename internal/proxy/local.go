package proxy

import (
	"io"

	"github.com/gw/gw/internal/proto/wire"
)

var (
	contentLength = wire.NewField("Content-Length", "")
	contentType   = wire.NewField("Content-Type", "")
)

// localResponse is a response that gw gives itself, and the wire.Download of its body.
type localResponse struct {
	head wire.Response
	left []byte
}

// localFields returns room for the fields of a local response.
func (x *exchange) localFields() wire.Fields { return x.local.head.Fields[:0] }

// localResponse makes a response. body must last until the request has ended.
func (x *exchange) localResponse(status int, fields wire.Fields, body []byte) *wire.Response {
	if wire.Bodiless(status) {
		body = nil
	} else if !x.grpc || len(body) > 0 {
		fields = append(fields, contentLength.With(x.number(int64(len(body)))))
	}
	if x.req.IsHead() {
		body = nil
	}
	x.local.head = wire.Response{Status: status, Fields: fields, Length: int64(len(body)), Local: true}
	if len(body) > 0 {
		x.local.head.Body, x.local.left = &x.local, body
	}
	return &x.local.head
}

func (r *localResponse) Next() ([]byte, error) {
	p := r.left
	r.left = nil
	if len(p) == 0 {
		return nil, io.EOF
	}
	return p, nil
}

func (*localResponse) Ready() bool           { return true }
func (*localResponse) Trailers() wire.Fields { return nil }
func (*localResponse) Close()                {}
