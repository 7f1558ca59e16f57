package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestOverheadLeavesOutTheClientsAndTheEndpointsTime(t *testing.T) {
	const pause = 400 * time.Millisecond
	up := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(pause)
		_ = http.NewResponseController(w).Flush()
		time.Sleep(pause)
		_, _ = io.WriteString(w, "late")
	})
	g, c := gwtest.Startf(t, "pools: {app: {endpoints: [%s]}}\nroutes: [{path: /a, pool: app}]", up)
	c.Want(404, "GET /b", "")
	_, page := g.Admin("/metrics")
	gwtest.Equal(t, "series with no command", strings.Contains(page, "\ngw_command_overhead"), false)

	conn := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST /a HTTP/1.1|Host: a|Content-Length: 2||a"))
	time.Sleep(pause)
	conn.Send("b").ReadResponse()
	g.AwaitMetric(1, "gw_command_overhead_seconds_count")
	if added := g.Metric("gw_command_overhead_seconds_sum"); added <= 0 || added > pause.Seconds()*0.75 {
		t.Errorf("gw added %v s", added)
	}
}
