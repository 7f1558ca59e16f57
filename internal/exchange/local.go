package exchange

import (
	"io"

	"github.com/gw/gw/internal/proto/wire"
)

// Fields of any local response, to be given a value by With.
var (
	ContentLength = wire.NewField("Content-Length", "")
	ContentType   = wire.NewField("Content-Type", "")
)

// localResponse is a response that gw gives itself, and the wire.Download of its body.
type localResponse struct {
	head wire.Response
	left []byte
}

// LocalFields returns room for the fields of a local response.
func (x *Exchange) LocalFields() wire.Fields { return x.local.head.Fields[:0] }

// LocalResponse makes a response. body must last until the request has ended.
func (x *Exchange) LocalResponse(status int, fields wire.Fields, body []byte) *wire.Response {
	if wire.Bodiless(status) {
		body = nil
	} else if x.statesLength(body) {
		fields = append(fields, ContentLength.With(x.Number(int64(len(body)))))
	}
	if x.Req.IsHead() {
		body = nil
	}
	if len(body) == 0 {
		return x.LocalStream(status, fields, 0, nil)
	}
	x.local.left = body
	return x.LocalStream(status, fields, int64(len(body)), &x.local)
}

// LocalStream makes a response whose body, if any, comes piece by piece. It adds no field.
func (x *Exchange) LocalStream(status int, fields wire.Fields, length int64, body wire.Download) *wire.Response {
	x.local.head = wire.Response{Status: status, Fields: fields, Length: length, Body: body, Local: true}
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
