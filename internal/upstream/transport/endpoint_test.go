package transport

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const okResponse = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

// newEndpoint fills in the limits that a test does not care for.
func newEndpoint(opts Options) *Endpoint {
	opts.Connect, opts.Idle, opts.Size = cmp.Or(opts.Connect, 10*time.Second), cmp.Or(opts.Idle, time.Hour), cmp.Or(opts.Size, 100)
	if opts.WaitRoom == nil {
		opts.WaitRoom = new(atomic.Int64)
		opts.WaitRoom.Store(math.MaxInt32)
	}
	return New(opts)
}

func newShared(opts Options) *Endpoint {
	opts.H2C = opts.TLS == nil
	return newEndpoint(opts)
}

func dialer(network, address string) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) }
}

// endpoint runs response for each request, and reports connections as they open and end.
type endpoint struct {
	*Endpoint
	opened atomic.Int64
	ended  chan struct{}
}

func start(t *testing.T, opts Options, response func(net.Conn)) *endpoint {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	opts.Dial, opts.Connect = dialer("tcp", ln.Addr().String()), time.Minute
	opts.Size = max(opts.Size, 1)
	e := &endpoint{Endpoint: newEndpoint(opts), ended: make(chan struct{}, 100)}
	var running sync.WaitGroup
	t.Cleanup(func() { e.Close(); _ = ln.Close(); running.Wait() })
	running.Go(func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			e.opened.Add(1)
			running.Go(func() {
				for in := bufio.NewReader(c); ; response(c) {
					if _, err := http.ReadRequest(in); err != nil {
						break
					}
				}
				_ = c.Close()
				e.ended <- struct{}{}
			})
		}
	})
	return e
}

func writing(response string) func(net.Conn) {
	return func(c net.Conn) { _, _ = io.WriteString(c, response) }
}

func (e *endpoint) open(within time.Duration) (*Call, error) {
	call := &Call{
		Task:     new(task.Task),
		Request:  &wire.Request{Method: []byte("GET"), Target: []byte("/"), Host: []byte("a")},
		Deadline: time.Now().Add(within), Silence: time.Minute,
	}
	return call, call.Await(e.Send(call, time.Now()))
}

func (e *endpoint) get(t *testing.T) {
	t.Helper()
	call, err := e.open(time.Minute)
	if err != nil {
		t.Error(err)
		return
	}
	defer call.Response.Body.Close()
	body := ""
	for err == nil {
		var p []byte
		p, err = call.Response.Body.Next()
		body += string(p)
	}
	if body != "ok" || !errors.Is(err, io.EOF) {
		t.Errorf("body %q, %v", body, err)
	}
}

func TestConnectionIsReusedOnlyAfterACleanExchange(t *testing.T) {
	for name, tc := range map[string]struct {
		response string
		opened   int64
	}{
		"length":        {okResponse, 1},
		"chunks":        {"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", 1},
		"after interim": {"HTTP/1.1 103 Early Hints\r\n\r\n" + okResponse, 1},
		"asks to close": {"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok", 3},
		"bytes over":    {okResponse + "HTTP/1.1 500 Poison\r\n\r\n", 3},
	} {
		t.Run(name, func(t *testing.T) {
			e := start(t, Options{}, writing(tc.response))
			for range 3 {
				e.get(t)
			}
			if got := e.opened.Load(); got != tc.opened {
				t.Errorf("%d connections, want %d", got, tc.opened)
			}
		})
	}
}

func TestIdleConnectionThatThePeerClosedIsNotUsed(t *testing.T) {
	e := start(t, Options{}, func(c net.Conn) { writing(okResponse)(c); _ = c.Close() })
	e.get(t)
	<-e.ended
	e.idle[0].idleSince = time.Now().Add(-2 * checkAfterIdle)
	e.get(t)
}

func TestIdleAndOldConnectionsAreClosed(t *testing.T) {
	for _, opts := range []Options{{Idle: 20 * time.Millisecond}, {TTL: 20 * time.Millisecond}} {
		e := start(t, opts, writing(okResponse))
		e.get(t)
		<-e.ended
	}
}

func TestCallersShareABoundedNumberOfConnections(t *testing.T) {
	e := start(t, Options{Size: 2}, writing(okResponse))
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			for range 20 {
				e.get(t)
			}
		})
	}
	callers.Wait()
	if got := e.opened.Load(); got > 2 || e.Conns() != int(got) {
		t.Errorf("%d connections opened, %d counted", got, e.Conns())
	}
}

func TestWaitingIsBoundedInTimeAndNumber(t *testing.T) {
	room := new(atomic.Int64)
	e := start(t, Options{WaitRoom: room}, writing(okResponse))
	held, err := e.open(time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	for places, want := range []error{wire.ErrBusy, wire.ErrShed} {
		room.Store(int64(places))
		if call, err := e.open(10 * time.Millisecond); !errors.Is(err, want) || call.Sent || room.Load() != int64(places) {
			t.Errorf("with %d places: %v, sent %v, %d places left", places, err, call.Sent, room.Load())
		}
	}
	held.Response.Body.Close() // unread, so its place is freed for a new dial
	e.get(t)
}

func TestFailureSaysWhetherTheRequestWasSent(t *testing.T) {
	for name, tc := range map[string]struct {
		response func(net.Conn)
		want     error
	}{
		"silent":           {writing(""), wire.ErrTimeout},
		"closes":           {func(c net.Conn) { _ = c.Close() }, errClosedEarly},
		"switches unasked": {writing("HTTP/1.1 101 x\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\n"), http1.ErrUnasked},
	} {
		t.Run(name, func(t *testing.T) {
			e := start(t, Options{}, tc.response)
			if call, err := e.open(500 * time.Millisecond); !errors.Is(err, tc.want) || !call.Sent || e.Conns() != 0 {
				t.Errorf("%v, sent %v, %d connections", err, call.Sent, e.Conns())
			}
		})
	}
	refusing := &endpoint{Endpoint: newEndpoint(Options{Dial: dialer("unix", t.TempDir()+"/none"), Connect: time.Second, Size: 1})}
	if call, err := refusing.open(time.Second); err == nil || call.Sent || refusing.Conns() != 0 {
		t.Errorf("no endpoint: %v, sent %v, %d connections", err, call.Sent, refusing.Conns())
	}
}
