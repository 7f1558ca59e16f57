package idempotency

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
)

// MaxDecodedBytes bounds a stored body once its content coding is taken off.
const MaxDecodedBytes = 256 << 20

const (
	pieceBytes    = 32 << 10
	maxZstdWindow = 8 << 20 // RFC 9659, section 3
)

var (
	// Replayed marks each response that comes from the store.
	Replayed      = wire.NewField("Idempotent-Replayed", "true")
	bodyOmitted   = wire.NewField("Idempotent-Body-Omitted", "true")
	contentLength = wire.NewField("Content-Length", "")
)

// coding is a content coding that gw can take off.
type coding struct {
	memory int // the most that a decoder takes
	open   func(io.Reader) (io.Reader, error)
}

var codings = map[string]coding{
	"gzip":    {128 << 10, func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) }},
	"deflate": {128 << 10, func(r io.Reader) (io.Reader, error) { return zlib.NewReader(r) }},
	"br":      {17 << 20, func(r io.Reader) (io.Reader, error) { return brrr.NewReader(r), nil }},
	"zstd": {maxZstdWindow + 2<<20, func(r io.Reader) (io.Reader, error) {
		// With a concurrency of 1 it starts no goroutine, and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}},
}

// Replay returns the response for a repeat with these fields. The endpoint chose a content
// coding for the first request, and a repeat that does not take it gets the plain bytes.
// What gw cannot decode goes as it went to the first client. The only error is the budget's.
func (r *Response) Replay(request wire.Fields, memory *budget.Account) (*wire.Response, error) {
	fields := append(slices.Clone(r.Fields).WithoutName(Replayed.Name).Without(wire.Trailer), Replayed)
	names := codingsOf(fields)
	refused := slices.ContainsFunc(names, func(name string) bool { return !accepts(request, name) })
	switch {
	case r.Kept == HeadOnly:
		return withBody(r.Status, append(withoutBytesFields(fields).Without(wire.ContentType), bodyOmitted), nil), nil
	case !refused || len(r.Body) == 0:
		return withBody(r.Status, fields, r.Body), nil
	}
	var plain io.Reader = bytes.NewReader(r.Body)
	for _, name := range slices.Backward(names) {
		c, known := codings[name]
		if !known {
			return withBody(r.Status, fields, r.Body), nil
		}
		err := held.AwaitRoom(memory, c.memory)
		if err != nil {
			return nil, err
		}
		plain, err = c.open(plain)
		if err != nil {
			return withBody(r.Status, fields, r.Body), nil
		}
	}
	fields = withoutBytesFields(fields)
	for i, f := range fields {
		// A strong validator stands for exact bytes (RFC 9110, section 8.8.1).
		if wire.EqualFold(f.Name, "etag") && !bytes.HasPrefix(f.Value, []byte("W/")) {
			fields[i].Value = slices.Concat([]byte("W/"), f.Value)
		}
	}
	return &wire.Response{Status: r.Status, Fields: fields, Length: wire.Unknown, Body: &decodedBody{plain: plain}}, nil
}

// codingsOf returns a response's content codings, in the order in which they were applied.
func codingsOf(fields wire.Fields) (names []string) {
	for _, f := range fields {
		if f.Kind != wire.ContentEncoding {
			continue
		}
		for item := range strings.SplitSeq(strings.ToLower(string(f.Value)), ",") {
			switch name := strings.TrimSpace(item); name {
			case "", "identity":
			case "x-gzip": // RFC 9110, section 8.4.1.3
				names = append(names, "gzip")
			default:
				names = append(names, name)
			}
		}
	}
	return names
}

// accepts takes a request without Accept-Encoding for one that wants plain bytes, as such clients do.
func accepts(request wire.Fields, coding string) bool {
	weight, named := request.Weight("accept-encoding", coding)
	if !named {
		weight, _ = request.Weight("accept-encoding", "*")
	}
	return weight > 0
}

func withBody(status int, fields wire.Fields, body []byte) *wire.Response {
	if wire.Bodiless(status) {
		return new(held.Response).Set(status, fields, nil)
	}
	length := contentLength.With(strconv.AppendInt(nil, int64(len(body)), 10))
	return new(held.Response).Set(status, append(fields.Without(wire.ContentLength), length), body)
}

// withoutBytesFields removes what is true only of the very bytes that the endpoint sent.
func withoutBytesFields(fields wire.Fields) wire.Fields {
	for _, name := range compress.PlainOnlyFields {
		fields = fields.WithoutName(name)
	}
	return fields.Without(wire.ContentEncoding)
}

// decodedBody is the wire.Download of a body that is decoded as the client reads it.
type decodedBody struct {
	plain io.Reader
	err   error
	piece [pieceBytes]byte
}

func (b *decodedBody) Next() ([]byte, error) {
	for b.err == nil {
		var n int
		n, b.err = b.plain.Read(b.piece[:])
		if n > 0 {
			return b.piece[:n], nil
		}
	}
	return nil, b.err
}

func (*decodedBody) Ready() bool           { return true }
func (*decodedBody) Trailers() wire.Fields { return nil }
func (*decodedBody) Close()                {}
