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
	harmlessName = regexp.MustCompile(`auth-(realm|signin|cache-|keepalive|always-set-cookie|request-redirect)`)
	// offValues ask for no guard.
	offValues = []string{"", "false", "off", "none", "internet-facing"}
)

// closeForUnreadGuards closes r if an annotation of another controller, an unknown one of gw, or one of nginx that is still unread, may guard it.
func (r *route) closeForUnreadGuards(nginx *annotations) {
	all := r.from.object.GetAnnotations()
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if isUnknownOwn(key) {
			r.failGuard(fmt.Errorf("%s is no annotation of gw, and may be meant to guard access", key))
		}
		if strings.HasPrefix(key, ownPrefix) || !mayGuard(key) {
			continue
		}
		value := strings.TrimSpace(all[key])
		if name, isNginx := strings.CutPrefix(key, nginxPrefix); isNginx {
			value = nginx.unread[name]
		}
		isOff := slices.Contains(offValues, strings.ToLower(value))
		if !isOff {
			nginx.text(strings.TrimPrefix(key, nginxPrefix))
			r.failGuard(fmt.Errorf("%s may guard access, and gw cannot honour it on this %s", key, r.from.kind))
		}
	}
}

func mayGuard(key string) bool {
	parts := controllerAnnotation.FindStringSubmatch(strings.ToLower(key))
	return parts != nil && guardName.MatchString(parts[1]) && !harmlessName.MatchString(parts[1]) || resemblesGuard(key)
}

// readAddressLists follows ingress-nginx, in which the older name counts only if the newer one has no value.
func (t *translator) readAddressLists(r *route, a *annotations) {
	const newer, older, denied = "allowlist-source-range", "whitelist-source-range", "denylist-source-range"
	for _, name := range []string{newer, older, denied} {
		switch value, isSet := a.unread[name]; {
		case !isSet || value != "":
		case name == newer && a.unread[older] == "": // ingress-nginx refuses all requests too
			a.fail(name, errors.New("lists nothing"))
		default:
			t.report(r.from, Breaks, CauseAnnotation, "ignored: "+nginxPrefix+name+" lists nothing")
		}
	}
	r.Allow = read(a, newer, nil, listOf(parseNetwork))
	if r.Allow == nil {
		r.Allow = read(a, older, nil, listOf(parseNetwork))
	} else if text := a.text(older); text != "" && !listsNetworks(text, r.Allow) {
		t.report(r.from, Breaks, CauseAnnotation, "ignored, as in ingress-nginx: "+nginxPrefix+older+" differs from "+newer+", which counts")
	}
	r.Deny = read(a, denied, nil, listOf(parseNetwork))
}

// listsNetworks reports whether a text has just these networks, in any order.
func listsNetworks(text string, networks []netip.Prefix) bool {
	inOrder := func(list []netip.Prefix) []netip.Prefix {
		return slices.Compact(slices.SortedFunc(slices.Values(list), netip.Prefix.Compare))
	}
	listed, err := listOf(parseNetwork)(text)
	return err == nil && slices.Equal(inOrder(listed), inOrder(networks))
}

// applyNginxGuards gives an Ingress the guards that the annotations ask for, or closes it.
func (t *translator) applyNginxGuards(in *ingress, a *annotations) {
	r := &in.template
	t.readAddressLists(r, a)
	if a.unread["auth-url"] != "" {
		a.text("enable-global-auth") // in ingress-nginx, an Ingress's own service takes the global one's place
	}
	r.Basic = read(a, "auth-type", nil, func(kind string) (*config.Basic, error) { return t.basicAuth(r.from, kind, a) })
	r.ForwardAuth = read(a, "auth-url", nil, func(address string) (*config.ForwardAuth, error) { return t.readSignIn(in, address, a) })
	in.passthrough = a.flag("ssl-passthrough", false)
	r.failGuard(a.takeFault())
	namesAuthorities := a.unread["auth-tls-secret"] != ""
	if in.clients = t.readClientCheck(r.from, a); in.clients != nil {
		r.failGuard(in.clients.fault)
	}
	in.verifyOff = namesAuthorities && in.clients == nil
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
