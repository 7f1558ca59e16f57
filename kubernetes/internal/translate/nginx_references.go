package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gw/gw/config"
)

// shareAuth is the annotation by which a Service or a Secret lets other namespaces' auth-* annotations name it.
const shareAuth = ownPrefix + "share-auth"

// permittedTo returns the source as one that may refer to an object of another namespace.
func (s *source) permittedTo(name Name) *source {
	permitted := *s
	permitted.permitted = name
	return &permitted
}

// ifShared is permittedTo if the object's shareAuth lists the source's namespace.
func (s *source) ifShared(name Name, sharedWith string) *source {
	if listed := splitList(sharedWith); slices.Contains(listed, s.namespace()) || slices.Contains(listed, "*") {
		return s.permittedTo(name)
	}
	return s
}

// withSharingHint adds to a refusal the way that needs no Gateway API.
func withSharingHint(err error) error {
	if causeOf(err) != CauseNotPermitted {
		return err
	}
	return fmt.Errorf("%w, nor does it list the namespace in %s", err, shareAuth)
}

// authSecret returns the Secret that an annotation names as NAME or NAMESPACE/NAME.
func (t *translator) authSecret(from *source, written string) (Name, *secret, error) {
	name := Name{Namespace: from.namespace(), Name: written}
	if namespace, rest, ok := strings.Cut(written, "/"); ok {
		name = Name{Namespace: namespace, Name: rest}
	}
	if found, err := t.secret(from.permittedTo(name), name); err == nil {
		from = from.ifShared(name, found.Annotations[shareAuth])
	}
	found, err := t.secret(from, name)
	return name, found, withSharingHint(err)
}

// authPool is servicePool for an auth-url.
func (t *translator) authPool(from *source, name Name, port networkingv1.ServiceBackendPort, options *poolOptions) (Backend, error) {
	t.Services[name] = true
	if service := t.objects.services[name]; service != nil {
		from = from.ifShared(name, service.sharedWith)
	}
	backend, err := t.servicePool(from, name, port, options)
	return backend, withSharingHint(err)
}

// poolOfService is servicePool or authPool.
type poolOfService func(*source, Name, networkingv1.ServiceBackendPort, *poolOptions) (Backend, error)

// poolOfURL returns the pool behind a URL. A Service needs its owner's consent under its DNS name as under any other.
// Any other name must have public addresses, unless it is one of privateHosts.
func (t *translator) poolOfURL(from *source, u *url.URL, ofService poolOfService, privateHosts []string) (string, error) {
	labels := strings.Split(strings.ToLower(strings.TrimSuffix(u.Hostname(), ".")), ".")
	service := Name{Namespace: from.namespace(), Name: labels[0]}
	if len(labels) > 1 {
		service.Namespace = labels[1]
	}
	namesPod := len(labels) == 3 && t.service(Name{Namespace: labels[2], Name: labels[1]}) != nil
	switch {
	case notHostName.MatchString(strings.Join(labels, ".")), namesPod, slices.Contains(labels[min(3, len(labels)):], "svc"), slices.Index(labels, "pod") == 2:
		return "", errors.New("must name a Service or a host outside the cluster, since an address, a pod's name or an SRV name could be another namespace's")
	case len(labels) == 1, len(labels) == 2 && t.objects.namespaces[Name{Name: labels[1]}] != nil, len(labels) > 2 && labels[2] == "svc":
		port, _ := strconv.ParseUint(cmp.Or(u.Port(), defaultPorts[u.Scheme]), 10, 16)
		backend, err := ofService(from, service, networkingv1.ServiceBackendPort{Number: int32(port)}, &poolOptions{scheme: u.Scheme})
		return backend.Pool, err
	}
	origin := u.Scheme + "://" + u.Host
	// Any name can lead into the cluster, so gw judges the addresses that it finds.
	discovery := config.Discovery{PublicOnly: !slices.Contains(privateHosts, strings.Join(labels, "."))}
	name := poolName(origin + " for " + from.namespace())
	if !discovery.PublicOnly {
		name += " at any address"
	}
	return name, t.addPool(from, name, config.Pool{Endpoints: []config.Endpoint{{Address: origin}}, Discovery: discovery})
}

// notHostName matches an SRV name, and an address in any spelling.
var notHostName = regexp.MustCompile(`^_|:|(^|\.)(\d+|0x[0-9a-f]*)$`)

var defaultPorts = map[string]string{"http": "80", "https": "443"}
