package e2e_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/molecule-man/go-brrr"

	"github.com/gw/gw/internal/gwtest"
)

// decoded reads a response's body in its Content-Encoding.
func decoded(t *testing.T, resp gwtest.Response) io.Reader {
	switch resp.Header.Get("Content-Encoding") {
	case "gzip":
		r, err := gzip.NewReader(resp.Body)
		gwtest.Must(t, err)
		return r
	case "zstd":
		r, err := zstd.NewReader(resp.Body, zstd.WithDecoderConcurrency(1))
		gwtest.Must(t, err)
		t.Cleanup(r.Close)
		return r
	case "br":
		return brrr.NewReader(resp.Body)
	}
	return resp.Body
}

func TestWhatIsCompressed(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("<p>hello</p>", 50_000)
	c := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, gwtest.Keys{Route: "compress: {}"}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Etag", `"a"`)
		if name, value, ok := strings.Cut(r.Header.Get("Give"), "="); ok {
			w.Header().Set(name, value)
		}
		if r.URL.Path == "/partial" {
			w.WriteHeader(http.StatusPartialContent)
		}
		if r.URL.Path == "/small" {
			_, _ = io.WriteString(w, text[:100])
			return
		}
		_, _ = io.WriteString(w, text)
	})
	for _, tc := range []struct{ path, accept, give, want string }{
		{"/", "gzip, deflate, br, zstd", "", `zstd W/"a" [Accept-Encoding]`},
		{"/", "gzip, br", "Content-Type=application/vnd.api+JSON", `br W/"a" [Accept-Encoding]`},
		{"/", "GZIP, br;q=0.5", "Vary=accept-encoding", `gzip W/"a" [accept-encoding]`},
		{"/", "*, zstd;q=0", "", `br W/"a" [Accept-Encoding]`},
		{"/", "gzip;q=0.5, identity", "", ` "a" [Accept-Encoding]`},
		{"/", "", "", ` "a" [Accept-Encoding]`},
		{"/small", "gzip", "", ` "a" [Accept-Encoding]`},
		{"/partial", "gzip", "", ` "a" [Accept-Encoding]`},
		{"/", "gzip", "Content-Type=image/png", ` "a" []`},
		{"/", "gzip", "Content-Type=text/event-stream", ` "a" []`},
		{"/", "gzip", "Content-Encoding=compress", `compress "a" []`},
		{"/", "gzip", "Cache-Control=public, No-Transform", ` "a" []`},
	} {
		got := c.Open(gwtest.NewRequest(t, "GET", c.URL+tc.path, nil, "Accept-Encoding: "+tc.accept, "Give: "+tc.give))
		gwtest.Equal(t, fmt.Sprint(tc), fmt.Sprint(got.Header.Get("Content-Encoding"), " ", got.Header.Get("Etag"), " ", got.Header["Vary"]), tc.want)
		if body, err := io.ReadAll(decoded(t, got)); err != nil || string(body) != text && (tc.path != "/small" || string(body) != text[:100]) {
			t.Errorf("%v: %d bytes and %v", tc, len(body), err)
		}
	}
}

func TestCompressedStreamIsNotHeldBackAndACutOneNeverLooksWhole(t *testing.T) {
	gwtest.Cases(t, map[string]gwtest.Protocols{"gzip": {In: "h1", Out: "h1"}, "br": {In: "h2c", Out: "h1"}, "zstd": {In: "h1", Out: "h2c"}}, func(t *testing.T, p gwtest.Protocols) {
		name := t.Name()[strings.LastIndexByte(t.Name(), '/')+1:]
		proceed := make(chan struct{})
		c := p.Start(t, gwtest.Keys{Route: "compress: {}"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			_, _ = io.WriteString(w, "{}\n")
			_ = http.NewResponseController(w).Flush()
			<-proceed
			panic(http.ErrAbortHandler)
		})
		got := c.Open(gwtest.NewRequest(t, "GET", c.URL, nil, "Accept-Encoding: "+name))
		body, first := decoded(t, got), make([]byte, 3)
		_, err := io.ReadFull(body, first)
		close(proceed)
		gwtest.Equal(t, "the first line", fmt.Sprint(got.Header.Get("Content-Encoding"), string(first), err), name+"{}\n<nil>")
		if _, err := io.ReadAll(got.Body); err == nil {
			t.Error("the cut response looks whole")
		}
	})
}
