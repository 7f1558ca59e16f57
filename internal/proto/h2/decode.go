package h2

import (
	"sync"

	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// maxPooledText keeps one huge head from staying in memory for good.
const maxPooledText = 32 << 10

// Block is a decoded field block. It owns the bytes of its fields.
type Block struct {
	Fields wire.Fields // with their kinds, and pseudo-headers among them
	Size   int         // as SETTINGS_MAX_HEADER_LIST_SIZE counts it
	// TooLarge is set if fields were left out for their size.
	TooLarge bool
	// Flaw is set if a name or a value is invalid (RFC 9113, section 8.2.1).
	Flaw *Violation
	text text
}

// Reset empties the block.
func (b *Block) Reset() {
	if cap(b.text) > maxPooledText || cap(b.Fields) > maxPooledText/FieldOverhead {
		*b = Block{}
	}
	b.Fields, b.text, b.Size, b.TooLarge, b.Flaw = b.Fields[:0], b.text[:0], 0, false, nil
}

// growText makes room for any field of the table, in few and large steps. One byte
// can stand for such a field, and each step of append's would leave a copy behind.
func (b *Block) growText(kept int) {
	have := len(b.text)
	if cap(b.text)-have >= tableSize {
		return
	}
	size := 4 * cap(b.text)
	if have+tableSize <= maxPooledText {
		size = min(size, maxPooledText)
	}
	size = max(min(size, kept+tableSize), have+tableSize)
	b.text = append(make(text, 0, size), b.text...)
}

// JoinCookies makes one field of the cookie fields, in the place of the first
// (RFC 9113, section 8.2.3).
func (b *Block) JoinCookies() {
	start, first := len(b.text), -1
	kept := b.Fields[:0]
	for _, f := range b.Fields {
		switch {
		case f.Kind != wire.Cookie:
			kept = append(kept, f)
		case first < 0:
			first, kept = len(kept), append(kept, f)
			b.text = append(b.text, f.Value...)
		default:
			b.text = append(append(b.text, "; "...), f.Value...)
		}
	}
	b.Fields = kept
	if first >= 0 {
		kept[first].Value = wire.Trim(b.text[start:len(b.text):len(b.text)])
	}
}

// IsPseudo reports whether name is that of a pseudo-header.
func IsPseudo(name []byte) bool { return len(name) > 0 && name[0] == ':' }

func validName(name []byte) bool {
	if IsPseudo(name) {
		return true // each side knows its own
	}
	for _, c := range name {
		if c != wire.Lower(c) {
			return false
		}
	}
	return wire.ValidName(name)
}

// text is where Huffman strings are decoded to.
type text []byte

func (t *text) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	return len(p), nil
}

// BlockLimits bound one field block.
type BlockLimits struct {
	Kept     int // of Block.Size; beyond it the block is TooLarge
	Unpacked int // of Block.Size; beyond it the connection must end
	Packed   int // of its frames, with their headers; likewise
}

// Decoder gathers field blocks from their frames and reads their HPACK
// (RFC 7541). Once its table is full it allocates nothing.
type Decoder struct {
	limits BlockLimits
	table  table

	unfinished uint32 // the stream whose CONTINUATION must come next
	endsStream bool
	packed     int
	fragments  *buffer.Buffer
}

// Init readies a new decoder.
func (d *Decoder) Init(limits BlockLimits) { d.limits, d.table.limit = limits, tableSize }

// Unfinished returns the stream whose block has begun and not ended, or 0.
func (d *Decoder) Unfinished() uint32 { return d.unfinished }

// EndsStream reports whether the latest block ends its stream.
func (d *Decoder) EndsStream() bool { return d.endsStream }

// InOrder reports whether f may come now: nothing may interrupt a block
// (RFC 9113, section 4.3).
func (d *Decoder) InOrder(f *Frame) bool {
	if f.Type == FrameContinuation {
		return d.unfinished == f.Stream
	}
	return d.unfinished == 0
}

// Gather takes a HEADERS or CONTINUATION frame that is InOrder. A block that is
// whole must go to Decode next.
func (d *Decoder) Gather(f *Frame) (src []byte, whole bool, v *Violation) {
	if f.Type == FrameHeaders {
		d.endsStream, d.packed = f.Has(FlagEndStream), 0
	}
	d.packed += FrameHeaderLen + f.Size
	if d.packed > d.limits.Packed {
		return nil, false, ErrEndlessBlock
	}
	whole = f.Has(FlagEndHeaders)
	if whole && d.unfinished == 0 {
		return f.Payload, true, nil
	}
	d.fragments, d.unfinished = d.fragments.Append(f.Payload), f.Stream
	if whole {
		d.unfinished = 0
	}
	return d.fragments.B, whole, nil
}

// Decode replaces dst with the field block src. It reads to the end of one that
// is TooLarge, so that the table stays in step with the peer's.
func (d *Decoder) Decode(dst *Block, src []byte) *Violation {
	v := d.decode(dst, src)
	if d.fragments != nil {
		d.fragments.Release()
		d.fragments = nil
	}
	return v
}

// Skip is Decode for a block that nobody wants, for the table's sake.
func (d *Decoder) Skip(src []byte) *Violation {
	dst := skipped.Get().(*Block)
	defer skipped.Put(dst)
	defer dst.Reset()
	return d.Decode(dst, src)
}

var skipped = sync.Pool{New: func() any { return new(Block) }}

func (d *Decoder) decode(dst *Block, src []byte) *Violation {
	dst.Reset()
	for len(src) > 0 {
		if len(dst.text) >= tableSize/2 {
			dst.growText(d.limits.Kept)
		}
		var ok bool
		if src[0]&0xe0 == 0x20 {
			var limit int
			if limit, src, ok = cutInt(src, 5); !ok || limit > tableSize || dst.Size > 0 {
				return ErrHPACK
			}
			d.table.resize(limit)
		} else if src, ok = d.field(dst, src); !ok {
			return ErrHPACK
		}
		if dst.Size > d.limits.Unpacked {
			return ErrEndlessBlock
		}
	}
	return nil
}

func (d *Decoder) field(dst *Block, src []byte) (rest []byte, ok bool) {
	indexed, remember := src[0]&0x80 != 0, src[0]&0xc0 == indexing
	bits := uint(4)
	if indexed {
		bits = 7
	} else if remember {
		bits = 6
	}
	index, src, ok := cutInt(src, bits)
	if !ok || index > len(staticTable)+d.table.count() || indexed && index == 0 {
		return nil, false
	}

	var found verdict
	start, split := len(dst.text), 0
	switch {
	case index == 0:
		if src, ok = cutString(&dst.text, src); !ok {
			return nil, false
		}
		split = len(dst.text)
		found = verdict{wire.KindOf(dst.text[start:]), !validName(dst.text[start:])}
	case index <= len(staticTable):
		e := &staticTable[index-1]
		dst.text, split, found.kind = append(dst.text, e.name...), start+len(e.name), staticKinds[index-1]
		if indexed {
			dst.text = append(dst.text, e.value...)
		}
	default:
		e, text := d.table.get(index - len(staticTable) - 1)
		if indexed && dst.TooLarge {
			dst.Size += len(text) + FieldOverhead
			return src, true // or one byte could cost a copy of 4 KiB
		}
		split, found = start+int(e.name), e.verdict
		if !indexed {
			text = text[:e.name]
			found.invalid = found.invalid && !validName(text)
		}
		dst.text = append(dst.text, text...)
	}
	if !indexed {
		if src, ok = cutString(&dst.text, src); !ok {
			return nil, false
		}
		found.invalid = found.invalid || !wire.ValidValue(dst.text[split:])
	}

	end := len(dst.text)
	name, value := dst.text[start:split:split], dst.text[split:end:end]
	if remember {
		d.table.add(name, value, found)
	}
	dst.Size += end - start + FieldOverhead
	if dst.Size > d.limits.Kept {
		dst.text, dst.TooLarge = dst.text[:start], true
		return src, true
	}
	if found.invalid && dst.Flaw == nil {
		dst.Flaw = ErrName
		if validName(name) {
			dst.Flaw = ErrValue
		}
	}
	dst.Fields = append(dst.Fields, wire.Field{Name: name, Value: value, Kind: found.kind})
	return src, true
}

// cutInt reads an integer with a prefix of the given bits from src, which is
// not empty. One far larger than any block or table is an error.
func cutInt(src []byte, bits uint) (n int, rest []byte, ok bool) {
	limit := 1<<bits - 1
	if n = int(src[0]) & limit; n < limit {
		return n, src[1:], true
	}
	for i, c := range src[1:min(len(src), 10)] {
		if i < 4 {
			n += int(c&0x7f) << (7 * i)
		} else if c&0x7f != 0 {
			break
		}
		if c&0x80 == 0 {
			return n, src[i+2:], true
		}
	}
	return 0, nil, false
}

func cutString(dst *text, src []byte) (rest []byte, ok bool) { return cutPrefixedString(dst, src, 7) }

// cutPrefixedString reads a string whose length has a prefix of the given bits. The bit above them marks Huffman's code.
func cutPrefixedString(dst *text, src []byte, bits uint) (rest []byte, ok bool) {
	if len(src) == 0 {
		return nil, false
	}
	n, rest, ok := cutInt(src, bits)
	if !ok || n > len(rest) {
		return nil, false
	}
	if src[0]&(1<<bits) == 0 {
		*dst = append(*dst, rest[:n]...)
		return rest[n:], true
	}
	_, err := hpack.HuffmanDecode(dst, rest[:n])
	return rest[n:], err == nil
}
