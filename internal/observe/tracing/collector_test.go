package tracing

import (
	"testing"
	"unicode/utf8"
)

func FuzzPartialSuccess(f *testing.F) {
	f.Add([]byte("\x0a\x09\x08\x01\x12\x05stale"))
	f.Add([]byte("{}"))
	f.Fuzz(func(t *testing.T, response []byte) {
		if err := readPartialSuccess(response); err != nil && !utf8.ValidString(err.Error()) {
			t.Errorf("%q gives the error %q", response, err)
		}
	})
}
