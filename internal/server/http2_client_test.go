//nolint:errcheck // a failed write of the test's client shows in what it reads next
package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/proto/wire"
)

const (
	http2Patience = 20 * time.Second
	http2Post     = ":method: POST|:scheme: http|:authority: a|:path: /"
)

// http2Server serves handler until the test ends. edit changes the default settings.
func http2Server(t testing.TB, handler func(*Request), edit ...func(*Settings)) *Server {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return serveOn(t, ln, handler, edit...)
}

func serveOn(t testing.TB, ln net.Listener, handler func(*Request), edit ...func(*Settings)) *Server {
	settings := &Settings{
		MaxHeaderBytes: 32 << 10, MaxStreams: 250,
		HeaderTimeout: time.Hour, BodyTimeout: time.Hour, StreamIdleTimeout: time.Hour, IdleTimeout: time.Hour,
	}
	for _, change := range edit {
		change(settings)
	}
	gate := new(Gate)
	gate.Max.Store(1 << 20)
	s := Serve(ln, Options{Handler: handler, Settings: func() *Settings { return settings }, Gate: gate, Log: zerolog.New(panicLog{t}).Level(zerolog.ErrorLevel)})
	t.Cleanup(func() {
		s.Stop()
		ctx, cancel := context.WithTimeout(context.Background(), http2Patience)
		defer cancel()
		if s.Drain(ctx); ctx.Err() != nil {
			t.Error("a connection outlived its client")
		}
	})
	return s
}

// panicLog fails the test for a panic that the server has survived.
type panicLog struct{ t testing.TB }

func (l panicLog) Write(line []byte) (int, error) {
	if !bytes.Contains(line, []byte("on purpose")) {
		l.t.Errorf("%s", line)
	}
	return len(line), nil
}

func responseWith(req *Request, status int, body string) {
	req.Client.Head(&wire.Response{Status: status, Length: int64(len(body))}, req.Settings.BodyTimeout)
	if req.Client.Write([]byte(body), false) == nil {
		req.Client.End(nil)
	}
}

// describe reads the request, and responds with what it was or with its fault.
func describe(req *Request) {
	body, err := bytes.Clone(req.Body), req.Fault
	for req.Upload != nil && err == nil {
		var p []byte
		p, err = req.Upload.Next(req.Task)
		body = append(body, p...)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		responseWith(req, 400, err.Error())
		return
	}
	text := fmt.Sprintf("%s %s%s %d", req.Method, req.Host, req.Target, req.Length)
	for _, f := range req.Fields {
		text += fmt.Sprintf("|%s: %.20s", f.Name, f.Value)
	}
	text += fmt.Sprintf("|%.20s", body)
	if req.Upload != nil {
		for _, f := range req.Upload.Trailers() {
			text += fmt.Sprintf("|%s: %s", f.Name, f.Value)
		}
	}
	responseWith(req, 200, text)
}

// http2Client sends frames as a test says. They leave together when it next reads.
type http2Client struct {
	*http2.Framer
	t       testing.TB
	conn    net.Conn
	out     bytes.Buffer
	block   bytes.Buffer
	encoder *hpack.Encoder
}

func dialHTTP2(t testing.TB, s *Server, settings ...http2.Setting) *http2Client {
	conn, err := net.Dial("tcp", s.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(http2Patience))
	c := &http2Client{t: t, conn: conn}
	c.Framer, c.encoder = http2.NewFramer(&c.out, conn), hpack.NewEncoder(&c.block)
	c.ReadMetaHeaders, c.AllowIllegalWrites = hpack.NewDecoder(4096, nil), true
	c.out.WriteString(http2.ClientPreface)
	c.WriteSettings(settings...)
	return c
}

// encode takes bar-separated "name: value" lines.
func (c *http2Client) encode(lines string) []byte {
	c.block.Reset()
	for line := range strings.SplitSeq(lines, "|") {
		name, value, _ := strings.Cut(line, ": ")
		c.encoder.WriteField(hpack.HeaderField{Name: name, Value: value})
	}
	return c.block.Bytes()
}

func (c *http2Client) head(id uint32, lines string, end bool) {
	c.encode(lines)
	first := c.block.Next(16 << 10)
	c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndHeaders: c.block.Len() == 0, EndStream: end})
	for c.block.Len() > 0 {
		more := c.block.Next(16 << 10)
		c.WriteContinuation(id, c.block.Len() == 0, more)
	}
}

func (c *http2Client) send() { c.out.WriteTo(c.conn) }

// next describes the next frame that a test cares for. A full stop ends a stream.
func (c *http2Client) next() string {
	c.send()
	stop := map[bool]string{true: "."}
	for {
		switch f, err := c.ReadFrame(); f := f.(type) {
		case *http2.MetaHeadersFrame:
			return fmt.Sprintf("%d head %s%s", f.StreamID, f.Fields[0].Value, stop[f.StreamEnded()])
		case *http2.DataFrame:
			return fmt.Sprintf("%d data %s%s", f.StreamID, f.Data(), stop[f.StreamEnded()])
		case *http2.RSTStreamFrame:
			return fmt.Sprintf("%d reset %v", f.StreamID, f.ErrCode)
		case *http2.GoAwayFrame:
			return fmt.Sprintf("goaway %d %v", f.LastStreamID, f.ErrCode)
		case *http2.PingFrame:
			return map[bool]string{false: "ping", true: "pong"}[f.IsAck()]
		case nil:
			return fmt.Sprint(err)
		}
	}
}

func (c *http2Client) want(frames ...string) {
	c.t.Helper()
	for _, want := range frames {
		if got := c.next(); got != want {
			c.t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// wantResponse reads a whole response, however it is cut into frames.
func (c *http2Client) wantResponse(id uint32, status int, body string) {
	c.t.Helper()
	c.want(fmt.Sprintf("%d head %d", id, status))
	got := ""
	for !strings.HasSuffix(got, ".") {
		frame := c.next()
		data, ok := strings.CutPrefix(frame, fmt.Sprintf("%d data ", id))
		if !ok {
			c.t.Fatalf("got %q after %q", frame, got)
		}
		got += data
	}
	if got != body+"." {
		c.t.Fatalf("got %.200q, want %.200q", got, body+".")
	}
}

// sync returns once the server has taken in all that was sent.
func (c *http2Client) sync() {
	c.t.Helper()
	c.WritePing(false, [8]byte{})
	c.want("pong")
}
