package e2e_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/internal/gwtest"
)

// pageKinds are what an endpoint may say of a page, and the headers that the page may then depend on by the manual.
var pageKinds = []struct {
	headers string
	uses    []string
}{
	{"", []string{"Cookie", "Authorization", "X-Api-Key"}},
	{"Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT", []string{"Cookie", "Authorization", "X-Api-Key"}},
	{"Cache-Control: public", []string{"Cookie", "Authorization", "X-Api-Key"}},
	{`Cache-Control: no-cache|Etag: "same"`, []string{"Cookie", "Authorization", "X-Api-Key"}},
	{fresh, []string{"Authorization", "X-Api-Key"}},
	{fresh + "|Vary: Cookie, X-Language", []string{"Cookie", "Authorization", "X-Api-Key", "X-Language"}},
	{"Cache-Control: s-maxage=600", nil},
	{"Cache-Control: public, max-age=600|Vary: Authorization|Vary: X-Language", []string{"Authorization", "X-Language"}},
	{aged + ", stale-while-revalidate=600|Vary: X-Language", []string{"Authorization", "X-Api-Key", "X-Language"}},
	{aged + ", stale-if-error=600, public|Vary: X-Language", []string{"X-Language"}},
	{"Cache-Control: private, max-age=600", []string{"Cookie", "Authorization", "X-Api-Key", "X-Language"}},
	{"Cache-Control: public, max-age=600|Set-Cookie: a=1", []string{"Cookie", "Authorization", "X-Api-Key", "X-Language"}},
	{fresh + "|Vary: *", []string{"Cookie", "Authorization", "X-Api-Key", "X-Language"}},
}

// alwaysUsed are the headers that any page may depend on: gw's own, the route's, and those that change the request.
var alwaysUsed = []string{
	"X-Forwarded-Host", "X-Forwarded-Proto", "X-Forwarded-Port", "X-Forwarded-Prefix", "X-Country", "X-Plan", "Origin", "X-Http-Method-Override",
}

// clientHeaders each have two values, and may be absent.
var clientHeaders = [][3]string{
	{"Cookie", "id=ann", "id=bob"}, {"Authorization", "ann", "bob"}, {"X-Api-Key", "ann", "bob"}, {"X-Language", "de", "DE"},
	{"X-Forwarded-Host", "a.example", "b.example"}, {"X-Forwarded-Proto", "http", "https"}, {"X-Forwarded-Port", "80", "81"},
	{"X-Forwarded-Prefix", "/a", "/b"}, {"X-Forwarded-For", "192.0.2.1", "192.0.2.2"}, {"X-Geo", "fr", "it"}, {"X-Pass", "gold", "free"},
	{"X-Plan", "gold", "forged"}, {"X-Id", "1", "4"}, {"Origin", "https://a.example", "null"}, {"X-Http-Method-Override", "PUT", "DELETE"},
	{"Range", "bytes=0-", "bytes=3-"}, {"If-None-Match", `"v1"`, `"same"`},
}

// personalPages is an endpoint whose pages say all that they may depend on. It says 304 to any tag of its own.
func personalPages(pool string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var index int
		_, _ = fmt.Sscanf(r.URL.Path, "/%d", &index)
		kind := pageKinds[index]
		giveHeaders(w, kind.headers)
		if tag := w.Header().Get("Etag"); tag != "" && r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		fmt.Fprint(w, pool, r.URL)
		for _, name := range slices.Concat(kind.uses, alwaysUsed) {
			fmt.Fprint(w, " ", name, strings.ReplaceAll(fmt.Sprint(r.Header[name]), r.Host, "gw")) // the gateways' ports differ
		}
	}
}

// Each request goes to two gateways that differ only in the cache. Those of a round go at once, and so wait for each other.
func TestCacheGivesEachClientWhatItsEndpointWould(t *testing.T) {
	signIn := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if pass := r.Header.Get("X-Pass"); pass != "" {
			w.Header().Set("X-Plan", pass)
		}
	})
	const config = `
listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
pools: {a: {endpoints: [%s]}, b: {endpoints: [%s]}, signin: {endpoints: [%s]}}
routes:
  - {path: /plain, strip_prefix: true, pool: a %[4]s}
  - {path: /plain, strip_prefix: true, headers: {X-Id: "1"}, pool: b %[4]s}
  - {path: /split, strip_prefix: true, split: [{pool: a}, {pool: b}], sticky: {header: X-Id} %[4]s}
  - {path: /geo, strip_prefix: true, pool: a, request_headers: {template: {X-Country: "{header.X-Geo} {client_ip}"}} %[4]s}
  - {path: /guarded, strip_prefix: true, pool: a, forward_auth: {pool: signin, copy_headers: [X-Plan]} %[4]s}
`
	a, b := gwtest.Upstream(t, personalPages("a")), gwtest.Upstream(t, personalPages("b"))
	_, plain := gwtest.Startf(t, config, a, b, signIn, "")
	g, cached := gwtest.Startf(t, config, a, b, signIn, ", cache: {ttl: 1h}")
	var runs atomic.Int64
	rapid.Check(t, func(t *rapid.T) {
		route := rapid.SampledFrom([]string{"plain", "split", "geo", "guarded"}).Draw(t, "route")
		request := fmt.Sprintf("GET /%s/%d?%d", route, rapid.IntRange(0, len(pageKinds)-1).Draw(t, "kind"), runs.Add(1))
		// Few headers differ, or no two requests would have the same key.
		differing := rapid.SliceOfNDistinct(rapid.SampledFrom(clientHeaders), 1, 3, func(h [3]string) string { return h[0] }).Draw(t, "headers")
		for range 3 {
			var round sync.WaitGroup
			for range rapid.IntRange(1, 4).Draw(t, "clients") {
				var headers []string
				for _, h := range differing {
					if value := rapid.IntRange(0, 2).Draw(t, h[0]); value > 0 {
						headers = append(headers, h[0]+": "+h[value])
					}
				}
				round.Go(func() {
					got := cached.Do(request, "", headers...)
					want := plain.Do(request, "", slices.DeleteFunc(slices.Clone(headers), isCondition)...)
					if fault := differenceOf(got, want, headers); fault != "" {
						t.Errorf("%s with %q: %s", request, headers, fault)
					}
				})
			}
			round.Wait()
		}
	})
	if g.Metric("gw_cache_requests_total", `result="hit"`) == 0 {
		t.Error("nothing came from the cache")
	}
}

func isCondition(header string) bool { return strings.HasPrefix(header, "If-None-Match") }

// differenceOf returns "" if got is want, or the part of it that the headers ask for.
func differenceOf(got, want gwtest.Response, headers []string) string {
	switch {
	case got.StatusCode == http.StatusNotModified && slices.Contains(headers, "If-None-Match: "+want.Header.Get("Etag")):
		return ""
	case got.StatusCode == http.StatusPartialContent && slices.Contains(headers, "Range: bytes=3-"):
		want.Text = want.Text[3:]
	}
	if got.Text == want.Text && want.StatusCode == http.StatusOK {
		return ""
	}
	return fmt.Sprintf("got %d %q (%s), want %d %q", got.StatusCode, got.Text, got.Header.Get("Cache-Status"), want.StatusCode, want.Text)
}
