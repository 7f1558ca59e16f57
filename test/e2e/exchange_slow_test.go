package e2e_test

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/gwtest"
)

// slowLimit is the body_timeout of these tests. Their sleeps are a peer's
// slowness, which is under test.
const slowLimit = time.Second

// slowCopy reads steadily for two limits, in each far less than a socket
// buffers, and then the rest at once.
func slowCopy(from io.Reader) (total int64, err error) {
	for start := time.Now(); time.Since(start) < 2*slowLimit; time.Sleep(slowLimit / 20) {
		n, _ := io.CopyN(io.Discard, from, 32<<10)
		total += n
	}
	rest, err := io.Copy(io.Discard, from)
	return total + rest, err
}

func TestSteadySlowClientIsNotCut(t *testing.T) {
	body := make([]byte, 16<<20)
	gwtest.Cases(t, map[string]gwtest.Protocols{
		"spliced": {In: "h1", Out: "h1"}, "TLS": {In: "h1-tls", Out: "h2c"}, "HTTP/2": {In: "h2c", Out: "h2c"}, "HTTP/2 over TLS": {In: "h2-tls", Out: "h1"},
	}, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{Listener: "body_timeout: " + slowLimit.String()}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
			_, _ = w.Write(body)
		})
		n, err := slowCopy(r.Open(gwtest.NewRequest(t, "GET", r.URL, nil)).Body)
		gwtest.Equal(t, "bytes", n, int64(len(body)))
		gwtest.Equal(t, "error", err, nil)
	})
}

// With windows this large, only the socket holds gw back.
func TestSteadySlowHTTP2ConnectionIsNotCut(t *testing.T) {
	t.Parallel()
	body := make([]byte, 16<<20)
	r := gwtest.Protocols{In: "h2c", Out: "h1"}.Start(t, gwtest.Keys{Listener: "body_timeout: " + slowLimit.String()}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(body)
	})
	c := gwtest.Dial(t, r.Address()).Send(http2.ClientPreface)
	f := framesOn(c)
	_ = f.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
	_ = f.WriteWindowUpdate(0, 1<<30)
	f.head(1, ":method: GET|:scheme: http|:authority: a|:path: /", true)
	n, _ := slowCopy(io.LimitReader(c.In, int64(len(body))))
	gwtest.Equal(t, "bytes", n, int64(len(body)))
}

func TestSteadySlowEndpointGetsTheWholeUpload(t *testing.T) {
	body := make([]byte, 16<<20)
	gwtest.Cases(t, map[string]gwtest.Protocols{"HTTP/1.1": {In: "h1", Out: "h1"}, "HTTP/2": {In: "h1", Out: "h2c"}}, func(t *testing.T, p gwtest.Protocols) {
		r := p.Start(t, gwtest.Keys{Listener: "body_timeout: " + slowLimit.String()}, func(w http.ResponseWriter, r *http.Request) {
			n, _ := slowCopy(r.Body)
			_, _ = io.WriteString(w, strconv.FormatInt(n, 10))
		})
		gwtest.Equal(t, "bytes", r.Ask("POST", "/", bytes.NewReader(body)).Text, strconv.Itoa(len(body)))
	})
}

func TestUploadThatTheEndpointStopsReadingGets504AtOnce(t *testing.T) {
	body := make([]byte, 24<<20)
	gwtest.Cases(t, map[string]gwtest.Protocols{
		"HTTP/1.1": {In: "h1", Out: "h1"}, "TLS": {In: "h2c", Out: "h1-tls"}, "HTTP/2": {In: "h1", Out: "h2c"},
	}, func(t *testing.T, p gwtest.Protocols) {
		responded, ended := make(chan struct{}), make(chan error, 1)
		r := p.Start(t, gwtest.Keys{Listener: "body_timeout: 500ms", Pool: "transport: {call: 1h}"}, func(_ http.ResponseWriter, r *http.Request) {
			select {
			case <-responded:
			case <-t.Context().Done():
			}
			_, err := io.Copy(io.Discard, r.Body)
			ended <- err
		})
		gwtest.Equal(t, "status", r.Ask("POST", "/", bytes.NewReader(body)).StatusCode, 504)
		close(responded)
		if gwtest.Receive(t, "end of the body", ended) == nil {
			t.Error("the cut body looks whole to the endpoint")
		}
	})
}
