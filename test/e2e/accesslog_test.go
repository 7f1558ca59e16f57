package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestInvalidTraceparentIsNotLogged(t *testing.T) {
	const valid = "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	type row struct {
		lines  []string
		logged bool
	}
	gwtest.Cases(t, map[string]row{
		"valid":   {[]string{valid}, true},
		"not hex": {[]string{strings.Replace(valid, "4bf9", "evil", 1)}, false},
		"twice":   {[]string{valid, valid}, false},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Top: "log: {access: true}"})
		gwtest.Dial(t, g.Address()).Ask("GET /", tc.lines...)
		gwtest.Await(t, "a log line", func() bool { return strings.Contains(g.Log(), `"request_id"`) })
		if strings.Contains(g.Log(), `"trace_id"`) != tc.logged {
			t.Errorf("want a trace id: %v, in %s", tc.logged, g.Log())
		}
	})
}

func TestAccessLogHasItsFieldsAndNoSecrets(t *testing.T) {
	t.Parallel()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "hello") })
	g := gwtest.Start(t, gwtest.Keys{Top: "log: {access: true}"}.YAML(up))
	trace := strings.Repeat("ab", 16)
	gwtest.Dial(t, g.Address()).Ask(`GET /a"b?key=secret`, "Authorization: Bearer secret", "Cookie: s=secret", "X-Request-Id: mine",
		"Traceparent: 00-"+trace+"-0123456789abcdef-01")
	gwtest.Dial(t, g.Address()).Ask("GET http://me:secret@app.test/")
	gwtest.Dial(t, g.Address()).Ask("GET ftp://me:secret@app.test/")
	gwtest.Dial(t, g.Address()).Ask("GET /?key=secret", "Cookie : secret")
	if !gwtest.Eventually(func() bool { return strings.Count(g.Log(), `"message":"request"`) == 4 }) || strings.Contains(g.Log(), "secret") {
		t.Fatalf("the log is:\n%s", g.Log())
	}
	var first map[string]json.RawMessage
	for line := range strings.Lines(g.Log()) {
		if strings.Contains(line, "mine") {
			gwtest.Equal(t, "decoding", json.Unmarshal([]byte(line), &first), nil)
		}
	}
	for name, want := range map[string]string{
		"listener": "main", "client": "127.0.0.1", "http": "1.1", "method": "GET", "host": "app.test", "path": `/a\"b`, "route": "app", "pool": "app",
		"status": "200", "outcome": "answered", "bytes": "5", "request_id": "mine", "endpoint": up, "attempts": "1", "trace_id": trace,
	} {
		gwtest.Equal(t, name, strings.Trim(string(first[name]), `"`), want)
	}
	for _, name := range []string{"time", "duration_us", "head_us"} {
		if first[name] == nil {
			t.Errorf("no %s in %v", name, first)
		}
	}
}
