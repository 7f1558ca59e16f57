package translate

import (
	"cmp"
	"crypto/tls"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"
)

// Name is the namespace and name of an object.
type Name = types.NamespacedName

// Object is one of Kubernetes, or what Compact has made of it.
type Object = metav1.ObjectMetaAccessor

// NameOf returns an object's name.
func NameOf(o metav1.Object) Name { return Name{Namespace: o.GetNamespace(), Name: o.GetName()} }

// Objects is what is known of a cluster. The zero value is an empty one. No object in it is ever changed.
type Objects struct {
	// Recorded are the owners of hosts as the leader wrote them, and Served as this replica last found them.
	Recorded, Served Owners
	// Inherited are the records that a replica has found at its start, the most trusted first. They rank below both.
	Inherited []Owners

	ingressClasses map[Name]*networkingv1.IngressClass
	ingresses      map[Name]*networkingv1.Ingress
	gatewayClasses map[Name]*gatewayv1.GatewayClass
	gateways       map[Name]*gatewayv1.Gateway
	httpRoutes     map[Name]*gatewayv1.HTTPRoute
	grpcRoutes     map[Name]*gatewayv1.GRPCRoute
	tlsRoutes      map[Name]*gatewayv1.TLSRoute
	tcpRoutes      map[Name]*gatewayv1.TCPRoute
	configMaps     map[Name]*corev1.ConfigMap
	tlsPolicies    map[Name]*gatewayv1.BackendTLSPolicy
	grants         map[Name]*gatewayv1beta1.ReferenceGrant
	namespaces     map[Name]*corev1.Namespace
	services       map[Name]*Service
	secrets        map[Name]*secret
	slices         map[Name][]*Slice // by Service

	// authorities has those that were read, for as long as their objects stay.
	authorities map[authoritiesHolder]*authorities

	shards []*shard // nil before KeepTranslations
}

// AuthoritiesKey is where a ConfigMap or a Secret holds the certificates of the authorities to trust.
const AuthoritiesKey = "ca.crt"

// secret keeps its key pair, because reading a private key is slow.
type secret struct {
	*corev1.Secret
	keyPair func() (tls.Certificate, error)
}

// Put adds an object, in place of any of its kind and name.
func (c *Objects) Put(object Object) { c.set(object, true) }

// Delete removes an object.
func (c *Objects) Delete(object Object) { c.set(object, false) }

func (c *Objects) set(object Object, exists bool) {
	object = Compact(object)
	c.forgetShards(object)
	name := NameOf(object.GetObjectMeta())
	switch o := object.(type) {
	case *networkingv1.IngressClass:
		set(&c.ingressClasses, name, o, exists)
	case *networkingv1.Ingress:
		set(&c.ingresses, name, o, exists)
	case *gatewayv1.GatewayClass:
		set(&c.gatewayClasses, name, o, exists)
	case *gatewayv1.Gateway:
		set(&c.gateways, name, o, exists)
	case *gatewayv1.HTTPRoute:
		set(&c.httpRoutes, name, o, exists)
	case *gatewayv1.GRPCRoute:
		set(&c.grpcRoutes, name, o, exists)
	case *gatewayv1.TLSRoute:
		set(&c.tlsRoutes, name, o, exists)
	case *gatewayv1.TCPRoute:
		set(&c.tcpRoutes, name, o, exists)
	case *corev1.ConfigMap:
		set(&c.configMaps, name, o, exists)
		delete(c.authorities, authoritiesHolder{"ConfigMap", name})
	case *gatewayv1.BackendTLSPolicy:
		set(&c.tlsPolicies, name, o, exists)
	case *gatewayv1beta1.ReferenceGrant:
		set(&c.grants, name, o, exists)
	case *corev1.Namespace:
		set(&c.namespaces, name, o, exists)
	case *Service:
		set(&c.services, name, o, exists)
	case *corev1.Secret:
		keyPair := sync.OnceValues(func() (tls.Certificate, error) {
			return tls.X509KeyPair(o.Data[corev1.TLSCertKey], o.Data[corev1.TLSPrivateKeyKey])
		})
		set(&c.secrets, name, &secret{o, keyPair}, exists)
		delete(c.authorities, authoritiesHolder{"Secret", name})
	case *Slice:
		service := o.Service()
		ofService := slices.DeleteFunc(c.slices[service], func(other *Slice) bool { return other.Name == o.Name })
		if exists {
			ofService = append(ofService, o)
		}
		set(&c.slices, service, ofService, len(ofService) > 0)
	}
}

func set[K comparable, T any](all *map[K]T, name K, value T, exists bool) {
	if !exists {
		delete(*all, name)
		return
	}
	if *all == nil {
		*all = map[K]T{}
	}
	(*all)[name] = value
}

// oldestFirst is the order in which objects win a conflict.
func oldestFirst[T metav1.Object](objects map[Name]T) []T {
	return slices.SortedFunc(maps.Values(objects), func(a, b T) int { return compareAge(a, b) })
}

func byNamespace[T metav1.Object](objects map[Name]T) map[string][]T {
	grouped := map[string][]T{}
	for _, o := range oldestFirst(objects) {
		grouped[o.GetNamespace()] = append(grouped[o.GetNamespace()], o)
	}
	return grouped
}

func compareAge(a, b metav1.Object) int {
	if byAge := a.GetCreationTimestamp().Compare(b.GetCreationTimestamp().Time); byAge != 0 {
		return byAge
	}
	return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
}
