package e2e_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestParametersAndDoubleSlashesReachTheEndpoint(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, "pools: {app: {endpoints: [%s]}}\nroutes: [{path: /shop, pool: app}, {path: /cut, strip_prefix: true, pool: app}, {respond: {}}]",
		gwtest.Upstream(t, gwtest.Echo))
	for target, want := range map[string]string{
		"/shop;jsessionid=1": "/shop;jsessionid=1", "//shop/cart": "//shop/cart", "/cut;jsessionid=1": "/;jsessionid=1", "//cut/cart?a": "/cart?a",
	} {
		gwtest.Equal(t, target, gwtest.Dial(t, g.Address()).Ask("GET "+target).Header.Get("Got-Line"), "GET "+want)
	}
}

func TestOnlyATrustedProxyEndsTheRedirectToHTTPS(t *testing.T) {
	t.Parallel()
	for proxy, want := range map[string]int{"127.0.0.1": 200, "192.0.2.1": 308} {
		g, _ := gwtest.Startf(t, "listeners: {main: {address: \"127.0.0.1:0\", trusted_proxies: [%s]}}\nroutes: [{redirect: {scheme: https}}, {respond: {}}]", proxy)
		gwtest.Equal(t, "told http", gwtest.Dial(t, g.Address()).Ask("GET /", "X-Forwarded-Proto: http").StatusCode, 308)
		gwtest.Equal(t, "told https", gwtest.Dial(t, g.Address()).Ask("GET /", "X-Forwarded-Proto: https").StatusCode, want)
	}
}

func TestEnvelopeHasTheTargetOfALongerPathOrAQuery(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, `pools: {sink: {endpoints: [%s]}}
routes:
  - {name: bare, path: /bare, pool: sink, signal: {}}
  - {name: events, path: /events, pool: sink, signal: {ack: delivered, envelope: {}}}`, sink.Address)
	c.Want(404, "POST /bare/42/cancel", "{}")
	for target, want := range map[string]string{
		"/events": "", "/events/": "", "/events?": "", "/events?a=/b": "/events?a=/b", "/events/?v=1": "/events/?v=1", "/events;s=1/": "", "/events//": "/events//",
		"/events/42/cancel?v=\"1\\": "/events/42/cancel?v=\"1\\", "/events;s=1/42": "/events;s=1/42", "/events/1?\xff": "/events/1?\ufffd",
	} {
		c.Want(200, "POST "+target, "{}")
		seen := sink.Requests()
		var envelope struct{ Target *string }
		gwtest.Must(t, json.Unmarshal([]byte(seen[len(seen)-1].Text), &envelope))
		if got := envelope.Target; got == nil && want != "" || got != nil && (*got != want || want == "") {
			t.Errorf("%s: got %s, want the target %q", target, seen[len(seen)-1].Text, want)
		}
	}
}

func TestPROXYHeaderThatTellsOfTLSEndsTheRedirectToHTTPS(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, `listeners: {main: {address: "127.0.0.1:0", proxy_protocol: true, trusted_proxies: [127.0.0.1]}}
routes: [{redirect: {scheme: https}}, {respond: {}}]`)
	// Version 2 over IPv4, up to the client flags of its PP2_TYPE_SSL field.
	const start = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x14" + "\xc0\x00\x02\x01\xc0\x00\x02\x02\x30\x39\x01\xbb" + "\x20\x00\x05"
	for flags, want := range map[string]int{"\x00": 308, "\x01": 200} {
		gwtest.Equal(t, "status", gwtest.Dial(t, g.Address()).Send(start+flags+"\x00\x00\x00\x00").Ask("GET /").StatusCode, want)
	}
}

func TestFormsOfTargetAndHost(t *testing.T) {
	type row struct {
		line, host string
		status     int
		seen       string // by the endpoint
	}
	long := strings.Repeat("x", 9000)
	gwtest.Cases(t, map[string]row{
		"URL":                    {"GET HTTP://b:81/x", "a", 200, "GET /x HTTP/1.1|Host: b:81|"},
		"URL with no host":       {"GET http:///x", "a", 400, ""},
		"URL with a port only":   {"GET http://:80/x", "a", 400, ""},
		"URL with a query only":  {"GET http://?x", "a", 400, ""},
		"URL with a user":        {"GET http://u@b/", "a", 400, ""},
		"scheme alone":           {"GET http", "a", 400, ""},
		"URL and a bad Host":     {"GET http://b/", "a/b", 400, ""},
		"asterisk with GET":      {"GET *", "a", 400, ""},
		"OPTIONS of a server":    {"OPTIONS http://b", "a", 200, "OPTIONS * HTTP/1.1|Host: b|"},
		"OPTIONS of its root":    {"OPTIONS http://b/", "a", 200, "OPTIONS / HTTP/1.1|Host: b|"},
		"IPv6 and a port":        {"GET /", "[::1]:80", 200, "GET / HTTP/1.1|Host: [::1]:80|"},
		"empty port":             {"GET /", "a:", 200, "GET / HTTP/1.1|Host: a:|"},
		"list of hosts":          {"GET /", "a,b", 400, ""},
		"escape in a host":       {"GET /", "%61", 400, ""},
		"pair in a host":         {"GET /", "a;for=b", 400, ""},
		"two ports":              {"GET /", "a:80:81", 400, ""},
		"port that is no number": {"GET /", "a:b", 400, ""},
		"open bracket":           {"GET /", "[::1", 400, ""},
		"name after a bracket":   {"GET /", "[::1]a", 400, ""},
		"target that fits":       {"GET /" + long[:8000], "a", 200, "GET /" + long[:8000] + " HTTP/1.1|"},
		"long target":            {"GET /" + long, "a", 414, ""},
		"long query":             {"GET /?" + strings.Repeat(long, 20), "a", 414, ""},
		"long Host":              {"GET /", long, 431, ""},
	}, func(t *testing.T, tc row) {
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			if head := w.ReadHead(); tc.seen == "" || !strings.HasPrefix(head, gwtest.CRLF(tc.seen)) {
				t.Errorf("the endpoint got %.100q", head)
			}
			w.Send(gwtest.CRLF("HTTP/1.1 200 OK|Content-Length: 0||"))
		})
		g := gwtest.Start(t, gwtest.Keys{Listener: "max_header_bytes: 8KiB"}.YAML(up))
		gwtest.Equal(t, "status", gwtest.Dial(t, g.Address()).Ask(tc.line, "Host: "+tc.host).StatusCode, tc.status)
	})
}

func TestRefusedHEADGetsNoBody(t *testing.T) {
	type row struct{ text, status string }
	gwtest.Cases(t, map[string]row{
		"long target": {"HEAD /" + strings.Repeat("x", 9000) + " HTTP/1.1|Host: a||", "414"},
		"no Host":     {"HEAD / HTTP/1.1||", "400"},
	}, func(t *testing.T, tc row) {
		c := gwtest.Dial(t, gwtest.StartEcho(t, gwtest.Keys{Listener: "max_header_bytes: 8KiB"}).Address()).Send(gwtest.CRLF(tc.text))
		gwtest.Equal(t, "status", strings.Fields(c.ReadHead())[1], tc.status)
		c.WantClose()
	})
}
