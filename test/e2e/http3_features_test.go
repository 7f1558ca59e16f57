package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/gw/gw/internal/gwtest"
)

// reloadRoutes replaces the site's pools and routes. The pool app is its endpoint.
func (s *http3Site) reloadRoutes(tlsKeys, pools, routes string) {
	s.t.Helper()
	gwtest.Reloadf(s.t, s.Gateway, `
listeners: {main: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, http3: true, %s}}}
pools: {app: {endpoints: [%q]}, %s}
routes: %s`, s.cert.CertFile, s.cert.KeyFile, tlsKeys, s.endpoint, pools, routes)
}

func TestHTTP3ReachesEachKindOfRoute(t *testing.T) {
	s, sink, shadow := startHTTP3(t, gwtest.Keys{}, gwtest.Echo), gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	large := string(gwtest.Noise(1 << 20))
	s.reloadRoutes("", fmt.Sprintf("sink: {endpoints: [%q]}, shadow: {endpoints: [%q]}", sink.Address, shadow.Address), fmt.Sprintf(`
  - {host: argo.test, passthrough: true, pool: app}
  - {name: events, path: /signals, pool: sink, signal: {}}
  - {path: /large.bin, files: {dir: %q}}
  - {path: /mirrored, pool: app, mirror: {pool: shadow}}
  - {path: /cached, pool: app, cache: {ttl: 1m}}
  - {name: once, path: /once, pool: app, idempotency: {}}
store: {url: "redis://%s"}
`, filepath.Dir(gwtest.File(t, "large.bin", large)), miniredis.RunT(t).Addr()))
	c := s.client()
	c.Want(202, "POST /signals", `{"n":1}`)
	gwtest.Contains(t, sink.Await(t, 1)[0].Text, `{"n":1}`)
	gwtest.Equal(t, "whether the file came whole", c.Want(200, "GET /large.bin", "").Text == large, true)
	gwtest.Equal(t, "a range", c.Want(206, "GET /large.bin", "", "Range: bytes=1-4").Text, large[1:5])
	c.Want(200, "POST /mirrored", large[:20_000])
	gwtest.Equal(t, "whether the copy came whole", shadow.Await(t, 1)[0].Text == large[:20_000], true)
	for range 2 {
		gwtest.Equal(t, "the keyed response", c.Want(200, "POST /once", "body", "Idempotency-Key: a").Text, "body")
	}
	c.Want(200, "GET /cached", "")
	hit := c.Want(200, "GET /cached", "")
	gwtest.Contains(t, hit.Header.Get("Cache-Status"), "hit")
	gwtest.Equal(t, "the offers of a hit", len(hit.Header["Alt-Svc"]), 1)
	req := gwtest.NewRequest(t, "GET", c.URL, nil)
	req.Host = "argo.test"
	gwtest.Equal(t, "the status for a host that is passed through", s.begin(c, req).StatusCode, 421)
}

func TestHTTP3CarriesGRPC(t *testing.T) {
	s := startHTTP3(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = io.Copy(w, r.Body)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
		_ = http.NewResponseController(w).Flush()
	})
	s.reloadRoutes("", fmt.Sprintf(`rpc: {endpoints: ["h2c://%s"]}`, s.endpoint), "[{path: /shop, pool: rpc}]")
	const message = "\x00\x00\x00\x00\x02hi"
	c := s.client()
	got := c.Want(200, "POST /shop/Get", message, "Content-Type: application/grpc", "TE: trailers")
	gwtest.Equal(t, "the reply", got.Text+got.Trailer.Get("Grpc-Status"), message+"0")
	got = c.Want(200, "POST /other/Get", message, "Content-Type: application/grpc")
	gwtest.Equal(t, "gw's own status", got.Header.Get("Grpc-Status"), "12")
}

func TestHTTP3AsksForCertificatesByHost(t *testing.T) {
	s, partners := startHTTP3(t, gwtest.Keys{}, gwtest.Echo), gwtest.NewAuthority(t)
	s.cert = s.authority.Issue(t, "127.0.0.1", "api.test")
	s.reloadRoutes(fmt.Sprintf("clients: [{hosts: [api.test], client_ca: %q}]", partners.CertFile), "", "[{pool: app}]")
	status := func(serverName string, certificates ...tls.Certificate) int {
		secure := s.secure(certificates...)
		secure.ServerName = serverName
		c := gwtest.NewHTTP3Client(t, s.Address(), secure)
		c.URL = strings.Replace(c.URL, "127.0.0.1", "api.test", 1)
		return c.Do("GET /", "").StatusCode
	}
	gwtest.Equal(t, "with a certificate", status("API.test", partners.Issue(t, "partner").Certificate), 200)
	gwtest.Equal(t, "without one", status("api.test"), 0)
	gwtest.Equal(t, "on a connection for another name", status("127.0.0.1"), 421)
}
