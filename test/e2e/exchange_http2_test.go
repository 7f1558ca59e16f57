package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/gwtest"
)

// frameConn is one end of an HTTP/2 connection that sends what net/http would not.
type frameConn struct{ *http2.Framer }

func framesOn(w *gwtest.RawConn) frameConn {
	f := http2.NewFramer(w, w.In)
	f.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	_ = f.WriteSettings()
	return frameConn{f}
}

func dialFrames(t *testing.T, g *gwtest.Gateway) frameConn {
	return framesOn(gwtest.Dial(t, g.Address()).Send(http2.ClientPreface))
}

const postFields = ":method: POST|:scheme: http|:authority: a|:path: /"

// head takes bar-separated "name: value" lines.
func (f frameConn) head(id uint32, lines string, end bool) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for line := range strings.SplitSeq(lines, "|") {
		name, value, _ := strings.Cut(line, ": ")
		_ = encoder.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	_ = f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end})
}

// next returns the next head, or a stream's or the connection's end as its :status.
func (f frameConn) next() http.Header {
	for {
		switch frame, err := f.ReadFrame(); frame := frame.(type) {
		case *http2.MetaHeadersFrame:
			header := http.Header{}
			for _, field := range frame.Fields {
				header.Add(field.Name, field.Value)
			}
			return header
		case *http2.RSTStreamFrame:
			return http.Header{":status": {"reset"}, "Code": {frame.ErrCode.String()}}
		case *http2.GoAwayFrame:
			return http.Header{":status": {"goaway"}}
		case nil:
			return http.Header{":status": {fmt.Sprint(err)}}
		}
	}
}

func TestCookieCrumbsAreJoined(t *testing.T) {
	t.Parallel()
	f := dialFrames(t, gwtest.StartEcho(t, gwtest.Keys{}))
	f.head(1, postFields+"|cookie: a=1|x: y|cookie: b=2|host: other|te: trailers", true)
	gwtest.HasHeaders(t, f.next(), "Got-Cookie: a=1; b=2|Got-Host: a|Got-Te: trailers")
}

func TestMalformedStreamsReachNoEndpointWhole(t *testing.T) {
	type row struct {
		head string
		data []string
	}
	gwtest.Cases(t, map[string]row{
		"less than the length":   {postFields + "|content-length: 5", []string{"ab"}},
		"more than the length":   {postFields + "|content-length: 2", []string{"ab", "c"}},
		"data after length 0":    {postFields + "|content-length: 0", []string{"", "c"}},
		"length and no data":     {postFields + "|content-length: 5", nil},
		"two lengths":            {postFields + "|content-length: 1|content-length: 2", []string{"a"}},
		"chunks":                 {postFields + "|transfer-encoding: chunked", []string{"0\r\n\r\n"}},
		"connection header":      {postFields + "|connection: x", nil},
		"line break in a value":  {postFields + "|x: a\r\ny:b", nil},
		"space in a name":        {postFields + "|x y: z", nil},
		"space in the path":      {postFields + "a HTTP/1.1", nil},
		"space in the query":     {postFields + "?a b", nil},
		"space in the method":    {strings.Replace(postFields, "POST", "GET /x", 1), nil},
		"space in the authority": {strings.Replace(postFields, ": a", ": a b", 1), nil},
		"URL as the path":        {strings.Replace(postFields, ": /", ": http://b/", 1), nil},
		"CONNECT":                {":method: CONNECT|:authority: a:443", nil},
		"large head":             {postFields + "|x: " + strings.Repeat("x", 1500) + "|y: " + strings.Repeat("y", 1500), nil},
	}, func(t *testing.T, tc row) {
		var whole atomic.Int64
		g := gwtest.Start(t, gwtest.Keys{Listener: "max_header_bytes: 2KiB"}.YAML(gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
			if _, err := io.ReadAll(r.Body); err == nil {
				whole.Add(1)
			}
		})))
		f := dialFrames(t, g)
		f.head(1, tc.head, tc.data == nil)
		for i, data := range tc.data {
			if i > 0 {
				gwtest.Dial(t, g.Address()).Ask("GET /") // gives a hasty gw the time to pass the start on
				whole.Add(-1)
			}
			_ = f.WriteData(1, i == len(tc.data)-1, []byte(data))
		}
		if status := f.next().Get(":status"); status != "reset" && status != "400" && status != "431" {
			t.Errorf("got %s", status)
		}
		gwtest.Equal(t, "whole requests", whole.Load(), 0)
	})
}

func TestResponseWhoseLengthDisagreesNeverLooksWhole(t *testing.T) {
	gwtest.Cases(t, map[string][]string{"no data": nil, "less": {"a"}, "more": {"abc"}, "more, later": {"ab", "c"}}, func(t *testing.T, data []string) {
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			w.ReadN(len(http2.ClientPreface))
			f := framesOn(w)
			f.next()
			f.head(1, ":status: 200|content-length: 2", data == nil)
			for i, piece := range data {
				_ = f.WriteData(1, i == len(data)-1, []byte(piece))
			}
			_, _ = io.Copy(io.Discard, w.In)
		})
		a := gwtest.Dial(t, gwtest.Start(t, gwtest.Keys{}.YAML("h2c://"+up)).Address()).Ask("POST /")
		if a.StatusCode != 502 && a.Err == nil {
			t.Errorf("%d %q looks whole", a.StatusCode, a.Text)
		}
	})
}

func TestEarlyYesReachesAStreamThatIsStillOpen(t *testing.T) {
	t.Parallel()
	up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		w.ReadHead()
		w.Send(gwtest.CRLF("HTTP/1.1 200 OK|Content-Length: 2||ok")).ReadN(100)
	})
	f := dialFrames(t, gwtest.Start(t, gwtest.Keys{}.YAML(up)))
	f.head(1, postFields, false)
	gwtest.HasHeaders(t, f.next(), ":status: 200")
}

func TestStreamsAndResetsAreBounded(t *testing.T) {
	t.Parallel()
	began := make(chan struct{}, 1000)
	g := gwtest.Start(t, gwtest.Keys{Listener: "max_streams: 2"}.YAML(gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		began <- struct{}{}
		<-r.Context().Done()
	})))
	f := dialFrames(t, g)
	for _, id := range []uint32{1, 3} {
		f.head(id, postFields, true)
		gwtest.Receive(t, "command", began)
	}
	f.head(5, postFields, true)
	gwtest.HasHeaders(t, f.next(), ":status: reset")
	_ = f.WriteRSTStream(1, http2.ErrCodeCancel)
	for id := uint32(7); id < 3000; id += 2 {
		f.head(id, postFields, true)
		_ = f.WriteRSTStream(id, http2.ErrCodeCancel)
	}
	gwtest.HasHeaders(t, f.next(), ":status: goaway")
}

func TestIdleHTTP2ConnectionIsClosed(t *testing.T) {
	t.Parallel()
	gwtest.HasHeaders(t, dialFrames(t, gwtest.StartEcho(t, gwtest.Keys{Listener: "idle_timeout: 50ms"})).next(), ":status: goaway")
}

func TestCutGRPCStreamEndsInAStatus(t *testing.T) {
	t.Parallel()
	cut := make(chan struct{})
	r := gwtest.Protocols{In: "h2c", Out: "h2c"}.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		_ = http.NewResponseController(w).Flush()
		<-cut
		panic(http.ErrAbortHandler)
	})
	a := r.Open(gwtest.NewRequest(t, "POST", r.URL, nil, "Content-Type: application/grpc"))
	close(cut)
	gwtest.HasHeaders(t, a.ReadAll().Trailer, "Grpc-Status: 13")
}
