package check

import (
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/kubernetes/internal/controller"
	"github.com/gw/gw/kubernetes/internal/translate"
)

// No API server has judged the objects of a file, or filled in their defaults.
func FuzzManifests(f *testing.F) {
	const api = "---\n{apiVersion: gateway.networking.k8s.io/v1, metadata: {name: a}, "
	const ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, "
	route := func(kind, rules string) string {
		return api + "kind: " + kind + ", spec: {parentRefs: [{name: a}], rules: [" + rules + "]}}\n"
	}
	gateway := func(listeners string) string { return api + "kind: Gateway, spec: {listeners: [" + listeners + "]}}\n" }
	for _, seed := range []string{
		ingress + "spec: {tls: [{}], defaultBackend: {}, rules: [{host: '*', http: {paths: [{pathType: ImplementationSpecific}, {path: /x, pathType: Exact, backend: {service: {}}}]}}, {host: 'A b'}]}}",
		"{kind: List, items: [null, {}, " + ingress + "}]}",
		route("HTTPRoute", "{}, {matches: [{path: {}, headers: [{}], queryParams: [{}]}], backendRefs: [{}, {name: a, filters: [{}]}], timeouts: {}, retry: {}}"),
		route("HTTPRoute", "{filters: [{type: RequestRedirect}]}, {filters: [{type: URLRewrite}]}, {filters: [{type: RequestHeaderModifier}]}"),
		route("HTTPRoute", "{filters: [{type: RequestMirror}]}, {filters: [{type: CORS}]}, {filters: [{type: ResponseHeaderModifier}]}"),
		route("HTTPRoute", "{filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplaceFullPath}}}]}"),
		route("GRPCRoute", "{matches: [{method: {}}], filters: [{type: RequestMirror}]}"),
		gateway("{}, {protocol: HTTPS}, {protocol: TLS, port: 1}, {protocol: TCP, port: 2}") + route("TLSRoute", "") + route("TCPRoute", "{}"),
	} {
		f.Add(seed)
	}
	scheme, err := controller.NewScheme()
	if err != nil {
		f.Fatal(err)
	}
	settings := translate.Settings{
		HTTP: config.Listener{Address: ":8080"}, HTTPS: config.Listener{Address: ":8443"}, SelfSigned: gwtest.NewAuthority(f).Issue(f, "self-signed").Certificate,
	}
	f.Fuzz(func(t *testing.T, text string) {
		manifests := &Manifests{Scheme: scheme, Namespace: "default"}
		if manifests.Read(strings.NewReader(text)) != nil {
			return
		}
		checked, err := translate.Check(&manifests.Objects, settings, manifests.Gaps())
		if err != nil {
			return
		}
		report, summary := Describe(checked)
		if n := strings.Count("\n"+report, "\nclosed "); n != summary.Closed {
			t.Errorf("%d objects are closed, and %d lines say so:\n%s", summary.Closed, n, report)
		}
	})
}
