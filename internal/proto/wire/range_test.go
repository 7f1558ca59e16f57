package wire

import "testing"

func FuzzParseRange(f *testing.F) {
	f.Add("bytes=2-9", uint32(4))
	f.Add("bytes=-99999999999999999999", uint32(1))
	f.Fuzz(func(t *testing.T, value string, size uint32) {
		status, offset, length := ParseRange([]byte(value), int64(size))
		if offset < 0 || length < 0 || offset+length > int64(size) || status == 206 && length == 0 {
			t.Errorf("%q of %d bytes: %d, with %d bytes from %d", value, size, status, length, offset)
		}
	})
}
