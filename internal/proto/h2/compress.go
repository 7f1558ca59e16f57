package h2

import (
	"bytes"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/internal/proto/wire"
)

// knownName is a name of the static table, and how a field of that name is written.
type knownName struct {
	name  string
	index int
	how   byte
}

var namesByLength = func() (table [28][]knownName) {
	for i, e := range staticTable {
		how := byte(indexing)
		switch e.name {
		case "set-cookie", "cookie", "authorization", "proxy-authorization":
			how = neverIndexed // so that no one can probe for them (RFC 7541, section 7.1.3)
		case "age", "content-length", "content-range", "etag", "last-modified", "location":
			how = notIndexed // they seldom repeat, and would push out the fields that do
		}
		table[len(e.name)] = append(table[len(e.name)], knownName{e.name, i + 1, how})
	}
	return table
}()

func lookUpName(name []byte) knownName {
	if len(name) < len(namesByLength) {
		for _, known := range namesByLength[len(name)] {
			if wire.EqualFold(name, known.name) {
				return known
			}
		}
	}
	return knownName{how: indexing}
}

// ResponseEncoder compresses the responses of one connection with the dynamic
// table: a field that was sent before takes one byte. It uses no Huffman code,
// which would cost time on every field that does not repeat. Its blocks must
// reach the peer in the order in which they were made.
type ResponseEncoder struct {
	table   table  // names are in the letter case in which they came
	hashes  []byte // of the table's entries, oldest first
	resized bool   // and the peer has not been told
}

// Init readies a new encoder.
func (e *ResponseEncoder) Init() { e.table.limit = tableSize }

// Limit follows Settings.TableSize.
func (e *ResponseEncoder) Limit(size int) {
	if size < e.table.limit {
		e.table.resize(size)
		e.dropEvicted(0)
		e.resized = true
	}
}

// MaxEncoded is the most bytes that a head or trailers with these fields can take.
func MaxEncoded(fields wire.Fields) int {
	n := 2 * FieldOverhead // a table size, :status and content-length
	for i := range fields {
		n += len(fields[i].Name) + len(fields[i].Value) + 12
	}
	return n
}

// AppendHead appends the field block of a response head.
func (e *ResponseEncoder) AppendHead(dst []byte, resp *wire.Response) []byte {
	dst = e.appendFields(appendStatus(e.appendResize(dst), resp.Status), resp.Fields)
	if resp.Length > 0 && !resp.Fields.Has(wire.ContentLength) {
		var digits [20]byte
		dst = appendString(appendInt(dst, notIndexed, 4, indexContentLength), strconv.AppendInt(digits[:0], resp.Length, 10))
	}
	return dst
}

// AppendTrailers appends the field block of trailers.
func (e *ResponseEncoder) AppendTrailers(dst []byte, fields wire.Fields) []byte {
	return e.appendFields(e.appendResize(dst), fields)
}

func (e *ResponseEncoder) appendResize(dst []byte) []byte {
	if !e.resized {
		return dst
	}
	e.resized = false
	return appendInt(dst, 0x20, 5, e.table.limit)
}

func appendStatus(dst []byte, status int) []byte {
	for i, known := range [...]int{200, 204, 206, 304, 400, 404, 500} {
		if status == known {
			return append(dst, 0x80|byte(indexStatus+i))
		}
	}
	return append(dst, indexStatus, 3, '0'+byte(status/100), '0'+byte(status/10%10), '0'+byte(status%10))
}

func (e *ResponseEncoder) appendFields(dst []byte, fields wire.Fields) []byte {
	for i := range fields {
		switch f := &fields[i]; {
		case f.Kind == wire.ContentLength:
			dst = appendString(appendInt(dst, notIndexed, 4, indexContentLength), f.Value)
		case !f.Kind.HopByHop():
			dst = e.appendField(dst, f.Name, wire.Trim(f.Value), f.Kind)
		}
	}
	return dst
}

func (e *ResponseEncoder) appendField(dst, name, value []byte, kind wire.Kind) []byte {
	hash := byte(xxhash.Sum64(value)) + byte(len(name))
	if age, ok := e.find(hash, name, value); ok {
		return appendInt(dst, 0x80, 7, len(staticTable)+1+age)
	}
	known := lookUpName(name)
	unique := kind == wire.RequestID || kind == wire.Traceparent
	if known.how == indexing && (unique || len(name)+len(value)+FieldOverhead > e.table.limit*3/4) {
		known.how = notIndexed
	}
	bits := uint(4)
	if known.how == indexing {
		bits = 6
		e.table.add(name, value, verdict{})
		e.dropEvicted(1)
		e.hashes = append(e.hashes, hash)
	}
	dst = appendInt(dst, known.how, bits, known.index)
	if known.index == 0 {
		dst = appendName(dst, name)
	}
	return appendString(dst, value)
}

// dropEvicted brings hashes in step with the table, but for its newest entries.
func (e *ResponseEncoder) dropEvicted(newest int) {
	kept := e.table.count() - newest
	e.hashes = append(e.hashes[:0], e.hashes[len(e.hashes)-kept:]...)
}

func (e *ResponseEncoder) find(hash byte, name, value []byte) (age int, ok bool) {
	for rest := e.hashes; ; {
		i := bytes.IndexByte(rest, hash)
		if i < 0 {
			return 0, false
		}
		rest = rest[i+1:]
		found, text := e.table.get(len(rest))
		if bytes.Equal(text[:found.name], name) && bytes.Equal(text[found.name:], value) {
			return len(rest), true
		}
	}
}
