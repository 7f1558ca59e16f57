package translate

import "testing"

func TestIngress(t *testing.T) {
	twoClasses := []string{
		"IngressClass /inside spec: {controller: " + ControllerName + "}", "IngressClass /nginx spec: {controller: k8s.io/ingress-nginx}",
		newIngress("one/public", "", "public.test / a"), webGateway, newRoute("one/api", "[api.test]", "{"+to("a")+"}"),
		withSpec(newIngress("one/inside", "", "inside.test / a"), "ingressClassName: inside"),
		withSpec(newIngress("one/nginx", "", "nginx.test / a"), "ingressClassName: nginx"),
	}
	runRows(t, map[string]row{
		"path types": {
			objects: []string{newIngress("one/web", "", "h.test /app a", "h.test =/app b", "h.test =/only/ b")},
			responses: map[string]string{
				"http://h.test/app": "200 one/b", "http://h.test/app/": "200 one/a", "https://h.test/app/x?y": "200 one/a /app/x?y",
				"http://h.test/apple": "404", "http://h.test/only": "404", "http://other.test/app": "404",
			},
		},
		"a wildcard is one label": {
			objects:   []string{newIngress("one/web", "", "*.h.test / a")},
			responses: map[string]string{"http://x.h.test/": "200", "http://x.h.test.:80/": "200", "http://x.y.h.test/": "404", "http://h.test/": "404"},
		},
		"classes": {
			objects: []string{
				"IngressClass /other spec: {controller: example.com/other}",
				withSpec(newIngress("one/named", "", "named.test / a"), "ingressClassName: gw"),
				withSpec(newIngress("one/other", "", "other.test / a"), "ingressClassName: other"),
				newIngress("one/legacy", "kubernetes.io/ingress.class: other", "legacy.test / a"),
			},
			responses: map[string]string{"http://named.test/": "200", "http://other.test/": "404", "http://legacy.test/": "404"},
		},
		"a second class of gw's is not served": {
			objects: twoClasses, responses: map[string]string{"http://public.test/": "200", "http://inside.test/": "404", "http://nginx.test/": "404", "http://api.test/": "200"},
			events: []string{"inside: --ingress-class"},
		},
		"but by a deployment that names it, which leaves the Gateways alone": {
			objects: twoClasses, responses: map[string]string{"http://public.test/": "404", "http://inside.test/": "200", "http://api.test/": "404"},
			settings: func(s *Settings) { s.IngressClasses = []string{"inside"} },
		},
		"--ingress-class takes another controller's": {
			objects: twoClasses, responses: map[string]string{"http://public.test/": "200", "http://inside.test/": "404", "http://nginx.test/": "200", "http://api.test/": "200"},
			settings: func(s *Settings) { s.IngressClasses = []string{"nginx", "gw"} },
		},
		"no class and no default": {
			objects:   []string{"IngressClass /gw spec: {controller: " + ControllerName + "}", newIngress("one/web", "", "h.test / a")},
			responses: map[string]string{"http://h.test/": "404"},
		},
		"default backends": {
			objects: []string{
				withSpec(newIngress("one/web", "", "h.test /app a"), "defaultBackend: {service: {name: b, port: {number: 80}}}"),
				"Ingress two/all spec: {defaultBackend: {service: {name: a, port: {number: 80}}}}",
			},
			responses: map[string]string{"http://h.test/app": "200 one/a", "http://h.test/x": "200 one/b", "http://other.test/x": "200 two/a"},
			events:    []string{"all: h.test of one"},
		},
		"the older wins": {
			objects:   []string{newIngress("two/old", "g/share-host: one", "h.test /app a"), newIngress("one/new", "", "h.test /app/ a", "h.test /more b")},
			responses: map[string]string{"http://h.test/app/x": "200 two/a", "http://h.test/more": "200 one/b"},
			events:    []string{"new: the older Ingress/two/old"},
		},
		"a bad object costs only itself": {
			objects: []string{
				"Service one/outside spec: {type: ExternalName, externalName: a.two.svc, ports: [{name: web, port: 80}]}",
				newIngress("one/lost", "", "- /lost none"), newIngress("one/star", "g/share-host: two", "h.test /x* a"),
				newIngress("one/outside", "", "h.test /outside outside"), newIngress("two/good", "", "h.test / a"),
			},
			responses: map[string]string{"http://other.test/lost": "503", "http://h.test/lost": "200 two/a", "http://h.test/outside": "503"},
			events:    []string{"lost: no Service one/none", "star: has no wildcards", "outside: ExternalName"},
		},
		"redirect to https": {
			objects: []string{
				withSpec(newIngress("one/web", "", "h.test / a", "plain.test / a"), "tls: [{hosts: [h.test]}]"),
				newIngress("one/more", "", "h.test /more a", "h.test /.well-known/acme-challenge/t b"),
				newIngress("one/off", "n/ssl-redirect: 'false'", "h.test /off a"), newIngress("one/forced", "n/force-ssl-redirect: 'true'", "f.test / a"),
			},
			responses: map[string]string{
				"http://h.test/x?y": "308 https://h.test/x?y", "https://h.test/": "200", "http://plain.test/": "200", "http://h.test/more": "308",
				"http://h.test/.well-known/acme-challenge/t": "200 one/b", "http://h.test/off": "200", "http://f.test/": "308",
			},
		},
		"--gateway serves no Ingress": {
			objects:   []string{newIngress("one/web", "", "h.test / a")},
			settings:  func(s *Settings) { s.Gateway = Name{Namespace: "one", Name: "own"} },
			responses: map[string]string{"http://h.test/": "404"},
		},
	})
}
