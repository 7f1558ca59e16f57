package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestDrainEndsAnEventStreamCleanly(t *testing.T) {
	type row struct {
		gwtest.Protocols
		method, timeout string
		busy            bool
	}
	gwtest.Cases(t, map[string]row{
		"quiet":                 {gwtest.Protocols{In: "h1", Out: "h1"}, "GET", "1h", false},
		"busy":                  {gwtest.Protocols{In: "h1", Out: "h1"}, "GET", "1h", true},
		"quiet, over HTTP/2":    {gwtest.Protocols{In: "h2-tls", Out: "h2c"}, "GET", "1h", false},
		"busy, over HTTP/2":     {gwtest.Protocols{In: "h2c", Out: "h2c"}, "GET", "1h", true},
		"response to a command": {gwtest.Protocols{In: "h1", Out: "h1"}, "POST", "4s", false},
	}, func(t *testing.T, tc row) {
		r := tc.Start(t, gwtest.Keys{Top: "shutdown: {timeout: " + tc.timeout + "}"}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			gwtest.Eventually(func() bool {
				_, _ = io.WriteString(w, "data: 1\n\n")
				_ = http.NewResponseController(w).Flush()
				return !tc.busy || r.Context().Err() != nil
			})
			<-r.Context().Done()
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
	gwtest.Cases(t, map[string]string{"response to a command": "POST", "with a length": "GET"}, func(t *testing.T, method string) {
		finish := make(chan struct{})
		r := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, gwtest.Keys{Top: "shutdown: {timeout: 1h}"}, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			if method == "GET" && r.URL.Path == "/" {
				w.Header().Set("Content-Length", "3")
			}
			_ = http.NewResponseController(w).Flush()
			select {
			case <-finish:
				_, _ = io.WriteString(w, "end")
			case <-r.Context().Done():
			}
		})
		finite := r.Open(gwtest.NewRequest(t, method, r.URL, nil))
		endless := r.Open(gwtest.NewRequest(t, "GET", r.URL+"/endless", nil))
		stopped := make(chan error, 1)
		go func() { stopped <- r.Shutdown(t.Context()) }()
		gwtest.Must(t, endless.ReadAll().Err) // so the drain has ended the streams that it ends
		close(finish)
		gwtest.Equal(t, "body", finite.ReadAll().Text, "end")
		gwtest.Equal(t, "the drain's error", gwtest.Receive(t, "end of the drain", stopped), nil)
	})
}
