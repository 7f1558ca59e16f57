package router

import (
	"cmp"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
)

// What gw check says of a table. Nothing here decides what a request must pass.

// unnamed is a method, a label and a segment that no route can name.
const unnamed = "\x00"

// Shadow is a route that loses requests to Winner, which it seems to ask for.
type Shadow struct{ Route, Winner int }

// NoWinner stands for the Winner if the route's own path_regex rules out its path.
const NoWinner = -1

// sampleWinner makes up requests for all that r asks, at path. It returns r if that wins any, and else the winner of the first.
func (t *Table) sampleWinner(r *rule, path string, listeners []string, skipSelfRedirects bool) (first *rule) {
	q := query{
		Request: requestWith(r.conditions), name: []byte(strings.Replace(r.host, "*", unnamed, 1)), port: cmp.Or(r.port, -1),
		skipSelfRedirects: skipSelfRedirects, example: r,
	}
	if r.pattern != nil {
		q.pairs = r.pattern.needs
	}
	methods := r.methods
	if len(methods) == 0 {
		methods = []string{unnamed}
	}
	for _, listener := range listeners {
		for _, method := range methods {
			q.listener, q.method = listener, []byte(method)
			for _, left := range []string{"", "/", "/" + unnamed} {
				if len(left) > r.maxLeft {
					break
				}
				winner := t.strict.find(&q, []byte(path+left))
				if winner == r {
					return r
				}
				first = cmp.Or(first, winner, noRoute)
			}
		}
	}
	return cmp.Or(first, noRoute)
}

func requestWith(conditions []condition) *wire.Request {
	req := &wire.Request{Target: []byte("/?")}
	for _, c := range conditions {
		switch {
		case c.source == inQuery:
			req.Target = append(req.Target, c.sentName()+"="+c.sent+"&"...)
		case c.source == inCookies:
			req.Fields = append(req.Fields, wire.NewField("Cookie", c.name+"="+c.sent))
		case c.isUpgrade():
			req.Upgrade = []byte(c.sent)
		default:
			req.Fields = append(req.Fields, wire.NewField(c.name, c.sent))
		}
	}
	return req
}

// NeverMatching returns the routes that get no request on the listeners: the guarded ones, or the others.
func (t *Table) NeverMatching(listeners []string, guarded bool) (shadows []Shadow) {
	matches := map[int]bool{}
	for _, r := range t.rules {
		if r.reserved || matches[r.route] || guarded != (r.Kinds != 0) {
			continue
		}
		on := listeners
		if r.listeners != nil {
			on = r.listeners
		}
		if r.pattern != nil && r.pattern.startsOutside(r.loosePath) {
			shadows = append(shadows, Shadow{Route: r.route, Winner: NoWinner})
			continue
		}
		// A redirect that may loop is skipped, so nothing is known of it.
		winner := t.sampleWinner(r, r.path, on, true)
		if r.selfRedirect != nil || winner == r || winner == noRoute {
			matches[r.route] = true
		} else {
			shadows = append(shadows, Shadow{Route: r.route, Winner: winner.route})
		}
	}
	return slices.DeleteFunc(shadows, func(s Shadow) bool {
		known := matches[s.Route]
		matches[s.Route] = true // so that a route with several hosts is listed once
		return known
	})
}

// startsOutside reports whether the pattern starts with ^ and a text that nothing at or below path starts with.
func (p *Pattern) startsOutside(path string) bool {
	re, _ := syntax.Parse(p.source, syntax.Perl) // it has compiled
	if re.Op != syntax.OpConcat || re.Sub[0].Op != syntax.OpBeginText || re.Sub[1].Op != syntax.OpLiteral {
		return false
	}
	text, _, _ := strings.Cut(string(re.Sub[1].Rune), "%") // path may have decoded what follows
	n := min(len(text), len(path)+1)
	return !strings.EqualFold(text[:n], (path + "/")[:n])
}

// LosingRedirects returns the redirects with no host that a route with a host
// outranks. plain are those of the listeners that have no TLS.
func (t *Table) LosingRedirects(listeners, plain []string) (shadows []Shadow) {
	for _, redirect := range t.rules {
		if redirect.host != "" || !redirect.redirects {
			continue
		}
		// A redirect to HTTPS is meant for every host. Any other is the default for hosts that lack its path.
		on, secures := listeners, redirect.selfRedirect != nil && redirect.selfRedirect.host == "" && redirect.selfRedirect.scheme == "https"
		if secures {
			on = plain
		}
		on = slices.DeleteFunc(slices.Clone(on), func(name string) bool { return !within([]string{name}, redirect.listeners) })
		i := slices.IndexFunc(t.rules, func(r *rule) bool {
			if r.host == "" || r.redirects || r.reserved || !r.meetsRequestsOf(redirect) || !secures && !isBelow(redirect.path, r.path) {
				return false
			}
			return t.sampleWinner(r, max(r.path, redirect.path), on, false) == r
		})
		if i >= 0 {
			shadows = append(shadows, Shadow{Route: redirect.route, Winner: t.rules[i].route})
		}
	}
	return shadows
}

// meetsRequestsOf reports whether one request may have the paths, listeners and values of both rules.
func (r *rule) meetsRequestsOf(g *rule) bool {
	paths := r.loosePath == g.loosePath ||
		isBelow(r.loosePath, g.loosePath) && g.maxLeft == anyLength || isBelow(g.loosePath, r.loosePath) && r.maxLeft == anyLength
	return paths && (r.listeners == nil || g.listeners == nil || overlap(r.listeners, g.listeners)) &&
		!slices.ContainsFunc(r.conditions, func(c condition) bool {
			return slices.ContainsFunc(g.conditions, func(d condition) bool {
				return c.source == d.source && c.name == d.name && c.value != d.value && c.value != anyValue && d.value != anyValue
			})
		})
}

// maxComparisons bounds Inheritance, for thousands of routes that all overlap.
const maxComparisons = 2 << 20

// Inheritance returns, by route, the guards that plainly spelled requests may inherit, and the routes
// that it had no time for. It takes any two patterns to overlap, and passes over the routes that skip names.
func (t *Table) Inheritance(skip func(route int) bool) (all map[int][]Inherited, unexamined map[int]bool) {
	all, unexamined = map[int][]Inherited{}, map[int]bool{}
	comparisons := 0
	for _, r := range t.rules {
		if !r.mayInherit || r.reserved || skip(r.route) {
			continue
		}
		if comparisons > maxComparisons {
			unexamined[r.route] = true
			continue
		}
		list := all[r.route]
		for _, root := range r.rivalRoots() {
			for _, seen := range append([]*rule{r}, r.rewritten...) {
				if seen != r && seen.loosePath == r.loosePath {
					continue
				}
				comparisons += root.eachAround(seen.loosePath, func(g *rule) {
					if kinds := r.inheritableKinds(g); kinds != 0 {
						list = addInherited(list, g.route, kinds)
					}
				})
			}
		}
		comparisons += len(list) * len(list) / 32 // for addInherited's search
		slices.SortFunc(list, func(a, b Inherited) int { return a.Route - b.Route })
		all[r.route] = list
	}
	return all, unexamined
}

// rivalRoots returns the trees of the hosts whose guards may match a request of r.
func (r *rule) rivalRoots() []*node {
	h := r.tenantGuards
	if slices.ContainsFunc(r.Destinations, func(to Destination) bool { return !to.Unchanged }) && (r.host == "" || r.host[0] == '*' || len(r.sentHost) > 0) {
		return h.all
	}
	return slices.Collect(h.roots([]byte(r.host)))
}

// eachAround visits the rules above, at and below a path, and returns the work that it took.
func (n *node) eachAround(path string, visit func(*rule)) (work int) {
	for _, r := range n.rules.all {
		visit(r)
	}
	if path == "" {
		for _, c := range n.children {
			work += c.eachAround("", visit)
		}
	} else if segment, _, _ := strings.Cut(path[1:], "/"); n.children[segment] != nil {
		work = n.children[segment].eachAround(path[1+len(segment):], visit)
	}
	return work + max(1, len(n.rules.all))
}

func (r *rule) inheritableKinds(g *rule) (kinds Kinds) {
	listed := len(r.methods) == 0 || len(g.methods) == 0 || overlap(r.methods, g.methods)
	wins := r.host != g.host || r.depth > g.depth || r.depth == g.depth && r.rank < g.rank
	covered := len(g.methods) > 0 && !g.responds && r.loosePath != g.loosePath && !within(r.methods, []string{"GET", "HEAD", "OPTIONS"})
	if HostCovers(g.host, r.host) && (listed && wins || covered) && r.meetsRequestsOf(g) {
		kinds = r.inherits(g, false)
	}
	sentHost, _ := AppendName(nil, r.sentHost)
	if !listed && !covered || !HostCovers(g.host, r.host) && !HostCovers(r.host, g.host) && !HostCovers(g.host, string(sentHost)) {
		return kinds
	}
	for i, sent := range r.rewritten {
		if !r.Destinations[i].Unchanged && (g.Kinds&Refusal != 0 || overlap(sent.Receivers, g.Receivers)) && sent.meetsRequestsOf(g) {
			kinds |= sent.inherits(g, false)
		}
	}
	return kinds
}
