package e2e_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestSharesEditHeaders(t *testing.T) {
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%q]}}
routes:
  - request_headers: {set: {X-Share: route, X-Both: route}}
    response_headers: {set: {X-Last: route}}
    split:
      - {pool: app, request_headers: {set: {X-Share: a}, remove: [X-Gone]}, response_headers: {set: {X-From: a, X-Last: a}}}
      - {pool: app, request_headers: {template: {X-Share: "b{path}"}}}
      - {pool: app}`, gwtest.Upstream(t, gwtest.Echo))
	var seen []string
	for range 100 {
		h := c.Want(200, "GET /x", "", "X-Share: client", "X-Gone: here").Header
		seen = append(seen, strings.Join(slices.Concat(h["Got-X-Share"], h["Got-X-Both"], h["Got-X-Gone"], h["X-From"], h["X-Last"]), " "))
	}
	slices.Sort(seen)
	gwtest.Equal(t, "the shares", slices.Compact(seen), []string{"a route a route", "b/x route here route", "route route here route"})
}

func TestShareThatSetsAGuardedHeaderInheritsTheGuard(t *testing.T) {
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%q]}}
routes:
  - {headers: {X-Role: admin}, allow: [192.0.2.0/24], pool: app}
  - {split: [{pool: app, request_headers: {template: {X-Role: "{query}"}}}]}`, gwtest.Upstream(t, gwtest.Echo))
	c.Want(200, "GET /?guest", "")
	c.Want(403, "GET /?admin", "")
}

func TestRedirectThatAlwaysMatches(t *testing.T) {
	_, c := gwtest.Startf(t, `routes: [{path: /form, redirect: {always: true, status: 303}}, {respond: {}}]`)
	resp, err := c.Transport.RoundTrip(gwtest.NewRequest(t, "POST", c.URL+"/form?a", nil))
	gwtest.Must(t, err)
	defer resp.Body.Close()
	gwtest.Equal(t, "Location", resp.Header.Get("Location"), c.URL+"/form?a")
}

func TestWildcardOrigins(t *testing.T) {
	_, c := gwtest.Startf(t, `
routes:
  - {path: /sub, cors: {origins: ["https://*.shop.test", "http://*.shop.test:8080"], credentials: true}, respond: {}}
  - {path: /any, cors: {origins: ["https://*"], credentials: true}, respond: {}}`)
	for request, granted := range map[string]bool{
		"/sub https://a.shop.test": true, "/sub https://a.b.shop.test": true, "/sub http://a.shop.test:8080": true,
		"/sub https://shop.test": false, "/sub https://.shop.test": false, "/sub https://ashop.test": false, "/sub https://a.shop.test.evil.test": false,
		"/sub http://a.shop.test": false, "/sub https://a.shop.test:8080": false, "/sub https://evil.test/.shop.test": false,
		"/any https://a.test": true, "/any https://a.test:8443": true, "/any http://a.test": false, "/any null": false,
	} {
		path, origin, _ := strings.Cut(request, " ")
		gwtest.Equal(t, request, c.Want(200, "GET "+path, "", "Origin: "+origin).Header.Get("Access-Control-Allow-Origin") == origin, granted)
	}
}
