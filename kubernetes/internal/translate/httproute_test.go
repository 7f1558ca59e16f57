package translate

import (
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

// tlsPolicy is for a port of the Service of its own name.
func tlsPolicy(name, port string) string {
	return "BackendTLSPolicy " + name + " spec: {targetRefs: [{group: '', kind: Service, name: " + name[4:] + ", sectionName: " + port + "}], validation: {hostname: a.test}}"
}

func TestHTTPRoutes(t *testing.T) {
	routed := func(rules string, more ...string) []string {
		return append(more, webGateway, newRoute("one/app", "[]", rules))
	}
	const otherNamespace = "{backendRefs: [{namespace: two, name: a, port: 80}]}"
	runRows(t, map[string]row{
		"exact, then method, then headers": {
			objects: routed("{matches: [{path: {value: /x}, headers: [{name: A, value: '1'}, {name: B, value: '1'}]}], " + to("a") + "}," +
				"{matches: [{path: {value: /x}, method: POST}, {path: {type: Exact, value: /x}}], " + to("b") + "}"),
			responses: map[string]string{
				"http://h.test/x/y | A: 1 | B: 1": "200 one/a", "POST http://h.test/x/y | A: 1 | B: 1": "200 one/b",
				"http://h.test/x | A: 1 | B: 1": "200 one/b", "http://h.test/x/y": "404",
			},
		},
		"a pattern": {
			objects:   routed("{matches: [{path: {type: RegularExpression, value: '/u/[0-9]+'}}], " + to("a") + "}"),
			responses: map[string]string{"http://h.test/u/12": "200", "http://h.test/u/12/x": "404"},
		},
		"another namespace's Service": {
			objects: routed(otherNamespace), responses: map[string]string{"http://h.test/": "500"},
			conditions: []string{"app Accepted=True", "app ResolvedRefs=False/RefNotPermitted"},
		},
		"with a grant for another kind": {
			objects:   routed(otherNamespace, grant("gateway.networking.k8s.io", "GRPCRoute", "Service")),
			responses: map[string]string{"http://h.test/": "500"},
		},
		"with a grant": {
			objects:   routed(otherNamespace, grant("gateway.networking.k8s.io", "HTTPRoute", "Service")),
			responses: map[string]string{"http://h.test/": "200 two/a"}, conditions: []string{"app ResolvedRefs=True"},
		},
		"headers and redirects": {
			objects: routed("{filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Note, value: set}]}}], " + to("a") + "}," +
				"{matches: [{path: {value: /port}}], filters: [{type: RequestRedirect, requestRedirect: {port: 81}}]}," +
				"{matches: [{path: {value: /old}}], filters: [{type: RequestRedirect, requestRedirect: {scheme: https, path: {type: ReplacePrefixMatch, replacePrefixMatch: /new}}}]}"),
			responses: map[string]string{"http://h.test/": "200 one/a / set", "http://h.test/port?q": "302 http://h.test:81/port?q", "http://h.test/old/x": "302 https://h.test/new/x"},
		},
		"an unknown filter closes its rule": {
			objects:   routed("{" + to("a") + "}, {matches: [{path: {value: /in}}], filters: [{type: ExtensionRef}], " + to("a") + "}"),
			responses: map[string]string{"http://h.test/": "200", "http://h.test/in": "500"},
			events:    []string{"app: ExtensionRef"}, conditions: []string{"app Accepted=True", "app PartiallyInvalid=True/UnsupportedValue"},
		},
		"a guard of nginx closes it": {
			objects:   []string{webGateway, "HTTPRoute one/app metadata: {annotations: { n/auth-url: 'http://b/auth', n/limit-rps: '1'}}, spec: {parentRefs: [{name: web}], rules: [{" + to("a") + "}]}"},
			responses: map[string]string{"http://h.test/": "500"},
			events:    []string{"app: limit-rps", "app: auth-url may guard"}, conditions: []string{"app Accepted=False"},
		},
		"a BackendTLSPolicy closes it": {
			objects: routed("{"+to("a")+"}", tlsPolicy("one/a", "web")), responses: map[string]string{"http://h.test/": "500"},
			events: []string{"app: BackendTLSPolicy one/a"}, conditions: []string{"app Accepted=False", "app ResolvedRefs=False/UnsupportedProtocol"},
		},
		"but not that of another port or Service": {
			objects:   routed("{"+to("a")+"}", tlsPolicy("one/a", "admin"), tlsPolicy("one/b", "web"), tlsPolicy("two/a", "web")),
			responses: map[string]string{"http://h.test/": "200"},
		},
		"no rule is usable": {
			objects:   routed("{matches: [{headers: [{name: A, type: RegularExpression, value: '.*'}]}], " + to("a") + "}"),
			responses: map[string]string{"http://h.test/ | A: .*": "404"},
			events:    []string{"app: exact value"}, conditions: []string{"app Accepted=False/UnsupportedValue"},
		},
		"a gRPC method is a path": {
			objects:    []string{webGateway, "GRPCRoute one/rpc spec: {parentRefs: [{name: web}], rules: [{matches: [{method: {method: Get}}, {method: {service: a.B}}], " + to("none") + "}]}"},
			responses:  map[string]string{"http://h.test/x.Y/Get": "503", "http://h.test/a.B/Put": "503", "http://h.test/x.Y/Put": "404"},
			conditions: []string{"rpc ResolvedRefs=False/BackendNotFound"},
		},
	})
}

func TestHTTPRouteLimits(t *testing.T) {
	for timeouts, want := range map[string][2]time.Duration{
		"{}": {0, 0}, "{backendRequest: 0s}": {maxDuration, 0}, "{backendRequest: 5s}": {5 * time.Second, 0},
		"{request: 0s}": {maxDuration, 0}, "{request: 9s, backendRequest: 0s}": {9 * time.Second, 0}, "{request: 0s, backendRequest: 5s}": {maxDuration, 5 * time.Second},
	} {
		result, err := Translate(newCluster(t, webGateway, newRoute("one/app", "[]", "{timeouts: "+timeouts+", "+to("a")+"}")), newSettings(t), Validate)
		gwtest.Must(t, err)
		r := result.Config.Routes[0]
		pool := result.Config.Pools[r.Pool]
		gwtest.Equal(t, timeouts, [2]time.Duration{pool.Transport.Call, pool.Retry.AttemptTimeout}, want)
		gwtest.Equal(t, "the largest body", []config.Size{r.MaxRequestBytes, pool.Transport.PayloadMaxBytes}, []config.Size{maxSize, 0})
	}
}
