package translate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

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

// applyNginxGuards gives r the guards that the annotations ask for, or closes it.
func (t *translator) applyNginxGuards(r *route, a *annotations) {
	r.Allow = read(a, "allowlist-source-range", nil, listOf(parseNetwork))
	if r.Allow == nil {
		r.Allow = read(a, "whitelist-source-range", nil, listOf(parseNetwork))
	} else {
		a.text("whitelist-source-range") // the older name of the same list
	}
	r.Deny = read(a, "denylist-source-range", nil, listOf(parseNetwork))
	r.Basic = read(a, "auth-type", nil, func(kind string) (*config.Basic, error) { return t.basicAuth(r.from, kind, a) })
	r.ForwardAuth = read(a, "auth-url", nil, func(address string) (*config.ForwardAuth, error) { return t.forwardAuth(r.from, address, a) })
	r.failGuard(a.takeFault())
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
	name := Name{Namespace: from.namespace(), Name: written}
	if namespace, rest, ok := strings.Cut(written, "/"); ok {
		name = Name{Namespace: namespace, Name: rest}
	}
	found, err := t.secret(from, name)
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

func (t *translator) forwardAuth(from *source, address string, a *annotations) (*config.ForwardAuth, error) {
	headers := splitList(a.text("auth-response-headers"))
	if strings.EqualFold(a.unread["auth-method"], "GET") {
		a.text("auth-method")
	}
	if _, err := withoutVariables(address); err != nil {
		return nil, err
	}
	u, ok := netaddr.ParseHTTPURL(address)
	if !ok || u.User != nil {
		return nil, errors.New("is not an http or https URL without a password")
	}
	pool, err := t.authPool(from, u)
	if err != nil {
		return nil, err
	}
	return &config.ForwardAuth{Pool: pool, Path: u.RequestURI(), CopyHeaders: headers}, nil
}

// authPool returns the pool behind a URL. A Service needs a grant under its DNS name as under any other.
func (t *translator) authPool(from *source, u *url.URL) (string, error) {
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), ".")
	service := Name{Namespace: from.namespace(), Name: labels[0]}
	if len(labels) > 1 {
		service.Namespace = labels[1]
	}
	namesPod := len(labels) == 3 && t.objects.services[Name{Namespace: labels[2], Name: labels[1]}] != nil
	switch {
	case notHostName.MatchString(strings.Join(labels, ".")), namesPod, slices.Contains(labels[min(3, len(labels)):], "svc"), slices.Index(labels, "pod") == 2:
		return "", errors.New("must name a Service or a host outside the cluster, since an address, a pod's name or an SRV name could be another namespace's")
	case len(labels) == 1, len(labels) == 2 && t.objects.namespaces[Name{Name: labels[1]}] != nil, len(labels) > 2 && labels[2] == "svc":
		port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
		backend, err := t.servicePool(from, service, networkingv1.ServiceBackendPort{Number: int32(port)}, &poolOptions{scheme: u.Scheme})
		return backend.Pool, err
	}
	origin := u.Scheme + "://" + u.Host
	name := poolName(origin + " for " + from.namespace())
	// Any name can lead into the cluster, so gw judges the addresses that it finds.
	discovery := config.Discovery{PublicOnly: !slices.Contains(t.settings.PrivateAuthHosts, strings.Join(labels, "."))}
	return name, t.addPool(from, name, config.Pool{Endpoints: []config.Endpoint{{Address: origin}}, Discovery: discovery})
}

// notHostName matches an SRV name, and an address in any spelling.
var notHostName = regexp.MustCompile(`^_|:|(^|\.)(\d+|0x[0-9a-f]*)$`)

var defaultPorts = map[string]string{"http": "80", "https": "443"}

func parseNetwork(text string) (netip.Prefix, error) {
	network, err := netaddr.ParseNetwork(text)
	if err != nil {
		return network, fmt.Errorf("%q is not a network such as 10.0.0.0/8", text)
	}
	return network, nil
}
