//go:build cluster && linux

package test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/gw/gw/internal/gwtest"
)

var figures = flag.Bool("figures", false, "measure how fast changes are served")

var routesPerService = flag.Int("routes-per-service", 1, "how many routes of the figures share a Service")

const rounds = 9

// TestFigures prints the figures of docs/kubernetes.md, and judges none. Each time
// runs from before the request to the API server until gw-ingress gives the new response.
func TestFigures(t *testing.T) {
	if !*figures {
		t.Skip("make kubernetes-figures runs it")
	}
	apply(t, app, "measured", 2, 1)
	awaitOutput(t, "2", "get", "deployment", "measured", "-o", "jsonpath={.status.readyReplicas}")
	var pods corev1.PodList
	gwtest.Must(t, admin.List(t.Context(), &pods, client.MatchingLabels{"app": "measured"}))
	r := startReplica(t, nodeAddress).awaitReady(t)

	made := 0
	for _, routes := range []int{10, 5000} {
		var creating errgroup.Group
		creating.SetLimit(16)
		for ; made < routes; made++ {
			n := made
			creating.Go(func() error { return createRoute(t.Context(), n, pods.Items[0].Status.PodIP) })
		}
		gwtest.Must(t, creating.Wait())
		gwtest.Must(t, poll(func() error { return allPublished(t.Context()) }))

		newRoute := measure(t, func(round int) (url, want string) {
			name := fmt.Sprintf("new-%d-%d", routes, round)
			gwtest.Must(t, createIngress(t.Context(), name, "service-0"))
			return "http://" + name + ".test/", "measured-"
		})
		newEndpoint := measure(t, func(round int) (url, want string) {
			pod := pods.Items[(round+1)%2]
			gwtest.Must(t, admin.Update(t.Context(), endpointSlice("service-0", pod.Status.PodIP)))
			return "http://route-0.test/", pod.Name
		})
		gwtest.Must(t, admin.Update(t.Context(), endpointSlice("service-0", pods.Items[0].Status.PodIP)))
		t.Logf("%d routes: a new route %s; a new endpoint %s; %s", routes, newRoute, newEndpoint, r.memory(t))
	}
	r.stop()
	began := time.Now()
	r = startReplica(t, nodeAddress).awaitReady(t)
	t.Logf("a start with all of them: ready after %v; %s", time.Since(began).Round(10*time.Millisecond), r.memory(t))
}

// memory gives the peak, the present size, and the part of that which is the program's file.
func (r *replica) memory(t *testing.T) string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.Process.Pid))
	gwtest.Must(t, err)
	lines := regexp.MustCompile(`(VmHWM|VmRSS|RssFile):.*`).FindAllString(string(status), -1)
	return strings.Join(strings.Fields(strings.Join(lines, " ")), " ")
}

func measure(t *testing.T, change func(round int) (url, want string)) string {
	var times []time.Duration
	for round := range rounds {
		time.Sleep(300 * time.Millisecond) // for the last change's status
		began := time.Now()
		url, want := change(round)
		for !strings.Contains(send("GET", url).body, want) {
			if time.Since(began) > timeout {
				t.Fatalf("%s is not served", url)
			}
			time.Sleep(max(500*time.Microsecond, time.Since(began)/50))
		}
		times = append(times, time.Since(began).Round(100*time.Microsecond))
	}
	slices.Sort(times)
	return fmt.Sprintf("median %v, worst %v", times[rounds/2], times[rounds-1])
}

func createRoute(ctx context.Context, n int, address string) error {
	service := fmt.Sprintf("service-%d", n / *routesPerService)
	if n%*routesPerService == 0 {
		spec := corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 80}}}
		if err := admin.Create(ctx, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: service}, Spec: spec}); err != nil {
			return err
		}
		if err := admin.Create(ctx, endpointSlice(service, address)); err != nil {
			return err
		}
	}
	return createIngress(ctx, fmt.Sprintf("route-%d", n), service)
}

func createIngress(ctx context.Context, name, service string) error {
	object := &networkingv1.Ingress{ObjectMeta: metav1.ObjectMeta{Namespace: "default"}}
	if err := yaml.Unmarshal(fmt.Appendf(nil, ingress, name, "/", service, ""), object); err != nil {
		return err
	}
	return admin.Create(ctx, object)
}

func endpointSlice(service, address string) *discoveryv1.EndpointSlice {
	return &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: "default", Name: service, Labels: map[string]string{discoveryv1.LabelServiceName: service}},
		AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{address}}},
		Ports: []discoveryv1.EndpointPort{{Port: new(int32(3000))}},
	}
}

func allPublished(ctx context.Context) error {
	time.Sleep(time.Second) // a list of all is costly
	var all networkingv1.IngressList
	if err := admin.List(ctx, &all); err != nil {
		return err
	}
	for _, object := range all.Items {
		if len(object.Status.LoadBalancer.Ingress) == 0 {
			return fmt.Errorf("%s has no address", object.Name)
		}
	}
	return nil
}
