package gwtest

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Upstream serves HTTP/1.1 and h2c until the test ends, and returns its host and port.
func Upstream(t testing.TB, handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s.Listener.Addr().String()
}

// Serve runs an endpoint that speaks one protocol, and returns its URL.
func Serve(t testing.TB, protocol string, secure *tls.Config, handler http.HandlerFunc) string {
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols, s.Config.ErrorLog = HTTPProtocols(protocol), log.New(io.Discard, "", 0)
	if strings.HasSuffix(protocol, "-tls") {
		s.TLS, s.EnableHTTP2 = secure, protocol == "h2-tls"
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(func() { s.CloseClientConnections(); s.Close() })
	return s.URL
}

// Echo responds with the request's body, and its head in Got-* headers.
func Echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	for name, values := range r.Header {
		w.Header()["Got-"+name] = values
	}
	w.Header().Set("Got-Line", r.Method+" "+r.RequestURI)
	w.Header().Set("Got-Host", r.Host)
	_, _ = w.Write(body)
}

// Silent never responds.
func Silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

// Recorded is a request as an upstream got it.
type Recorded struct {
	*http.Request
	Text string
}

// Recorder records requests, and responds to each with its status and its own address.
type Recorder struct {
	Address    string
	StatusCode atomic.Int64

	mu   sync.Mutex
	seen []Recorded
	gate chan struct{} // while not nil, requests other than probes wait for it
}

// NewRecorder runs a Recorder that responds with a status.
func NewRecorder(t *testing.T, status int) *Recorder {
	u := new(Recorder)
	u.StatusCode.Store(int64(status))
	u.Address = Upstream(t, u.ServeHTTP)
	return u
}

func (u *Recorder) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status := int(u.StatusCode.Load())
	body, _ := io.ReadAll(r.Body)
	var gate chan struct{}
	if r.UserAgent() != "gw-probe" {
		u.mu.Lock()
		u.seen, gate = append(u.seen, Recorded{r, string(body)}), u.gate
		u.mu.Unlock()
	}
	if gate != nil {
		select {
		case <-gate:
		case <-r.Context().Done():
		}
	}
	w.WriteHeader(status)
	fmt.Fprint(w, r.Context().Value(http.LocalAddrContextKey))
}

// Hold makes requests wait until release.
func (u *Recorder) Hold() (release func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.gate = make(chan struct{})
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		close(u.gate)
		u.gate = nil
	}
}

// Requests returns those that have come so far.
func (u *Recorder) Requests() []Recorded {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Clone(u.seen)
}

// Await waits for n requests, and returns all that have come.
func (u *Recorder) Await(t *testing.T, n int) []Recorded {
	t.Helper()
	Await(t, fmt.Sprint(n, " requests upstream"), func() bool { return len(u.Requests()) >= n })
	return u.Requests()
}

// Signals returns those of all batches, in the order they came.
func (u *Recorder) Signals(t *testing.T) (all []string) {
	t.Helper()
	for _, r := range u.Requests() {
		if !strings.HasPrefix(r.Text, "[") {
			r.Text = "[" + r.Text + "]"
		}
		var batch []json.RawMessage
		if err := json.Unmarshal([]byte(r.Text), &batch); err != nil {
			t.Fatalf("batch %q: %v", r.Text, err)
		}
		for _, signal := range batch {
			all = append(all, string(signal))
		}
	}
	return all
}

// RefusingAddress is an address on which nothing accepts. It is one end of an open
// connection, so no other test can be given its port.
func RefusingAddress(t *testing.T) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", Upstream(t, http.NotFound))
	Must(t, err)
	return WrapConn(t, conn).LocalAddr().String()
}
