// Package router finds the route of a request. The target is forwarded as it
// came, so the router also refuses a path that an endpoint could take for
// another route's, and finds the guards that a request inherits from other routes.
// It runs no guard.
package router

import (
	"bytes"
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
)

// Why a request has no route.
var (
	ErrNoRoute              = errors.New("no route matches the request")
	ErrAmbiguousPath        = errors.New("the path can be read in ways that lead to different routes")
	ErrAmbiguousValue       = errors.New("a header, query parameter or cookie that chooses the route is repeated or has another spelling, and could be read as a guarded route's")
	ErrAmbiguousHost        = errors.New("a forwarded host is not a plain name, and could be read as a guarded route's")
	ErrAmbiguousDestination = errors.New("the Destination is not one URL or path with one route")
	ErrAmbiguousMethod      = errors.New("the request overrides its method with one that may belong to a guarded route")
)

// Table holds the routes of a config. It is immutable.
type Table struct {
	listener string // whose requests it matches

	rules  []*rule // in the order of rank
	strict hosts
	// loose holds the routes as a server sees them that ignores letter case
	// and a final slash. It is nil when no route guards anything.
	loose *hosts
	// alwaysLoose is set when a route's own path has a capital or a final slash.
	alwaysLoose bool
	// readsHost is set when some rule asks about the request's host.
	readsHost bool
	// These are set when a guarded rule asks for conditions, or for methods.
	guardsByCondition, guardsByMethod bool
	varyNames                         *varyNames
}

// Match is the route of a request.
type Match struct {
	// Route is an index into the routes given to New.
	Route int
	// Rest is the target after the matched prefix, query included: "", "/x?y",
	// "?y" or ";p/x". It is borrowed from the request.
	Rest []byte
	// Pattern is the route's path_regex, or nil.
	Pattern *Pattern

	rule *rule
	// rivals win the other readings of the request's values and method. Either may be nil.
	rivals [2]*rule
	moves  bool // it is a MOVE or COPY, in a tenant with guards
	vary   varyBits
}

// New builds the table of valid routes, each with its facts.
func New(routes []config.Route, facts []Facts) *Table {
	t := new(Table)
	rules := make([]*rule, 0, len(routes))
	for i := range routes {
		if !routes[i].Internal && !routes[i].Passthrough {
			rules = appendRules(rules, i, &routes[i], facts[i])
		}
	}
	slices.SortStableFunc(rules, byPrecedence)
	implyHead(rules)
	rules = append(rules, reservations(rules)...)
	for rank, r := range rules {
		r.rank = rank
		t.alwaysLoose = t.alwaysLoose || r.path != r.loosePath || r.guarded && r.pattern != nil
		t.guardsByCondition = t.guardsByCondition || r.guarded && len(r.conditions) > 0
		t.guardsByMethod = t.guardsByMethod || r.guarded && len(r.methods) > 0
		t.readsHost = t.readsHost || r.host != "" || r.selfRedirect != nil
	}
	t.rules, t.varyNames = rules, assignVary(rules)
	t.strict = newHosts(rules, func(r *rule) string { return r.path })
	if !slices.ContainsFunc(rules, func(r *rule) bool { return r.guarded }) {
		return t
	}
	// A redirect that adds a final slash must not hide the guarded route that has it.
	served := slices.DeleteFunc(slices.Clone(rules), func(r *rule) bool { return r.selfRedirect != nil })
	t.loose = new(newHosts(served, loosePathOf))
	linkTenants(rules)
	for _, r := range rules {
		if r.pattern != nil && r.pattern.loose == nil {
			r.pattern.loose = regexp.MustCompile("(?is)" + r.pattern.source)
		}
	}
	return t
}

func byPrecedence(a, b *rule) int { return cmp.Or(b.priority-a.priority, b.specificity-a.specificity) }

func loosePathOf(r *rule) string { return r.loosePath }

// linkTenants gives each rule the guarded rules of its tenant.
func linkTenants(rules []*rule) {
	var guarded map[string][]*rule
	for _, r := range rules {
		if r.Kinds != 0 && !r.reserved {
			addRule(&guarded, r.tenant, r)
		}
	}
	trees := map[string]*hosts{}
	for tenant, rules := range guarded {
		trees[tenant] = new(newHosts(rules, loosePathOf))
	}
	for _, r := range rules {
		own := guarded[r.tenant]
		if r.redirects || r.responds {
			continue // its requests reach nothing
		}
		r.tenantGuards = trees[r.tenant]
		r.mayInherit = !r.public && (len(own) > 1 || len(own) == 1 && own[0] != r)
		for _, to := range r.Destinations {
			r.rewritten = append(r.rewritten, r.asSeenAt(to))
		}
	}
}

// On returns the table as the requests of a listener see it. The two share their routes.
func (t *Table) On(listener string) *Table {
	view := *t
	view.listener = listener
	return &view
}

// query is what routes ask of a request, apart from its path.
type query struct {
	*wire.Request
	listener string
	method   []byte
	name     []byte // the host in normal form
	port     int    // 0 if the request names none
	// intended is the method that a CORS preflight asks about, or nil.
	intended []byte
	tls      bool
	// skipSelfRedirects asks for the route that serves once they have been followed.
	skipSelfRedirects bool
	// loose is set while the loose hosts are asked.
	loose bool
	// rivalOf is the rule of the request as it came, while findRivals looks for others.
	rivalOf *rule
	// heir is set while it gathers guards. It is shown every rule that may match, and none wins.
	heir *Heir
	// behind is a guarded rule. Only those that stand behind it may match.
	behind *rule
	// anyValues also lets those match that ask for a value that it does not.
	anyValues bool
	// example is the rule whose pattern alone a made-up request matches. It is nil for a real one.
	example *rule

	// What the search has met so far.
	vary       varyBits
	regexBytes int
	pairs      pairSet // of the path, in a set with patterns
}

// Match finds the route of a request, without allocating. tls says whether
// its client connected with TLS, to gw or to a balancer whose PROXY header says so.
func (t *Table) Match(req *wire.Request, tls bool) (Match, error) {
	q := query{Request: req, listener: t.listener, method: req.Method, intended: intendedMethod(req), tls: tls}
	if t.readsHost {
		var name [MaxName]byte
		q.name, q.port = AppendName(name[:0], req.Host)
	}

	target := req.Target
	if string(target) == "*" {
		// RFC 9110, section 9.3.7: about the server as a whole, so about its root.
		target = nil
	} else if len(target) == 0 || target[0] != '/' {
		return Match{}, ErrAmbiguousPath
	}

	path, traits := scan(target)
	r, rest, agreed := t.find(&q, path, traits)
	if !agreed {
		return Match{}, ErrAmbiguousPath
	}
	if r == nil || r.reserved {
		return Match{vary: q.vary}, ErrNoRoute
	}
	m := Match{Route: r.route, Rest: target[rest:], Pattern: r.pattern, rule: r, vary: q.vary}
	if t.loose == nil {
		return m, nil
	}
	m.moves = r.tenantGuards != nil && (wire.EqualFold(req.Method, "MOVE") || wire.EqualFold(req.Method, "COPY"))
	if t.guardsByCondition || t.guardsByMethod || !r.always {
		if err := t.findRivals(&q, path, traits, &m); err != nil {
			return Match{}, err
		}
	}
	return m, nil
}

// find returns the rule of a path, where the path after the rule's own starts,
// and whether the path's other readings agree.
func (t *Table) find(q *query, path []byte, found traits) (r *rule, rest int, agreed bool) {
	if found&unusual != 0 || t.loose != nil && (found != 0 || t.alwaysLoose) {
		return t.findInEveryReading(q, path, found)
	}
	r = t.strict.find(q, path)
	return r, r.prefixLength(path), true
}

// prefixLength returns the length of the part of a path that r, which may be nil, has matched.
func (r *rule) prefixLength(path []byte) int {
	if r == nil {
		return 0
	}
	return prefixLength(path, r.depth)
}

// prefixLength returns the length of the first segments of a path.
func prefixLength(path []byte, segments int) (n int) {
	for range segments {
		n += 1 + segmentLength(path[n+1:])
	}
	return n
}

func segmentLength(path []byte) int {
	if n := bytes.IndexByte(path, '/'); n >= 0 {
		return n
	}
	return len(path)
}

// node is a place in the tree of path segments.
type node struct {
	children map[string]*node
	rules    ruleSet
}

func (n *node) add(path string, r *rule) {
	if _, segments, found := strings.Cut(path, "/"); found {
		for segment := range strings.SplitSeq(segments, "/") {
			n = child(&n.children, segment)
		}
	}
	n.rules.all = append(n.rules.all, r)
}

func child(children *map[string]*node, key string) *node {
	if *children == nil {
		*children = map[string]*node{}
	}
	n := (*children)[key]
	if n == nil {
		n = new(node)
		(*children)[key] = n
	}
	return n
}

func (n *node) index() {
	n.rules.index()
	for _, c := range n.children {
		c.index()
	}
}

// find returns the best rule at the deepest node that has one. path is what
// is left of whole below n: empty, or starting with a slash.
func (n *node) find(q *query, whole, path []byte) *rule {
	if n.children != nil && len(path) > 0 {
		end := 1 + segmentLength(path[1:])
		if c := n.children[string(path[1:end])]; c != nil {
			if r := c.find(q, whole, path[end:]); r != nil {
				return r
			}
		}
	}
	return n.rules.find(q, whole, len(path))
}
