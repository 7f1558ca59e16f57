package e2e_test

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestRefusalNamesTheKeyThatRefused(t *testing.T) {
	const (
		get     = "GET / HTTP/1.1|Host: a|"
		post    = "POST / HTTP/1.1|Host: a|Content-Length: 15||{\"secret\":1}\n{}"
		chunked = "POST / HTTP/1.1|Host: a|Transfer-Encoding: chunked||6|secret|0||"
	)
	for name, tc := range map[string]struct{ listener, pool, route, request, want string }{
		"stated body":     {"", "", "max_request_bytes: 5", post, "max_request_bytes"},
		"flowing body":    {"", "", "max_request_bytes: 5", chunked, "max_request_bytes"},
		"stated payload":  {"", "transport: {payload_max_bytes: 5}", "", post, "payload_max_bytes"},
		"flowing payload": {"", "transport: {payload_max_bytes: 5}", "", chunked, "payload_max_bytes"},
		"slow head":       {"header_timeout: 1s", "", "", get, "header_timeout"},
		"slow body":       {"body_timeout: 1s", "", "", strings.TrimSuffix(post, "{}"), "body_timeout"},
		"large head":      {"max_header_bytes: 1KiB", "", "", get + strings.Repeat("A: secret|", 200) + "|", "max_header_bytes"},
		"many lines":      {"", "", "", get + strings.Repeat("A: secret|", 1025) + "|", "1024 lines"},
		"call":            {"", "transport: {call: 500ms, connect: 500ms}", "", get + "Gw-Timeout: 1h||", "transport.call"},
		"attempt":         {"", "retry: {attempts: 1, attempt_timeout: 500ms}", "", get + "Gw-Timeout: 1m||", "attempt_timeout"},
		"client's time":   {"", "retry: {attempt_timeout: 1m}", "", get + "Gw-Timeout: 500ms||", "Gw-Timeout"},
		"deny":            {"", "", "allow: [127.0.0.0/8], deny: [127.0.0.1]", get + "|", "(filter: deny)"},
		"allow":           {"", "", "allow: [192.0.2.1], deny: [192.0.2.2]", get + "|", "(filter: allow)"},
		"large signal":    {"", "", "signal: {ack: queued, max_signal_bytes: 5}", post, "max_signal_bytes"},
		"many signals":    {"", "", "signal: {ack: queued, queue_capacity: 1}", post, "queue_capacity"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			silent := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
			})
			g, _ := gwtest.Startf(t, "log: {access: true}\nlisteners: {main: {address: '127.0.0.1:0', %s}}\npools: {app: {endpoints: [%s], %s}}\nroutes: [{name: a, pool: app, %s}]",
				tc.listener, silent, tc.pool, tc.route)
			var problem struct{ Detail string }
			text := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF(tc.request)).ReadResponse().Text
			gwtest.Equal(t, "JSON", json.Unmarshal([]byte(text), &problem), nil)
			gwtest.Contains(t, problem.Detail, tc.want)
			gwtest.Lacks(t, problem.Detail, " or ")
			gwtest.Await(t, "the detail in the log", func() bool { return strings.Contains(g.Log(), `"error":"`+problem.Detail) })
			gwtest.Lacks(t, text+g.Log(), "secret")
		})
	}
}

func TestStatusNamesAProgramsFilterAndLeavesOutItsText(t *testing.T) {
	t.Parallel()
	g := gwtest.StartWith(t, "routes: [{name: a, filters: [password], respond: {}}]", passwordOptions)
	response := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("GET / HTTP/1.1|Host: a|X-Do: refuse||")).ReadResponse()
	gwtest.Contains(t, response.Text, "pay first")
	var report string
	gwtest.Await(t, "the filter's name", func() bool {
		_, report = g.Admin("/status")
		return strings.Contains(report, `"filter":"password"`)
	})
	if strings.Contains(report, "pay first") {
		t.Errorf("the filter's text is in %s", report)
	}
}
