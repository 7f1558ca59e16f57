//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

func TestFramesThatCrossAResetAreIgnored(t *testing.T) {
	c := dialHTTP2(t, http2Server(t, describe))
	c.head(1, http2Post+"|X: 1", false)
	c.want("1 reset PROTOCOL_ERROR")
	c.WriteData(1, false, []byte("a"))
	c.head(1, "x-sum: 1", true)
	c.head(3, http2Post+"|x-sum: 1", true) // from the table, which the ignored trailers filled
	c.wantResponse(3, 200, "POST a/ 0|x-sum: 1|")
	c.WriteData(3, false, []byte("a"))
	c.want("3 reset STREAM_CLOSED")
}

var http2Seeds = []func(*http2Client){
	func(c *http2Client) {
		c.head(1, http2Post+"|content-length: 2|cookie: a|cookie: b", false)
		c.WriteDataPadded(1, true, []byte("hi"), []byte{0})
	},
	func(c *http2Client) {
		c.head(1, http2Post+"|trailer: x|expect: 100-continue", false)
		c.WriteData(1, false, []byte("hi"))
		c.head(1, "x: 1", true)
		c.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1}, http2.Setting{ID: http2.SettingHeaderTableSize})
		c.WriteWindowUpdate(1, 5)
	},
	func(c *http2Client) {
		c.WriteHeaders(http2.HeadersFrameParam{StreamID: 3, EndStream: true, Priority: http2.PriorityParam{Weight: 1}})
		c.WriteContinuation(3, true, c.encode(http2Post))
		c.WriteRSTStream(3, http2.ErrCodeCancel)
		c.WritePing(false, [8]byte{})
	},
}

// misreadable reads the request, and says what is wrong with it.
func misreadable(req *Request) string {
	if req.Fault != nil {
		return ""
	}
	if !wire.ValidName(req.Method) || !wire.ValidValue(req.Target) || bytes.ContainsAny(req.Target, " \t") || !wire.PlainHost(req.Host) {
		return fmt.Sprintf("the request line is %q %q %q", req.Method, req.Host, req.Target)
	}
	for _, f := range req.Fields {
		if !wire.ValidName(f.Name) || !wire.ValidValue(f.Value) || f.Kind != wire.KindOf(f.Name) || f.Kind.HopByHop() {
			return fmt.Sprintf("a field is %q: %q", f.Name, f.Value)
		}
	}
	n, err := len(req.Body), io.EOF
	for more := req.Upload != nil; more; more = err == nil {
		var p []byte
		p, err = req.Upload.Next(req.Task)
		n += len(p)
	}
	if whole := errors.Is(err, io.EOF); req.Length != wire.Unknown && (whole && int64(n) != req.Length || !whole && n > 0 && int64(n) >= req.Length) {
		return fmt.Sprintf("a body of length %d gave %d bytes and %v", req.Length, n, err)
	}
	return ""
}

// FuzzHTTP2 sends anything after the preface, split anywhere. The connection must end with its
// client, and no handler may see a request that could be misread over HTTP/1.1.
func FuzzHTTP2(f *testing.F) {
	faults := make(chan string, 1)
	listener := make(piecesListener)
	serveOn(f, listener, func(req *Request) {
		if fault := misreadable(req); fault != "" {
			select {
			case faults <- fault:
			default:
			}
		}
		responseWith(req, 200, "ok")
	}, func(s *Settings) { s.MaxStreams, s.MaxHeaderBytes = 3, 1<<10 })
	seeds := dialHTTP2(f, http2Server(f, describe))
	for _, seed := range http2Seeds {
		seeds.out.Reset()
		seeds.encoder.SetMaxDynamicTableSizeLimit(0)
		seed(seeds)
		f.Add(bytes.Clone(seeds.out.Bytes()), []byte{})
		f.Add(bytes.Clone(seeds.out.Bytes()), byteByByte)
	}
	seeds.conn.Close()
	preface := h2.AppendFrame([]byte(http2.ClientPreface), h2.FrameSettings, 0, 0, nil)
	f.Fuzz(func(t *testing.T, frames, sizes []byte) {
		listener.send(t, slices.Concat(preface, frames), sizes)
		select {
		case fault := <-faults:
			t.Fatal(fault)
		default:
		}
	})
}
