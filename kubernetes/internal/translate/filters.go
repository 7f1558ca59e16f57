package translate

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

// applyFilters sets what a rule's filters say, and returns the one that redirects, if any.
func (r *route) applyFilters(filters []gatewayv1.HTTPRouteFilter) (redirect *gatewayv1.HTTPRequestRedirectFilter) {
	for _, f := range filters {
		switch {
		case f.RequestHeaderModifier != nil:
			r.RequestHeaders = headerRules(f.RequestHeaderModifier)
		case f.ResponseHeaderModifier != nil:
			r.ResponseHeaders = headerRules(f.ResponseHeaderModifier)
		case f.RequestRedirect != nil:
			redirect = f.RequestRedirect
		case f.URLRewrite != nil:
			r.applyRewrite(f.URLRewrite)
		case f.CORS != nil:
			r.CORS = corsOf(f.CORS)
		case f.RequestMirror != nil: // applyMirrors reads it
		default:
			r.failGuard(fmt.Errorf("gw-ingress has no %s filter, which may guard access", f.Type))
		}
	}
	if redirect != nil {
		r.RequestHeaders, r.Signal = config.HeaderRules{}, nil // nothing is sent on
	}
	return redirect
}

func headerRules(f *gatewayv1.HTTPHeaderFilter) config.HeaderRules {
	byName := func(headers []gatewayv1.HTTPHeader) map[string]string {
		if len(headers) == 0 {
			return nil
		}
		values := map[string]string{}
		for _, header := range headers {
			name := http.CanonicalHeaderKey(string(header.Name))
			values[name] = cmp.Or(values[name], header.Value)
		}
		return values
	}
	return config.HeaderRules{Set: byName(f.Set), Add: byName(f.Add), Remove: f.Remove}
}

// corsOf fills in the lists that are left out: to gw they would allow all, and to Gateway API only what needs no leave.
func corsOf(f *gatewayv1.HTTPCORSFilter) *config.CORS {
	c := &config.CORS{
		Methods: textsOr(f.AllowMethods, "GET", "HEAD", "POST"), Headers: textsOr(f.AllowHeaders, "Accept"), Expose: textsOr(f.ExposeHeaders),
		Credentials: ptr.Deref(f.AllowCredentials, false), MaxAge: min(time.Duration(cmp.Or(f.MaxAge, 5))*time.Second, maxDuration),
	}
	for _, origin := range textsOr(f.AllowOrigins, "https://nobody.invalid") {
		scheme, _, _ := strings.Cut(origin, "://")
		if origin == "*" && c.Credentials {
			c.Origins = append(c.Origins, "https://*", "http://*") // a browser then wants its own origin back
		} else {
			c.Origins = append(c.Origins, strings.TrimSuffix(origin, ":"+defaultPorts[scheme]))
		}
	}
	return c
}

func textsOr[T ~string](list []T, fallback ...string) []string {
	if len(list) == 0 {
		return fallback
	}
	texts := make([]string, len(list))
	for i, item := range list {
		texts[i] = string(item)
	}
	return texts
}

// literal keeps braces in a path from being read as a template.
var literal = strings.NewReplacer("{", "%7B", "}", "%7D").Replace

func (r *route) applyRewrite(f *gatewayv1.HTTPURLRewriteFilter) {
	r.RewriteHost = string(ptr.Deref(f.Hostname, ""))
	switch {
	case f.Path == nil:
	case f.Path.ReplaceFullPath != nil:
		r.RewritePath = cmp.Or(literal(*f.Path.ReplaceFullPath), "/")
	case f.Path.ReplacePrefixMatch != nil:
		r.ReplacePrefix = cmp.Or(trimmed(*f.Path.ReplacePrefixMatch), "/")
	}
}

// redirectFrom redirects a request to its own URL too, as Gateway API says. One that names a scheme
// does not: a route on both listeners, or behind a balancer that ends TLS, would never stop.
func redirectFrom(l *listener, f *gatewayv1.HTTPRequestRedirectFilter) *config.Redirect {
	redirect := newURLFrom(l, f)
	redirect.Always = f.Scheme == nil
	return redirect
}

// newURLFrom gives the new URL the listener's port, unless the filter names a port or a scheme.
func newURLFrom(l *listener, f *gatewayv1.HTTPRequestRedirectFilter) *config.Redirect {
	scheme := ptr.Deref(f.Scheme, strings.ToLower(string(l.Protocol)))
	port := strconv.Itoa(int(ptr.Deref(f.Port, l.Port)))
	if f.Port == nil && f.Scheme != nil {
		port = defaultPorts[scheme]
	}
	const ownHost = "{host}"
	host := string(ptr.Deref(f.Hostname, ownHost))
	if port != defaultPorts[scheme] {
		host += ":" + port
	}
	path, status := ptr.Deref(f.Path, gatewayv1.HTTPPathModifier{}), ptr.Deref(f.StatusCode, http.StatusFound)
	switch {
	case path.ReplaceFullPath != nil:
		return &config.Redirect{Status: status, To: scheme + "://" + host + cmp.Or(literal(*path.ReplaceFullPath), "/") + "?{query}"}
	case path.ReplacePrefixMatch == nil:
		return &config.Redirect{Status: status, To: scheme + "://" + host + "{path}?{query}"}
	case f.Hostname == nil && f.Port == nil, host == ownHost:
		host = "" // the request's own
	}
	// gw refuses a host with a template here, which closes the rule: a new prefix and a new port need a hostname.
	return &config.Redirect{Status: status, Scheme: scheme, Host: host, Path: cmp.Or(trimmed(*path.ReplacePrefixMatch), "/")}
}
