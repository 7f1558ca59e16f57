package translate

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gw/gw/config"
)

// acmeChallenges are asked for before there is a certificate, and with no credentials.
const acmeChallenges = "/.well-known/acme-challenge"

// isChallenge is false for a path that is rewritten, since that could lead anywhere.
func (r *route) isChallenge() bool {
	return within(r.Path, acmeChallenges) && r.RewritePath == "" && !r.rewritesByKey()
}

// newRoute returns the Ingress's route with what the path matches, and how it is rewritten.
func (c *claim) newRoute() (route, error) {
	in, r := c.owner, c.owner.template
	r.Name, r.Listeners, r.Host, r.Path, r.Exact = c.path, bothListeners, c.host, c.path, c.kind == networkingv1.PathTypeExact
	if c.kind == "" {
		r.Name = " default"
		return r, nil
	}
	r.Priority = priority(c.path, r.Exact, 0)
	if r.guarded() {
		r.Priority += rankGuarded
	}
	err := r.matchAndRewrite(in.useRegex, in.rewriteTarget)
	return r, err
}

// routeOf completes a path's route with what its host decides, but for the backend.
func (t *translator) routeOf(all *servers, c *claim, r route) (_ route, wantsTLS bool) {
	in, server := c.owner, all.snippetOf(c.host, c.owner.Namespace)
	edits := in.edits
	if server != nil {
		edits = slices.Concat(server.edits, edits)
	}
	edits = append(t.verifyOffEdits(all, in.Namespace, c.host), edits...)
	r.editHeaders(edits)
	r.editBeforeSignIn(edits)
	if r.isChallenge() {
		r.Basic, r.ForwardAuth = nil, nil
		return r, false
	}
	t.applyHostGuards(all, in, &r)
	if r.ForwardAuth != nil && in.questionHost != "" {
		if err := t.routeQuestion(all, c, &r); err != nil {
			r.failGuard(fmt.Errorf("%sauth-url: %w", nginxPrefix, err))
		}
	}
	wildcard := wildcardOf(c.host)
	hasTLS := all.secure[c.host] || all.secure[wildcard] && t.hosts.reaches(scope{namespace: t.hosts[wildcard].owner, host: wildcard}, []byte(c.host))
	return r, in.forceSSL || in.sslRedirect && hasTLS
}

// addIngressPath adds the routes that one path of an Ingress becomes.
func (t *translator) addIngressPath(all *servers, c *claim) {
	in := c.owner
	r, err := c.newRoute()
	if errors.Is(err, errNoPattern) && !r.guarded() {
		// Closing its plain start, which may be the whole host, would cost other objects their requests.
		t.addEvent(r.from, reasonClosed, "not served: %v", err)
		return
	}
	r.fail(err)
	r, wantsTLS := t.routeOf(all, c, r)
	if in.appRoot != "" && !in.hasRoot[c.host] {
		in.hasRoot[c.host] = true
		t.add(route{from: r.from, Route: config.Route{
			Name: "/ app-root", Listeners: bothListeners, Host: c.host, Path: "/", Exact: true, Priority: priority("/", true, rankAppRoot),
			Redirect: &config.Redirect{To: "{scheme}://{header.Host}" + in.appRoot, Status: http.StatusFound},
		}})
	}
	t.addServed(c, r, wantsTLS)

	// ingress-nginx takes such a path for the start of a text, so its guard on /admin holds for /admin.php.
	isText := c.kind == networkingv1.PathTypeImplementationSpecific || in.useRegex || r.RewritePath != ""
	if isText && r.guarded() && r.Path == c.path && r.PathRegex == "" && !r.Exact && r.Signal == nil && !strings.HasSuffix(c.path, "/") {
		r.Name, r.Path, r.PathRegex = c.path+"*", path.Dir(c.path), "^"+regexp.QuoteMeta(c.path)+"[^/]"
		t.addServed(c, r, wantsTLS)
	}
}

// addServed adds r with its backend, after the routes that outrank it.
func (t *translator) addServed(c *claim, r route, wantsTLS bool) {
	if wantsTLS {
		t.add(route{from: r.from, start: r.start, Route: config.Route{
			Name: r.Name + " to https", Listeners: []string{httpListener}, Host: r.Host, Path: r.Path, Exact: r.Exact,
			PathRegex: r.PathRegex, Priority: r.Priority + rankSecure, Redirect: &config.Redirect{Scheme: "https"},
		}})
	}
	if r.Redirect == nil && r.needsBackend() {
		backend, err := t.ingressPool(c, c.owner.pool)
		r.Pool = backend.Pool
		r.fail(err)
		if c.canary != nil && r.fault == nil {
			t.addCanary(&r, c, backend)
		}
	}
	t.add(r)
}

// hostCookie is the name of an affinity cookie where a browser keeps it.
type hostCookie struct {
	server scope
	name   string
}

func (t *translator) ingressPool(c *claim, options poolOptions) (Backend, error) {
	service := c.backend.Service
	if service == nil {
		return Backend{}, errors.New("a backend must be a Service")
	}
	name := Name{Namespace: c.owner.Namespace, Name: service.Name}
	if options.Affinity != nil && options.Affinity.Cookie != "" {
		// The cookie is for all paths of the host, so a second Service needs another name.
		cookie, user := hostCookie{serverOf(c.host, name.Namespace), options.Affinity.Cookie}, name.String()+service.Port.String()
		if t.cookies[cookie] == "" {
			t.cookies[cookie] = user
		}
		if t.cookies[cookie] != user {
			options.Affinity, options.variant = new(*options.Affinity), " own cookie"
			options.Affinity.Cookie = shortName(cookie.name, user)
		}
	}
	return t.servicePool(c.owner.template.from, name, service.Port, &options)
}
