package proxy

import (
	"maps"
	"slices"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/router"
)

// pathOverrides name a path that IIS, Symfony and others route by, in place of the request's own.
var pathOverrides = []string{"X-Original-URL", "X-Rewrite-URL"}

// setWithheld names, for each route, the client's headers that its receivers do not get.
// A receiver cannot tell by which route a header came, so one in which a filter says who
// the client is goes to it from no client, on any route. Credentials are the client's own
// to send, and only the filter that replaces them takes them away.
func setWithheld(routes []*route, table *router.Table, to *receivers) {
	supplies, guardedTenants := suppliedIdentities(routes, table), map[string]bool{}
	suppliedTo := map[int][]string{}
	for i, r := range routes {
		guardedTenants[r.cfg.Tenant] = guardedTenants[r.cfg.Tenant] || r.chain.Kinds != 0 || router.Refuses(&r.cfg)
		for _, n := range to.of(&r.cfg) {
			suppliedTo[n] = union(suppliedTo[n], supplies[i])
		}
	}
	for i, r := range routes {
		identities := supplies[i]
		for _, n := range to.of(&r.cfg) {
			identities = union(identities, suppliedTo[n])
		}
		withheld := union(identities, slices.Concat(r.chain.Consumes, r.chain.Supplies))
		if guardedTenants[r.cfg.Tenant] {
			withheld = union(withheld, pathOverrides)
		}
		for _, name := range withheld {
			r.requestRules.withheld = append(r.requestRules.withheld, []byte(name))
		}
		if auth := r.cfg.ForwardAuth; auth != nil {
			identities = union(identities, suppliedTo[to.pool(auth.Pool)])
		}
		r.requestRules.identities = identities
		r.chain.Distrust(identities)
	}
}

// suppliedIdentities returns, by route, the identity headers of its filters and of those that it may inherit.
func suppliedIdentities(routes []*route, table *router.Table) [][]string {
	own, ofTenant := make([][]string, len(routes)), map[string]map[string]bool{}
	for i, r := range routes {
		own[i] = union(filters.WithoutCredentials(r.chain.Supplies), nil)
		for _, name := range own[i] {
			if ofTenant[r.cfg.Tenant] == nil {
				ofTenant[r.cfg.Tenant] = map[string]bool{}
			}
			ofTenant[r.cfg.Tenant][name] = true
		}
	}
	inherited, unexamined := table.Inheritance(func(i int) bool { return len(own[i]) == len(ofTenant[routes[i].cfg.Tenant]) })
	for i := range unexamined {
		own[i] = slices.Sorted(maps.Keys(ofTenant[routes[i].cfg.Tenant]))
	}
	for i, list := range inherited {
		for _, from := range list {
			for _, step := range routes[from.Route].chain.Steps {
				if step.Kind&from.Kinds != 0 {
					own[i] = union(own[i], filters.WithoutCredentials(step.Supplies))
				}
			}
		}
	}
	return own
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func (h *requestRules) withhold(fields wire.Fields) wire.Fields {
	for _, name := range h.withheld {
		fields = fields.WithoutVariable(name)
	}
	return fields
}

// fieldsFor returns the fields in which to look for a header that tells clients
// apart: the filters' if they supply it, and otherwise the client's.
func (x *exchange) fieldsFor(name []byte) wire.Fields {
	if x.route != nil && filters.HasName(x.route.requestRules.identities, name) {
		return x.filters.forwarded()
	}
	return x.req.Fields
}
