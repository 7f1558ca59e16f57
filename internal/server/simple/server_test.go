package simple

import (
	"bufio"
	"context"
	"io"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// exhausted has no descriptor for its first Accept.
type exhausted struct {
	net.Listener
	failed bool
}

func (l *exhausted) Accept() (net.Conn, error) {
	if !l.failed {
		l.failed = true
		return nil, syscall.EMFILE
	}
	return l.Listener.Accept()
}

// start returns a connection that has sent nothing and one that has had a response.
func start(t *testing.T, grace time.Duration) (fresh, used net.Conn, stop func(), done <-chan struct{}) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		Serve(ctx, &exhausted{Listener: ln}, &fasthttp.Server{Handler: func(*fasthttp.RequestCtx) {}}, grace)
		close(ended)
	}()
	dial := func() net.Conn {
		c, err := net.Dial("tcp", ln.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		_ = c.SetDeadline(time.Now().Add(20 * time.Second))
		return c
	}
	fresh, used = dial(), dial()
	ask(t, used)
	return fresh, used, stop, ended
}

func ask(t *testing.T, c net.Conn) {
	t.Helper()
	_, _ = io.WriteString(c, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
	if line, err := bufio.NewReader(c).ReadString('\n'); !strings.Contains(line, " 200 ") {
		t.Fatalf("%q, %v", line, err)
	}
}

func TestStopClosesIdleConnectionsAndServesAFirstRequest(t *testing.T) {
	fresh, used, stop, done := start(t, time.Hour)
	stop()
	if _, err := io.ReadAll(used); err != nil {
		t.Errorf("the idle connection stays open: %v", err)
	}
	ask(t, fresh)
	<-done
}

func TestStopCutsASilentConnectionAfterTheGrace(t *testing.T) {
	fresh, _, stop, done := start(t, time.Millisecond)
	stop()
	if _, err := io.ReadAll(fresh); err != nil {
		t.Errorf("the silent connection stays open: %v", err)
	}
	<-done
}
