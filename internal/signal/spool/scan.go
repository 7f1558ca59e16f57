package spool

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// readSize is how much of a segment is read at a time, unless a record is larger.
const readSize = 256 << 10

// run is sound records that follow each other in a segment.
type run struct {
	records []byte
	offset  int64 // of the first
	end     int64 // the number after that of the last signal
}

// scanner finds the sound records of segments. Its buffer holds one run at a time.
type scanner struct{ buf []byte }

// next returns the first run between offset and size, passing over damage. It
// has no records if there is none.
func (s *scanner) next(f io.ReaderAt, seg *segment, offset, size int64) (run, error) {
	var marker [4]byte
	binary.LittleEndian.PutUint32(marker[:], uint32(seg.salt))
	for want := int64(readSize); size-offset > headerSize; {
		want = min(want, size-offset)
		s.buf = slices.Grow(s.buf[:0], int(want))[:want]
		n, err := f.ReadAt(s.buf, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return run{}, err
		}
		if int64(n) < want {
			size = offset + int64(n) // the file has lost its end
		}
		rest := record(s.buf[:n])
		for want = readSize; len(rest) >= headerSize; {
			if found := leadingRun(rest, seg, offset, size); len(found.records) > 0 {
				return found, nil
			}
			if rest.plausible(seg.salt, offset, size) && rest.length() > int64(len(rest)) {
				want = max(rest.length(), readSize)
				break
			}
			skip := 1 + bytes.Index(rest[1:], marker[:])
			if skip == 0 {
				skip = len(rest) - len(marker) + 1 // a marker may begin in the last bytes
			}
			rest, offset = rest[skip:], offset+int64(skip)
		}
	}
	return run{}, nil
}

func leadingRun(b record, seg *segment, offset, size int64) run {
	found := run{offset: offset, end: b.first()}
	for r := b; len(r) >= headerSize; r = r[r.length():] {
		taken := int64(len(found.records))
		if !r.plausible(seg.salt, offset+taken, size) || r.length() > int64(len(r)) || r.first() != found.end || !r.sound(seg) {
			break
		}
		found.records, found.end = b[:taken+r.length()], r.end()
	}
	return found
}
