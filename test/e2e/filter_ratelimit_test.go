package e2e_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestWrongTokensAreLimitedByAddress(t *testing.T) {
	type row struct {
		bearer bool
		status int
		grpc   string
	}
	gwtest.Cases(t, map[string]row{
		"gw refuses":        {bearer: true, status: 401},
		"the endpoint, 401": {status: 401},
		"the endpoint, 403": {status: 403},
		"a gRPC endpoint":   {status: 200, grpc: "16"},
	}, func(t *testing.T, tc row) {
		endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			if !tc.bearer && len(r.Header.Get("Authorization")) != len("Bearer a") {
				w.Header().Set("Grpc-Status", tc.grpc)
				w.WriteHeader(tc.status)
			}
		})
		keys := gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]", Route: "rate_limit: {requests: 2, per: 1h, header: Authorization}"}
		if tc.bearer {
			keys.Route += fmt.Sprintf(", bearer: {file: %q}", gwtest.File(t, "tokens", "a\nb\nc"))
		}
		c := gwtest.Dial(t, gwtest.Start(t, keys.YAML(endpoint)).Address())
		ask := func(from string, tokens ...string) (statuses []int) {
			for _, token := range tokens {
				statuses = append(statuses, c.Ask("GET /", "X-Forwarded-For: "+from, "Authorization: Bearer "+token).StatusCode)
			}
			return statuses
		}
		gwtest.Equal(t, "right tokens of one address", ask("192.0.2.1", "a", "a", "a", "b", "b"), []int{200, 200, 429, 200, 200})
		gwtest.Equal(t, "guesses", ask("192.0.2.1", "wrong1", "wrong2", "wrong3", "c"), []int{tc.status, tc.status, 429, 429})
		gwtest.Equal(t, "another address", ask("192.0.2.2", "c"), []int{200})
	})
}

func TestRateLimit(t *testing.T) {
	type row struct{ keys, header string }
	gwtest.Cases(t, map[string]row{"by client": {"", "X-Forwarded-For"}, "by header": {", header: X-Key", "X-Key"}}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]", Route: "rate_limit: {requests: 2, per: 1h" + tc.keys + "}"})
		c := gwtest.Dial(t, g.Address())
		for i, want := range []int{200, 200, 429, 200} {
			a := c.Ask("GET /", fmt.Sprintf("%s: 192.0.2.%d", tc.header, 1+i/3))
			gwtest.Equal(t, "status", a.StatusCode, want)
			if wait := a.Header.Get("Retry-After"); (len(wait) == len("1800")) != (want == 429) {
				t.Errorf("Retry-After is %q with the status %d", wait, want)
			}
		}
	})
}

func TestRequestMustFitBothRates(t *testing.T) {
	const config = "routes: [{name: a, respond: {}, rate_limit: {requests: %d, per: 1h, also: {requests: 3, per: 24h}%s}}]"
	for _, byKey := range []string{"", ", header: X-Key"} {
		g, c := gwtest.Startf(t, config, 2, byKey)
		c.Want(200, "GET /", "", "X-Key: a")
		c.Want(200, "GET /", "", "X-Key: a")
		gwtest.Contains(t, c.Want(429, "GET /", "", "X-Key: a").Text, "2 requests per 1h")

		gwtest.Reloadf(t, g, config, 100, byKey)
		c.Want(200, "GET /", "", "X-Key: a") // what the first rate refused has not counted for the second
		gwtest.Contains(t, c.Want(429, "GET /", "", "X-Key: a").Text, "3 requests per")
	}
}
