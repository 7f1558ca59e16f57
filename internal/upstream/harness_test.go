package upstream

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

// server is an endpoint that counts what it gets.
type server struct {
	*httptest.Server
	addr         string
	calls, conns atomic.Int64
}

func unstarted(t *testing.T, handle http.HandlerFunc) *server {
	s := new(server)
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		handle(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.conns.Add(1)
		}
	}
	s.addr = s.Listener.Addr().String()
	t.Cleanup(s.Close)
	return s
}

func serve(t *testing.T, handle http.HandlerFunc) *server {
	s := unstarted(t, handle)
	s.Start()
	return s
}

func serveH2C(t *testing.T, handle http.HandlerFunc) *server {
	s := unstarted(t, handle)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	return s
}

func (s *server) port() string { return s.addr[strings.LastIndex(s.addr, ":")+1:] }

func respond(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = io.WriteString(w, body)
	}
}

func echoHost(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Host) }

func reset(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func stall(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

// dead returns addresses that refuse connections. Each is the near end of a
// connection, so nothing else can take its port during the test.
func dead(t *testing.T, n int) (addresses []string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	for range n {
		conn, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}).Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		addresses = append(addresses, conn.LocalAddr().String())
	}
	return addresses
}

func prepare(t testing.TB, cfg config.Pool, addresses ...string) *Settings {
	t.Helper()
	for _, a := range addresses {
		cfg.Endpoints = append(cfg.Endpoints, config.Endpoint{Address: a})
	}
	cfg.SetDefaults()
	s, err := Prepare(cfg, pemfile.Authorities)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// running is a pool under test, with its log.
type running struct {
	*Pool
	t     testing.TB
	logMu sync.Mutex
	lines bytes.Buffer
}

func start(t testing.TB, cfg config.Pool, addresses ...string) *running {
	return run(t, prepare(t, cfg, addresses...))
}

func run(t testing.TB, s *Settings) *running {
	r := &running{t: t}
	r.Pool = New("app", s, new(zerolog.New(r)))
	t.Cleanup(func() {
		r.Close()
		for _, e := range r.state().Endpoints {
			if e.Inflight != 0 {
				t.Errorf("%s has %d in flight at the end", e.Address, e.Inflight)
			}
		}
	})
	return r
}

func (r *running) Write(p []byte) (int, error) {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return r.lines.Write(p)
}

func (r *running) logged(text string) int {
	r.logMu.Lock()
	defer r.logMu.Unlock()
	return strings.Count(r.lines.String(), text)
}

func (r *running) state() status.Pool {
	return r.Status(time.Now(), config.Health{DownAfter: new(15 * time.Second), Window: time.Minute})
}

func (r *running) endpoint(address string) status.Endpoint {
	for _, e := range r.state().Endpoints {
		if e.Address == address {
			return e
		}
	}
	return status.Endpoint{}
}

func newTrip(method string) *Transaction {
	t := new(Transaction)
	t.Request = &wire.Request{Method: []byte(method), Target: []byte("/")}
	t.Task, t.Silence = new(task.Task), 5*time.Second
	return t
}

type result struct {
	*Transaction
	status int
	body   string
	err    error
}

func (r *running) do(t *Transaction) result { return collect(t, r.Forward(t, time.Now())) }
func (r *running) ask(method string) result { return r.do(newTrip(method)) }

func (r *running) send(origin string) result {
	t := newTrip("POST")
	t.Deadline = time.Now().Add(5 * time.Second)
	return collect(t, r.Send(t, origin, time.Now()))
}

func collect(t *Transaction, err error) result {
	if err != nil {
		return result{Transaction: t, err: err}
	}
	r := result{Transaction: t, status: t.Response.Status}
	for {
		p, err := t.Response.Body.Next()
		r.body += string(p)
		if err != nil {
			if !errors.Is(err, io.EOF) {
				r.err = err
			}
			t.Finish(r.err != nil)
			return r
		}
	}
}

func (r result) is(t testing.TB, status int, body string) result {
	t.Helper()
	if r.err != nil || r.status != status || r.body != body {
		t.Fatalf("got %d %q, %v after %d attempts; want %d %q", r.status, r.body, r.err, r.Attempts, status, body)
	}
	return r
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(10 * time.Second); !holds(); time.Sleep(2 * ms) {
		if time.Now().After(end) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

// upload yields its pieces, each after a pause, and then its end.
type upload struct {
	pieces []string
	pause  time.Duration
	end    error
}

func (u *upload) Next(*task.Task) ([]byte, error) {
	if len(u.pieces) == 0 {
		return nil, u.end
	}
	time.Sleep(u.pause)
	p := u.pieces[0]
	u.pieces = u.pieces[1:]
	return []byte(p), nil
}

func (*upload) Trailers() wire.Fields { return nil }

func uploading(method string, u *upload) *Transaction {
	t := newTrip(method)
	t.Request.Upload, t.Request.Length = u, wire.Unknown
	return t
}

// fails checks that there was an error, and whether an endpoint may have seen the request.
func (r result) fails(t testing.TB, mayHaveRun bool) result {
	t.Helper()
	if r.err == nil || r.MayHaveRun != mayHaveRun {
		t.Errorf("got %d, %v, and may have run: %v; want an error and %v", r.status, r.err, r.MayHaveRun, mayHaveRun)
	}
	return r
}
