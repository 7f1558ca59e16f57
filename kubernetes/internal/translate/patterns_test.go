package translate

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestPatterns(t *testing.T) {
	runRows(t, map[string]row{
		"groups": {
			objects:   []string{newIngress("one/web", "n/rewrite-target: /$2", "h.test /api(/|$)(.*) a")},
			responses: map[string]string{"http://h.test/api": "200 one/a /", "http://h.test/api/x/y?z": "200 one/a /x/y?z", "http://h.test/apix": "404"},
		},
		"a target with no group replaces the whole path": {
			objects:   []string{newIngress("one/web", "n/rewrite-target: /", "h.test /api a")},
			responses: map[string]string{"http://h.test/api/x": "200 one/a /"},
		},
		"a target that is the path changes nothing": {
			objects:   []string{newIngress("one/web", "n/rewrite-target: /", "h.test / a", "h.test /api b")},
			responses: map[string]string{"http://h.test/x/y?z": "200 one/a /x/y?z", "http://h.test/api/x": "200 one/b /"},
		},
		"the longest written path wins": {
			objects:   []string{newIngress("one/plain", "", "h.test /v1 a"), newIngress("one/pattern", "n/use-regex: 'true'", "h.test /v[0-9]/users b", "h.test /.* a")},
			responses: map[string]string{"http://h.test/v1/users": "200 one/b", "http://h.test/v2/USERS/1": "200 one/b", "http://h.test/v1/x": "200 one/a"},
		},
		"a variable of nginx": {
			objects:   []string{newIngress("one/web", "n/rewrite-target: /$host", "h.test /api a")},
			responses: map[string]string{"http://h.test/api": "503"},
			events:    []string{"web: rewrite-target"},
		},
		"an open pattern that RE2 cannot read": {
			objects:   []string{newIngress("one/site", "", "h.test / a"), newIngress("one/api", "n/use-regex: 'true'", "h.test /api(?=/) a")},
			responses: map[string]string{"http://h.test/x": "200 one/a"},
			events:    []string{"api: no RE2 pattern"},
		},
		"a guarded pattern that RE2 cannot read": {
			objects:   []string{newIngress("one/site", "", "h.test / a"), newIngress("one/admin", "n/use-regex: 'true', "+officeOnly, "h.test /admin/(?!open).* a")},
			responses: map[string]string{"http://h.test/admin/x": "503", "http://h.test/x": "200"},
			events:    []string{"admin: no RE2 pattern"},
		},
	})
}

func TestPlainPrefix(t *testing.T) {
	for pattern, want := range map[string]string{
		"/api(/|$)(.*)": "/api", "/api(/|$)?x": "/", "/api/(.*)": "/api", "/api/?(.*)": "/", "/a/b.*": "/a", "/a/b$": "/a/b",
		"/a/x|/b": "/", "/a/(x|y)": "/a", "(.*)": "/", "/*": "/", "/a/b{2}": "/a", "/a/[(]|/b": "/",
	} {
		gwtest.Equal(t, pattern, plainPrefix(pattern), want)
	}
}
