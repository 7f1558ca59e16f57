package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
)

var (
	// controllerAnnotation splits those of ingress-nginx, Traefik, HAProxy, F5's nginx, AWS's balancer and Kong.
	controllerAnnotation = regexp.MustCompile(`^[^/]*(?:ingress\.kubernetes\.io|traefik|haproxy|nginx|f5\.com|konghq\.com)[^/]*/(.+)`)
	// guardName matches the names of those that may decide who passes. A snippet, a plugin or a middleware can hold any rule.
	guardName = regexp.MustCompile(`auth|jwt|(allow|deny|white|black)-?list|source-range|snippets?$|^config-|modsecurity|owasp|waf|app-protect|` +
		`plugins|middlewares|^policies$|tls\.options|client-ca|ssl-passthrough$|^proxy-ssl-verify$|^inbound-cidrs$|^security-group|^conditions\.|^scheme$`)
	// harmlessName matches those of them without which a guard admits no more.
	harmlessName = regexp.MustCompile(`auth-(realm|signin|cache-|keepalive|always-set-cookie|request-redirect)|^enable-global-auth$`)
	// offValues ask for no guard.
	offValues = []string{"", "false", "off", "none", "internet-facing"}
)

// closeForUnreadGuards closes r if an annotation of another controller, or one of nginx that is still unread, may guard it.
func (r *route) closeForUnreadGuards(nginx *annotations) {
	all := r.from.object.GetAnnotations()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		parts := controllerAnnotation.FindStringSubmatch(key)
		if parts == nil || strings.HasPrefix(key, ownPrefix) || !guardName.MatchString(parts[1]) || harmlessName.MatchString(parts[1]) {
			continue
		}
		value := strings.TrimSpace(all[key])
		if strings.HasPrefix(key, nginxPrefix) {
			value = nginx.unread[parts[1]]
		}
		isOff := slices.Contains(offValues, strings.ToLower(value))
		if !isOff {
			nginx.text(strings.TrimPrefix(key, nginxPrefix))
			r.failGuard(fmt.Errorf("%s may guard access, and gw cannot honour it on this %s", key, r.from.kind))
		}
	}
}

// applyNginxGuards gives an Ingress the guards that the annotations ask for, or closes it.
func (t *translator) applyNginxGuards(in *ingress, a *annotations) {
	r := &in.template
	r.Allow = read(a, "allowlist-source-range", nil, listOf(parseNetwork))
	if r.Allow == nil {
		r.Allow = read(a, "whitelist-source-range", nil, listOf(parseNetwork))
	} else {
		a.text("whitelist-source-range") // the older name of the same list
	}
	r.Deny = read(a, "denylist-source-range", nil, listOf(parseNetwork))
	r.Basic = read(a, "auth-type", nil, func(kind string) (*config.Basic, error) { return t.basicAuth(r.from, kind, a) })
	r.ForwardAuth = read(a, "auth-url", nil, func(address string) (*config.ForwardAuth, error) { return t.readSignIn(in, address, a) })
	in.passthrough = a.flag("ssl-passthrough", false)
	r.failGuard(a.takeFault())
	if in.clients = t.readClientCheck(r.from, a); in.clients != nil {
		r.failGuard(in.clients.fault)
	}
	if s := readSnippet(a, "configuration-snippet", (*snippet).takeInLocation); s != nil {
		in.edits = s.edits
		r.failGuard(s.fault)
	}
	if in.serverSnippet = readSnippet(a, "server-snippet", (*snippet).takeInServer); in.serverSnippet != nil {
		r.failGuard(in.serverSnippet.fault)
	}
	r.closeForUnreadGuards(a)
}

func (t *translator) basicAuth(from *source, kind string, a *annotations) (*config.Basic, error) {
	written, layout := a.text("auth-secret"), cmp.Or(a.text("auth-secret-type"), "auth-file")
	switch {
	case !strings.EqualFold(kind, "basic"):
		return nil, fmt.Errorf("gw has basic, and not %q", kind)
	case written == "":
		return nil, errors.New("needs auth-secret")
	}
	name, found, err := t.authSecret(from, written)
	if err != nil {
		return nil, err
	}
	users := found.Data["auth"]
	if layout == "auth-map" {
		users = nil
		for _, user := range slices.Sorted(maps.Keys(found.Data)) {
			users = fmt.Appendf(users, "%s:%s\n", user, found.Data[user])
		}
	}
	if len(users) == 0 {
		return nil, fmt.Errorf("the Secret %s has no users as an %s", name, layout)
	}
	file := name.String() + " " + layout
	t.Passwords[file] = users
	return &config.Basic{File: file, Forward: true}, nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netaddr.ParseNetwork(text)
	if err != nil {
		return network, fmt.Errorf("%q is not a network such as 10.0.0.0/8", text)
	}
	return network, nil
}
