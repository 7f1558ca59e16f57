package router

import (
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/config"
)

var site = []config.Route{
	{Name: "site", Path: "/"},
	{Name: "admin", Path: "/admin", Bearer: &config.Bearer{}},
	{Name: "api", Path: "/api"},
	{Name: "app", Path: "/app", StripPrefix: true},
	{Name: "keys", Path: "/app/keys", Respond: &config.Respond{Status: 403}},
	{Name: "env", Path: "/env", Exact: true, Respond: &config.Respond{Status: 404}},
}

func expectTargets(t *testing.T, routes []config.Route, want string, targets ...string) {
	t.Helper()
	for _, target := range targets {
		expect(t, routes, map[string]string{"GET h " + target: want})
	}
}

func TestSpellingsThatCrossRoutesAreRefused(t *testing.T) {
	expectTargets(t, site, "400",
		"/api/../admin", "/api/%2e%2E/admin", "/api/.%2e/x", "/api/..%2fadmin", "/api/..", "/api/..?q", `/api/..\admin`,
		"/api/..%5cadmin", "/api/..;/admin", "/api/..%3b/admin", "/api/%252e%252e/admin", "/api/x//../..", "/api/a%2Fb/../../x",
		"/./admin", "/../admin", "/../../admin", "/%61dmin", "/admin%2Fx", `/admin\x`, `/\admin`,
		"/admin#", "/admin%23", "/admin%3F", "/admin%00.png", "/x#/../admin", "//host/admin", "/admin/../x", "/x/../admin/../x/../admin",
		"/ADMIN", "/Admin/x", "/%41dmin", "/env/", "/env/.", "/env//",
		"/app/../app/x", "/app/%2e%2e/app/x", "/app//host/keys", "/app/x/../keys", "/app/KEYS")
}

func TestOrdinarySpellingsPass(t *testing.T) {
	expectTargets(t, site, "api",
		"/api/queues/%2F/a//b", "/api/group%2Fproject", "/api/a/../b", "/api/./b", "/api/x;jsessionid=1", "/api/100%", "/api/%zz",
		"/api/fetch/https://a.test/b", "/api/a%20b", "/api/x?next=/../admin", "/api/a..b/...", "/api/Admin/", `/api/DOMAIN\user`,
		"/api/"+strings.Repeat("a%2Fb;c//%2520", 1000))
	expectTargets(t, site, "site", "/.well-known/x", "//", "/API", "/administrator", "/a/admin", "/../x", "/caf%c3%a9")
	expectTargets(t, site, "app", "/app/", "/app//x", "/app/a/../b", "/app/a%2Fb")
	expectTargets(t, site, "admin", "/admin/", "/admin/Users")
}

func TestRouteWithAnUnusualPathCanBeReached(t *testing.T) {
	routes := []config.Route{
		{Name: "queues", Path: "/queues"},
		{Name: "vhost", Path: "/queues/%2F"},
		{Name: "admin", Path: "/queues/admin"},
		{Name: "scope", Path: "/%40scope"},
		{Name: "user", Path: "/%7Euser"},
	}
	expectTargets(t, routes, "vhost", "/queues/%2F", "/queues/%2f/jobs")
	expectTargets(t, routes, "scope", "/%40scope/x")
	expectTargets(t, routes, "user", "/~user")
	expectTargets(t, routes, "400", "/queues/%2F/admin", "/queues/%2F/../x", "/%40scope/../x")
}

func TestSpellingsThatTheConfigTellsApartStayApart(t *testing.T) {
	guard := &config.Bearer{}
	expect(t, []config.Route{
		{Name: "rest", Path: "/", Bearer: guard, Methods: []string{"GET"}},
		{Name: "home", Path: "/", Exact: true},
		{Name: "upper", Path: "/Docs", Bearer: guard},
		{Name: "lower", Path: "/docs"},
		{Name: "secret", Path: "/docs/Secret", Bearer: guard},
	}, map[string]string{"GET h /": "home", "GET h /Docs": "upper", "GET h /docs": "lower", "GET h /docs/secret": "400"})
}

func TestWorkOnOnePathIsBounded(t *testing.T) {
	expectTargets(t, site, "400", "/api/a/b/c/d"+strings.Repeat(`/a\b;c/%2e/%252f//%5c%3b/./%61/x/y/..`, 800))
}

// servers read paths by other code than the router's.
var servers = map[string]func(string) string{
	"file server": func(p string) string { return path.Clean(unescape(p)) },
	"clean first": func(p string) string { return unescape(path.Clean(p)) },
	"twice":       func(p string) string { return path.Clean(unescape(unescape(p))) },
	"windows":     func(p string) string { return path.Clean(strings.ReplaceAll(unescape(p), `\`, "/")) },
	"servlet":     func(p string) string { return path.Clean(unescape(parameters.ReplaceAllString(p, ""))) },
	"reference": func(p string) string {
		u, err := (&url.URL{Path: "/"}).Parse(p)
		if err != nil || strings.HasPrefix(p, "///") {
			return p
		}
		return u.Path
	},
}

var parameters = regexp.MustCompile(`;[^/]*`)

func unescape(p string) string {
	if plain, err := url.PathUnescape(p); err == nil {
		return plain
	}
	return p
}

// checkServers fails if a server would serve another route's path for a target that passes.
func checkServers(t rapid.TB, table *Table, target string) {
	m, err := table.Match(request("GET h "+target), false)
	if err != nil {
		return
	}
	// Parameters and empty segments may lead to another route, but not to a guarded one.
	prefix, lenient := "", strings.Contains(target, ";") || strings.Contains(target, "//")
	if site[m.Route].StripPrefix {
		prefix, target = site[m.Route].Path, string(m.Rest)
	}
	if strings.HasPrefix(target, ";") {
		target = "/" + target
	}
	if target, _, _ = strings.Cut(target, "?"); !strings.HasPrefix(target, "/") {
		return
	}
	for name, read := range servers {
		seen, owner := prefix+read(target), 0
		for i, r := range site {
			if seen == r.Path || !r.Exact && strings.HasPrefix(seen, r.Path+"/") {
				owner = i
			}
		}
		if owner != m.Route && (!lenient || newRule(owner, &site[owner], factsOf(&site[owner])).guarded) {
			t.Fatalf("%q passes as %s, but %s reads %q", prefix+target, site[m.Route].Name, name, seen)
		}
	}
}

func TestNoServerReadsAnotherRoute(t *testing.T) {
	table := newTable(site, "")
	piece := rapid.SampledFrom(strings.Fields(`/ / / /api /app /admin /keys /env /x /.. /. .. %2e %2f %252e %252f %5c \ ; ;p %3b # %61dmin`))
	rapid.Check(t, func(t *rapid.T) {
		for range 100 {
			checkServers(t, table, "/"+strings.TrimPrefix(strings.Join(rapid.SliceOfN(piece, 1, 7).Draw(t, ""), ""), "/"))
		}
	})
}

func FuzzMatch(f *testing.F) {
	table := newTable(site, "")
	named := newTable([]config.Route{{Host: "*.h", Path: "/a%2Fb"}, {Host: "[::1]:80", Path: "/"}}, "")
	f.Add("[::1]:80", "/app/%2e%2e/keys")
	f.Add("a.h.", "/api/..;/admin#x")
	f.Fuzz(func(t *testing.T, host, target string) {
		checkServers(t, table, target)
		req := request("GET h " + target)
		req.Host = []byte(host)
		if m, _ := named.Match(req, false); !strings.HasSuffix(target, string(m.Rest)) {
			t.Fatalf("%q has the rest %q", target, m.Rest)
		}
	})
}
