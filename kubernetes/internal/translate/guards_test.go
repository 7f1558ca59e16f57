package translate

import "testing"

const (
	officeOnly = "n/whitelist-source-range: 192.0.2.0/24"
	basicAuth  = "n/auth-type: basic, n/auth-secret: "
	// The Secret has ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=, and the header ann:secret.
	users   = " data: {auth: YW5uOntTSEF9NWVuNkc2TWV6UnJvVDNYS3FrZFBPbVkvQmZRPQ==}"
	signsIn = " | Authorization: Basic YW5uOnNlY3JldA=="
)

func TestGuards(t *testing.T) {
	const pattern = "n/use-regex: 'true', "
	site := newIngress("one/site", "", "h.test / b")
	runRows(t, map[string]row{
		"a rule with no host guards its own namespace's hosts only": {
			objects: []string{"Secret one/users" + users, newIngress("one/admin", basicAuth+"users", "- /admin a"), site, newIngress("two/blog", "", "blog.test / a")},
			responses: map[string]string{
				"http://h.test/": "200 one/b", "http://h.test/admin/x": "401", "http://h.test/admin.php": "401", "http://h.test/admin" + signsIn: "200 one/b",
				"http://blog.test/admin": "200 two/a", "http://blog.test/ADMIN": "200 two/a", "http://other.test/admin" + signsIn: "200 one/a",
			},
			events: []string{"admin: blog.test of two"},
		},
		"a closed one too": {
			objects:   []string{newIngress("one/admin", "n/auth-type: digest", "- /admin a"), newIngress("one/site", "", "h.test / a"), newIngress("two/blog", "", "blog.test / a")},
			responses: map[string]string{"http://h.test/": "200", "http://h.test/admin": "503", "http://blog.test/admin": "200"},
			events:    []string{"admin: digest", "admin: blog.test of two"},
		},
		"also in front of an HTTPRoute that rewrites": {
			objects: []string{
				"Secret one/users" + users, newIngress("one/admin", basicAuth+"users", "- /app/admin a"), webGateway,
				newRoute("one/app", "[h.test]", "{matches: [{path: {value: /app}}], filters: [{type: URLRewrite, urlRewrite: {path: {type: ReplacePrefixMatch, replacePrefixMatch: /v2}}}], "+to("b")+"}"),
			},
			responses: map[string]string{"http://h.test/app/admin/x": "401", "http://h.test/app/admin/x" + signsIn: "200 one/b /v2/admin/x"},
		},
		"ImplementationSpecific is the start of a text, and Prefix is not": {
			objects: []string{site, newIngress("one/admin", officeOnly, "h.test /admin a", "h.test +/staff a"), newIngress("one/help", "", "h.test /admin-help b", "h.test /admin/open b")},
			responses: map[string]string{
				"http://h.test/admin.php": "403", "http://h.test/admin/x": "403", "http://h.test/staff/x": "403", "http://h.test/staffing": "200",
				"http://h.test/admin-help/x": "200", "http://h.test/admin/open": "200", "http://h.test/adm": "200",
			},
		},
		"a pattern needs no use-regex": {
			objects:   []string{site, newIngress("one/admin", officeOnly, "h.test /(admin|staff)/.+ a", "h.test /files/* a", "h.test /$meta a")},
			responses: map[string]string{"http://h.test/staff/x": "403", "http://h.test/files/x": "403", "http://h.test/$meta": "403", "http://h.test/x": "200"},
		},
		"a longer path inherits nothing from a pattern": {
			objects:   []string{newIngress("one/all", pattern+officeOnly, "h.test /(.*) a"), newIngress("one/open", pattern, "h.test /assets b", "h.test /.*\\.css b")},
			responses: map[string]string{"http://h.test/x": "403", "http://h.test/assets/x": "200", "http://h.test/a/b.css": "200"},
		},
		"but a shorter one does": {
			objects:   []string{newIngress("one/admin", pattern+officeOnly, "h.test /.*/admin a"), newIngress("one/open", "", "h.test /a b", "h.test =/b/admin b")},
			responses: map[string]string{"http://h.test/a/admin": "403", "http://h.test/b/admin": "403", "http://h.test/a/x": "200"},
		},
		"also beside a pattern that is shorter still": {
			objects: []string{
				newIngress("one/admin", pattern+officeOnly, "h.test /(.*) a", "h.test /.*/admin a"), newIngress("one/open", "", "h.test =/b/admin b", "h.test =/b/open b"),
			},
			responses: map[string]string{"http://h.test/b/admin": "403", "http://h.test/b/open": "200"},
		},
		"and a wider host's guard stays": {
			objects:   []string{newIngress("one/all", pattern+"n/limit-rps: '99'", "h.test /.* a"), newIngress("one/app", "", "h.test /app b"), newIngress("one/admin", officeOnly, "- /app/admin a")},
			responses: map[string]string{"http://h.test/app/admin": "403", "http://h.test/app/x": "200"},
		},
		"a rewrite does not lead around one": {
			objects:   []string{newIngress("one/admin", officeOnly, "h.test /admin a"), newIngress("one/api", "n/rewrite-target: /$2", "h.test /api(/|$)(.*) a")},
			responses: map[string]string{"http://h.test/api/admin/users": "403", "http://h.test/api/users": "200"},
		},
		"nor does one that is longer than a guarded pattern": {
			objects: []string{
				newIngress("one/admin", officeOnly, "h.test /admin a"), newIngress("one/api", "n/rewrite-target: /$2", "h.test /(api|rpc)/(.*) a"),
			},
			responses: map[string]string{"http://h.test/api/admin/users": "403", "http://h.test/api/users": "200"},
		},
		"nor one to what a shorter pattern guards": {
			objects: []string{
				newIngress("one/admin", officeOnly, "h.test /admin a", "h.test /staff/.* a"), newIngress("one/api", "n/rewrite-target: /$2", "h.test /(api|rpc)/(.*) a"),
			},
			responses: map[string]string{"http://h.test/api/admin.php": "403", "http://h.test/api/staff/x": "403", "http://h.test/api/users": "200"},
		},
		"nor one to a guarded host": {
			objects: []string{
				newIngress("one/all", pattern+officeOnly, "h.test /(.*) b"), newIngress("one/inside", officeOnly, "in.test +/assets/private a"),
				newIngress("one/assets", "n/upstream-vhost: in.test", "h.test /assets a"),
			},
			responses: map[string]string{"http://h.test/assets/private": "403"},
		},
		"a rewrite that can reach no guard stays open below a pattern": {
			objects: []string{
				newIngress("one/all", pattern+officeOnly, "h.test /(.*) a", "h.test +/admin a"),
				newIngress("one/files", "n/rewrite-target: /$1", "h.test /files/(.*) b"), newIngress("one/img", "n/rewrite-target: /static/$1", "h.test /img/(.*) a"),
			},
			responses: map[string]string{"http://h.test/files/admin": "200 one/b /admin", "http://h.test/img/admin": "200 one/a /static/admin"},
		},
		"a rewrite meets the guard of a pattern with a short plain start": {
			objects: []string{
				newIngress("one/admin", pattern+officeOnly, "h.test /(v1|v2)/admin a"), newIngress("one/api", "n/rewrite-target: /v1/$1", "h.test /public-api/(.*) a"),
			},
			responses: map[string]string{"http://h.test/public-api/admin": "403", "http://h.test/public-api/users": "200 one/a /v1/users"},
		},
		"a guarded twin wins over an older open one": {
			objects:   []string{site, newIngress("one/guarded", officeOnly, "h.test / a")},
			responses: map[string]string{"http://h.test/": "403"}, events: []string{"site: Ingress/one/guarded serves h.test/ with a guard"},
		},
		"and over an open HTTPRoute": {
			objects:   []string{webGateway, newRoute("one/app", "[h.test]", "{"+to("b")+"}"), newIngress("one/guarded", officeOnly, "h.test / a")},
			responses: map[string]string{"http://h.test/": "403"},
		},
		"twins with no host each keep their own hosts": {
			objects: []string{
				newIngress("two/admin", "n/whitelist-source-range: 127.0.0.1", "- /admin a"), newIngress("one/admin", officeOnly, "- /admin a"), site,
			},
			responses: map[string]string{"http://h.test/admin": "403", "http://h.test/admin.php": "403", "http://other.test/admin": "200 two/a"},
			events:    []string{"admin: h.test of one", "admin: Ingress/one/admin has /admin", "admin: Ingress/two/admin has /admin"},
		},
		"a default backend beside a rule for /": {
			objects:   []string{withSpec(newIngress("one/web", officeOnly, "h.test / a"), "defaultBackend: {service: {name: b, port: {number: 80}}}")},
			responses: map[string]string{"http://h.test/x": "403"},
		},
		"an ACME challenge passes the allow list of a wider host": {
			objects: []string{
				newIngress("one/wide", pattern+officeOnly, "*.test /(.*) a"), newIngress("one/token", officeOnly, "- +/.well-known/acme-challenge/private a"),
				newIngress("one/solver", "", "h.test /.well-known/acme-challenge b", "h.example /.well-known/acme-challenge b"),
			},
			responses: map[string]string{
				"http://h.test/.well-known/acme-challenge/token":    "403",
				"http://h.example/.well-known/acme-challenge/token": "200 one/b", "http://h.example/.well-known/acme-challenge/private": "403",
			},
		},
		"but not its sign-in": {
			objects:   []string{newIngress("one/wide", pattern+"n/auth-url: 'http://b/auth'", "*.test /(.*) a"), newIngress("one/solver", "", "h.test /.well-known/acme-challenge b")},
			responses: map[string]string{"http://h.test/.well-known/acme-challenge/token": "200 one/b", "http://h.test/x": "401"},
		},
		"a rewritten path is no ACME challenge": {
			objects: []string{
				newIngress("one/web", "n/auth-url: 'http://b/auth', n/rewrite-target: /app", "h.test /.well-known/acme-challenge/own a"),
			},
			responses: map[string]string{"http://h.test/.well-known/acme-challenge/own": "401"},
		},
		"a closed HTTPRoute of a wider host stays closed below an exempt path": {
			objects: []string{
				webGateway, newRoute("one/admin", "[]", "{matches: [{path: {value: /app/admin}}], filters: [{type: ExtensionRef}], "+to("a")+"}"),
				newIngress("one/all", pattern+"n/limit-rps: '99'", "h.test /.* a"), newIngress("one/app", "", "h.test /app a"),
			},
			responses: map[string]string{"http://h.test/app/admin": "500", "http://h.test/app/x": "200"}, events: []string{"admin: may guard access"},
		},
		"an ACME challenge needs no sign-in": {
			objects: []string{
				newIngress("one/web", pattern+"n/auth-url: 'http://b/auth'", "h.test /(.*) a", "h.test /.well-known/acme-challenge/own b"),
				newIngress("one/solver", "", "h.test =/.well-known/acme-challenge/token b"),
			},
			responses: map[string]string{
				"http://h.test/.well-known/acme-challenge/own": "200 one/b", "http://h.test/.well-known/acme-challenge/token": "200 one/b",
				"http://h.test/.well-known/acme-challenge/other": "401", "http://h.test/.well-known/acme-challenge/own/../../../x": "400",
			},
		},
	})
}
