//go:build !race

package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// frugalService admits each request, and allocates nothing for that.
func frugalService(t *testing.T) string {
	response := []byte(gwtest.CRLF("HTTP/1.1 202 Accepted|X-User: ann|Set-Cookie: s=1|Content-Length: 2||ok"))
	return gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		for line, err := w.In.ReadSlice('\n'); err == nil; line, err = w.In.ReadSlice('\n') {
			if len(line) == len("\r\n") {
				_, _ = w.Write(response)
			}
		}
	})
}

func TestCountingARefusalByItsCauseAllocatesNothing(t *testing.T) {
	g := gwtest.StartWith(t, "routes: [{respond: {}, rate_limit: {requests: 1, per: 1h}}]", gateway.Options{Log: io.Discard})
	c := gwtest.Dial(t, g.Address())
	request, buf := []byte(gwtest.CRLF("GET / HTTP/1.1|Host: a||")), make([]byte, 4096)
	gwtest.Equal(t, "allocations", testing.AllocsPerRun(2000, func() {
		_, _ = c.Write(request)
		_, _ = c.Read(buf)
	}), 0)
	gwtest.Contains(t, string(buf), "HTTP/1.1 429")
}

func TestKnownClientAllocatesNothing(t *testing.T) {
	const issuer tokenIssuer = "one"
	const body = `{"n":1}`
	for name, tc := range map[string]struct{ keys, header string }{
		"jwt":                         {issuer.routeKeys(t) + ", rate_limit: {requests: 1000000, claim: sub}", issuer.header(t, "ann", time.Hour)},
		"basic":                       {basicKeys(t, annLine), basicHeader("ann:pä:ss")},
		"bearer":                      {bearerKeys(t, "a"), "Authorization: Bearer a"},
		"hmac":                        {githubKeys(t, "old\nnew"), githubHeader("new", body)},
		"forward_auth":                {"forward_auth: {pool: sso, copy_headers: [X-User]}", "Cookie: s=1"},
		"forward_auth with templates": {`forward_auth: {pool: sso, host: "{host}", headers: {X-Url: "{path_and_query}"}}, rate_limit: {requests: 1000000, also: {requests: 1000000}}`, "Cookie: s=1"},
	} {
		t.Run(name, func(t *testing.T) {
			app, _ := frugalUpstream(t)
			g := gwtest.StartWith(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}\nroutes: [{pool: app, %s}, {path: /api, strip_prefix: true, pool: app}, {query: {beta: on}, pool: app}]",
				app, frugalService(t), tc.keys), gateway.Options{Log: io.Discard})
			c, err := net.Dial("tcp", g.Address())
			gwtest.Must(t, err)
			defer c.Close()
			gwtest.Must(t, c.SetDeadline(time.Now().Add(gwtest.Timeout)))
			buf := make([]byte, 4096)
			for _, target := range []string{"/", "/api/x", "/?beta=on"} { // the last two inherit the guard
				request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: a\r\n%s\r\nContent-Length: %d\r\n\r\n%s", target, tc.header, len(body), body)
				gwtest.Equal(t, "allocations for "+target, testing.AllocsPerRun(1000, func() {
					_, _ = c.Write(request)
					if n, err := c.Read(buf); err != nil || !bytes.HasPrefix(buf[:n], []byte("HTTP/1.1 200")) {
						t.Fatalf("got %q and %v", buf[:n], err)
					}
				}), 0)
			}
		})
	}
}
