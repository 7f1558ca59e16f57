package translate

import (
	"slices"
	"testing"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

// FuzzIngress holds that no path and no annotation makes the config fail, or closes another object's route.
func FuzzIngress(f *testing.F) {
	for _, seed := range [][2]string{
		{"rewrite-target", "/$2"}, {"use-regex", "true"}, {"proxy-body-size", "8m"}, {"auth-url", "http://a/x"}, {"limit-rps", "9"},
		{"whitelist-source-range", "10.0.0.0/8"}, {"permanent-redirect", "https://a.test/"}, {"upstream-hash-by", "$cookie_a"},
		{"auth-url", "https://$host/oauth2/auth"}, {"server-alias", "a.test, *.b.test"}, {"ssl-passthrough", "true"}, {"auth-tls-secret", "one/ca"},
		{"server-snippet", "location ~ ^/a { return 301 $scheme://$host/b; } rewrite ^/c /api/d last;"},
		{"configuration-snippet", "more_set_headers 'A: $uri';"}, {"mirror-target", "http://a$request_uri"},
	} {
		f.Add("/api(/|$)(.*)", nginxPrefix+seed[0], seed[1])
	}
	f.Add("/a", ownPrefix+"signal", "queued")
	settings := newSettings(f)
	f.Fuzz(func(t *testing.T, path, name, value string) {
		var objects Objects
		for _, text := range []string{
			"IngressClass /gw spec: {controller: " + ControllerName + "}", "Service one/a spec: {ports: [{name: web, port: 80}]}",
			withSpec(newIngress("one/good", "", "good.test / a"), "ingressClassName: gw"),
		} {
			objects.Put(parseObject(t, text, 0))
		}
		fuzzed := parseObject(t, withSpec(newIngress("one/fuzzed", "", "h.test / a"), "ingressClassName: gw"), 1).(*networkingv1.Ingress)
		fuzzed.Spec.Rules[0].HTTP.Paths[0].Path, fuzzed.Annotations = path, map[string]string{name: value}
		objects.Put(fuzzed)
		result, err := Translate(&objects, settings, Validate)
		gwtest.Must(t, err)
		if !slices.ContainsFunc(result.Config.Routes, func(r config.Route) bool { return r.Host == "good.test" && r.Pool != "" }) {
			t.Error("the other Ingress is not served")
		}
	})
}
