//go:build !race

package e2e_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestMatchingAndRewritingAllocateNothing(t *testing.T) {
	const rest = `hosts: [a, b], query: {c: "*"}, cookies: {d: e}, methods: [GET], allow: [127.0.0.0/8], rewrite_host: inner, rewrite_location: true,
  request_headers: {template: {X-A: "{client_ip} {scheme} {host} {header.Cookie}"}}, response_headers: {template: {X-B: "{request_id}"}}`
	response := []byte("HTTP/1.1 302 Found\r\nLocation: http://inner/v2/x\r\nSet-Cookie: s=1; Path=/v2; Domain=inner\r\nContent-Length: 0\r\n\r\n")
	request, want := []byte("GET /app/x?c HTTP/1.1\r\nHost: a\r\nCookie: d=e\r\n\r\n"), []byte("Location: http://a/app/x\r\n")
	for _, rewrite := range []string{"replace_prefix: /v2", "rewrite_path: '/v2/x?m={method}'"} {
		up := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			for buf := make([]byte, 4096); ; {
				if _, err := w.Read(buf); err != nil {
					return
				}
				_, _ = w.Write(response)
			}
		})
		g := gwtest.Start(t, fmt.Sprintf("pools: {app: {endpoints: [%s]}}\nroutes: [{path: /app, pool: app, %s, %s}]", up, rewrite, rest))
		c, buf := gwtest.Dial(t, g.Address()), make([]byte, 4096)
		askTen := func() {
			for range 10 {
				_, _ = c.Write(request)
				if n, err := c.Read(buf); !bytes.Contains(buf[:n], want) {
					t.Fatalf("got %q, %v", buf[:n], err)
				}
			}
		}
		if n := testing.AllocsPerRun(100, askTen); n > 0 {
			t.Errorf("%s: %v allocations in ten requests", rewrite, n)
		}
	}
}
