package e2e_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestPoolSilenceReplacesBodyTimeout(t *testing.T) {
	t.Parallel()
	speak := make(chan struct{}, 1)
	open := func(keys gwtest.Keys) (*gwtest.Gateway, gwtest.Response) {
		r := gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, keys, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-speak:
				_, _ = io.WriteString(w, "late")
			case <-r.Context().Done():
			}
		})
		return r.Gateway, r.Open(gwtest.NewRequest(t, "GET", r.URL, nil))
	}
	g, response := open(gwtest.Keys{Listener: "body_timeout: 100ms", Pool: "transport: {silence: 1m}"})
	outlastBodyTimeout(t, g)
	speak <- struct{}{}
	gwtest.Must(t, response.ReadAll().Err)

	_, response = open(gwtest.Keys{Pool: "transport: {silence: 100ms}"})
	gwtest.Equal(t, "end of a response that was silent for too long", response.ReadAll().Err, io.ErrUnexpectedEOF)
}
