package e2e_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3RequestThatIsMalformedReachesNoEndpointWhole(t *testing.T) {
	var whole atomic.Int64
	s := startHTTP3(t, gwtest.Keys{}, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err == nil {
			whole.Add(1)
		}
	})
	const malformed, unexpected = "H3_MESSAGE_ERROR", "closed: H3_FRAME_UNEXPECTED"
	type row struct {
		want   string
		frames [][]byte
	}
	sent := func(want string, frames ...[]byte) row { return row{want, frames} }
	target := func(path string) []byte {
		return fieldsFrame(":method: GET", ":scheme: https", ":authority: a", ":path: "+path)
	}
	large := strings.Repeat("x", 100_000)
	for name, r := range map[string]row{
		"a line break in a value":   sent(malformed, headFrame("GET", "a: b\r\nc: d")),
		"a line break in the path":  sent(malformed, target("/ HTTP/1.1\r\nX: y")),
		"a line break in a trailer": sent(malformed, headFrame("POST"), dataFrame("a"), fieldsFrame("a: b\r\n\r\nGET /")),
		"a NUL in a value":          sent(malformed, headFrame("GET", "a: b\x00c")),
		"extended CONNECT":          sent(malformed, headFrame("CONNECT", ":protocol: websocket")),
		"CONNECT":                   sent("400", fieldsFrame(":method: CONNECT", ":authority: a:1")),
		"a capital in a name":       sent(malformed, headFrame("GET", "Name: b")),
		"transfer-encoding":         sent(malformed, headFrame("POST", "transfer-encoding: chunked")),
		"connection":                sent(malformed, headFrame("GET", "connection: close")),
		"two lengths":               sent(malformed, headFrame("POST", "content-length: 1", "content-length: 2"), dataFrame("a")),
		"a late pseudo-header":      sent(malformed, headFrame("GET", "a: b", ":path: /other")),
		"no path":                   sent(malformed, fieldsFrame(":method: GET", ":scheme: https")),
		"a short body":              sent(malformed, headFrame("POST", "content-length: 2"), dataFrame("a")),
		"a long body":               sent(malformed, headFrame("POST", "content-length: 0"), dataFrame("a")),
		"a long body that flows":    sent(malformed, headFrame("POST", "content-length: 100000"), dataFrame(large), dataFrame("a")),
		"a pseudo-header that ends": sent(malformed, headFrame("POST"), dataFrame("a"), fieldsFrame(":path: /")),
		"no head":                   sent("H3_INCOMPLETE_REQUEST", http3Frame(0x21, "grease")),
		"a space in the path":       sent("400", target("/a b")),
		"a space in the method":     sent("400", headFrame("GET /")),
		"a large head":              sent("431", headFrame("GET", "a: "+large[:40_000])),
		"a huge head":               sent("431", headFrame("GET", "a: "+large)),
		"a head that unpacks":       sent("431", headFrame("GET", slices.Repeat([]string{"accept: */*"}, 3000)...)),
		"data first":                sent(unexpected, dataFrame("a")),
		"data after trailers":       sent(unexpected, headFrame("POST"), fieldsFrame("a: b"), dataFrame("a")),
		"settings":                  sent(unexpected, http3Frame(4, "")),
		"half a frame":              sent("closed: H3_FRAME_ERROR", headFrame("POST"), dataFrame("abc")[:3]),
		"the dynamic table":         sent("closed: QPACK_DECOMPRESSION_FAILED", http3Frame(1, "\x00\x00\x80")),
	} {
		stream := sendFrames(t, s.dial(nil), r.frames...)
		_ = stream.Close() // it may have been reset
		gwtest.Equal(t, "the response to "+name, nextStatus(stream), r.want)
	}
	s.AwaitMetric(0, "gw_memory_bytes", `share="requests"`)
	gwtest.Equal(t, "whole requests", whole.Load(), 0)
}

func TestHTTP3UploadThatIsResetAfterItsLastByteNeverLooksWhole(t *testing.T) {
	const size = 200_000
	began, ended := make(chan bool, 1), make(chan error, 1)
	s := startHTTP3(t, gwtest.Keys{}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, size/2)
		began <- true
		_, err := io.ReadAll(r.Body)
		ended <- err
	})
	s.reload(gwtest.Keys{Listener: "body_timeout: 500ms"}, "http3: true")
	for _, resets := range []bool{true, false} {
		stream := sendFrames(t, s.dial(nil), headFrame("POST", "content-length: 200000"), dataFrame(strings.Repeat("x", size)))
		gwtest.Receive(t, "the upload", began)
		if resets {
			stream.CancelWrite(0x10c)
		}
		gwtest.Equal(t, "the endpoint's error", gwtest.Receive(t, "the end", ended), io.ErrUnexpectedEOF)
	}
}

func TestHTTP3RequestWhoseEndComesLateHasNoBody(t *testing.T) {
	framing := make(chan []string, 1)
	s := startHTTP3(t, gwtest.Keys{}, func(_ http.ResponseWriter, r *http.Request) { framing <- r.TransferEncoding })
	stream := sendFrames(t, s.dial(nil), headFrame("GET"))
	gwtest.Await(t, "the head", func() bool { return s.Metric("gw_memory_bytes", `share="requests"`) > 16<<10 })
	gwtest.Must(t, stream.Close())
	gwtest.Equal(t, "the status", nextStatus(stream), "200")
	gwtest.Equal(t, "the codings", len(<-framing), 0)
}

func TestHTTP3ControlStreamsAreChecked(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	for want, streams := range map[string][]string{
		"H3_MISSING_SETTINGS":      {"\x00\x07\x01\x00"},
		"H3_SETTINGS_ERROR":        {"\x00\x04\x02\x02\x00"},
		"H3_FRAME_UNEXPECTED":      {"\x00\x04\x00\x00\x00"},
		"H3_STREAM_CREATION_ERROR": {"\x21ignored", "\x02", "\x02"},
	} {
		conn := s.dial(nil)
		for _, text := range streams {
			stream, err := conn.OpenUniStream()
			gwtest.Must(t, err)
			_, _ = io.WriteString(stream, text)
		}
		gwtest.Equal(t, "the end", awaitClose(t, conn), "closed: "+want)
	}
}

func awaitClose(t *testing.T, conn *quic.Conn) string {
	t.Helper()
	gwtest.Receive(t, "the connection's end", conn.Context().Done())
	return codeOf(context.Cause(conn.Context()))
}
