//go:build cluster && linux

package test

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/gw/gw/internal/gwtest"
)

// startAsNginx runs gw-ingress for the class that the applications name.
func startAsNginx(t *testing.T) {
	args, err := shippedArgs()
	gwtest.Must(t, err)
	startReplica(t, nodeAddress, append(args, "--ingress-class=nginx")...).awaitReady(t)
}

// create adds an object for the time of the test.
func create(t *testing.T, object client.Object) {
	t.Helper()
	gwtest.Must(t, admin.Create(t.Context(), object))
	t.Cleanup(func() { gwtest.Must(t, admin.Delete(context.Background(), object)) })
}

// install applies a file of testdata/applications, after the Secrets and Services that it names. Each
// port of a Service gets two stand-ins for its pods, unless addresses has one under the Service's name.
func install(t *testing.T, name string, addresses map[string]string) {
	text, err := os.ReadFile("testdata/applications/" + name + ".yaml")
	gwtest.Must(t, err)
	var ingresses []*networkingv1.Ingress
	services := map[client.ObjectKey]map[networkingv1.ServiceBackendPort]*networkingv1.Ingress{}
	for document := range strings.SplitSeq(string(text), "---\n") {
		in := new(networkingv1.Ingress)
		gwtest.Must(t, yaml.UnmarshalStrict([]byte(document), in))
		ingresses = append(ingresses, in)
		gwtest.Must(t, client.IgnoreAlreadyExists(admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: in.Namespace}})))
		for _, entry := range in.Spec.TLS {
			chain, key, err := certutil.GenerateSelfSignedCertKey(entry.Hosts[0], nil, nil)
			gwtest.Must(t, err)
			create(t, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: in.Namespace, Name: entry.SecretName},
				Type: corev1.SecretTypeTLS, Data: map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key}})
		}
		for _, path := range in.Spec.Rules[0].HTTP.Paths {
			service := client.ObjectKey{Namespace: in.Namespace, Name: path.Backend.Service.Name}
			if services[service] == nil {
				services[service] = map[networkingv1.ServiceBackendPort]*networkingv1.Ingress{}
			}
			services[service][path.Backend.Service.Port] = in
		}
	}
	for service, ports := range services {
		createService(t, service, ports, addresses[service.Name])
	}
	for _, in := range ingresses {
		create(t, in)
	}
	for _, in := range ingresses {
		awaitOutput(t, nodeAddress, "-n", in.Namespace, "get", "ingress", in.Name)
	}
}

// createService takes, for each port, the Ingress that says which protocol it speaks.
func createService(t *testing.T, name client.ObjectKey, ports map[networkingv1.ServiceBackendPort]*networkingv1.Ingress, address string) {
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}}
	var users []*networkingv1.Ingress
	for port, in := range ports {
		users = append(users, in)
		service.Spec.Ports = append(service.Spec.Ports, corev1.ServicePort{
			Name: cmp.Or(port.Name, fmt.Sprint("port", port.Number)), Port: cmp.Or(port.Number, int32(len(users))),
		})
	}
	create(t, service)
	for i, port := range service.Spec.Ports {
		label, protocol := name.Name, users[i].Annotations[nginx+"backend-protocol"]
		if len(ports) > 1 {
			label += ":" + port.Name
		}
		pods := []string{address}
		if address == "" {
			pods = []string{standIn(t, label, protocol, nodeAddress+":0"), standIn(t, label, protocol, nodeAddress+":0")}
		}
		if users[i].Annotations[nginx+"service-upstream"] == "true" { // as kube-proxy would
			_, err := run("", "ip", "addr", "add", service.Spec.ClusterIP+"/32", "dev", "lo")
			gwtest.Must(t, err)
			standIn(t, label+"-by-cluster-ip", protocol, fmt.Sprint(service.Spec.ClusterIP, ":", port.Port))
		}
		for _, pod := range pods {
			number, err := strconv.ParseInt(strings.TrimPrefix(pod, nodeAddress+":"), 10, 32)
			gwtest.Must(t, err)
			create(t, &discoveryv1.EndpointSlice{
				ObjectMeta:  metav1.ObjectMeta{Namespace: name.Namespace, GenerateName: name.Name, Labels: map[string]string{discoveryv1.LabelServiceName: name.Name}},
				AddressType: discoveryv1.AddressTypeIPv4, Endpoints: []discoveryv1.Endpoint{{Addresses: []string{nodeAddress}}},
				Ports: []discoveryv1.EndpointPort{{Name: &port.Name, Port: new(int32(number))}},
			})
		}
	}
}

// serveAt runs a server for the time of the test, and returns its address. protocol is a value of backend-protocol.
func serveAt(t *testing.T, address, protocol string, handler http.HandlerFunc) string {
	socket, err := net.Listen("tcp", address)
	gwtest.Must(t, err)
	server := &httptest.Server{Listener: socket, Config: &http.Server{Handler: handler}}
	switch protocol {
	case "HTTPS":
		server.TLS = &tls.Config{NextProtos: []string{"http/1.1"}}
		server.StartTLS()
	case "GRPC":
		server.Config.Protocols = gwtest.HTTPProtocols("h2c")
		fallthrough
	default:
		server.Start()
	}
	t.Cleanup(server.Close)
	return socket.Addr().String()
}

// standIn responds with its label, the target and the size of the body, and tells in headers what else it got.
func standIn(t *testing.T, label, protocol, address string) string {
	return serveAt(t, address, protocol, func(w http.ResponseWriter, r *http.Request) {
		size, _ := io.Copy(io.Discard, r.Body)
		for name, values := range r.Header {
			w.Header()["Got-"+name] = values
		}
		w.Header().Set("Got-Protocol", r.Proto)
		w.Header().Set("Pod", fmt.Sprint(r.Context().Value(http.LocalAddrContextKey)))
		w.Header().Set("X-Powered-By", "a stand-in")
		w.Header().Set("X-Large", strings.Repeat("x", 20<<10))
		if r.TLS != nil {
			w.Header().Set("Got-Server-Name", r.TLS.ServerName)
		}
		if r.Header.Get("Upgrade") != "" {
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", r.Header.Get("Upgrade"))
			w.WriteHeader(http.StatusSwitchingProtocols)
			if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
				fmt.Fprint(conn, label, " upgraded")
				_ = conn.Close()
			}
			return
		}
		fmt.Fprint(w, label, " ", r.RequestURI, " ", size)
	})
}
