package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestDrainEndsAnEventStreamCleanly(t *testing.T) {
	type row struct {
		gwtest.Protocols
		method, timeout string
		every           time.Duration
	}
	gwtest.Cases(t, map[string]row{
		"quiet":               {gwtest.Protocols{In: "h1", Out: "h1"}, "GET", "1h", time.Hour},
		"busy":                {gwtest.Protocols{In: "h1", Out: "h1"}, "GET", "1h", 5 * time.Millisecond},
		"quiet, over HTTP/2":  {gwtest.Protocols{In: "h2-tls", Out: "h2c"}, "GET", "1h", time.Hour},
		"busy, over HTTP/2":   {gwtest.Protocols{In: "h2c", Out: "h2c"}, "GET", "1h", 5 * time.Millisecond},
		"answer to a command": {gwtest.Protocols{In: "h1", Out: "h1"}, "POST", "4s", time.Hour},
	}, func(t *testing.T, tc row) {
		r := tc.Start(t, gwtest.Keys{Top: "shutdown: {timeout: " + tc.timeout + "}"}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			for r.Context().Err() == nil {
				_, _ = io.WriteString(w, "data: 1\n\n")
				_ = http.NewResponseController(w).Flush()
				select {
				case <-r.Context().Done():
				case <-time.After(tc.every):
				}
			}
		})
		a := r.Open(gwtest.NewRequest(t, tc.method, r.URL, nil))
		_, err := io.ReadFull(a.Body, make([]byte, len("data")))
		gwtest.Must(t, err)
		stopped := make(chan error, 1)
		go func() { stopped <- r.Shutdown(t.Context()) }()
		if a = a.ReadAll(); a.Err != nil || !strings.HasSuffix("data"+a.Text, "data: 1\n\n") {
			t.Errorf("got %.50q and %v", a.Text, a.Err)
		}
		gwtest.Equal(t, "the drain's error", gwtest.Receive(t, "end of the drain", stopped), nil)
	})
}

func TestDrainLetsAnEventStreamWithAnEndFinish(t *testing.T) {
	gwtest.Cases(t, map[string]string{"answer to a command": "POST", "with a length": "GET"}, func(t *testing.T, method string) {
		r := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, gwtest.Keys{Top: "shutdown: {timeout: 1h}"}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			if method == "GET" {
				w.Header().Set("Content-Length", "3")
			}
			_ = http.NewResponseController(w).Flush()
			time.Sleep(time.Second)
			_, _ = io.WriteString(w, "end")
		})
		a := r.Open(gwtest.NewRequest(t, method, r.URL, nil))
		gwtest.Equal(t, "the drain's error", r.Shutdown(t.Context()), nil)
		gwtest.Equal(t, "body", a.ReadAll().Text, "end")
	})
}
