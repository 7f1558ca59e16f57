package e2e_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestCacheTellsSignedInUsersApart(t *testing.T) {
	const issuer tokenIssuer = "one"
	_, c := startCache(t, gwtest.Keys{Route: issuer.routeKeys(t)}, numbering())
	ask := func(target, user, give string) string {
		return c.Want(200, "GET "+target, "", issuer.header(t, user, time.Hour), "Give: "+give).Text
	}
	gwtest.Equal(t, "pages with max-age", ask("/a", "ann", fresh)+ask("/a", "ann", fresh), "12")
	const shared = "Cache-Control: s-maxage=600"
	gwtest.Equal(t, "pages made with claims", ask("/b", "ann", shared)+ask("/b", "bob", shared)+ask("/b", "ann", shared), "343")
	c.Want(401, "GET /b", "", "X-User: ann")
}

func TestClientCertificateIsACredentialToTheCache(t *testing.T) {
	keys, users := gwtest.Keys{Route: "cache: {ttl: 1h}"}, gwtest.NewAuthority(t)
	s := startHTTP3(t, keys, numbering())
	s.reload(keys, fmt.Sprintf("http3: true, client_ca: %q", users.CertFile))
	ann, bob := s.client(users.Issue(t, "ann").Certificate), s.client(users.Issue(t, "bob").Certificate)
	for i, tc := range []struct{ give, want string }{
		{fresh, "123"},
		{"Cache-Control: public, max-age=600", "444"},
		{"Cache-Control: public, max-age=600|Vary: Client-Cert-Subject", "565"},
	} {
		ask := func(c *gwtest.Client) string { return c.Do(fmt.Sprint("GET /", i), "", "Give: "+tc.give).Text }
		gwtest.Equal(t, tc.give, ask(ann)+ask(bob)+ask(ann), tc.want)
	}
}

func TestCacheBesideAwaitAndAMirror(t *testing.T) {
	shadow := gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}, shadow: {endpoints: [%s]}}
routes:
  - {pool: app, cache: {ttl: 1h}, await: {replies: done, timeout: 1ms}, mirror: {pool: shadow}}
  - {name: done, path: /done, replies: {}}
`, gwtest.Upstream(t, numbering()), shadow.Address)
	gwtest.Equal(t, "reads", c.Do("GET /", "").Text+c.Do("GET /", "").Text, "11")
	c.Want(202, "POST /", "", "Give-Status: 202")
	gwtest.Equal(t, "a read after the command", c.Do("GET /", "").Text, "3")
	g.AwaitMetric(3, "gw_mirror_requests_total")
	g.AwaitMetric(1, "gw_waits_timed_out_total")
}

func TestCacheStoresNeitherAFailoversResponseNorAnErrorPage(t *testing.T) {
	g, c := gwtest.Startf(t, `
pools: {down: {endpoints: [%s]}, up: {endpoints: [%s]}}
routes:
  - {split: [{pool: down, weight: 1000000}, {pool: up}], sticky: {header: X-Id}, failover: true, cache: {ttl: 1h}}
  - {path: /down, pool: down, cache: {ttl: 1h}, error_pages: {503: %q}}
`, gwtest.RefusingAddress(t), gwtest.Upstream(t, numbering()), gwtest.File(t, "503.html", "sorry"))
	gwtest.Equal(t, "bodies", c.Do("GET /", "", "X-Id: 1").Text+c.Do("GET /", "", "X-Id: 1").Text, "12")
	gwtest.Equal(t, "the page", c.Want(503, "GET /down", "", "Accept: text/html").Text, "sorry")
	gwtest.Contains(t, c.Want(503, "GET /down", "").Text, "unreachable")
	g.AwaitMetric(0, "gw_cache_bytes")
}

func TestUpgradePassesTheCache(t *testing.T) {
	_, c := startCache(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "to ", r.Header.Get("Upgrade")) })
	ask := func(headers ...string) string { return c.Do("GET /", "", headers...).Text }
	gwtest.Equal(t, "bodies", ask()+ask("Connection: upgrade", "Upgrade: websocket")+ask(), "to to websocketto ")
}
