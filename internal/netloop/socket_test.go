package netloop

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/gw/gw/internal/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// connect returns a socket, and its peer.
func connect(t *testing.T) (*Socket, *net.TCPConn) {
	ln, err := Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer ln.Close()
	peer, err := net.DialTCP("tcp", nil, ln.Addr().(*net.TCPAddr))
	must(t, err)
	conn, err := ln.Accept()
	must(t, err)
	s := new(Socket)
	s.Open(conn, nil)
	t.Cleanup(func() { peer.Close(); s.Close() })
	return s, peer
}

func TestTunnelCarriesEveryByteAndAHalfClose(t *testing.T) {
	a, client := connect(t)
	b, endpoint := connect(t)
	var tunnel Tunnel
	tunnel.Open(a, b, time.Minute)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer tunnel.Close()
		own := new(task.Task)
		defer own.Close()
		own.Start(a.Loop(), nil)
		own.Stop()
		for tunnel.Carry(own) {
			own.Block()
		}
	}()
	go func() {
		all, _ := io.ReadAll(endpoint) // it responds only after the client's end
		_, _ = endpoint.Write(all)
		endpoint.Close()
	}()
	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	_, err := client.Write(sent)
	must(t, err)
	must(t, client.CloseWrite())
	got, err := io.ReadAll(client)
	if <-ended; err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d of %d bytes came back, error %v", len(got), len(sent), err)
	}
}

// Bytes after a response must not become the next client's response.
func TestSurplusInsideTLSIsNotQuiet(t *testing.T) {
	certificates := httptest.NewTLSServer(nil)
	defer certificates.Close()
	for sent, quiet := range map[string]bool{"full": true, "full and more": false} {
		s, peer := connect(t)
		go func() { _, _ = io.WriteString(tls.Server(peer, certificates.TLS), sent) }()
		own, until := new(task.Task), time.Now().Add(time.Minute)
		must(t, s.Handshake(own, until, tls.Client, &tls.Config{InsecureSkipVerify: true}))
		response := make([]byte, len("full"))
		for n := 0; n == 0; n, _ = s.Read(response) {
			must(t, s.AwaitInput(own, until))
		}
		own.Close()
		if got := s.Quiet(true); got != quiet || string(response) != "full" {
			t.Errorf("after %q of %q: quiet is %v", response, sent, got)
		}
	}
}

func FuzzRecordCount(f *testing.F) {
	f.Add([]byte("\x17\x03\x03\x00\x02ab\x17\x03\x03\x00\x00\x17\x03"), uint8(3))
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		var whole, split recordCount
		whole.add(in)
		for len(in) > 0 {
			n := min(len(in), int(step)+1)
			split.add(in[:n])
			in = in[n:]
		}
		if whole.whole != split.whole || whole.filled != split.filled {
			t.Errorf("whole %+v, split %+v", whole, split)
		}
	})
}
