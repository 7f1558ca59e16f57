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
	dst = append(dst, "00000000-0000-0000-0000-000000000000"...)
	text := (*[UUIDLength]byte)(dst[len(dst)-UUIDLength:])
	second, third := hexDigits(uint32(high)), hexDigits(uint32(low>>32))
	binary.BigEndian.PutUint64(text[0:], hexDigits(uint32(high>>32)))
	binary.BigEndian.PutUint32(text[9:], uint32(second>>32))
	binary.BigEndian.PutUint32(text[14:], uint32(second))
	binary.BigEndian.PutUint32(text[19:], uint32(third>>32))
	binary.BigEndian.PutUint32(text[24:], uint32(third))
	binary.BigEndian.PutUint64(text[28:], hexDigits(uint32(low)))
	return dst
}

// hexDigits returns the eight digits of n, one in each byte. Package hex takes several times as long.
func hexDigits(n uint32) uint64 {
	const ones = 0x0101010101010101
	digits := uint64(n)
	digits = (digits | digits<<16) & 0x0000ffff0000ffff
	digits = (digits | digits<<8) & 0x00ff00ff00ff00ff
	digits = (digits | digits<<4) & 0x0f0f0f0f0f0f0f0f
	letters := (digits + ones*6) >> 4 & ones // 1 for each digit above 9
	return digits + ones*'0' + letters*('a'-'9'-1)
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
