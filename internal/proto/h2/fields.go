package h2

import "github.com/gw/gw/internal/proto/wire"

// lineOverhead is what an HTTP/1.1 line takes beyond its name and value.
const lineOverhead = len(": \r\n")

// TextSize is the block's size as HTTP/1.1 would write it, so that one limit takes the same heads in both versions.
func (b *Block) TextSize() int { return b.Size - len(b.Fields)*(FieldOverhead-lineOverhead) }

// CheckField holds a regular field of a head to RFC 9113, sections 8.2 and 8.3, and
// reports whether it is passed on. A content-length is noted in length.
func CheckField(f *wire.Field, length *int64) (keep bool, v *Violation) {
	// Servers pass on the spaces that an application leaves around a value.
	// They are no part of it in any version (RFC 9110, section 5.5).
	f.Value = wire.Trim(f.Value)
	switch {
	case IsPseudo(f.Name):
		return false, ErrPseudo
	case f.Kind.HopByHop():
		return false, ErrHopByHop
	case f.Kind != wire.ContentLength:
		return true, nil
	}
	n, ok := wire.ParseLength(f.Value)
	if !ok || *length != wire.Unknown && n != *length {
		return false, ErrContentLength
	}
	keep, *length = n != *length, n
	return keep, nil
}

// CheckTrailers leaves only the fields that may follow a body.
func (b *Block) CheckTrailers(maxSize int) *Violation {
	if b.TooLarge || b.TextSize() > maxSize || len(b.Fields) > wire.MaxFields {
		return ErrTrailerSize
	}
	kept := b.Fields[:0]
	for _, f := range b.Fields {
		if IsPseudo(f.Name) {
			return ErrPseudo
		}
		if f.Kind.FitsTrailer() {
			kept = append(kept, f.With(wire.Trim(f.Value)))
		}
	}
	b.Fields = kept
	return nil
}
