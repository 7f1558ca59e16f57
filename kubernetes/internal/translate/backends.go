package translate

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
)

// maxEndpoints is the most that a pool of gw takes.
const maxEndpoints = 10_000

// Backend is a port of a Service, as one pool.
type Backend struct {
	Pool     string
	service  Name
	portName string
	scheme   string
	// clusterIP, if set, is the one endpoint, with its port.
	clusterIP string
	// fallback, if set, lends its pods while this one has none.
	fallback *Backend
}

// Endpoints returns the pods that are ready. If there is none, those that
// terminate but still serve stand in, since they are better than a refusal.
func (c *Objects) Endpoints(b Backend) []config.Endpoint {
	if b.clusterIP != "" {
		return []config.Endpoint{{Address: b.scheme + "://" + b.clusterIP}}
	}
	var ready, terminating []netip.AddrPort
	for _, slice := range c.slices[b.service] {
		if i := slices.IndexFunc(slice.ports, func(p servicePort) bool { return p.name == b.portName }); i >= 0 {
			ready = appendWithPort(ready, slice.ready, slice.ports[i])
			terminating = appendWithPort(terminating, slice.terminating, slice.ports[i])
		}
	}
	if len(ready) == 0 {
		ready = terminating
	}
	if len(ready) == 0 && b.fallback != nil {
		return c.Endpoints(*b.fallback)
	}
	slices.SortFunc(ready, netip.AddrPort.Compare)
	ready = slices.Compact(c.oneFamily(b.service, ready))
	endpoints := make([]config.Endpoint, min(len(ready), maxEndpoints))
	for i := range endpoints {
		endpoints[i].Address = b.scheme + "://" + ready[i].String()
	}
	return endpoints
}

// oneFamily keeps a pod that has two addresses from counting twice.
func (c *Objects) oneFamily(name Name, addresses []netip.AddrPort) []netip.AddrPort {
	service := c.services[name]
	wantsIPv6 := service != nil && service.prefersIPv6
	wanted := func(a netip.AddrPort) bool { return a.Addr().Is6() == wantsIPv6 }
	if !slices.ContainsFunc(addresses, wanted) {
		return addresses
	}
	return slices.DeleteFunc(addresses, func(a netip.AddrPort) bool { return !wanted(a) })
}

// poolOptions is what an object says of its pools.
type poolOptions struct {
	config.Pool
	// scheme is http, https or h2c. The default follows the port's appProtocol.
	scheme string
	// byClusterIP sends to the Service's own address, if it has one, and not to its pods.
	byClusterIP bool
	// variant tells apart the pools of one object whose options differ.
	variant  string
	fallback *Backend
}

// refError is a reference that leads nowhere, with the reason that Gateway API gives it.
type refError struct{ reason, message string }

func (e *refError) Error() string { return e.message }

func refFault[R ~string](reason R, format string, args ...any) error {
	return &refError{string(reason), fmt.Sprintf(format, args...)}
}

// permit checks that an object may refer to a Service or a Secret.
func (t *translator) permit(from *source, kind string, to Name) error {
	if to.Namespace == from.namespace() || to == from.permitted {
		return nil
	}
	group := gatewayv1.GroupName
	if from.kind == "Ingress" {
		group = networkingv1.GroupName
	}
	wanted := gatewayv1.ReferenceGrantFrom{Group: gatewayv1.Group(group), Kind: gatewayv1.Kind(from.kind), Namespace: gatewayv1.Namespace(from.namespace())}
	covers := func(target gatewayv1.ReferenceGrantTo) bool {
		return target.Group == "" && string(target.Kind) == kind && (target.Name == nil || string(*target.Name) == to.Name)
	}
	for _, grant := range t.grants[to.Namespace] {
		if slices.Contains(grant.Spec.From, wanted) && slices.ContainsFunc(grant.Spec.To, covers) {
			return nil
		}
	}
	return refFault(gatewayv1.RouteReasonRefNotPermitted, "no ReferenceGrant lets a %s of namespace %s use the %s %s", from.kind, from.namespace(), kind, to)
}

// servicePool returns the pool of a Service's port, and adds it to the config.
func (t *translator) servicePool(from *source, name Name, wanted networkingv1.ServiceBackendPort, options *poolOptions) (Backend, error) {
	port, err := t.servicePort(from, name, wanted)
	if err != nil {
		return Backend{}, err
	}
	b := Backend{service: name, portName: port.name, scheme: cmp.Or(options.scheme, schemes[port.appProtocol], "http")}
	b.Pool = name.String() + ":" + strconv.Itoa(int(port.number))
	if b.scheme != "http" {
		b.Pool += " " + b.scheme
	}
	if ip, err := netip.ParseAddr(t.objects.services[name].clusterIP); options.byClusterIP && err == nil {
		b.clusterIP = netip.AddrPortFrom(ip, uint16(port.number)).String()
		b.Pool += " by cluster IP"
	}
	if from.kind == "Ingress" && name.Namespace != from.namespace() {
		b.Pool += " for " + from.namespace() // in the owner's pool, its failures and its headers would count for the owner
	}
	pool := options.Pool
	if !reflect.ValueOf(&options.Pool).Elem().IsZero() {
		b.Pool += " for " + from.String() + options.variant
	}
	b.Pool = poolName(b.Pool)
	if options.fallback != nil && options.fallback.scheme == b.scheme {
		b.fallback = options.fallback
		b.Pool += " or " + b.fallback.Pool
	}
	if _, exists := t.Config.Pools[b.Pool]; exists {
		return b, nil
	}
	if b.scheme == "https" && pool.TLS == nil {
		pool.TLS = &config.PoolTLS{InsecureSkipVerify: true} // no certificate names a pod's address
	}
	if pool.Affinity != nil && pool.Affinity.Cookie == "" {
		// Two pools on one host would overwrite each other's cookie.
		pool.Affinity = new(*pool.Affinity)
		pool.Affinity.Cookie = shortName("INGRESSCOOKIE", b.Pool)
	}
	pool.Endpoints = t.objects.Endpoints(b)
	pool.Discovery.AllowEmpty = len(pool.Endpoints) == 0
	if err := t.addPool(from, b.Pool, pool); err != nil {
		return Backend{}, err
	}
	t.Backends[name] = append(t.Backends[name], b)
	if b.fallback != nil {
		t.Backends[b.fallback.service] = append(t.Backends[b.fallback.service], b)
	}
	return b, nil
}

// schemes maps a port's appProtocol.
var schemes = map[string]string{"kubernetes.io/h2c": "h2c", "grpc": "h2c", "https": "https", "kubernetes.io/wss": "https"}

// poolName leaves no dot, which parts the keys of a config. No two names give the
// same one, or an object could replace the pool of another.
var poolName = strings.NewReplacer(".", "_", "_", "%5F", "%", "%25").Replace

func (t *translator) addPool(from *source, name string, pool config.Pool) error {
	if _, exists := t.Config.Pools[name]; exists {
		return nil
	}
	if rejected := t.rejections[part{poolPart, name}]; rejected.level > 0 {
		return rejected.cause
	}
	err := t.quotas.pools.take(from.namespace())
	if err == nil {
		t.Config.Pools[name] = t.settings.withDefaults(pool)
	}
	return err
}

// service returns one, or nil, and notes that the result depends on it.
func (t *translator) service(name Name) *Service {
	t.Services[name] = true
	return t.objects.services[name]
}

func (t *translator) servicePort(from *source, name Name, wanted networkingv1.ServiceBackendPort) (*servicePort, error) {
	if err := t.permit(from, "Service", name); err != nil {
		return nil, err
	}
	t.settings.checker.assumePort(t.objects, name, wanted)
	service := t.service(name)
	if service == nil {
		return nil, refFault(gatewayv1.RouteReasonBackendNotFound, "there is no Service %s", name)
	}
	if service.isExternalName {
		return nil, refFault(gatewayv1.RouteReasonInvalidKind, "the Service %s is an ExternalName, which could lead into any namespace", name)
	}
	for i, port := range service.ports {
		if port.number == wanted.Number || wanted.Name != "" && port.name == wanted.Name {
			return &service.ports[i], nil
		}
	}
	return nil, refFault(gatewayv1.RouteReasonBackendNotFound, "the Service %s has no TCP port %s", name, cmp.Or(wanted.Name, strconv.Itoa(int(wanted.Number))))
}

// sendTo has a route share its requests among pools by weight. It needs one at least.
func (r *route) sendTo(weights map[string]int) {
	pools := slices.Sorted(maps.Keys(weights))
	r.Pool, r.Split = "", nil
	if len(pools) == 1 {
		r.Pool = pools[0]
		return
	}
	for _, pool := range pools {
		r.Split = append(r.Split, config.Share{Pool: pool, Weight: new(min(weights[pool], 1_000_000))})
	}
}
