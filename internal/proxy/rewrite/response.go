package rewrite

import (
	"bytes"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

var (
	varyAny      = wire.NewField("Vary", "*")
	cacheControl = wire.NewField("Cache-Control", "")

	// ownCacheDirectives are those of Cache-Control that speak to the client's own cache.
	ownCacheDirectives = []string{"max-age", "no-cache", "no-store", "no-transform", "must-revalidate", "immutable", "stale-while-revalidate", "stale-if-error"}
)

// responseRules edit a response. Vary says for whom a cache may keep it, so a
// route that sets Vary adds to it, and one that removes it removes only the
// endpoint's.
type responseRules struct {
	headerRules
	removesVary  bool
	variesByPeer bool  // by the Vary that it sets
	urls         *Pool // for rewrite_location, or nil
	// withoutLifetimes, unless nil, stands in for headerRules in a response that does not last.
	withoutLifetimes *headerRules
}

func newResponseRules(route *config.Route) responseRules {
	rules := responseRulesOf(route, route.ResponseHeaders)
	if cfg, differs := withoutLifetimes(route.ResponseHeaders); differs {
		rules.withoutLifetimes = new(responseRulesOf(route, cfg).headerRules)
	}
	return rules
}

func responseRulesOf(route *config.Route, cfg config.HeaderRules) responseRules {
	isVary := func(name string) bool { return wire.KindOf([]byte(name)) == wire.Vary }
	rules := responseRules{headerRules: newHeaderRules(cfg, route.PathRegex), removesVary: slices.ContainsFunc(cfg.Remove, isVary)}
	rules.remove = slices.DeleteFunc(rules.remove, func(name []byte) bool { return isVary(string(name)) })
	if names := templateHeaders(route, rules.templates); len(names) > 0 {
		rules.literals = append(rules.literals, varyAny.With([]byte(strings.Join(names, ", "))))
	}
	rules.variesByPeer = variesByPeer(rules.literals)
	return rules
}

// templateHeaders names the request's headers that a route's templates turn
// into a response of which the endpoint's own Vary can say nothing.
func templateHeaders(route *config.Route, inResponse []headerTemplate) []string {
	names := URLTemplate(route, route.RewritePath).Headers()
	if route.Redirect != nil {
		names = append(names, URLTemplate(route, route.Redirect.To).Headers()...)
	}
	for _, t := range inResponse {
		names = append(names, t.value.Headers()...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return strings.EqualFold(name, "host") })
}

func (h *headerRules) strip(fields wire.Fields) wire.Fields {
	for _, name := range h.remove {
		fields = fields.WithoutName(name)
	}
	return fields
}

// StripResponse leaves out of an interim response, or of trailers, the names that the route sets or removes.
func (rw *Rules) StripResponse(fields wire.Fields) wire.Fields {
	for _, share := range rw.shares {
		if share != nil {
			fields = share.response.strip(fields)
		}
	}
	return rw.response.strip(fields)
}

// BeginResponse edits a response before filters do. It reports whether no cache may keep it.
func (rw *Rules) BeginResponse(x *exchange.Exchange, resp *wire.Response) (uncacheable bool) {
	rules := &rw.response
	uncacheable = rules.variesByPeer || variesByPeer(resp.Fields)
	if rules.removesVary && !resp.Local {
		resp.Fields = resp.Fields.Without(wire.Vary)
	}
	if rules.urls != nil && !resp.Local {
		rw.mapResponse(x, resp)
	}
	return uncacheable
}

// EndResponse edits a response after filters have. cookies are those that sign-in services have set.
func (rw *Rules) EndResponse(x *exchange.Exchange, resp *wire.Response, cookies wire.Fields, uncacheable bool) {
	rules := &rw.response
	resp.Fields = append(resp.Fields, cookies...)
	edits := &rules.headerRules
	if rules.withoutLifetimes != nil && !lasts(resp.Status, rw.cfg) {
		edits = rules.withoutLifetimes
	}
	resp.Fields = rw.addHeaders(x, edits.strip(resp.Fields), edits)
	if len(cookies) > 0 {
		resp.Fields = makePrivate(x, resp.Fields)
	}
	if x.Vary != nil {
		resp.Fields = append(resp.Fields, RoutingVary(x))
		uncacheable = uncacheable || variesByPeer(resp.Fields[len(resp.Fields)-1:])
	}
	if uncacheable {
		resp.Fields = append(resp.Fields.Without(wire.Vary), varyAny)
	}
}

// makePrivate keeps a response out of shared caches, which may store it with its
// Set-Cookie (RFC 9111, section 7.3). The client's own cache keeps it as long as before.
func makePrivate(x *exchange.Exchange, fields wire.Fields) wire.Fields {
	start := len(x.Text)
	x.Text = append(x.Text, "private"...)
	for i := range fields {
		for rest := fields[i].Value; len(rest) > 0 && wire.EqualFold(fields[i].Name, cacheControl.Name); {
			var directive []byte
			directive, rest = wire.CutItem(rest)
			name, _, _ := bytes.Cut(directive, []byte("="))
			if slices.ContainsFunc(ownCacheDirectives, func(kept string) bool { return wire.EqualFold(name, kept) }) {
				// A list of header names may have been cut at its comma, and no-cache says more without it.
				if wire.EqualFold(name, "no-cache") {
					directive = name
				}
				x.Text = append(append(x.Text, ", "...), directive...)
			}
		}
	}
	// A CDN goes by a header of its own first (RFC 9213).
	fields = slices.DeleteFunc(fields, func(f wire.Field) bool {
		ending := f.Name[max(0, len(f.Name)-len(cacheControl.Name)):]
		return wire.EqualFold(ending, cacheControl.Name) || wire.EqualFold(f.Name, "surrogate-control") || wire.EqualFold(f.Name, "x-accel-expires")
	})
	return append(fields, cacheControl.With(x.Since(start)))
}

// RoutingVary names the headers by which the route was chosen.
func RoutingVary(x *exchange.Exchange) wire.Field { return varyAny.With(x.Vary) }

// variesByPeer reports whether Vary names a field in which gw says who the
// client is. A cache in front of gw never sees that field, and would give the
// response to everyone (RFC 9440, section 2.4).
func variesByPeer(fields wire.Fields) bool {
	for i := range fields {
		if fields[i].Kind != wire.Vary {
			continue
		}
		for rest := fields[i].Value; len(rest) > 0; {
			var name []byte
			name, rest = wire.CutItem(rest)
			if kind := wire.KindOf(name); kind == wire.ClientCert || kind == wire.ForwardedFor {
				return true
			}
		}
	}
	return false
}
