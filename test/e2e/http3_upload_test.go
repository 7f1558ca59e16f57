package e2e_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/quicvarint"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3UploadThatOutlastsItsResponseIsTakenToItsEnd(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Route: "max_request_bytes: 1KiB"}, gwtest.Echo)
	stream := sendFrames(t, s.dial(nil), headFrame("POST", "content-length: 4194304"))
	gwtest.Equal(t, "the status", nextStatus(stream), "413")
	_, err := io.ReadAll(stream)
	gwtest.Must(t, err)
	_, err = stream.Write(dataFrame(strings.Repeat("x", 4<<20)))
	gwtest.Must(t, err)
	gwtest.Must(t, stream.Close())
	s.AwaitMetric(0, "gw_memory_bytes", `share="requests"`)
}

func TestHTTP3UploadThatStopsAfterItsResponseEndsItsConnection(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Listener: "body_timeout: 300ms", Route: "max_request_bytes: 1KiB"}, gwtest.Echo)
	conn := s.dial(nil)
	stream := sendFrames(t, conn, headFrame("POST", "content-length: 4194304"), dataFrame("x"))
	gwtest.Equal(t, "the status", nextStatus(stream), "413")
	gwtest.Receive(t, "STOP_SENDING", stream.Context().Done())
	gwtest.Equal(t, "the end", awaitClose(t, conn), "closed: H3_NO_ERROR")
}

func TestHTTP3DrainDoesNotWaitForARefusedUploadThatIsSilent(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Listener: "body_timeout: 1h", Route: "max_request_bytes: 1KiB"}, gwtest.Echo)
	stream := sendFrames(t, s.dial(nil), headFrame("POST", "content-length: 4194304"))
	gwtest.Equal(t, "the status", nextStatus(stream), "413")
	s.reload(gwtest.Keys{}, "http3: false")
	gwtest.Receive(t, "STOP_SENDING", stream.Context().Done())
	gwtest.Equal(t, "its cause", codeOf(context.Cause(stream.Context())), "H3_NO_ERROR")
}

// startSlowSignIn returns a site that reads no upload until release is closed.
func startSlowSignIn(t *testing.T, memory int64) (s *http3Site, held, release chan struct{}) {
	endpoint, held, release := heldEndpoint()
	s = startHTTP3(t, gwtest.Keys{}, endpoint)
	s.shrinkMemory(memory, gwtest.Keys{Route: "forward_auth: {pool: app, path: /held}"})
	return s, held, release
}

// sendByteByByte sends a body in which each byte is a QUIC frame.
func sendByteByByte(stream *quic.Stream, size int) error {
	_, err := stream.Write(quicvarint.Append([]byte{0}, uint64(size)))
	for ; size > 0 && err == nil; size-- {
		_, err = stream.WriteWithLimit([]byte("x"), func(n int) int { return n })
	}
	return err
}

func TestHTTP3CountsSmallFramesUntilTheyAreFreed(t *testing.T) {
	const frames, leastEach, uncounted = 5000, 150, 256 << 10
	for name, end := range map[string]func(*quic.Stream){
		"read": func(stream *quic.Stream) {
			gwtest.Must(t, stream.Close())
			gwtest.Equal(t, "the status", nextStatus(stream), "200")
			_, _ = io.ReadAll(stream)
		},
		"reset": func(stream *quic.Stream) { stream.CancelWrite(0x10c); stream.CancelRead(0x10c) },
	} {
		s, held, release := startSlowSignIn(t, 512<<20)
		counted := func() float64 { return s.Metric("gw_memory_bytes", `share="bodies"`) }
		stream := sendFrames(t, s.dial(nil), headFrame("POST"))
		gwtest.Receive(t, "the question", held)
		gwtest.Must(t, sendByteByByte(stream, frames))
		gwtest.Await(t, "the frames to count", func() bool { return counted() >= frames*leastEach-uncounted })
		if name == "read" {
			close(release)
		}
		end(stream)
		gwtest.Await(t, "the frames to go when "+name, func() bool { return counted() < uncounted })
	}
}

func TestHTTP3EndsAConnectionWhoseFramesTakeMoreThanIsSpare(t *testing.T) {
	s, held, _ := startSlowSignIn(t, 16<<20)
	conn := s.dial(nil)
	stream := sendFrames(t, conn, headFrame("POST"))
	gwtest.Receive(t, "the question", held)
	gwtest.Equal(t, "the end", codeOf(sendByteByByte(stream, 30_000)), "closed: H3_EXCESSIVE_LOAD")
	s.AwaitMetric(0, "gw_memory_bytes")
}

func TestHTTP3UploadsOfFullPacketsNeedNothingSpare(t *testing.T) {
	nothingSpare := gwtest.Keys{Route: "max_request_bytes: 64KiB", Top: "limits: {buffer_bytes: 64KiB}"}
	s := startHTTP3(t, nothingSpare, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	conn := s.dial(nil)
	body := dataFrame(strings.Repeat("x", 64<<10))
	for range 300 {
		stream := sendFrames(t, conn, headFrame("POST"), body)
		closeErr := stream.Close()
		gwtest.Equal(t, "the status", nextStatus(stream), "200")
		_, err := io.ReadAll(stream)
		gwtest.Must(t, errors.Join(closeErr, err))
	}
}
