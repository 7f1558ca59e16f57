package config

import (
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/regexsize"
	"github.com/gw/gw/internal/template"
)

func (v *validator) routes(routes []Route, records []routeRecord) {
	named := make(map[string]int, len(routes))
	for i := range routes {
		r, record := &routes[i], &records[i]
		if first, ok := named[r.Name]; ok && r.Name != "" {
			v.fail(item("routes", i)+".name", "%q is also the name of routes[%d]", r.Name, first)
		} else {
			named[r.Name] = i
		}
		if record.same && v.regexSteps+record.regexSteps <= regexsize.MaxOfAll {
			v.regexSteps += record.regexSteps
			continue
		}
		steps := v.regexSteps
		v.namedPools = nil
		v.route(item("routes", i), r)
		record.pools, record.regexSteps = v.namedPools, v.regexSteps-steps
	}
}

// route makes the checks that need no other route.
func (v *validator) route(key string, r *Route) {
	before := len(v.faults)
	v.match(key, r)
	if len(v.faults) == before && r.Signal == nil { // a derived name would repeat their faults
		v.name(key+".name", r.Name)
	}
	v.admission(key, r)
	v.rewrites(key, r)
	v.action(key, r)
	v.forwardingKeys(key, r)
}

// pathParameter is a segment that other routers take for a variable. As plain
// text it would match nothing, and the route's guards would guard nothing.
var pathParameter = regexp.MustCompile(`/(\{[^/]*\}|:[A-Za-z_]\w*)(/|$)`)

func (v *validator) match(key string, r *Route) {
	v.hosts(key, r)
	v.pathRegex(key+".path_regex", r.PathRegex)
	v.matchedValues(key, r)
	switch {
	case strings.HasPrefix(r.Path, "^"), strings.HasPrefix(r.Path, "~"):
		v.fail(key+".path", "must start with /; a regular expression goes in path_regex")
	case !v.path(key+".path", r.Path):
	case strings.Contains(r.Path, "*"):
		v.fail(key+".path", "has no wildcards: a path matches everything below it, and a regular expression goes in path_regex")
	case pathParameter.MatchString(r.Path):
		v.fail(key+".path", "has no parameters such as {id} or :id: end it before that segment, since a path matches everything below it")
	}
	v.tokens(key+".methods", "method", r.Methods)
	for i, method := range r.Methods {
		if method == "*" || method == "ANY" || method == "ALL" {
			v.fail(item(key+".methods", i), "%q is not a method; leave methods out to match every one", method)
		}
	}
	v.matchedHeaders(key+".headers", r.Headers)
	for i, name := range r.Listeners {
		v.refer(item(key+".listeners", i), "listener", name, v.listenerNames)
	}
	// An empty list reads as "none" but would work as "all".
	if r.Methods != nil && len(r.Methods) == 0 {
		v.fail(key+".methods", "is empty; leave it out to match every method")
	}
	if r.Listeners != nil && len(r.Listeners) == 0 {
		v.fail(key+".listeners", "is empty; leave it out to match on every listener")
	}
}

func (v *validator) admission(key string, r *Route) {
	if r.Allow != nil && len(r.Allow) == 0 {
		v.fail(key+".allow", "is empty; leave it out to admit every client")
	}
	v.networks(key+".allow", r.Allow)
	v.networks(key+".deny", r.Deny)
	if b := r.Bearer; b != nil && b.File == "" && b.Env == "" {
		v.fail(key+".bearer", "needs file or env")
	}
	if r.ClientCert != nil {
		v.clientCert(key+".client_cert", r.ClientCert)
	}
	v.signIn(key, r)
	if l := r.RateLimit; l != nil {
		if l.Requests == 0 {
			v.fail(key+".rate_limit.requests", "is required, and at least 1")
		}
		if l.Also != nil && l.Also.Requests == 0 {
			v.fail(key+".rate_limit.also.requests", "is required, and at least 1")
		}
		v.clientKey(key+".rate_limit", Key{Header: l.Header})
	}
	if r.CORS != nil {
		v.cors(key+".cors", r.CORS)
	}
}

func (v *validator) cors(key string, c *CORS) {
	if len(c.Origins) == 0 {
		v.fail(key+".origins", `needs at least one, such as https://shop.example.com or "*"`)
	}
	for i, site := range c.Origins {
		at := item(key+".origins", i)
		scheme, host, _ := strings.Cut(site, "://")
		if host == "*" || strings.HasPrefix(host, "*.") || strings.HasPrefix(host, "*:") {
			host = "any" + host[1:]
		}
		switch {
		case site == "*" && c.Credentials:
			v.fail(at, `"*" does not go with credentials: name each site`)
		case site == "*":
		case !wire.ValidName([]byte(scheme)) || host == "" || strings.ContainsAny(host, "/*"):
			v.fail(at, `%q is not "*" or a scheme and host, such as https://shop.example.com`, site)
		case scheme == "https" && strings.HasSuffix(host, ":443"), scheme == "http" && strings.HasSuffix(host, ":80"):
			v.fail(at, "leave out the default port, as browsers do")
		default:
			v.authority(at, host)
		}
	}
	v.tokens(key+".methods", "method", c.Methods)
	v.tokens(key+".headers", "header name", c.Headers)
	v.tokens(key+".expose", "header name", c.Expose)
}

func (v *validator) action(key string, r *Route) {
	actions := r.actions()
	for _, action := range actions {
		v.actionKeys(key, action, r)
	}
	if len(r.Split) == 0 {
		unused(v, key, *r, "without split", "sticky", "failover")
	}
	v.content(key, r)
	v.cache(key, r)
	v.mirrors(key, r)
	switch {
	case len(actions) == 0:
		v.fail(key, "needs one of %s", strings.Join(actionKeyNames(), ", "))
	case len(actions) > 1:
		v.fail(key, "has %s, but takes only one of them", strings.Join(actions, " and "))
	case r.Signal != nil && r.Pool == "" && r.Sink == "":
		v.fail(key+".signal", "goes with pool or sink, not with %s", actions[0])
	}
	if r.Signal != nil {
		v.signal(key, r)
	}
}

// actionKeys checks an action's own keys, and refuses those of the route that it has no use for.
func (v *validator) actionKeys(key, action string, r *Route) {
	switch action {
	case "pool":
		if slices.Contains(v.sinkNames, r.Pool) && !slices.Contains(v.poolNames, r.Pool) {
			v.fail(key+".pool", "%q is a sink; write sink in place of pool", r.Pool)
			return
		}
		v.refer(key+".pool", "pool", r.Pool, v.poolNames)
	case "sink":
		v.sinkRoute(key, r)
	case "split":
		v.split(key, r)
	case "statefun":
		v.stateFun(key+".statefun", r.StateFun)
		unused(v, key, *r, "with statefun, whose module gives the path", "strip_prefix")
	case "files":
		v.files(key+".files", r.Files)
		if !r.forwards() {
			unused(v, key, *r, "with files", "rewrite_host", "request_headers")
		}
	case "redirect":
		v.redirect(key+".redirect", r)
	case "respond":
		v.respond(key+".respond", r.Respond)
	}
	if action == "redirect" || action == "respond" || action == "replies" {
		unused(v, key, *r, "with "+action, "strip_prefix", "rewrite_host", "request_headers")
	}
}

func (v *validator) split(key string, r *Route) {
	plain, total := map[string]bool{}, 0
	for i, share := range r.Split {
		at := item(key+".split", i) + ".pool"
		v.refer(at, "pool", share.Pool, v.poolNames)
		if !share.EditsHeaders() {
			if plain[share.Pool] {
				v.fail(at, "%q is in this split twice", share.Pool)
			}
			plain[share.Pool] = true
		}
		v.headerEdits(item(key+".split", i), share.RequestHeaders, share.ResponseHeaders, template.Groups(r.PathRegex))
		total += *share.Weight
	}
	if total == 0 {
		v.fail(key+".split", "needs a weight above 0")
	}
	if r.Sticky != nil {
		v.clientKey(key+".sticky", *r.Sticky)
	}
}

func (v *validator) stateFun(key string, s *StateFun) {
	v.required(key+".module", s.Module)
	if s.Probe != nil {
		v.probe(key+".probe", *s.Probe)
	}
	v.discovery(key+".discovery", s.Discovery)
}

func (v *validator) redirect(key string, route *Route) {
	r := route.Redirect
	if r.To != "" {
		v.redirectTo(key, route)
	} else if r.Scheme == "" && r.Host == "" && r.Path == "" && !r.Always {
		v.fail(key, "needs scheme, host, path or to, or it would redirect to itself")
	}
	v.authority(key+".host", r.Host)
	if r.Path != "" {
		v.path(key+".path", r.Path)
	}
	if !slices.Contains([]int{301, 302, 303, 307, 308}, r.Status) {
		v.fail(key+".status", "must be 301, 302, 303, 307 or 308")
	}
}

func (v *validator) respond(key string, r *Respond) {
	switch {
	case r.Status < 200 || r.Status > 599:
		v.fail(key+".status", "must be a status from 200 to 599")
	case wire.Bodiless(r.Status) || r.Status == 205:
		unused(v, key, *r, "with a status that has no body", "body")
	}
	v.headerValue(key+".content_type", r.ContentType)
}
