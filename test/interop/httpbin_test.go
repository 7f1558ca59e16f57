package interop

import (
	"compress/gzip"
	"compress/zlib"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/mccutchen/go-httpbin/v2/httpbin"

	"github.com/gw/gw/internal/gwtest"
)

type binCall struct {
	line    string // method and target
	status  int
	header  http.Header
	body    string
	chunked bool
}

func typed(contentType string) http.Header { return http.Header{"Content-Type": {contentType}} }

var binCalls = []binCall{
	{line: "GET /", status: 200},
	{line: "HEAD /head", status: 200},
	{line: "HEAD /bytes/100?seed=1", status: 200},
	{line: "GET /get?a=1&a=2&b=%20%2F+x&empty", status: 200},
	{line: "GET /anything/a%2Fb/%E2%9C%93;v=1", status: 200},
	{line: "PURGE /anything", status: 200},
	{line: "OPTIONS /get", status: 200, header: http.Header{"Origin": {"https://other.test"}, "Access-Control-Request-Headers": {"X-A"}}},
	{line: "GET /headers", status: 200, header: http.Header{"X-Twice": {"1", "2"}, "X-Empty": {""}, "X_under": {"a, b"}, "X-Long": {strings.Repeat("x", 8000)}}},
	{line: "GET /user-agent", status: 200, header: http.Header{"User-Agent": {""}}},
	{line: "POST /post", status: 200},
	{line: "POST /post", status: 200, header: typed("application/json"), body: `{"item": "tea"}`},
	{line: "POST /post", status: 200, header: typed("application/x-www-form-urlencoded"), body: "a=1&b=%26"},
	{line: "POST /post", status: 200, header: typed("multipart/form-data; boundary=b"), body: "--b\r\nContent-Disposition: form-data; name=f; filename=f.txt\r\n\r\ntext\r\n--b--\r\n"},
	{line: "PUT /put", status: 200, header: typed("application/octet-stream"), body: string(gwtest.Noise(500_000))},
	{line: "PATCH /patch", status: 200, header: typed("application/octet-stream"), body: string(gwtest.Noise(500_000)), chunked: true},
	{line: "PUT /put", status: 200, header: http.Header{"Expect": {"100-continue"}, "Content-Type": {"text/plain"}}, body: "after a pause"},
	{line: "DELETE /delete", status: 200, header: typed("text/plain"), body: "why"},
	{line: "POST /get", status: 405},
	{line: "GET /nowhere", status: 404},
	{line: "GET /status/204", status: 204},
	{line: "GET /status/300", status: 300},
	{line: "GET /status/304", status: 304},
	{line: "GET /status/418", status: 418},
	{line: "GET /status/429", status: 429},
	{line: "GET /status/500", status: 500},
	{line: "GET /status/503", status: 503},
	{line: "GET /redirect/2", status: 302},
	{line: "GET /absolute-redirect/2", status: 302},
	{line: "POST /redirect-to?url=/get&status_code=307", status: 307},
	{line: "GET /basic-auth/u/p", status: 401},
	{line: "GET /basic-auth/u/p", status: 200, header: http.Header{"Authorization": {"Basic dTpw"}}},
	{line: "GET /bearer", status: 200, header: http.Header{"Authorization": {"Bearer token"}}},
	{line: "GET /cookies", status: 200, header: http.Header{"Cookie": {"a=1; b=2"}}},
	{line: "GET /cookies/set?a=1", status: 302},
	{line: "GET /response-headers?Set-Cookie=a%3D1&Set-Cookie=b%3D2&Server=bin", status: 200},
	{line: "GET /cache", status: 304, header: http.Header{"If-None-Match": {`"x"`}}},
	{line: "GET /cache/60", status: 200},
	{line: "GET /etag/v1", status: 412, header: http.Header{"If-Match": {`"v2"`}}},
	{line: "GET /range/1000", status: 206, header: http.Header{"Range": {"bytes=10-99"}}},
	{line: "GET /range/1000", status: 416, header: http.Header{"Range": {"bytes=2000-"}}},
	{line: "GET /gzip", status: 200, header: http.Header{"Accept-Encoding": {"gzip"}}},
	{line: "GET /deflate", status: 200},
	{line: "GET /bytes/0", status: 200},
	{line: "GET /bytes/100000?seed=1", status: 200},
	{line: "GET /stream-bytes/100000?seed=1&chunk_size=777", status: 200},
	{line: "GET /stream/20", status: 200},
	{line: "GET /drip?duration=20ms&numbytes=5&delay=0", status: 200},
	{line: "GET /delay/10ms", status: 200},
	{line: "GET /sse?count=3&duration=20ms&delay=0", status: 200},
	{line: "GET /trailers?X-Sum=abc", status: 200},
	{line: "GET /base64/Z3c=", status: 200},
	{line: "GET /encoding/utf8", status: 200},
	{line: "GET /image", status: 200, header: http.Header{"Accept": {"image/webp"}}},
	{line: "GET /image/png", status: 200},
	{line: "GET /links/3/1", status: 200},
	{line: "GET /forms/post", status: 200},
	{line: "GET /html", status: 200},
	{line: "GET /json", status: 200},
	{line: "GET /xml", status: 200},
	{line: "GET /robots.txt", status: 200},
}

// binHost is the Host of every call, since httpbin repeats it in its responses.
const binHost = "bin.test"

func TestHTTPBinRespondsAsItDoesDirectly(t *testing.T) {
	bin := gwtest.Upstream(t, httpbin.New().ServeHTTP)
	for scheme, upstream := range map[string]way{"http": http1, "h2c": h2c} {
		direct := newClient(newTransport(t, upstream))
		for _, w := range []way{http1, http1TLS, h2c, h2} {
			t.Run(w.name+" to "+scheme, func(t *testing.T) {
				client, base := inFrontOf(t, scheme+"://"+bin).client(t, w)
				proto, _, _ := strings.Cut(base, ":")
				for _, c := range binCalls {
					// The direct call says of itself what gw must say of the other.
					want := c.send(t, direct, "http://"+bin, http.Header{
						"X-Forwarded-For": {"127.0.0.1"}, "X-Forwarded-Host": {binHost}, "X-Forwarded-Proto": {proto},
					})
					if want.Status != c.status {
						t.Errorf("%s, directly: status %d, want %d", c.line, want.Status, c.status)
					}
					if diff := cmp.Diff(want, c.send(t, client, base, http.Header{}), cmpopts.EquateEmpty()); diff != "" {
						t.Errorf("%s (-directly +through gw):\n%.2000s", c.line, diff)
					}
				}
			})
		}
	}
}

var eventTime = regexp.MustCompile(`"timestamp":\d+`)

// send makes the call, and takes from the response what rightly differs from one
// call or hop to the next.
func (c binCall) send(t *testing.T, client *http.Client, base string, header http.Header) response {
	t.Helper()
	maps.Copy(header, http.Header{"Host": {binHost}, "User-Agent": {"interop"}, "X-Request-Id": {"1"}})
	maps.Copy(header, c.header)
	var body io.Reader = strings.NewReader(c.body)
	if c.chunked {
		body = io.MultiReader(body) // hides the length
	}
	method, target, _ := strings.Cut(c.line, " ")
	got, err := call(client, method, base+target, header, body)
	if err != nil {
		t.Fatalf("%s: %v", c.line, err)
	}
	got.Header.Del("Date")
	if got.Trailer.Get("Server-Timing") != "" {
		got.Trailer.Set("Server-Timing", "some")
	}
	got.Body = eventTime.ReplaceAllString(decoded(t, got), "")
	if text, ok := withoutHopHeaders(t, got.Body); ok {
		got.Body = text
		got.Header.Del("Content-Length")
	}
	return got
}

func decoded(t *testing.T, a response) string {
	t.Helper()
	var reader io.Reader = strings.NewReader(a.Body)
	var err error
	switch a.Header.Get("Content-Encoding") {
	case "gzip":
		reader, err = gzip.NewReader(reader)
	case "deflate":
		reader, err = zlib.NewReader(reader)
	}
	gwtest.Must(t, err)
	data, err := io.ReadAll(reader)
	gwtest.Must(t, err)
	return string(data)
}

// withoutHopHeaders rewrites a body in which httpbin repeats the request's
// headers, and reports whether it is one.
func withoutHopHeaders(t *testing.T, body string) (string, bool) {
	t.Helper()
	var out strings.Builder
	for decoder := json.NewDecoder(strings.NewReader(body)); decoder.More(); {
		var echo map[string]json.RawMessage
		var header http.Header
		if decoder.Decode(&echo) != nil || json.Unmarshal(echo["headers"], &header) != nil {
			return "", false
		}
		for _, name := range []string{"Via", "Expect", "Transfer-Encoding"} {
			header.Del(name)
		}
		var err error
		echo["headers"], err = json.Marshal(header)
		gwtest.Must(t, err)
		gwtest.Must(t, json.NewEncoder(&out).Encode(echo))
	}
	return out.String(), out.Len() > 0
}
