//go:build !race

package e2e_test

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestCacheHitAllocatesNothing(t *testing.T) {
	keys := gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]", Route: `request_headers: {template: {X-A: "{client_ip}"}}`}
	g, _ := startCache(t, keys, func(w http.ResponseWriter, _ *http.Request) {
		giveHeaders(w, `Cache-Control: public, max-age=600|Vary: Accept-Language|Etag: "v1"|Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT`)
		fmt.Fprint(w, "a page")
	})
	conn, err := net.Dial("tcp", g.Address())
	gwtest.Must(t, err)
	defer conn.Close()
	buf := make([]byte, 4096)
	for _, tc := range []struct{ headers, status string }{
		{"", "200"},
		{"Cookie: a=1\r\nAuthorization: b\r\nAccept-Language: de\r\nForwarded: for=127.0.0.1;host=a\r\n", "200"},
		{"If-None-Match: \"v1\"\r\n", "304"},
		{"If-Modified-Since: Wed, 01 Jan 2020 00:00:00 GMT\r\n", "304"},
		{"Range: bytes=2-\r\nIf-Range: \"v1\"\r\n", "206"},
	} {
		text, want := []byte("GET /a?b HTTP/1.1\r\nHost: gw.test\r\n"+tc.headers+"\r\n"), []byte("HTTP/1.1 "+tc.status)
		request := func() {
			_, _ = conn.Write(text)
			if n, _ := conn.Read(buf); !bytes.HasPrefix(buf[:n], want) {
				t.Fatalf("got %q", buf[:n])
			}
		}
		request()
		if n := fewestAllocations(request); n > 0 {
			t.Errorf("%q: %v allocations in ten hits", tc.headers, n)
		}
	}
	g.AwaitMetric(2, "gw_cache_requests_total", `result="miss"`)
}
