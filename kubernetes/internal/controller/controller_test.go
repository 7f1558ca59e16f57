package controller

import (
	"fmt"
	"reflect"
	"runtime/debug"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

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
		gwtest.Equal(t, "reloads", c.applyChanges(c.changes.take()), r.reloads)
	})
}

// An informer may trim an object again when it lists anew.
func TestTrimmedSliceKeepsItsService(t *testing.T) {
	for _, service := range []string{"app", ""} {
		var slice any = &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: service}}}
		for range 2 {
			slice = trim(slice)
			gwtest.Equal(t, "the Service", slice.(*translate.Slice).Service().Name, service)
		}
	}
}

func TestNewStatusLeavesAnIngressAsItIs(t *testing.T) {
	version := func(number string, generation int64, address string) *networkingv1.Ingress {
		in := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{ResourceVersion: number, Generation: generation}}
		setIngressStatus(&in.Status, []string{address}, true)
		return in
	}
	first := newWatchedIngress(version("1", 1, "old.test"), nil)
	published := newWatchedIngress(version("2", 1, "new.test"), first)
	gwtest.Equal(t, "the version", published.meta().ResourceVersion, "2")
	gwtest.Equal(t, "the status is new", hasIngressStatus(published.status, []string{"new.test"}, true), true)
	all := changes{}
	all.add(first, published)
	gwtest.Equal(t, "changes by a status", len(all.take()), 0)
	all.add(published, newWatchedIngress(version("3", 2, "new.test"), published))
	all.add(published, nil)
	gwtest.Equal(t, "changes by an edit and a deletion", len(all.take()), 2)
}

func TestStatusIsTranslatedOnceAnIngressIsNotServed(t *testing.T) {
	c, store := new(Controller), toolscache.NewStore(toolscache.MetaNamespaceKeyFunc)
	c.cache.stores.Store(storeKey{kind: reflect.TypeFor[*networkingv1.Ingress]()}, store)
	for i, step := range []struct {
		served        bool
		generation    int64
		address, want string
	}{{false, 1, "a.test", "a.test"}, {true, 1, "b.test", "a.test"}, {true, 2, "b.test", "b.test"}, {false, 2, "c.test", "c.test"}} {
		in := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "one", Name: "site", Generation: step.generation}}
		setIngressStatus(&in.Status, []string{step.address}, true)
		inForce := new(translate.Result)
		inForce.Report.Ingresses = map[translate.Name]bool{translate.NameOf(in): step.served}
		c.reported.Store(inForce)
		kept, err := c.keep(in)
		gwtest.Must(t, err)
		gwtest.Must(t, store.Update(kept))
		gwtest.Equal(t, fmt.Sprint("step ", i), hasIngressStatus(kept.(*watchedIngress).translated.Status, []string{step.want}, true), true)
	}
}

func TestBusyProcessIsCollectedLessOften(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	c := newCollector()
	for _, step := range []struct {
		used       time.Duration
		live, want uint64
	}{{busyTime / 2, 1 << 30, quietGCPercent}, {busyTime, 1 << 30, busyGCPercent}, {0, 1 << 30, quietGCPercent}, {0, 2 * leastRoom, 50}, {0, 0, 100}} {
		c.pace(c.counted+step.used, step.live)
		c.postpone(1)()
		gwtest.Equal(t, "GOGC", readMetric("/gc/gogc:percent"), step.want)
	}
}
