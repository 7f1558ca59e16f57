package translate

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func serverSnippet(text string) string { return fmt.Sprintf("n/server-snippet: %q", text) }

func TestLocations(t *testing.T) {
	with := func(snippet string, others ...string) []string {
		return append([]string{newIngress("one/web", serverSnippet(snippet), "h.test / a")}, others...)
	}
	deeper := newIngress("one/more", "", "h.test /data/files b", "h.test =/data/open b", "h.test /metrics/own b")
	runRows(t, map[string]row{
		"exact, pattern and prefix": {
			objects: with(`
				location = /dav { return 301 $scheme://$host/remote/dav; }  # a comment
				location =/moved {return https://new.test$request_uri;}
				location /metrics { deny all; }
				location ~ ^/(?:data|config)/ { deny all; }
				location ~* "\.(bak|sql)$" { return 404; }
				location = /ping { default_type text/plain; return 200 'it\'s "up"'; }
				location = /robots.txt { allow all; access_log off; }`, deeper),
			responses: map[string]string{
				"https://h.test/dav?x": "301 https://h.test/remote/dav", "http://h.test/dav/x": "200 one/a", "http://h.test/moved?a=b": "302 https://new.test/moved?a=b",
				"http://h.test/metrics": "403", "http://h.test/metrics.json": "403", "http://h.test/metrics/own": "200 one/b", "http://h.test/metric": "200",
				"http://h.test/config/x": "403", "http://h.test/data/files/x": "403", "http://h.test/data/open": "200 one/b", "http://h.test/database": "200",
				"http://h.test/a/b.SQL": "404", "http://h.test/data/x.bak": "403", "http://h.test/ping": `200 it's "up"`, "http://h.test/robots.txt": "404",
				"http://h.test/%63onfig/x": "400", "http://h.test/x/../config/x": "400", "http://h.test//config/x": "403",
			},
		},
		"a return comes before a deny": {
			objects: with("location /a { deny all; return 204; }"), responses: map[string]string{"http://h.test/a": "204"},
		},
		"a rewrite leads to the backend and the guards of its new path": {
			objects: with("rewrite ^/.well-known/x /api/x?v=1 last; rewrite ^/staff /admin; rewrite ^/old /gone last; location /gone { return 410; }",
				newIngress("one/api", "", "h.test /api b"), newIngress("one/admin", officeOnly, "h.test +/admin b")),
			responses: map[string]string{"http://h.test/.well-known/xy?q": "200 one/b /api/x?v=1&q", "http://h.test/staff": "403", "http://h.test/old": "410"},
		},
		"a rewrite comes before an exact path": {
			objects:   with("rewrite ^/(data|x) /gone last; location = /x { return 204; } location /gone { return 410; }", deeper),
			responses: map[string]string{"http://h.test/data/open": "410", "http://h.test/x": "410"},
		},
		"^~ comes before an Ingress's patterns": {
			objects:   with("location ^~ /api/admin { deny all; } rewrite ^/old /api/admin;", newIngress("one/api", "n/use-regex: 'true'", "h.test /api(/|$)(.*) b")),
			responses: map[string]string{"http://h.test/api/admin": "403", "http://h.test/old": "403", "http://h.test/api/x": "200 one/b"},
		},
		"but not before a longer plain path": {
			objects: with("location ^~ /metrics { deny all; }", deeper), responses: map[string]string{"http://h.test/metrics": "403", "http://h.test/metrics/own": "200"},
		},
		"a guarded pattern that gw refuses closes the paths that it outranks": {
			objects: []string{
				newIngress("one/web", "", "h.test / a", "h.test /admin a"), newIngress("one/admin", officeOnly, "h.test /(admin/x|staff|b{1000}c{1000}d{1000}e{1000}f{1000}) a"),
			},
			responses: map[string]string{"http://h.test/staff": "503", "http://h.test/admin/x": "503"}, events: []string{"admin: path_regex"},
		},
		"the oldest snippet of a host counts": {
			objects:   with("location /a { deny all; }", newIngress("one/late", serverSnippet("location /b { deny all; }"), "h.test /late b")),
			responses: map[string]string{"http://h.test/a": "403", "http://h.test/b": "200"}, events: []string{"late: the older Ingress/one/web"},
		},
		"a statement that gw lacks closes the namespace's paths of the host": {
			objects: []string{
				newIngress("one/web", serverSnippet("if ($http_x) { return 403; } gzip on;")+", g/share-host: two", "h.test /web a"),
				newIngress("one/more", "", "h.test /more b", "other.test / b", "h.test =/.well-known/acme-challenge/t b"), newIngress("two/guest", "", "h.test /guest a"),
			},
			responses: map[string]string{
				"http://h.test/web": "503", "http://h.test/more": "503", "http://other.test/": "200", "http://h.test/guest": "200", "http://h.test/.well-known/acme-challenge/t": "200",
			},
			events: []string{`web: "if"`, `web: "gzip"`, "more: Ingress/one/web speaks for the whole host", `more: "gzip"`},
		},
		"a refusal that gw cannot match closes more, not less": {
			objects: with("location = /a//b { deny all; }"), responses: map[string]string{"http://h.test/a/b": "503"}, events: []string{"web: path"},
		},
	})
}

func TestSnippetsThatClose(t *testing.T) {
	rows := map[string]row{}
	for text, why := range map[string]string{
		"proxy_pass http://b;":                                          `"proxy_pass"`,
		"include /etc/passwd;":                                          `"include"`,
		"access_by_lua_block { ngx.exit(403) }":                         `"access_by_lua_block"`,
		"server_tokens off; } deny all;":                                "} too many",
		"server_tokens off; deny all":                                   "final ;",
		"server_tokens off;\x00 deny all;":                              "NUL",
		"add_header A `; deny all; add_header B `;":                     "backquote",
		`add_header A "\\"; deny all; add_header B "\\";`:               "before a quote",
		`add_header A "open;`:                                           "cannot be read",
		"add_header A $ssl_cipher;":                                     "$ssl_cipher",
		"more_set_headers -s 404 'A: b';":                               "no options",
		"more_clear_input_headers X-Auth-*;":                            "no wildcards",
		"location /a { proxy_pass http://b; }":                          `"proxy_pass"`,
		"location /a { location /a/b { deny all; } }":                   `"location" in a location`,
		"location ~ /a(?!b) { deny all; }":                              "no RE2 pattern",
		"location /a { # b\rreturn 204;\ndeny all; }":                   "carriage return",
		`add_header A b\ #; deny all;` + "\nalways;":                    "before a space",
		"location ~ " + strings.Repeat(".*a+", 2000) + " { deny all; }": "too large",
		"more_clear_headers" + strings.Repeat(" a", 101) + ";":          "more than 100 headers",
		"location @named { return 403; }":                               "must begin with /",
		"location /a { return 200 $host; }":                             "no variables in a body",
		"location ^~ /a { return 204; } location ~ b { deny all; }":     "^~",
		"rewrite ^/(.*) /v2/$1 last;":                                   `"rewrite"`,
		"rewrite ^/a /b; rewrite ^/b /c;":                               "a later one",
		strings.Repeat("#", maxSnippetBytes+1):                          "longer than",
	} {
		rows[fmt.Sprintf("%.40s", text)] = row{
			objects:   []string{newIngress("one/web", serverSnippet(text), "h.test / a")},
			responses: map[string]string{"http://h.test/": "503"}, events: []string{"web: " + why},
		}
	}
	for _, annotations := range []string{
		"n/configuration-snippet: 'location /a { deny all; }'", "n/configuration-snippet: 'rewrite ^/a /b;'",
		"n/auth-url: 'http://b/auth', n/auth-snippet: 'add_header A b;'",
	} {
		rows[annotations] = row{
			objects:   []string{newIngress("one/web", annotations, "h.test / a")},
			responses: map[string]string{"http://h.test/" + hasToken: "503"}, events: []string{"web: no counterpart for the statement"},
		}
	}
	runRows(t, rows)
}

func TestSnippetsEditHeaders(t *testing.T) {
	own := fmt.Sprintf("n/configuration-snippet: %q", `
		more_set_headers "X-Frame-Options: DENY" 'X-Asked: $request_method {$request_uri}';
		add_header X-List a always; add_header x-list b; add_header X-Empty "";
		more_clear_headers Got-X-Gone;
		proxy_set_header X-Real-IP $http_x_client; proxy_set_header X-Secret ""; proxy_set_header Host inner.test;
		proxy_set_header Upgrade $http_upgrade; proxy_set_header Connection "upgrade";`)
	objects := newCluster(t,
		newIngress("one/web", own+", n/x-forwarded-prefix: /web", "h.test /web a"),
		newIngress("one/site", serverSnippet("server_tokens off; proxy_hide_header Got-X-Hidden; more_set_headers 'X-Frame-Options: SAMEORIGIN';"), "h.test / a"),
	)
	_, g := serve(t, objects, newSettings(t))
	get := func(target string) http.Header {
		req := gwtest.NewRequest(t, "GET", "http://"+g.Addr(httpListener).String()+target, nil, "X-Client: ann", "X-Secret: s", "X-Gone: g", "X-Hidden: h")
		req.Host = "h.test"
		resp, err := gwtest.HTTPClient(t, "h1", nil).Do(req)
		gwtest.Must(t, err)
		gwtest.Must(t, resp.Body.Close())
		return resp.Header
	}
	web, site := get("/web?q"), get("/")
	for name, want := range map[string][2]string{
		"X-Frame-Options": {"DENY", "SAMEORIGIN"}, "X-Asked": {"GET {/web?q}", ""}, "X-List": {"a, b", ""}, "X-Empty": {}, "Got-X-Gone": {"", "g"}, "Got-X-Hidden": {},
		"Got-X-Real-Ip": {"ann", "127.0.0.1"}, "Got-X-Secret": {"", "s"}, "Got-Host": {"inner.test", "h.test"}, "Got-X-Forwarded-Prefix": {"/web", ""},
	} {
		gwtest.Equal(t, name, [2]string{strings.Join(web[name], "|"), strings.Join(site[name], "|")}, want)
	}
}

// FuzzSnippet holds that a snippet is read to its end: a statement after it that gw lacks is always a fault.
func FuzzSnippet(f *testing.F) {
	for _, seed := range []string{
		"server_tokens off; # a\n", `location ~* "^/a{2}" { return 301 ${scheme}://$host/b; }`, "rewrite ^/a /b?c last;", "more_set_headers 'A: b';",
		"a_by_lua_block { }", "server { listen 80; }", "upstream a { server b; }", "http { }", "}",
		"server;", "server { server; }", "upstream { }", "upstream a { server { } }", "include;", "location { }", "location /a;", "location a b c { }", "'",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, ending := range []string{"", "\n; unknown_guard on;"} {
			s := readSnippet(&annotations{unread: map[string]string{"snippet": text + ending}}, "snippet", (*snippet).takeInServer)
			if ending != "" && s.fault == nil {
				t.Errorf("%q hides what follows it", text)
			}
		}
	})
}
