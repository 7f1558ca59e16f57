package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/quic-go/quic-go"

	"github.com/gw/gw/internal/gwtest"
)

func TestHTTP3ConnectionOutlivesReloads(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	c := s.client()
	done, stop := gwtest.Load(t, 8, func(n int64) {
		gwtest.Equal(t, "the body", c.Want(200, "POST /", fmt.Sprint(n)).Text, fmt.Sprint(n))
	})
	for n := range int64(10) {
		gwtest.Await(t, "requests", func() bool { return done.Load() > 20*n })
		s.reload(gwtest.Keys{Listener: fmt.Sprintf("max_streams: %d", 100+n)}, "http3: true")
	}
	stop()
	gwtest.Equal(t, "connections", c.Dials.Load(), 1)
}

// heldEndpoint echoes, and holds the requests for /held until release is closed.
func heldEndpoint() (endpoint http.HandlerFunc, held, release chan struct{}) {
	held, release = make(chan struct{}, 1), make(chan struct{})
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/held" {
			held <- struct{}{}
			select {
			case <-release:
			case <-r.Context().Done():
			}
		}
		gwtest.Echo(w, r)
	}, held, release
}

func TestHTTP3IsTurnedOffAndOnDuringARequest(t *testing.T) {
	endpoint, held, release := heldEndpoint()
	s := startHTTP3(t, gwtest.Keys{}, endpoint)
	response := s.client().Begin("POST /held", "kept")
	gwtest.Receive(t, "the request", held)
	s.reload(gwtest.Keys{}, "http3: false")
	gwtest.Contains(t, fmt.Sprint(s.client().Do("GET /", "").Err), "CONNECTION_REFUSED")
	s.reload(gwtest.Keys{}, "http3: true")
	s.client().Want(200, "GET /", "")
	s.reload(gwtest.Keys{}, "http3: false")
	close(release)
	gwtest.Equal(t, "the response", gwtest.Receive(t, "the response", response).Text, "kept")

	var other net.PacketConn
	gwtest.Await(t, "the port to be free", func() bool { other, _ = net.ListenPacket("udp", s.Address()); return other != nil })
	gwtest.Contains(t, fmt.Sprint(s.ReloadYAML(s.yaml(gwtest.Keys{}, "http3: true"))), "listeners.main.tls.http3", "address already in use")
	gwtest.Must(t, other.Close())
	s.reload(gwtest.Keys{}, "http3: true")
	s.client().Want(200, "GET /", "")
}

func TestHTTP3ChecksClientCertificates(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		gwtest.Echo(w, r)
		if r.URL.Path == "/stream" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	first, second := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	s.reload(gwtest.Keys{}, fmt.Sprintf("http3: true, client_ca: %q", first.CertFile))
	gwtest.Equal(t, "the status with no certificate", s.client().Do("GET /", "").StatusCode, 0)
	gwtest.Await(t, "a count", func() bool { return s.Metric("gw_tls_handshake_errors_total", `reason="client_certificate"`) > 0 })

	secure := s.secure(first.Issue(t, "alice").Certificate)
	secure.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	c := gwtest.NewHTTP3Client(t, s.Address(), secure)
	got := c.Want(200, "GET /", "", "Client-Cert-Subject: CN=root")
	gwtest.Equal(t, "the subject", got.Header["Got-Client-Cert-Subject"], []string{"CN=alice"})
	resumed := gwtest.NewHTTP3Client(t, s.Address(), secure).Want(200, "GET /", "")
	gwtest.Equal(t, "whether the session was resumed", resumed.TLS.DidResume, true)
	gwtest.Equal(t, "its subject", resumed.Header.Get("Got-Client-Cert-Subject"), "CN=alice")

	stream := s.begin(c, gwtest.NewRequest(t, "GET", c.URL+"/stream", nil))
	s.reload(gwtest.Keys{}, fmt.Sprintf("http3: true, client_ca: %q", second.CertFile))
	gwtest.Equal(t, "the status after a revocation", c.Do("GET /", "").StatusCode, 0)
	_, err := io.ReadAll(stream.Body)
	gwtest.Equal(t, "whether the stream was cut", err != nil, true)
	gwtest.Equal(t, "the status with the old session", gwtest.NewHTTP3Client(t, s.Address(), secure).Do("GET /", "").StatusCode, 0)
	s.client(second.Issue(t, "bob").Certificate).Want(200, "GET /", "")
}

func TestHTTP3TakesNoEarlyData(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, gwtest.Echo)
	secure := s.secure()
	secure.ClientSessionCache = tls.NewLRUClientSessionCache(1)
	gwtest.NewHTTP3Client(t, s.Address(), secure).Want(200, "GET /", "")
	address, err := net.ResolveUDPAddr("udp", s.Address())
	gwtest.Must(t, err)
	conn, err := gwtest.QUICTransport(t, "127.0.0.1").DialEarly(t.Context(), address, secure, nil)
	gwtest.Must(t, err)
	gwtest.Receive(t, "the handshake", conn.HandshakeComplete())
	state := conn.ConnectionState()
	gwtest.Equal(t, "resumption and 0-RTT", [2]bool{state.TLS.DidResume, state.Used0RTT}, [2]bool{true, false})
}

func TestHTTP3DrainFinishesRequests(t *testing.T) {
	endpoint, held, release := heldEndpoint()
	s := startHTTP3(t, gwtest.Keys{Top: "shutdown: {delay: 0s}"}, endpoint)
	response := s.client().Begin("POST /held", "kept")
	gwtest.Receive(t, "the request", held)
	idle := s.dial(nil)
	s.AwaitMetric(2, "gw_http3_connections")
	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(context.Background()) }()
	gwtest.Equal(t, "the idle connection's end", awaitClose(t, idle), "closed: H3_NO_ERROR")
	close(release)
	gwtest.Equal(t, "the response", gwtest.Receive(t, "the response", response).Text, "kept")
	gwtest.Must(t, gwtest.Receive(t, "the drain's end", stopped))
}

func TestHTTP3DrainCutsOffWhatOutlastsIt(t *testing.T) {
	endpoint, held, _ := heldEndpoint()
	s := startHTTP3(t, gwtest.Keys{Top: "shutdown: {delay: 0s, timeout: 100ms}"}, endpoint)
	response := s.client().Begin("GET /held", "")
	gwtest.Receive(t, "the request", held)
	gwtest.Contains(t, fmt.Sprint(s.Shutdown(t.Context())), "cut off 1 connections")
	gwtest.Equal(t, "the status", gwtest.Receive(t, "the response", response).StatusCode, 0)
}

// lossyConn loses every seventh packet that comes.
type lossyConn struct {
	net.PacketConn
	packets atomic.Int64
}

func (c *lossyConn) ReadFrom(p []byte) (int, net.Addr, error) {
	if c.packets.Add(1)%7 == 0 {
		_, _, _ = c.PacketConn.ReadFrom(p) // the next read meets the same error
	}
	return c.PacketConn.ReadFrom(p)
}

func TestHTTP3DrainDeliversAResponseOverAPathThatLosesPackets(t *testing.T) {
	endpoint, held, release := heldEndpoint()
	s := startHTTP3(t, gwtest.Keys{Top: "shutdown: {delay: 0s}"}, endpoint)
	address, err := net.ResolveUDPAddr("udp", s.Address())
	gwtest.Must(t, err)
	lossy := &quic.Transport{Conn: &lossyConn{PacketConn: gwtest.QUICTransport(t, "127.0.0.1").Conn}}
	defer lossy.Close()
	conn, err := lossy.Dial(t.Context(), address, s.secure(), nil)
	gwtest.Must(t, err)
	body := string(gwtest.Noise(60_000))
	stream := sendFrames(t, conn, fieldsFrame(":method: POST", ":scheme: https", ":authority: a", ":path: /held"), dataFrame(body))
	gwtest.Must(t, stream.Close())
	gwtest.Receive(t, "the request", held)
	stopped := make(chan error)
	go func() { stopped <- s.Shutdown(context.Background()) }()
	gwtest.AwaitPage(t, s.Gateway, "/readyz", 503)
	close(release)
	frames, err := io.ReadAll(stream)
	gwtest.Must(t, err)
	gwtest.Equal(t, "whether the body came", len(frames) > len(body), true)
	gwtest.Must(t, gwtest.Receive(t, "the drain's end", stopped))
}

func TestHTTP3ClientsAreSentAwayDuringTheShutdownDelay(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{Top: "shutdown: {delay: 1h}"}, gwtest.Echo)
	ctx, hurry := context.WithCancel(t.Context())
	stopped := make(chan error, 1)
	go func() { stopped <- s.Shutdown(ctx) }()
	gwtest.AwaitPage(t, s.Gateway, "/readyz", 503)
	c := s.client()
	gwtest.Await(t, "a second connection", func() bool { c.Do("GET /", ""); return c.Dials.Load() > 1 })
	c.Want(200, "GET /", "")
	hurry()
	_ = gwtest.Receive(t, "the drain's end", stopped) // it may cut the last request off
}
