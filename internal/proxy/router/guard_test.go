package router

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// factsOf stands in for what a route's filters and action would say. A pool's name is its one letter.
func factsOf(route *config.Route) Facts {
	f := Facts{Limits: route.RateLimit != nil}
	if f.Limits {
		f.Kinds |= RateLimit
	}
	if len(route.Allow) > 0 {
		f.Kinds, f.Checks = f.Kinds|Allow, append(f.Checks, fmt.Sprint("allow ", route.Allow))
	}
	if route.Bearer != nil {
		f.Kinds, f.Checks = f.Kinds|SignIn, append(f.Checks, fmt.Sprint("bearer ", *route.Bearer))
	}
	if route.Respond == nil {
		f.Receivers = []int{int(cmp.Or(route.Pool, "a")[0])}
	}
	f.Destinations = []Destination{{Receivers: f.Receivers, Path: cmp.Or(route.ReplacePrefix, route.Path), Unchanged: route.ReplacePrefix == ""}}
	return f
}

func newTable(routes []config.Route, listener string) *Table {
	facts := make([]Facts, len(routes))
	for i := range routes {
		facts[i] = factsOf(&routes[i])
	}
	return New(routes, facts).On(listener)
}

// inheritedBy returns the routes from which a request inherits, as it came and after replace_prefix.
func inheritedBy(routes []config.Route, table *Table, req *wire.Request) (from []int, err error) {
	m, err := table.Match(req, false)
	if err != nil || !m.MayInherit() {
		return nil, err
	}
	var h Heir
	err = table.Inherit(&h, &m, req, false)
	all := slices.Clone(h.Inherited)
	if prefix := routes[m.Route].ReplacePrefix; prefix != "" && err == nil {
		rest, _, _ := bytes.Cut(m.Rest, []byte("?"))
		err = table.InheritAt(&h, &m, req, false, 0, []byte(cmp.Or(strings.TrimSuffix(prefix, "/")+string(rest), "/")))
		all = append(all, h.Inherited...)
	}
	for _, inherited := range all {
		from = append(from, inherited.Route)
	}
	return from, err
}

func TestWhatTheWinnerInherits(t *testing.T) {
	type route = config.Route
	type list = []string
	token, office := &config.Bearer{File: "a"}, []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}
	admin, host, rest := route{Path: "/admin", Bearer: token}, route{Host: "a.test", Path: "/"}, route{Path: "/"}
	adminHost, beta := route{Host: "admin.test", Path: "/", Bearer: token}, values{"beta": "1"}
	api, refusal := route{Path: "/api", ReplacePrefix: "/"}, route{Path: "/admin", Respond: &config.Respond{Status: 404}}
	asItCameOnly := func(route int, rewritten bool) bool { return route == 0 && !rewritten }
	for name, tc := range map[string]struct {
		routes       []route // the guarded one first
		guarded, not list    // requests, with their headers after "|"
	}{
		"better host": {[]route{admin, host}, list{
			"GET a.test /admin", "GET a.test /ADMIN/x", "GET a.test /x/../admin", "GET a.test /%2561dmin", "GET a.test //admin;x",
		}, list{"GET a.test /adminx", "OPTIONS a.test *"}},
		"repeated for a host":   {[]route{admin, {Host: "*.test", Path: "/admin/"}}, nil, list{"GET a.test /admin"}},
		"repeated, but wider":   {[]route{{Path: "/a", Exact: true, Bearer: token}, {Host: "h", Path: "/a"}}, list{"GET h /a"}, list{"GET h /a/b"}},
		"some listeners":        {[]route{admin, {Path: "/admin", Listeners: list{"main"}}}, nil, list{"GET h /admin"}},
		"another listener":      {[]route{{Path: "/admin", Bearer: token, Listeners: list{"other"}}, host}, nil, list{"GET a.test /admin"}},
		"longer path":           {[]route{admin, {Path: "/admin/x", Query: beta}}, nil, list{"GET h /admin/x?beta=1"}},
		"priority":              {[]route{{Path: "/", Methods: list{"GET"}, Bearer: token}, {Path: "/", Priority: 1}}, list{"GET h /"}, list{"PUT h /"}},
		"methods and a cookie":  {[]route{admin, {Path: "/admin", Methods: list{"GET"}, Cookies: beta}}, list{"GET h /admin|Cookie: beta=1"}, nil},
		"host, exact, methods":  {[]route{admin, {Host: "h", Path: "/admin", Exact: true, Methods: list{"GET"}}}, nil, list{"GET h /admin"}},
		"same kind":             {[]route{admin, {Path: "/admin", Query: beta, Bearer: &config.Bearer{}}}, nil, list{"GET h /admin?beta=1"}},
		"another kind":          {[]route{admin, {Path: "/admin", Query: beta, Allow: office}}, list{"GET h /admin?beta=1"}, nil},
		"same kind, other path": {[]route{admin, {Host: "h", Path: "/", Bearer: &config.Bearer{}}}, list{"GET h /admin"}, nil},
		"public":                {[]route{admin, {Host: "h", Path: "/", Public: true}}, nil, list{"GET h /admin"}},
		"exempt as it came": {[]route{admin, {Host: "h", Path: "/", ExemptFrom: asItCameOnly}, {Path: "/api", ReplacePrefix: "/", ExemptFrom: asItCameOnly}},
			list{"GET other /api/admin"}, list{"GET h /admin"}},
		"tenant":        {[]route{admin, {Host: "h", Path: "/", Tenant: "t"}}, nil, list{"GET h /admin"}},
		"two spellings": {[]route{{Path: "/Docs", Bearer: token}, {Path: "/docs"}}, nil, list{"GET h /docs"}},
		"pattern": {[]route{{Path: "/", PathRegex: `\.php$`, Bearer: token}, {Path: "/app"}},
			list{"GET h /app/a.php", "GET h /app/a.PHP/", "GET h /app/a.ph%70"}, list{"GET h /app/a.css"}},
		"pattern that minds case": {[]route{{Path: "/", PathRegex: `/[^a-z]+$`, Bearer: token}, {Path: "/app"}}, list{"GET h /app/A"}, nil},
		"unlisted method": {[]route{{Path: "/a", Methods: list{"POST"}, Bearer: token}, {Path: "/a", Methods: list{"PUT"}}, rest, host},
			list{"DELETE h /a", "PURGE a.test /a/b", "GET a.test /a?_method=post"}, list{"GET h /a", "OPTIONS h /a", "PUT h /a", "PUT a.test /a"}},
		"parameter": {[]route{{Path: "/", Query: values{"do_it": "drop"}, Bearer: token}, {Host: "h", Path: "/", Priority: 1}}, list{
			"GET h /?do_it=drop", "GET h /?[do_it]=drop", "GET h /?do[it=drop", "GET h /?+do.it[0]=drop", "GET h /?%22do_it%22='drop'",
			"GET h /?do_it=%2564rop", "GET h /?do_it=%u0064rop", "GET h /?do_it%00x=drop%00y",
		}, list{"GET h /?do_it=drops", "GET h /?undo_it=drop", "GET h /?x[do_it]=drop"}},
		"cookie": {[]route{{Path: "/", Cookies: values{"role": "admin"}, Bearer: token}, host},
			list{`GET a.test /|Cookie: role="\141dmin"`, `GET a.test /|Cookie: [role]="ad\min"`}, list{"GET a.test /|Cookie: role=guest"}},
		"port": {[]route{{Host: "h:81", Path: "/", Bearer: token}, {Host: "h:82", Path: "/"}, {Path: "/assets"}, rest},
			list{"GET h /", "GET h:1 /", "GET h:1 /assets"}, list{"GET h:82 /", "GET other:81 /"}},
		"forwarded host": {[]route{adminHost, host, {Path: "/assets"}}, list{
			"GET a.test /|X-Forwarded-Host: a.test, Admin.Test.:1", `GET a.test /|Forwarded: for=x;HOST="admin.test"`, "GET h /assets|X-Forwarded-Host: admin.test",
		}, list{"GET a.test /|X-Forwarded-Host: www.test", "GET a.test /|Forwarded: by=admin.test"}},
		"rewrite":              {[]route{admin, api}, list{"GET h /api/admin", "GET h /api/%61dmin", "GET h /api//Admin"}, list{"GET h /api/x"}},
		"rewrite to the root":  {[]route{{Path: "/", Bearer: token}, api}, list{"GET h /api/x"}, nil},
		"rewrite, longer path": {[]route{admin, {Path: "/s", ReplacePrefix: "/admin/s"}}, nil, list{"GET h /s/x"}},
		"rewrite, other pool":  {[]route{admin, {Path: "/api", ReplacePrefix: "/", Pool: "b"}}, nil, list{"GET h /api/admin"}},
		"rewrite_host":         {[]route{adminHost, {Path: "/x", ReplacePrefix: "/", RewriteHost: "admin.test"}}, list{"GET h /x"}, nil},
		"refusal":              {[]route{refusal, api, rest}, list{"GET h /api/admin"}, nil},
		"refusal, other pool":  {[]route{refusal, api, {Path: "/", Pool: "b"}}, nil, list{"GET h /api/admin"}},
		"refusal of the rest":  {[]route{{Path: "/", Respond: &config.Respond{Status: 404}}, {Path: "/", Query: beta}}, nil, list{"GET h /?beta=1"}},
	} {
		table := newTable(tc.routes, "main")
		for _, text := range slices.Concat(tc.guarded, tc.not) {
			lines := strings.Split(text, "|")
			from, err := inheritedBy(tc.routes, table, request(lines[0], lines[1:]...))
			if want := slices.Contains(tc.guarded, text); err != nil || slices.Contains(from, 0) != want {
				t.Errorf("%s: %q inherits from %v, with the error %v; want the guard: %t", name, text, from, err, want)
			}
		}
	}
}

func TestForwardedHostThatIsNotPlainIsRefusedBesideAGuardedHost(t *testing.T) {
	routes := []config.Route{{Host: "admin.test", Path: "/", Bearer: &config.Bearer{}}, {Path: "/"}}
	for _, host := range []string{"%61dmin.test", "a@admin.test", "admin.test/", "a admin.test"} {
		if _, err := inheritedBy(routes, newTable(routes, ""), request("GET h /", "X-Forwarded-Host: "+host)); !errors.Is(err, ErrAmbiguousHost) {
			t.Errorf("%s: got %v", host, err)
		}
	}
}

func TestRouteWithNothingToInheritSearchesNothing(t *testing.T) {
	token := &config.Bearer{}
	for _, routes := range [][]config.Route{
		{{Path: "/"}, {Path: "/a"}}, {{Path: "/", Bearer: token}}, {{Path: "/"}, {Path: "/a", Bearer: token, Tenant: "t"}},
	} {
		if m, err := newTable(routes, "").Match(request("GET h /"), false); err != nil || m.MayInherit() {
			t.Errorf("%+v: it may inherit, with the error %v", routes, err)
		}
	}
}

// The index finds a guard by the keys of a name and value, so each spelling that may be a guard's must have them.
func FuzzSpellingsShareAKey(f *testing.F) {
	f.Add("[do.it]", `"%2564r\157p"`)
	f.Fuzz(func(t *testing.T, name, value string) {
		if mayMean([]byte(name), "do_it") && nameKey(inQuery, []byte(name)) != nameKey(inQuery, []byte("do_it")) {
			t.Errorf("the name %q has another key", name)
		}
		if sameUnwrapped([]byte(value), []byte("drop")) && valueKey([]byte(value)) != valueKey([]byte("drop")) {
			t.Errorf("the value %q has another key", value)
		}
	})
}

func TestListingOfInheritanceIsBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		open     func(id string) config.Route
		complete bool
	}{
		"paths apart":          {func(id string) config.Route { return config.Route{Path: "/" + id, Query: values{"beta": "1"}} }, true},
		"all hosts, all paths": {func(id string) config.Route { return config.Route{Host: id, Path: "/"} }, false},
	} {
		var routes []config.Route
		for i := range 2000 {
			id := fmt.Sprint("t", i)
			routes = append(routes, config.Route{Path: "/" + id, Bearer: &config.Bearer{}}, tc.open(id))
		}
		all, unexamined := newTable(routes, "").Inheritance(func(int) bool { return false })
		for i := 1; i < len(routes); i += 2 {
			if len(all[i]) > 0 == unexamined[i] || len(unexamined) == 0 != tc.complete {
				t.Fatalf("%s: route %d inherits %d guards, and %d routes were not examined", name, i, len(all[i]), len(unexamined))
			}
		}
	}
}
