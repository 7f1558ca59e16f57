package gateway_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

func TestMaxInflight(t *testing.T) {
	t.Parallel()
	began, release := make(chan struct{}, 3), make(chan struct{})
	up := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		began <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	g := gwtest.Start(t, httpKeys{top: "limits: {max_inflight: 1}"}.yaml(up))
	first := httpDial(t, g.Address()).send(httpLines("GET / HTTP/1.1|Host: a||"))
	httpAwait(t, "command", began)
	second := httpDial(t, g.Address())
	a := second.ask("GET /")
	httpSame(t, "status", a.StatusCode, 503)
	httpShows(t, a.Header, "Retry-After: 1")
	close(release)
	httpSame(t, "first status", first.answer().StatusCode, 200)
	g.AwaitMetric(2, "gw_requests_total")
	httpSame(t, "status with room", second.ask("GET /").StatusCode, 200)
}

func TestMaxConnections(t *testing.T) {
	t.Parallel()
	g := httpMirrored(t, httpKeys{top: "limits: {max_connections: 1}"})
	first := httpDial(t, g.Address())
	httpSame(t, "status", first.ask("GET /").StatusCode, 200)
	httpDial(t, g.Address()).closes()
	_ = first.Close()
	if !gwtest.Eventually(func() bool { return httpDial(t, g.Address()).send(httpLines("GET / HTTP/1.0||")).head() != "" }) {
		t.Error("the place was not freed")
	}
}

// httpListener lets a test come between gw and what it accepts.
type httpListener struct {
	net.Listener
	accept func(net.Listener) (net.Conn, error)
}

func (l httpListener) Accept() (net.Conn, error) { return l.accept(l.Listener) }

func httpStartAccepting(t *testing.T, accept func(net.Listener) (net.Conn, error)) *gwtest.Gateway {
	return gwtest.StartWith(t, httpKeys{}.yaml(gwtest.Upstream(t, httpMirror)), gateway.Options{
		Log: io.Discard,
		Listen: func(network, address string) (net.Listener, error) {
			ln, err := net.Listen(network, address)
			return httpListener{ln, accept}, err
		},
	})
}

func TestAcceptingResumesAfterALackOfDescriptors(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	g := httpStartAccepting(t, func(ln net.Listener) (net.Conn, error) {
		if calls.Add(1) <= 8 { // the admin port has some of these
			return nil, &net.OpError{Op: "accept", Err: os.NewSyscallError("accept", syscall.EMFILE)}
		}
		return ln.Accept()
	})
	httpSame(t, "status", httpDial(t, g.Address()).ask("GET /").StatusCode, 200)
}

// httpMined panics when it meets a word.
type httpMined struct{ net.Conn }

func (c httpMined) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if bytes.Contains(p[:n], []byte("read-mine")) {
		panic("in Read")
	}
	return n, err
}

func (c httpMined) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("write-mine")) {
		panic("in Write")
	}
	return c.Conn.Write(p)
}

func TestPanicCostsOneRequest(t *testing.T) {
	type row struct{ head, body, answer string }
	httpCases(t, map[string]row{
		"reading the head":   {"GET /read-mine HTTP/1.1|Host: a||", "", ""},
		"reading the body":   {"PUT / HTTP/1.1|Host: a|Expect: 100-continue|Content-Length: 9||", "read-mine", "HTTP/1.1 500"},
		"reading an upload":  {"PUT / HTTP/1.1|Host: a|Expect: 100-continue|Transfer-Encoding: chunked||", "read-mine", "HTTP/1.1 500"},
		"writing the answer": {"GET /write-mine HTTP/1.1|Host: a||", "", ""},
	}, func(t *testing.T, tc row) {
		g := httpStartAccepting(t, func(ln net.Listener) (net.Conn, error) {
			c, err := ln.Accept()
			return httpMined{c}, err
		})
		bystander, c := httpDial(t, g.Address()), httpDial(t, g.Address()).send(httpLines(tc.head))
		if tc.body != "" {
			c.head()
			c.send(tc.body)
		}
		got := c.take(4096)
		httpSame(t, "answer", got[:min(len(got), 12)], tc.answer)
		httpSame(t, "announced close", strings.Contains(got, "Connection: close"), got != "")
		httpSame(t, "next status", bystander.ask("GET /").StatusCode, 200)
		g.AwaitMetric(0, "gw_endpoint_inflight")
	})
}
