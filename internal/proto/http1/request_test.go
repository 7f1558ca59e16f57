package http1

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"slices"
	"testing"

	"github.com/gw/gw/internal/proto/wire"
)

// FuzzHead holds gw to net/http's reading of every head that both accept, and
// of the head that gw then sends on.
func FuzzHead(f *testing.F) {
	for _, seed := range []string{
		"GET /a?b HTTP/1.1\r\nHost: a\r\nX: 1\r\nx:\t2 \r\n\r\n",
		"POST http://b:1?q HTTP/1.1\r\nHost: a\r\nContent-Length: 03\r\n\r\nabc",
		"PUT / HTTP/1.1\r\nHost: [::1]\r\nTransfer-Encoding: Chunked\r\nConnection: x, close\r\nX: 1\r\n\r\n",
		"OPTIONS * HTTP/1.0\r\nConnection: keep-alive\r\n\r\n",
		"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a\r\nX: a\rb\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a\r\nX: a\x7f\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a\r\nX: a\r\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a\r\nX\x80: a\r\n\r\n",
		"GET / HTTP/1.1\r\nHost: a\r\nX: a\r\n \r\n\r\n",
		"GET / HTTP/1.1\nHost: a\r\n b\r\n\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var in Reader
		defer in.Release()
		in.Filled(copy(in.Room(len(data)), data))
		head := in.Block()
		if len(head) <= len("\r\n") {
			return
		}
		var req wire.Request
		_, err := ParseRequest(&req, head)
		if err != nil {
			return
		}
		if _, err := ScanFields(nil, head[bytes.IndexByte(head, '\n')+1:], true); err != nil {
			t.Fatalf("%q passed, though %v", head, err)
		}
		sent := AppendRequest(nil, &req)
		if lines := bytes.Count(sent, []byte("\r\n")); lines != bytes.Count(sent, []byte("\n")) || lines != bytes.Count(sent, []byte("\r")) {
			t.Fatalf("%q has a stray line break", sent)
		}
		for _, text := range [][]byte{head, sent} {
			source := bufio.NewReader(bytes.NewReader(text))
			theirs, err := http.ReadRequest(source)
			if err != nil {
				continue // it also judges escapes and Trailer, which gw leaves to the endpoint
			}
			if rest, _ := io.ReadAll(source); len(rest) > 0 || theirs.Method != string(req.Method) || theirs.ContentLength != req.Length ||
				theirs.RequestURI[0] == '/' && (theirs.RequestURI != string(req.Target) || theirs.Host != string(req.Host)) {
				t.Fatalf("%q: net/http reads %+v, gw sends %q", text, theirs, sent)
			}
			for _, field := range req.Fields {
				if field.Kind != wire.Trailer && !slices.Contains(theirs.Header.Values(string(field.Name)), string(field.Value)) {
					t.Fatalf("%q: net/http finds no %s: %s", text, field.Name, field.Value)
				}
			}
		}
	})
}
