// Package http1 is the HTTP/1.1 format (RFC 9112) for both sides of gw: heads,
// framing and trailers. Time limits and connections are its callers'.
package http1

import (
	"bytes"
	"io"

	"github.com/gw/gw/internal/proto/buffer"
)

// Reader holds the bytes read from a connection and not yet used, in a pooled
// buffer that it takes when it needs one. Slices of it last until Room, Fill
// or Release.
type Reader struct {
	buf      *buffer.Buffer
	start    int
	searched int // how much of Buffered holds no blank line
}

// Buffered returns the unused bytes.
func (r *Reader) Buffered() []byte {
	if r.buf == nil {
		return nil
	}
	return r.buf.B[r.start:]
}

// Discard uses up n buffered bytes.
func (r *Reader) Discard(n int) {
	r.start += n
	r.searched = 0
}

// Room returns free space to read into, in a buffer of at least size bytes.
func (r *Reader) Room(size int) []byte {
	if r.start > 0 {
		r.buf.B = r.buf.B[:copy(r.buf.B, r.buf.B[r.start:])]
		r.start = 0
	}
	r.buf = r.buf.Grow(max(size-len(r.Buffered()), 1))
	return r.buf.B[len(r.buf.B):cap(r.buf.B)]
}

// Filled adds n bytes that were read into Room.
func (r *Reader) Filled(n int) { r.buf.B = r.buf.B[:len(r.buf.B)+n] }

// Full reports whether the last read filled the buffer.
func (r *Reader) Full() bool { return r.buf != nil && len(r.buf.B) == cap(r.buf.B) }

// Size returns the memory that the buffer takes.
func (r *Reader) Size() int { return cap(r.buf.Bytes()) }

// Fill reads once from src, into a buffer of at least size bytes.
func (r *Reader) Fill(src io.Reader, size int) error {
	n, err := src.Read(r.Room(size))
	r.Filled(n)
	if n > 0 {
		return nil // an error comes again with the next read
	}
	return err
}

// TakeBuffered returns the unused bytes, which the caller then owns, or nil.
func (r *Reader) TakeBuffered() (rest *buffer.Buffer) {
	if p := r.Buffered(); len(p) > 0 {
		rest = rest.Append(p)
	}
	r.Release()
	return rest
}

// Release gives the buffer back, with whatever it holds.
func (r *Reader) Release() {
	r.buf.Release()
	*r = Reader{}
}

// Block returns the buffered lines up to and with the first blank one, or nil
// if it has not arrived. Each byte is searched once, however slowly they come.
func (r *Reader) Block() []byte {
	b := r.Buffered()
	for {
		n := bytes.IndexByte(b[r.searched:], '\n')
		if n < 0 {
			return nil
		}
		if n == 0 || n == 1 && b[r.searched] == '\r' {
			return b[:r.searched+n+1]
		}
		r.searched += n + 1
	}
}
