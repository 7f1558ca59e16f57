package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/gwtest"
)

func TestExplainNamesTheRouteAndWhatItDoes(t *testing.T) {
	cfg, err := configfile.Parse("gw.yaml", []byte(`
listeners: {a: {address: "127.0.0.1:8080"}, b: {address: "127.0.0.1:8081"}}
pools: {app: {endpoints: ["127.0.0.1:9001"]}, next: {endpoints: ["127.0.0.1:9002"]}}
routes:
  - {name: api, host: shop.test, path: /api, strip_prefix: true, pool: app}
  - {name: beta, path: /x, methods: [PUT], headers: {X-Beta: "*"}, split: [{pool: app, weight: 9}, {pool: next}]}
  - {name: fixed, path: /x, listeners: [b], respond: {status: 204}}
`), configfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	type row struct {
		listener, method, url string
		header                http.Header
		want                  string
	}
	gwtest.Cases(t, map[string]row{
		"URL":              {"a", "get", "https://SHOP.test/api/a?b#c", nil, "sends GET /a?b to pool app"},
		"no scheme":        {"a", "GET", "shop.test/api?to=http://b", nil, "route api (routes[0])"},
		"Host header":      {"a", "GET", "/api", http.Header{"Host": {"shop.test"}}, "matches host shop.test, path prefix /api"},
		"conditions":       {"a", "PUT", "/x", http.Header{"X-Beta": {"1"}}, "app (weight 9) or next (weight 1)"},
		"every listener":   {"", "GET", "/x", nil, "\nlistener b: route fixed"},
		"no route":         {"a", "GET", "/x", nil, "listener a: no route"},
		"unknown listener": {"c", "GET", "/x", nil, "the config has a, b"},
	}, func(t *testing.T, tc row) {
		if text, err := gateway.Explain(cfg, tc.listener, tc.method, tc.url, tc.header); !strings.Contains(fmt.Sprint(text, err), tc.want) {
			t.Errorf("got %q, %v; want %q", text, err, tc.want)
		}
	})
}
