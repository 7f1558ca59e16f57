package rewrite

import (
	"bytes"
	"cmp"
	"errors"
	"net/url"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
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
	rules := targetRules{template: URLTemplate(cfg, cfg.RewritePath)}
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

// RewrittenRoutePath returns a route's own path as its receivers see it. Of a template
// that is the whole segments before the first value, and widened says that there is one.
func RewrittenRoutePath(cfg *config.Route) (path string, widened bool) {
	switch {
	case cfg.StripPrefix:
		return "/", false
	case cfg.RewritePath == "":
		return cmp.Or(cfg.ReplacePrefix, cfg.Path), false
	}
	open := false // the rest of the client's path follows
	for _, part := range URLTemplate(cfg, cfg.RewritePath) {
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

// ExpandTarget fills in rewrite_path. The client's parameters follow the template's own, but none of the same name.
// filtered says that the filters have run, and so have supplied what they will.
func (rw *Rules) ExpandTarget(x *exchange.Exchange, filtered bool) exchange.Outcome {
	if rw.target.template == nil || x.Target != nil || x.Req.Target[0] != '/' {
		return exchange.Undecided
	}
	rules, query := &rw.target, query(x)
	if len(rules.parameters) > 0 && len(query) > 0 {
		start := len(x.Text)
		x.Text = router.AppendQueryWithout(x.Text, query, rules.parameters)
		query = x.Since(start)
	}
	x.KeptQuery, x.HasKeptQuery = query, true
	start := rw.ExpandURL(x, rules.template)
	x.HasKeptQuery = false
	path, _, hasQuery := bytes.Cut(x.Since(start), []byte("?"))
	switch {
	case !hasQuery:
		x.Text = append(x.Text, x.Req.Target[len(x.Path):]...)
	case len(query) > 0:
		x.Text = append(append(x.Text, '&'), query...)
	}
	x.Target = x.Since(start)
	if router.MayClimb(path) {
		return x.Refuse(exchange.Malformed, errClimbs)
	}
	for i := range rules.template {
		if part := &rules.template[i]; part.Kind == template.Header && part.Place == template.InPath && filtered && rw.lacksSegment(x, part) {
			return x.Refuse(exchange.Forbidden, errNoIdentity)
		}
	}
	return exchange.Undecided
}

// lacksSegment reports whether a header that says who the client is would vanish from a
// path, as an empty segment or "." does. The client's own path would then take its place.
func (rw *Rules) lacksSegment(x *exchange.Exchange, part *template.Part) bool {
	fields := x.Supplied()
	if wire.KindOf(part.Text) == wire.ClientCert {
		fields = x.Req.Fields
	} else if !rw.withholds(x, part.Text) {
		return false
	}
	value, _ := fields.Named(part.Text)
	if end := bytes.IndexAny(value, `/\;?#%`); end >= 0 {
		value = value[:end]
	}
	return len(value) == 0 || string(value) == "."
}

// ExpandURL appends a URL to x.Text, and returns where it starts. An empty query is left out.
func (rw *Rules) ExpandURL(x *exchange.Exchange, t template.Template) (start int) {
	start = rw.expand(x, t)
	if text := x.Since(start); bytes.IndexByte(text, '?') == len(text)-1 {
		x.Text = x.Text[:len(x.Text)-1]
	}
	return start
}

// RewrittenTarget returns the target that the route's receivers get.
func (rw *Rules) RewrittenTarget(x *exchange.Exchange) []byte {
	replacement := rw.target.replacement
	switch {
	case x.Target != nil:
		return x.Target
	case replacement == nil || x.Req.Target[0] != '/':
		return x.Req.Target
	case len(replacement) == len("/") && bytes.HasPrefix(x.Found.Rest, replacement):
		return x.Found.Rest
	}
	start := len(x.Text)
	x.Text = AppendUnder(x.Text, replacement, x.Found.Rest)
	return x.Since(start)
}

// SentPath returns the path of the rewritten target.
func (rw *Rules) SentPath(x *exchange.Exchange) []byte {
	path, _, _ := bytes.Cut(rw.RewrittenTarget(x), []byte("?"))
	return path
}

// IndexPath returns the rewritten path of the index.html of the folder that the request names.
func (rw *Rules) IndexPath(x *exchange.Exchange) []byte {
	path := bytes.TrimSuffix(rw.SentPath(x), []byte("/"))
	start := len(x.Text)
	x.Text = append(append(x.Text, path...), "/index.html"...)
	return x.Since(start)
}

// AppendUnder appends a prefix, and then the rest of a target, with no double slash between them.
func AppendUnder[T string | []byte](dst []byte, prefix T, rest []byte) []byte {
	if len(prefix) > 0 && prefix[len(prefix)-1] == '/' {
		rest = bytes.TrimPrefix(rest, []byte("/"))
	}
	return append(append(dst, prefix...), rest...)
}

// addPrefix tells the endpoint what was taken off the path: by a trusted proxy, and then by gw.
func (rw *Rules) addPrefix(x *exchange.Exchange, fields wire.Fields) wire.Fields {
	prefix := rw.target.prefix
	if outer, has := fields.Named(forwardedPrefix.Name); has {
		start := len(x.Text)
		x.Text = append(append(x.Text, bytes.TrimRight(outer, "/")...), prefix...)
		fields, prefix = fields.WithoutName(forwardedPrefix.Name), x.Since(start)
	}
	return append(fields, forwardedPrefix.With(prefix))
}
