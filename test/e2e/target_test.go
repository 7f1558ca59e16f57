package e2e_test

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// startRoutes runs routes whose pool app is an Echo.
func startRoutes(t *testing.T, routes string) *gwtest.Gateway {
	return gwtest.Start(t, fmt.Sprintf("pools: {app: {endpoints: [%s]}}\nroutes:%s", gwtest.Upstream(t, gwtest.Echo), routes))
}

func TestTargetIsRewrittenWithItsEscapes(t *testing.T) {
	t.Parallel()
	g := startRoutes(t, `
  - {path: /api, replace_prefix: /v2, pool: app}
  - {path: /dir, replace_prefix: /v2/, pool: app}
  - {path: /root, replace_prefix: /, pool: app}
  - {path: /u, path_regex: '^/u/x(?P<id>.*)$', rewrite_path: '/users/{id}', pool: app}
  - {path: /p, path_regex: '^/p/(?P<page>.*)$', rewrite_path: '/index.php?page={page}', pool: app}
  - {path: /t, rewrite_path: '/{header.X-Tenant}{path}', pool: app}`)
	for target, want := range map[string]string{
		"/api": "/v2", "/api/": "/v2/", "/api/a%2fb?x=%2F": "/v2/a%2fb?x=%2F", "/api?x": "/v2?x", "/api;s=1": "/v2;s=1",
		"/dir/a": "/v2/a", "/dir": "/v2/", "/root": "/", "/root/a": "/a", "/api/../api/x": "",
		"/u/x7?y": "/users/7?y", "/u/xa%2fb%c3%a9": "/users/a%2fb%c3%a9", "/u/x..": "", "/u/x%2e%2e/admin": "", "/u/x..%2Fadmin": "",
		"/p/a&admin=1?b=2": "/index.php?page=a%26admin%3D1&b=2", "/p/a": "/index.php?page=a", "/t/1": "/a%2Fb%3F/t/1",
	} {
		a := gwtest.Dial(t, g.Address()).Ask("GET "+target, "X-Tenant: a/b?")
		if want == "" {
			gwtest.Equal(t, target, a.StatusCode, 400)
		} else {
			gwtest.Equal(t, target, a.Header.Get("Got-Line"), "GET "+want)
		}
	}
	gwtest.Equal(t, "a header that climbs", gwtest.Dial(t, g.Address()).Ask("GET /t", "X-Tenant: ..").StatusCode, 400)
}

func TestForwardedPrefixIsWhatWasTakenOff(t *testing.T) {
	type row struct{ listener, route, want string }
	gwtest.Cases(t, map[string]row{
		"replaced":       {"", "path: /api/, replace_prefix: /v2", "Got-X-Forwarded-Prefix: /api"},
		"mapped back":    {"", "path: /api, strip_prefix: true, rewrite_location: true", "Got-X-Forwarded-Prefix: /api"},
		"only stripped":  {"", "path: /api, strip_prefix: true", "Got-X-Forwarded-Prefix"},
		"kept":           {"", "path: /api, rewrite_location: true", "Got-X-Forwarded-Prefix"},
		"behind a proxy": {"trusted_proxies: [127.0.0.1]", "path: /api, replace_prefix: /v2", "Got-X-Forwarded-Prefix: /outer/api"},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Listener: tc.listener, Route: tc.route})
		gwtest.HasHeaders(t, gwtest.Dial(t, g.Address()).Ask("GET /api/x", "X-Forwarded-Prefix: /outer/").Header, tc.want)
	})
}
