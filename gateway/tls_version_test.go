package gateway_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestMinVersionReachesOpenConnections(t *testing.T) {
	authority := gwtest.NewAuthority(t)
	cert := authority.Issue(t, "a.test")
	const config = "listeners: {main: {address: '127.0.0.1:0', tls: {cert: %q, key: %q, min_version: %s}}}\nroutes: [{respond: {}}]"
	g, _ := gwtest.Startf(t, config, cert.CertFile, cert.KeyFile, "1.2")
	dial := func(version uint16) (*tls.Conn, error) {
		return tls.Dial("tcp", g.Addr("main").String(), &tls.Config{ServerName: "a.test", RootCAs: authority.Pool, MaxVersion: version})
	}
	ask := func(conn net.Conn) bool {
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n") // the read shows a failure
		n, _ := conn.Read(make([]byte, 4096))
		return n > 0
	}
	old, err := dial(tls.VersionTLS12)
	gwtest.Must(t, err)
	defer old.Close()
	recent, err := dial(tls.VersionTLS13)
	gwtest.Must(t, err)
	defer recent.Close()
	gwtest.Equal(t, "TLS 1.2 and 1.3 are served", [2]bool{ask(old), ask(recent)}, [2]bool{true, true})

	gwtest.Reloadf(t, g, config, cert.CertFile, cert.KeyFile, "1.3")
	gwtest.Equal(t, "TLS 1.2 and 1.3 are served after the reload", [2]bool{ask(old), ask(recent)}, [2]bool{false, true})
	_, err = dial(tls.VersionTLS12)
	gwtest.Contains(t, fmt.Sprint(err), "protocol version")
}
