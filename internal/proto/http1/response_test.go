package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/proto/wire"
)

func TestResponseIsWrittenAgainWithoutItsHopByHopFields(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for name, tc := range map[string]struct {
		in, want string
		close    bool
	}{
		"order, case and repeats": {ok + "b: 1\r\nA: 2\r\nb: 3\r\n\r\n", ok + "b: 1\r\nA: 2\r\nb: 3\r\n\r\n", false},
		"nominated":               {ok + "Connection: x-a, Content-Length\r\nX-A: 1\r\nKeep-Alive: 5\r\nContent-Length: 0\r\n\r\n", ok + "Content-Length: 0\r\n\r\n", false},
		"sloppy":                  {"HTTP/1.1 200\nA \t: 1 \n\n", ok + "A: 1\r\n\r\n", false},
		"own reason":              {"HTTP/1.1 299 Fine by me\r\n\r\n", "HTTP/1.1 299 Fine by me\r\n\r\n", false},
		"equal lengths":           {ok + "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", ok + "Content-Length: 1\r\n\r\n", false},
		"length and chunks":       {ok + "Content-Length: 1\r\nTransfer-Encoding: Chunked\r\n\r\n", ok + "\r\n", true},
		"HTTP/1.0":                {"HTTP/1.0 200 OK\r\n\r\n", ok + "\r\n", true},
		"HTTP/1.0 kept alive":     {"HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n\r\n", ok + "\r\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			var resp wire.Response
			hop, err := ParseResponse(&resp, []byte(tc.in))
			if err != nil {
				t.Fatal(err)
			}
			if got := AppendResponse(nil, &resp, Hop{Length: wire.Unknown}); string(got) != tc.want || hop.Close != tc.close {
				t.Errorf("got %q, close %v", got, hop.Close)
			}
		})
	}
}

func TestBrokenResponsesAreRefused(t *testing.T) {
	const ok = "HTTP/1.1 200 OK\r\n"
	for _, in := range []string{
		"SSH-2.0-x\r\n", "HTTP/2.0 200 OK\r\n", "HTTP/1.1 20 OK\r\n", "HTTP/1.1 2000\r\n", "HTTP/1.1 099 x\r\n", "HTTP/1.1 200 a\rb\r\n",
		ok + "no colon\r\n", ok + "A: 1\r\n folded: 2\r\n", ok + "A: \x00\r\n", ok + ": 1\r\n",
		ok + "Content-Length: 1\r\nContent-Length: 2\r\n", ok + "Content-Length: -1\r\n", ok + "Transfer-Encoding: gzip, chunked\r\n",
		ok + strings.Repeat("A: 1\r\n", wire.MaxFields+1), ok + "Connection: " + strings.Repeat("a,", maxNominated+1) + "\r\n",
	} {
		if _, err := ParseResponse(new(wire.Response), []byte(in+"\r\n")); err == nil {
			t.Errorf("%.60q was accepted", in)
		}
	}
}

// FuzzResponse checks that whatever gw accepts, it writes as a head that net/http reads alike.
func FuzzResponse(f *testing.F) {
	f.Add([]byte("HTTP/1.1 200 OK\r\nContent-Length: 5\r\nA: b\r\n\r\n"))
	f.Add([]byte("HTTP/1.0 404\nTransfer-Encoding: chunked\nConnection: a\na : 1\n\n"))
	f.Fuzz(func(t *testing.T, in []byte) {
		var resp wire.Response
		hop, err := ParseResponse(&resp, in)
		if err != nil || resp.Fields.Has(wire.Trailer) { // net/http judges what Trailer names
			return
		}
		out := AppendResponse(nil, &resp, Hop{Length: hop.Length, Chunked: hop.Chunked})
		rest := bufio.NewReader(bytes.NewReader(out))
		theirs, err := http.ReadResponse(rest, nil)
		if err != nil {
			t.Fatalf("%q: %v", out, err)
		}
		defer theirs.Body.Close()
		if theirs.StatusCode != resp.Status || rest.Buffered() > 0 || !wire.Bodiless(resp.Status) && theirs.ContentLength != hop.Length {
			t.Fatalf("%q: status %d, length %d, %d bytes over", out, theirs.StatusCode, theirs.ContentLength, rest.Buffered())
		}
	})
}

func BenchmarkParseResponse(b *testing.B) {
	head := []byte("HTTP/1.1 200 OK\r\nServer: nginx\r\nDate: Fri, 25 Dec 2026 12:00:00 GMT\r\nContent-Type: application/json\r\nContent-Length: 11\r\nConnection: keep-alive\r\n\r\n")
	var resp wire.Response
	b.ReportAllocs()
	for b.Loop() {
		if _, err := ParseResponse(&resp, head); err != nil {
			b.Fatal(err)
		}
	}
}
