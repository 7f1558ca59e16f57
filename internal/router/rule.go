package router

import (
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/wire"
)

// rule is a route made ready for matching.
type rule struct {
	route int
	// rank orders the rules of one host and path; the lowest wins.
	rank, conditions int

	host      string
	path      string // "" for the root; only an exact path keeps a final slash
	loosePath string // path in lower case, with no final slash
	depth     int    // segments in path
	unusual   bool   // path itself has several readings

	port    int
	exact   bool
	methods []string
	headers []condition

	cors, strip bool
	guarded     bool // turns some requests away
}

// condition is a header that a route asks for.
type condition struct {
	name  string // in lower case
	kind  wire.Kind
	value string
}

const anyValue = "*"

func newRule(index int, route *config.Route) *rule {
	name, port := appendName(nil, []byte(route.Host))
	path := string(appendNormal(nil, decodeUnreserved(nil, []byte(route.Path))))
	if !route.Exact {
		path = strings.TrimRight(path, "/")
	}
	_, found := scan([]byte(path))
	r := &rule{
		unusual: found&unusual != 0,
		route:   index, host: string(name), port: port, exact: route.Exact,
		path: path, loosePath: string(appendLoose(nil, []byte(path))), depth: strings.Count(path, "/"),
		cors: route.CORS != nil, strip: route.StripPrefix,
		guarded: len(route.Allow)+len(route.Deny) > 0 || route.Bearer != nil || route.RateLimit != nil ||
			route.Respond != nil && route.Respond.Status >= 400,
	}
	for _, method := range route.Methods {
		r.methods = append(r.methods, strings.ToUpper(method))
	}
	for _, name := range slices.Sorted(maps.Keys(route.Headers)) {
		r.headers = append(r.headers, condition{strings.ToLower(name), wire.KindOf([]byte(name)), route.Headers[name]})
	}
	r.conditions = len(r.headers)
	for _, has := range []bool{r.exact, r.port != 0, len(r.methods) > 0, len(route.Listeners) > 0} {
		if has {
			r.conditions++
		}
	}
	return r
}

// matches judges all but host name and path. whole says that no path is left.
func (r *rule) matches(q *query, whole bool) bool {
	if r.conditions == 0 {
		return true
	}
	if !r.matchesLine(q, q.Method, whole) {
		return false
	}
	for i := range r.headers {
		if !r.headers[i].holds(q.Request) {
			return false
		}
	}
	return true
}

func (r *rule) matchesLine(q *query, method []byte, whole bool) bool {
	// Clients leave a scheme's own port out (RFC 9110, section 4.2.3).
	port := r.port == 0 || r.port == q.port || q.port == 0 && (r.port == 80 || r.port == 443)
	if !port || r.exact && !whole {
		return false
	}
	for _, m := range r.methods {
		// Many frameworks take "post" for POST, so it must meet the same route.
		if wire.EqualFold(method, m) {
			return true
		}
	}
	return len(r.methods) == 0
}

// inFields reports whether a request keeps this header among its fields.
func (c *condition) inFields() bool { return c.kind != wire.Host && c.kind != wire.Upgrade }

func (c *condition) holds(req *wire.Request) bool {
	if !c.inFields() {
		value := req.Upgrade
		if c.kind == wire.Host {
			value = req.Host
		}
		return len(value) > 0 && (c.value == anyValue || wire.EqualFold(value, c.value))
	}
	for i := range req.Fields {
		f := &req.Fields[i]
		if wire.EqualFold(f.Name, c.name) && (c.value == anyValue || string(f.Value) == c.value) {
			return true
		}
	}
	return false
}
