package h3

import (
	"fmt"
	"slices"
	"testing"
)

// readRequest feeds a stream in pieces of one size, and describes what came of it.
func readRequest(stream []byte, pieceSize int) string {
	r := Request{MaxBlock: 8}
	defer r.Release()
	for piece := range slices.Chunk(stream, pieceSize) {
		if v := r.Feed(piece); v != nil {
			return v.What
		}
	}
	if v := r.End(); v != nil {
		return v.What
	}
	return fmt.Sprintf("%s|%s|%s|%v", r.Head.Block.Bytes(), r.Data.Bytes(), r.Trailers.Block.Bytes(), r.Head.TooLarge)
}

func readControl(stream []byte, pieceSize int) *Violation {
	var c Control
	for piece := range slices.Chunk(stream, pieceSize) {
		if v := c.Feed(piece); v != nil {
			return v
		}
	}
	return nil
}

func TestRequestIsSortedIntoItsParts(t *testing.T) {
	for stream, want := range map[string]string{
		"\x01\x04head": "head|||false",
		"\x21\x01x\x01\x04head\x00\x02bo\x00\x00\x40\x00\x40\x02dy\x01\x04tail\x21\x00": "head|body|tail|false",
		"\x01\x09123456789\x00\x01a":  "|a||true",
		"\x00\x01a":                   ErrFrameUnexpected.What,
		"\x01\x01h\x01\x01t\x01\x01t": ErrFrameUnexpected.What,
		"\x01\x01h\x08\x00":           ErrFrameUnexpected.What,
		"\x01\x01h\x00\x02a":          ErrFrame.What,
		"\x01\x01h\x00":               ErrFrame.What,
	} {
		for _, pieceSize := range []int{1, 3, 100} {
			if got := readRequest([]byte(stream), pieceSize); got != want {
				t.Errorf("%q in pieces of %d: %s, want %s", stream, pieceSize, got, want)
			}
		}
	}
}

func TestControlStreamIsChecked(t *testing.T) {
	for stream, want := range map[string]*Violation{
		"\x04\x04\x01\x00\x21\x05\x21\x01x\x07\x01\x00\x0d\x01\x00": nil,
		string(AppendControlStart(nil, 1<<20)[1:]):                  nil,
		"\x21\x00":                 ErrMissingSettings,
		"\x04\x00\x04\x00":         ErrFrameUnexpected,
		"\x04\x00\x03\x01\x00":     ErrPush,
		"\x04\x04\x06\x00\x06\x00": ErrSettings,
		"\x04\x01\x06":             ErrFrame,
		"\x04\x7f\xff":             ErrSettingsSize,
	} {
		if got := readControl([]byte(stream), 1); got != want {
			t.Errorf("%q: %v, want %v", stream, got, want)
		}
	}
}

func FuzzPiecesDoNotMatter(f *testing.F) {
	f.Add([]byte("\x01\x04head\x00\x02ab\x01\x01t"), uint8(0))
	f.Add([]byte("\x04\x02\x06\x01\x07\x01\x00"), uint8(2))
	f.Fuzz(func(t *testing.T, stream []byte, size uint8) {
		whole, pieceSize := len(stream)+1, int(size)+1
		if a, b := readRequest(stream, whole), readRequest(stream, pieceSize); a != b {
			t.Errorf("as a request: %q whole, and %q in pieces", a, b)
		}
		if a, b := readControl(stream, whole), readControl(stream, pieceSize); a != b {
			t.Errorf("as a control stream: %v whole, and %v in pieces", a, b)
		}
	})
}
