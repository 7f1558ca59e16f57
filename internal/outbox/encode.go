package outbox

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/config"
)

var (
	jsonType   = []byte("application/json")
	ndjsonType = []byte("application/x-ndjson")
	gzipCoding = []byte("gzip")

	bodies  bytebufferpool.Pool
	packers = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
		return w
	}}
)

// encode makes part, of at most size bytes, the body of b. It returns the
// buffer to put back in bodies, or nil if the body is a lone signal's own bytes.
func encode(b *Batch, cfg *config.Signal, part []*signal, size int) (buf *bytebufferpool.ByteBuffer) {
	b.Body, b.ContentType, b.ContentEncoding = part[0].data, jsonType, nil
	switch {
	case cfg.Format == "ndjson":
		buf = getBody(size)
		buf.B = appendLines(buf.B, part)
		b.Body, b.ContentType = buf.B, ndjsonType
	case len(part) > 1:
		buf = getBody(size)
		buf.B = appendArray(buf.B, part)
		b.Body = buf.B
	}
	if !cfg.Gzip {
		return buf
	}

	packed := bodies.Get()
	w := packers.Get().(*gzip.Writer)
	w.Reset(packed)
	_, _ = w.Write(b.Body) // a ByteBuffer takes every write
	_ = w.Close()
	packers.Put(w)
	if buf != nil {
		bodies.Put(buf)
	}
	b.Body, b.ContentEncoding = packed.B, gzipCoding
	return packed
}

func getBody(size int) *bytebufferpool.ByteBuffer {
	buf := bodies.Get()
	if cap(buf.B) < size {
		// The pool's size classes are powers of two; append would overshoot them.
		buf.B = make([]byte, 0, 1<<bits.Len(uint(size-1)))
	}
	return buf
}

func appendArray(dst []byte, part []*signal) []byte {
	separator := byte('[')
	for _, s := range part {
		dst = append(append(dst, separator), s.data...)
		separator = ','
	}
	return append(dst, ']')
}

// appendLines turns a signal's line breaks into spaces. That keeps its
// meaning, because a string holds none unescaped (RFC 8259, section 7).
func appendLines(dst []byte, part []*signal) []byte {
	for _, s := range part {
		start := len(dst)
		dst = append(dst, s.data...)
		blank(dst[start:], '\n')
		blank(dst[start:], '\r')
		dst = append(dst, '\n')
	}
	return dst
}

func blank(b []byte, c byte) {
	for i := bytes.IndexByte(b, c); i >= 0; i = bytes.IndexByte(b, c) {
		b[i] = ' '
		b = b[i:]
	}
}
