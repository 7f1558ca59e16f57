package translate

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestNginxGuards(t *testing.T) {
	guarded := func(annotations string) string { return newIngress("one/web", annotations, "h.test /in a") }
	const otherAuth = "n/auth-url: 'http://b.two.svc.cluster.local/auth'"
	rows := map[string]row{
		"allowed": {objects: []string{guarded("n/allowlist-source-range: '10.0.0.1, 127.0.0.9/8'")}, responses: map[string]string{"http://h.test/in": "200"}},
		"denied":  {objects: []string{guarded("n/denylist-source-range: 127.0.0.1")}, responses: map[string]string{"http://h.test/in": "403"}},
		"basic from another namespace, with a grant": {
			objects:   []string{"Secret two/users" + users, grant("networking.k8s.io", "Ingress", "Secret"), guarded(basicAuth + "two/users, n/auth-realm: staff")},
			responses: map[string]string{"http://h.test/in": "401", "http://h.test/in" + signsIn: "200"},
			events:    []string{"web: auth-realm"},
		},
		"basic from a map": {
			objects:   []string{"Secret one/map data: {ann: e1NIQX01ZW42RzZNZXpScm9UM1hLcWtkUE9tWS9CZlE9}", guarded(basicAuth + "map, n/auth-secret-type: auth-map")},
			responses: map[string]string{"http://h.test/in": "401", "http://h.test/in" + signsIn: "200"},
		},
		"auth-url": {
			objects:   []string{grant("networking.k8s.io", "Ingress", "Service"), guarded(otherAuth + ", n/auth-response-headers: X-Note")},
			responses: map[string]string{"http://h.test/in": "401 two/b", "http://h.test/in | X-Token: right": "200 one/a"},
		},
		"other controllers' annotations that guard nothing": {
			objects:   []string{guarded("alb.ingress.kubernetes.io/scheme: internet-facing, alb.ingress.kubernetes.io/auth-type: none, konghq.com/strip-path: 'true', example.com/author: ann")},
			responses: map[string]string{"http://h.test/in": "200"},
		},
		"a guard that is off": {
			objects: []string{guarded("n/enable-modsecurity: 'false'")}, responses: map[string]string{"http://h.test/in": "200"}, events: []string{"web: enable-modsecurity"},
		},
	}
	for annotations, why := range map[string]string{
		"n/whitelist-source-range: 10.0.0.0/33":                   "not a network",
		"n/whitelist-source-range: ','":                           "lists nothing",
		basicAuth + "none":                                        "no Secret one/none",
		basicAuth + "two/users":                                   "no ReferenceGrant",
		"n/auth-secret: users":                                    "auth-secret may guard",
		otherAuth:                                                 "no ReferenceGrant",
		"n/auth-url: 'http://b.two/auth'":                         "no ReferenceGrant",
		"n/auth-url: 'http://pod-0.b.two.svc.cluster.local/auth'": "must name a Service",
		"n/auth-url: 'http://pod-0.b.two/auth'":                   "must name a Service",
		"n/auth-url: 'http://127.0.0.1/auth'":                     "must name a Service",
		"traefik.ingress.kubernetes.io/router.middlewares: one-sso@kubernetescrd": "may guard",
		"haproxy.org/allow-list: 10.0.0.0/8":                                      "may guard",
		"haproxy-ingress.github.io/oauth: oauth2_proxy":                           "may guard",
		"haproxy.router.openshift.io/ip_whitelist: 10.0.0.1":                      "may guard",
		"nginx.org/basic-auth-secret: users":                                      "may guard",
		"nginx.com/jwt-key: key":                                                  "may guard",
		"alb.ingress.kubernetes.io/auth-type: oidc":                               "may guard",
		"alb.ingress.kubernetes.io/inbound-cidrs: 10.0.0.0/8":                     "may guard",
		"alb.ingress.kubernetes.io/scheme: internal":                              "may guard",
		"konghq.com/plugins: key-auth":                                            "may guard",
		"n/auth-url: 'https://sso.$host/auth'":                                    "only variable",
		"n/auth-url: 'http://b/auth', n/auth-method: POST":                        "auth-method may guard",
		"n/auth-tls-verify-client: 'on'":                                          "auth-tls-verify-client may guard",
		"n/configuration-snippet: 'deny all;'":                                    "configuration-snippet may guard",
		"ingress.kubernetes.io/whitelist-source-range: 10.0.0.1":                  "may guard",
	} {
		rows[annotations] = row{
			objects:   []string{"Secret two/users" + users, newIngress("one/site", "", "h.test / a"), guarded(annotations)},
			responses: map[string]string{"http://h.test/in" + signsIn: "503", "http://h.test/%69n": "400", "http://h.test/": "200"},
			events:    []string{"web: " + why},
		}
	}
	runRows(t, rows)
}

func TestAnAuthURLCannotReplaceThePoolOfAnother(t *testing.T) {
	result, err := Translate(newCluster(t,
		newIngress("one/web", "n/auth-url: 'https://sso.example.test/'", "one.test / a"),
		newIngress("two/web", "n/auth-url: 'https://sso_example.test/'", "two.test / a"),
	), newSettings(t), Validate)
	gwtest.Must(t, err)
	first := result.Config.Routes[0].ForwardAuth.Pool
	gwtest.Equal(t, "the first sign-in service", result.Config.Pools[first].Endpoints[0].Address, "https://sso.example.test")
}

// No gateway is started here, so nothing is looked up or dialled.
func TestAuthURLLeadsOnlyToPublicAddresses(t *testing.T) {
	settings := newSettings(t)
	settings.PrivateAuthHosts = []string{"sso.corp.test"}
	for host, want := range map[string]string{
		"0x7f.1": "closed", "2130706433": "closed", "127.1": "closed", "0X7F000001.": "closed", "[::1]": "closed", "_web._tcp.b.two": "closed", "localhost": "closed",
		"localhost.localdomain": "public only", "metadata.cloud.test": "public only", "sso.example.test": "public only", "SSO.corp.test": "any address",
	} {
		result, err := Translate(newCluster(t, newIngress("one/web", "n/auth-url: 'http://"+host+"/'", "h.test / a")), settings, Validate)
		gwtest.Must(t, err)
		got := "closed"
		if auth := result.Config.Routes[0].ForwardAuth; auth != nil {
			got = map[bool]string{true: "public only", false: "any address"}[result.Config.Pools[auth.Pool].Discovery.PublicOnly]
		} else {
			gwtest.Equal(t, host+" status", result.Config.Routes[0].Respond.Status, 503)
		}
		gwtest.Equal(t, host, got, want)
	}
}
