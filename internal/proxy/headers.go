package proxy

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	urls "github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/template"
)

var (
	varyAny      = wire.NewField("Vary", "*")
	cacheControl = wire.NewField("Cache-Control", "")

	// ownCacheDirectives are those of Cache-Control that speak to the client's own cache.
	ownCacheDirectives = []string{"max-age", "no-cache", "no-store", "no-transform", "must-revalidate", "immutable", "stale-while-revalidate", "stale-if-error"}
)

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

func newRequestRules(r *route) requestRules {
	return requestRules{
		headerRules: newHeaderRules(r.cfg.RequestHeaders, r.cfg.PathRegex), target: newTargetRules(&r.cfg), viaMark: viaMark(r.identity),
	}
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
	if len(x.route.chain.Editors) > 0 || len(x.inheritedSteps()) > 0 {
		x.applyEditors(resp)
	}
	cookies := x.filters.cookies()
	resp.Fields = append(resp.Fields, cookies...)
	edits := &rules.headerRules
	if rules.withoutLifetimes != nil && !lasts(resp.Status, &x.route.cfg) {
		edits = rules.withoutLifetimes
	}
	resp.Fields = x.addHeaders(edits.strip(resp.Fields), edits)
	if len(cookies) > 0 {
		resp.Fields = x.makePrivate(resp.Fields)
	}
	if x.vary != nil {
		resp.Fields = append(resp.Fields, x.routingVary())
		uncacheable = uncacheable || variesByPeer(resp.Fields[len(resp.Fields)-1:])
	}
	if uncacheable {
		resp.Fields = append(resp.Fields.Without(wire.Vary), varyAny)
	}
}

// makePrivate keeps a response out of shared caches, which may store it with its
// Set-Cookie (RFC 9111, section 7.3). The client's own cache keeps it as long as before.
func (x *exchange) makePrivate(fields wire.Fields) wire.Fields {
	start := len(x.text)
	x.text = append(x.text, "private"...)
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
				x.text = append(append(x.text, ", "...), directive...)
			}
		}
	}
	// A CDN goes by a header of its own first (RFC 9213).
	fields = slices.DeleteFunc(fields, func(f wire.Field) bool {
		ending := f.Name[max(0, len(f.Name)-len(cacheControl.Name)):]
		return wire.EqualFold(ending, cacheControl.Name) || wire.EqualFold(f.Name, "surrogate-control") || wire.EqualFold(f.Name, "x-accel-expires")
	})
	return append(fields, cacheControl.With(x.since(start)))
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
