package background

import (
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// fieldBytes is the size of a wire.Field.
const fieldBytes = 56

// memoryOf returns what a copy of fields takes, with a text of that size.
func memoryOf(text int, fields wire.Fields) int { return buffer.Size(text) + len(fields)*fieldBytes }

// keep copies p into text, which has room for it.
func keep(text *buffer.Buffer, p []byte) []byte {
	start := len(text.B)
	text.B = append(text.B, p...)
	return text.B[start:len(text.B):len(text.B)]
}

func keepFields(text *buffer.Buffer, dst, fields wire.Fields) wire.Fields {
	for _, f := range fields {
		dst = append(dst, wire.Field{Name: keep(text, f.Name), Value: keep(text, f.Value), Kind: f.Kind})
	}
	return dst
}
