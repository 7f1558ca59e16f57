package router

import (
	"slices"
	"strings"

	"github.com/gw/gw/config"
)

// Passthrough finds the passthrough route for the name that a TLS client asks for. It is immutable.
// Hosts rank as they do for requests, and of two routes for one host, passthrough wins.
type Passthrough struct {
	// passing has the passthrough rules, and ending those for whose hosts gw ends TLS.
	passing, ending map[string][]*rule // by host, with no star
	guarded         map[string][]*rule // of either kind
	heirs           map[*rule][]guardedRule
}

// guardedRule is a rule, with those of its guards that another inherits.
type guardedRule struct {
	*rule
	kinds Kinds
}

// NewPassthrough takes what New took to build t. It returns nil if no route has passthrough.
func NewPassthrough(t *Table, routes []config.Route, facts []Facts) *Passthrough {
	var passing []*rule
	for i := range routes {
		if routes[i].Passthrough {
			passing = appendRules(passing, i, &routes[i], facts[i])
		}
	}
	if passing == nil {
		return nil
	}
	slices.SortStableFunc(passing, byPrecedence)
	p := &Passthrough{heirs: map[*rule][]guardedRule{}}
	for _, r := range passing {
		addRule(&p.passing, strings.TrimPrefix(r.host, "*"), r)
	}
	for _, r := range t.rules {
		if !r.onlySecures() {
			addRule(&p.ending, strings.TrimPrefix(r.host, "*"), r)
		}
	}
	for _, g := range slices.Concat(passing, t.rules) {
		if g.Kinds != 0 && !g.reserved {
			addRule(&p.guarded, strings.TrimPrefix(g.host, "*"), g)
		}
	}
	for _, r := range passing {
		p.inherit(r)
	}
	return p
}

// onlySecures reports whether r is a redirect to HTTPS, which takes no request that came by it.
func (r *rule) onlySecures() bool {
	return r.selfRedirect != nil && *r.selfRedirect == selfRedirect{scheme: "https"}
}

// inherit notes each guard that any request to the host of r would inherit, since a connection may carry them all.
func (p *Passthrough) inherit(r *rule) {
	for host, more := strings.TrimPrefix(r.host, "*"), true; more; host, more = widerHost(host) {
		for _, g := range p.guarded[host] {
			if kinds := r.inherits(g, false); kinds != 0 && g.tenant == r.tenant && r.mayShareConnections(g) {
				p.heirs[r] = append(p.heirs[r], guardedRule{g, kinds})
			}
		}
	}
}

func (r *rule) mayShareConnections(g *rule) bool {
	isName := r.host != "" && r.host[0] != '*'
	return (r.listeners == nil || g.listeners == nil || overlap(r.listeners, g.listeners)) &&
		(!isName || g.matchHost == nil || g.matchHost([]byte(r.host)))
}

// widerHost leads from a.example.com to .example.com, .com and "".
func widerHost[T string | []byte](host T) (wider T, exists bool) {
	for i := 1; i < len(host); i++ {
		if host[i] == '.' {
			return host[i:], true
		}
	}
	return host[:0], len(host) > 0
}

func (r *rule) takesName(listener string, name []byte) bool {
	return (r.listeners == nil || hasName(r.listeners, listener)) && (r.matchHost == nil || r.matchHost(name))
}

// find takes a name in the form of AppendName. endsTLS says that the listener's other routes can take a TLS client.
func (p *Passthrough) find(listener string, name []byte, endsTLS bool) *rule {
	takes := func(r *rule) bool { return r.takesName(listener, name) }
	for host, more := name, true; more; host, more = widerHost(host) {
		passing := p.passing[string(host)]
		if i := slices.IndexFunc(passing, takes); i >= 0 {
			return passing[i]
		}
		if endsTLS && slices.ContainsFunc(p.ending[string(host)], takes) {
			break
		}
	}
	return nil
}

// Match returns the route of a name in the form of AppendName, which is empty if the client sent none.
// endsTLS says that the listener has tls.
func (p *Passthrough) Match(listener string, name []byte, endsTLS bool) (route int, inherited []Inherited, found bool) {
	r := p.find(listener, name, endsTLS)
	if r == nil {
		return 0, nil, false
	}
	for _, g := range p.heirs[r] {
		if g.takesName(listener, name) {
			inherited = addInherited(inherited, g.route, g.kinds)
		}
	}
	if !endsTLS { // so r also takes the names of better hosts
		for _, g := range p.guardsOfBetterHosts(r, listener, name) {
			if g.kinds&^(Allow|Deny) != 0 {
				return 0, nil, false
			}
			inherited = addInherited(inherited, g.route, g.kinds)
		}
	}
	return r.route, inherited, true
}

// guardsOfBetterHosts returns what r inherits from the routes whose hosts fit a name better than its own.
func (p *Passthrough) guardsOfBetterHosts(r *rule, listener string, name []byte) (all []guardedRule) {
	own := strings.TrimPrefix(r.host, "*")
	for host := name; len(host) > len(own); host, _ = widerHost(host) {
		for _, g := range p.guarded[string(host)] {
			if kinds := r.inherits(g, false); kinds != 0 && g.tenant == r.tenant && g.takesName(listener, name) {
				all = append(all, guardedRule{g, kinds})
			}
		}
	}
	return all
}

// Inheritance returns, by route, all that a passthrough route may inherit.
func (p *Passthrough) Inheritance() map[int][]Inherited {
	all := map[int][]Inherited{}
	for r, guarded := range p.heirs {
		for _, g := range guarded {
			all[r.route] = addInherited(all[r.route], g.route, g.kinds)
		}
	}
	for _, list := range all {
		slices.SortFunc(list, func(a, b Inherited) int { return a.Route - b.Route })
	}
	return all
}

// NeverMatching returns the routes, of either kind, whose every host another passthrough route takes
// on each of their listeners. listeners says of each whether it has tls.
func (p *Passthrough) NeverMatching(listeners map[string]bool) (shadows []Shadow) {
	winners := map[int]int{} // by route; itself, if it matches anywhere
	note := func(r *rule, passes bool) {
		for listener, endsTLS := range listeners {
			if r.listeners != nil && !hasName(r.listeners, listener) {
				continue
			}
			winner := r.route
			if other := p.takerOf(r.host, listener); other != nil && (passes || endsTLS) {
				winner = other.route
			}
			if known, ok := winners[r.route]; !ok || known != r.route && (winner == r.route || winner < known) {
				winners[r.route] = winner
			}
		}
	}
	for _, rules := range p.passing {
		for _, r := range rules {
			note(r, true)
		}
	}
	for _, rules := range p.ending {
		for _, r := range rules {
			note(r, false)
		}
	}
	for route, winner := range winners {
		if winner != route {
			shadows = append(shadows, Shadow{Route: route, Winner: winner})
		}
	}
	slices.SortFunc(shadows, func(a, b Shadow) int { return a.Route - b.Route })
	return shadows
}

// takerOf returns the passthrough rule that takes all the names of a host, or nil.
func (p *Passthrough) takerOf(host, listener string) *rule {
	for _, r := range p.passing[strings.TrimPrefix(host, "*")] {
		if r.matchHost == nil && r.takesName(listener, nil) {
			return r
		}
	}
	return nil
}
