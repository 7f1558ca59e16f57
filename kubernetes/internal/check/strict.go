package check

import (
	"fmt"
	"regexp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	strictjson "sigs.k8s.io/json"
)

var judgedKind = regexp.MustCompile(`(?i)^(Ingress|Gateway|(HTTP|GRPC|TLS|TCP)Route)$`)

// isMistyped judges a kind that the scheme lacks. Other projects have an Ingress or a Gateway too, in groups of their own.
func isMistyped(scheme *runtime.Scheme, kind schema.GroupVersionKind) bool {
	isOfKubernetes := !strings.Contains(kind.Group, ".") || strings.Contains(kind.Group, ".k8")
	return scheme.IsVersionRegistered(kind.GroupVersion()) || isOfKubernetes && judgedKind.MatchString(kind.Kind)
}

// decode is strict for the kinds that decide routes, since a field that is passed over may hold a guard.
func decode(kind schema.GroupVersionKind, document []byte, object metav1.Object) error {
	unknown, err := strictjson.UnmarshalStrict(document, object)
	if err != nil || kind.Group != networkingv1.GroupName && kind.Group != gatewayv1.GroupName {
		return err
	}
	var faults []string
	for _, fault := range unknown {
		faults = append(faults, fault.Error())
	}
	if in, isIngress := object.(*networkingv1.Ingress); isIngress {
		for i, rule := range in.Spec.Rules {
			for j, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
				if fault := faultOfPath(path); fault != "" {
					faults = append(faults, fmt.Sprintf("spec.rules[%d].http.paths[%d].%s", i, j, fault))
				}
			}
		}
	}
	if faults != nil {
		return fmt.Errorf("the API server would refuse it: %s", printable(strings.Join(faults, "; ")))
	}
	return nil
}

// faultOfPath begins with the field's name, or is empty.
func faultOfPath(path networkingv1.HTTPIngressPath) string {
	switch kind := ptr.Deref(path.PathType, ""); {
	case kind != networkingv1.PathTypeExact && kind != networkingv1.PathTypePrefix && kind != networkingv1.PathTypeImplementationSpecific:
		return fmt.Sprintf("pathType must be Exact, Prefix or ImplementationSpecific, not %q", kind)
	case !strings.HasPrefix(path.Path, "/") && (path.Path != "" || kind != networkingv1.PathTypeImplementationSpecific):
		return "path must begin with /"
	}
	return ""
}
