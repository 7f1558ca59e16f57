package e2e_test

import (
	"context"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3FloodsEndTheConnection(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	for name, flood := range map[string]struct {
		frames []byte
		then   func(*quic.Stream)
	}{
		"resets":         {headFrame("GET"), func(s *quic.Stream) { s.CancelRead(0x10c); s.CancelWrite(0x10c) }},
		"malformed head": {headFrame("GET", "Name: b"), func(s *quic.Stream) { _ = s.Close(); _, _ = io.ReadAll(s) }},
		"refused head":   {headFrame("GET /"), func(s *quic.Stream) { _ = s.Close(); _, _ = io.ReadAll(s) }},
	} {
		conn := s.dial(nil)
		for range 10_000 {
			stream, err := conn.OpenStreamSync(t.Context())
			if err != nil {
				break
			}
			_, _ = stream.Write(flood.frames) // the connection may have ended
			flood.then(stream)
		}
		gwtest.Receive(t, "the end after "+name, conn.Context().Done()) // streams fail a moment before it
		gwtest.Equal(t, "the end after "+name, codeOf(context.Cause(conn.Context())), "closed: H3_EXCESSIVE_LOAD")
	}
}

func TestBusyHTTP3ClientMayCancel(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	conn := s.dial(nil)
	for range 1500 {
		cancelled := sendFrames(t, conn, headFrame("GET"))
		cancelled.CancelRead(0x10c)
		cancelled.CancelWrite(0x10c)
		stream := sendFrames(t, conn, headFrame("GET"))
		gwtest.Must(t, stream.Close())
		_, err := io.ReadAll(stream)
		gwtest.Must(t, err)
	}
}

func TestHTTP3GRPCStreamThatPausesHoldsNoBodyMemory(t *testing.T) {
	const size = 100_000
	read := make(chan bool, 1)
	s := startHTTP3(t, gwtest.Keys{}, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.CopyN(io.Discard, r.Body, size)
		read <- true
		_, _ = io.Copy(io.Discard, r.Body)
	})
	conn := s.dial(nil)
	message := string(binary.BigEndian.AppendUint32([]byte{0}, size)) + strings.Repeat("x", size)
	sendFrames(t, conn, headFrame("POST", "content-type: application/grpc"), dataFrame(message))
	gwtest.Receive(t, "the message", read)
	gwtest.Equal(t, "bytes of bodies", s.Metric("gw_memory_bytes", `share="bodies"`), 0)
	gwtest.Must(t, conn.CloseWithError(0x100, ""))
}
