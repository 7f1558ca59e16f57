package controller

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/kubernetes/internal/translate"
)

func TestClosedRouteHasAMetricAndALogLine(t *testing.T) {
	var log strings.Builder
	anyPort := config.Listener{Address: "127.0.0.1:0"}
	c := &Controller{Log: zerolog.New(&log), Settings: translate.Settings{
		Base: config.Config{Admin: config.Admin{Address: anyPort.Address}, Log: config.Log{Level: "error"}}, HTTP: anyPort, HTTPS: anyPort,
		IngressClasses: []string{""}, SelfSigned: gwtest.NewAuthority(t).Issue(t, "self-signed").Certificate,
	}}
	for _, namespace := range []string{"one", "two"} {
		const path = "{path: %s, backend: {service: {name: app, port: {number: 80}}}}"
		ingress := new(networkingv1.Ingress)
		gwtest.Must(t, yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {namespace: %s, name: shop}, spec: {rules: [{host: shop.test, http: {paths: ["+path+", "+path+"]}}]}}", namespace, "/a", "/b"), ingress))
		c.objects.Put(ingress)
	}
	addService := func(namespace string) {
		service := &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
		service.Namespace, service.Name = namespace, "app"
		c.objects.Put(service)
	}
	addService("two")
	scrape := func() string {
		gwtest.Must(t, c.reconfigure())
		resp, err := http.Get("http://" + c.gateway.AdminAddr().String() + "/metrics")
		gwtest.Must(t, err)
		defer resp.Body.Close()
		text, err := io.ReadAll(resp.Body)
		gwtest.Must(t, err)
		return string(text)
	}
	scrape()
	defer func() { _ = c.gateway.Shutdown(t.Context()) }()
	metrics := scrape()
	gwtest.Contains(t, metrics, `gw_ingress_routes_closed{namespace="one",reason="service"} 2`, `gw_ingress_routes_closed{namespace="two",reason="host"} 1`,
		`gw_ingress_route_info{route="Ingress/one/shop shop.test/a",pool="",namespace="one",kind="Ingress",name="shop",service=""} 1`)
	gwtest.Equal(t, "lines after two reloads", strings.Count(log.String(), `"route closed"`), 2)
	gwtest.Contains(t, log.String(), `"level":"warn","kind":"Ingress","namespace":"one","name":"shop","reason":"service","cause":"closed: there is no Service one/app"`)
	for _, file := range []string{"deploy/prometheus/alerts.yaml", "docs/metrics.md", "docs/ingress-move.md"} {
		text, err := os.ReadFile("../../../" + file)
		gwtest.Must(t, err)
		gwtest.Contains(t, metrics, regexp.MustCompile(`gw_ingress_\w+`).FindAllString(string(text), -1)...)
	}

	addService("one")
	metrics = scrape()
	const joined = `{route="Ingress/one/shop shop.test/a",pool="one/app:80"`
	gwtest.Contains(t, metrics, "gw_request_errors_total"+joined+"}", "gw_ingress_route_info"+joined+`,namespace="one",kind="Ingress",name="shop",service="app"} 1`)
	gwtest.Lacks(t, metrics, `reason="service"`)
	gwtest.Contains(t, log.String(), `"namespace":"one","name":"shop","message":"route no longer closed"`)
}
