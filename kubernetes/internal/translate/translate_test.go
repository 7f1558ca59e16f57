package translate

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	gatewayv1beta1 "sigs.k8s.io/gateway-api/apis/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// row is a cluster, and what gw then does. Every cluster has the classes named gw, and in each of the
// namespaces one and two the Services a and b, whose pod responds with "NAMESPACE/NAME TARGET".
type row struct {
	// objects are "KIND NAMESPACE/NAME FIELDS", oldest first. FIELDS is YAML, in which n/ and g/ stand for the annotations' prefixes.
	objects  []string
	settings func(*Settings)
	// responses has, for "[METHOD] URL [| HEADER]...", the start of "STATUS BODY", or of "STATUS LOCATION".
	responses map[string]string
	// events has a part of each Event, as "NAME: MESSAGE", in order.
	events []string
	// conditions are among those that describeConditions gives.
	conditions []string
}

type testObject interface {
	metav1.Object
	Object
}

func parseObject(t *testing.T, text string, age int) testObject {
	t.Helper()
	words := strings.SplitN(text+" ", " ", 3)
	object := map[string]testObject{
		"Namespace": &corev1.Namespace{}, "Service": &corev1.Service{}, "Secret": &corev1.Secret{}, "EndpointSlice": &discoveryv1.EndpointSlice{},
		"IngressClass": &networkingv1.IngressClass{}, "Ingress": &networkingv1.Ingress{}, "ReferenceGrant": &gatewayv1beta1.ReferenceGrant{},
		"GatewayClass": &gatewayv1.GatewayClass{}, "Gateway": &gatewayv1.Gateway{}, "HTTPRoute": &gatewayv1.HTTPRoute{}, "GRPCRoute": &gatewayv1.GRPCRoute{},
		"BackendTLSPolicy": &gatewayv1.BackendTLSPolicy{}, "TLSRoute": &gatewayv1.TLSRoute{}, "TCPRoute": &gatewayv1.TCPRoute{}, "ConfigMap": &corev1.ConfigMap{},
	}[words[0]]
	fields := strings.NewReplacer(" n/", " "+nginxPrefix, " g/", " "+ownPrefix).Replace(words[2])
	gwtest.Must(t, yaml.UnmarshalStrict([]byte("{"+fields+"}"), object))
	namespace, name, _ := strings.Cut(words[1], "/")
	object.SetNamespace(namespace)
	object.SetName(name)
	object.SetCreationTimestamp(metav1.NewTime(time.Unix(int64(age), 0)))
	return object
}

func newCluster(t *testing.T, texts ...string) *Objects {
	t.Helper()
	all := []string{
		"IngressClass /gw metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}, spec: {controller: " + ControllerName + "}",
		"GatewayClass /gw spec: {controllerName: " + ControllerName + "}",
		"Namespace /one", "Namespace /two metadata: {labels: {team: two}}",
	}
	for _, name := range []string{"one/a", "one/b", "two/a", "two/b"} {
		_, port, _ := net.SplitHostPort(gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
			for header, values := range r.Header {
				w.Header()["Got-"+header] = values
			}
			w.Header().Set("Got-Host", r.Host)
			if strings.HasSuffix(r.URL.Path, "/auth") && r.Header.Get("X-Token") != "right" {
				w.WriteHeader(http.StatusUnauthorized)
			}
			_, _ = io.WriteString(w, name+" "+r.RequestURI+" "+r.Header.Get("X-Note")+r.Header.Get("Proxy")+" "+r.Header.Get("X-Real-IP"))
			if r.Header.Get("X-Sent-From") != "" {
				fmt.Fprintln(w, "", r.Host, r.Header.Get("X-Original-URL"), r.Header.Get("X-Original-Method"), r.Header.Get("X-Auth-Request-Redirect"), "")
			}
		}))
		all = append(all, "Service "+name+" spec: {ports: [{name: web, port: 80}]}", fmt.Sprintf(
			"EndpointSlice %s metadata: {labels: {kubernetes.io/service-name: %s}}, ports: [{name: web, port: %s}], endpoints: [{addresses: [127.0.0.1]}]", name, name[4:], port))
	}
	objects := new(Objects)
	for age, text := range append(all, texts...) {
		objects.Put(parseObject(t, text, age))
	}
	return objects
}

func newSettings(t testing.TB) *Settings {
	anyPort := config.Listener{Address: "127.0.0.1:0"}
	return &Settings{
		Base: config.Config{Admin: config.Admin{Address: anyPort.Address}}, HTTP: anyPort, HTTPS: anyPort,
		SelfSigned: gwtest.NewAuthority(t).Issue(t, "self-signed").Certificate,
	}
}

func serve(t *testing.T, objects *Objects, settings *Settings) (result *Result, g *gateway.Gateway) {
	t.Helper()
	result, err := Translate(objects, settings, func(offered *Result) (err error) {
		options := Options(func() *Result { return offered })
		options.Log = io.Discard
		g, err = gateway.Start(offered.Config, options)
		return err
	})
	gwtest.Must(t, err)
	t.Cleanup(func() { _ = g.Shutdown(context.Background()) })
	return result, g
}

func (r row) run(t *testing.T) {
	objects, settings := newCluster(t, r.objects...), newSettings(t)
	if r.settings != nil {
		r.settings(settings)
	}
	result, g := serve(t, objects, settings)
	for request, want := range r.responses {
		if got := send(t, g, request); !strings.HasPrefix(got+" ", want+" ") {
			t.Errorf("%s: got %q, want %q", request, got, want)
		}
	}
	var events []string
	for _, e := range result.Report.Events {
		events = append(events, e.Object.GetName()+": "+e.Message)
	}
	if len(events) != len(r.events) {
		t.Fatalf("got the Events %q, want %q", events, r.events)
	}
	for i, part := range r.events {
		name, message, _ := strings.Cut(part, ": ")
		gwtest.Contains(t, events[i], name+": ", message)
	}
	gwtest.Contains(t, describeConditions(&result.Report), r.conditions...)

	comparableConfig := func() *config.Config {
		cfg := translateOnce(objects, settings, nil).Config
		for i := range cfg.Routes {
			cfg.Routes[i].MatchHost, cfg.Routes[i].ExemptFrom = nil, nil
		}
		return cfg
	}
	if !reflect.DeepEqual(comparableConfig(), comparableConfig()) {
		t.Error("the same objects give another config")
	}
	objects.KeepTranslations()
	gwtest.Must(t, compareWithWhole(objects, settings))
}

func send(t *testing.T, g *gateway.Gateway, request string) string {
	t.Helper()
	parts := strings.Split(request, " | ")
	method, url, hasMethod := strings.Cut(parts[0], " ")
	var body io.Reader
	if hasMethod {
		body = strings.NewReader(`{"n": 1}`)
	} else {
		method, url = "GET", parts[0]
	}
	req := gwtest.NewRequest(t, method, url, body, parts[1:]...)
	transport := &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", g.Addr(req.URL.Scheme).String())
		},
	}
	resp, err := transport.RoundTrip(req)
	gwtest.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	gwtest.Must(t, err)
	return fmt.Sprint(resp.StatusCode, " ", cmp.Or(resp.Header.Get("Location"), string(text)))
}

// describeConditions gives lines such as "web Accepted=False/NoMatchingParent", and for a listener "web.http ...".
func describeConditions(report *Report) string {
	var text strings.Builder
	describe := func(name string, conditions []metav1.Condition) {
		for _, c := range conditions {
			fmt.Fprintf(&text, "%s %s=%s/%s\n", name, c.Type, c.Status, c.Reason)
		}
	}
	for name, status := range report.Gateways {
		describe(name.Name, status.Conditions)
		for _, l := range status.Listeners {
			describe(name.Name+"."+string(l.Name), l.Conditions)
		}
	}
	for _, routes := range []map[Name][]gatewayv1.RouteParentStatus{report.HTTPRoutes, report.GRPCRoutes, report.TLSRoutes, report.TCPRoutes} {
		for name, parents := range routes {
			for _, parent := range parents {
				describe(name.Name, parent.Conditions)
			}
		}
	}
	for name, ancestors := range report.TLSPolicies {
		for _, ancestor := range ancestors {
			describe(name.Name, ancestor.Conditions)
		}
	}
	return text.String()
}

func runRows(t *testing.T, rows map[string]row) {
	gwtest.Cases(t, rows, func(t *testing.T, r row) { r.run(t) })
}

// newIngress takes paths as "HOST PATH SERVICE", with - for no host, = before an Exact path and + before a Prefix.
func newIngress(name, annotations string, paths ...string) string {
	var rules []string
	for _, path := range paths {
		words, kind := strings.Fields(path), "ImplementationSpecific"
		if marked := map[byte]string{'=': "Exact", '+': "Prefix"}[words[1][0]]; marked != "" {
			words[1], kind = words[1][1:], marked
		}
		rules = append(rules, fmt.Sprintf("{host: '%s', http: {paths: [{path: '%s', pathType: %s, backend: {service: {name: %s, port: {name: web}}}}]}}",
			strings.TrimPrefix(words[0], "-"), words[1], kind, words[2]))
	}
	return fmt.Sprintf("Ingress %s metadata: {annotations: { %s}}, spec: {rules: [%s]}", name, annotations, strings.Join(rules, ", "))
}

// withSpec adds fields to the spec that ends an object.
func withSpec(object, fields string) string { return object[:len(object)-1] + ", " + fields + "}" }

// grant opens the namespace two to the namespace one.
func grant(group, kind, to string) string {
	return fmt.Sprintf("ReferenceGrant two/%s spec: {from: [{group: %s, kind: %s, namespace: one}], to: [{group: '', kind: %s}]}", strings.ToLower(to), group, kind, to)
}

func TestFaultOfSettingsIsAnError(t *testing.T) {
	settings := newSettings(t)
	settings.HTTP.Address = "no port"
	if _, err := Translate(newCluster(t), settings, Validate); err == nil || !strings.Contains(err.Error(), "listeners.http.address") {
		t.Errorf("got %v", err)
	}
}

func TestAddresses(t *testing.T) {
	for service, want := range map[string]string{
		"spec: {type: LoadBalancer, clusterIPs: [10.0.0.1]}":                                              "[]",
		"spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}, {hostname: a}]}}": "[192.0.2.1 a]",
		"spec: {clusterIPs: [10.0.0.1]}":                                                                  "[10.0.0.1]",
	} {
		settings := newSettings(t)
		settings.PublishService = Name{Namespace: "one", Name: "gw"}
		result, err := Translate(newCluster(t, "Service one/gw "+service), settings, Validate)
		gwtest.Must(t, err)
		gwtest.Equal(t, service, fmt.Sprint(result.Report.Addresses), want)
	}
}
