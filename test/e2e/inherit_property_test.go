package e2e_test

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/internal/gwtest"
)

// A config has at most modelRoutes routes. Client n has the address 10.0.0.n and
// the token tn, and passes the guard of route i if n has bit i.
const (
	modelRoutes = 5
	everyBit    = 1<<modelRoutes - 1
)

type modelRoute struct {
	host, path, pattern, method, header, prefix, pool, tenant string
	// guard is allow, deny, bearer, respond or "".
	guard         string
	exact, public bool
	priority      int
}

type modelRequest struct{ method, host, path, header string }

func drawModelRoute(t *rapid.T) modelRoute {
	pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(t, "") }
	r := modelRoute{
		host: pick("", "", "*.h", "x.h"), path: pick("/", "/", "/a", "/a", "/a/b", "/c"), pattern: pick("", "", "", "", "/b$"),
		method: pick("", "", "", "GET", "POST"), header: pick("", "", "", "A", "B"), pool: pick("one", "one", "alias", "two"),
		tenant: pick("", "", "", "", "", "t"), guard: pick("", "", "", "allow", "deny", "bearer", "respond"),
		exact: pick("", "", "", "", "yes") != "", public: pick("", "", "", "", "", "", "yes") != "", priority: rapid.IntRange(0, 1).Draw(t, ""),
	}
	if r.guard != "respond" {
		r.prefix = pick("", "", "/", "/a")
	}
	return r
}

func clientsWithBit(i int, has bool, format string) (clients []string) {
	for n := range everyBit + 1 {
		if n&(1<<i) != 0 == has {
			clients = append(clients, fmt.Sprintf(format, n))
		}
	}
	return clients
}

func (r modelRoute) yaml(i int, tokenFile string) string {
	keys := []string{fmt.Sprintf("path: %s, exact: %t, public: %t, priority: %d, response_headers: {set: {Route: '%d'}}", r.path, r.exact, r.public, r.priority, i)}
	for format, value := range map[string]string{
		"host: %q": r.host, "path_regex: %q": r.pattern, "methods: [%s]": r.method, "headers: {%s: '1'}": r.header, "replace_prefix: %s": r.prefix, "tenant: %s": r.tenant,
	} {
		if value != "" {
			keys = append(keys, fmt.Sprintf(format, value))
		}
	}
	switch r.guard {
	case "respond":
		return "- {" + strings.Join(keys, ", ") + ", respond: {status: 410}}\n"
	case "bearer":
		keys = append(keys, fmt.Sprintf("bearer: {file: %q}", tokenFile))
	case "allow", "deny":
		keys = append(keys, fmt.Sprintf("%s: [%s]", r.guard, strings.Join(clientsWithBit(i, r.guard == "allow", "10.0.0.%d"), ", ")))
	}
	return "- {" + strings.Join(keys, ", ") + ", pool: " + r.pool + "}\n"
}

func pathIsUnder(path, prefix string) bool {
	return prefix == "/" || path == prefix || strings.HasPrefix(path, prefix+"/")
}

func (r modelRoute) hostRank() int { return slices.Index([]string{"", "*.h", "x.h"}, r.host) }

func (r modelRoute) matchesButForMethod(req modelRequest) bool {
	return (r.host == "" || r.host == req.host || r.host == "*.h" && req.host != "z") &&
		pathIsUnder(req.path, r.path) && (!r.exact || req.path == r.path) &&
		regexp.MustCompile(r.pattern).MatchString(req.path) && strings.Contains(req.header, r.header)
}

func (r modelRoute) matches(req modelRequest) bool {
	return r.matchesButForMethod(req) && (r.method == "" || r.method == req.method)
}

func (r modelRoute) refuses() bool { return r.guard == "respond" && (r.path != "/" || r.pattern != "") }

// guards reports whether the guard of r belongs to a request.
func (r modelRoute) guards(req modelRequest, routes []modelRoute, winner modelRoute) bool {
	taken := slices.ContainsFunc(routes, func(other modelRoute) bool {
		meant := other == winner && other.method != "" || other.header == "" || other.header == r.header
		return other.path == r.path && other.tenant == r.tenant && meant && other.matches(req)
	})
	return r.matches(req) || r.matchesButForMethod(req) && r.guard != "respond" && req.method != "GET" && !taken
}

// isExceptionTo is the manual's table.
func (r modelRoute) isExceptionTo(g modelRoute) bool {
	if r.public || r.tenant != g.tenant || g.pattern == "" && r.path != g.path && pathIsUnder(r.path, g.path) {
		return true
	}
	if r.path != g.path {
		return false
	}
	repeats := r.header == g.header && r.hostRank() >= g.hostRank() && (r.exact || !g.exact) &&
		(g.pattern == "" || r.pattern == g.pattern) && (g.method == "" || r.method == g.method)
	differs := r.host != g.host || r.exact != g.exact || r.pattern != g.pattern || r.method != g.method
	return repeats && differs || r.guard == g.guard && g.pattern == ""
}

// endpointOf names the server that the guard of r stands before.
func (r modelRoute) endpointOf(req modelRequest, routes []modelRoute) string {
	if r.refuses() {
		best := []int{-1}
		r = modelRoute{guard: "respond"}
		for _, other := range routes {
			conditions := len(slices.DeleteFunc([]bool{other.exact, other.pattern != "", other.method != "", other.header != ""}, func(has bool) bool { return !has }))
			if rank := []int{other.hostRank(), len(other.path), other.priority, conditions}; !other.refuses() && other.matches(req) && slices.Compare(rank, best) > 0 {
				r, best = other, rank
			}
		}
	}
	if r.guard == "respond" {
		return ""
	}
	return strings.Replace(r.pool, "alias", "one", 1)
}

// guardsOf returns a bit for each route whose guard a request must pass, and whether one refuses it.
func guardsOf(routes []modelRoute, winner int, req modelRequest) (needed int, refused bool) {
	w := routes[winner]
	sent, seen := req, w
	if w.prefix != "" {
		sent.path, seen.path = path.Join(w.prefix, strings.TrimPrefix(req.path, w.path)), w.prefix
	}
	for i, g := range routes {
		if g.guard == "" || g.guard == "respond" && !g.refuses() {
			continue
		}
		asItCame := g.guards(req, routes, w) && !w.isExceptionTo(g)
		bare := sent
		bare.header = g.header
		endpoints := []string{g.endpointOf(sent, routes), g.endpointOf(bare, routes)}
		rewritten := w.prefix != "" && g.guards(sent, routes, modelRoute{}) && !seen.isExceptionTo(g) && slices.Contains(endpoints, w.endpointOf(sent, routes))
		if i == winner || asItCame || rewritten {
			needed, refused = needed|1<<i, refused || g.refuses()
		}
	}
	return needed, refused
}

func TestRequestPassesTheGuardsOfAPlainReading(t *testing.T) {
	t.Parallel()
	one, two := gwtest.Upstream(t, gwtest.Echo), gwtest.Upstream(t, gwtest.Echo)
	head := fmt.Sprintf(`listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
pools: {one: {endpoints: [%s]}, alias: {endpoints: [%[1]s]}, two: {endpoints: [%s]}}
routes:
`, one, two)
	var tokenFiles []string
	for i := range modelRoutes {
		tokenFiles = append(tokenFiles, gwtest.File(t, "tokens", strings.Join(clientsWithBit(i, true, "t%d"), "\n")))
	}
	g := gwtest.Start(t, head+"- {pool: one}")
	inherited := 0
	rapid.Check(t, func(rt *rapid.T) {
		routes, yaml := rapid.SliceOfN(rapid.Custom(drawModelRoute), 3, modelRoutes).Draw(rt, "routes"), ""
		for i, r := range routes {
			yaml += r.yaml(i, tokenFiles[i])
		}
		if err := g.ReloadYAML(head + yaml); err != nil {
			gwtest.Contains(t, err.Error(), "has a guard, but can never match")
			return
		}
		c := gwtest.Dial(t, g.Address())
		defer c.Close()
		pick := func(from ...string) string { return rapid.SampledFrom(from).Draw(rt, "") }
		for range 20 {
			req := modelRequest{pick("GET", "POST", "DELETE"), pick("x.h", "x.h", "y.h", "z"), pick("/", "/a", "/a/b", "/a/a/b", "/c/a", "/c/a/b", "/b"), pick("", "A", "B", "AB")}
			target := pick(req.path, req.path, req.path, req.path, "/q/.."+req.path, strings.Replace(req.path, "b", "%62", 1))
			ask := func(client int) gwtest.Response {
				lines := []string{"Host: " + req.host, fmt.Sprint("X-Forwarded-For: 10.0.0.", client), fmt.Sprint("Authorization: Bearer t", client)}
				for _, name := range req.header {
					lines = append(lines, string(name)+": 1")
				}
				return c.Ask(req.method+" "+target, lines...)
			}
			winner, err := strconv.Atoi(ask(everyBit).Header.Get("Route"))
			if err != nil || routes[winner].guard == "respond" {
				continue
			}
			needed, refused := guardsOf(routes, winner, req)
			if needed&^(1<<winner) != 0 {
				inherited++
			}
			for lacking := range len(routes) + 1 {
				client := everyBit &^ (1 << lacking)
				got := ask(client)
				reached, may := got.Header.Get("Got-Line") != "", !refused && needed&^client == 0
				// Another spelling has further readings, which may have further guards.
				if reached && !may || !reached && may && target == req.path {
					rt.Fatalf("%+v as %s, won by route %d, from client %05b: got %d, but it needs %05b of\n%s", req, target, winner, client, got.StatusCode, needed, yaml)
				}
			}
		}
	})
	if inherited == 0 {
		t.Error("no request inherited a guard")
	}
}
