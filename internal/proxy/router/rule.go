package router

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// rule is a route, on one of its hosts, made ready for matching. Its flags stand together, which saves a size class.
type rule struct {
	route int
	// rank orders the rules of one host and path; the lowest wins.
	rank, priority int
	// specificity counts what the rule asks for, besides host and path.
	specificity int

	host      string
	path      string // "" for the root; only an exact path keeps a final slash
	loosePath string // path in lower case, with no final slash
	depth     int    // slashes in path
	segments  int    // depth, without a final slash
	maxLeft   int    // the most bytes that a request's path may have after path

	port       int
	matchHost  func(host []byte) bool // or nil
	methods    []string
	conditions []condition
	pattern    *Pattern // or nil
	listeners  []string // sorted; nil for all
	// headLeftOn has the listeners, sorted, on which a twin rule takes the HEAD that GET implies.
	headLeftOn []string
	// vary is for the rule's own conditions. varyUpToHere adds those of the better rules in its set.
	vary, varyUpToHere varyBits

	selfRedirect *selfRedirect

	exact   bool
	unusual bool // path itself has several readings
	// getWithoutHead is set if GET implies no HEAD.
	getWithoutHead bool
	// always is set if host and path alone decide a match.
	always bool

	// guarded is set if it turns any request away, even by a refusal of all other paths.
	guarded                          bool
	cors, strip, redirects, responds bool

	isRewritten bool // it is a rule as one of its destinations sees it
	public      bool // it inherits nothing
	mayInherit  bool
	// reserved marks the paths below a guarded signal route. They have no route,
	// and must not fall to a shorter one.
	reserved bool

	Facts
	tenant     string
	exemptFrom func(route int, rewritten bool) bool // or nil
	// tenantGuards has the guarded rules of its tenant. It is nil if there is none, or nothing to protect.
	tenantGuards *hosts
	hosts        map[string]bool // all of its route's; nil if it has only this one
	rewritten    []*rule         // for each destination
	sentHost     []byte          // its rewrite_host
}

// Values of maxLeft, besides 0 for an exact path.
const (
	finalSlash = 1
	anyLength  = math.MaxInt
)

// appendRules adds a route's rule for each of its hosts.
func appendRules(rules []*rule, index int, route *config.Route, facts Facts) []*rule {
	common, hosts := newRule(index, route, facts), route.AllHosts()
	if len(hosts) == 0 {
		hosts = []string{""}
	}
	if len(hosts) == 1 {
		common.setHost(hosts[0], route.Redirect)
		return append(rules, common)
	}
	common.hosts = map[string]bool{}
	for _, host := range hosts {
		r := new(*common)
		r.setHost(host, route.Redirect)
		r.hosts[r.host] = true
		rules = append(rules, r)
	}
	return rules
}

func (r *rule) setHost(host string, redirect *config.Redirect) {
	var buffer [MaxName]byte
	name, port := AppendName(buffer[:0], []byte(host))
	r.host, r.port = host, port
	if string(name) != host {
		r.host = string(name)
	}
	if redirect != nil && !redirect.Always {
		r.selfRedirect = newSelfRedirect(r, redirect)
	}
	r.specificity = len(r.conditions)
	for _, has := range []bool{r.exact, r.port != 0, len(r.methods) > 0, r.listeners != nil, r.pattern != nil} {
		if has {
			r.specificity++
		}
	}
	r.always = r.specificity == 0 && r.maxLeft == anyLength && r.selfRedirect == nil && r.matchHost == nil
}

// hasHost reports whether the rule's route lists a host.
func (r *rule) hasHost(host string) bool { return r != noRoute && r.host == host || r.hosts[host] }

// sorted copies the list only if it must.
func sorted(names []string) []string {
	if slices.IsSorted(names) {
		return slices.Clip(names)
	}
	names = slices.Clone(names)
	slices.Sort(names)
	return names
}

// newRule fills in all that does not depend on the host.
func newRule(index int, route *config.Route, facts Facts) *rule {
	path := normalPath(route.Path)
	if !route.Exact {
		path = strings.TrimRight(path, "/")
	}
	_, found := scan([]byte(path))
	r := &rule{
		route: index, priority: route.Priority, unusual: found&unusual != 0, exact: route.Exact, matchHost: route.MatchHost,
		path: path, loosePath: string(appendLoose(nil, []byte(path))), depth: strings.Count(path, "/"),
		segments: strings.Count(strings.TrimRight(path, "/"), "/"), maxLeft: anyLength,
		conditions: conditionsOf(route), pattern: facts.Pattern, listeners: sorted(route.Listeners),
		cors: route.CORS != nil, strip: route.StripPrefix || route.ReplacePrefix != "",
		Facts: facts, redirects: route.Redirect != nil, responds: route.Respond != nil,
		sentHost: []byte(route.RewriteHost), tenant: route.Tenant, public: route.Public, exemptFrom: route.ExemptFrom,
	}
	if r.pattern == nil {
		r.pattern = NewPattern(route.PathRegex)
	}
	r.setGuards(route)
	r.getWithoutHead = route.GetWithoutHead && !r.guarded
	if route.Exact {
		r.maxLeft = 0
	} else if route.Signal != nil && route.Signal.Envelope == nil {
		// Only an envelope can tell the sink what a longer path said.
		r.maxLeft = finalSlash
	}
	for _, method := range route.Methods {
		r.methods = append(r.methods, strings.ToUpper(method))
	}
	return r
}

func (r *rule) asSeenAt(to Destination) *rule {
	sent := *r
	sent.isRewritten = true
	sent.loosePath, sent.Receivers = string(appendLoose(nil, []byte(normalPath(to.Path)))), to.Receivers
	if to.Widened {
		sent.exact, sent.pattern, sent.maxLeft = false, nil, anyLength
	}
	return &sent
}

// differsInSpelling reports whether r and the guarded g have two spellings of one
// path. A config that has both means them to differ.
func (r *rule) differsInSpelling(g *rule) bool {
	return g.loosePath == r.loosePath && g.path != r.path && g.pattern == nil && (r.exact || !g.exact)
}

func normalPath(path string) string {
	return string(appendNormal(nil, decodeUnreserved(nil, []byte(path))))
}

// implyHead adds HEAD to the rules that have GET, since an endpoint runs the
// same code for both. It is left to a twin rule that has HEAD without GET.
func implyHead(rules []*rule) {
	twinKey := func(r *rule) string {
		return fmt.Sprintf("%q %q %q %d %d %d %v %q", r.tenant, r.host, r.path, r.port, r.maxLeft, r.specificity, r.conditions, r.pattern)
	}
	ownHead := map[string][]string{} // the listeners; nil for all
	for _, r := range rules {
		if slices.Contains(r.methods, "HEAD") && !slices.Contains(r.methods, "GET") && r.selfRedirect == nil {
			key := twinKey(r)
			ownHead[key] = append(ownHead[key], r.listeners...)
		}
	}
	for _, listeners := range ownHead {
		slices.Sort(listeners)
	}
	for _, r := range rules {
		if !slices.Contains(r.methods, "GET") || slices.Contains(r.methods, "HEAD") || r.getWithoutHead {
			continue
		}
		if listeners, has := ownHead[twinKey(r)]; !has || listeners != nil {
			r.methods, r.headLeftOn = append(slices.Clip(r.methods), "HEAD"), listeners
		}
	}
}

// reservations returns a reserved rule for each guarded signal route that leaves longer paths alone.
func reservations(rules []*rule) (made []*rule) {
	for _, r := range rules {
		if r.guarded && r.maxLeft == finalSlash {
			below := *r
			below.reserved, below.cors, below.maxLeft, below.pattern = true, false, anyLength, nil
			made = append(made, &below)
		}
	}
	return made
}

// matches judges all but host name and prefix. left is the length of the path after the prefix.
func (r *rule) matches(q *query, path []byte, left int) bool {
	switch {
	case q.heir != nil:
		q.heir.consider(q, r, path, left)
		return false
	case q.behind != nil && !r.standsBehind(q.behind, q.anyValues):
		return false
	case r.always:
		return true
	case !r.matchesLine(q, q.method, left):
		return false
	}
	for i := range r.conditions {
		if !r.meets(q, &r.conditions[i]) {
			return false
		}
	}
	return r.pattern == nil || r.pattern.matches(q, path)
}

func (r *rule) meets(q *query, c *condition) bool {
	switch {
	case q.rivalOf == nil:
		return c.holds(q.Request)
	case r.guarded && !q.rivalOf.covers(r) && r.route != q.rivalOf.route:
		return c.mayHold(q.Request)
	}
	return c.surelyHolds(q.Request)
}

func (r *rule) matchesPort(q *query) bool {
	// Clients leave a scheme's own port out (RFC 9110, section 4.2.3).
	return r.port == 0 || r.port == q.port || q.port == 0 && (r.port == 80 || r.port == 443)
}

func (r *rule) matchesLine(q *query, method []byte, left int) bool {
	return r.matchesPort(q) && r.matchesPlace(q, left) && r.matchesMethod(q, method)
}

func (r *rule) matchesPlace(q *query, left int) bool {
	// Of a made-up request, nothing is known but that its own route matches.
	if r.matchHost != nil && r != q.example && (q.example != nil || !r.matchHost(q.Host)) {
		return false
	}
	return left <= r.maxLeft && (r.selfRedirect == nil || !r.selfRedirect.loops(q, left)) && (r.listeners == nil || hasName(r.listeners, q.listener))
}

func (r *rule) matchesMethod(q *query, method []byte) bool {
	if r.headLeftOn != nil && wire.EqualFold(method, "HEAD") && hasName(r.headLeftOn, q.listener) {
		return false
	}
	// Many frameworks take "post" for POST, so it must meet the same route.
	return len(r.methods) == 0 || slices.ContainsFunc(r.methods, func(m string) bool { return wire.EqualFold(method, m) })
}

func hasName(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
