package netloop

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/gw/gw/internal/task"
)

// carryToEnd returns why a tunnel has ended.
func carryToEnd(a, b *Socket) error {
	var tunnel Tunnel
	tunnel.Open(a, b, 2*time.Second)
	defer tunnel.Close()
	own := new(task.Task)
	defer own.Close()
	own.Start(a.Loop(), nil)
	own.Stop()
	for tunnel.Carry(own) {
		own.Block()
	}
	return tunnel.Err()
}

// failedConn is a socket whose one report of a failure goes to a write.
type failedConn struct {
	net.Conn
	err error
}

func (failedConn) Read([]byte) (int, error)    { return 0, io.EOF }
func (c failedConn) Write([]byte) (int, error) { return 0, c.err }
func (failedConn) Close() error                { return nil }

func TestFailureThatAWriteHasMetIsNoEndOfTheStream(t *testing.T) {
	// EPIPE follows the peer's own end.
	for failure, want := range map[error]error{syscall.ECONNRESET: syscall.ECONNRESET, syscall.ETIMEDOUT: syscall.ETIMEDOUT, syscall.EPIPE: nil} {
		a, _ := connect(t)
		b := new(Socket)
		b.Open(failedConn{err: failure}, nil)
		own := new(task.Task)
		_ = b.Write(own, []byte("x"), time.Minute)
		own.Close()
		if err := carryToEnd(a, b); !errors.Is(err, want) {
			t.Errorf("after %v, the tunnel ended with %v", failure, err)
		}
		b.Close()
	}
}

func TestResetThatAWriteHasMetIsNoEndOfTheStream(t *testing.T) {
	a, client := connect(t)
	b, endpoint := connect(t)
	go func() { _, _ = io.Copy(io.Discard, client) }()
	_, err := endpoint.Write(make([]byte, 40<<10)) // more than the portable driver reads ahead
	must(t, errors.Join(err, endpoint.SetLinger(0), endpoint.Close()))
	own := new(task.Task)
	defer own.Close()
	for b.Write(own, []byte("x"), time.Minute) == nil {
		continue
	}
	if err := carryToEnd(a, b); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the tunnel ended with %v", err)
	}
}

// A drain breaks each client's socket when its time is up.
func TestTunnelThatIsBrokenAfterAHalfCloseFails(t *testing.T) {
	a, client := connect(t)
	b, endpoint := connect(t)
	must(t, client.CloseWrite())
	go func() {
		_, _ = io.ReadAll(endpoint)
		a.Break(false)
		_, _ = endpoint.Write([]byte("lost"))
	}()
	if err := carryToEnd(a, b); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the tunnel ended with %v", err)
	}
}
