package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestKeysAreFetchedOnceAndOutliveAReload(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	var fetches atomic.Int64
	keys := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		if fetches.Add(1) > 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, issuer.keySet())
	})
	const format = `
routes:
  - {path: /a, respond: {}, jwt: {jwks_url: "http://%[1]s/keys", issuer: id, audience: shop}}
  - {path: /b, respond: {}, jwt: {jwks_url: "http://%[1]s/keys", issuer: id, audience: %[2]s}}`
	g, c := gwtest.Startf(t, format, keys, "bank")
	token := issuer.header(t, "ann", time.Hour)
	c.Want(200, "GET /a", "", token)
	c.Want(401, "GET /b", "", token)
	gwtest.Reloadf(t, g, format, keys, "shop")
	c.Want(200, "GET /b", "", token)
	gwtest.Equal(t, "fetches", fetches.Load(), 1)

	unknown := tokenIssuer("two").header(t, "ann", time.Hour)
	var health string
	gwtest.Await(t, "the issuer's absence in /health", func() bool {
		c.Do("GET /a", "", unknown) // each asks for a fetch
		_, health = g.Admin("/health")
		return strings.Contains(health, "still serve")
	})
	gwtest.Contains(t, health, keys+"/keys", "DEGRADED", "the issuer responded with 502")
	c.Want(503, "GET /a", "", unknown) // its key may be one that gw could not fetch
	c.Want(200, "GET /a", "", issuer.header(t, "bob", time.Hour))
}

func TestIssuerThatWasNeverReachedClosesOnlyItsRoutes(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, `routes: [{path: /a, respond: {}, jwt: {jwks_url: "http://%s/", issuer: id, audience: shop}}, {respond: {}}]`, gwtest.RefusingAddress(t))
	c.Want(503, "GET /a", "", tokenIssuer("one").header(t, "ann", time.Hour))
	c.Want(401, "GET /a", "")
	c.Want(200, "GET /", "")
	_, health := g.Admin("/health")
	gwtest.Contains(t, health, "no token can be verified")
	gwtest.AwaitPage(t, g, "/readyz", 200)
}
