package translate

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/gw/gw/internal/gwtest"
)

// tenantNginxAnnotations has choices for each annotation that reaches beyond one path. Some name what the namespace one has.
var tenantNginxAnnotations = [][]string{
	{
		"n/auth-url: 'https://$host/login/auth', n/auth-signin: 'https://$host/login?rd=$escaped_request_uri'",
		"n/auth-url: 'https://a.test/login/auth', n/auth-snippet: 'proxy_set_header X-Note asked;'",
		"n/auth-url: 'http://b.one.svc/auth', n/auth-response-headers: 'X-Note, Origin', n/auth-request-redirect: /x",
		"n/auth-url: 'http://a.one/other', n/auth-signin: 'https://new.test', n/auth-signin-redirect-param: to", basicAuth + "one/users",
	},
	{"n/ssl-passthrough: 'true', n/backend-protocol: HTTPS"},
	{
		clientsOf + "clients", clientsOf + "one/clients, n/auth-tls-match-cn: ann, n/auth-tls-error-page: 'https://new.test/'", clientsOf + "none",
		clientsOf + "clients, n/auth-tls-verify-client: optional, n/auth-tls-verify-depth: '2', n/auth-tls-pass-certificate-to-upstream: 'true'",
	},
	{"n/server-alias: a.test", "n/server-alias: 'y.w.test, b.test'", "n/server-alias: '*.w.test, *.test'"},
	{
		serverSnippet("location ~* admin { deny all; } location = /login { return 302 /other; }"), serverSnippet("location / { return 200 own; }"),
		serverSnippet("rewrite ^/ /login last; more_set_headers 'Access-Control-Allow-Origin: own';"), serverSnippet("location ~ (?=a) { deny all; }"),
	},
	{"n/configuration-snippet: 'proxy_set_header X-Note own; add_header Set-Cookie own=1;'", "n/configuration-snippet: 'if ($a) { return 403; }'", "n/x-forwarded-prefix: /x"},
	{"n/mirror-target: 'http://b$request_uri', n/mirror-host: a.test", "n/mirror-target: 'http://b.one$request_uri'"},
	{
		"n/service-upstream: 'true'", "n/limit-rps: '1000', n/limit-rpm: '100000'",
		"n/affinity: cookie, n/session-cookie-name: route, n/session-cookie-max-age: '9', n/session-cookie-expires: '9', n/session-cookie-path: /x, " +
			"n/session-cookie-domain: w.test, n/session-cookie-samesite: None, n/session-cookie-secure: 'true'",
	},
}

// nginxFixtures shares a Service and a Secret of the namespace one with all.
func nginxFixtures(t *testing.T) []string {
	const shared = "metadata: {annotations: { g/share-auth: '*'}}, "
	return []string{
		"Service one/b " + shared + "spec: {ports: [{name: web, port: 80}]}", authoritySecret(t, "two/clients", gwtest.NewAuthority(t)),
		strings.Replace(authoritySecret(t, "one/clients", gwtest.NewAuthority(t)), "data:", shared+"data:", 1),
	}
}

func drawNginxIngress(t *rapid.T, name, host string) string {
	var annotations []string
	for _, i := range rapid.SliceOfNDistinct(rapid.IntRange(0, len(tenantNginxAnnotations)-1), 1, 2, rapid.ID).Draw(t, "annotations") {
		annotations = append(annotations, rapid.SampledFrom(tenantNginxAnnotations[i]).Draw(t, "value"))
	}
	path, service := rapid.SampledFrom([]string{"/", "/", "/admin", "/(.*)"}).Draw(t, "path"), rapid.SampledFrom([]string{"a", "b", "s"}).Draw(t, "service")
	return newIngress(name, strings.Join(annotations, ", "), "-"+host+" "+path+" "+service)
}
