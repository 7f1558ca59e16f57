package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3TimeLimits(t *testing.T) {
	stalled := make(chan error, 1)
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		var err error
		for piece := make([]byte, 64<<10); err == nil; {
			_, err = w.Write(piece)
		}
		stalled <- err
	})
	conn := s.dial(&quic.Config{InitialStreamReceiveWindow: 16 << 10, MaxStreamReceiveWindow: 16 << 10})
	s.reload(gwtest.Keys{Listener: "header_timeout: 300ms, body_timeout: 300ms"}, "http3: true")
	head := sendFrames(t, conn, headFrame("GET")[:4])
	body := sendFrames(t, conn, headFrame("POST", "content-length: 2"), dataFrame("a"))
	gwtest.Equal(t, "a slow head's status", nextStatus(head), "408")
	gwtest.Equal(t, "a slow body's status", nextStatus(body), "408")

	s.reload(gwtest.Keys{Listener: "body_timeout: 300ms, idle_timeout: 1s"}, "http3: true")
	unread := sendFrames(t, conn, headFrame("GET"))
	gwtest.Must(t, unread.Close())
	gwtest.Receive(t, "the end of a response that nobody reads", stalled)
	_, err := io.ReadAll(unread)
	gwtest.Equal(t, "its end", codeOf(err), "H3_REQUEST_CANCELLED")
}

func TestHTTP3IdleConnectionIsClosed(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Listener: "idle_timeout: 100ms"}, gwtest.Echo)
	gwtest.Equal(t, "the end", awaitClose(t, s.dial(nil)), "closed: H3_NO_ERROR")
}

func TestHTTP3CountsInMaxConnections(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Top: "limits: {max_connections: 1}"}, gwtest.Echo)
	first := s.dial(nil)
	gwtest.Contains(t, fmt.Sprint(s.client().Do("GET /", "").Err), "CONNECTION_REFUSED")
	s.AwaitMetric(1, "gw_http3_connections")
	gwtest.Must(t, first.CloseWithError(0x100, ""))
	s.AwaitMetric(0, "gw_http3_connections")
	s.client().Want(200, "GET /", "")
}

func TestHTTP3CountsInMaxStreams(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Listener: "max_streams: 2"}, gwtest.Echo)
	conn := s.dial(nil)
	first := sendFrames(t, conn, headFrame("POST"))
	sendFrames(t, conn, headFrame("POST"))
	_, err := conn.OpenStream()
	gwtest.Contains(t, fmt.Sprint(err), "too many open streams")
	first.CancelRead(0x10c)
	first.CancelWrite(0x10c)
	gwtest.Await(t, "room for a stream", func() bool { _, err := conn.OpenStream(); return err == nil })
}
