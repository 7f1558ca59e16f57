//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

func newCall(method, target, body string, fields ...string) *Call {
	req := &wire.Request{
		Method: []byte(method), Target: []byte(target), Host: []byte("app.test"),
		Body: []byte(body), Length: int64(len(body)),
	}
	for i := 0; i < len(fields); i += 2 {
		req.Fields = append(req.Fields, wire.NewField(fields[i], fields[i+1]))
	}
	return &Call{Task: new(task.Task), Request: req, Deadline: time.Now().Add(time.Hour), Silence: time.Hour}
}

func get() *Call { return newCall("GET", "/", "") }

// feed is an upload that the test supplies piece by piece.
type feed struct {
	pieces   chan []byte
	stop     chan struct{}
	once     sync.Once
	trailers wire.Fields
}

func newUpload() (*Call, *feed) {
	f := &feed{pieces: make(chan []byte, 64), stop: make(chan struct{})}
	call := newCall("POST", "/", "")
	call.Request.Upload, call.Request.Length = f, wire.Unknown
	return call, f
}

func (f *feed) Next(t *task.Task) ([]byte, error) {
	select {
	case p, ok := <-f.pieces:
		if !ok {
			return nil, io.EOF
		}
		return p, nil
	case <-t.Done():
		return nil, t.Aborted()
	case <-f.stop:
		return nil, errors.New("interrupted")
	}
}
func (f *feed) Trailers() wire.Fields { return f.trailers }
func (f *feed) fail()                 { f.once.Do(func() { close(f.stop) }) }

type result struct {
	status           int
	length           int64
	fields, trailers string
	body             string
	err              error
}

func show(fields wire.Fields) (s string) {
	for _, f := range fields {
		s += string(f.Name) + "=" + string(f.Value) + ";"
	}
	return s
}

// finish reads and closes the response to a call.
func finish(call *Call) result {
	resp := &call.Response
	defer resp.Body.Close()
	r := result{status: resp.Status, length: resp.Length, fields: show(resp.Fields)}
	var body []byte
	for {
		p, err := resp.Body.Next()
		body = append(body, p...)
		if err == nil {
			continue
		}
		r.body = string(body)
		if errors.Is(err, io.EOF) {
			r.trailers = show(resp.Body.Trailers())
		} else {
			r.err = err
		}
		return r
	}
}

func do(c *Endpoint, call *Call) result {
	if err := call.Await(c.Send(call, time.Now())); err != nil {
		return result{err: err}
	}
	return finish(call)
}

// rig is a client whose endpoint the test plays, on pipes and a fake clock.
type rig struct {
	*testing.T
	client *Endpoint
	dialed chan net.Conn
	peers  []*peer
}

func scripted(t *testing.T, opts Options, script func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dialed: make(chan net.Conn, 64)}
		if opts.Dial == nil {
			opts.Dial = func(context.Context) (net.Conn, error) {
				near, far := net.Pipe()
				r.dialed <- far
				return near, nil
			}
		}
		r.client = newShared(opts)
		defer func() {
			r.client.Close()
			for _, p := range r.peers {
				p.nc.Close()
			}
			time.Sleep(time.Minute)
		}()
		script(r)
	})
}

// start runs a call until it blocks.
func (r *rig) start(call *Call) <-chan result {
	done := make(chan result, 1)
	go func() { done <- do(r.client, call) }()
	synctest.Wait()
	return done
}

// startUntilHead leaves the response's body for the test to read.
func (r *rig) startUntilHead(call *Call) <-chan error {
	done := make(chan error)
	go func() { done <- call.Await(r.client.Send(call, time.Now())) }()
	return done
}

func (r *rig) wantBody(done <-chan result, body string) {
	r.Helper()
	if got := <-done; got.err != nil || got.body != body {
		r.Fatalf("got body %q and error %v, want %q", got.body, got.err, body)
	}
}

func (r *rig) wantErr(done <-chan result, want error) {
	r.Helper()
	if got := <-done; !errors.Is(got.err, want) {
		r.Fatalf("got error %v, want %v", got.err, want)
	}
}

func (r *rig) wantConns(want int) {
	r.Helper()
	synctest.Wait()
	if got := r.client.Conns(); got != want {
		r.Fatalf("%d connections, want %d", got, want)
	}
}

// seen is a frame from the client.
type seen struct {
	http2.FrameHeader
	fields []hpack.HeaderField
	data   string
	value  uint32 // an error code or an increment
}

func (s seen) ends() bool { return s.Flags.Has(http2.FlagDataEndStream) }

type peer struct {
	*http2.Framer
	t       *testing.T
	nc      net.Conn
	frames  chan seen
	block   bytes.Buffer
	encoder *hpack.Encoder
}

// accept greets the next connection.
func (r *rig) accept(settings ...http2.Setting) *peer {
	r.Helper()
	p := r.listen()
	p.WriteSettings(settings...)
	p.next(http2.FrameWindowUpdate)
	p.next(http2.FrameSettings)
	return p
}

func (r *rig) listen() *peer {
	r.Helper()
	synctest.Wait()
	if len(r.dialed) != 1 {
		r.Fatalf("%d dials, want 1", len(r.dialed))
	}
	nc := <-r.dialed
	p := &peer{Framer: http2.NewFramer(nc, nil), t: r.T, nc: nc, frames: make(chan seen, 1024)}
	p.AllowIllegalWrites = true
	p.encoder = hpack.NewEncoder(&p.block)
	r.peers = append(r.peers, p)
	go p.read()
	return p
}

func (p *peer) read() {
	defer close(p.frames)
	if _, err := io.ReadFull(p.nc, make([]byte, len(http2.ClientPreface))); err != nil {
		return
	}
	framer := http2.NewFramer(nil, p.nc)
	framer.SetMaxReadFrameSize(h2.MaxFrame)
	framer.ReadMetaHeaders = hpack.NewDecoder(4096, nil)
	for {
		f, err := framer.ReadFrame()
		if err != nil {
			return
		}
		s := seen{FrameHeader: f.Header()}
		switch f := f.(type) {
		case *http2.MetaHeadersFrame:
			s.fields = f.Fields
		case *http2.DataFrame:
			s.data = string(f.Data())
		case *http2.PingFrame:
			s.data = string(f.Data[:])
		case *http2.RSTStreamFrame:
			s.value = uint32(f.ErrCode)
		case *http2.GoAwayFrame:
			s.value = uint32(f.ErrCode)
		case *http2.WindowUpdateFrame:
			s.value = f.Increment
		}
		p.frames <- s
	}
}

// take returns the frames of a type that the client has sent, and drops the rest.
func (p *peer) take(kind http2.FrameType) (frames []seen) {
	synctest.Wait()
	for len(p.frames) > 0 {
		if f := <-p.frames; f.Type == kind {
			frames = append(frames, f)
		}
	}
	return frames
}

// next skips to a frame of a type, which the client must have sent.
func (p *peer) next(kind http2.FrameType) seen {
	p.t.Helper()
	synctest.Wait()
	for len(p.frames) > 0 {
		if f := <-p.frames; f.Type == kind {
			return f
		}
	}
	p.t.Fatalf("the client sent no %v", kind)
	return seen{}
}

func (p *peer) request() uint32 {
	p.t.Helper()
	return p.next(http2.FrameHeaders).StreamID
}

func (p *peer) body() (data string, ended bool) {
	for _, f := range p.take(http2.FrameData) {
		data, ended = data+f.data, f.ends()
	}
	return data, ended
}

func (p *peer) head(id uint32, end bool, fields ...string) {
	p.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		p.encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	first := p.block.Next(h2.MaxFrame)
	p.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: end, EndHeaders: p.block.Len() == 0})
	for p.block.Len() > 0 {
		more := p.block.Next(h2.MaxFrame)
		p.WriteContinuation(id, p.block.Len() == 0, more)
	}
}

func (p *peer) response(id uint32, body string) {
	p.head(id, false, ":status", "200")
	p.WriteData(id, true, []byte(body))
}

func streamLimit(n uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingMaxConcurrentStreams, Val: n}
}

func window(n uint32) http2.Setting {
	return http2.Setting{ID: http2.SettingInitialWindowSize, Val: n}
}
