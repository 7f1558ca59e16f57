package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"

	"github.com/gw/gw/internal/gwtest"
)

func TestConditionalWriteThatMayHaveRunIsNotSentAgain(t *testing.T) {
	type row struct {
		method, header, pool string
		want                 int
	}
	gwtest.Cases(t, map[string]row{
		"If-None-Match":       {"PUT", "If-None-Match: *", "", 502},
		"If-Match":            {"DELETE", `if-match: "1"`, "", 502},
		"If-Unmodified-Since": {"PUT", "If-Unmodified-Since: Thu, 01 Jan 2026 00:00:00 GMT", "", 502},
		"WebDAV":              {"PUT", `If: (["1"])`, "", 502},
		"a plain write":       {"PUT", "Accept: */*", "", 204},
		"a conditional read":  {"GET", `If-None-Match: "1"`, "", 204},
		"the pool opts in":    {"PUT", `If-Match: "1"`, "retry: {non_idempotent: true}", 204},
	}, func(t *testing.T, tc row) {
		var seen atomic.Int32
		endpoint := gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
			if w.ReadHead() != "" && seen.Add(1) > 1 {
				w.Send("HTTP/1.1 204 No Content\r\n\r\n")
			}
		})
		g := gwtest.Start(t, gwtest.Keys{Pool: tc.pool}.YAML(endpoint))
		gwtest.Equal(t, "status", gwtest.Dial(t, g.Address()).Ask(tc.method+" /", tc.header).StatusCode, tc.want)
	})
}

func TestHTTP1RequiredSendsTheCommandAgain(t *testing.T) {
	gwtest.Cases(t, map[string]int{"no body": 0, "small body": 10, "flowing body": 1 << 20}, func(t *testing.T, size int) {
		authority := gwtest.NewAuthority(t)
		var dials atomic.Int64
		up := httptest.NewUnstartedServer(http.HandlerFunc(gwtest.Echo))
		up.TLS = &tls.Config{Certificates: []tls.Certificate{authority.Issue(t, "127.0.0.1").Certificate}, NextProtos: []string{"h2", "http/1.1"}}
		up.TLS.VerifyConnection = func(tls.ConnectionState) error { dials.Add(1); return nil }
		up.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": func(_ *http.Server, c *tls.Conn, _ http.Handler) {
			w := gwtest.WrapConn(t, c)
			w.ReadN(len(http2.ClientPreface))
			f := framesOn(w)
			for frame, err := f.ReadFrame(); err == nil; frame, err = f.ReadFrame() {
				if frame.Header().Type == http2.FrameHeaders {
					_ = f.WriteRSTStream(frame.Header().StreamID, http2.ErrCodeHTTP11Required)
				}
			}
		}}
		up.StartTLS()
		t.Cleanup(up.Close)
		g := gwtest.Start(t, gwtest.Keys{Pool: fmt.Sprintf("tls: {ca: %q}", authority.CertFile)}.YAML(up.URL))
		r := &gwtest.Chain{T: t, Client: gwtest.HTTPClient(t, "h1", nil), URL: "http://" + g.Address()}

		var body strings.Builder
		for i := 0; body.Len() < size; i++ {
			fmt.Fprint(&body, i, ",")
		}
		for range 3 {
			a := r.Ask("POST", "/", strings.NewReader(body.String()))
			gwtest.Equal(t, "status", a.StatusCode, 200)
			gwtest.Equal(t, "body", a.Text, body.String())
		}
		if size < 100 { // after a large upload the client may open another connection, and so overlap its commands
			gwtest.Equal(t, "connections", dials.Load(), 2)
		}
		gwtest.Equal(t, "failures", g.Metric("gw_endpoint_failures_total"), 0)
	})
}
