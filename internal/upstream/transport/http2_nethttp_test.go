//nolint:errcheck // a failed write of the test's endpoint shows in what the client returns
package transport

import (
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// againstNetHTTP runs a test over h2c and over TLS.
func againstNetHTTP(t *testing.T, handler http.HandlerFunc, test func(*testing.T, *Endpoint)) {
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			server := httptest.NewUnstartedServer(handler)
			defer server.Close()
			addr := server.Listener.Addr().String()
			opts := Options{Dial: dialer("tcp", addr)}
			if scheme == "https" {
				server.EnableHTTP2 = true
				server.StartTLS()
				roots := server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
				opts.TLS = &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
			} else {
				server.Config.Protocols = new(http.Protocols)
				server.Config.Protocols.SetUnencryptedHTTP2(true)
				server.Start()
			}
			c := newShared(opts)
			defer c.Close()
			test(t, c)
		})
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Id", r.Header.Get("X-Id"))
	body, _ := io.ReadAll(r.Body)
	w.Write(body)
}

func noise(n int) string {
	b := make([]byte, n)
	rand.NewChaCha8([32]byte{byte(n)}).Read(b)
	return string(b)
}

func TestConcurrentCallsGetTheirOwnResponses(t *testing.T) {
	againstNetHTTP(t, echo, func(t *testing.T, c *Endpoint) {
		var callers sync.WaitGroup
		for i := range 300 {
			callers.Go(func() {
				for j := range 4 {
					id := fmt.Sprint(i, "-", j)
					body := strings.Repeat(id, i*j)
					got := do(c, newCall("POST", "/", body, "X-Id", id))
					if got.err != nil || got.body != body || !strings.Contains(got.fields, "x-id="+id+";") {
						t.Errorf("call %s: error %v, fields %s, %d bytes", id, got.err, got.fields, len(got.body))
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestLargeBodiesPassBothWays(t *testing.T) {
	body := noise(5<<20 + 3)
	againstNetHTTP(t, echo, func(t *testing.T, c *Endpoint) {
		streamed, f := newUpload()
		for rest := body; rest != ""; rest = rest[min(len(rest), 100_000):] {
			f.pieces <- []byte(rest[:min(len(rest), 100_000)])
		}
		close(f.pieces)
		var callers sync.WaitGroup
		for _, call := range []*Call{newCall("PUT", "/", body), streamed} {
			callers.Go(func() {
				if got := do(c, call); got.err != nil || got.body != body {
					t.Errorf("error %v, %d bytes of %d", got.err, len(got.body), len(body))
				}
			})
		}
		callers.Wait()
	})
}

func TestFullDuplexWithTrailers(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		buf := make([]byte, 64)
		for err, n := error(nil), 0; err == nil; {
			w.(http.Flusher).Flush()
			n, err = r.Body.Read(buf)
			w.Write(buf[:n])
		}
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", r.Trailer.Get("Sum"))
	}
	againstNetHTTP(t, handler, func(t *testing.T, c *Endpoint) {
		call, f := newUpload()
		call.Request.Fields = wire.Fields{wire.NewField("Trailer", "Sum")}
		f.trailers = wire.Fields{wire.NewField("Sum", "7")}
		if err := call.Await(c.Send(call, time.Now())); err != nil {
			t.Fatal(err)
		}
		for _, word := range []string{"a", "b", "c"} {
			f.pieces <- []byte(word)
			if p, err := call.Response.Body.Next(); string(p) != word {
				t.Errorf("got %q, %v, want %q", p, err, word)
			}
		}
		close(f.pieces)
		if got := finish(call); got.err != nil || got.trailers != "grpc-status=7;" {
			t.Errorf("got %+v", got)
		}
	})
}

func TestSlowClientStallsNoOtherStream(t *testing.T) {
	body := noise(4 << 20)
	againstNetHTTP(t, func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, body) }, func(t *testing.T, c *Endpoint) {
		slow := get()
		if err := slow.Await(c.Send(slow, time.Now())); err != nil {
			t.Fatal(err)
		}
		if got := do(c, get()); got.body != body || c.Conns() != 1 {
			t.Errorf("beside a slow client: %d bytes, error %v, %d connections", len(got.body), got.err, c.Conns())
		}
		first, _ := slow.Response.Body.Next()
		if len(first) > streamWindow {
			t.Errorf("%d bytes waited for the slow client", len(first))
		}
		if start := string(first); start+finish(slow).body != body {
			t.Error("the slow client's body is damaged")
		}
	})
}

func TestEarlyResponseEndsTheUpload(t *testing.T) {
	handler := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "no", http.StatusRequestEntityTooLarge) }
	againstNetHTTP(t, handler, func(t *testing.T, c *Endpoint) {
		streamed, f := newUpload()
		f.pieces <- []byte("and never the rest")
		for _, call := range []*Call{streamed, newCall("POST", "/", noise(4<<20))} {
			if got := do(c, call); got.err != nil || got.status != 413 || got.body != "no\n" {
				t.Errorf("got %+v", got)
			}
		}
	})
}
