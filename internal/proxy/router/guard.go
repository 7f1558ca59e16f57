package router

import (
	"slices"
	"strings"

	"github.com/gw/gw/config"
)

// Kinds is a set of kinds of guard.
type Kinds uint8

// The kinds of guard.
const (
	Allow Kinds = 1 << iota
	Deny
	ClientCert
	SignIn
	RateLimit
	// Custom is an embedding program's filter. gw cannot know what it checks, so none replaces another.
	Custom
	// Refusal is a respond with an error status, below "/".
	Refusal
)

// Facts is what the router must know of a route, besides its config.
type Facts struct {
	// Kinds and Checks describe its filters. Equal checks of who may pass have equal names.
	Kinds  Kinds
	Checks []string
	// Limits is set if a filter counts requests.
	Limits bool
	// Pattern, unless nil, is its path_regex, which New then need not compile. Tables may share it.
	Pattern *Pattern
	// Receivers has a number for each group of endpoints, or folder, that it guards.
	Receivers []int
	// Destinations are the ways in which receivers see its requests.
	Destinations []Destination
}

// Destination is a route as some receivers see it.
type Destination struct {
	Receivers []int
	// Path is the route's, rewritten.
	Path string
	// Widened is set if the route's exact and path_regex do not describe what follows Path.
	Widened bool
	// Unchanged is set if the route rewrites nothing.
	Unchanged bool
}

// Refuses reports whether a route's respond is a guard.
func Refuses(route *config.Route) bool {
	return route.Respond != nil && route.Respond.Status >= 400 && (route.Path != "/" || route.PathRegex != "")
}

// setGuards adds what the route's action turns away to its facts.
func (r *rule) setGuards(route *config.Route) {
	if Refuses(route) {
		r.Kinds, r.Checks = r.Kinds|Refusal, append(slices.Clip(r.Checks), "respond")
	}
	r.guarded = r.Kinds != 0 || r.responds && route.Respond.Status >= 400
}

// covers reports whether a request that has passed r needs nothing more of other.
// A limit counts for its own route alone, so nothing covers it.
func (r *rule) covers(other *rule) bool {
	return len(other.Checks) > 0 && !other.Limits && containsAll(r.Checks, other.Checks)
}

// noRoute stands for the winner of a reading that has none. It is an exception to nothing.
var noRoute = &rule{route: -1}

// inherits returns the guards of g that the winner r takes on, for a request that both
// match. joinedByClient says that the client has brought the two together, not the config.
func (r *rule) inherits(g *rule, joinedByClient bool) Kinds {
	host := r.host
	if !HostCovers(g.host, host) && r.hasHost(g.host) {
		host = g.host
	}
	switch {
	case r.route == g.route, r.public, r.exemptFrom != nil && r.exemptFrom(g.route, r.isRewritten):
		return 0
	case joinedByClient:
		return g.Kinds
	case g.pattern == nil && isBelow(r.loosePath, g.loosePath):
		return 0
	case r.loosePath != g.loosePath:
		return g.Kinds
	case r.narrows(g, host):
		return 0
	case g.pattern == nil:
		return g.Kinds &^ (r.Kinds &^ Custom)
	}
	return g.Kinds
}

// narrows reports whether r, for one of its hosts and on the path of g, repeats all that g asks for and
// adds something. A header, parameter or cookie does not count: any client can send it.
func (r *rule) narrows(g *rule, host string) bool {
	repeats := HostCovers(g.host, host) && (host != g.host || r.port != 0 || g.port == 0) &&
		(r.exact || !g.exact) && (g.pattern == nil || r.pattern.String() == g.pattern.source) &&
		within(r.methods, g.methods) && within(r.listeners, g.listeners) &&
		len(r.conditions) == len(g.conditions) && containsAll(r.conditions, g.conditions)
	adds := host != g.host || r.port != g.port || r.exact != g.exact || r.pattern != nil && g.pattern == nil ||
		len(r.methods) > 0 && len(g.methods) == 0 || !within(g.listeners, r.listeners)
	return repeats && adds
}

// standsBehind reports whether r may serve what g leaves: for a refusal, any route but another one,
// and for other guards, one of the same path. A client can add a value, so r may ask only for those that g does.
func (r *rule) standsBehind(g *rule, anyValues bool) bool {
	if g.responds {
		return r.Kinds&Refusal == 0 && (anyValues || containsAll(g.conditions, r.conditions))
	}
	return r.loosePath == g.loosePath && r.tenant == g.tenant && containsAll(g.conditions, r.conditions)
}

// HostCovers reports whether wide matches every name that host does. "" matches all.
func HostCovers(wide, host string) bool {
	return wide == "" || wide == host || wide[0] == '*' && strings.HasSuffix(host, wide[1:])
}

func isBelow(path, above string) bool {
	return len(path) > len(above) && path[len(above)] == '/' && path[:len(above)] == above
}

// within compares two lists of methods or listeners, where an empty one stands for all.
func within(narrow, wide []string) bool {
	return len(wide) == 0 || len(narrow) > 0 && containsAll(wide, narrow)
}

func containsAll[T comparable](list, wanted []T) bool {
	return !slices.ContainsFunc(wanted, func(item T) bool { return !slices.Contains(list, item) })
}

func overlap[T comparable](a, b []T) bool {
	return slices.ContainsFunc(a, func(item T) bool { return slices.Contains(b, item) })
}
