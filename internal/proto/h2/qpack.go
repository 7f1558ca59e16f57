package h2

import (
	"net/http"
	"strconv"

	"github.com/gw/gw/internal/proto/wire"
)

// HTTP/3's field blocks are here because QPACK (RFC 9204), without the dynamic table that
// gw does not offer, is HPACK's integers and strings with another static table.

// How a field line begins (RFC 9204, section 4.5), and the bits that tell.
const (
	qpackIndexed, qpackIndexedMask = 0xc0, 0xc0
	qpackNamed, qpackNamedMask     = 0x50, 0xd0
	qpackLiteral, qpackLiteralMask = 0x20, 0xe0
)

// DecodeQPACK replaces b with the field block src, and reports whether that is valid.
// It stops, with TooLarge, where Size would pass kept.
func (b *Block) DecodeQPACK(src []byte, kept int) (ok bool) {
	b.Reset()
	// With no dynamic table, the required insert count is 0 and the base cannot be below it.
	if len(src) < 2 || src[0] != 0 || src[1]&0x80 != 0 {
		return false
	}
	_, src, ok = cutInt(src[1:], 7)
	for ok && len(src) > 0 && !b.TooLarge {
		src, ok = b.cutQPACKField(src, kept)
	}
	return ok
}

func (b *Block) cutQPACKField(src []byte, kept int) (rest []byte, ok bool) {
	start, indexed := len(b.text), src[0]&qpackIndexedMask == qpackIndexed
	var value string
	switch {
	case indexed:
		value, src, ok = b.cutQPACKEntry(src, 6)
	case src[0]&qpackNamedMask == qpackNamed:
		_, src, ok = b.cutQPACKEntry(src, 4)
	case src[0]&qpackLiteralMask == qpackLiteral:
		src, ok = cutPrefixedString(&b.text, src, 3)
	}
	split := len(b.text)
	if indexed {
		b.text = append(b.text, value...)
	} else if ok {
		src, ok = cutString(&b.text, src)
	}
	if ok {
		end := len(b.text)
		b.add(b.text[start:split:split], b.text[split:end:end], kept)
	}
	return src, ok
}

// cutQPACKEntry reads an index, and adds the name of its entry to the text.
func (b *Block) cutQPACKEntry(src []byte, bits uint) (value string, rest []byte, ok bool) {
	index, rest, ok := cutInt(src, bits)
	if !ok || index >= len(qpackTable) {
		return "", nil, false
	}
	b.text = append(b.text, qpackTable[index].name...)
	return qpackTable[index].value, rest, true
}

func (b *Block) add(name, value []byte, kept int) {
	b.Size += len(name) + len(value) + FieldOverhead
	switch {
	case b.Size > kept:
		b.TooLarge = true
		return
	case !validName(name):
		b.Flaw = ErrName
	case !wire.ValidValue(value):
		b.Flaw = ErrValue
	}
	b.Fields = append(b.Fields, wire.Field{Name: name, Value: value, Kind: wire.KindOf(name)})
}

// AppendQPACKHead appends the field block of a response's head. MaxEncoded bounds its size.
func AppendQPACKHead(dst []byte, resp *wire.Response) []byte {
	var digits [20]byte
	dst = append(dst, 0, 0)
	if resp.Status == http.StatusOK {
		dst = appendInt(dst, qpackIndexed, 6, qpackStatusOK)
	} else {
		dst = appendQPACKNamed(dst, qpackStatusOK, strconv.AppendInt(digits[:0], int64(resp.Status), 10))
	}
	dst = appendQPACKFields(dst, resp.Fields)
	if resp.Length > 0 && !resp.Fields.Has(wire.ContentLength) {
		dst = appendQPACKNamed(dst, qpackContentLength, strconv.AppendInt(digits[:0], resp.Length, 10))
	}
	return dst
}

// AppendQPACKTrailers appends the field block of trailers.
func AppendQPACKTrailers(dst []byte, fields wire.Fields) []byte {
	return appendQPACKFields(append(dst, 0, 0), fields)
}

func appendQPACKFields(dst []byte, fields wire.Fields) []byte {
	for i := range fields {
		f := &fields[i]
		value := wire.Trim(f.Value)
		switch {
		case f.Kind.HopByHop():
		case f.Kind == wire.ContentLength:
			dst = appendQPACKNamed(dst, qpackContentLength, value)
		case wire.EqualFold(f.Name, "date"):
			dst = appendQPACKNamed(dst, qpackDate, value)
		case wire.EqualFold(f.Name, "content-type"):
			dst = appendQPACKNamed(dst, qpackContentType, value)
		default:
			dst = appendInt(dst, qpackLiteral, 3, len(f.Name))
			for _, c := range f.Name {
				dst = append(dst, wire.Lower(c))
			}
			dst = appendString(dst, value)
		}
	}
	return dst
}

func appendQPACKNamed(dst []byte, index int, value []byte) []byte {
	return appendString(appendInt(dst, qpackNamed, 4, index), value)
}
