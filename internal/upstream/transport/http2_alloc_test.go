//go:build !race

//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2/hpack"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// serveQuietly responds to every request with a new id in the dynamic table, and
// allocates nothing itself.
func serveQuietly(nc net.Conn, body []byte) {
	defer nc.Close()
	in := bufio.NewReaderSize(nc, 64<<10)
	in.Discard(len(h2.Preface))
	out := h2.AppendFrame(nil, h2.FrameSettings, 0, 0, h2.AppendSetting(nil, h2.SettingInitialWindow, 1<<30))
	out = h2.AppendWords(out, h2.FrameWindowUpdate, 0, 1<<30)
	date := hpack.AppendHuffmanString(nil, "Mon, 21 Oct 2013 20:13:21 GMT")
	var block []byte
	for owed := 0; ; {
		if in.Buffered() == 0 && len(out) > 0 {
			nc.Write(out)
			out = out[:0]
		}
		header, err := in.Peek(h2.FrameHeaderLen)
		if err != nil {
			return
		}
		size, kind, flags, id := int(binary.BigEndian.Uint32(header)>>8), header[3], header[4], binary.BigEndian.Uint32(header[5:])
		in.Discard(h2.FrameHeaderLen + size)
		if kind == h2.FrameData {
			if owed += size; owed > 1<<20 {
				out, owed = h2.AppendWords(out, h2.FrameWindowUpdate, 0, uint32(owed)), 0
			}
		}
		if kind > h2.FrameHeaders || flags&h2.FlagEndStream == 0 {
			continue
		}
		block = append(append(block[:0], 0x88, 0x61, 0x80|byte(len(date))), date...)
		block = strconv.AppendInt(append(block, "\x40\x0cx-request-id\x0b"...), 1e10+int64(id), 10)
		out = h2.AppendBlock(out, 0, id, block)
		rest := body
		for ; len(rest) > h2.MaxFrame; rest = rest[h2.MaxFrame:] {
			out = h2.AppendFrame(out, h2.FrameData, 0, id, rest[:h2.MaxFrame])
		}
		out = h2.AppendFrame(out, h2.FrameData, h2.FlagEndStream, id, rest)
	}
}

type countedConn struct {
	net.Conn
	writes *atomic.Int64
}

func (c countedConn) Write(p []byte) (int, error) {
	c.writes.Add(1)
	return c.Conn.Write(p)
}

func quietClient(tb testing.TB, response int) (*Endpoint, *atomic.Int64) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	go func() {
		if nc, err := ln.Accept(); err == nil {
			serveQuietly(nc, make([]byte, response))
		}
	}()
	writes := new(atomic.Int64)
	c := newShared(Options{Size: 1, Dial: func(context.Context) (net.Conn, error) {
		nc, err := net.Dial("tcp", ln.Addr().String())
		return countedConn{nc, writes}, err
	}})
	tb.Cleanup(func() { c.Close(); ln.Close() })
	return c, writes
}

func command() *Call {
	return newCall("POST", "/orders", noise(230), "Content-Type", "application/json",
		"X-Request-Id", "0123456789abcdef", "X-Forwarded-For", "192.0.2.1", "Via", "1.1 gw")
}

func relay(tb testing.TB, c *Endpoint, call *Call) {
	err := call.Await(c.Send(call, time.Now()))
	if err == nil {
		for err == nil {
			_, err = call.Response.Body.Next()
		}
		call.Response.Body.Close()
	}
	call.upload.reset()
	if !errors.Is(err, io.EOF) {
		tb.Error(err)
	}
}

// onePiece is an upload that starts over after its end.
type onePiece struct {
	piece []byte
	given bool
}

func (u *onePiece) Next(*task.Task) ([]byte, error) {
	u.given = !u.given
	if u.given {
		return u.piece, nil
	}
	return nil, io.EOF
}
func (*onePiece) Trailers() wire.Fields { return nil }

func TestExchangeAllocatesNothing(t *testing.T) {
	streamed := command()
	streamed.Request.Upload = &onePiece{piece: streamed.Request.Body}
	for name, tc := range map[string]struct {
		call     *Call
		response int
	}{"small": {command(), 100}, "large response": {command(), 200_000}, "upload": {streamed, 100}} {
		t.Run(name, func(t *testing.T) {
			c, _ := quietClient(t, tc.response)
			hundred := func() {
				for range 100 {
					relay(t, c, tc.call)
				}
			}
			if n := testing.AllocsPerRun(20, hundred); n > 1 {
				t.Errorf("%v allocations in 100 exchanges", n)
			}
		})
	}
}

func crowd(tb testing.TB, c *Endpoint, callers, calls int) {
	var group sync.WaitGroup
	relay(tb, c, command())
	loop := c.shared[0].Socket.Loop()
	for range callers {
		group.Add(1)
		r := &repeater{tb: tb, endpoint: c, call: command(), left: calls, done: group.Done}
		r.call.Task.Start(loop, r)
		r.call.Task.Wake()
	}
	group.Wait()
}

// repeater makes one call after another on a loop, as a client's connection does.
type repeater struct {
	tb       testing.TB
	endpoint *Endpoint
	call     *Call
	pending  bool
	left     int
	done     func()
}

func (r *repeater) Run() {
	for ; r.left > 0; r.left-- {
		var err error
		if r.pending {
			err = r.call.Receive(time.Now())
		} else {
			err = r.endpoint.Send(r.call, time.Now())
		}
		if r.pending = IsPending(err); r.pending {
			return
		}
		if err != nil {
			r.tb.Error(err)
			break
		}
		r.call.Response.Body.Close()
	}
	r.call.Task.Stop()
	r.call.Task.Close()
	r.done()
}

func TestCallersShareWrites(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	c, writes := quietClient(t, 100)
	crowd(t, c, 256, 20)
	if n := writes.Load(); n > 256*20/10 {
		t.Errorf("%d writes for %d commands", n, 256*20)
	}
}

// The benchmarks include the endpoint's time.
func BenchmarkCommands(b *testing.B) {
	for _, callers := range []int{1, 256} {
		b.Run(strconv.Itoa(callers), func(b *testing.B) {
			c, writes := quietClient(b, 100)
			b.ReportAllocs()
			crowd(b, c, callers, b.N/callers+1)
			b.ReportMetric(float64(writes.Load())/float64(b.N), "writes/op")
		})
	}
}

func BenchmarkDownload(b *testing.B) {
	c, _ := quietClient(b, streamWindow)
	call := get()
	b.SetBytes(streamWindow)
	b.ReportAllocs()
	for b.Loop() {
		relay(b, c, call)
	}
}
