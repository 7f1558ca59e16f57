package e2e_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestAnotherTenantsAffinityCookieIsACredential(t *testing.T) {
	_, c := gwtest.Startf(t, `
pools:
  shop: {endpoints: [%[1]s]}
  cart: {endpoints: [%[1]s], affinity: {cookie: to}}
  blog: {endpoints: [%[1]s], affinity: {cookie: sid}}
routes:
  - {tenant: shop, pool: shop, cache: {ttl: 1h}}
  - {tenant: shop, path: /cart, pool: cart}
  - {tenant: blog, host: blog.example, pool: blog}
`, gwtest.Upstream(t, numbering()))
	gwtest.Equal(t, "personal pages", c.Do("GET /a", "", "Cookie: sid=ann").Text+c.Do("GET /a", "", "Cookie: sid=bob").Text, "12")
	gwtest.Equal(t, "pages that sign in", c.Do("GET /b", "", "Give: Set-Cookie: sid=ann").Text+c.Do("GET /b", "").Text, "34")
	gwtest.Equal(t, "pages with the tenant's own cookie", c.Do("GET /c", "", "Cookie: to=1").Text+c.Do("GET /c", "").Text, "55")
}

// An entry from before has no trace of the header, and so would go to those who lack it.
func TestReloadThatTellsClientsApartDropsEntries(t *testing.T) {
	gwtest.Cases(t, map[string]gwtest.Keys{
		"the route's Vary": {Route: "cache: {ttl: 1h}, response_headers: {set: {Vary: X-A}}"},
		"a hashed header":  {Route: "cache: {ttl: 1h}", Pool: "balance: hash, hash: {header: X-A}"},
	}, func(t *testing.T, after gwtest.Keys) {
		endpoint := gwtest.Upstream(t, numbering())
		g, c := gwtest.Startf(t, "%s", gwtest.Keys{Route: "cache: {ttl: 1h}"}.YAML(endpoint))
		c.Do("GET /", "", "X-A: 1")
		for range 2 {
			gwtest.Reload(t, g, after.YAML(endpoint))
			gwtest.Equal(t, "the body", c.Do("GET /", "").Text, "2")
		}
	})
}

func TestReloadToAnotherServerNameDropsEntries(t *testing.T) {
	const config = "pools: {a: {endpoints: [%q], tls: {insecure_skip_verify: true, server_name: %s}}}\nroutes: [{pool: a, cache: {ttl: 1h}}]"
	endpoint := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.ServerName) }))
	t.Cleanup(endpoint.Close)
	g, c := gwtest.Startf(t, config, endpoint.URL, "a.example")
	c.Do("GET /", "")
	gwtest.Reloadf(t, g, config, endpoint.URL, "b.example")
	gwtest.Equal(t, "the body", c.Do("GET /", "").Text, "b.example")
}

func TestWriteInvalidatesEachSpellingOfItsHost(t *testing.T) {
	_, c := startCache(t, gwtest.Keys{}, numbering())
	ask := func(method, host, path, give string) string {
		req := gwtest.NewRequest(t, method, c.URL+path, nil)
		req.Host = host
		req.Header.Set("Give", give)
		resp, err := c.Transport.RoundTrip(req)
		gwtest.Must(t, err)
		defer resp.Body.Close()
		return resp.Header.Get("Cache-Status")
	}
	invalidates := func(host, path, give string) bool {
		ask("GET", "a.example", "/", "")
		ask("POST", host, path, give)
		return !strings.Contains(ask("GET", "a.example", "/", ""), "hit")
	}
	for host, want := range map[string]bool{"A.example": true, "a.example:80": true, "a.example.:443": true, "a.example:81": false, "b.example": false} {
		gwtest.Equal(t, host, invalidates(host, "/", ""), want)
		gwtest.Equal(t, host+" in Location", invalidates("a.example", "/new", "Location: //"+host+"/"), want)
	}
}

// Two versions may have one date: within a second, or from a build that fixes all dates.
func TestDateRenewsNoEntryWithAnotherTag(t *testing.T) {
	const date = "Wed, 01 Jan 2020 00:00:00 GMT"
	_, c := startCache(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		version := r.Header.Get("Version")
		giveHeaders(w, fmt.Sprintf("Cache-Control: no-cache|Etag: %q|Last-Modified: %s", version, date))
		if r.Header.Get("If-Modified-Since") == date {
			w.WriteHeader(http.StatusNotModified)
		}
		fmt.Fprint(w, version)
	})
	gwtest.Equal(t, "bodies", c.Do("GET /", "", "Version: 1").Text+c.Do("GET /", "", "Version: 2").Text, "12")
}

func TestStaleBodyCountsWhileARequestKeepsIt(t *testing.T) {
	g, c, u := startGated(t, gwtest.Keys{})
	for _, directives := range []string{"", ", stale-while-revalidate=600"} {
		u.proceed <- struct{}{}
		c.Do("GET /", "", "Give: "+aged+directives)
		<-u.arrived
		revalidation := c.Begin("GET /", "")
		gwtest.Receive(t, "revalidation", u.arrived)
		c.Do("DELETE /", "")
		gwtest.Equal(t, "counted"+directives, g.Metric("gw_cache_bytes") > 0, true)
		u.proceed <- struct{}{}
		gwtest.Receive(t, "response", revalidation)
		g.AwaitMetric(0, "gw_cache_bytes")
	}
}

func TestRefreshKeepsToThePoolsPayloadLimit(t *testing.T) {
	_, c := startCache(t, gwtest.Keys{Pool: "transport: {payload_max_bytes: 1KiB}"}, func(w http.ResponseWriter, r *http.Request) {
		giveHeaders(w, aged+", stale-while-revalidate=600")
		fmt.Fprint(w, r.Header.Get("Text"))
	})
	got := c.Do("GET /", "", "Text: small")
	gwtest.Await(t, "the refresh", func() bool {
		got = c.Do("GET /", "", "Text: "+strings.Repeat("a", 1025))
		return got.Text != "small"
	})
	gwtest.Equal(t, "the status", got.StatusCode, 502)
}

func TestSmallestCacheStoresNothing(t *testing.T) {
	_, c := startCache(t, gwtest.Keys{Top: "limits: {cache_bytes: 1B}"}, numbering())
	gwtest.Equal(t, "bodies", c.Do("GET /", "").Text+c.Do("GET /", "").Text, "12")
}
