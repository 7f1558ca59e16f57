package proxy

import (
	"maps"
	"slices"

	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
)

// pathOverrides name a path that IIS, Symfony and others route by, in place of the request's own.
var pathOverrides = []string{"X-Original-URL", "X-Rewrite-URL"}

// withheld is what the other routes of a config decide for one.
type withheld struct {
	headers    []string // of the client's, which its receivers do not get
	identities []string // which say who the client is, so that no filter believes the client's own
}

func (r *route) withhold(w withheld) {
	for _, name := range w.headers {
		r.Rewrite.Withheld = append(r.Rewrite.Withheld, []byte(name))
	}
	r.Rewrite.Identities = w.identities
	r.Chain.Distrust(w.identities)
}

func (r *route) withholds(w withheld) bool {
	isSame := func(a []byte, b string) bool { return string(a) == b }
	return slices.EqualFunc(r.Rewrite.Withheld, w.headers, isSame) && slices.Equal(r.Rewrite.Identities, w.identities)
}

// withheldHeaders names, for each route, the client's headers that its receivers do not get.
// A receiver cannot tell by which route a header came, so one in which a filter says who
// the client is goes to it from no client, on any route. Credentials are the client's own
// to send, and only the filter that replaces them takes them away.
func withheldHeaders(routes []*route, table *router.Table, to *receivers) []withheld {
	supplies, guardedTenants := suppliedIdentities(routes, table), map[string]bool{}
	suppliedTo := map[int][]string{}
	for i, r := range routes {
		if r.Chain.Kinds != 0 || router.Refuses(&r.Config) {
			guardedTenants[r.Config.Tenant] = true
		}
		if len(supplies[i]) == 0 {
			continue
		}
		for _, n := range to.withCopies(r) {
			suppliedTo[n] = union(suppliedTo[n], supplies[i])
		}
	}
	all := make([]withheld, len(routes))
	for i, r := range routes {
		identities := supplies[i]
		if len(suppliedTo) > 0 {
			for _, n := range to.withCopies(r) {
				identities = union(identities, suppliedTo[n])
			}
		}
		headers := union(identities, slices.Concat(r.Chain.Consumes, r.Chain.Supplies))
		if guardedTenants[r.Config.Tenant] {
			headers = union(headers, pathOverrides)
		}
		if auth := r.Config.ForwardAuth; auth != nil {
			identities = union(identities, suppliedTo[to.pool(auth.Pool)])
		}
		all[i] = withheld{headers, identities}
	}
	return all
}

// suppliedIdentities returns, by route, the identity headers of its filters and of those that it may inherit.
func suppliedIdentities(routes []*route, table *router.Table) [][]string {
	own, ofTenant := make([][]string, len(routes)), map[string]map[string]bool{}
	for i, r := range routes {
		if len(r.Chain.Supplies) == 0 {
			continue
		}
		own[i] = union(filters.WithoutCredentials(r.Chain.Supplies), nil)
		for _, name := range own[i] {
			if ofTenant[r.Config.Tenant] == nil {
				ofTenant[r.Config.Tenant] = map[string]bool{}
			}
			ofTenant[r.Config.Tenant][name] = true
		}
	}
	inherited, unexamined := table.Inheritance(func(i int) bool { return len(own[i]) == len(ofTenant[routes[i].Config.Tenant]) })
	for i := range unexamined {
		own[i] = slices.Sorted(maps.Keys(ofTenant[routes[i].Config.Tenant]))
	}
	for i, list := range inherited {
		for _, from := range list {
			for _, step := range routes[from.Route].Chain.Steps {
				if step.Kind&from.Kinds != 0 {
					own[i] = union(own[i], filters.WithoutCredentials(step.Supplies))
				}
			}
		}
	}
	return own
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}
