package router

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// request reads "METHOD host target" and "Name: value" lines.
func request(line string, headers ...string) *wire.Request {
	words := strings.SplitN(line, " ", 3)
	req := &wire.Request{Method: []byte(words[0]), Host: []byte(words[1]), Target: []byte(words[2])}
	for _, h := range headers {
		if name, value, _ := strings.Cut(h, ": "); name == "Upgrade" {
			req.Upgrade = []byte(value)
		} else {
			req.Fields = append(req.Fields, wire.NewField(name, value))
		}
	}
	return req
}

// outcome is the name of a request's route, or the status of its refusal.
func outcome(routes []config.Route, table *Table, req *wire.Request) string {
	switch m, err := table.Match(req, false); {
	case errors.Is(err, ErrNoRoute):
		return "404"
	case err != nil:
		return "400"
	default:
		return routes[m.Route].Name
	}
}

// expect takes requests with their headers after "|".
func expect(t *testing.T, routes []config.Route, cases map[string]string) {
	t.Helper()
	table := newTable(routes, "public")
	for text, want := range cases {
		lines := strings.Split(text, "|")
		if got := outcome(routes, table, request(lines[0], lines[1:]...)); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestHostOutranksPath(t *testing.T) {
	expect(t, []config.Route{
		{Name: "any", Path: "/"},
		{Name: "any-deep", Path: "/a/b"},
		{Name: "wild", Host: "*.example.com", Path: "/"},
		{Name: "closer", Host: "*.eu.example.com", Path: "/a"},
		{Name: "shop", Host: "Shop.Example.com", Path: "/a"},
		{Name: "port", Host: "shop.example.com:8443", Path: "/a"},
		{Name: "https", Host: "tls.test:443", Path: "/"},
		{Name: "six", Host: "[2001:db8::1]", Path: "/"},
	}, map[string]string{
		"GET shop.example.com /a/b":                          "shop",
		"GET SHOP.example.COM.:80 /a":                        "shop",
		"GET shop.example.com: /a":                           "shop",
		"GET shop.example.com:08443 /a":                      "port",
		"GET shop.example.com /other":                        "wild",
		"GET a.b.example.com /a/b":                           "wild",
		"GET x.eu.example.com /a":                            "closer",
		"GET x.eu.example.com /b":                            "wild",
		"GET example.com /a/b":                               "any-deep",
		"GET badexample.com /":                               "any",
		"GET tls.test /":                                     "https",
		"GET tls.test:444 /":                                 "any",
		"GET [2001:DB8:0:0::1]:8080 /a/b":                    "six",
		"GET  /":                                             "any",
		"OPTIONS x.example.com *":                            "wild",
		"GET " + strings.Repeat("a", 999) + ".example.com /": "wild",
	})
}

func TestConditions(t *testing.T) {
	expect(t, []config.Route{
		{Name: "api", Path: "/api/"},
		{Name: "second", Path: "/api"},
		{Name: "post", Path: "/api", Methods: []string{"POST"}},
		{Name: "canary", Path: "/api", Headers: map[string]string{"X-Canary": "yes"}},
		{Name: "both", Path: "/api", Headers: map[string]string{"X-Canary": "yes", "X-User": "*"}},
		{Name: "socket", Path: "/api", Headers: map[string]string{"Upgrade": "websocket"}},
		{Name: "exact", Path: "/api/one", Exact: true},
		{Name: "home", Path: "/", Exact: true},
		{Name: "inside", Path: "/inside", Listeners: []string{"private"}},
	}, map[string]string{
		"GET h /api":                            "api",
		"GET h /api/":                           "api",
		"GET h /apix":                           "404",
		"GET h /API":                            "404",
		"POST h /api/x":                         "post",
		"post h /api/x":                         "post",
		"POST h /api|X-Canary: yes":             "post",
		"GET h /api|x-canary: no|X-CANARY: yes": "canary",
		"GET h /api|X-Canary: YES":              "api",
		"POST h /api|X-User: |X-Canary: yes":    "both",
		"GET h /api|Upgrade: WebSocket":         "socket",
		"POST h /api/one?x=/y":                  "exact",
		"GET h /api/one/":                       "api",
		"GET h /?q":                             "home",
		"GET h /inside":                         "404",
		"GET h api":                             "400",
		"GET h ":                                "400",
	})
}

func TestRestFollowsThePrefix(t *testing.T) {
	table := newTable([]config.Route{{Path: "/"}, {Path: "/api/v1", StripPrefix: true}, {Path: "/caf%C3%A9"}}, "")
	for target, want := range map[string]string{
		"/api/v1": "", "/api/v1/": "/", "/api/v1?a/b": "?a/b", "/api/v1/x%2Fy?z": "/x%2Fy?z",
		"/caf%c3%a9/x": "/x", "/café/x": "/x", "/x?y": "/x?y", "/": "/", "*": "",
	} {
		if m, err := table.Match(request("GET h "+target), false); err != nil || string(m.Rest) != want {
			t.Errorf("%s: got %q, %v; want %q", target, m.Rest, err, want)
		}
	}
}

func TestPreflightFindsTheRouteThatItAnnounces(t *testing.T) {
	const ask = "|Origin: https://a.test|Access-Control-Request-Method: "
	cors := &config.CORS{}
	expect(t, []config.Route{
		{Name: "rest", Path: "/"},
		{Name: "put", Path: "/a", Methods: []string{"PUT"}, CORS: cors},
		{Name: "closed", Path: "/b", Methods: []string{"PUT"}},
		{Name: "keyed", Path: "/c", Headers: map[string]string{"X-Key": "1"}, CORS: cors},
		{Name: "plain", Path: "/c"},
		{Name: "cookie", Path: "/d", Headers: map[string]string{"Cookie": "*"}, CORS: cors},
	}, map[string]string{
		"OPTIONS h /a" + ask + "PUT":    "put",
		"OPTIONS h /a" + ask + "DELETE": "rest",
		"OPTIONS h /a":                  "rest",
		"GET h /a" + ask + "PUT":        "rest",
		"OPTIONS h /b" + ask + "PUT":    "rest",
		"OPTIONS h /c" + ask + "PUT":    "plain",
		"OPTIONS h /d" + ask + "PUT":    "cookie",
		"OPTIONS h /c" + ask + "PUT|Access-Control-Request-Headers: a, x-key": "keyed",
	})
}

func TestIndexAgreesWithTryingEveryRoute(t *testing.T) {
	pick := func(t *rapid.T, from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	rapid.Check(t, func(t *rapid.T) {
		method, path := pick(t, "GET", "PUT"), pick(t, "/a", "/a/b", "/a/b/c", "/ab")
		sent := map[string]string{"A": pick(t, "1", "2"), pick(t, "B", "C"): pick(t, "1", "2")}
		req := request(method + " x.h " + path)
		for name, value := range sent {
			req.Fields = append(req.Fields, wire.NewField(name, value))
		}
		hosts := []string{"", "*.h", "x.h", "y.h"}
		var routes []config.Route
		want, best := "404", []int{-1}
		for i := range rapid.IntRange(1, 40).Draw(t, "routes") {
			r := config.Route{
				Name: fmt.Sprint("r", i), Host: pick(t, hosts...), Path: pick(t, "/a", "/a/b"), Exact: rapid.Bool().Draw(t, ""),
				Methods: strings.Fields(pick(t, "", "GET", "PUT")), Headers: map[string]string{},
			}
			matches := r.Host != "y.h" && (path == r.Path || !r.Exact && strings.HasPrefix(path, r.Path+"/")) &&
				(len(r.Methods) == 0 || r.Methods[0] == method)
			for _, name := range strings.Fields(pick(t, "", "A", "B", "A B", "A C")) {
				r.Headers[name] = pick(t, "1", "2", "*")
				matches = matches && sent[name] != "" && (r.Headers[name] == "*" || r.Headers[name] == sent[name])
			}
			score := []int{slices.Index(hosts, r.Host), len(r.Path), len(r.Methods) + len(r.Headers)}
			if r.Exact {
				score[2]++
			}
			if routes = append(routes, r); matches && slices.Compare(score, best) > 0 {
				want, best = r.Name, score
			}
		}
		if got := outcome(routes, newTable(routes, ""), req); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func BenchmarkMatch(b *testing.B) {
	for _, by := range []string{"hosts", "paths", "headers"} {
		for _, n := range []int{10, 10000} {
			routes := make([]config.Route, n)
			for i := range routes {
				switch r := &routes[i]; by {
				case "hosts":
					r.Host, r.Path = fmt.Sprintf("t%05d.example.com", i), "/api"
				case "paths":
					r.Path = fmt.Sprintf("/api/t%05d", i)
				case "headers":
					r.Path, r.Headers = "/api", map[string]string{"X-Env": "live", "X-Tenant": fmt.Sprintf("t%05d", i)}
				}
			}
			table, last := newTable(routes, ""), fmt.Sprintf("t%05d", n-1)
			req := request("GET "+last+".example.com /api/"+last+"/orders?x=1", "Accept: */*", "X-Env: live", "X-Tenant: "+last)
			b.Run(fmt.Sprint(by, "/", n), func(b *testing.B) {
				for b.Loop() {
					if m, err := table.Match(req, false); err != nil || m.Route != n-1 {
						b.Fatal(m, err)
					}
				}
			})
		}
	}
}

func TestMatchHostHidesARouteAndItsGuards(t *testing.T) {
	notShop := func(host []byte) bool { return string(host) != "shop.test" }
	expect(t, []config.Route{
		{Name: "site", Path: "/"},
		{Name: "closed", Path: "/admin", MatchHost: notShop, Respond: &config.Respond{Status: 403}},
	}, map[string]string{
		"GET other.test /admin": "closed", "GET other.test /%61dmin": "400",
		"GET shop.test /admin": "site", "GET shop.test /%61dmin": "site", "GET shop.test /ADMIN": "site",
	})
}
