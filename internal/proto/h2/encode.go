package h2

import (
	"strconv"

	"github.com/gw/gw/internal/proto/wire"
)

// How a literal field begins (RFC 7541, section 6.2).
const (
	indexing     = 0x40
	notIndexed   = 0x00
	neverIndexed = 0x10
)

// Places in the static table.
const (
	indexAuthority     = 1
	indexMethod        = 2
	indexPath          = 4
	indexScheme        = 6
	indexStatus        = 8
	indexContentLength = 28
)

// RequestEncoder writes field blocks as plain literals. With no table and no Huffman
// code it costs little more than a copy, and one client's fields can never be
// probed through the compression of another's (RFC 7541, section 7.1).
type RequestEncoder struct {
	Block []byte
	Size  int64 // as SETTINGS_MAX_HEADER_LIST_SIZE counts it
}

// Request encodes a head. The first on a connection gives up the dynamic
// table, after which no table size that the endpoint sets needs a reply.
func (e *RequestEncoder) Request(r *wire.Request, scheme string, first bool) {
	e.Block, e.Size = e.Block[:0], 0
	if first {
		e.Block = append(e.Block, 0x20)
	}
	addKnown(e, indexMethod, r.Method)
	if string(r.Method) != "CONNECT" { // RFC 9113, section 8.5
		addKnown(e, indexScheme, scheme)
		addKnown(e, indexPath, r.Target)
	}
	if len(r.Host) > 0 {
		addKnown(e, indexAuthority, r.Host)
	}
	e.fields(r.Fields)
	if r.Length > 0 && !r.Fields.Has(wire.ContentLength) {
		var digits [20]byte
		addKnown(e, indexContentLength, strconv.AppendInt(digits[:0], r.Length, 10))
	}
	if r.WantsTrailers {
		add(e, notIndexed, "te", "trailers")
	}
}

// Trailers encodes a request's trailers.
func (e *RequestEncoder) Trailers(fields wire.Fields) {
	e.Block, e.Size = e.Block[:0], 0
	e.fields(fields)
}

// fields leaves a Cookie whole: splitting it only serves indexing (RFC 9113,
// section 8.2.3).
func (e *RequestEncoder) fields(fields wire.Fields) {
	for i := range fields {
		f := &fields[i]
		how := byte(notIndexed)
		switch {
		case f.Kind.HopByHop(), f.Kind == wire.Host:
			continue
		case f.Kind == wire.Cookie, f.Kind == wire.Authorization, wire.EqualFold(f.Name, "proxy-authorization"):
			how = neverIndexed
		}
		add(e, how, f.Name, wire.Trim(f.Value))
	}
}

func add[T string | []byte](e *RequestEncoder, how byte, name, value T) {
	e.Block = appendString(appendName(append(e.Block, how), name), value)
	e.Size += int64(len(name) + len(value) + FieldOverhead)
}

func addKnown[T string | []byte](e *RequestEncoder, index int, value T) {
	e.Block = appendString(appendInt(e.Block, notIndexed, 4, index), value)
	e.Size += int64(len(staticTable[index-1].name) + len(value) + FieldOverhead)
}

func appendName[T string | []byte](dst []byte, name T) []byte {
	dst = appendString(dst, name)
	lower := dst[len(dst)-len(name):]
	for i, c := range lower {
		lower[i] = wire.Lower(c)
	}
	return dst
}

func appendString[T string | []byte](dst []byte, s T) []byte {
	return append(appendInt(dst, 0, 7, len(s)), s...)
}

// appendInt appends n in the low bits of a byte that begins with pattern (RFC 7541, section 5.1).
func appendInt(dst []byte, pattern byte, bits uint, n int) []byte {
	limit := 1<<bits - 1
	if n < limit {
		return append(dst, pattern|byte(n))
	}
	dst = append(dst, pattern|byte(limit))
	for n -= limit; n >= 0x80; n >>= 7 {
		dst = append(dst, byte(n)|0x80)
	}
	return append(dst, byte(n))
}
