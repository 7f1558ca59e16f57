// Package intake turns the body of a request into signals. It checks the JSON
// and finds where each signal starts and ends, but never rewrites one.
package intake

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
)

const (
	// MaxDepth is how deep objects and arrays may nest in a signal, itself included.
	MaxDepth = 1000
	// keptSignals bounds the list that a released Parser holds on to.
	keptSignals = 4096
)

var (
	// ErrTooLarge is wrapped by the error for a body or signal past a limit.
	ErrTooLarge = errors.New("too large")
	// ErrEncoding is the error for a Content-Encoding that cannot be read.
	ErrEncoding = errors.New("unsupported Content-Encoding: send gzip, deflate, zstd or none")
)

// Rules are what a route asks of a body.
type Rules struct {
	// MaxUnpacked and MaxSignal are in bytes.
	MaxUnpacked, MaxSignal int
	// MaxSignals, if above 0, is the most signals in a request.
	MaxSignals int
	// SignalKey and SignalsKey name those limits in errors, if they are not max_signal_bytes and queue_capacity.
	SignalKey, SignalsKey string
	// Unwrap, if it has steps, leads to an array of signals that stands for the object around it.
	Unwrap Pointer
}

// Parser splits bodies into signals. The zero value works, and one Parser
// serves one request at a time.
type Parser struct {
	// Memory, unless nil, counts what a large body unpacks to. Release gives that back, and clears Memory.
	Memory *budget.Account

	counted  int // in Memory
	signals  [][]byte
	unpacked *bytebufferpool.ByteBuffer
}

// Split returns the signals in an array of objects, or in objects that follow
// each other, as in NDJSON. The body alone decides which it is, because curl and
// browsers label JSON as a form or as text.
//
// The signals borrow body or p until Release. An error wraps ErrTooLarge, is
// ErrEncoding, or says what is malformed and at which byte offset.
func (p *Parser) Split(body, contentEncoding []byte, rules *Rules) ([][]byte, error) {
	p.reset()
	if name := wire.Trim(contentEncoding); len(name) > 0 && !wire.EqualFold(name, "identity") {
		coding := findCoding(name)
		if coding == nil {
			return nil, ErrEncoding
		}
		p.unpacked = unpackedBuffers.Get()
		var err error
		p.unpacked.B, err = coding.unpack(p.unpacked.B, body, rules.MaxUnpacked, p.count)
		if err != nil {
			return nil, err
		}
		body = p.unpacked.B
	}

	var err error
	switch i := skipSpace(body, skipBOM(body, 0)); {
	case i == len(body):
		err = malformed(i, "the body is empty; expected an object, an array of objects or NDJSON")
	case body[i] == '[':
		err = p.splitArray(body, i, rules)
	default:
		err = p.splitObjects(body, i, rules)
	}
	if err != nil {
		return nil, err
	}
	return p.signals, nil
}

// Release ends the use of what Split returned. It is harmless at any time.
func (p *Parser) Release() {
	p.reset()
	p.Memory = nil
}

// count raises what the parser counts as in its Memory.
func (p *Parser) count(size int) error {
	if p.Memory == nil || size <= p.counted {
		return nil
	}
	err := p.Memory.Take(budget.Bodies, size-p.counted)
	if err == nil {
		p.counted = size
	}
	return err
}

func (p *Parser) reset() {
	if p.counted > 0 {
		p.Memory.Give(budget.Bodies, p.counted)
		p.counted = 0
	}
	clear(p.signals)
	p.signals = p.signals[:0]
	if cap(p.signals) > keptSignals {
		p.signals = nil
	}
	if p.unpacked != nil {
		if cap(p.unpacked.B) <= keptUnpacked {
			unpackedBuffers.Put(p.unpacked)
		}
		p.unpacked = nil
	}
}

// splitArray adds the signals of the array that starts at i, and with which b ends.
func (p *Parser) splitArray(b []byte, i int, rules *Rules) error {
	i = skipSpace(b, i+1)
	for more := at(b, i) != ']'; more; {
		end, err := objectEnd(b, i)
		if err == nil {
			err = p.add(b, i, end, rules)
		}
		if err != nil {
			return err
		}
		i = skipSpace(b, end)
		if more = at(b, i) == ','; more {
			i = skipSpace(b, i+1)
		}
	}
	if at(b, i) != ']' {
		return unexpected(b, i, "',' or ']'")
	}
	if i = skipSpace(b, i+1); i < len(b) {
		return unexpected(b, i, "nothing after the array")
	}
	return nil
}

func (p *Parser) splitObjects(b []byte, i int, rules *Rules) error {
	for i < len(b) {
		end, err := objectEnd(b, i)
		if err != nil {
			return err
		}
		if inner := rules.Unwrap.locate(b[:end], i); at(b[:end], inner) == '[' {
			err = p.splitArray(b[:skipValue(b, inner)], inner, rules)
		} else {
			err = p.add(b, i, end, rules)
		}
		if err != nil {
			return err
		}
		i = skipSpace(b, skipBOM(b, skipSpace(b, end))) // files joined with cat each bring their own
	}
	return nil
}

// objectEnd checks the object that starts at i.
func objectEnd(b []byte, i int) (int, error) {
	if at(b, i) != '{' {
		return 0, notAnObject(b, i)
	}
	end, want := scanObject(b, i)
	if want != "" {
		return 0, unexpected(b, end, want)
	}
	return end, nil
}

func (p *Parser) add(b []byte, start, end int, rules *Rules) error {
	if end-start > rules.MaxSignal {
		return fmt.Errorf("%w: the signal at byte offset %d has %d bytes, and %s is %d",
			ErrTooLarge, start, end-start, cmp.Or(rules.SignalKey, "max_signal_bytes"), rules.MaxSignal)
	}
	if most := rules.MaxSignals; most > 0 && len(p.signals) == most {
		return fmt.Errorf("%w: more than %d signals in one request, which is %s", ErrTooLarge, most, cmp.Or(rules.SignalsKey, "queue_capacity"))
	}
	p.signals = append(p.signals, b[start:end:end])
	return nil
}

// skipBOM passes a byte order mark, which RFC 8259, section 8.1 lets a reader ignore.
func skipBOM(b []byte, i int) int {
	if hasAt(b, i, "\xef\xbb\xbf") {
		return i + 3
	}
	return i
}

func notAnObject(b []byte, i int) error {
	switch {
	case hasAt(b, 0, "\xff\xfe"), hasAt(b, 0, "\xfe\xff"):
		return malformed(0, "the body is UTF-16; save it as UTF-8")
	case hasAt(b, 0, "\x1f\x8b"):
		return malformed(0, "the body is gzip; say so with Content-Encoding: gzip")
	case hasAt(b, 0, "\x28\xb5\x2f\xfd"):
		return malformed(0, "the body is zstd; say so with Content-Encoding: zstd")
	}
	return unexpected(b, i, "'{': a signal is an object")
}

func unexpected(b []byte, i int, want string) error {
	switch {
	case i >= len(b):
		return malformed(len(b), "the body ends, expected "+want)
	case b[i] < ' ' || b[i] > '~':
		return malformed(i, fmt.Sprintf("found byte 0x%02x, expected %s", b[i], want))
	}
	return malformed(i, fmt.Sprintf("found %q, expected %s", b[i], want))
}

func malformed(offset int, cause string) error {
	return fmt.Errorf("invalid JSON at byte offset %d: %s", offset, cause)
}
