package http1

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
)

// maxChunkLine bounds a chunk's size line with its extensions.
const maxChunkLine = 4096

// ErrChunk means that a chunked body breaks its format.
var ErrChunk = errors.New("malformed chunked body")

type bodyState uint8

const (
	ended bodyState = iota
	inSized
	untilClose
	atChunkSize
	inChunk
	atChunkEnd
	atTrailers
	malformed
)

// Body takes the framing off a body as its bytes arrive in a Reader. It never
// reads: when Take has nothing, the caller fills the Reader.
type Body struct {
	r           *Reader
	state       bodyState
	left        int64 // of the body or the chunk
	taken       int64
	maxTrailers int
	trailers    wire.Fields
	hopTrailers string
}

// Start begins a body of a length, of chunks, or else one that a close ends.
func (b *Body) Start(r *Reader, length int64, chunked bool, maxTrailers int) {
	*b = Body{r: r, left: length, maxTrailers: maxTrailers, trailers: b.trailers[:0]}
	switch {
	case chunked:
		b.state = atChunkSize
	case length > 0:
		b.state = inSized
	case length == wire.Unknown:
		b.state = untilClose
	}
}

// DropTrailers has the body that was just started lose Hop.HopTrailers (RFC 9110, section 7.6.1).
func (b *Body) DropTrailers(names string) { b.hopTrailers = names }

// Take returns the buffered bytes of the body, io.EOF at its end, or nothing
// when more must be read.
func (b *Body) Take() ([]byte, error) {
	switch ready := b.Ready(); {
	case b.state == ended:
		return nil, io.EOF
	case b.state == malformed:
		return nil, ErrChunk
	case !ready:
		return nil, nil
	}
	p := b.r.Buffered()
	if b.state != untilClose {
		p = p[:min(int64(len(p)), b.left)]
		b.Skip(int64(len(p)))
	}
	b.r.Discard(len(p))
	b.taken += int64(len(p))
	return p, nil
}

// Taken counts the bytes that Take has returned.
func (b *Body) Taken() int64 { return b.taken }

// Left counts the bytes still to come of a body with a length, and is 0 for others.
func (b *Body) Left() int64 {
	if b.state != inSized {
		return 0
	}
	return b.left
}

// Skip counts n bytes that have passed, in the Reader or around it.
func (b *Body) Skip(n int64) {
	b.left -= n
	if b.left > 0 {
		return
	}
	if b.state == inChunk {
		b.state = atChunkEnd
	} else {
		b.state = ended
	}
}

// Ready reports whether Take has bytes or an end to return.
func (b *Body) Ready() bool {
	for {
		before := b.state
		switch b.state {
		case ended, malformed:
			return true
		case inSized, untilClose, inChunk:
			return len(b.r.Buffered()) > 0
		case atChunkSize:
			b.readChunkSize()
		case atChunkEnd:
			b.readChunkEnd()
		case atTrailers:
			b.readTrailers()
		}
		if b.state == before {
			return false
		}
	}
}

// Closed says what the end of the connection means here: io.EOF only for a
// body that nothing else ends.
func (b *Body) Closed() error {
	if b.state != untilClose {
		return io.ErrUnexpectedEOF
	}
	b.state = ended
	return io.EOF
}

// Ended reports whether the whole body has been taken.
func (b *Body) Ended() bool { return b.state == ended }

// Trailers borrow from the Reader.
func (b *Body) Trailers() wire.Fields { return b.trailers }

func (b *Body) readChunkSize() {
	buffered := b.r.Buffered()
	line, _, whole := bytes.Cut(buffered[:min(len(buffered), maxChunkLine)], []byte("\n"))
	if !whole {
		if len(buffered) >= maxChunkLine {
			b.state = malformed
		}
		return
	}
	b.r.Discard(len(line) + 1)
	line, crlf := bytes.CutSuffix(line, []byte("\r"))
	digits, extensions, _ := bytes.Cut(line, []byte(";"))
	size, ok := parseHex(bytes.TrimRight(digits, " \t"))
	b.left = size
	switch {
	case !ok || !crlf || !wire.ValidValue(extensions):
		b.state = malformed
	case size == 0:
		b.state = atTrailers
	default:
		b.state = inChunk
	}
}

func parseHex(digits []byte) (n int64, ok bool) {
	for _, c := range digits {
		switch c = wire.Lower(c); {
		case n >= 1<<58:
			return 0, false
		case c-'0' < 10:
			n = n<<4 | int64(c-'0')
		case c-'a' < 6:
			n = n<<4 | int64(c-'a'+10)
		default:
			return 0, false
		}
	}
	return n, len(digits) > 0
}

func (b *Body) readChunkEnd() {
	switch p := b.r.Buffered(); {
	case len(p) < 2:
	case string(p[:2]) == "\r\n":
		b.r.Discard(2)
		b.state = atChunkSize
	default:
		b.state = malformed
	}
}

func (b *Body) readTrailers() {
	block := b.r.Block()
	if block == nil && len(b.r.Buffered()) <= b.maxTrailers {
		return
	}
	fields, err := ScanFields(b.trailers, block, true)
	if block == nil || len(block) > b.maxTrailers || err != nil {
		b.state = malformed
		return
	}
	b.r.Discard(len(block))
	b.trailers = slices.DeleteFunc(fields, func(f wire.Field) bool { return !f.Kind.FitsTrailer() })
	for name := range strings.SplitSeq(b.hopTrailers, ",") {
		b.trailers = slices.DeleteFunc(b.trailers, func(f wire.Field) bool { return wire.EqualFold(f.Name, name) })
	}
	b.state = ended
}
