package gateway_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestExpiryHasOneSeriesForEachName(t *testing.T) {
	authority := gwtest.NewAuthority(t)
	a, b := authority.Issue(t, "a.test"), authority.Issue(t, "A.test", "b.test")
	g, _ := gwtest.Startf(t, "listeners: {main: {address: '127.0.0.1:0', tls: {cert: %q, key: %q, certificates: [{cert: %q, key: %q}]}}}\nroutes: [{respond: {}}]",
		a.CertFile, a.KeyFile, b.CertFile, b.KeyFile)
	metrics := adminPage(t, g, "/metrics")
	gwtest.Equal(t, "series", strings.Count(metrics, "gw_certificate_expiry_timestamp_seconds{"), 2)
	_, value, _ := strings.Cut(metrics, `{listener="main",name="b.test"} `)
	var expiry float64
	_, err := fmt.Sscan(value, &expiry)
	gwtest.Must(t, err)
	gwtest.Equal(t, "expiry", int64(expiry), b.Leaf.NotAfter.Unix())
}

func TestFailedHandshakesAreCountedByReason(t *testing.T) {
	authority := gwtest.NewAuthority(t)
	cert := authority.Issue(t, "a.test")
	g, _ := gwtest.Startf(t, `
state_dir: %q
acme: {directory: "https://%s/dir"}
listeners:
  main: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, client_ca: %q, min_version: 1.3}}
  hasty: {address: "127.0.0.1:0", header_timeout: 10ms, tls: {cert: %[3]q, key: %[4]q}}
  waiting: {address: "127.0.0.1:0", tls: {acme: true}}
routes: [{host: a.test, respond: {}}]
`, t.TempDir(), gwtest.RefusingAddress(t), cert.CertFile, cert.KeyFile, authority.CertFile)
	handshake := func(c *tls.Config) func(net.Conn) {
		c.ServerName = "a.test"
		return func(conn net.Conn) { _ = tls.Client(conn, c).Handshake() }
	}
	for _, c := range []struct {
		listener, reason string
		client           func(net.Conn)
	}{
		{"main", "closed", func(conn net.Conn) { conn.Close() }},
		{"main", "other", func(conn net.Conn) { _, _ = io.WriteString(conn, "SSH-2.0-x\r\n") }},
		{"main", "version", handshake(&tls.Config{RootCAs: authority.Pool, MaxVersion: tls.VersionTLS12})},
		{"main", "client_certificate", handshake(&tls.Config{RootCAs: authority.Pool})},
		{"main", "rejected", handshake(&tls.Config{RootCAs: gwtest.NewAuthority(t).Pool})},
		{"hasty", "timeout", func(net.Conn) {}},
		{"waiting", "no_certificate", handshake(&tls.Config{RootCAs: authority.Pool})},
		{"main", "plain_http", func(conn net.Conn) {
			_, _ = io.WriteString(conn, "POST / HTTP/1.1\r\nHost: a.test\r\nContent-Length: 20000\r\n\r\n"+strings.Repeat("x", 20000))
			response, err := io.ReadAll(conn)
			gwtest.Must(t, err)
			gwtest.Contains(t, string(response), "HTTP/1.1 400 ", "This port serves HTTPS")
		}},
	} {
		conn, err := net.Dial("tcp", g.Addr(c.listener).String())
		gwtest.Must(t, err)
		c.client(conn)
		series := fmt.Sprintf("gw_tls_handshake_errors_total{listener=%q,reason=%q} 1\n", c.listener, c.reason)
		gwtest.Await(t, series, func() bool { return strings.Contains(adminPage(t, g, "/metrics"), series) })
		conn.Close()
	}
}
