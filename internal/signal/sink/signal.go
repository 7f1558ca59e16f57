package sink

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/cespare/xxhash/v2"
)

// UUIDLength is that of an id that gw makes.
const UUIDLength = 36

// AppendID appends the signal's id. One that has none gets a UUID of version 7
// (RFC 9562, section 5.7) that no retry or restart changes.
func (s *Signal) AppendID(dst []byte) []byte {
	if len(s.ID) > 0 {
		return append(dst, s.ID...)
	}
	millis := uint64(s.Received / int64(time.Millisecond))
	return AppendUUID(dst, millis<<16|0x7000|s.Serial>>62, s.Serial&(1<<62-1)|1<<63)
}

// AppendUUID appends the text of a UUID.
func AppendUUID(dst []byte, high, low uint64) []byte {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], high)
	binary.BigEndian.PutUint64(id[8:], low)
	dst = hex.AppendEncode(dst, id[:4])
	for _, part := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// AppendLine appends the signal as a line. Its own line breaks become spaces. That keeps
// its meaning, because a string holds none unescaped (RFC 8259, section 7).
func (s *Signal) AppendLine(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, s.Data...)
	replaceWithSpace(dst[start:], '\n')
	replaceWithSpace(dst[start:], '\r')
	return append(dst, '\n')
}

func replaceWithSpace(b []byte, c byte) {
	for i := bytes.IndexByte(b, c); i >= 0; i = bytes.IndexByte(b, c) {
		b[i] = ' '
		b = b[i:]
	}
}

// BatchID is made from which signals these are, so it is the same after a restart exactly if the batch is.
func BatchID(signals []Signal) (id [32]byte) {
	var sum [16]byte
	var digest xxhash.Digest
	digest.Reset()
	for i := range signals {
		binary.BigEndian.PutUint64(sum[:], signals[i].Serial)
		_, _ = digest.Write(sum[:8]) // it takes every write
	}
	binary.BigEndian.PutUint64(sum[:], signals[0].Serial)
	binary.BigEndian.PutUint64(sum[8:], digest.Sum64())
	hex.Encode(id[:], sum[:])
	return id
}
