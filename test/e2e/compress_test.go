package e2e_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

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
		{"/", "gzip, deflate, br, zstd", "", `zstd "a-gw-zstd" [Accept-Encoding]`},
		{"/", "gzip, br", "Content-Type=application/vnd.api+JSON", `br "a-gw-br" [Accept-Encoding]`},
		{"/", "GZIP, br;q=0.5", "Vary=accept-encoding", `gzip "a-gw-gzip" [accept-encoding]`},
		{"/", "*, zstd;q=0", "", `br "a-gw-br" [Accept-Encoding]`},
		{"/", "gzip;q=0.5, identity", "", ` "a" [Accept-Encoding]`},
		{"/", "", "", ` "a" [Accept-Encoding]`},
		{"/", "gzip", `Etag=W/"a"`, `gzip W/"a" [Accept-Encoding]`},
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
	declined := c.Open(gwtest.NewRequest(t, "GET", c.URL, nil, "Accept-Encoding: gzip", "Connection: Upgrade", "Upgrade: websocket"))
	gwtest.Equal(t, "the coding after an upgrade was declined", declined.Header.Get("Content-Encoding"), "gzip")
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

func TestConditionsHoldBehindCompress(t *testing.T) {
	t.Parallel()
	text, date := strings.Repeat("hello ", 500), time.Unix(1700000000, 0).UTC()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", `"v7"`)
		http.ServeContent(w, r, "a.txt", date, strings.NewReader(text))
	})
	g, _ := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes: [{path: /f, strip_prefix: true, files: {dir: %q}, compress: {}}, {methods: [GET], pool: app, compress: {}}, {pool: app}]`, up, site(t, map[string]string{"a.txt": text}))
	for _, path := range []string{"/a.txt", "/f/a.txt"} {
		plain := askRaw(t, g, "GET "+path).Header.Get("Etag")
		packed := askRaw(t, g, "GET "+path, "Accept-Encoding: gzip").Header.Get("Etag")
		fill := strings.NewReplacer("PLAIN", plain, "PACKED", packed).Replace
		for headers, want := range map[string]string{
			"Accept-Encoding: gzip|If-None-Match: \"x\", PACKED":     "304 PACKED",
			"Accept-Encoding: gzip|If-None-Match: W/PACKED":          "304 PACKED",
			"Accept-Encoding: gzip|If-None-Match: PLAIN":             "304 PLAIN",
			"Accept-Encoding: identity|If-None-Match: PACKED":        "200 PLAIN",
			"Accept-Encoding: gzip|If-Match: PACKED":                 "200 PACKED",
			"Accept-Encoding: gzip|Range: bytes=9-|If-Range: PACKED": "200 PACKED",
			"Accept-Encoding: gzip|Range: bytes=9-|If-Range: PLAIN":  "206 PLAIN",
		} {
			got := askRaw(t, g, "GET "+path, strings.Split(fill(headers), "|")...)
			gwtest.Equal(t, path+" "+headers, fmt.Sprint(got.StatusCode, " ", got.Header.Get("Etag")), fill(want))
		}
		gwtest.Equal(t, "plain bytes after packed ones", askRaw(t, g, "GET "+path, "Range: bytes=9-", "If-Match: "+packed).StatusCode, 412)
	}
	for tag, want := range map[string]int{`"v7-gw-br"`: 200, `"v7"`: 200, `"v6-gw-br"`: 412, `"v7-gzip"`: 412} {
		gwtest.Equal(t, "a write by another route with "+tag, askRaw(t, g, "PUT /a.txt", "If-Match: "+tag).StatusCode, want)
	}
	byDate := askRaw(t, g, "GET /a.txt", "Accept-Encoding: gzip", "If-Modified-Since: "+date.Format(http.TimeFormat))
	gwtest.Equal(t, "a 304 by date", fmt.Sprint(byDate.StatusCode, byDate.Header["Etag"]), "304 []")
}
