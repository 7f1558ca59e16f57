package compress

import (
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"

	"github.com/gw/gw/internal/proto/wire"
)

// encoderWindowBits keeps an encoder near 1 MiB, at little cost in size.
const encoderWindowBits = 18

// Encoding is a content coding (RFC 9110, section 8.4.1).
type Encoding struct {
	Field      wire.Field // Content-Encoding
	Extension  string     // of a precompressed file
	name       string
	tagEnd     []byte // takes the place of an entity tag's closing quote
	newEncoder func() encoder
	idle       sync.Pool // of *Body
}

type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// Encodings are in the order that gw prefers, which is by cost. The levels and
// options are constants that the libraries accept, so no constructor fails.
var Encodings = [...]*Encoding{
	newEncoding("zstd", ".zst", func() encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<encoderWindowBits))
		return e
	}),
	newEncoding("br", ".br", func() encoder {
		e, _ := brrr.NewWriterOptions(io.Discard, 3, brrr.WriterOptions{LGWin: encoderWindowBits})
		return e
	}),
	newEncoding("gzip", ".gz", func() encoder {
		e, _ := gzip.NewWriterLevel(nil, 3)
		return e
	}),
}

// Set has bit i set for Encodings[i].
type Set uint8

const allEncodings Set = 1<<len(Encodings) - 1

// VaryEncoding is the field of a response that depends on Accept-Encoding.
var VaryEncoding = wire.NewField("Vary", "Accept-Encoding")

func newEncoding(name, extension string, newEncoder func() encoder) *Encoding {
	return &Encoding{
		Field: wire.NewField("Content-Encoding", name), Extension: extension,
		name: name, tagEnd: []byte(tagMark + name + `"`), newEncoder: newEncoder,
	}
}

// Choose returns the index in Encodings of the one that a request likes best, or -1 for none.
func Choose(request wire.Fields, offered Set) int {
	const header = "accept-encoding"
	others, _ := request.Weight(header, "*")
	plain, _ := request.Weight(header, "identity")
	best, least := -1, max(plain, 1)
	for i, e := range Encodings {
		weight, named := request.Weight(header, e.name)
		if !named {
			weight = others
		}
		if offered&(1<<i) != 0 && weight >= least {
			best, least = i, weight+1
		}
	}
	return best
}

// encodingFor returns the encoding in which gw would compress for a request, or nil.
func encodingFor(request wire.Fields) *Encoding {
	_, fixed := request.Weight("cache-control", "no-transform")
	best := Choose(request, allEncodings)
	if fixed || best < 0 {
		return nil
	}
	return Encodings[best]
}

func withVaryEncoding(fields wire.Fields) wire.Fields {
	_, named := fields.Weight("vary", "accept-encoding")
	_, byAll := fields.Weight("vary", "*")
	if named || byAll {
		return fields
	}
	return append(fields, VaryEncoding)
}
