package queue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/gzip"
	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/config"
)

var (
	jsonType   = []byte("application/json")
	ndjsonType = []byte("application/x-ndjson")
	gzipCoding = []byte("gzip")

	// bodies has a pool for each power of two. A single one would give a small
	// batch a large buffer, which counts against queue_bytes, and drop the rare large ones.
	bodies  [bits.UintSize]bytebufferpool.Pool
	packers = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
		return &packer{gzip: w}
	}}
)

type packer struct {
	gzip   *gzip.Writer
	packed bytes.Buffer
}

// encode makes part, of at most size bytes, the body of b. It returns the
// buffer for putBody, or nil if the body is a lone signal's own bytes.
func encode(b *Batch, cfg *config.Signal, part []*signal, size int, asArray bool) (buf *bytebufferpool.ByteBuffer) {
	b.Body, b.ContentType, b.ContentEncoding = part[0].data, jsonType, nil
	b.AnswerLimit, b.WholeAnswer = maxRefusalText, false
	setIdempotencyKey(&b.IdempotencyKey, part)
	switch {
	case cfg.Format == "bulk":
		buf = getBody(size)
		buf.B = appendLines(buf.B, part, bulkAction)
		b.Body, b.ContentType = buf.B, ndjsonType
		b.AnswerLimit, b.WholeAnswer = bulkAnswerLimit(len(part), size), true
	case cfg.Format == "ndjson":
		buf = getBody(size)
		buf.B = appendLines(buf.B, part, "")
		b.Body, b.ContentType = buf.B, ndjsonType
	case len(part) > 1 || asArray || cfg.Format == "array":
		buf = getBody(size)
		buf.B = appendArray(buf.B, part)
		b.Body = buf.B
	}
	if !cfg.Gzip {
		return buf
	}

	p := packers.Get().(*packer)
	defer packers.Put(p)
	p.packed.Reset()
	p.gzip.Reset(&p.packed)
	_, _ = p.gzip.Write(b.Body) // a Buffer takes every write
	_ = p.gzip.Close()
	if buf != nil {
		putBody(buf)
	}
	buf = getBody(p.packed.Len())
	buf.Set(p.packed.Bytes())
	b.Body, b.ContentEncoding = buf.B, gzipCoding
	return buf
}

// setIdempotencyKey makes the key from which signals these are, so it is the
// same after a restart exactly if the batch is.
func setIdempotencyKey(key *[32]byte, part []*signal) {
	var sum [16]byte
	var digest xxhash.Digest
	digest.Reset()
	for _, s := range part {
		binary.BigEndian.PutUint64(sum[:], s.id)
		_, _ = digest.Write(sum[:8]) // it takes every write
	}
	binary.BigEndian.PutUint64(sum[:], part[0].id)
	binary.BigEndian.PutUint64(sum[8:], digest.Sum64())
	hex.Encode(key[:], sum[:])
}

// framing is the bytes that a format adds to each signal.
func framing(cfg *config.Signal) int {
	if cfg.Format == "bulk" {
		return len(bulkAction) + 1
	}
	return 1
}

func getBody(size int) *bytebufferpool.ByteBuffer {
	class := bodyClass(size)
	buf := bodies[class].Get()
	if cap(buf.B) < size {
		buf.B = make([]byte, 0, 1<<class)
	}
	return buf
}

func putBody(buf *bytebufferpool.ByteBuffer) { bodies[bodyClass(cap(buf.B))].Put(buf) }

func bodyClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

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
func appendLines(dst []byte, part []*signal, before string) []byte {
	for _, s := range part {
		dst = append(dst, before...)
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
