package router

import (
	"fmt"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
)

// A CORS preflight has neither the method nor the headers of the request that
// it announces. It is matched as that request on routes with cors, which
// respond to it themselves: it reaches no endpoint in this way.

var requestMethod = []byte("access-control-request-method")

// intendedMethod returns the method that a preflight asks about, or nil for
// any other request.
func intendedMethod(req *wire.Request) []byte {
	if string(req.Method) != "OPTIONS" || !req.Fields.Has(wire.Origin) {
		return nil
	}
	if method, _ := req.Fields.Named(requestMethod); len(method) > 0 {
		return method
	}
	return nil
}

// preflightRules keeps the first of the rules that a preflight cannot tell apart.
func preflightRules(rules []*rule) (kept []*rule) {
	seen := map[string]bool{}
	for _, r := range rules {
		if !r.cors || len(r.methods)+len(r.conditions) == 0 {
			continue
		}
		shape := fmt.Sprint(r.maxLeft, r.port, r.methods, r.selfRedirect, r.listeners, r.pattern)
		for _, c := range r.conditions {
			shape += fmt.Sprintf(" %d%q", c.source, c.name)
			if c.source == inQuery {
				shape += c.value
			}
		}
		if !seen[shape] {
			seen[shape] = true
			kept = append(kept, r)
		}
	}
	return kept
}

// findPreflight improves on best, the rule that the preflight itself matches.
func (s *ruleSet) findPreflight(best *rule, q *query, path []byte, left int) *rule {
	var unannounced *rule
	for _, r := range s.preflight {
		if best != nil && best.rank <= r.rank {
			break
		}
		if !r.matchesLine(q, q.intended, left) || !r.matchesTarget(q, path) {
			continue
		}
		if r.announcedBy(q.Request) {
			return r
		}
		if unannounced == nil {
			unannounced = r
		}
	}
	if best == nil {
		// Browsers do not announce cookies or safelisted headers.
		return unannounced
	}
	return best
}

// matchesTarget judges the conditions that a preflight's own URL shows.
func (r *rule) matchesTarget(q *query, path []byte) bool {
	fails := func(c condition) bool { return c.source == inQuery && !c.holds(q.Request) }
	return !slices.ContainsFunc(r.conditions, fails) && (r.pattern == nil || r.pattern.matches(q, path))
}

// announcedBy reports whether a preflight has or names each of the rule's headers.
func (r *rule) announcedBy(req *wire.Request) bool {
	for i := range r.conditions {
		if c := &r.conditions[i]; !c.holds(req) && (c.source != inHeaders || !announces(req, c.name)) {
			return false
		}
	}
	return true
}

func announces(req *wire.Request, header string) (found bool) {
	eachPair(req, inHeaders, true, func(name, item []byte) {
		found = found || wire.EqualFold(name, "access-control-request-headers") && wire.EqualFold(item, header)
	})
	return found
}
