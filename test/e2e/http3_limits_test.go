package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3TimeLimits(t *testing.T) {
	stalled := make(chan error, 1)
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for piece := make([]byte, 64<<10); err == nil; {
			_, err = w.Write(piece)
		}
		stalled <- err
	})
	narrow := &quic.Config{InitialStreamReceiveWindow: 16 << 10, MaxStreamReceiveWindow: 16 << 10}
	conn := s.dial(narrow)
	s.reload(gwtest.Keys{Listener: "header_timeout: 300ms, body_timeout: 300ms"}, "http3: true")
	head := sendFrames(t, conn, headFrame("GET")[:4])
	body := sendFrames(t, conn, headFrame("POST", "content-length: 2"), dataFrame("a"))
	gwtest.Equal(t, "a slow head's status", nextStatus(head), "408")
	gwtest.Equal(t, "a slow body's status", nextStatus(body), "408")

	s.reload(gwtest.Keys{Listener: "body_timeout: 300ms, idle_timeout: 1s"}, "http3: true")
	conn = s.dial(narrow) // the first was sent away
	unread := sendFrames(t, conn, headFrame("GET"))
	gwtest.Must(t, unread.Close())
	_ = gwtest.Receive(t, "the end of a response that nobody reads", stalled)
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

// shrinkMemory has the site cut its shares from that much memory.
func (s *http3Site) shrinkMemory(memory int64, keys gwtest.Keys) {
	s.t.Setenv("GOMEMLIMIT", "off") // which fails in a parallel test: the limit is the whole process's
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(memory))
	s.reload(keys, "http3: true")
}

func TestHTTP3LeavesHalfOfTheConnectionsShareToTCP(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	s.shrinkMemory(16<<20, gwtest.Keys{})
	first := s.client()
	first.Want(200, "GET /", "")
	var err error
	for n := 0; err == nil && n < 100; n++ {
		_, err = gwtest.DialQUIC(t.Context(), t, s.Address(), s.secure(), nil)
	}
	gwtest.Contains(t, fmt.Sprint(err), "CONNECTION_REFUSED")
	large := string(gwtest.Noise(2 << 20))
	gwtest.Equal(t, "whether a large body came back", first.Want(200, "POST /", large).Text == large, true)
	if used, limit := s.Metric("gw_memory_bytes", `share="connections"`), s.Metric("gw_memory_max_bytes", `share="connections"`); used > limit/2+1 {
		t.Errorf("connections hold %v of %v", used, limit)
	}
	overTCP := gwtest.NewClient(t, first.URL)
	overTCP.Transport.TLSClientConfig = &tls.Config{RootCAs: s.authority.Pool}
	overTCP.Want(200, "GET /", "")
}

func TestHTTP3ClientsThatStallMakeRoomForOthers(t *testing.T) {
	for name, frames := range map[string][]byte{"in the head": headFrame("GET")[:4], "in reading": headFrame("POST")} {
		s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 8<<10)) })
		s.shrinkMemory(8<<20, gwtest.Keys{})
		conn, c := s.dial(&quic.Config{InitialStreamReceiveWindow: 1 << 10}), s.client()
		short := func() bool { return s.Metric("gw_memory_shortages_total", `share="requests"`) > 0 }
		for n := 0; n < 200 && !short(); n++ {
			if stream := sendFrames(t, conn, frames); len(frames) > 4 {
				_ = stream.Close() // it may have been refused
			}
		}
		gwtest.Await(t, "a full share "+name, short)
		gwtest.Await(t, "a response "+name, func() bool { return c.Do("GET /", "").StatusCode == 200 })
		gwtest.Must(t, conn.CloseWithError(0x100, ""))
		s.AwaitMetric(0, "gw_memory_bytes", `share="requests"`)
	}
}

// deafConn is the socket of a client whose address is forged.
type deafConn struct{ net.PacketConn }

func (c deafConn) ReadFrom(p []byte) (int, net.Addr, error) {
	for {
		if _, _, err := c.PacketConn.ReadFrom(p); err != nil {
			return 0, nil, err
		}
	}
}

func TestHTTP3HandshakesOfUnprovenAddressesAreBounded(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Listener: "header_timeout: 1m"}, gwtest.Echo)
	address, err := net.ResolveUDPAddr("udp", s.Address())
	gwtest.Must(t, err)
	deaf := &quic.Transport{Conn: deafConn{gwtest.QUICTransport(t, "127.0.0.1").Conn}}
	var dials sync.WaitGroup
	defer dials.Wait()
	defer deaf.Close()
	for range 60 {
		dials.Go(func() { _, _ = deaf.Dial(t.Context(), address, s.secure(), nil) })
	}
	s.AwaitMetric(32, "gw_connections")
	s.client().Want(200, "GET /", "")
	gwtest.Equal(t, "connections", s.Metric("gw_connections"), 33)
}

func TestHTTP3DropsAHandshakeThatIsTooLarge(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	s.reload(gwtest.Keys{Listener: "header_timeout: 2s"}, fmt.Sprintf("http3: true, client_ca: %q", s.authority.CertFile))
	large := s.cert.Certificate
	large.Certificate = slices.Repeat(large.Certificate[:1], (200<<10)/len(large.Certificate[0]))
	_, _ = gwtest.DialQUIC(t.Context(), t, s.Address(), s.secure(large), nil) // a client is done before its certificate is checked
	s.AwaitMetric(1, "gw_tls_handshake_errors_total", `reason="timeout"`)
	s.AwaitMetric(0, "gw_memory_bytes")
}
