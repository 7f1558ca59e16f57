package rewrite

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/template"
)

// Rules are how one route edits its requests and responses. Those for a request cover each spelling
// that an endpoint may read as the same name, since a client could otherwise supply its own value.
type Rules struct {
	// Withheld names the client's fields that filters consume, or supply themselves.
	Withheld [][]byte
	// Identities names those of them that say who the client is.
	Identities []string
	Host       []byte // rewrite_host
	// ViaMark stands for the route in Via, without naming it.
	ViaMark []byte
	// RestoresTags is set on all routes if one compresses: a client may read by one and write by another.
	RestoresTags bool

	cfg      *config.Route
	viaName  []byte
	headers  headerRules
	target   targetRules
	response responseRules
	shares   []*ShareRules
}

// New returns the rules of a route in cfg. identity is what the route is known by, and viaName the gateway.
func New(cfg *config.Config, route *config.Route, parts *lifecycle.Set, identity string, viaName []byte) *Rules {
	rw := &Rules{
		cfg: route, Host: []byte(route.RewriteHost), viaName: viaName, ViaMark: fmt.Appendf(nil, ".%08x", uint32(xxhash.Sum64String(identity))),
		headers: newHeaderRules(route.RequestHeaders, route.PathRegex), target: newTargetRules(route), response: newResponseRules(route),
	}
	rw.shares = newShareRules(rw)
	rw.response.urls = poolURLs(cfg, route, parts)
	return rw
}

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
	rules.literals = SortedFields(cfg.Set)
	for _, f := range rules.literals {
		rules.remove = append(rules.remove, f.Name)
	}
	rules.literals = append(rules.literals, SortedFields(cfg.Add)...)
	for _, f := range SortedFields(cfg.Template) {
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
func (rw *Rules) addHeaders(x *exchange.Exchange, fields wire.Fields, rules *headerRules) wire.Fields {
	for i := range rules.templates {
		t := &rules.templates[i]
		if value := wire.Trim(x.Since(rw.expand(x, t.value))); len(value) > 0 {
			fields = append(fields, t.field.With(value))
		}
	}
	return append(fields, rules.literals...)
}

// SortedFields makes fields of a map in the config.
func SortedFields(values map[string]string) (fields wire.Fields) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, wire.NewField(name, values[name]))
	}
	return fields
}
