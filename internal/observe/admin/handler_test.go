package admin

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func statusOf(t *testing.T, address, request string) int {
	t.Helper()
	c, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	_, _ = io.WriteString(c, request)
	resp, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		t.Fatalf("%q: %v", request, err)
	}
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestLoopbackPortRespondsOnlyToAddressesAndLocalhost(t *testing.T) {
	s, _ := start(t, io.Discard)
	address := listen(t, s)
	for host, want := range map[string]int{
		address: 200, "10.0.0.1": 200, "[::1]:9901": 200, "[::1]": 200, "localhost:1": 200, "LocalHost.": 200,
		"site.test": 421, "site.test:9901": 421, "localhost.site.test": 421, "127.0.0.1.site.test": 421,
	} {
		if got := statusOf(t, address, "GET /status HTTP/1.1\r\nHost: "+host+"\r\n\r\n"); got != want {
			t.Errorf("Host %q: status %d, want %d", host, got, want)
		}
	}
}

type everyAddress struct{ net.Listener }

func (everyAddress) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv6unspecified} }

func TestOtherPortRespondsToAnyName(t *testing.T) {
	s, _ := start(t, io.Discard)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(everyAddress{ln})
	if got := statusOf(t, ln.Addr().String(), "GET /metrics HTTP/1.1\r\nHost: gw.internal:9901\r\n\r\n"); got != 200 {
		t.Errorf("a scrape by name gets %d", got)
	}
}

func TestRequestsAsClientsSendThem(t *testing.T) {
	s, src := start(t, io.Discard)
	src.change(func(s *source) { s.config.Admin.Pprof = true })
	address := listen(t, s)
	for request, want := range map[string]int{
		"HEAD /livez HTTP/1.0\r\n":                                               200,
		"POST /status HTTP/1.0\r\n":                                              405,
		"GET /page/ HTTP/1.0\r\n":                                                404,
		"GET /page/../handler.go HTTP/1.0\r\n":                                   404,
		"GET /debug/pprof/heap HTTP/1.0\r\n":                                     200,
		"GET /debug/pprof/trace?seconds=0.01 HTTP/1.0\r\n":                       200,
		"POST /debug/pprof/symbol HTTP/1.0\r\n":                                  200,
		"GET http://site.test/status HTTP/1.1\r\nHost: localhost\r\n":            421,
		"GET /livez HTTP/1.0\r\nCookie: " + strings.Repeat("a", 30<<10) + "\r\n": 200,
	} {
		if got := statusOf(t, address, request+"Content-Length: 0\r\n\r\n"); got != want {
			t.Errorf("%.50q: status %d, want %d", request, got, want)
		}
	}
}

func TestProxyHeaderIsTakenButNotNeeded(t *testing.T) {
	const version2 = "\r\n\r\n\x00\r\nQUIT\n"
	s, _ := start(t, io.Discard)
	address := listen(t, s)
	for _, header := range []string{
		"", "PROXY TCP4 192.0.2.1 10.0.0.1 1 2\r\n", "PROXY UNKNOWN\r\n",
		version2 + "\x20\x00\x00\x00", version2 + "\x21\x11\x00\x0c\xc0\x00\x02\x01\x0a\x00\x00\x01\x00\x01\x00\x02",
	} {
		if got := statusOf(t, address, header+"GET /livez HTTP/1.0\r\n\r\n"); got != 200 {
			t.Errorf("%q: status %d", header, got)
		}
	}
}
