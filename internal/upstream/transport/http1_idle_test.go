package transport

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

func TestConnectionIsNotReusedNearItsAnnouncedTimeout(t *testing.T) {
	for _, tc := range []struct {
		line   string
		idle   time.Duration
		opened int64
	}{
		{"Keep-Alive: timeout=60, max=100", 50 * time.Second, 1},
		{"Keep-Alive: timeout=60, max=100", 59 * time.Second, 2},
		{`keep-alive: max=9,TIMEOUT = "1"`, 500 * time.Millisecond, 2},
		{"Keep-Alive: timeout=0", 0, 2},
		{"Keep-Alive: timeout=soon", time.Minute, 1},
		{"Keep-Alive: timeout=99999999999999", 2 * time.Hour, 2}, // pool_idle still holds
	} {
		e := start(t, Options{}, writing("HTTP/1.1 200 OK\r\n"+tc.line+"\r\nContent-Length: 2\r\n\r\nok"))
		e.get(t)
		later := time.Now().Add(tc.idle)
		call := &Call{Task: new(task.Task), Request: &wire.Request{Method: []byte("POST"), Target: []byte("/"), Host: []byte("a")}, Deadline: later.Add(time.Minute)}
		if err := call.Await(e.Send(call, later)); err != nil {
			t.Fatal(err)
		}
		call.Response.Body.Close()
		if got := e.opened.Load(); got != tc.opened {
			t.Errorf("%s, idle for %v: %d connections, want %d", tc.line, tc.idle, got, tc.opened)
		}
	}
}

func TestIdleConnectionGivesUpItsDescriptor(t *testing.T) {
	e := start(t, Options{}, writing(okResponse))
	e.get(t)
	if CloseIdle(time.Hour) {
		t.Error("closed a connection that was just used")
	}
	for CloseIdle(0) {
	}
	if n := e.Conns(); n != 0 {
		t.Errorf("%d connections are left", n)
	}
	e.get(t)
	if n := e.opened.Load(); n != 2 {
		t.Errorf("%d connections were made, want 2", n)
	}
}

type noDescriptors struct{}

func (noDescriptors) Interim(*wire.Response) {}
func (noDescriptors) HasDescriptor() bool    { return false }

func TestOnlyADialNeedsADescriptor(t *testing.T) {
	e := start(t, Options{}, writing(okResponse))
	roundTrip := func() error {
		request := &wire.Request{Method: []byte("GET"), Target: []byte("/"), Host: []byte("a")}
		call := &Call{Task: new(task.Task), Request: request, Deadline: time.Now().Add(time.Minute), Client: noDescriptors{}}
		err := call.Await(e.Send(call, time.Now()))
		if err == nil {
			call.Response.Body.Close()
		}
		return err
	}
	if err := roundTrip(); !errors.Is(err, wire.ErrNoDescriptor) || e.Conns() != 0 {
		t.Errorf("with no connection: got %v, and %d places are taken", err, e.Conns())
	}
	e.get(t)
	if err := roundTrip(); err != nil {
		t.Errorf("with an idle connection: %v", err)
	}
}

func TestFirstRequestOfAConnectionAsksForKeepAlive(t *testing.T) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	asked := make(chan string, 2)
	go func() {
		c, err := ln.Accept()
		if err != nil {
			return
		}
		defer c.Close()
		for in := bufio.NewReader(c); ; _, _ = io.WriteString(c, okResponse) {
			req, err := http.ReadRequest(in)
			if err != nil {
				return
			}
			asked <- req.Header.Get("Connection")
		}
	}()
	e := &endpoint{Endpoint: newEndpoint(Options{Dial: dialer("tcp", ln.Addr().String()), Connect: time.Minute, Idle: time.Hour, Size: 1})}
	defer e.Close()
	e.get(t)
	e.get(t)
	if first, second := <-asked, <-asked; first != "keep-alive" || second != "" {
		t.Errorf("Connection is %q and then %q", first, second)
	}
}
