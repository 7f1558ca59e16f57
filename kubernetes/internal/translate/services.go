package translate

import (
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Compact returns a *Service for a Service and a *Slice for an EndpointSlice, and any other object as it is.
// A cluster has thousands of the two, and gw reads a small part of each.
func Compact(object Object) Object {
	switch o := object.(type) {
	case *corev1.Service:
		return newService(o)
	case *discoveryv1.EndpointSlice:
		return newSlice(o)
	}
	return object
}

// compactName makes an Object of what has it.
type compactName Name

// GetObjectMeta has the namespace and the name alone.
func (n compactName) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: n.Namespace, Name: n.Name}
}

// Service is what gw reads of one.
type Service struct {
	compactName
	ports     []servicePort // those for TCP
	clusterIP string
	// addresses are where clients reach it.
	addresses []string
	// sharedWith is its annotation shareAuth.
	sharedWith                  string
	isExternalName, prefersIPv6 bool
}

type servicePort struct {
	name, appProtocol string
	number            int32
}

func newService(o *corev1.Service) *Service {
	s := &Service{
		compactName: compactName(NameOf(o)), clusterIP: o.Spec.ClusterIP, addresses: addressesOf(o), sharedWith: o.Annotations[shareAuth],
		isExternalName: o.Spec.Type == corev1.ServiceTypeExternalName,
		prefersIPv6:    len(o.Spec.IPFamilies) > 0 && o.Spec.IPFamilies[0] == corev1.IPv6Protocol,
	}
	for _, port := range o.Spec.Ports {
		if port.Protocol == "" || port.Protocol == corev1.ProtocolTCP {
			s.ports = append(s.ports, servicePort{port.Name, ptr.Deref(port.AppProtocol, ""), port.Port})
		}
	}
	return s
}

func addressesOf(service *corev1.Service) (addresses []string) {
	for _, balancer := range service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, balancer.IP, balancer.Hostname)
	}
	addresses = append(addresses, service.Spec.ExternalIPs...)
	if len(addresses) == 0 && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		addresses = append(addresses, service.Spec.ClusterIPs...)
	}
	return slices.DeleteFunc(addresses, func(address string) bool { return address == "" || address == corev1.ClusterIPNone })
}

// Slice is what gw reads of an EndpointSlice.
type Slice struct {
	compactName
	service string
	ports   []servicePort
	// terminating has the pods that still serve.
	ready, terminating []netip.Addr
}

func newSlice(o *discoveryv1.EndpointSlice) *Slice {
	s := &Slice{compactName: compactName(NameOf(o)), service: o.Labels[discoveryv1.LabelServiceName]}
	if o.AddressType == discoveryv1.AddressTypeFQDN {
		return s
	}
	for _, port := range o.Ports {
		if number := ptr.Deref(port.Port, 0); number > 0 {
			s.ports = append(s.ports, servicePort{name: ptr.Deref(port.Name, ""), number: number})
		}
	}
	for _, e := range o.Endpoints {
		if len(e.Addresses) == 0 {
			continue
		}
		ip, err := netip.ParseAddr(e.Addresses[0]) // the API gives the others no meaning
		isReady, isTerminating := ptr.Deref(e.Conditions.Ready, true), ptr.Deref(e.Conditions.Terminating, false)
		switch {
		case err != nil:
		case isReady && !isTerminating:
			s.ready = append(s.ready, ip.Unmap())
		case isTerminating && ptr.Deref(e.Conditions.Serving, isReady):
			s.terminating = append(s.terminating, ip.Unmap())
		}
	}
	return s
}

// Service returns the one whose endpoints the slice lists.
func (s *Slice) Service() Name { return Name{Namespace: s.Namespace, Name: s.service} }

func appendWithPort(dst []netip.AddrPort, ips []netip.Addr, port servicePort) []netip.AddrPort {
	for _, ip := range ips {
		dst = append(dst, netip.AddrPortFrom(ip, uint16(port.number)))
	}
	return dst
}
