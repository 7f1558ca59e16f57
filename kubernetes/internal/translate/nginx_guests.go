package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// confineGuests closes a guest's server-snippet on each host where it could take a request that would not go to the
// guest's own paths. A location outranks paths, so no priority can keep it to those. It precedes the Ingresses' routes.
func (t *translator) confineGuests(all *servers) {
	var ofGateways map[string][]*route // by host
	for at, in := range all.snippets {
		if at.host == "" || t.hosts[at.host].owner == at.namespace {
			continue
		}
		if ofGateways == nil {
			ofGateways = routesByHost(t.routes)
		}
		paths := slices.Clone(ofGateways[at.host])
		for _, c := range all.claimsOf(scope{host: at.host}) {
			paths = append(paths, c.match())
		}
		others := slices.DeleteFunc(paths, func(r *route) bool { return r.from.namespace() == at.namespace })
		s := in.serverSnippet
		for _, l := range slices.Concat(s.locations, s.rewrites) {
			if s.fault != nil || all.staysWithin(at, l, others) {
				continue
			}
			closed := *in // its other hosts keep the snippet
			closed.serverSnippet = &snippet{text: s.text, overreaches: true, fault: withCause(CauseHost, fmt.Errorf(
				"%sserver-snippet:%.200s could take the requests of another namespace on %s; a guest's must lie within its own paths", nginxPrefix, l.Name, at.host))}
			all.snippets[at] = &closed
			break
		}
	}
}

func routesByHost(routes []*route) map[string][]*route {
	byHost := map[string][]*route{}
	for _, r := range routes {
		byHost[r.Host] = append(byHost[r.Host], r)
	}
	return byHost
}

// staysWithin reports whether a path of the namespace takes all that l matches, and none of the others may take some of it first.
func (all *servers) staysWithin(at scope, l *location, others []*route) bool {
	example := l.Path
	if !l.Exact {
		example = cmp.Or(l.prefix, "/") + "\x00" // no path has this character, so it stands for any ending
	}
	own := all.winner(scope{host: at.host}, example, at.namespace)
	if own == nil || !l.Exact && own.match().PathRegex != "" { // one example proves nothing of a pattern
		return false
	}
	return !slices.ContainsFunc(others, func(other *route) bool {
		return l.mayMeet(other) && other.mayOutrank(own.match())
	})
}

// mayMeet reports whether l and r may match the same path.
func (l *location) mayMeet(r *route) bool {
	switch {
	case r.Exact:
		return l.takes(r.Path)
	case l.Exact:
		return within(l.Path, r.Path)
	}
	return strings.HasPrefix(l.prefix, trimmed(r.Path)+"/") || strings.HasPrefix(r.Path, l.prefix)
}

// mayOutrank reports whether r has a path at least as long as other's, as written or in its plain start.
func (r *route) mayOutrank(other *route) bool {
	return r.Priority>>12 >= other.Priority>>12 || len(trimmed(r.Path)) > len(trimmed(other.Path))
}
