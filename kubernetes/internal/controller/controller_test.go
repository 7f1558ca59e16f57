package controller

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/kubernetes/internal/translate"
)

func TestWhichChangesReload(t *testing.T) {
	ingress := func(m metav1.ObjectMeta) *networkingv1.Ingress { return &networkingv1.Ingress{ObjectMeta: m} }
	first := ingress(metav1.ObjectMeta{Generation: 1})
	type row struct {
		change
		reloads bool
	}
	gwtest.Cases(t, map[string]row{
		"endpoints":        {change{nil, &translate.Slice{}}, false},
		"a status":         {change{first, ingress(metav1.ObjectMeta{Generation: 1, ResourceVersion: "2"})}, false},
		"an unused Secret": {change{nil, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "other"}}}, false},
		"a used Secret":    {change{&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "used"}}, nil}, true},
		"a spec":           {change{first, ingress(metav1.ObjectMeta{Generation: 2})}, true},
		"an annotation":    {change{first, ingress(metav1.ObjectMeta{Generation: 1, Annotations: map[string]string{"a": "b"}})}, true},
		"made anew":        {change{first, ingress(metav1.ObjectMeta{Generation: 1, UID: "new"})}, true},
		"a deletion":       {change{first, nil}, true},
	}, func(t *testing.T, r row) {
		c := &Controller{stale: map[translate.Name]bool{}, inForce: &translate.Result{Secrets: map[translate.Name]bool{{Name: "used"}: true}}}
		c.changes.add(r.old, r.current)
		gwtest.Equal(t, "reloads", c.applyChanges(), r.reloads)
	})
}

// An informer may trim an object again when it lists anew.
func TestTrimmedSliceKeepsItsService(t *testing.T) {
	for _, service := range []string{"app", ""} {
		var slice any = &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: service}}}
		for range 2 {
			var err error
			slice, err = trim(slice)
			gwtest.Must(t, err)
			gwtest.Equal(t, "the Service", slice.(*translate.Slice).Service().Name, service)
		}
	}
}
