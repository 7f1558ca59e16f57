package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// Each config has an exception that must open what it names, and that nothing a client sends may widen.
func TestClientCannotWidenAnException(t *testing.T) {
	type statuses = map[string]int // by request, with its headers after "|"
	type row struct {
		routes string
		want   statuses
	}
	gwtest.Cases(t, map[string]row{
		"a cookie that chooses the route behind a refusal": {
			"{APP}, {cookies: {beta: '1'}, pool: other}, {path: /admin, respond: {status: 410}}, {path: /api, strip_prefix: true, APP}",
			statuses{"GET /api/admin": 410, "GET /api/admin|Cookie: beta=1": 410, "GET /api/x|Cookie: beta=1": 200},
		},
		"a header that makes another route take a method": {
			"{path: /a, methods: [POST], GUARD}, {path: /a, methods: [PUT], headers: {V: '2'}, pool: other}, {path: /api, strip_prefix: true, APP}",
			statuses{"PUT /api/a": 403, "PUT /api/a|V: 2": 403, "PUT /a|V: 2": 200, "GET /api/a": 200},
		},
		"a method override, where the other winner inherits": {
			`{path: /a, GUARD}, {host: h, APP}, {host: h, path: /a, methods: [POST, PUT], APP}, {host: h, path: /a/b, methods: [POST], public: true, APP},
  {host: h, path: /a/b, methods: [PATCH], APP}`,
			statuses{
				"POST /a": 200, "DELETE /a": 403, "POST /a?_method=PUT": 200, "POST /a?_method=DELETE": 403,
				"POST /a/b?_method=PATCH": 200, "POST /a/b|X-HTTP-Method: DELETE": 403,
			},
		},
		"a method override, after a rewrite": {
			"{path: /admin, GUARD}, {public: true, pool: other}, {path: /hook, methods: [POST], replace_prefix: /admin/hook, APP}",
			statuses{"POST /hook": 200, "POST /hook?_method=DELETE": 403},
		},
		"a second value, where the other winner inherits": {
			"{path: /f, GUARD}, {host: h, APP}, {host: h, path: /f/get, query: {file: readme}, APP}",
			statuses{"GET /f/get?file=readme": 200, "GET /f/get?file=key": 403, "GET /f/get?file=readme&file=key": 403},
		},
		"a forwarded host that the winner has too": {
			"{hosts: [h, www, admin], GUARD}, {hosts: [h, www], path: /assets, APP}, {hosts: [h, www], methods: [PUT], APP}",
			statuses{
				"GET /assets|X-Forwarded-Host: www": 200, "PUT /|X-Forwarded-Host: www": 200, "GET /|X-Forwarded-Host: www": 403,
				"GET /assets|X-Forwarded-Host: admin": 403, "PUT /|X-Forwarded-Host: admin": 403,
			},
		},
		"a forwarded host beside the winner's, under one wildcard": {
			"{host: '*.c', GUARD}, {host: blog.c, APP}, {host: '*.pub.c', APP}",
			statuses{
				"GET /|Host: blog.c|X-Forwarded-Host: blog.c:443": 200, "GET /|Host: a.pub.c|X-Forwarded-Host: b.pub.c": 200,
				"GET /|Host: blog.c|X-Forwarded-Host: admin.c": 403, "GET /|Host: a.pub.c|X-Forwarded-Host: admin.c": 403,
			},
		},
		"a list of upgrades": {
			"{APP}, {headers: {Upgrade: websocket}, GUARD}",
			statuses{
				"GET /|Connection: upgrade|Upgrade: a": 200, "GET /|Connection: upgrade|Upgrade: websocket": 403,
				"GET /|Connection: upgrade|Upgrade: a, WebSocket": 400, "GET /|Connection: upgrade|Upgrade: websocket/13": 400,
			},
		},
		"a destination": {
			`{APP}, {path: /admin, GUARD}, {path: /admin/drop, APP}, {path: /admin/cdn, pool: other}, {path: /pub, public: true, APP},
  {path: /.git, respond: {status: 410}}, {path: /old, redirect: {scheme: https}}`,
			statuses{
				"MOVE /a|Destination: /b": 200, "MOVE /old|Destination: /admin": 308, "COPY /a|Destination: http://h/admin/drop/a%20b": 200, "PUT /a|Destination: /admin": 200,
				"MOVE /a|Destination: /admin/a": 403, "copy /pub/a|Destination: HTTPS://other:1/admin": 403, "MOVE /admin/drop/a|Destination: /admin/a": 403,
				"MOVE /a|Destination: /admin/cdn/a": 403, "MOVE /a|Destination: /b|Destination: /admin": 400, "MOVE /a|Destination: /.git/config": 410,
				"MOVE /a|Destination: /b/../admin": 400, "MOVE /a|Destination: /ADMIN": 400, "MOVE /a|Destination: admin/x://h/b": 400,
			},
		},
		"a destination, after a rewrite": {
			"{path: /files/admin, GUARD}, {path: /dav, replace_prefix: /files, rewrite_location: true, APP}",
			statuses{"MOVE /dav/a|Destination: http://h/dav/b": 200, "MOVE /dav/a|Destination: http://h/dav/admin/a": 403},
		},
		"a method override, beside a route that rewrites alike": {
			"{path: /admin, GUARD}, {path: /hook, methods: [POST], replace_prefix: /admin/hook, APP}, {path: /hook, methods: [PUT], replace_prefix: /admin/hook, APP}",
			statuses{"POST /hook?_method=PUT": 200, "POST /hook?_method=DELETE": 403},
		},
		"a destination, in a tenant with no guard": {
			"{tenant: t, APP}, {path: /admin, GUARD}",
			statuses{"MOVE /a|Destination: b": 200},
		},
	}, func(t *testing.T, tc row) {
		routes := strings.NewReplacer("GUARD", officeOnly+", pool: app", "APP", "pool: app").Replace(tc.routes)
		g := gwtest.Start(t, fmt.Sprintf(`listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
pools: {app: {endpoints: [%s]}, other: {endpoints: [%s]}}
routes: [%s]`, gwtest.Upstream(t, gwtest.Echo), gwtest.Upstream(t, gwtest.Echo), routes))
		for request, want := range tc.want {
			lines := strings.Split(request, "|")
			if !strings.Contains(request, "|Host:") {
				lines = append(lines, "Host: h")
			}
			if got := gwtest.Dial(t, g.Address()).Ask(lines[0], lines[1:]...).StatusCode; got != want {
				t.Errorf("%s: got %d, want %d", request, got, want)
			}
		}
	})
}
