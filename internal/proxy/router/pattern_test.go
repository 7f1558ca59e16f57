package router

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/config"
)

func TestPatternHoldsInEveryReading(t *testing.T) {
	routes := []config.Route{
		{Name: "rest", Path: "/"},
		{Name: "user", Path: "/u", PathRegex: `^/u/\d+$`},
		{Name: "keys", Path: "/u", PathRegex: `^/u/\d+/keys$`, Bearer: &config.Bearer{}},
		{Name: "dir", Path: "/d", PathRegex: `^/d/Secret/$`, Bearer: &config.Bearer{}},
		{Name: "line", Path: "/l", PathRegex: `^/l/.*$`},
		{Name: "admin", Path: "/u/0", Bearer: &config.Bearer{}},
	}
	expectTargets(t, routes, "user", "/u/7", "/u/7?x", "/u/7;jsessionid=1")
	expectTargets(t, routes, "rest", "/u/x", "/u/7/", "/u")
	expectTargets(t, routes, "keys", "/u/7/keys", "/u/7/keys;x", "/u//7/keys")
	expectTargets(t, routes, "admin", "/u/0")
	expectTargets(t, routes, "line", "/l/a%0Ab")
	expectTargets(t, routes, "400", "/u/7/KEYS", "/u/7/keys/", "/u/7/%6beys", "/u/7/x/../keys", "/u/7%2Fkeys", "/U/7/keys", "/d/secret")
}

func TestGroupsKeepTheirEscapes(t *testing.T) {
	p := NewPattern(`^/café/(?P<a>[^/]+)/(?P<b>x y)?(?P<c>.*)$`)
	for path, want := range (values{
		"/caf%c3%a9/a%2fb%20/x%20y%40": `["a%2fb%20" "x%20y" "%40"]`, "/café/1/": `["1" "" ""]`, "//café;s=1/1/2": `["1" "" "2"]`,
	}) {
		if got := fmt.Sprintf("%q", p.Groups([]byte(path))[1:]); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestPathThatMatchesHasThePairsOfItsPattern(t *testing.T) {
	piece := rapid.SampledFrom(strings.Fields(`/ ab K s é (ab)? (ba)+ (a|Kb) (?i) [ab] . ^ $ a* (sk){0,2}`))
	letter := rapid.SampledFrom(strings.Fields("/ a b ab ba k K s S é \u017f \u212a"))
	rapid.Check(t, func(t *rapid.T) {
		source := strings.Join(rapid.SliceOfN(piece, 1, 4).Draw(t, "pattern"), "")
		p, loose := NewPattern(source), regexp.MustCompile("(?i)"+source)
		for range 100 {
			path := "/" + strings.Join(rapid.SliceOfN(letter, 0, 5).Draw(t, "path"), "")
			if pairs := pairsOf([]byte(path)); (loose.MatchString(path) || loose.MatchString(path+"/")) && !pairs.has(&p.needs) {
				t.Fatalf("%q matches %q, but is not tried", source, path)
			}
		}
	})
}

func TestFewOfManyPatternsAreRun(t *testing.T) {
	routes := make([]config.Route, 5000)
	for i := range routes {
		routes[i] = config.Route{Path: "/", PathRegex: fmt.Sprintf(`(?i)^/shop%d/[a-z]+/\d+$`, i)}
	}
	path := []byte("/shop4711/orders/none")
	q := query{Request: request("GET h /")}
	if r := newTable(routes, "").strict.find(&q, path); r != nil || q.regexBytes > 25*len(path) {
		t.Errorf("found %v, after running %d patterns", r, q.regexBytes/len(path))
	}
}

func TestMayClimb(t *testing.T) {
	for _, path := range strings.Fields(`/.. /a/../b /a/%2e%2E /a/..%2fb /a/%252e./ /a\..\b /a/..;x/b /a/..%00 /a/..%3f /a/.%%32%35%32%65`) {
		if !MayClimb([]byte(path)) {
			t.Errorf("%s climbs", path)
		}
	}
	for _, path := range strings.Fields(`/ /a..b /a/... /a/..b%20 /a/./b`) {
		if MayClimb([]byte(path)) {
			t.Errorf("%s does not climb", path)
		}
	}
}

func FuzzGroups(f *testing.F) {
	f.Add("/a%2fb%c3%a9/%")
	p := NewPattern(`^(.?.?.?)(.*)$`)
	f.Fuzz(func(t *testing.T, path string) {
		if groups := p.Groups([]byte(path)); string(bytes.Join(groups[1:], nil)) != path {
			t.Errorf("got %q", groups)
		}
	})
}
