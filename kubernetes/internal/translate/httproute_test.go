package translate

import (
	"fmt"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

// newTLSPolicy is for a port of the Service of its own name.
func newTLSPolicy(name, port string) string {
	return "BackendTLSPolicy " + name + " spec: {targetRefs: [{group: '', kind: Service, name: " + name[4:] + ", sectionName: " + port + "}], validation: {hostname: a.test}}"
}

const noteFilter = "{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: X-Note, value: set}]}}"

func mirrorFilter(namespace string) string {
	return "{type: RequestMirror, requestMirror: {backendRef: {namespace: " + namespace + ", name: b, port: 80}, fraction: {numerator: 1, denominator: 4}}}"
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
		"a BackendTLSPolicy with no authority closes it": {
			objects: routed("{"+to("a")+"}", newTLSPolicy("one/a", "web")), responses: map[string]string{"http://h.test/": "500"},
			conditions: []string{"a Accepted=False/Invalid", "app ResolvedRefs=False/UnsupportedProtocol"},
		},
		"but not that of another port or Service": {
			objects:   routed("{"+to("a")+"}", newTLSPolicy("one/a", "admin"), newTLSPolicy("one/b", "web"), newTLSPolicy("two/a", "web")),
			responses: map[string]string{"http://h.test/": "200"},
		},
		"GET is not HEAD": {
			objects:   routed("{matches: [{method: GET}], " + to("a") + "}"),
			responses: map[string]string{"http://h.test/": "200", "HEAD http://h.test/": "404"},
		},
		"a redirect to the request's own URL, unless it names the scheme": {
			objects: routed("{matches: [{path: {value: /form}}], filters: [{type: RequestRedirect, requestRedirect: {statusCode: 303}}]}," +
				"{filters: [{type: RequestRedirect, requestRedirect: {scheme: http}}]}, {" + to("a") + "}"),
			responses: map[string]string{"POST http://h.test/form": "303 http://h.test/form", "http://h.test/": "200"},
		},
		"filters on one backend": {
			objects: routed("{backendRefs: [{name: a, port: 80, filters: [" + noteFilter + "]}, {name: b, port: 80, weight: 0}]}," +
				"{matches: [{path: {value: /in}}], backendRefs: [{name: a, port: 80, filters: [{type: ExtensionRef}]}]}"),
			responses: map[string]string{"http://h.test/ | X-Note: own": "200 one/a / set", "http://h.test/in": "500"},
			events:    []string{"app: no ExtensionRef filter for one backend"},
		},
		"a mirror that is not permitted is left out": {
			objects:   routed("{filters: [" + mirrorFilter("two") + "], " + to("a") + "}"),
			responses: map[string]string{"http://h.test/": "200 one/a"},
			events:    []string{"app: a mirror"}, conditions: []string{"app Accepted=True", "app ResolvedRefs=False/RefNotPermitted"},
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

// ruleOf returns the route of a rule, and its pool.
func ruleOf(t *testing.T, fields string) (config.Route, config.Pool) {
	t.Helper()
	result, err := Translate(newCluster(t, webGateway, newRoute("one/app", "[]", "{"+fields+", "+to("a")+"}")), newSettings(t), Validate)
	gwtest.Must(t, err)
	gwtest.Equal(t, "Events", len(result.Report.Events), 0)
	return result.Config.Routes[0], result.Config.Pools[result.Config.Routes[0].Pool]
}

func TestRetries(t *testing.T) {
	for fields, want := range map[string]config.Retry{
		"retry: {}":                          {Attempts: 3, Budget: 2},
		"retry: {attempts: 0, codes: [500]}": {Attempts: 1},
		"retry: {attempts: 5000}":            {Attempts: 1000, Budget: 100},
		"retry: {attempts: 3, codes: [500], backoff: 2s}, timeouts: {backendRequest: 1s}": {
			Attempts: 4, Budget: 3, On: []int{500}, Backoff: 4 * time.Second, MaxBackoff: 4 * time.Second, AttemptTimeout: time.Second,
		},
	} {
		_, pool := ruleOf(t, fields)
		gwtest.Equal(t, fields, pool.Retry, want)
	}
}

func TestCORSAllowsOnlyWhatItLists(t *testing.T) {
	for cors, want := range map[string]string{
		"{}": "&{[https://nobody.invalid] [GET HEAD POST] [Accept] [] false 5s}",
		"{allowOrigins: ['*', 'https://*.a.test:443'], allowMethods: ['*'], allowHeaders: [A], exposeHeaders: [B], allowCredentials: true, maxAge: 60}": "&{[https://* http://* https://*.a.test] [*] [A] [B] true 1m0s}",
	} {
		r, _ := ruleOf(t, "filters: [{type: CORS, cors: "+cors+"}]")
		gwtest.Equal(t, cors, fmt.Sprint(r.CORS), want)
	}
}

func TestMirrorGetsItsFraction(t *testing.T) {
	r, _ := ruleOf(t, "filters: ["+mirrorFilter("one")+"]")
	gwtest.Equal(t, "the mirrors", r.Mirrors, []config.Mirror{{Pool: "one/b:80", Share: new(0.25)}})
}
