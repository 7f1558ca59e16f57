package proxy

import (
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	urls "github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/template"
)

var varyAny = wire.NewField("Vary", "*")

// headerRules edit the fields of a message.
type headerRules struct {
	remove    [][]byte    // the names that are set or have a template, too
	literals  wire.Fields // those that are set, and those that are added
	templates []headerTemplate
}

type headerTemplate struct {
	field wire.Field
	value template.Template
}

func newHeaderRules(cfg config.HeaderRules, pathRegex string) (rules headerRules) {
	rules.literals = sortedFields(cfg.Set)
	for _, f := range rules.literals {
		rules.remove = append(rules.remove, f.Name)
	}
	rules.literals = append(rules.literals, sortedFields(cfg.Add)...)
	for _, f := range sortedFields(cfg.Template) {
		value, _ := template.Parse(string(f.Value), template.Groups(pathRegex)) // Validate has parsed it
		if wire.EqualFold(f.Name, "set-cookie") {
			value.PlaceInCookie()
		}
		rules.remove, rules.templates = append(rules.remove, f.Name), append(rules.templates, headerTemplate{f, value})
	}
	for _, name := range cfg.Remove {
		rules.remove = append(rules.remove, []byte(name))
	}
	return rules
}

// addHeaders appends what the rules give. A template that comes out empty gives no header.
func (x *exchange) addHeaders(fields wire.Fields, rules *headerRules) wire.Fields {
	for i := range rules.templates {
		t := &rules.templates[i]
		if value := wire.Trim(x.since(x.expand(t.value))); len(value) > 0 {
			fields = append(fields, t.field.With(value))
		}
	}
	return append(fields, rules.literals...)
}

func sortedFields(values map[string]string) (fields wire.Fields) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, wire.NewField(name, values[name]))
	}
	return fields
}

// requestRules edit a request. They cover each spelling that an endpoint may
// read as the same name, since a client could otherwise supply its own value.
type requestRules struct {
	headerRules
	// withheld names the client's fields that filters consume, or supply themselves.
	withheld [][]byte
	// identities names those of them that say who the client is.
	identities []string
	// viaMark stands for the route in Via.
	viaMark []byte
	target  targetRules
}

// setRequestRules gives each route its rules. An endpoint cannot tell by which
// route a header came, so one that a filter supplies is withheld on every route to that pool or handler.
func setRequestRules(routes []*route) {
	suppliedTo := map[receiver][]string{}
	for _, r := range routes {
		for _, to := range receiversOf(&r.cfg) {
			suppliedTo[to] = union(suppliedTo[to], r.chain.Supplies)
		}
	}
	for _, r := range routes {
		supplied := r.chain.Supplies
		for _, to := range receiversOf(&r.cfg) {
			supplied = union(supplied, suppliedTo[to])
		}
		withheld := union(r.chain.Consumes, supplied)
		if auth := r.cfg.ForwardAuth; auth != nil {
			supplied = union(supplied, suppliedTo[receiver{pool: auth.Pool}])
		}
		r.requestRules.identities = filters.WithoutCredentials(supplied)
		r.chain.Distrust(r.requestRules.identities)
		r.requestRules.headerRules = newHeaderRules(r.cfg.RequestHeaders, r.cfg.PathRegex)
		r.requestRules.target = newTargetRules(&r.cfg)
		r.requestRules.viaMark = viaMark(r.identity)
		for _, name := range withheld {
			r.requestRules.withheld = append(r.requestRules.withheld, []byte(name))
		}
	}
}

// receiver is what gets a route's requests. One field is set.
type receiver struct{ pool, handler, module string }

func receiversOf(cfg *config.Route) (receivers []receiver) {
	switch {
	case cfg.Handler != "":
		return []receiver{{handler: cfg.Handler}}
	case cfg.StateFun != nil:
		return []receiver{{module: cfg.StateFun.Module}}
	}
	for _, pool := range poolsOf(cfg) {
		receivers = append(receivers, receiver{pool: pool})
	}
	return receivers
}

// fieldsFor returns the fields in which to look for a header that tells clients
// apart: the filters' if they supply it, and otherwise the client's.
func (x *exchange) fieldsFor(name []byte) wire.Fields {
	if filters.HasName(x.route.requestRules.identities, name) {
		return x.filters.forwarded()
	}
	return x.req.Fields
}

func poolsOf(cfg *config.Route) (pools []string) {
	if cfg.Pool != "" {
		pools = append(pools, cfg.Pool)
	}
	for _, share := range cfg.Split {
		pools = append(pools, share.Pool)
	}
	return pools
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

func (h *requestRules) strip(fields wire.Fields) wire.Fields {
	for _, name := range h.remove {
		fields = fields.WithoutVariable(name)
	}
	return fields
}

// responseRules edit an answer. Vary says for whom a cache may keep it, so a
// route that sets Vary adds to it, and one that removes it removes only the
// endpoint's.
type responseRules struct {
	headerRules
	removesVary  bool
	variesByPeer bool       // by the Vary that it sets
	urls         *urls.Pool // for rewrite_location, or nil
	// withoutLifetimes, unless nil, stands in for headerRules in a response that does not last.
	withoutLifetimes *headerRules
}

func (b *builder) responseRules(route *config.Route) responseRules {
	rules := responseRulesOf(route, route.ResponseHeaders)
	rules.urls = b.poolURLs(route)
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
// into an answer of which the endpoint's own Vary can say nothing.
func templateHeaders(route *config.Route, inResponse []headerTemplate) []string {
	names := urlTemplate(route, route.RewritePath).Headers()
	if route.Redirect != nil {
		names = union(names, urlTemplate(route, route.Redirect.To).Headers())
	}
	for _, t := range inResponse {
		names = union(names, t.value.Headers())
	}
	return slices.DeleteFunc(names, func(name string) bool { return strings.EqualFold(name, "host") })
}

func (h *headerRules) strip(fields wire.Fields) wire.Fields {
	for _, name := range h.remove {
		fields = fields.WithoutName(name)
	}
	return fields
}

// editHead applies the route's filters and rules to a response, whoever gives it.
func (x *exchange) editHead(resp *wire.Response) {
	rules := &x.route.responseRules
	uncacheable := rules.variesByPeer || variesByPeer(resp.Fields)
	if rules.removesVary && !resp.Local {
		resp.Fields = resp.Fields.Without(wire.Vary)
	}
	if rules.urls != nil && !resp.Local {
		x.mapResponse(resp)
	}
	if len(x.route.chain.Editors) > 0 {
		x.applyEditors(resp)
	}
	edits := &rules.headerRules
	if rules.withoutLifetimes != nil && !lasts(resp.Status, &x.route.cfg) {
		edits = rules.withoutLifetimes
	}
	resp.Fields = x.addHeaders(edits.strip(resp.Fields), edits)
	if x.vary != nil {
		resp.Fields = append(resp.Fields, x.routingVary())
		uncacheable = uncacheable || variesByPeer(resp.Fields[len(resp.Fields)-1:])
	}
	if uncacheable {
		resp.Fields = append(resp.Fields.Without(wire.Vary), varyAny)
	}
}

// routingVary names the headers by which the route was chosen.
func (x *exchange) routingVary() wire.Field { return varyAny.With(x.vary) }

// variesByPeer reports whether Vary names a field in which gw says who the
// client is. A cache in front of gw never sees that field, and would give the
// answer to everyone (RFC 9440, section 2.4).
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
