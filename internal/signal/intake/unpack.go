package intake

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/internal/proto/wire"
)

const (
	// keptUnpacked is the largest buffer worth keeping for another request.
	keptUnpacked = 1 << 20
	// smallBuffer is the largest buffer that counts in no Memory: it is part of what any request costs.
	smallBuffer = 16 << 10
	// flateReader is the memory of a reader of gzip or deflate, with its window and tables.
	flateReader = 128 << 10
	gzipMagic   = "\x1f\x8b"
	// maxZstdWindow is the most that a sender may ask for in HTTP (RFC 9659, section 3).
	maxZstdWindow = 8 << 20
)

// coding is a way to pack a body, such as a Content-Encoding (RFC 9110, section 8.4.1).
type coding struct {
	name   string
	magic  string // starts each such body, and no JSON
	open   func(*unpacker) (io.Reader, error)
	memory int // the most that its reader takes
}

var codings = []coding{
	{"gzip", gzipMagic, (*unpacker).openGzip, flateReader},
	{"x-gzip", "", (*unpacker).openGzip, flateReader},
	{"deflate", "", (*unpacker).openZlib, flateReader},
	{"zstd", "\x28\xb5\x2f\xfd", (*unpacker).openZstd, maxZstdWindow + 1<<20},
	// posthog-js sends a beacon so unless it has learned to use gzip. These are {" and [{".
	{"base64", "eyJ", (*unpacker).openBase64, 0},
	{"base64", "W3si", (*unpacker).openBase64, 0},
}

// findCoding returns nil for a body that is not packed. With no Content-Encoding
// the body decides, since a browser's beacon can set no header.
func findCoding(contentEncoding, body []byte) (*coding, error) {
	name := wire.Trim(contentEncoding)
	unnamed := len(name) == 0 || wire.EqualFold(name, "identity")
	for i := range codings {
		c := &codings[i]
		if unnamed && c.magic != "" && hasAt(body, 0, c.magic) || !unnamed && wire.EqualFold(name, c.name) {
			return c, nil
		}
	}
	if unnamed {
		return nil, nil
	}
	return nil, ErrEncoding
}

// statedSize returns what a gzip body says that it unpacks to (RFC 1952, section 2.3.1),
// or else 0. It only saves growing a buffer, and is believed no further than deflate can pack.
func statedSize(packed []byte) int {
	const bestRatio = 1032
	if len(packed) < 4 || !hasAt(packed, 0, gzipMagic) {
		return 0
	}
	return int(min(int64(binary.LittleEndian.Uint32(packed[len(packed)-4:])), bestRatio*int64(len(packed))))
}

// counted is what a buffer of this size counts as in a Memory.
func counted(size int) int {
	if size <= smallBuffer {
		return 0
	}
	return size
}

// unpacker keeps the readers that it has needed so far.
type unpacker struct {
	packed bytes.Reader
	gzip   gzip.Reader
	zlib   io.Reader
	zstd   *zstd.Decoder
}

var (
	unpackers       = sync.Pool{New: func() any { return new(unpacker) }}
	unpackedBuffers bytebufferpool.Pool

	errAfterEnd = errors.New("more follows the end of the stream")
)

func (u *unpacker) openGzip() (io.Reader, error) { return &u.gzip, u.gzip.Reset(&u.packed) }

func (u *unpacker) openBase64() (io.Reader, error) {
	return base64.NewDecoder(base64.StdEncoding, &u.packed), nil
}

func (u *unpacker) openZlib() (_ io.Reader, err error) {
	if used, ok := u.zlib.(zlib.Resetter); ok {
		return u.zlib, used.Reset(&u.packed, nil)
	}
	u.zlib, err = zlib.NewReader(&u.packed)
	return u.zlib, err
}

func (u *unpacker) openZstd() (_ io.Reader, err error) {
	if u.zstd != nil {
		return u.zstd, u.zstd.Reset(&u.packed)
	}
	// With a concurrency of 1 it starts no goroutine, and so needs no Close.
	u.zstd, err = zstd.NewReader(&u.packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	return u.zstd, err
}

// unpack returns what a body unpacks to, which lasts until Release. It stops one byte past limit.
func (p *Parser) unpack(c *coding, packed []byte, limit int) ([]byte, error) {
	expected := min(statedSize(packed), limit)
	if expected > smallBuffer {
		if err := p.beginTurn(); err != nil { // before it holds anything
			return nil, err
		}
	}
	if err := p.take(c.memory); err != nil {
		return nil, err
	}
	defer p.give(c.memory)
	u := unpackers.Get().(*unpacker)
	defer func() {
		u.packed.Reset(nil)
		unpackers.Put(u)
	}()
	u.packed.Reset(packed)
	reader, err := c.open(u)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	p.unpacked = unpackedBuffers.Get()
	out := p.unpacked
	if err := p.take(counted(cap(out.B))); err != nil {
		return nil, err
	}
	for err == nil {
		have := len(out.B)
		if have > smallBuffer {
			if err := p.beginTurn(); err != nil {
				return nil, err
			}
		}
		if have == cap(out.B) || cap(out.B) <= expected {
			size := have + min(max(have, 1024, expected-have), limit-have) + 1
			if err := p.take(counted(size) - counted(cap(out.B))); err != nil {
				return nil, err
			}
			out.B = append(make([]byte, 0, size), out.B...)
		}
		var n int
		n, err = reader.Read(out.B[have:min(cap(out.B), limit+1)])
		out.B = out.B[:have+n]
		if len(out.B) > limit {
			return nil, fmt.Errorf("%w: the body unpacks to more than %d bytes, which is max_request_bytes", ErrTooLarge, limit)
		}
	}
	if errors.Is(err, io.EOF) {
		if u.packed.Len() == 0 {
			return out.B, nil
		}
		err = errAfterEnd
	}
	return nil, fmt.Errorf("invalid %s at byte offset %d: %w", c.name, len(packed)-u.packed.Len(), err)
}
