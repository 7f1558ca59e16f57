package e2e_test

import (
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestMaxInflight(t *testing.T) {
	t.Parallel()
	began, release := make(chan struct{}, 3), make(chan struct{})
	up := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		began <- struct{}{}
		select {
		case <-release:
		case <-r.Context().Done():
		}
	})
	g := gwtest.Start(t, gwtest.Keys{Top: "limits: {max_inflight: 1}"}.YAML(up))
	first := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("GET / HTTP/1.1|Host: a||"))
	gwtest.Receive(t, "command", began)
	second := gwtest.Dial(t, g.Address())
	a := second.Ask("GET /")
	gwtest.Equal(t, "status", a.StatusCode, 503)
	gwtest.HasHeaders(t, a.Header, "Retry-After: 1")
	close(release)
	gwtest.Equal(t, "first status", first.ReadResponse().StatusCode, 200)
	g.AwaitMetric(2, "gw_requests_total")
	gwtest.Equal(t, "status with room", second.Ask("GET /").StatusCode, 200)
}
