package e2e_test

import (
	"io"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestOverheadLeavesOutTheClientsAndTheEndpointsTime(t *testing.T) {
	arrived, proceed := make(chan struct{}), make(chan struct{}, 1)
	defer close(proceed)
	up := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		close(arrived)
		<-proceed
		_ = http.NewResponseController(w).Flush()
		<-proceed
		_, _ = io.WriteString(w, "late")
	})
	g, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}, silent: {endpoints: [%s]}}
routes: [{name: a, path: /a, pool: app}, {path: /silent, pool: silent}]`, up, gwtest.Upstream(t, gwtest.Silent))
	c.Want(404, "GET /b", "")
	_, page := g.Admin("/metrics")
	gwtest.Lacks(t, page, "\ngw_command_overhead")

	const pause = 0.2 // seconds
	wait := func() { outlastCall(t, g, "Gw-Timeout: 100ms") }
	conn := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST /a HTTP/1.1|Host: a|Content-Length: 1|Expect: 100-continue||"))
	gwtest.Contains(t, conn.ReadHead(), "100 Continue")
	wait() // for the upload
	conn.Send("a")
	gwtest.Receive(t, "request", arrived)
	wait() // for the head
	proceed <- struct{}{}
	gwtest.Contains(t, conn.ReadHead(), "200 OK")
	wait() // for the body
	proceed <- struct{}{}

	const route = `route="a"`
	g.AwaitMetric(1, "gw_command_overhead_seconds_count", route)
	g.AwaitMetric(1, "gw_request_duration_seconds_count", route)
	added, total := g.Metric("gw_command_overhead_seconds_sum", route), g.Metric("gw_request_duration_seconds_sum", route)
	// A slow machine only makes the difference larger.
	if added <= 0 || total-added < 2.75*pause {
		t.Errorf("gw added %v s of %v s, in which it waited three times for %v s", added, total, pause)
	}
}
