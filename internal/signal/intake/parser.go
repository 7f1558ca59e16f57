// Package intake turns the body of a request into signals. It checks the JSON
// and finds where each signal starts and ends, but never rewrites one.
package intake

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/valyala/bytebufferpool"

	"github.com/gw/gw/internal/budget"
)

const (
	// MaxDepth is how deep objects and arrays may nest in a signal, itself included.
	MaxDepth = 1000
	// MaxWrappers is the most objects in one request whose other members are kept.
	MaxWrappers = 1024
	// maxRepeats bounds, as a multiple of MaxUnpacked, what a request grows by
	// when each of its signals gets a copy of its wrapper.
	maxRepeats = 16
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
	// KeepWrappers has the rest of each such object kept, for Groups.
	KeepWrappers bool
}

// Group is signals that follow each other in a body, and have the same wrapper.
type Group struct {
	// Wrapper is the object that they were unwrapped from, on one line and with
	// their array emptied. It is empty if there was none, or none is kept.
	Wrapper []byte
	Signals [][]byte
}

// wrapper is an object around signals[from:to], in two parts.
type wrapper struct {
	before, after []byte // the array's content
	from, to      int
}

// Parser splits bodies into signals. The zero value works, and one Parser
// serves one request at a time.
type Parser struct {
	// Memory, unless nil, counts what the parser takes, unless that is little. Release gives that back, and clears Memory.
	Memory *budget.Account

	counted  int // in Memory
	signals  [][]byte
	short    [][]byte  // the parser's own list, while signals is long
	long     *longList // or nil
	wrappers []wrapper
	repeated int    // bytes of the wrappers, once for each of their signals
	text     []byte // of the wrappers in Groups
	unpacked *bytebufferpool.ByteBuffer
	hasTurn  bool
}

// Split returns the signals in an array of objects, or in objects that follow
// each other, as in NDJSON. The body alone decides which it is, because curl and
// browsers label JSON as a form or as text.
//
// The signals borrow body or p until Release. An error wraps ErrTooLarge or budget.ErrNoRoom, is
// ErrEncoding, or says what is malformed and at which byte offset.
func (p *Parser) Split(body, contentEncoding []byte, rules *Rules) ([][]byte, error) {
	p.reset()
	defer p.endTurn()
	coding, err := findCoding(contentEncoding, body)
	if coding != nil {
		body, err = p.unpack(coding, body, rules.MaxUnpacked)
	}
	if err != nil {
		return nil, err
	}
	switch i := skipSpace(body, skipBOM(body, 0)); {
	case i == len(body):
		err = malformed(i, "the body is empty; expected an object, an array of objects or NDJSON")
	case body[i] == '[':
		err = p.splitArray(body, i, rules)
	default:
		err = p.splitObjects(body, i, rules)
	}
	if err == nil {
		err = p.reserveWrappers()
	}
	if err != nil {
		return nil, err
	}
	return p.signals, nil
}

// Groups yields what Split returned, cut where the wrapper changes. There is at least one group.
func (p *Parser) Groups() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		next := 0
		p.text = p.text[:0]
		for _, w := range p.wrappers {
			if w.from > next && !yield(Group{Signals: p.signals[next:w.from]}) {
				return
			}
			start := len(p.text)
			p.text = appendOneLine(appendOneLine(p.text, w.before), w.after)
			if !yield(Group{Wrapper: p.text[start:], Signals: p.signals[w.from:w.to]}) {
				return
			}
			next = w.to
		}
		if next == 0 || next < len(p.signals) {
			yield(Group{Signals: p.signals[next:]})
		}
	}
}

// appendOneLine appends JSON without its line breaks, which can only be spacing.
func appendOneLine(dst, text []byte) []byte {
	for _, c := range text {
		if c != '\n' && c != '\r' {
			dst = append(dst, c)
		}
	}
	return dst
}

// Release ends the use of what Split returned. It is harmless at any time.
func (p *Parser) Release() {
	p.reset()
	p.Memory = nil
}

// take counts memory before it is allocated.
func (p *Parser) take(n int) error {
	if n == 0 {
		return nil
	}
	if !p.Memory.TryTake(budget.Bodies, n) {
		p.endTurn()
		if err := p.Memory.Take(budget.Bodies, n); err != nil {
			return err
		}
	}
	p.counted += n
	return nil
}

func (p *Parser) give(n int) {
	if n > 0 {
		p.Memory.Give(budget.Bodies, n)
		p.counted -= n
	}
}

func (p *Parser) reset() {
	p.releaseLongList()
	p.give(p.counted)
	p.signals, p.wrappers, p.repeated = emptied(p.signals, shortList), emptied(p.wrappers, 1), 0
	p.text = emptied(p.text, smallBuffer)
	if p.unpacked != nil {
		if cap(p.unpacked.B) <= keptUnpacked {
			unpackedBuffers.Put(p.unpacked)
		}
		p.unpacked = nil
	}
}

// emptied returns a list for the next request, if it is short enough to keep.
func emptied[T any](list []T, longest int) []T {
	if cap(list) > longest {
		return nil
	}
	clear(list)
	return list[:0]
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
			err = p.unwrap(b[:end], i, inner, rules)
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

// unwrap adds the signals of the array at inner, in the object that starts at start and with which b ends.
func (p *Parser) unwrap(b []byte, start, inner int, rules *Rules) error {
	from, end := len(p.signals), skipValue(b, inner)
	err := p.splitArray(b[:end], inner, rules)
	if err != nil || !rules.KeepWrappers || len(p.signals) == from {
		return err
	}
	w := wrapper{before: b[start : inner+1], after: b[end-1:], from: from, to: len(p.signals)}
	p.repeated += (len(w.before) + len(w.after)) * (w.to - w.from)
	switch {
	case len(p.wrappers) == MaxWrappers:
		return fmt.Errorf("%w: more than %d objects to unwrap in one request", ErrTooLarge, MaxWrappers)
	case p.repeated > maxRepeats*rules.MaxUnpacked:
		return fmt.Errorf("%w: the members beside the array, in the envelope of each signal, are more than %d times max_request_bytes", ErrTooLarge, maxRepeats)
	}
	p.wrappers = append(p.wrappers, w)
	return nil
}

// reserveWrappers makes room for the text that Groups yields.
func (p *Parser) reserveWrappers() error {
	size := 0
	for _, w := range p.wrappers {
		size += len(w.before) + len(w.after)
	}
	if size <= cap(p.text) {
		return nil
	}
	err := p.take(counted(size))
	if err == nil {
		p.text = make([]byte, 0, size)
	}
	return err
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
	if len(p.signals) == cap(p.signals) {
		if err := p.growList(end, len(b), rules); err != nil {
			return err
		}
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
	if hasAt(b, 0, "\xff\xfe") || hasAt(b, 0, "\xfe\xff") {
		return malformed(0, "the body is UTF-16; save it as UTF-8")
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
