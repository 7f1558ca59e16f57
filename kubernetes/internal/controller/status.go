package controller

import (
	"net"
	"reflect"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/kubernetes/internal/translate"
)

// setConditions leaves those of other types, and the time of one that stays as it is.
func setConditions(conditions *[]metav1.Condition, wanted []metav1.Condition) {
	for _, onlyWhileTrue := range []string{string(gatewayv1.RouteConditionPartiallyInvalid), string(gatewayv1.GatewayConditionInsecureFrontendValidationMode)} {
		if meta.FindStatusCondition(wanted, onlyWhileTrue) == nil {
			meta.RemoveStatusCondition(conditions, onlyWhileTrue)
		}
	}
	for _, condition := range wanted {
		meta.SetStatusCondition(conditions, condition)
	}
}

func setGatewayStatus(status *gatewayv1.GatewayStatus, wanted gatewayv1.GatewayStatus) {
	setConditions(&status.Conditions, wanted.Conditions)
	old := status.Listeners
	status.Addresses, status.Listeners = wanted.Addresses, nil
	for _, listener := range wanted.Listeners {
		var conditions []metav1.Condition
		if i := slices.IndexFunc(old, func(l gatewayv1.ListenerStatus) bool { return l.Name == listener.Name }); i >= 0 {
			conditions = old[i].Conditions
		}
		setConditions(&conditions, listener.Conditions)
		listener.Conditions = conditions
		status.Listeners = append(status.Listeners, listener)
	}
}

// setParents leaves the entries of other controllers, and of the Gateways that another deployment of gw serves.
func setParents(status *gatewayv1.RouteStatus, wanted []gatewayv1.RouteParentStatus, namespace string, elsewhere map[translate.Name]bool) {
	sameAs := func(parent gatewayv1.RouteParentStatus) func(gatewayv1.RouteParentStatus) bool {
		return func(other gatewayv1.RouteParentStatus) bool {
			return other.ControllerName == parent.ControllerName && reflect.DeepEqual(other.ParentRef, parent.ParentRef)
		}
	}
	status.Parents = slices.DeleteFunc(status.Parents, func(parent gatewayv1.RouteParentStatus) bool {
		gateway, _ := translate.ParentName(namespace, parent.ParentRef)
		return parent.ControllerName == translate.ControllerName && !elsewhere[gateway] && !slices.ContainsFunc(wanted, sameAs(parent))
	})
	for _, parent := range wanted {
		i := slices.IndexFunc(status.Parents, sameAs(parent))
		if i < 0 {
			i = len(status.Parents)
			status.Parents = append(status.Parents, gatewayv1.RouteParentStatus{ParentRef: parent.ParentRef, ControllerName: parent.ControllerName})
		}
		setConditions(&status.Parents[i].Conditions, parent.Conditions)
	}
}

// setAncestors is setParents for a policy, whose entries have the same parts.
func setAncestors(status *gatewayv1.PolicyStatus, wanted []gatewayv1.PolicyAncestorStatus, namespace string, elsewhere map[translate.Name]bool) {
	asParents := func(ancestors []gatewayv1.PolicyAncestorStatus) (parents []gatewayv1.RouteParentStatus) {
		for _, a := range ancestors {
			parents = append(parents, gatewayv1.RouteParentStatus{ParentRef: a.AncestorRef, ControllerName: a.ControllerName, Conditions: a.Conditions})
		}
		return parents
	}
	route := gatewayv1.RouteStatus{Parents: asParents(status.Ancestors)}
	setParents(&route, asParents(wanted), namespace, elsewhere)
	status.Ancestors = []gatewayv1.PolicyAncestorStatus{} // the API server wants a list
	for _, p := range route.Parents[:min(len(route.Parents), translate.MaxAncestors)] {
		status.Ancestors = append(status.Ancestors, gatewayv1.PolicyAncestorStatus{AncestorRef: p.ParentRef, ControllerName: p.ControllerName, Conditions: p.Conditions})
	}
}

// setIngressStatus takes the addresses from an Ingress that is not served only if they are gw's.
func setIngressStatus(status *networkingv1.IngressStatus, addresses []string, served bool) {
	var own []networkingv1.IngressLoadBalancerIngress
	for _, address := range addresses {
		if net.ParseIP(address) != nil {
			own = append(own, networkingv1.IngressLoadBalancerIngress{IP: address})
		} else {
			own = append(own, networkingv1.IngressLoadBalancerIngress{Hostname: address})
		}
	}
	switch {
	case served:
		status.LoadBalancer.Ingress = own
	case reflect.DeepEqual(status.LoadBalancer.Ingress, own):
		status.LoadBalancer.Ingress = nil
	}
}
