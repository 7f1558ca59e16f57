package translate

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proxy/router"
)

const (
	// DedicatedAnnotation with the value true leaves a Gateway to the deployment whose --gateway names it.
	DedicatedAnnotation = ownPrefix + "dedicated"
	// portPrefix begins the name of a listener that a Gateway has opened.
	portPrefix = "port-"
	// portMark begins the name of a port among the hosts.
	portMark = ":"
)

// servedGateway is a Gateway that this deployment serves.
type servedGateway struct {
	*gatewayv1.Gateway
	from      *source
	listeners []*listener
	// certificate is shown to the backends that have a BackendTLSPolicy.
	certificate backendCertificate
	// refusal says why the whole Gateway is not accepted.
	refusal error
}

// listener is a listener of a Gateway. Many share one socket.
type listener struct {
	*gatewayv1.Listener
	gateway *servedGateway
	host    string
	// socket is the listener of the config.
	socket   string
	kinds    []gatewayv1.RouteGroupKind
	pairs    []keyPair
	attached int32
	// tcpRoute is the one that gets its connections, or nil.
	tcpRoute *source
	// clients is what it asks of them, and checked has the hosts for which that is in force.
	clients clientRule
	checked map[string]bool
	// Why it is not accepted, and which of its references do not resolve.
	refusal, kindFault, certificateFault, authorityFault error
}

func (l *listener) serves() bool { return l.refusal == nil && l.certificateFault == nil }

func (l *listener) refFault() error { return cmp.Or(l.certificateFault, l.authorityFault, l.kindFault) }

// isClosestTo reports whether no other listener of the Gateway and port fits a host better. Only that one serves it.
func (l *listener) isClosestTo(host string) bool {
	return !slices.ContainsFunc(l.gateway.listeners, func(other *listener) bool {
		return other.Port == l.Port && other.host != l.host && router.HostCovers(l.host, other.host) && router.HostCovers(other.host, host)
	})
}

// portName stands for the port among the hosts, so that it too has an owner.
func (l *listener) portName() string { return portMark + strconv.Itoa(int(l.Port)) }

func (t *translator) readGateways() (served []*servedGateway) {
	t.Report.GatewayClasses, t.Report.Elsewhere = map[Name][]metav1.Condition{}, map[Name]bool{}
	classFaults := map[gatewayv1.ObjectName]error{}
	for name, class := range t.objects.gatewayClasses {
		if class.Spec.ControllerName != ControllerName {
			continue
		}
		var fault error
		if class.Spec.ParametersRef != nil {
			fault = refFault(gatewayv1.GatewayClassReasonInvalidParameters, "a GatewayClass of gw takes no parametersRef")
		}
		classFaults[gatewayv1.ObjectName(name.Name)] = fault
		t.Report.GatewayClasses[name] = []metav1.Condition{condition(class, "Accepted", fault)}
	}
	isMain := t.settings.Gateway == (Name{}) && !t.servesLaterClassesOnly()
	for _, object := range oldestFirst(t.objects.gateways) {
		classFault, ours := classFaults[object.Spec.GatewayClassName]
		merges := isMain && object.Annotations[DedicatedAnnotation] != "true"
		switch {
		case !ours:
		case merges || NameOf(object) == t.settings.Gateway:
			served = append(served, t.readGateway(object, classFault))
		default:
			t.Report.Elsewhere[NameOf(object)] = true
		}
	}
	return served
}

func (t *translator) readGateway(object *gatewayv1.Gateway, classFault error) *servedGateway {
	g := &servedGateway{Gateway: object, from: &source{kind: "Gateway", object: object}, refusal: classFault}
	if infrastructure := object.Spec.Infrastructure; infrastructure != nil && infrastructure.ParametersRef != nil {
		g.refusal = refFault(gatewayv1.GatewayReasonInvalidParameters, "a Gateway of gw takes no parametersRef")
	}
	g.certificate = t.readBackendCertificate(g)
	for i := range object.Spec.Listeners {
		l := &listener{Listener: &object.Spec.Listeners[i], gateway: g, kinds: []gatewayv1.RouteGroupKind{}, checked: map[string]bool{}}
		l.host = string(ptr.Deref(l.Hostname, ""))
		g.listeners = append(g.listeners, l)
		kinds, err := l.servedKinds()
		if err != nil {
			l.refusal = err
			continue
		}
		l.readKinds(kinds)
		l.refusal = g.refusal
		if l.Protocol == gatewayv1.HTTPSProtocolType {
			l.pairs, l.certificateFault = t.listenerPairs(g, l)
			t.readClientRule(l)
		}
		t.mentions = append(t.mentions, mention{l.host, g.from, g}, mention{l.portName(), g.from, g})
	}
	return g
}

// openListeners takes those of a port's owner first, since the first decides whether the port has TLS.
func (t *translator) openListeners(gateways []*servedGateway) {
	for _, ofOwners := range []bool{true, false} {
		for _, g := range gateways {
			for _, l := range g.listeners {
				port := t.hosts[l.portName()]
				if l.serves() && ofOwners == (port != nil && port.owner == g.Namespace) {
					l.refusal = t.openListener(l)
				}
			}
		}
	}
	t.askGatewaysClients(gateways)
}

func (t *translator) openListener(l *listener) (err error) {
	g := l.gateway
	if err := t.mayUse(l.host, g.Namespace, g); err != nil {
		t.addEvent(g.from, reasonClosed, "the listener %s is not served: %v", l.Name, err)
		return refFault(gatewayv1.ListenerReasonHostnameConflict, "%v", err)
	}
	l.socket, err = t.socketFor(l)
	if err == nil && l.pairs != nil {
		t.addOffer(l.socket, offer{scope{g.Namespace, l.host, l}, l.pairs})
	}
	return err
}

// servedKinds returns the kinds of route that fit a listener's protocol, or why gw has no such listener.
func (l *listener) servedKinds() ([]gatewayv1.Kind, error) {
	switch l.Protocol {
	case gatewayv1.HTTPProtocolType, gatewayv1.HTTPSProtocolType:
		return []gatewayv1.Kind{"HTTPRoute", "GRPCRoute"}, nil
	case gatewayv1.TCPProtocolType:
		return []gatewayv1.Kind{"TCPRoute"}, nil
	case gatewayv1.TLSProtocolType:
		if l.TLS == nil || ptr.Deref(l.TLS.Mode, "") != gatewayv1.TLSModePassthrough {
			return nil, refFault(gatewayv1.ListenerReasonUnsupportedValue, "a TLS listener of gw needs tls.mode: Passthrough")
		}
		return []gatewayv1.Kind{"TLSRoute"}, nil
	default:
		return nil, refFault(gatewayv1.ListenerReasonUnsupportedProtocol, "gw serves HTTP, HTTPS, TLS and TCP, and not %s", l.Protocol)
	}
}

func (l *listener) readKinds(served []gatewayv1.Kind) {
	kinds := ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{}).Kinds
	if len(kinds) == 0 {
		kinds = make([]gatewayv1.RouteGroupKind, len(served))
		for i, kind := range served {
			kinds[i].Kind = kind
		}
	}
	for _, kind := range kinds {
		kind.Group = new(ptr.Deref(kind.Group, gatewayv1.GroupName))
		if *kind.Group == gatewayv1.GroupName && slices.Contains(served, kind.Kind) {
			l.kinds = append(l.kinds, kind)
		} else {
			l.kindFault = refFault(gatewayv1.ListenerReasonInvalidRouteKinds, "a listener for %s serves %s, and not %s", l.Protocol, served, kind.Kind)
		}
	}
}

func (t *translator) listenerPairs(g *servedGateway, l *listener) (pairs []keyPair, err error) {
	if l.TLS == nil || len(l.TLS.CertificateRefs) == 0 {
		return nil, refFault(gatewayv1.ListenerReasonInvalidCertificateRef, "an HTTPS listener needs tls.certificateRefs")
	}
	for _, ref := range l.TLS.CertificateRefs {
		pair, err := t.certificateRef(g, ref)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, pair)
	}
	return pairs, nil
}

func (t *translator) certificateRef(g *servedGateway, ref gatewayv1.SecretObjectReference) (keyPair, error) {
	if ptr.Deref(ref.Group, "") != "" || ptr.Deref(ref.Kind, "Secret") != "Secret" {
		return keyPair{}, refFault(gatewayv1.ListenerReasonInvalidCertificateRef, "the certificate %s must be a Secret", ref.Name)
	}
	return t.keyPair(g.from, refName(g.Namespace, ref.Namespace, ref.Name))
}

func refName(own string, namespace *gatewayv1.Namespace, name gatewayv1.ObjectName) Name {
	return Name{Namespace: cmp.Or(string(ptr.Deref(namespace, "")), own), Name: string(name)}
}

// socketName returns the config's listener for a port. A Service sends 80 and 443
// to the two that always exist, and any other port is opened as it is.
func (t *translator) socketName(l *listener) string {
	_, httpPort, _ := net.SplitHostPort(t.settings.HTTP.Address)
	_, httpsPort, _ := net.SplitHostPort(t.settings.HTTPS.Address)
	port := strconv.Itoa(int(l.Port))
	switch port {
	case "80", httpPort:
		return httpListener
	case "443", httpsPort:
		return httpsListener
	}
	return portPrefix + port
}

// socketFor is socketName for a listener that can have its port, which it opens if need be.
func (t *translator) socketFor(l *listener) (string, error) {
	port, isTCP := strconv.Itoa(int(l.Port)), l.Protocol == gatewayv1.TCPProtocolType
	secure := l.Protocol == gatewayv1.HTTPSProtocolType || l.Protocol == gatewayv1.TLSProtocolType
	host, _, _ := net.SplitHostPort(t.settings.HTTP.Address)
	name := t.socketName(l)
	existing, exists := t.Config.Listeners[name]
	rejected := t.rejections[part{listenerPart, name}]
	socket := t.settings.HTTP
	socket.Address = net.JoinHostPort(host, port)
	switch {
	case exists && (isTCP || existing.TCP != nil):
		return "", refFault(gatewayv1.ListenerReasonPortUnavailable, "port %s is in use, and TCP shares it with no other listener", port)
	case exists && secure != (existing.TLS != nil):
		return "", refFault(gatewayv1.ListenerReasonPortUnavailable, "port %s is in use, and not for %s", port, l.Protocol)
	case exists:
	case rejected.level > 0:
		return "", refFault(gatewayv1.ListenerReasonPortUnavailable, "%s", rejected.cause)
	case t.quotas.ports.take(l.gateway.Namespace) != nil:
		return "", refFault(gatewayv1.ListenerReasonPortUnavailable, "%v", t.quotas.ports.refusal())
	case isTCP:
		t.addMissingPool()
		socket.TCP = &config.TCP{Pool: missingPool} // until a route is attached
		t.Config.Listeners[name] = socket
	case secure:
		t.addSecureListener(name, socket)
	default:
		t.Config.Listeners[name] = socket
	}
	return name, nil
}

// condition is true, with its own type as the reason, unless there is a fault.
func condition(of metav1.Object, kind string, fault error) metav1.Condition {
	c := metav1.Condition{Type: kind, Status: metav1.ConditionTrue, Reason: kind, ObservedGeneration: of.GetGeneration()}
	if fault == nil {
		return c
	}
	c.Status, c.Reason, c.Message = metav1.ConditionFalse, "Invalid", fmt.Sprintf("%.1000s", fault)
	if known, ok := errors.AsType[*refError](fault); ok {
		c.Reason = known.reason
	}
	return c
}

func (t *translator) reportGateways(gateways []*servedGateway) {
	t.Report.Gateways = map[Name]gatewayv1.GatewayStatus{}
	for _, g := range gateways {
		status := gatewayv1.GatewayStatus{Conditions: []metav1.Condition{g.accepted(), condition(g, "Programmed", t.notProgrammed(g)), g.resolved()}}
		if slices.ContainsFunc(g.listeners, func(l *listener) bool { return l.clients.auth == "requested" }) {
			insecure := condition(g, string(gatewayv1.GatewayConditionInsecureFrontendValidationMode), nil)
			insecure.Reason, insecure.Message = string(gatewayv1.GatewayReasonConfigurationChanged), "clients with no valid certificate are admitted too"
			status.Conditions = append(status.Conditions, insecure)
		}
		for _, address := range t.Report.Addresses[:min(len(t.Report.Addresses), 16)] {
			kind := gatewayv1.IPAddressType
			if net.ParseIP(address) == nil {
				kind = gatewayv1.HostnameAddressType
			}
			status.Addresses = append(status.Addresses, gatewayv1.GatewayStatusAddress{Type: &kind, Value: address})
		}
		for _, l := range g.listeners {
			var notProgrammed error
			if !l.serves() {
				notProgrammed = errors.New(cmp.Or(l.refusal, l.certificateFault).Error())
			}
			status.Listeners = append(status.Listeners, gatewayv1.ListenerStatus{
				Name: l.Name, SupportedKinds: l.kinds, AttachedRoutes: l.attached,
				Conditions: []metav1.Condition{
					condition(g, "Accepted", l.refusal),
					condition(g, "ResolvedRefs", l.refFault()),
					condition(g, "Programmed", notProgrammed),
				},
			})
		}
		t.Report.Gateways[NameOf(g)] = status
	}
}

func (g *servedGateway) accepted() metav1.Condition {
	if g.refusal != nil || !slices.ContainsFunc(g.listeners, func(l *listener) bool { return l.refusal != nil }) {
		return condition(g, "Accepted", g.refusal)
	}
	c := condition(g, "Accepted", refFault(gatewayv1.GatewayReasonListenersNotValid, "a listener is not accepted; its status says why"))
	if slices.ContainsFunc(g.listeners, func(l *listener) bool { return l.refusal == nil }) {
		c.Status = metav1.ConditionTrue
	}
	return c
}

func (g *servedGateway) resolved() metav1.Condition {
	fault := g.certificate.fault
	if fault == nil && slices.ContainsFunc(g.listeners, func(l *listener) bool { return l.refFault() != nil }) {
		fault = refFault(gatewayv1.GatewayReasonListenersNotResolved, "a reference of a listener does not resolve; its status says why")
	}
	return condition(g, "ResolvedRefs", fault)
}

func (t *translator) notProgrammed(g *servedGateway) error {
	addresses := t.Report.Addresses
	if !slices.ContainsFunc(g.listeners, (*listener).serves) {
		return errors.New("no listener serves")
	}
	if addresses != nil && len(addresses) == 0 {
		return refFault(gatewayv1.GatewayReasonAddressNotAssigned, "the Service %s has no address yet", t.settings.PublishService)
	}
	for _, wanted := range g.Spec.Addresses {
		if wanted.Value != "" && !slices.Contains(addresses, wanted.Value) {
			return refFault(gatewayv1.GatewayReasonAddressNotUsable, "%s is not an address of this deployment", wanted.Value)
		}
	}
	return nil
}
