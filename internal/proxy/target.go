package proxy

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/template"
)

var (
	forwardedPrefix = wire.NewField("X-Forwarded-Prefix", "")

	errClimbs     = errors.New(`the rewritten path would have a ".." segment`)
	errNoIdentity = errors.New("the client's identity has no value that the route can put in a path")
)

// targetRules say how a route changes the target. At most one of replacement and template is set.
type targetRules struct {
	// replacement takes the place of prefix, which has no final slash.
	prefix, replacement []byte
	sendsPrefix         bool
	template            template.Template
	// parameters are the names in the template's query.
	parameters []string
}

func newTargetRules(cfg *config.Route) targetRules {
	rules := targetRules{template: urlTemplate(cfg, cfg.RewritePath)}
	_, query, _ := strings.Cut(rules.template.Example(), "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, _, hasValue := strings.Cut(pair, "="); hasValue {
			decoded, _ := url.QueryUnescape(name)
			rules.parameters = append(rules.parameters, cmp.Or(decoded, name))
		}
	}
	switch {
	case cfg.StripPrefix:
		rules.replacement = []byte("/")
	case cfg.ReplacePrefix != "":
		rules.replacement = []byte(cfg.ReplacePrefix)
	default:
		return rules
	}
	rules.prefix = []byte(strings.TrimRight(cfg.Path, "/"))
	rules.sendsPrefix = len(rules.prefix) > 0 && (cfg.ReplacePrefix != "" || cfg.RewriteLocation)
	return rules
}

// rewrittenRoutePath returns a route's own path as its receivers see it. Of a template
// that is the whole segments before the first value, and widened says that there is one.
func rewrittenRoutePath(cfg *config.Route) (path string, widened bool) {
	switch {
	case cfg.StripPrefix:
		return "/", false
	case cfg.RewritePath == "":
		return cmp.Or(cfg.ReplacePrefix, cfg.Path), false
	}
	open := false // the rest of the client's path follows
	for _, part := range urlTemplate(cfg, cfg.RewritePath) {
		text, _, _ := strings.Cut(string(part.Text), "?")
		switch {
		case part.Place == template.InQuery:
		case open && (text != "" || part.Kind != template.Literal):
			return path, true
		case part.Kind == template.Literal:
			path += text
		case part.Kind == template.Path:
			path, open = strings.TrimSuffix(path, "/")+cfg.Path, true
		default:
			return path[:strings.LastIndexByte(path, '/')+1], true
		}
	}
	return path, false
}

// expandTarget fills in rewrite_path. The client's parameters follow the template's own, but none of the same name.
func (x *exchange) expandTarget() outcome {
	if x.req.Target[0] != '/' {
		return undecided
	}
	rules, query := &x.route.requestRules.target, x.query()
	if len(rules.parameters) > 0 && len(query) > 0 {
		start := len(x.text)
		x.text = router.AppendQueryWithout(x.text, query, rules.parameters)
		query = x.since(start)
	}
	x.keptQuery, x.hasKeptQuery = query, true
	start := x.expandURL(rules.template)
	x.hasKeptQuery = false
	path, _, hasQuery := bytes.Cut(x.since(start), []byte("?"))
	switch {
	case !hasQuery:
		x.text = append(x.text, x.req.Target[len(x.path):]...)
	case len(query) > 0:
		x.text = append(append(x.text, '&'), query...)
	}
	x.target = x.since(start)
	if router.MayClimb(path) {
		return x.refuse(malformed, errClimbs)
	}
	for i := range rules.template {
		if part := &rules.template[i]; part.Kind == template.Header && part.Place == template.InPath && !x.filters.listsOnly && x.lacksSegment(part) {
			return x.refuse(forbidden, errNoIdentity)
		}
	}
	return undecided
}

// lacksSegment reports whether a header that says who the client is would vanish from a
// path, as an empty segment or "." does. The client's own path would then take its place.
func (x *exchange) lacksSegment(part *template.Part) bool {
	fields := x.filters.forwarded()
	if wire.KindOf(part.Text) == wire.ClientCert {
		fields = x.req.Fields
	} else if !x.withholds(part.Text) {
		return false
	}
	value, _ := fields.Named(part.Text)
	if end := bytes.IndexAny(value, `/\;?#%`); end >= 0 {
		value = value[:end]
	}
	return len(value) == 0 || string(value) == "."
}

// expandURL appends a URL to x.text, and returns where it starts. An empty query is left out.
func (x *exchange) expandURL(t template.Template) (start int) {
	start = x.expand(t)
	if text := x.since(start); bytes.IndexByte(text, '?') == len(text)-1 {
		x.text = x.text[:len(x.text)-1]
	}
	return start
}

func (x *exchange) rewrittenTarget() []byte {
	replacement := x.route.requestRules.target.replacement
	switch {
	case x.target != nil:
		return x.target
	case replacement == nil || x.req.Target[0] != '/':
		return x.req.Target
	case len(replacement) == len("/") && bytes.HasPrefix(x.rest, replacement):
		return x.rest
	}
	start := len(x.text)
	x.text = appendUnder(x.text, replacement, x.rest)
	return x.since(start)
}

// appendUnder appends a prefix, and then the rest of a target, with no double slash between them.
func appendUnder[T string | []byte](dst []byte, prefix T, rest []byte) []byte {
	if len(prefix) > 0 && prefix[len(prefix)-1] == '/' {
		rest = bytes.TrimPrefix(rest, []byte("/"))
	}
	return append(append(dst, prefix...), rest...)
}

// addPrefix tells the endpoint what was taken off the path: by a trusted proxy, and then by gw.
func (x *exchange) addPrefix(fields wire.Fields) wire.Fields {
	prefix := x.route.requestRules.target.prefix
	if outer, has := fields.Named(forwardedPrefix.Name); has {
		start := len(x.text)
		x.text = append(append(x.text, bytes.TrimRight(outer, "/")...), prefix...)
		fields, prefix = fields.WithoutName(forwardedPrefix.Name), x.since(start)
	}
	return append(fields, forwardedPrefix.With(prefix))
}
