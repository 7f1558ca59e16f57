package interop

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const (
	becauseCookie     = "gw stores no response that sets a cookie"
	becauseNoStale    = "it depends on a stale response after an error, which gw gives only under stale-if-error"
	becauseExactVary  = "gw compares the values of Vary's headers exactly, since an endpoint may tell their spellings apart"
	becausePartial    = "gw stores no partial response"
	becauseBadRequest = "gw stores no 400, which one client could provoke for all"
)

// expectedCacheFailures has the reason for each test of http-cache-tests that gw fails.
var expectedCacheFailures = map[string]string{
	// Required.
	"304-etag-update-response-Set-Cookie":  becauseCookie,
	"304-etag-update-response-Set-Cookie2": becauseCookie,
	"headers-store-Set-Cookie":             becauseCookie,
	"headers-store-Set-Cookie2":            becauseCookie,
	"stale-close-must-revalidate":          becauseNoStale,
	"stale-close-no-cache":                 becauseNoStale,
	"stale-close-proxy-revalidate":         becauseNoStale,
	"stale-close-s-maxage=2":               becauseNoStale,
	"status-400-stale":                     becauseBadRequest,
	"age-parse-prefix":                     `gw takes an Age that is a list for stale, as the suite itself requires of "0, 0"`,
	"headers-store-Transfer-Encoding":      "gw responds with 502 to a transfer coding that it does not know",

	// Optimal.
	"other-set-cookie":                              becauseCookie,
	"status-400-fresh":                              becauseBadRequest,
	"vary-normalise-combine":                        becauseExactVary,
	"vary-normalise-lang-case":                      becauseExactVary,
	"vary-normalise-lang-order":                     becauseExactVary,
	"vary-normalise-lang-select":                    becauseExactVary,
	"vary-normalise-lang-space":                     becauseExactVary,
	"vary-normalise-space":                          becauseExactVary,
	"partial-store-partial-complete":                becausePartial,
	"partial-store-partial-reuse-partial":           becausePartial,
	"partial-store-partial-reuse-partial-absent":    becausePartial,
	"partial-store-partial-reuse-partial-byterange": becausePartial,
	"partial-store-partial-reuse-partial-suffix":    becausePartial,
	"conditional-lm-fresh-no-lm":                    "it expects 304 for a date before the stored response's own",
	"heuristic-599-cached":                          "gw stores an error only with a stated lifetime, and public is none",
	"method-POST":                                   "gw stores only responses to GET",
	"other-authorization-must-revalidate":           "with Authorization, gw needs public or s-maxage",
}

func TestCacheAgainstHTTPCacheTests(t *testing.T) {
	t.Parallel() // the suite mostly sleeps
	node, dir := program(t, "node", "nodejs"), installNodeProject(t, "cachetests")
	origin := exec.Command(node, "origin.js")
	origin.Dir = dir
	address := start(t, origin).await(t, `Listening on http://(\S+)/`)
	g := startGateway(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{pool: app, cache: {}}]\n", address))

	var tests []struct{ ID, Kind, Failure string }
	gwtest.Must(t, json.Unmarshal([]byte(runIn(t, dir, nil, node, "--no-warnings", "client.js", "http://"+g.plain)), &tests))
	all, passed := map[string]int{}, map[string]int{}
	for _, test := range tests {
		all[test.Kind]++
		_, expected := expectedCacheFailures[test.ID]
		switch {
		case test.Failure == "" && expected:
			t.Errorf("%s passes, and is listed as a failure", test.ID)
		case test.Failure == "":
			passed[test.Kind]++
		case !expected:
			t.Errorf("%s: %s", test.ID, test.Failure)
		}
	}
	gwtest.Equal(t, "tests", all, map[string]int{"required": 157, "optimal": 86})
	t.Logf("passed: %v", passed)
	if passed["required"] < 140 || passed["optimal"] < 65 {
		t.Error("want at least 140 required and 65 optimal")
	}
}

func TestPageShowsTheCache(t *testing.T) {
	w := startWatched(t, fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes: [{name: news, pool: app, cache: {ttl: 1h}}]\n", gwtest.Upstream(t, says("ok"))))
	for range 4 {
		_, err := call(w.client, http.MethodGet, "http://"+w.plain, nil, nil)
		gwtest.Must(t, err)
	}
	b := openPage(t, w.gateway)
	const section = `section[data-key="Cache"] `
	b.await(section+`td[data-label="Hit"]`, "3 in all")
	b.expectText(section+`td[data-label="Miss"]`, "1 in all")
	b.expectText(section, "news", "B in memory")
	b.checkLooks()
}
