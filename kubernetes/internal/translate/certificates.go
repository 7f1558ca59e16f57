package translate

import (
	"cmp"
	"crypto/tls"
	"slices"
	"strings"

	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
)

type listenerHost struct{ listener, host string }

// keyPair is the certificate of a Secret.
type keyPair struct {
	secret Name
	tls.Certificate
}

func (t *translator) secret(from *source, name Name) (*secret, error) {
	if err := t.permit(from, "Secret", name); err != nil {
		return nil, err
	}
	t.Secrets[name] = true
	if found := t.objects.secrets[name]; found != nil {
		return found, nil
	}
	if assumed := t.settings.checker.assumedSecret(name, t.settings.SelfSigned); assumed != nil {
		return assumed, nil
	}
	return nil, refFault(gatewayv1.ListenerReasonInvalidCertificateRef, "there is no Secret %s", name)
}

func (t *translator) keyPair(from *source, name Name) (keyPair, error) {
	found, err := t.secret(from, name)
	if err != nil {
		return keyPair{}, err
	}
	pair, err := found.keyPair()
	if err != nil {
		return keyPair{}, refFault(gatewayv1.ListenerReasonInvalidCertificateRef, "the Secret %s has no usable tls.crt and tls.key: %v", name, err)
	}
	return keyPair{name, pair}, nil
}

// addSecureListener adds a listener. Its first certificate is the default.
func (t *translator) addSecureListener(name string, listener config.Listener) {
	listener.TLS = t.settings.secureDefaults(name)
	t.Config.Listeners[name] = listener
}

// offer is the certificates that an object gives for a host.
type offer struct {
	scope
	pairs []keyPair
}

func (t *translator) addOffer(socket string, o offer) {
	at := listenerHost{socket, o.host}
	t.offers[at] = append(t.offers[at], o)
}

// addCertificates serves each name what certificatesFor gives it. A certificate
// gets no other name, so a Secret cannot take over the host of another object.
func (t *translator) addCertificates() {
	chosen := map[listenerHost][]keyPair{}
	for _, at := range t.secureNames() {
		pairs := t.certificatesFor(at)
		if at.host == "" {
			chosen[at] = pairs
			t.Certificates[at.listener] = &gateway.Certificate{Certificate: pairs[0].Certificate, Hosts: []string{}}
			continue
		}
		unlisted := chosen[listenerHost{at.listener, wildcardOf(at.host)}]
		if unlisted == nil {
			unlisted = chosen[listenerHost{at.listener, ""}]
		}
		if slices.EqualFunc(pairs, unlisted, func(a, b keyPair) bool { return a.secret == b.secret }) {
			continue
		}
		chosen[at] = pairs
		for _, pair := range pairs {
			cert := t.certificate(at.listener, pair)
			cert.Hosts = append(cert.Hosts, at.host)
		}
	}
}

// secureNames lists what each TLS listener may be asked for: first "", then the wildcards, then the other names.
func (t *translator) secureNames() (names []listenerHost) {
	for socket := range t.Config.Listeners {
		names = append(names, listenerHost{socket, ""})
	}
	hasWideOffer := false
	for at, offers := range t.offers {
		hasWideOffer = hasWideOffer || !isExact(at.host)
		names = append(names, at)
		for _, o := range offers {
			for _, pair := range o.pairs {
				for _, name := range pair.Leaf.DNSNames {
					names = append(names, listenerHost{at.listener, strings.ToLower(name)})
				}
			}
		}
	}
	if hasWideOffer { // or a host with no offer gets the default, as any name does
		names = t.appendServedNames(names)
	}
	names = slices.DeleteFunc(names, func(at listenerHost) bool { return t.Config.Listeners[at.listener].TLS == nil })
	slices.SortFunc(names, func(a, b listenerHost) int {
		return cmp.Or(cmp.Compare(a.host, b.host), cmp.Compare(a.listener, b.listener))
	})
	return slices.Compact(names)
}

func (t *translator) appendServedNames(names []listenerHost) []listenerHost {
	for host := range t.hosts {
		names = append(names, listenerHost{httpsListener, host})
	}
	for _, r := range t.routes {
		for _, socket := range r.Listeners {
			names = append(names, listenerHost{socket, r.Host})
		}
	}
	return names
}

// certificatesFor returns those of the closest and oldest offer that reaches a name and is valid for it, or else a default.
func (t *translator) certificatesFor(at listenerHost) []keyPair {
	var nameless []keyPair // of a listener with no hostname
	for _, host := range hostAndWider(at.host) {
		for _, o := range t.offers[listenerHost{at.listener, host}] {
			if !t.hosts.reaches(o.scope, []byte(at.host)) {
				continue
			}
			valid := slices.DeleteFunc(slices.Clone(o.pairs), func(pair keyPair) bool { return at.host == "" || !pair.isFor(at.host) })
			if len(valid) > 0 {
				return valid
			}
			if host == "" && nameless == nil {
				nameless = o.pairs[:1]
			}
		}
	}
	name := t.settings.DefaultSecret
	t.Secrets[name] = true
	if found := t.objects.secrets[name]; found != nil {
		if pair, err := found.keyPair(); err == nil {
			return []keyPair{{name, pair}}
		}
	}
	if nameless != nil {
		return nameless
	}
	return []keyPair{{Certificate: t.settings.SelfSigned}}
}

func (p keyPair) isFor(name string) bool {
	return slices.ContainsFunc(p.Leaf.DNSNames, func(own string) bool { return strings.EqualFold(own, name) }) ||
		p.Leaf.VerifyHostname(name) == nil
}

// certificate returns a listener's entry for a pair, which it adds if need be.
func (t *translator) certificate(listener string, pair keyPair) *gateway.Certificate {
	name := listener + " " + pair.secret.String()
	if t.Certificates[name] == nil {
		t.Certificates[name] = &gateway.Certificate{Certificate: pair.Certificate}
		listed := t.Config.Listeners[listener].TLS
		listed.Certificates = append(listed.Certificates, config.Certificate{Cert: name, Key: name})
	}
	return t.Certificates[name]
}
