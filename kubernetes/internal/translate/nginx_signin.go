package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
)

// ownHost stands for $host while an auth-url is parsed.
const ownHost = "own-host.invalid"

var (
	hostVariable = regexp.MustCompile(`^` + anyHostVariable + `$`)
	// ownOrigin matches the start of a URL on the request's own host.
	ownOrigin = regexp.MustCompile(`^(?:https?|\$\{?(?:pass_access_)?scheme\}?)://` + anyHostVariable + `(?::80|:443)?/`)
)

const anyHostVariable = `\$\{?(?:host|http_host|best_http_host|server_name)\}?`

// readSignIn reads auth-url and what refines it. If gw serves the URL itself, routeQuestion finds the pool for each path.
func (t *translator) readSignIn(in *ingress, address string, a *annotations) (*config.ForwardAuth, error) {
	auth := &config.ForwardAuth{CopyHeaders: splitList(a.text("auth-response-headers")), Headers: readQuestionHeaders(a)}
	// It goes to the client in any case, and means nothing in a request.
	auth.CopyHeaders = slices.DeleteFunc(auth.CopyHeaders, func(name string) bool { return strings.EqualFold(name, "Set-Cookie") })
	if s := readSnippet(a, "auth-snippet", (*snippet).takeInAuth); s != nil {
		in.template.failGuard(s.fault)
		editQuestion(auth, s.edits)
	}
	address, err := withoutVariables(ownOrigin.ReplaceAllLiteralString(address, "https://"+ownHost+"/"))
	if err != nil {
		return nil, errors.New("its only variable can be $host, as the whole host")
	}
	u, ok := netaddr.ParseHTTPURL(address)
	if !ok || u.User != nil {
		return nil, errors.New("is not an http or https URL without a password")
	}
	auth.Path = u.RequestURI()
	host := strings.ToLower(u.Host)
	if host == ownHost || slices.ContainsFunc(in.Spec.Rules, func(rule networkingv1.IngressRule) bool { return rule.Host == host }) {
		in.questionHost = host
		return auth, nil
	}
	auth.Host = cmp.Or(auth.Host, u.Hostname())
	auth.Pool, err = t.poolOfURL(in.template.from, u, t.authPool, t.settings.PrivateAuthHosts)
	return auth, err
}

// readQuestionHeaders returns those that ingress-nginx sends to the service.
func readQuestionHeaders(a *annotations) map[string]string {
	headers := map[string]string{
		"X-Original-URL": "{scheme}://{header.Host}{path_and_query}", "X-Original-Method": "{method}", "X-Real-IP": "{client_ip}",
		"X-Sent-From": "nginx-ingress-controller", "X-Auth-Request-Redirect": read(a, "auth-request-redirect", "{path_and_query}", headerTemplate),
	}
	if strings.EqualFold(a.unread["auth-method"], "GET") {
		a.text("auth-method")
		headers["X-Original-URI"], headers["X-Scheme"] = "{path_and_query}", "{scheme}"
	}
	return headers
}

func editQuestion(auth *config.ForwardAuth, edits []headerEdit) {
	for _, edit := range edits {
		if strings.EqualFold(edit.name, "Host") {
			auth.Host = edit.template
			continue
		}
		takeHeader(auth.Headers, edit.name)
		auth.Headers[edit.name] = edit.template
	}
}

// editBeforeSignIn keeps from the service what a snippet takes out of the client's request. The question's own headers come last.
func (r *route) editBeforeSignIn(edits []headerEdit) {
	edits = slices.DeleteFunc(slices.Clone(edits), func(e headerEdit) bool { return !e.beforeSignIn || strings.EqualFold(e.name, "Host") })
	if r.ForwardAuth == nil || len(edits) == 0 {
		return
	}
	auth, own := *r.ForwardAuth, r.ForwardAuth.Headers
	auth.Headers = map[string]string{}
	editQuestion(&auth, edits)
	for name := range own {
		takeHeader(auth.Headers, name)
	}
	maps.Copy(auth.Headers, own)
	r.ForwardAuth = &auth
}

// readSignInURL reads auth-signin. Like ingress-nginx, it adds the request's URL unless the parameter for that is there.
func readSignInURL(a *annotations) string {
	parameter := cmp.Or(a.text("auth-signin-redirect-param"), "rd")
	return read(a, "auth-signin", "", func(text string) (string, error) {
		_, query, hasQuery := strings.Cut(text, "?")
		given, _ := url.ParseQuery(query) // it keeps the parameters that it can read
		back := parameter + "=$scheme://$http_host$escaped_request_uri"
		switch {
		case !hasQuery:
			text += "?" + back
		case given.Get(parameter) == "":
			text += "&" + back
		}
		return urlTemplate(text)
	})
}

// routeQuestion sends r's questions to the Service that has the auth-url's path, with no request through gw itself.
func (t *translator) routeQuestion(all *servers, c *claim, r *route) error {
	auth, host, namespace := *r.ForwardAuth, c.owner.questionHost, c.owner.Namespace
	if host == ownHost {
		host = c.host
	}
	sentHost := host // a client's own spelling could lead to another site of the Service
	if !isExact(host) {
		sentHost = "{host}"
	}
	path, _, _ := strings.Cut(auth.Path, "?")
	server := serverOf(host, namespace)
	// Another namespace on a shared host cannot take the questions from a path that this one has for them.
	to := all.winner(server, path, namespace)
	if to == nil || to.isRoot() {
		to = all.winner(server, path, "")
	}
	if to == nil || all.snippetOf(host, namespace).diverts(path, to) || all.snippetOf(host, to.owner.Namespace).diverts(path, to) {
		return fmt.Errorf("no Ingress sends %s%s to a Service", host, path)
	}
	target := to.owner.template
	target.editHeaders(to.owner.edits)
	if to.owner.Namespace == namespace {
		target.Allow, target.Deny = nil, nil // they are for clients
	}
	switch {
	case target.guarded():
		return fmt.Errorf("%s%s falls to %s, which has a guard itself; give that path an Ingress with none", host, path, target.from)
	case target.Redirect != nil, target.Signal != nil, target.Respond != nil, target.rewritesByKey(), to.backend.Service == nil, to.match().fault != nil:
		return fmt.Errorf("%s%s falls to %s, which does not proxy it to a Service, or rewrites it by a route key", host, path, target.from)
	}
	service := Name{Namespace: to.owner.Namespace, Name: to.backend.Service.Name}
	options := &poolOptions{scheme: to.owner.pool.scheme, byClusterIP: to.owner.pool.byClusterIP}
	// The question meets no guard, so another namespace must consent unless any client could ask the same.
	from := r.from
	if service.Namespace != namespace && auth.Host == "" && t.mayUse(host, namespace, nil) == nil && all.isOpen(to) {
		from = from.permittedTo(service)
	}
	backend, err := t.authPool(from, service, to.backend.Service.Port, options)
	sent, rewriteErr := to.rewrite(auth.Path)
	auth.Pool, auth.Host, auth.Path = backend.Pool, cmp.Or(auth.Host, target.RewriteHost, sentHost), sent
	r.ForwardAuth = &auth
	return cmp.Or(err, rewriteErr)
}

// isOpen reports whether no path of c's host has a guard for c's Service.
func (all *servers) isOpen(c *claim) bool {
	if _, known := all.open[c]; !known {
		guardsService := func(other *claim) bool {
			service := other.backend.Service
			return other.owner.Namespace == c.owner.Namespace && service != nil && service.Name == c.backend.Service.Name && other.owner.template.guarded()
		}
		all.open[c] = !all.guardsHost(c.host, c.owner.Namespace) && !slices.ContainsFunc(all.claimsOf(serverOf(c.host, c.owner.Namespace)), guardsService)
	}
	return all.open[c]
}
