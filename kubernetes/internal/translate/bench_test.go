package translate

import (
	"fmt"
	"io"
	"runtime"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
)

// putApp adds an Ingress with a host, a Service and a pod of its own.
func putApp(objects *Objects, n int, annotations map[string]string) {
	name := fmt.Sprintf("app-%d", n)
	meta := metav1.ObjectMeta{Namespace: "one", Name: name, Labels: map[string]string{discoveryv1.LabelServiceName: name}}
	objects.Put(&corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})
	objects.Put(&discoveryv1.EndpointSlice{
		ObjectMeta: meta, Ports: []discoveryv1.EndpointPort{{Port: new(int32(3000))}},
		Endpoints: []discoveryv1.Endpoint{{Addresses: []string{fmt.Sprintf("127.1.%d.%d", n/250, 1+n%250)}}},
	})
	meta.Annotations = annotations
	backend := networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
	rule := networkingv1.IngressRule{Host: name + ".test"}
	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{Path: "/", PathType: new(networkingv1.PathTypePrefix), Backend: backend}}}
	objects.Put(&networkingv1.Ingress{ObjectMeta: meta, Spec: networkingv1.IngressSpec{IngressClassName: new("gw"), Rules: []networkingv1.IngressRule{rule}}})
}

// BenchmarkChange is all that one more route costs among 5,000, each with a Service of its own.
func BenchmarkChange(b *testing.B) {
	b.Run("open", func(b *testing.B) { benchmarkChange(b, nil) })
	guard := map[string]string{nginxPrefix + "allowlist-source-range": "10.0.0.0/8"}
	b.Run("a tenth guarded", func(b *testing.B) { benchmarkChange(b, guard) })
	b.Run("and a default backend", func(b *testing.B) {
		benchmarkChange(b, guard, &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "two", Name: "rest"}, Spec: networkingv1.IngressSpec{
			IngressClassName: new("gw"), DefaultBackend: new(networkingv1.IngressBackend),
		}})
	})
}

func benchmarkChange(b *testing.B, ofEveryTenth map[string]string, others ...Object) {
	const apps = 5000
	var objects Objects
	objects.KeepTranslations()
	objects.Put(&networkingv1.IngressClass{ObjectMeta: metav1.ObjectMeta{Name: "gw"}, Spec: networkingv1.IngressClassSpec{Controller: ControllerName}})
	for n := 0; n < apps; n += 10 {
		putApp(&objects, n, ofEveryTenth)
		for i := 1; i < 10; i++ {
			putApp(&objects, n+i, nil)
		}
	}
	for _, object := range others {
		objects.Put(object)
	}
	settings := newSettings(b)
	result, err := Translate(&objects, settings, Validate)
	if err != nil {
		b.Fatal(err)
	}
	options := Options(func() *Result { return result })
	options.Log = io.Discard
	g, err := gateway.Start(result.Config, options)
	if err != nil {
		b.Fatal(err)
	}
	defer func() { _ = g.Shutdown(b.Context()) }()
	b.ReportAllocs()
	for n := apps; b.Loop(); n++ {
		putApp(&objects, n, nil)
		_, err := Translate(&objects, settings, func(next *Result) error {
			result, next.Config.Disposable = next, true
			return g.Reload(func() (*config.Config, error) { return next.Config, nil })
		})
		if err != nil {
			b.Fatal(err)
		}
		result.Config, objects.Served = nil, result.Report.Owners
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc+memory.StackInuse)/1e6, "live-MB")
	runtime.KeepAlive(&objects)
}
