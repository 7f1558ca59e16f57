//go:build !race

package e2e_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestFilesAndCompressionAllocateNothing(t *testing.T) {
	text := strings.Repeat("0123456789", 200) + "end"
	dir := site(t, map[string]string{"index.html": text, "a.js": text, "large.js": strings.Repeat(" ", 20_000) + "end", "packed.js": text, "packed.js.gz": "packed"})
	g, _ := gwtest.Startf(t, "routes: [{files: {dir: %q}, compress: {}}]", dir)
	const lastChunk = "\r\n0\r\n\r\n"
	for _, tc := range []struct{ path, encoding, end string }{
		{"/a.js", "identity", "end"}, {"/large.js", "identity", "end"}, {"/", "identity", "end"},
		{"/a.js", "gzip\r\nIf-None-Match: \"a-gw-gzip\"\r\nIf-Modified-Since: Tue, 14 Nov 2023 22:13:20 GMT", lastChunk},
		{"/packed.js", "gzip", "packed"},
		{"/a.js", "gzip", lastChunk}, {"/a.js", "br", lastChunk}, {"/a.js", "zstd", lastChunk},
	} {
		request := fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: a\r\nAccept-Encoding: %s\r\n\r\n", tc.path, tc.encoding)
		c, buf, end := gwtest.Dial(t, g.Address()), make([]byte, 32<<10), []byte(tc.end)
		// The mean is rounded down, which leaves out that a file is looked up anew each second.
		allocations := testing.AllocsPerRun(500, func() {
			_, _ = c.Write(request)
			for have := 0; !bytes.HasSuffix(buf[:have], end); {
				n, err := c.Read(buf[have:])
				gwtest.Must(t, err)
				have += n
			}
		})
		if allocations > 0 {
			t.Errorf("%s in %s: %v allocations", tc.path, tc.encoding, allocations)
		}
	}
}
