package controller

import (
	"fmt"
	"testing"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/kubernetes/internal/translate"
)

func TestSetParentsWritesOnlyItsOwnPart(t *testing.T) {
	long := metav1.NewTime(time.Unix(1, 0))
	parent := func(controller gatewayv1.GatewayController, gateway gatewayv1.ObjectName, since metav1.Time, types ...string) gatewayv1.RouteParentStatus {
		p := gatewayv1.RouteParentStatus{ControllerName: controller, ParentRef: gatewayv1.ParentReference{Name: gateway}}
		for _, kind := range types {
			p.Conditions = append(p.Conditions, metav1.Condition{Type: kind, Status: metav1.ConditionTrue, LastTransitionTime: since})
		}
		return p
	}
	const own = translate.ControllerName
	status := gatewayv1.RouteStatus{Parents: []gatewayv1.RouteParentStatus{
		parent("example.com/other", "web", long, "Accepted"), parent(own, "gone", long), parent(own, "dedicated", long),
		parent(own, "web", long, "Accepted", "PartiallyInvalid", "example.com/Audited"),
	}}
	setParents(&status, []gatewayv1.RouteParentStatus{parent(own, "web", metav1.Time{}, "Accepted")}, "one",
		map[translate.Name]bool{{Namespace: "one", Name: "dedicated"}: true})
	gwtest.Equal(t, "the parents", fmt.Sprint(status.Parents), fmt.Sprint([]gatewayv1.RouteParentStatus{
		parent("example.com/other", "web", long, "Accepted"), parent(own, "dedicated", long), parent(own, "web", long, "Accepted", "example.com/Audited"),
	}))
}

func TestIngressOfAnotherClassLosesOnlyOwnAddresses(t *testing.T) {
	for address, left := range map[string]int{"192.0.2.1": 0, "192.0.2.2": 1} {
		var status networkingv1.IngressStatus
		status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: address}}
		setIngressStatus(&status, []string{"192.0.2.1"}, false)
		gwtest.Equal(t, address, len(status.LoadBalancer.Ingress), left)
	}
}

func TestAncestorsOfOthersStay(t *testing.T) {
	ancestor := func(name gatewayv1.ObjectName, controller gatewayv1.GatewayController) gatewayv1.PolicyAncestorStatus {
		return gatewayv1.PolicyAncestorStatus{AncestorRef: gatewayv1.ParentReference{Name: name}, ControllerName: controller}
	}
	foreign, dedicated := ancestor("a", "example.com/other"), ancestor("b", translate.ControllerName)
	gone, added := ancestor("c", translate.ControllerName), ancestor("d", translate.ControllerName)
	status := gatewayv1.PolicyStatus{Ancestors: []gatewayv1.PolicyAncestorStatus{foreign, dedicated, gone}}
	setAncestors(&status, []gatewayv1.PolicyAncestorStatus{added}, "one", map[translate.Name]bool{{Namespace: "one", Name: "b"}: true})
	gwtest.Equal(t, "the ancestors", status.Ancestors, []gatewayv1.PolicyAncestorStatus{foreign, dedicated, added})
}
