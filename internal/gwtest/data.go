package gwtest

import (
	"compress/gzip"
	"io"
	"math/rand/v2"
	"strings"
)

// Noise is the same n bytes on each call, and does not compress.
func Noise(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

// Gzip compresses text.
func Gzip(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a strings.Builder does not fail
	_ = w.Close()
	return packed.String()
}
