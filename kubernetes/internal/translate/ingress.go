package translate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/utils/ptr"
)

// Ranks of the routes that one path of an Ingress becomes. The lowest is the path's own.
const (
	rankGuarded = iota + 1 // so that no open twin of another kind or namespace takes its place
	rankCanaryCookie
	rankCanaryHeader
	rankAppRoot
	rankSecure
)

var bothListeners = []string{httpListener, httpsListener}

// ingress is an Ingress that gw serves, with its annotations read.
type ingress struct {
	*networkingv1.Ingress
	// template has what all its routes share.
	template route
	pool     poolOptions
	canary   *canary // or nil

	useRegex, sslRedirect, forceSSL bool
	rewriteTarget, appRoot          string
	hasRoot                         map[string]bool // the hosts on which appRoot redirects

	edits []headerEdit
	// questionHost is that of an auth-url that gw serves itself, or ownHost.
	questionHost string

	// These hold for the whole host.
	aliases       []string
	serverSnippet *snippet     // or nil
	clients       *clientCheck // or nil
	passthrough   bool
	verifyOff     bool // auth-tls-verify-client is off
}

// claim is one path of one host, with the Ingress that serves it.
type claim struct {
	host, path string
	kind       networkingv1.PathType // empty for a default backend, which is last among its host's routes
	owner      *ingress
	backend    networkingv1.IngressBackend
	canary     *claim // or nil
	// pattern is compiled when takes first needs it.
	pattern *regexp.Regexp
	matched *route
}

// serverOf returns the place in which paths compete: a host, or a namespace's rules with no host.
func serverOf(host, namespace string) scope {
	if host == "" {
		return scope{namespace: namespace}
	}
	return scope{host: host}
}

func (r *route) server() scope { return serverOf(r.Host, r.from.namespace()) }

func (t *translator) addIngresses(served []*ingress) {
	all := t.readServers(served)
	for _, in := range served {
		t.addIngressTLS(all, in)
	}
	first := len(t.routes)
	all.claims = t.claimPaths(all, served)
	t.confineGuests(all)
	for _, c := range all.claims {
		t.addIngressPath(all, c)
	}
	t.addServerRoutes(all, served)
	t.repeatPatterns(t.routes[first:])
}

// mayServe is mayUse for an Ingress, with an Event in place of the error.
func (t *translator) mayServe(in *ingress, host string) bool {
	err := t.mayUse(host, in.Namespace, nil)
	if err != nil {
		t.addEvent(in.template.from, reasonClosed, "not served: %v", err)
	}
	return err == nil
}

// addIngressTLS offers the certificates, and notes the hosts that ask for TLS.
func (t *translator) addIngressTLS(all *servers, in *ingress) {
	from := in.template.from
	for _, entry := range in.Spec.TLS {
		hosts := slices.Clone(entry.Hosts)
		if len(hosts) == 0 {
			for _, rule := range in.Spec.Rules {
				hosts = append(hosts, rule.Host)
			}
		}
		hosts = slices.DeleteFunc(hosts, func(host string) bool { return !t.mayServe(in, host) })
		var aliases []string
		for _, host := range hosts {
			aliases = append(aliases, all.aliases[scope{namespace: in.Namespace, host: host}]...)
		}
		for _, host := range slices.Concat(hosts, aliases) {
			all.secure[host] = host != ""
		}
		if entry.SecretName == "" {
			continue
		}
		pair, err := t.keyPair(from, Name{Namespace: in.Namespace, Name: entry.SecretName})
		if err != nil {
			t.addEvent(from, reasonIgnored, "the default certificate is served: %v", err)
			continue
		}
		for _, host := range slices.Concat(hosts, aliases) {
			switch {
			case host == "":
				t.report(from, Breaks, CauseSecret, "a rule with no host gets the default certificate; name the hosts under tls")
			case !pair.isFor(host) && !slices.Contains(hosts, host): // an alias may have an entry of its own
			case !pair.isFor(host):
				t.report(from, Breaks, CauseSecret, fmt.Sprintf("the certificate in the Secret %s is not valid for %s", pair.secret, host))
			default:
				t.addOffer(httpsListener, offer{scope{namespace: in.Namespace, host: host}, []keyPair{pair}})
			}
		}
	}
}

// claimPaths gives each path to the oldest Ingress that guards it, or else that names it, and joins canaries to theirs.
func (t *translator) claimPaths(all *servers, served []*ingress) (claims []*claim) {
	type key struct {
		server scope
		path   string
		kind   networkingv1.PathType
	}
	taken := map[key]*claim{}
	for _, canaries := range []bool{false, true} {
		for _, in := range served {
			if (in.canary != nil) != canaries {
				continue
			}
			for _, c := range all.withAliases(in.claims()) {
				k := key{serverOf(c.host, in.Namespace), c.path, c.kind}
				if c.kind != "" && c.kind != networkingv1.PathTypeExact {
					k.path, k.kind = trimmed(c.path), networkingv1.PathTypePrefix
				}
				switch older := taken[k]; {
				case !t.mayServe(in, c.host):
					t.reportBackend(c)
				case canaries:
					t.joinCanary(older, c)
				case older == nil:
					taken[k], claims = c, append(claims, c)
				case in.template.guarded() && !older.owner.template.guarded():
					t.report(older.owner.template.from, Breaks, CauseConflict, fmt.Sprintf("ignored: %s serves %s%s with a guard", in.template.from, c.host, c.path))
					*older = *c
				case older.owner != in:
					t.report(in.template.from, Breaks, CauseConflict, fmt.Sprintf("ignored: the older %s serves %s%s", older.owner.template.from, c.host, c.path))
				}
			}
		}
	}
	return slices.DeleteFunc(claims, func(c *claim) bool { // a rule for / leaves a default backend nothing
		return c.kind == "" && taken[key{serverOf(c.host, c.owner.Namespace), "", networkingv1.PathTypePrefix}] != nil
	})
}

// reportBackend tells what else would close a path that is not served.
func (t *translator) reportBackend(c *claim) {
	from, service := c.owner.template.from, c.backend.Service
	if service != nil && c.owner.template.Redirect == nil {
		_, err := t.servicePort(from, Name{Namespace: c.owner.Namespace, Name: service.Name}, service.Port)
		t.reportClosed(from, err)
	}
}

func (in *ingress) claims() (claims []*claim) {
	for _, rule := range in.Spec.Rules {
		for _, p := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			kind := ptr.Deref(p.PathType, networkingv1.PathTypeImplementationSpecific)
			claims = append(claims, &claim{host: rule.Host, path: cmp.Or(p.Path, "/"), kind: kind, owner: in, backend: p.Backend})
		}
	}
	if in.Spec.DefaultBackend == nil {
		return claims
	}
	// As in ingress-nginx, it gets the stray requests of other hosts only if the Ingress names none.
	rules := in.Spec.Rules
	if len(rules) == 0 {
		rules = []networkingv1.IngressRule{{}}
	}
	for _, rule := range rules {
		claims = append(claims, &claim{host: rule.Host, path: "/", owner: in, backend: *in.Spec.DefaultBackend})
	}
	return claims
}
