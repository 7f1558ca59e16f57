package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestUpgradeWithABodyIsCarried(t *testing.T) {
	large := strings.Repeat("x", 300_000)
	type row struct{ framing, sent, body string }
	gwtest.Cases(t, map[string]row{
		"small":   {"Content-Length: 2", "{}", "{}"},
		"large":   {"Content-Length: 300000", large, large},
		"chunked": {"Transfer-Encoding: chunked", "2|{}|0||", "{}"},
	}, func(t *testing.T, tc row) {
		g := gwtest.Start(t, gwtest.Keys{}.YAML(gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			req, err := http.ReadRequest(w.In)
			if err != nil {
				return
			}
			w.Send(gwtest.CRLF("HTTP/1.1 101 UPGRADED|Connection: Upgrade|Upgrade: " + req.Header.Get("Upgrade") + "||"))
			body, _ := io.ReadAll(req.Body)
			w.Send(string(body))
			w.Send(w.ReadN(4))
		})))
		c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST /exec HTTP/1.1|Host: a|Connection: Upgrade|Upgrade: tcp|upgrade: other/2|" + tc.framing + "||" + tc.sent))
		if head := c.ReadHead(); !strings.HasPrefix(head, "HTTP/1.1 101") || !strings.Contains(head, "Upgrade: tcp, other/2\r\n") {
			t.Fatalf("the response is %q", head)
		}
		gwtest.Equal(t, "bytes", c.Send("ping").ReadN(len(tc.body)+4), tc.body+"ping")
	})
}

func TestUpgradeRequiredNamesItsProtocols(t *testing.T) {
	gwtest.Cases(t, map[string]string{"named in Connection": "Connection: upgrade|", "alone": ""}, func(t *testing.T, connection string) {
		g := gwtest.Start(t, gwtest.Keys{}.YAML(gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			w.ReadHead()
			w.Send(gwtest.CRLF("HTTP/1.1 426 Upgrade Required|" + connection + "Upgrade: websocket|Content-Length: 0||"))
		})))
		got := gwtest.Dial(t, g.Address()).Ask("GET /").Header
		gwtest.Equal(t, "Upgrade and Connection", got.Get("Upgrade")+" "+got.Get("Connection"), "websocket Upgrade")
	})
}
