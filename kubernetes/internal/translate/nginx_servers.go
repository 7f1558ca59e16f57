package translate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
)

const (
	// maxAliases bounds those of a host, and maxAliasPaths the paths that they repeat.
	maxAliases, maxAliasPaths = 100, 10_000
	// maxRewrittenBytes is more than gw takes for a path.
	maxRewrittenBytes = 4096
)

// servers holds what the Ingresses of a host have in common, as a server block of nginx does.
type servers struct {
	// secure has the hosts that ask for TLS, and clients the Ingress whose auth-tls-* hold for each.
	secure  map[string]bool
	clients map[string]*ingress
	// aliases and snippets go by namespace and host, so that a guest's reach no other namespace's paths.
	aliases  map[scope][]string
	snippets map[scope]*ingress
	// unchecked has the Ingress whose auth-tls-* cannot hold for a host, where no other's do.
	unchecked map[scope]*ingress
	// verifyOff has the hosts for which a namespace has turned auth-tls-verify-client off.
	verifyOff map[scope]bool

	claims   []*claim
	byServer map[scope][]*claim // made when it is first needed
	winners  map[question]*claim
	open     map[*claim]bool // what isOpen has found
}

// question is the arguments of winner.
type question struct {
	server          scope
	path, namespace string
}

func (t *translator) readServers(served []*ingress) *servers {
	all := &servers{
		secure: map[string]bool{}, clients: map[string]*ingress{}, unchecked: map[scope]*ingress{}, open: map[*claim]bool{},
		aliases: map[scope][]string{}, snippets: map[scope]*ingress{}, winners: map[question]*claim{}, verifyOff: map[scope]bool{},
	}
	// As in ingress-nginx, a canary decides nothing for its host.
	served = slices.DeleteFunc(slices.Clone(served), func(in *ingress) bool { return in.canary != nil })
	t.readAliases(all, served)
	for _, in := range served {
		if in.serverSnippet == nil && in.clients == nil && !in.verifyOff {
			continue
		}
		for _, host := range t.hostsOf(all, in) {
			t.takeServerSnippet(all, in, host)
			t.takeClientCheck(all, in, host)
		}
	}
	return all
}

// readAliases gives each to its Ingress's first host, unless the namespace has a rule for that name.
func (t *translator) readAliases(all *servers, served []*ingress) {
	if !slices.ContainsFunc(served, func(in *ingress) bool { return in.aliases != nil }) {
		return
	}
	standsFor, paths := map[scope]string{}, map[scope]int{}
	for _, in := range served {
		for _, c := range in.claims() {
			paths[scope{namespace: in.Namespace, host: c.host}]++
		}
		for _, rule := range in.Spec.Rules {
			standsFor[scope{namespace: in.Namespace, host: rule.Host}] = rule.Host
		}
	}
	for _, in := range served {
		first := scope{namespace: in.Namespace, host: in.hosts()[0]}
		for _, alias := range in.aliases {
			name := scope{namespace: in.Namespace, host: alias}
			most := min(maxAliases, maxAliasPaths/max(paths[first], 1))
			switch other, isTaken := standsFor[name]; {
			case isTaken && other != first.host:
				t.report(in.template.from, Harmless, CauseConflict, "ignored: the alias "+alias+" is taken by a rule or an older alias")
			case !isTaken && len(all.aliases[first]) == most:
				t.report(in.template.from, Closed, CauseLimit, fmt.Sprintf("not served: the aliases of %s after the first %d", first.host, most))
			case !isTaken && t.mayServe(in, first.host) && t.mayServe(in, alias):
				standsFor[name], all.aliases[first] = first.host, append(all.aliases[first], alias)
			}
		}
	}
}

// hosts returns those of the rules, or "" if there is none.
func (in *ingress) hosts() (hosts []string) {
	for _, rule := range in.Spec.Rules {
		hosts = append(hosts, rule.Host)
	}
	if hosts == nil {
		return []string{""}
	}
	return hosts
}

// hostsOf returns those that an Ingress may serve, with their aliases.
func (t *translator) hostsOf(all *servers, in *ingress) (hosts []string) {
	for _, host := range slices.Compact(slices.Sorted(slices.Values(in.hosts()))) {
		if t.mayUse(host, in.Namespace, nil) == nil {
			hosts = append(append(hosts, host), all.aliases[scope{namespace: in.Namespace, host: host}]...)
		}
	}
	return hosts
}

// withAliases adds a copy of each claim for each alias of its host.
func (all *servers) withAliases(claims []*claim) []*claim {
	for _, c := range claims {
		for _, alias := range all.aliases[scope{namespace: c.owner.Namespace, host: c.host}] {
			repeated := *c
			repeated.host = alias
			claims = append(claims, &repeated)
		}
	}
	return claims
}

func (t *translator) takeServerSnippet(all *servers, in *ingress, host string) {
	at := scope{namespace: in.Namespace, host: host}
	switch older := all.snippets[at]; {
	case in.serverSnippet == nil:
	case older == nil:
		all.snippets[at] = in
	case older.serverSnippet.text != in.serverSnippet.text:
		t.report(in.template.from, Breaks, CauseConflict, fmt.Sprintf("ignored, as in ingress-nginx: the older %s has the server-snippet of %s", older.template.from, host))
	}
}

// snippetOf returns a namespace's server-snippet for a host, or nil.
func (all *servers) snippetOf(host, namespace string) *snippet {
	if in := all.snippets[scope{namespace: namespace, host: host}]; in != nil {
		return in.serverSnippet
	}
	return nil
}

// applyHostGuards gives a route of an Ingress what others ask of its whole host.
func (t *translator) applyHostGuards(all *servers, in *ingress, r *route) {
	closeFor := func(other *ingress, faults error) {
		for _, fault := range eachFault(faults) {
			if other != in { // whose routes have it already
				r.failGuard(fmt.Errorf("%s speaks for the whole host: %w", other.template.from, fault))
			}
		}
	}
	switch other := all.snippets[scope{namespace: in.Namespace, host: r.Host}]; {
	case other == nil:
	case other.serverSnippet.overreaches:
		// A failed guard would match more than the path does, and so take the owner's requests after all.
		r.fail(fmt.Errorf("%s speaks for the whole host: %w", other.template.from, other.serverSnippet.fault))
	default:
		closeFor(other, other.serverSnippet.fault)
	}
	if in.passthrough && all.passthroughOf(in, r.Host) != nil {
		if err := t.mustOwn(r.Host, in); err != nil {
			r.failGuard(fmt.Errorf("%sssl-passthrough: %w", nginxPrefix, err))
		}
	}
	other := all.clients[r.Host]
	if in.clients != nil {
		r.failGuard(t.clientCheckFault(in, other, r.Host))
	}
	if other != nil {
		closeFor(other, other.clients.fault)
		r.addClientGuard(other.clients.guard)
		r.editHeaders(other.clients.edits)
	} else if lost := all.unchecked[scope{namespace: in.Namespace, host: r.Host}]; lost != nil && in.clients == nil {
		closeFor(lost, t.clientCheckFault(lost, nil, r.Host))
	}
}

// addServerRoutes adds those that belong to no path of an Ingress.
func (t *translator) addServerRoutes(all *servers, served []*ingress) {
	for _, in := range served {
		if in.canary != nil || in.serverSnippet == nil && !in.passthrough {
			continue
		}
		for _, host := range t.hostsOf(all, in) {
			if all.snippets[scope{namespace: in.Namespace, host: host}] == in {
				t.addLocations(all, in, host)
			}
			if in.passthrough {
				t.addPassthrough(all, in, host)
			}
		}
	}
}

func (all *servers) claimsOf(server scope) []*claim {
	if all.byServer == nil {
		all.byServer = map[scope][]*claim{}
		for _, c := range all.claims {
			at := serverOf(c.host, c.owner.Namespace)
			all.byServer[at] = append(all.byServer[at], c)
		}
	}
	return all.byServer[server]
}

// winner returns the claim that serves a path, or nil if there is none, or ingress-nginx may choose another.
// Unless namespace is empty, only its claims count.
func (all *servers) winner(server scope, path, namespace string) *claim {
	best, known := all.winners[question{server, path, namespace}]
	if known {
		return best
	}
	for _, c := range all.claimsOf(server) {
		if (namespace == "" || c.owner.Namespace == namespace) && c.takes(path) && (best == nil || c.match().Priority > best.match().Priority) {
			best = c
		}
	}
	if best != nil && slices.ContainsFunc(all.claimsOf(server), func(c *claim) bool { return c.mayTakeInNginx(path, best) }) {
		best = nil
	}
	all.winners[question{server, path, namespace}] = best
	return best
}

// match is newRoute, made once.
func (c *claim) match() *route {
	if c.matched == nil {
		r, err := c.newRoute()
		r.fail(err)
		c.matched = &r
		if r.PathRegex != "" {
			c.pattern, err = compilePattern(r.PathRegex)
			r.fail(err)
		}
	}
	return c.matched
}

func (c *claim) takes(path string) bool {
	if r := c.match(); r.Exact {
		return path == r.Path
	}
	return within(path, c.match().Path) && (c.pattern == nil || c.pattern.MatchString(path))
}

// isPattern reports whether c makes ingress-nginx read each path of its host as a pattern.
func (c *claim) isPattern() bool { return c.owner.useRegex || c.owner.rewriteTarget != "" }

// mayTakeInNginx reports whether c, read as the start of a text or as a pattern, may take a path from best, as it does not in gw.
func (c *claim) mayTakeInNginx(path string, best *claim) bool {
	if c.kind != networkingv1.PathTypeImplementationSpecific || best.match().Exact || len(c.path) <= len(best.path) || c.match().PathRegex != "" {
		return false
	}
	start := c.path
	if patternSyntax.MatchString(start) {
		start = plainPrefix(start)
	}
	return c.owner.Namespace == best.owner.Namespace && strings.HasPrefix(path, start) && !c.takes(path)
}

// isRoot reports whether c is there for all paths of its host.
func (c *claim) isRoot() bool { return c.kind != networkingv1.PathTypeExact && c.takes("/") }

// rewrite returns what the backend gets for a path that c takes, which may have a query.
func (c *claim) rewrite(target string) (string, error) {
	path, _, _ := strings.Cut(target, "?")
	sent := cmp.Or(c.match().RewritePath, path)
	if c.pattern != nil {
		for number, text := range c.pattern.FindStringSubmatch(path) {
			group := "{" + groupName(number) + "}"
			if strings.Count(sent, group)*len(text) > maxRewrittenBytes {
				return "/", errors.New("rewrite-target makes its path too long")
			}
			sent = strings.ReplaceAll(sent, group, text)
		}
	}
	return sent + target[len(path):], nil
}
