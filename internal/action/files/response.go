package files

import (
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
	"github.com/gw/gw/internal/task"
)

// PieceSize is the most of a file that a response holds in memory.
const PieceSize = 64 << 10

// longDownload is more than a socket takes at once, so the file may change meanwhile.
const longDownload = 256 << 10

var (
	contentType   = wire.NewField("Content-Type", "")
	contentLength = wire.NewField("Content-Length", "")
	contentRange  = wire.NewField("Content-Range", "")
	entityTag     = wire.NewField("Etag", "")
	lastModified  = wire.NewField("Last-Modified", "")
	acceptRanges  = wire.NewField("Accept-Ranges", "bytes")
	rangeName     = []byte("range")

	errOverwritten = errors.New("the file was written to while it was sent")
)

// response is a response with a file, and the wire.Download of its body. It is pooled.
type response struct {
	head         wire.Response
	text         []byte // backs the numbers in head
	file         *File
	content      *content
	offset, left int64
	piece        *buffer.Buffer
}

var responses = sync.Pool{New: func() any { return new(response) }}

// Respond returns the response to a GET or HEAD. Closing its body releases the file.
func (f *File) Respond(req *wire.Request) *wire.Response {
	r := responses.Get().(*response)
	r.file, r.content, r.text = f, f.plain, r.text[:0]
	fields := r.head.Fields[:0]
	var encoding *compress.Encoding
	best := -1
	if f.offered != 0 {
		fields = append(fields, compress.VaryEncoding)
		_, partial := req.Fields.Named(rangeName)
		best = compress.Choose(req.Fields, f.offered)
		if best >= 0 && !partial {
			r.content, encoding = f.encoded[best], compress.Encodings[best]
		}
	}
	var status int
	status, r.offset, r.left = r.content.evaluate(req, best >= 0)
	if status < http.StatusBadRequest {
		fields = append(fields, entityTag.With(r.content.tag))
	}
	if status < http.StatusMultipleChoices {
		fields = append(fields, contentType.With(f.mediaType), acceptRanges)
		if r.content.date != nil {
			fields = append(fields, lastModified.With(r.content.date))
		}
		if encoding != nil {
			fields = append(fields, encoding.Field)
		}
	}
	if status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable {
		r.text = wire.AppendContentRange(r.text, r.offset, r.left, r.content.stamp.size)
		fields = append(fields, contentRange.With(r.text))
	}
	if !wire.Bodiless(status) {
		start := len(r.text)
		r.text = strconv.AppendInt(r.text, r.left, 10)
		fields = append(fields, contentLength.With(r.text[start:]))
	}
	if req.IsHead() {
		r.left = 0
	}
	r.head = wire.Response{Status: status, Fields: fields, Length: r.left, Body: r, Local: true}
	return &r.head
}

// Next implements wire.Download.
func (r *response) Next() ([]byte, error) {
	if r.left == 0 {
		return nil, io.EOF
	}
	if r.content.file == nil {
		p := r.content.data[r.offset:][:r.left]
		r.left = 0
		return p, nil
	}
	if r.piece == nil {
		r.piece = buffer.Get(PieceSize)
	}
	p := r.piece.B[:min(r.left, PieceSize)]
	n, err := r.content.file.ReadAt(p, r.offset)
	r.offset, r.left = r.offset+int64(n), r.left-int64(n)
	if errors.Is(err, io.EOF) || r.left == 0 && r.content.overwritten() {
		return nil, errOverwritten
	}
	return p[:n], err
}

// CopyTo sends the rest of a large file inside the kernel.
func (r *response) CopyTo(t *task.Task, dst *netloop.Socket, silence time.Duration) (int64, error) {
	if r.left < PieceSize {
		return 0, nil
	}
	count := r.left
	if count > longDownload {
		count-- // Next sends the last byte, if the file is still the same
	}
	sent, err := dst.SendFile(t, r.content.file, r.offset, int(min(count, math.MaxInt)), silence)
	r.offset, r.left = r.offset+int64(sent), r.left-int64(sent)
	if err != nil {
		err = task.ClientLeft
	}
	return int64(sent), err
}

func (*response) Ready() bool           { return true }
func (*response) Trailers() wire.Fields { return nil }

func (r *response) Close() {
	r.piece.Release()
	r.file.Release()
	r.piece, r.file, r.content = nil, nil, nil
	responses.Put(r)
}
