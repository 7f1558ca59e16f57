package translate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/internal/proxy/router"
)

// gatewayRoute is an HTTPRoute, or a route of another kind written as one.
type gatewayRoute struct {
	from *source
	spec *gatewayv1.HTTPRouteSpec
	// parents are those of its status, and attachments has one entry for each.
	parents     []gatewayv1.RouteParentStatus
	attachments []attachment
	// refFault is its first reference that does not resolve.
	refFault error
	// policies are those of its backends' Services.
	policies []*tlsPolicy
	// isClosed is set if a TLSRoute or TCPRoute holds its places only to reset their connections.
	isClosed bool
}

// attachment is what one parentRef selects, or why that is nothing.
type attachment struct {
	places  []place
	refusal error
}

// place is a host on a listener.
type place struct {
	host     string
	listener *listener
}

// ParentName returns the Gateway that a route of a namespace refers to, if it is one.
func ParentName(namespace string, ref gatewayv1.ParentReference) (name Name, isGateway bool) {
	isGateway = ptr.Deref(ref.Group, gatewayv1.GroupName) == gatewayv1.GroupName && ptr.Deref(ref.Kind, "Gateway") == "Gateway"
	return refName(namespace, ref.Namespace, ref.Name), isGateway
}

// attachRoutes returns the routes that have a parent here.
func (t *translator) attachRoutes(served []*servedGateway) (routes []*gatewayRoute) {
	gateways := map[Name]*servedGateway{}
	for _, g := range served {
		gateways[NameOf(g)] = g
	}
	attach := func(kind string, object metav1.Object, spec *gatewayv1.HTTPRouteSpec) []gatewayv1.RouteParentStatus {
		r, listeners := &gatewayRoute{from: &source{kind: kind, object: object}, spec: spec}, map[*listener]bool{}
		for _, ref := range spec.ParentRefs {
			if name, isGateway := ParentName(object.GetNamespace(), ref); isGateway && gateways[name] != nil {
				r.parents = append(r.parents, gatewayv1.RouteParentStatus{ParentRef: ref, ControllerName: ControllerName})
				r.attachments = append(r.attachments, t.attach(r, ref, gateways[name], listeners))
			}
		}
		for l := range listeners {
			l.attached++
		}
		if r.parents != nil {
			routes = append(routes, r)
		}
		return r.parents // addGatewayRoute fills in their conditions
	}
	t.Report.HTTPRoutes, t.Report.GRPCRoutes = map[Name][]gatewayv1.RouteParentStatus{}, map[Name][]gatewayv1.RouteParentStatus{}
	for _, object := range oldestFirst(t.objects.httpRoutes) {
		t.Report.HTTPRoutes[NameOf(object)] = attach("HTTPRoute", object, &object.Spec)
	}
	for _, object := range oldestFirst(t.objects.grpcRoutes) {
		t.Report.GRPCRoutes[NameOf(object)] = attach("GRPCRoute", object, grpcAsHTTP(&object.Spec))
	}
	t.Report.TLSRoutes, t.Report.TCPRoutes = map[Name][]gatewayv1.RouteParentStatus{}, map[Name][]gatewayv1.RouteParentStatus{}
	for _, object := range oldestFirst(t.objects.tlsRoutes) {
		t.Report.TLSRoutes[NameOf(object)] = attach("TLSRoute", object, tlsAsHTTP(&object.Spec))
	}
	for _, object := range oldestFirst(t.objects.tcpRoutes) {
		t.Report.TCPRoutes[NameOf(object)] = attach("TCPRoute", object, tcpAsHTTP(&object.Spec))
	}
	return routes
}

// permittedPlaces returns the listeners that serve a route, by host. A parent that leaves it no host refuses it.
func (t *translator) permittedPlaces(r *gatewayRoute) map[string][]*listener {
	places := map[string][]*listener{}
	for i, a := range r.attachments {
		refused := 0
		for _, p := range a.places {
			err := t.mayPlace(r, p)
			switch {
			case err != nil:
				t.addEvent(r.from, reasonClosed, "not served: %v", err)
				refused++
				if refused == len(a.places) {
					r.attachments[i].refusal = refFault(gatewayv1.RouteReasonNotAllowedByListeners, "%v", err)
				}
			case p.listener.serves() && !slices.Contains(places[p.host], p.listener):
				places[p.host] = append(places[p.host], p.listener)
			}
		}
	}
	return places
}

func (t *translator) mayPlace(r *gatewayRoute, p place) error {
	l := p.listener
	if err := t.mayUse(p.host, r.from.namespace(), l.gateway); err != nil {
		return err
	}
	if r.from.kind == "TLSRoute" {
		return t.mayPassThrough(r, p)
	}
	if isExact(p.host) && l.serves() && !l.mayServe(t.hosts[p.host]) {
		return withCause(CauseGuard, fmt.Errorf("the clients of %s on port %d are not asked for the certificates that %s wants, since its owner names it through another Gateway, or none",
			p.host, l.Port, l.gateway.from))
	}
	return nil
}

func (t *translator) addGatewayRoute(r *gatewayRoute) {
	if places := t.permittedPlaces(r); r.from.kind == "TLSRoute" || r.from.kind == "TCPRoute" {
		t.addTunnel(r, places)
	} else {
		t.addRules(r, places)
	}

	object, parents := r.from.object, r.parents
	var invalid error
	if len(r.from.faults) > 0 {
		invalid = refFault(gatewayv1.RouteReasonUnsupportedValue, "Dropped Rule: %s", strings.Join(r.from.faults, "; "))
	}
	for i, a := range r.attachments {
		refusal := a.refusal
		if r.from.open == 0 {
			refusal = cmp.Or(refusal, invalid)
		}
		parents[i].Conditions = []metav1.Condition{condition(object, "Accepted", refusal), condition(object, "ResolvedRefs", r.refFault)}
		if refusal == nil && invalid != nil {
			partly := condition(object, string(gatewayv1.RouteConditionPartiallyInvalid), invalid)
			partly.Status = metav1.ConditionTrue
			parents[i].Conditions = append(parents[i].Conditions, partly)
		}
	}
}

// attach joins a route to the listeners that one of its parentRefs selects, or says why there is none.
func (t *translator) attach(r *gatewayRoute, ref gatewayv1.ParentReference, g *servedGateway, attached map[*listener]bool) (a attachment) {
	var named, allowed bool
	var isolated []place
	for _, l := range g.listeners {
		if ptr.Deref(ref.SectionName, l.Name) != l.Name || ptr.Deref(ref.Port, l.Port) != l.Port {
			continue
		}
		named = true
		if !t.allows(g, l, r.from) {
			continue
		}
		allowed = true
		for _, host := range sharedHosts(l.host, r.spec.Hostnames) {
			attached[l] = true
			if !l.isClosestTo(host) {
				isolated = append(isolated, place{host, l})
				continue
			}
			a.places = append(a.places, place{host, l})
			t.mentions = append(t.mentions, mention{host, r.from, g})
		}
	}
	for _, p := range isolated {
		if !slices.ContainsFunc(a.places, func(other place) bool { return other.host == p.host }) {
			t.addEvent(r.from, reasonIgnored, "not served: %s has a listener of its own in %s, and the route is not attached to that", p.host, g.from)
		}
	}
	switch {
	case !named:
		a.refusal = refFault(gatewayv1.RouteReasonNoMatchingParent, "the Gateway has no listener of this sectionName and port")
	case !allowed:
		a.refusal = refFault(gatewayv1.RouteReasonNotAllowedByListeners, "no listener allows a %s of namespace %s", r.from.kind, r.from.namespace())
	case a.places == nil:
		a.refusal = refFault(gatewayv1.RouteReasonNoMatchingListenerHostname, "no listener serves any of the hostnames")
	}
	return a
}

func (t *translator) allows(g *servedGateway, l *listener, from *source) bool {
	if !slices.ContainsFunc(l.kinds, func(kind gatewayv1.RouteGroupKind) bool { return string(kind.Kind) == from.kind }) {
		return false
	}
	rule := ptr.Deref(ptr.Deref(l.AllowedRoutes, gatewayv1.AllowedRoutes{}).Namespaces, gatewayv1.RouteNamespaces{})
	switch ptr.Deref(rule.From, gatewayv1.NamespacesFromSame) {
	case gatewayv1.NamespacesFromAll:
		return true
	case gatewayv1.NamespacesFromSame:
		return from.namespace() == g.Namespace
	case gatewayv1.NamespacesFromSelector:
		selector, err := metav1.LabelSelectorAsSelector(rule.Selector)
		namespace := t.objects.namespaces[Name{Name: from.namespace()}]
		return err == nil && namespace != nil && selector.Matches(labels.Set(namespace.Labels))
	}
	return false
}

// sharedHosts returns the hosts that both a listener and a route stand for.
func sharedHosts(listener string, hostnames []gatewayv1.Hostname) []string {
	if len(hostnames) == 0 {
		return []string{listener}
	}
	shared := map[string]bool{}
	for _, hostname := range hostnames {
		switch host := string(hostname); {
		case router.HostCovers(listener, host):
			shared[host] = true
		case router.HostCovers(host, listener):
			shared[listener] = true
		}
	}
	return slices.Sorted(maps.Keys(shared))
}
