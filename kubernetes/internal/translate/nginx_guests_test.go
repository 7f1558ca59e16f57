package translate

import "testing"

func TestGuestsLocationsStayWithinItsPaths(t *testing.T) {
	with := func(snippet string) []string {
		return []string{
			newIngress("one/site", "g/share-host: two", "h.test / a", "h.test /blog/shop b"),
			newIngress("two/blog", serverSnippet(snippet), "h.test +/blog a", "own.test / a"),
		}
	}
	rows := map[string]row{"within them": {
		objects: with(`location /blog/admin { deny all; } location = /blog { return 204; } location ~ ^/blog/files/.*\.php { deny all; } rewrite ^/blog/old /blog/new;`),
		responses: map[string]string{
			"http://h.test/blog/admin": "403", "http://h.test/blog": "204", "http://h.test/blog/files/a.php": "403", "http://h.test/blog/old": "200 two/a /blog/new",
			"http://h.test/blog/shop": "200 one/b", "http://h.test/a.php": "200 one/a",
		},
	}}
	for _, snippet := range []string{
		"location ~ login { return 204; }", "location = /login { return 204; }", "location /login { deny all; }", "location ^~ /blog { deny all; }",
		"location ~ ^/blog/s { deny all; }", "location ~* ^/blog/admin { deny all; }", "location = /blog/shop/cart { deny all; }", "rewrite ^/login /blog;",
	} {
		rows[snippet] = row{
			objects: with(snippet), events: []string{"blog: another namespace"},
			responses: map[string]string{
				"http://h.test/login": "200 one/a", "http://h.test/blog/shop/cart": "200 one/b", "http://h.test/blog/x": "503", "http://own.test/": "200 two/a",
			},
		}
	}
	owner := newIngress("one/site", "g/share-host: two", "h.test / a")
	rows["a pattern covers no location"] = row{
		objects:   []string{owner, newIngress("two/blog", "n/use-regex: 'true', "+serverSnippet("location ~ login { return 204; }"), "h.test /[^/]+$ a")},
		events:    []string{"blog: another namespace"},
		responses: map[string]string{"http://h.test/admin/login": "200 one/a", "http://h.test/x": "503"},
	}
	rows["a closed path does not grow"] = row{
		objects:   []string{owner, newIngress("two/blog", serverSnippet(`location ~ \.php$ { deny all; }`), "h.test /log a")},
		events:    []string{"blog: another namespace"},
		responses: map[string]string{"http://h.test/login": "200 one/a", "http://h.test/LOG": "200 one/a", "http://h.test/log": "503", "http://h.test/log/a.php": "503"},
	}
	runRows(t, rows)
}
