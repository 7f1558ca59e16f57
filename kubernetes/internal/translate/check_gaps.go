package translate

import (
	"cmp"
	"crypto/tls"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
)

// Gaps says what the cluster may have beyond the objects that Check is given. Such an object is assumed to be in order.
type Gaps struct {
	Secrets, ConfigMaps, Gateways bool
	// Services, unless nil, reports whether those of a namespace may be missing.
	Services func(namespace string) bool
}

// assumePort gives a Service that is missing a stand-in with the port. c is nil unless this is a check.
func (c *checker) assumePort(objects *Objects, name Name, wanted networkingv1.ServiceBackendPort) {
	if c == nil || c.gaps.Services == nil || !c.gaps.Services(name.Namespace) {
		return
	}
	if objects.services[name] == nil {
		c.assumed["Service "+name.String()] = true
		objects.Put(&corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}})
	}
	service, port := objects.services[name], servicePort{name: wanted.Name, number: cmp.Or(wanted.Number, 80)}
	if c.assumed["Service "+name.String()] && !slices.Contains(service.ports, port) {
		service.ports = append(service.ports, port)
	}
}

// assumedSecret returns a stand-in for one that is missing, or nil. It has a certificate, so that a listener serves, and nothing else.
func (c *checker) assumedSecret(name Name, pair tls.Certificate) *secret {
	if c == nil || !c.gaps.Secrets {
		return nil
	}
	c.assumed["Secret "+name.String()] = true
	return &secret{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}, func() (tls.Certificate, error) { return pair, nil }}
}

var namedObject = regexp.MustCompile(`(no )?(Secret|ConfigMap) ([\w-]+/[\w.-]*\w)`)

// isOfAssumed reports whether a message finds fault with what a Secret or a ConfigMap holds that was not given.
func (c *checker) isOfAssumed(message string) bool {
	return slices.ContainsFunc(namedObject.FindAllStringSubmatch(message, -1), func(parts []string) bool {
		isMissing, kind, name := parts[1] != "", parts[2], parts[3]
		if isMissing && kind == "ConfigMap" && c.gaps.ConfigMaps {
			c.assumed[kind+" "+name] = true
		}
		return c.assumed[kind+" "+name]
	})
}

// assumeGateways gives each HTTP or gRPC route whose Gateway is missing one that takes it, and each Gateway a class.
func (c *checker) assumeGateways(objects *Objects) {
	if !c.gaps.Gateways {
		return
	}
	objects.eachGatewayRoute(func(kind string, route metav1.Object, spec *gatewayv1.CommonRouteSpec) {
		for i, ref := range spec.ParentRefs {
			name, isGateway := ParentName(route.GetNamespace(), ref)
			isGiven := objects.gateways[name] != nil && !c.assumed["Gateway "+name.String()]
			if !isGateway || isGiven || kind != "HTTPRoute" && kind != "GRPCRoute" {
				continue
			}
			c.assumed["Gateway "+name.String()] = true
			spec.ParentRefs[i].SectionName, spec.ParentRefs[i].Port = nil, nil
			objects.Put(openGateway(name))
		}
	})
	for _, g := range objects.gateways {
		if class := (Name{Name: string(g.Spec.GatewayClassName)}); objects.gatewayClasses[class] == nil {
			objects.Put(&gatewayv1.GatewayClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name}, Spec: gatewayv1.GatewayClassSpec{ControllerName: ControllerName}})
		}
	}
}

func openGateway(name Name) *gatewayv1.Gateway {
	fromAll := &gatewayv1.AllowedRoutes{Namespaces: &gatewayv1.RouteNamespaces{From: new(gatewayv1.NamespacesFromAll)}}
	return &gatewayv1.Gateway{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Spec:       gatewayv1.GatewaySpec{Listeners: []gatewayv1.Listener{{Name: "http", Port: 80, Protocol: gatewayv1.HTTPProtocolType, AllowedRoutes: fromAll}}},
	}
}

func (c *Objects) eachGatewayRoute(visit func(kind string, route metav1.Object, spec *gatewayv1.CommonRouteSpec)) {
	for _, o := range c.httpRoutes {
		visit("HTTPRoute", o, &o.Spec.CommonRouteSpec)
	}
	for _, o := range c.grpcRoutes {
		visit("GRPCRoute", o, &o.Spec.CommonRouteSpec)
	}
	for _, o := range c.tlsRoutes {
		visit("TLSRoute", o, &o.Spec.CommonRouteSpec)
	}
	for _, o := range c.tcpRoutes {
		visit("TCPRoute", o, &o.Spec.CommonRouteSpec)
	}
}
