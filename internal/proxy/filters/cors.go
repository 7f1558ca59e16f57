package filters

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/proto/wire"
)

const requestMethod = "Access-Control-Request-Method"

var (
	allowOrigin      = wire.NewField("Access-Control-Allow-Origin", "*")
	allowCredentials = wire.NewField("Access-Control-Allow-Credentials", "true")
	allowMethods     = wire.NewField("Access-Control-Allow-Methods", "")
	allowHeaders     = wire.NewField("Access-Control-Allow-Headers", "")
	exposeHeaders    = wire.NewField("Access-Control-Expose-Headers", "")
	varyOrigin       = wire.NewField("Vary", "Origin")
	varyPreflight    = wire.NewField("Vary", "Origin, Access-Control-Request-Method, Access-Control-Request-Headers")
)

// cors is a route's policy for pages of other sites, as the Fetch standard
// defines it. It is immutable. The fields that it adds borrow from the request.
type cors struct {
	anyOrigin, credentials bool
	origins                map[string]bool
	wildcards              []wildcardOrigin
	// methods and headers are nil when any is allowed.
	methods, headers, expose []byte
	exposeWithRetry          []byte
	maxAge                   wire.Field
}

func newCORS(env *Env) (filter.Filter, error) {
	if env.Route.CORS == nil {
		return nil, nil
	}
	return corsOf(*env.Route.CORS), nil
}

func (*cors) Traits() filter.Traits { return filter.Traits{} }

func (c *cors) Request(r *filter.Request) filter.Verdict {
	if !isPreflight(r) {
		return filter.Admit()
	}
	r.Reply = filter.Header(c.preflight(r, wire.Fields(r.Reply)))
	return filter.Answer(http.StatusNoContent, nil)
}

func (c *cors) Response(r *filter.Request, resp *filter.Response) {
	if resp.Local && resp.Status == http.StatusNoContent && isPreflight(r) {
		return
	}
	origin, _ := wire.Fields(r.Header).Get(wire.Origin)
	fields := c.decorate(origin, wire.Fields(resp.Header))
	if resp.Local && fields.Has(wire.RetryAfter) {
		fields = c.exposeRetryAfter(origin, fields)
	}
	resp.Header = filter.Header(fields)
}

func isPreflight(r *filter.Request) bool {
	return string(r.Method) == http.MethodOptions && wire.Fields(r.Header).Has(wire.Origin) && len(r.Header.Get(requestMethod)) > 0
}

func corsOf(cfg config.CORS) *cors {
	c := &cors{
		anyOrigin:   slices.Contains(cfg.Origins, "*"),
		credentials: cfg.Credentials,
		origins:     map[string]bool{},
		maxAge:      wire.NewField("Access-Control-Max-Age", strconv.FormatInt(int64(cfg.MaxAge/time.Second), 10)),
		expose:      []byte(strings.Join(cfg.Expose, ", ")),
	}
	c.exposeWithRetry = []byte(strings.Join(append(slices.Clone(cfg.Expose), "Retry-After"), ", "))
	for _, origin := range cfg.Origins {
		if scheme, rest, isWildcard := strings.Cut(asBrowsersSend(origin), "://*"); isWildcard {
			c.wildcards = append(c.wildcards, wildcardOrigin{[]byte(scheme + "://"), []byte(rest)})
		} else {
			c.origins[asBrowsersSend(origin)] = true
		}
	}
	if len(cfg.Methods) > 0 && !slices.Contains(cfg.Methods, "*") {
		c.methods = []byte(strings.ToUpper(strings.Join(cfg.Methods, ", ")))
	}
	if len(cfg.Headers) > 0 && !slices.Contains(cfg.Headers, "*") {
		c.headers = []byte(strings.Join(cfg.Headers, ", "))
	}
	return c
}

// asBrowsersSend serialises an origin (RFC 6454, section 6.2).
func asBrowsersSend(origin string) string {
	origin = strings.TrimSuffix(strings.ToLower(origin), "/")
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	if strings.HasPrefix(origin, "http://") {
		return strings.TrimSuffix(origin, ":80")
	}
	return origin
}

// preflight appends the fields of the response to a preflight. The response grants
// what the policy does, and nothing to a site that is not allowed; the browser
// compares.
func (c *cors) preflight(r *filter.Request, dst wire.Fields) wire.Fields {
	origin, _ := wire.Fields(r.Header).Get(wire.Origin)
	method := r.Header.Get(requestMethod)
	dst, granted := c.grant(origin, append(dst, varyPreflight))
	if !granted {
		return dst
	}
	// Echoing allows any method or header. "*" does not: it fails with
	// credentials, and never covers Authorization.
	if c.methods != nil {
		method = c.methods
	}
	dst = append(dst, allowMethods.With(method), c.maxAge)
	if len(c.expose) > 0 {
		dst = append(dst, exposeHeaders.With(c.expose)) // browsers do not read it here, but Gateway API asks for it
	}
	if c.headers != nil {
		return append(dst, allowHeaders.With(c.headers))
	}
	for i := range r.Header {
		if f := &r.Header[i]; wire.EqualFold(f.Name, "access-control-request-headers") && len(f.Value) > 0 {
			dst = append(dst, allowHeaders.With(f.Value))
		}
	}
	return dst
}

// decorate replaces a response's own Access-Control-* fields, in place, with
// what the policy grants to origin: the request's Origin, or nil. It is not for
// the response to a preflight.
func (c *cors) decorate(origin []byte, fields wire.Fields) wire.Fields {
	fields = slices.DeleteFunc(fields, func(f wire.Field) bool { return wire.HasPrefixFold(f.Name, "access-control-") })
	// Even with no Origin: a cache must not give this response to a page that sends one.
	if !c.anyOrigin && !variesByOrigin(fields) {
		fields = append(fields, varyOrigin)
	}
	fields, granted := c.grant(origin, fields)
	if granted && len(c.expose) > 0 {
		fields = append(fields, exposeHeaders.With(c.expose))
	}
	return fields
}

// exposeRetryAfter adds Retry-After, in place, to what origin may read of a
// decorated response. Browsers hide it from scripts otherwise.
func (c *cors) exposeRetryAfter(origin []byte, fields wire.Fields) wire.Fields {
	if !c.anyOrigin && !c.lists(origin) {
		return fields
	}
	return append(fields.WithoutName(exposeHeaders.Name), exposeHeaders.With(c.exposeWithRetry))
}

func (c *cors) grant(origin []byte, dst wire.Fields) (fields wire.Fields, granted bool) {
	if c.anyOrigin {
		return append(dst, allowOrigin), true
	}
	if !c.lists(origin) {
		return dst, false
	}
	dst = append(dst, allowOrigin.With(origin))
	if c.credentials {
		dst = append(dst, allowCredentials)
	}
	return dst, true
}

func (c *cors) lists(origin []byte) bool {
	return c.origins[string(origin)] || slices.ContainsFunc(c.wildcards, func(w wildcardOrigin) bool { return w.matches(origin) })
}

// wildcardOrigin is what stands before and after the * of an origin.
type wildcardOrigin struct{ before, after []byte }

// matches lets the * stand for any labels. One that ends the origin covers a port too.
func (w wildcardOrigin) matches(origin []byte) bool {
	middle, begins := bytes.CutPrefix(origin, w.before)
	middle, ends := bytes.CutSuffix(middle, w.after)
	return begins && ends && len(middle) > 0 && wire.PlainHost(middle) && (len(w.after) == 0 || bytes.IndexByte(middle, ':') < 0)
}

func variesByOrigin(fields wire.Fields) bool {
	for i := range fields {
		if !wire.EqualFold(fields[i].Name, "vary") {
			continue
		}
		for rest := fields[i].Value; len(rest) > 0; {
			var item []byte
			if item, rest = wire.CutItem(rest); wire.EqualFold(item, "origin") || string(item) == "*" {
				return true
			}
		}
	}
	return false
}
