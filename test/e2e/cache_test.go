package e2e_test

import (
	"cmp"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const (
	fresh = "Cache-Control: max-age=600"
	// aged is stale as it arrives, so that no test need wait for that.
	aged = `Age: 100|Etag: "v1"|Cache-Control: max-age=10`
)

// giveHeaders sets bar-separated "Name: value" lines.
func giveHeaders(w http.ResponseWriter, lines string) {
	for line := range strings.SplitSeq(lines, "|") {
		if name, value, ok := strings.Cut(line, ": "); ok {
			w.Header().Add(name, value)
		}
	}
}

// numbering is an endpoint that responds with each request's number. It gives
// the headers that the request asks for in Give, and the status in Give-Status.
func numbering() http.HandlerFunc {
	var last atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) {
		giveHeaders(w, r.Header.Get("Give"))
		w.Header().Set("Got-Conditions", r.Header.Get("If-None-Match")+r.Header.Get("Range"))
		status, _ := strconv.Atoi(r.Header.Get("Give-Status"))
		number := last.Add(1)
		w.WriteHeader(cmp.Or(status, 200))
		fmt.Fprint(w, number)
	}
}

func startCache(t *testing.T, keys gwtest.Keys, endpoint http.HandlerFunc) (*gwtest.Gateway, *gwtest.Client) {
	t.Helper()
	if !strings.Contains(keys.Route, "cache:") {
		keys.Route = strings.TrimSuffix("cache: {ttl: 1h}, "+keys.Route, ", ")
	}
	return gwtest.Startf(t, "%s", keys.YAML(gwtest.Upstream(t, endpoint)))
}

// headerLines splits bar-separated headers.
func headerLines(text string) []string {
	return strings.FieldsFunc(text, func(c rune) bool { return c == '|' })
}

func TestCacheSharesOnlyWhatItMay(t *testing.T) {
	const public, trusted = "Cache-Control: public, max-age=600", "trusted_proxies: [127.0.0.1]"
	type row struct {
		keys          gwtest.Keys
		give          string
		first, second string // the requests' headers
		shared        bool
	}
	gwtest.Cases(t, map[string]row{
		"ttl":                       {shared: true},
		"no ttl":                    {keys: gwtest.Keys{Route: "cache: {}"}},
		"heuristic":                 {keys: gwtest.Keys{Route: "cache: {}"}, give: "Last-Modified: Wed, 01 Jan 2020 00:00:00 GMT", shared: true},
		"ttl, filled with a cookie": {first: "Cookie: a=1"},
		"ttl, read with a cookie":   {second: "Cookie: a=1"},
		"public with no lifetime":   {give: "Cache-Control: public", first: "Authorization: a"},
		"max-age and cookies":       {give: fresh, first: "Cookie: a=1", second: "Cookie: a=2", shared: true},
		"max-age, filled by a key":  {give: fresh, first: "X_Api_Key: a"},
		"max-age, read with a key":  {give: fresh, second: "X-Api-Key: a"},
		"public and keys":           {give: public, first: "X-Api-Key: a", second: "Authorization: b", shared: true},
		"public and a login":        {give: public, first: "Authorization: Negotiate YQ=="},
		"private":                   {give: `Cache-Control: max-age=600, private="X-A"`},
		"private after a semicolon": {give: "Cache-Control: private; max-age=600"},
		"Pragma":                    {give: "Pragma: no-cache"},
		"no-store for a CDN":        {give: "CDN-Cache-Control: no-store"},
		"Set-Cookie":                {give: public + "|Set-Cookie: a=1", keys: gwtest.Keys{Route: "response_headers: {remove: [Set-Cookie]}"}},
		"gw's affinity cookie":      {keys: gwtest.Keys{Pool: "affinity: {cookie: to}"}, second: "Cookie: to=1", shared: true},
		"a request's no-store":      {first: "Cache-Control: no-store"},
		"a request's no-cache":      {second: "Cache-Control: no-cache", shared: true},
		"an error under ttl":        {first: "Give-Status: 403"},
		"a fresh 400":               {give: fresh, first: "Give-Status: 400"},
		"a fresh 406":               {give: fresh, first: "Give-Status: 406"},
		"a fresh 404":               {give: fresh, first: "Give-Status: 404", shared: true},
		"events":                    {give: "Content-Type: text/event-stream"},
		"trailers":                  {give: "Trailer: X-Sum"},
		"method override":           {first: "X-HTTP-Method-Override: DELETE"},
		"a range":                   {first: "Range: bytes=0-0"},
		"Origin":                    {first: "Origin: https://a.example"},
		"Vary, the same":            {give: "Vary: X-A", first: "X-A: 1|X-B: 1", second: "X-A: 1", shared: true},
		"Vary, another spelling":    {give: "Vary: X-A", first: "X_A: 1"},
		"Vary, empty or absent":     {give: "Vary: X-A", first: "X-A: "},
		"Vary by address":           {give: "Vary: X-Forwarded-For"},
		"Vary that is removed":      {give: "Vary: X-A", first: "X-A: 1", keys: gwtest.Keys{Route: "response_headers: {remove: [Vary]}"}},
		"Vary of the route":         {first: "X-A: 1", keys: gwtest.Keys{Route: "response_headers: {set: {Vary: X-A}}"}},
		"an encoding with no Vary":  {give: "Content-Encoding: br", first: "Accept-Encoding: br"},
		"a template's header":       {first: "X-A: 1", keys: gwtest.Keys{Route: `request_headers: {template: {X-B: "{header.X-A}"}}`}},
		"a template's id":           {keys: gwtest.Keys{Route: `request_headers: {template: {X-B: "{request_id}"}}`}, shared: true},
		"a path's header":           {first: "X-A: 1", keys: gwtest.Keys{Route: `rewrite_path: "/a{header.X-A}"`}},
		"a hashed header":           {first: "X-A: 1", keys: gwtest.Keys{Pool: "balance: hash, hash: {header: X-A}"}},
		"an untrusted host":         {first: "X-Forwarded-Host: a.example", shared: true},
		"a trusted host":            {keys: gwtest.Keys{Listener: trusted}, first: "X-Forwarded-Host: a.example"},
		"a trusted prefix":          {keys: gwtest.Keys{Listener: trusted}, first: "X-Forwarded-Prefix: /a"},
		"trusted addresses": {
			keys: gwtest.Keys{Listener: trusted}, shared: true,
			first:  "X-Forwarded-For: 192.0.2.1|X-Real-Ip: 192.0.2.1|Forwarded: for=192.0.2.1;host=a",
			second: "X-Forwarded-For: 192.0.2.2|X-Real-Ip: 192.0.2.2|Forwarded: for=192.0.2.2;host=a",
		},
		"a host in Forwarded": {keys: gwtest.Keys{Listener: trusted}, first: "Forwarded: for=127.0.0.1;host=a", second: "Forwarded: for=127.0.0.1;host=b"},
		"a template's address": {
			keys:  gwtest.Keys{Listener: trusted, Route: `request_headers: {template: {X-B: "{client_ip}"}}`},
			first: "X-Forwarded-For: 192.0.2.1", second: "X-Forwarded-For: 192.0.2.2",
		},
	}, func(t *testing.T, tc row) {
		_, c := startCache(t, tc.keys, numbering())
		first := c.Do("GET /", "", append(headerLines(tc.first), "Give: "+tc.give)...)
		second := c.Do("GET /", "", headerLines(tc.second)...)
		gwtest.Equal(t, "bodies", first.Text+second.Text, map[bool]string{true: "11", false: "12"}[tc.shared])
		gwtest.Equal(t, "a hit", strings.Contains(second.Header.Get("Cache-Status"), "gw; hit"), tc.shared)
		gwtest.HasHeaders(t, second.Header, map[bool]string{true: "Set-Cookie", false: "Age"}[tc.shared])
	})
}

func TestCacheReportsWhatItDid(t *testing.T) {
	g, c := startCache(t, gwtest.Keys{}, numbering())
	gwtest.HasHeaders(t, c.Do("GET /", "", "Give: X-Request-Id: one|Cache-Status: near; fwd=miss").Header, "Cache-Status: near; fwd=miss & gw; fwd=miss; stored|X-Request-Id: one")
	hit := c.Do("GET /", "")
	gwtest.Contains(t, hit.Header.Values("Cache-Status")[1], "gw; hit; ttl=35")
	gwtest.HasHeaders(t, hit.Header, "X-Request-Id|Content-Length: 1")
	gwtest.HasHeaders(t, c.Do("GET /", "a body").Header, "Cache-Status: gw; fwd=bypass")
	gwtest.HasHeaders(t, c.Do("OPTIONS /", "").Header, "Cache-Status: gw; fwd=method")
	for result, want := range map[string]float64{"hit": 1, "miss": 1, "bypass": 2, "stale": 0} {
		g.AwaitMetric(want, "gw_cache_requests_total", `route="app"`, `result="`+result+`"`)
	}
	if g.Metric("gw_cache_bytes") == 0 {
		t.Error("the entry is not counted")
	}
	c.Do("DELETE /", "")
	g.AwaitMetric(0, "gw_cache_bytes")
}

func TestCacheGivesPartsOfAnEntry(t *testing.T) {
	const date = "Wed, 01 Jan 2020 00:00:00 GMT"
	var requests atomic.Int64
	g, c := startCache(t, gwtest.Keys{}, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		gwtest.HasHeaders(t, r.Header, "If-None-Match")
		giveHeaders(w, `Etag: "a,b"|Last-Modified: `+date)
		fmt.Fprint(w, "0123456789")
	})
	c.Want(304, "GET /", "", `If-None-Match: "a,b"`)
	overHTTP2 := gwtest.NewClient(t, "http://"+g.Address())
	overHTTP2.UseHTTP2()
	for headers, want := range map[string]string{
		"":                                    "200 0123456789 ",
		"Range: bytes=2-3":                    "206 23 bytes 2-3/10",
		"Range: bytes=10-":                    "416  bytes */10",
		"Range: bytes=0-1,3-4":                "200 0123456789 ",
		`Range: bytes=-1|If-Range: "a,b"`:     "206 9 bytes 9-9/10",
		"Range: bytes=-1|If-Range: " + date:   "206 9 bytes 9-9/10",
		`Range: bytes=-1|If-Range: "a"`:       "200 0123456789 ",
		`If-None-Match: "c", W/"a,b"`:         "304  ",
		"If-Modified-Since: " + date:          "304  ",
		"If-Modified-Since: 2" + date:         "200 0123456789 ",
		`If-None-Match: "c"|Range: bytes=0-0`: "206 0 bytes 0-0/10",
	} {
		for _, client := range []*gwtest.Client{c, overHTTP2} {
			got := client.Do("GET /", "", headerLines(headers)...)
			gwtest.Equal(t, headers, fmt.Sprint(got.StatusCode, " ", got.Text, " ", got.Header.Get("Content-Range")), want)
		}
	}
	gwtest.Equal(t, "HEAD's length", c.Want(200, "HEAD /", "").ContentLength, 10)
	gwtest.Equal(t, "requests", requests.Load(), 1)
}

func TestCacheRevalidates(t *testing.T) {
	g, c := startCache(t, gwtest.Keys{}, numbering())
	c.Do("GET /", "", "Give: "+aged+"|X-A: 1|X-B: 1")
	got := c.Want(200, "GET /", "", `If-None-Match: "other"`, "Give-Status: 304", "Give: Set-Cookie: a=1|"+fresh)
	gwtest.Equal(t, "the body", got.Text, "1")
	gwtest.HasHeaders(t, got.Header, `Got-Conditions: "v1"|Set-Cookie: a=1|Cache-Status: gw; fwd=stale; fwd-status=304`)

	// The cookie has ended that entry, and a client then keeps its own conditions.
	got = c.Do("GET /", "", `If-None-Match: "own"`, "Give: "+aged+"|X-A: 1|X-B: 1")
	gwtest.HasHeaders(t, got.Header, `Got-Conditions: "own"`)
	c.Do("GET /", "", "Give-Status: 304", "Give: X-B: 2|"+fresh)
	got = c.Do("GET /", "")
	gwtest.Equal(t, "the body", got.Text, "3")
	gwtest.HasHeaders(t, got.Header, "X-A: 1|X-B: 2|Set-Cookie")
	g.AwaitMetric(2, "gw_cache_requests_total", `result="revalidated"`)

	// An endpoint that goes by the date alone would let Bob have Ann's page.
	c.Do("GET /own", "", "Cookie: ann", "Give: Cache-Control: no-cache|"+`Etag: "v1"`)
	gwtest.HasHeaders(t, c.Do("GET /own", "", "Cookie: bob").Header, "Got-Conditions: ")
}

func TestCacheGivesAStaleResponseOnlyWhereItMay(t *testing.T) {
	numbers := numbering()
	_, c := startCache(t, gwtest.Keys{Pool: "retry: {attempts: 1}"}, func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("Fail") {
		case "body":
			w.Header().Set("Content-Length", "9")
			_ = http.NewResponseController(w).Flush()
			fallthrough
		case "head":
			panic(http.ErrAbortHandler)
		}
		numbers(w, r)
	})
	for i, directives := range []string{", stale-if-error=600", "", ", stale-if-error=60", ", stale-if-error=600, must-revalidate"} {
		request := fmt.Sprint("GET /", i)
		first := c.Do(request, "", "Give: "+aged+directives)
		for _, failure := range []string{"Give-Status: 500", "Fail: head", "Fail: body"} {
			got := c.Do(request, "", failure)
			gwtest.Equal(t, directives+" with "+failure, got.StatusCode == 200 && got.Text == first.Text, i == 0)
			c.Do("OPTIONS /", "") // or the failures in a row would eject the endpoint
		}
	}
	gwtest.Contains(t, c.Do("GET /0", "", "Give-Status: 500").Header.Get("Cache-Status"), "gw; hit; ttl=-")
	c.Want(500, "GET /0", "", "Give-Status: 500", "Authorization: a")
}

func TestUnsafeMethodInvalidates(t *testing.T) {
	_, c := startCache(t, gwtest.Keys{Route: "path: /app, strip_prefix: true, rewrite_location: true"}, numbering())
	isStored := func(target string) bool {
		return strings.Contains(c.Do("GET "+target, "").Header.Get("Cache-Status"), "hit")
	}
	for _, target := range []string{"/app/a", "/app/a?b", "/app/c", "/app/d"} {
		isStored(target)
	}
	c.Do("POST /app/a", "", "Give-Status: 409")
	gwtest.Equal(t, "after a failure", isStored("/app/a"), true)
	c.Do("POST /app/a", "", "Give: Location: /c|Content-Location: http://other.example/app/d")
	for target, want := range map[string]bool{"/app/a": false, "/app/a?b": true, "/app/c": false, "/app/d": true} {
		gwtest.Equal(t, target, isStored(target), want)
	}
}

func TestRouteEditsEachHitForItsOwnClient(t *testing.T) {
	page := strings.Repeat("text ", 1000)
	keys := gwtest.Keys{Route: `compress: {}, cors: {origins: ["https://a.example"]}, response_headers: {template: {X-To: "{request_id}"}}`}
	g, c := startCache(t, keys, func(w http.ResponseWriter, _ *http.Request) {
		giveHeaders(w, `Etag: "v1"|Content-Type: text/plain|Content-Length: 5000`)
		fmt.Fprint(w, page)
	})
	const origin, gzip = "Origin: https://a.example", "Accept-Encoding: gzip"
	for _, id := range []string{"1", "2"} {
		gwtest.HasHeaders(t, c.Do("GET /", "", origin, gzip, "X-Request-Id: "+id).Header, `Content-Encoding: gzip|Etag: "v1-gw-gzip"|X-To: `+id)
		plain := c.Do("GET /", "", origin)
		gwtest.Equal(t, "the plain body", plain.Text, page)
		gwtest.HasHeaders(t, plain.Header, `Content-Encoding|Etag: "v1"|Access-Control-Allow-Origin: https://a.example`)
	}
	gwtest.HasHeaders(t, c.Want(304, "GET /", "", origin, gzip, `If-None-Match: "v1-gw-gzip"`).Header, `Etag: "v1-gw-gzip"`)
	c.Want(200, "GET /", "", origin, `If-None-Match: "v1-gw-gzip"`)
	g.AwaitMetric(5, "gw_cache_requests_total", `result="hit"`)
}

func TestCacheKeepsAClientOnItsPool(t *testing.T) {
	says := func(name string) string {
		return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, name) })
	}
	g, c := gwtest.Startf(t, `
pools:
  a: {endpoints: [%[1]s]}
  b: {endpoints: [%[2]s]}
  c: {endpoints: [%[1]s], affinity: {cookie: to}}
  d: {endpoints: [%[2]s], affinity: {cookie: to}}
routes:
  - {path: /plain, split: [{pool: a}, {pool: b}], sticky: {header: X-Id}}
  - {name: sticky, path: /sticky, split: [{pool: a}, {pool: b}], sticky: {header: X-Id}, cache: {ttl: 1h}}
  - {name: bound, path: /bound, split: [{pool: c}, {pool: d}], cache: {ttl: 1h}}
`, says("a"), says("b"))
	for i := range 30 {
		id := fmt.Sprint("X-Id: ", i)
		gwtest.Equal(t, id, c.Do("GET /sticky", "", id).Text, c.Do("GET /plain", "", id).Text)
		first := c.Do("GET /bound", "")
		cookie, _, _ := strings.Cut(first.Header.Get("Set-Cookie"), ";")
		gwtest.Equal(t, cookie, c.Do("GET /bound", "", "Cookie: "+cookie).Text, first.Text)
	}
	g.AwaitMetric(56, "gw_cache_requests_total", `result="hit"`)
}

func TestCacheStandsBetweenFilesAndTheirPool(t *testing.T) {
	dir := filepath.Dir(gwtest.File(t, "a.txt", "file"))
	_, c := gwtest.Startf(t, "pools: {app: {endpoints: [%s]}}\nroutes: [{files: {dir: %q, fallback_pool: app}, cache: {ttl: 1h}}]", gwtest.Upstream(t, numbering()), dir)
	gwtest.Equal(t, "bodies", c.Do("GET /b", "").Text+c.Do("GET /a.txt", "").Text+c.Do("GET /b", "").Text, "1file1")
}

func TestReloadKeepsEntriesUnlessTheRouteSendsElsewhere(t *testing.T) {
	numbers := numbering()
	one, two := gwtest.Upstream(t, numbers), gwtest.Upstream(t, numbers)
	const config = "pools: {a: {endpoints: [%[1]s]}, b: {endpoints: [%[1]s]}}\nroutes: [%[2]s]"
	g, c := gwtest.Startf(t, config, one, "{pool: a, cache: {ttl: 1h}}")
	c.Do("GET /", "")
	for _, step := range []struct{ endpoints, routes, want string }{
		{one, "{path: /new, pool: b}, {pool: a, cache: {ttl: 2h}, response_headers: {set: {X-A: b}}}", "1"},
		{one + "," + two, "{pool: a, cache: {ttl: 1h}}", "1"},
		{two, "{pool: a, cache: {ttl: 1h}}", "1"},
		{one, "{pool: a, cache: {ttl: 1h}}", "2"},
		{one, "{pool: b, cache: {ttl: 1h}}", "3"},
		{one, "{pool: b, cache: {ttl: 1h}, rewrite_host: b.example}", "4"},
		{one, "{pool: b, cache: {ttl: 1ns}, rewrite_host: b.example}", "5"},
	} {
		gwtest.Reloadf(t, g, config, step.endpoints, step.routes)
		gwtest.Equal(t, step.routes, c.Do("GET /", "").Text, step.want)
	}
	for routes, want := range map[string]string{
		"{respond: {}, cache: {}}": "cache: goes with a route that sends commands",
		"{split: [{pool: a, response_headers: {remove: [Vary]}}], cache: {}}": "cache: does not go with",
	} {
		gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(fmt.Sprintf(config, one, routes))), want)
	}
}

// The end of such a request may come after its head, where it looks like the start of a body.
func TestCacheServesHTTP3(t *testing.T) {
	c := startHTTP3(t, gwtest.Keys{Route: "cache: {ttl: 1h}"}, numbering()).client()
	for range 200 {
		gwtest.Equal(t, "the body", c.Do("GET /", "").Text, "1")
	}
}
