package e2e_test

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestPoolSilenceReplacesBodyTimeout(t *testing.T) {
	t.Parallel()
	start := func(keys gwtest.Keys, pause time.Duration) error {
		return gwtest.Protocols{In: "h1", Out: "h1"}.Start(t, keys, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).Flush()
			select {
			case <-time.After(pause):
				_, _ = io.WriteString(w, "late")
			case <-r.Context().Done():
			}
		}).Ask("GET", "/", nil).Err
	}
	gwtest.Must(t, start(gwtest.Keys{Listener: "body_timeout: 100ms", Pool: "transport: {silence: 1m}"}, 400*time.Millisecond))
	if start(gwtest.Keys{Pool: "transport: {silence: 100ms}"}, 20*time.Second) == nil {
		t.Error("a response that was silent for too long arrived whole")
	}
}
