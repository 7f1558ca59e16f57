package httpsink

import (
	"math/bits"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/signal/sink"
)

var (
	// bodies has a pool for each power of two. A single one would give a small
	// batch a large buffer, and drop the rare large ones.
	bodies      [bits.UintSize]bytebufferpool.Pool
	gzipWriters = sync.Pool{New: func() any {
		w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an unknown level
		return w
	}}
)

// encode returns a batch's body and the buffer for putBody, which is nil if the
// body is a lone signal's own bytes.
func encode(cfg *config.Signal, signals []sink.Signal, framing int, asArray bool) (body []byte, buf *bytebufferpool.ByteBuffer) {
	body = signals[0].Data
	if len(signals) > 1 || asArray || cfg.Format != "json" {
		buf = getBody(1 + sizeOf(signals) + len(signals)*framing)
		if cfg.Format == "bulk" || cfg.Format == "ndjson" {
			buf.B = appendLines(buf.B, cfg, signals)
		} else {
			buf.B = appendArray(buf.B, signals)
		}
		body = buf.B
	}
	if !cfg.Gzip {
		return body, buf
	}
	defer putBody(buf)
	packed, w := getBody(len(body)), gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(packed)
	_, _ = w.Write(body) // a buffer takes every write
	_ = w.Close()
	return packed.B, packed
}

func sizeOf(signals []sink.Signal) (size int) {
	for i := range signals {
		size += len(signals[i].Data) + len(signals[i].ID)
	}
	return size
}

func getBody(size int) *bytebufferpool.ByteBuffer {
	class := bodyClass(size)
	buf := bodies[class].Get()
	if cap(buf.B) < size {
		buf.B = make([]byte, 0, 1<<class)
	}
	return buf
}

func putBody(buf *bytebufferpool.ByteBuffer) {
	if buf != nil {
		bodies[bodyClass(cap(buf.B))].Put(buf)
	}
}

func bodyClass(size int) int { return bits.Len(uint(max(size, 64) - 1)) }

func appendArray(dst []byte, signals []sink.Signal) []byte {
	separator := byte('[')
	for _, s := range signals {
		dst = append(append(dst, separator), s.Data...)
		separator = ','
	}
	return append(dst, ']')
}

func appendLines(dst []byte, cfg *config.Signal, signals []sink.Signal) []byte {
	for i := range signals {
		if cfg.Format == "bulk" {
			dst = appendBulkAction(dst, cfg, &signals[i])
		}
		dst = signals[i].AppendLine(dst)
	}
	return dst
}
