package main

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// ingress is NAMESPACE/NAME of the class nginx, for a path of a host. n/ and g/ stand for the annotations' prefixes.
func ingress(name, annotations, host, path string) string {
	namespace, name, _ := strings.Cut(name, "/")
	annotations = strings.NewReplacer(" n/", " nginx.ingress.kubernetes.io/", " g/", " gw.ingress.kubernetes.io/").Replace(" " + annotations)
	return fmt.Sprintf(`---
# Source: app/templates/ingress.yaml
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: '%s', name: %s, annotations: {%s}}
spec:
  ingressClassName: nginx
  tls: [{hosts: [%[4]s], secretName: tls}]
  rules: [{host: %[4]s, http: {paths: [{path: %s, pathType: Prefix, backend: {service: {name: app, port: {name: web}}}}]}}]
`, namespace, name, annotations, host, path)
}

const (
	service   = "---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {ports: [{name: web, port: 80}]}}\n"
	httpRoute = "---\n{apiVersion: gateway.networking.k8s.io/v1beta1, kind: HTTPRoute, metadata: {name: api}, " +
		"spec: {parentRefs: [{name: public, sectionName: secure}], rules: [{backendRefs: [{name: app, port: 80}], filters: [%s]}]}}\n"
	gateway = "---\n{apiVersion: gateway.networking.k8s.io/v1, kind: Gateway, metadata: {name: public}, " +
		"spec: {gatewayClassName: any, listeners: [{name: %s, port: 443, protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}}]}}\n"
)

func TestCheck(t *testing.T) {
	plain := ingress("/shop", "", "shop.test", "/")
	guest := ingress("two/guest", "", "shop.test", "/guest")
	const basic = "n/auth-type: basic, n/auth-secret: users"
	annotated := func(annotations string) string { return ingress("/shop", annotations, "shop.test", "/") }
	classless := func(annotations, host string) string {
		return strings.Replace(ingress("/admin", annotations, host, "/admin"), "  ingressClassName: nginx\n", "", 1)
	}
	mistyped := func(right, wrong string) string { return strings.Replace(plain, right, wrong, 1) }
	type row struct {
		flags, input string
		status       int
		prints       []string
	}
	gwtest.Cases(t, map[string]row{
		"a chart": {"-n shop", "---\n# nothing\n---\n{apiVersion: apps/v1, kind: Deployment}\n" + fmt.Sprintf(service, "app") + plain, 0,
			[]string{"served     Ingress shop/shop\n\nNot seen, and assumed to be in order: Secret shop/tls.\n\n1 served, 0 different, 0 closed, 0 skipped\n"}},
		"as Windows saves it":  {"", "\uFEFF" + strings.ReplaceAll(plain+ingress("/b", "", "b.test", "/"), "\n", "\r\n"), 0, []string{"2 served"}},
		"no Services at all":   {"", plain, 0, []string{"Service default/app", "1 served"}},
		"another Service only": {"", fmt.Sprintf(service, "other") + plain, 1, []string{"closed   there is no Service default/app"}},
		"a list in JSON": {"", `{"kind": "IngressList", "apiVersion": "networking.k8s.io/v1", "items": [{"metadata": {"name": "a"}}]}`, 0,
			[]string{"served     Ingress default/a"}},
		"every cause": {"", ingress("/shop", "n/enable-modsecurity: 'true', n/allowlist-source-range: office, g/balance: fastest, n/rewrite-target: /$host, n/upstream-vhost: 'a b'", "shop.test", "/"), 1,
			[]string{"closed     Ingress default/shop", "enable-modsecurity", "allowlist-source-range", "fastest", "rewrite-target", "0 served, 0 different, 1 closed"}},
		"gw's own fault behind a guard's": {"", ingress("/shop", "n/enable-modsecurity: 'true', n/upstream-vhost: 'a b'", "shop.test", "/"), 1,
			[]string{"enable-modsecurity", "rewrite_host"}},
		"harmless":   {"", ingress("/shop", "n/proxy-buffer-size: 8k", "shop.test", "/"), 0, []string{"served     Ingress", "  harmless ", "proxy-buffer-size"}},
		"breaking":   {"", ingress("/shop", "n/no-such-thing: x", "shop.test", "/"), 0, []string{"different  Ingress", "  breaks   ", "no-such-thing"}},
		"passwords":  {"", ingress("/shop", "n/auth-type: basic, n/auth-secret: users", "shop.test", "/"), 0, []string{"Secret default/users", "1 served"}},
		"bad hashes": {"", "{apiVersion: v1, kind: Secret, metadata: {name: users}, stringData: {auth: 'ann:plain'}}\n" + ingress("/shop", "n/auth-type: basic, n/auth-secret: users", "shop.test", "/"), 1, nil},
		"a shared host": {"", ingress("web/shop", "", "shop.test", "/") + guest, 1, []string{
			"The host shop.test belongs to the namespace web.\n  Not served from: two.\n", `share-host: "two"`, "--shared-hosts", "1 served, 0 different, 1 closed",
		}},
		"shared by its owner":       {"", ingress("web/shop", "g/share-host: two", "shop.test", "/") + guest, 0, []string{"  Served from: two.\n", "2 served"}},
		"shared by the flag":        {"--shared-hosts", plain + guest, 0, []string{"  Served from: two.\n", "2 served"}},
		"classes apart":             {"", plain + strings.Replace(guest, "nginx\n", "inside\n", 1), 0, []string{"2 served"}},
		"one class":                 {"--ingress-class nginx", plain + strings.Replace(guest, "nginx\n", "inside\n", 1), 0, []string{"its class, inside", "1 skipped"}},
		"one namespace":             {"--namespaces two", plain + guest, 0, []string{"1 served, 0 different, 0 closed, 0 skipped"}},
		"no volume":                 {"", ingress("/shop", "g/signal: stored", "shop.test", "/"), 1, []string{"--state-dir"}},
		"the pod's volume":          {"--state-dir /no/such/folder", ingress("/shop", "g/signal: stored", "shop.test", "/"), 0, []string{"1 served"}},
		"a route alone":             {"", fmt.Sprintf(httpRoute, ""), 0, []string{"served     HTTPRoute default/api", "Gateway default/public", "1 served"}},
		"a route's filter":          {"", fmt.Sprintf(httpRoute, "{type: ExtensionRef}"), 1, []string{"ExtensionRef"}},
		"a route's Gateway":         {"", fmt.Sprintf(httpRoute+gateway, "", "secure"), 0, []string{"2 served"}},
		"no such listener":          {"", fmt.Sprintf(httpRoute+gateway, "", "other"), 1, []string{"no listener of this sectionName"}},
		"text stays text":           {"", ingress(`/"a\e[2J\nserved"`, "", "shop.test", "/"), 0, []string{"default/a [2J served\n"}},
		"a guest's guards":          {"", plain + guest, 1, []string{"go to the routes of default, without the guards of two"}},
		"no class, and a guard":     {"--ingress-class nginx", plain + classless(basic, "shop.test"), 1, []string{"without its guards", "1 closed, 0 skipped"}},
		"no class, and no guard":    {"--ingress-class nginx", plain + classless("", "shop.test"), 0, []string{"1 skipped"}},
		"no class, on another host": {"--ingress-class nginx", plain + classless(basic, "b.test"), 0, []string{"1 skipped"}},
		"a mistyped field":          {"", mistyped("annotations:", "annotation:"), 2, []string{`unknown field "metadata.annotation"`}},
		"a route's mistyped field":  {"", strings.Replace(fmt.Sprintf(httpRoute, ""), "rules:", "hostname: a, rules:", 1), 2, []string{"spec.hostname"}},
		"a mistyped pathType":       {"", mistyped("Prefix", "prefix"), 2, []string{"paths[0].pathType"}},
		"no pathType":               {"", mistyped("pathType: Prefix,", ""), 2, []string{"paths[0].pathType"}},
		"a mistyped kind":           {"", plain + mistyped("kind: Ingress", "kind: ingress"), 2, []string{`no kind "ingress"`}},
		"a mistyped group":          {"", plain + mistyped("k8s.io", "k8.io"), 2, []string{"no kind"}},
		"others' kinds":             {"", plain + "---\n{apiVersion: networking.istio.io/v1, kind: Gateway}\n---\n{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}", 0, nil},
		"two lists":                 {"", annotated("n/allowlist-source-range: 10.0.0.1, n/whitelist-source-range: 10.0.0.2"), 0, []string{"whitelist-source-range differs", "1 different"}},
		"one list twice":            {"", annotated("n/allowlist-source-range: '10.0.0.1,10.0.0.2', n/whitelist-source-range: '10.0.0.2, 10.0.0.1'"), 0, []string{"1 served"}},
		"an empty allowlist":        {"", annotated("n/allowlist-source-range: ''"), 1, []string{"lists nothing"}},
		"an empty whitelist":        {"", annotated("n/whitelist-source-range: ''"), 0, []string{"lists nothing", "1 different"}},
		"two server-snippets":       {"", annotated("n/server-snippet: 'server_tokens off;'") + ingress("/b", "n/server-snippet: 'add_header A b;'", "shop.test", "/b"), 0, []string{"1 different"}},
		"a canary's unseen Secret":  {"", plain + ingress("/next", "n/canary: 'true', "+basic, "shop.test", "/"), 1, []string{"asks for others"}},
		"nothing":                   {"", "", 2, []string{"found no Ingress"}},
		"only another class":        {"--ingress-class gw", plain, 2, []string{"skipped    Ingress"}},
		"no YAML":                   {"", plain + "---\n{", 2, []string{"standard input: document 2: "}},
		"a chart's values":          {"", "ingress: {enabled: true}", 2, []string{"it has no kind"}},
		"an old version":            {"", "{apiVersion: extensions/v1beta1, kind: Ingress}", 2, []string{"networking.k8s.io/v1"}},
		"a missing file":            {"-f /no/such.yaml", plain, 2, []string{"/no/such.yaml"}},
	}, func(t *testing.T, r row) {
		f, err := parseFlags(strings.Fields("check -f - "+r.flags), io.Discard)
		gwtest.Must(t, err)
		var output strings.Builder
		if status := runCheck(f, strings.NewReader(r.input), &output, &output); status != r.status {
			t.Errorf("the exit status is %d, not %d:\n%s", status, r.status, &output)
		}
		gwtest.Contains(t, output.String(), r.prints...)
	})
}
