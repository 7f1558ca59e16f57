package gateway_test

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

func TestMaxConnections(t *testing.T) {
	t.Parallel()
	g := gwtest.StartEcho(t, gwtest.Keys{Top: "limits: {max_connections: 1}"})
	first := gwtest.Dial(t, g.Address())
	gwtest.Equal(t, "status", first.Ask("GET /").StatusCode, 200)
	gwtest.Dial(t, g.Address()).WantClose()
	_ = first.Close()
	if !gwtest.Eventually(func() bool { return gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("GET / HTTP/1.0||")).ReadHead() != "" }) {
		t.Error("the place was not freed")
	}
}

// faultyListener lets a test come between gw and what it accepts.
type faultyListener struct {
	net.Listener
	accept func(net.Listener) (net.Conn, error)
}

func (l faultyListener) Accept() (net.Conn, error) { return l.accept(l.Listener) }

func startAccepting(t *testing.T, accept func(net.Listener) (net.Conn, error)) *gwtest.Gateway {
	return gwtest.StartWith(t, gwtest.Keys{}.YAML(gwtest.Upstream(t, gwtest.Echo)), gateway.Options{
		Log: io.Discard,
		Listen: func(network, address string) (net.Listener, error) {
			ln, err := net.Listen(network, address)
			return faultyListener{ln, accept}, err
		},
	})
}

func TestAcceptingResumesAfterALackOfDescriptors(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	g := startAccepting(t, func(ln net.Listener) (net.Conn, error) {
		if calls.Add(1) <= 8 { // the admin port has some of these
			return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept", syscall.EMFILE)}
		}
		return ln.Accept()
	})
	gwtest.Equal(t, "status", gwtest.Dial(t, g.Address()).Ask("GET /").StatusCode, 200)
}

// panickingConn panics when it meets a word.
type panickingConn struct{ net.Conn }

func (c panickingConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte("read-mine")) {
		panic("in Read")
	}
	return n, err
}

func (c panickingConn) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("write-mine")) {
		panic("in Write")
	}
	return c.Conn.Write(p)
}

func TestPanicCostsOneRequest(t *testing.T) {
	type row struct{ head, body string }
	gwtest.Cases(t, map[string]row{
		"reading the head":     {"GET /read-mine HTTP/1.1|Host: a||", ""},
		"reading the body":     {"PUT / HTTP/1.1|Host: a|Expect: 100-continue|Content-Length: 9||", "read-mine"},
		"reading an upload":    {"PUT / HTTP/1.1|Host: a|Expect: 100-continue|Transfer-Encoding: chunked||", "read-mine"},
		"writing the response": {"GET /write-mine HTTP/1.1|Host: a||", ""},
	}, func(t *testing.T, tc row) {
		g := startAccepting(t, func(ln net.Listener) (net.Conn, error) {
			c, err := ln.Accept()
			return panickingConn{c}, err
		})
		bystander, c := gwtest.Dial(t, g.Address()), gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(tc.head))
		if tc.body != "" {
			c.ReadHead()
			c.Send(tc.body)
		}
		gwtest.Equal(t, "response", c.ReadN(4096), "")
		gwtest.Equal(t, "next status", bystander.Ask("GET /").StatusCode, 200)
		g.AwaitMetric(0, "gw_endpoint_inflight")
	})
}
