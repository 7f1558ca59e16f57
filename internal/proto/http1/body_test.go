package http1

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http/httputil"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/gw/gw/internal/proto/wire"
)

// decode returns a body, its trailers, and what follows it in the Reader.
func decode(src io.Reader, length int64, chunked bool) (body, trailers, after string, err error) {
	var r Reader
	var b Body
	defer r.Release()
	for b.Start(&r, length, chunked, 64); err == nil; {
		var p []byte
		if p, err = b.Take(); len(p) == 0 && err == nil && r.Fill(src, 4096) != nil {
			err = b.Closed()
		}
		body += string(p)
	}
	for _, f := range b.Trailers() {
		trailers += string(f.Name) + "=" + string(f.Value) + ";"
	}
	rest, _ := io.ReadAll(src)
	return body, trailers, string(r.Buffered()) + string(rest), err
}

func TestBodyEndsWhereItsFramingSays(t *testing.T) {
	for name, tc := range map[string]struct {
		in                    string
		length                int64
		chunked               bool
		body, trailers, after string
	}{
		"length":   {in: "abcNEXT", length: 3, body: "abc", after: "NEXT"},
		"empty":    {in: "NEXT", after: "NEXT"},
		"close":    {in: "abc", length: wire.Unknown, body: "abc"},
		"chunks":   {in: "1\r\na\r\n00A ;x=y\r\n0123456789\r\n0\r\n\r\nNEXT", chunked: true, body: "a0123456789", after: "NEXT"},
		"trailers": {in: "0\r\nA: 1\r\nHost: evil\r\nB:2\r\n\r\nNEXT", chunked: true, trailers: "A=1;B=2;", after: "NEXT"},
	} {
		t.Run(name, func(t *testing.T) {
			for _, src := range []io.Reader{strings.NewReader(tc.in), iotest.OneByteReader(strings.NewReader(tc.in))} {
				body, trailers, after, err := decode(src, tc.length, tc.chunked)
				if body != tc.body || trailers != tc.trailers || after != tc.after || !errors.Is(err, io.EOF) {
					t.Errorf("got %q, trailers %q, then %q, %v", body, trailers, after, err)
				}
			}
		})
	}
}

func TestCutBodyNeverEndsCleanly(t *testing.T) {
	const whole = "3\r\nabc\r\n0\r\nA: 1\r\n\r\n"
	for n := range len(whole) {
		for _, chunked := range []bool{true, false} {
			if _, _, _, err := decode(strings.NewReader(whole[:n]), int64(len(whole)), chunked); !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%q, chunked %v: %v", whole[:n], chunked, err)
			}
		}
	}
}

func TestMalformedChunksAreRefused(t *testing.T) {
	for _, in := range []string{
		"1\na\r\n0\r\n\r\n", "1\r\na\n0\r\n\r\n", "1\r\nab\r\n0\r\n\r\n", "-1\r\n", "+1\r\n", "0x1\r\n", " 1\r\n", "\r\n",
		"1;a\rb\r\n", "10000000000000000\r\n", "1;" + strings.Repeat("x", maxChunkLine),
		"0\r\nA: 1\n\r\n", "0\r\n folded\r\n\r\n", "0\r\nA: " + strings.Repeat("x", 64),
	} {
		if _, _, _, err := decode(strings.NewReader(in), 0, true); !errors.Is(err, ErrChunk) {
			t.Errorf("%.30q: %v", in, err)
		}
	}
}

func FuzzChunked(f *testing.F) {
	f.Add([]byte("1\r\na\r\n2;x\r\nbc\r\n0\r\nA: 1\r\n\r\n"))
	f.Add([]byte("ffffffffffffffff\r\n"))
	f.Fuzz(func(t *testing.T, in []byte) {
		body, _, _, err := decode(bytes.NewReader(in), 0, true)
		trickled, _, _, trickleErr := decode(iotest.OneByteReader(bytes.NewReader(in)), 0, true)
		if body != trickled || errors.Is(err, io.EOF) != errors.Is(trickleErr, io.EOF) {
			t.Fatalf("at once %q, %v; byte by byte %q, %v", body, err, trickled, trickleErr)
		}
		theirs, theirErr := io.ReadAll(httputil.NewChunkedReader(bufio.NewReader(bytes.NewReader(in))))
		if errors.Is(err, io.EOF) && theirErr == nil && body != string(theirs) {
			t.Fatalf("got %q, net/http %q", body, theirs)
		}
	})
}
