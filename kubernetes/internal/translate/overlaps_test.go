package translate

import "testing"

func TestAnEventNamesWhoTakesRequests(t *testing.T) {
	wildcard := newIngress("one/wide", "", "*.h.test / a")
	const ownGateway = "Gateway two/own spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}]}"
	runRows(t, map[string]row{
		"an exact name below a wildcard": {
			objects:   []string{wildcard, newIngress("two/login", "", "login.h.test / a")},
			responses: map[string]string{"http://login.h.test/": "200 two/a", "http://x.h.test/": "200 one/a"}, events: []string{"wide: login.h.test of two"},
		},
		"one Event for many names": {
			objects: []string{wildcard, newIngress("two/old", "", "a.h.test / a"), newIngress("two/new", "", "b.h.test / a")}, events: []string{"wide: b.h.test of two"},
		},
		"a name that is only under tls": {
			objects:   []string{wildcard, "Ingress two/tls spec: {tls: [{hosts: [login.h.test]}]}"},
			responses: map[string]string{"http://login.h.test/": "404"}, events: []string{"wide: login.h.test of two"},
		},
		"a closer wildcard below that of an HTTPRoute": {
			objects: []string{webGateway, newRoute("one/wide", "['*.test']", "{"+to("a")+"}"), newIngress("two/closer", "", "*.h.test / a")},
			events:  []string{"wide: *.h.test of two"},
		},
		"a longer path with no host": {
			objects:   []string{newIngress("one/site", "", "- / a"), newIngress("two/login", "", "- /account/login a")},
			responses: map[string]string{"http://x.test/account/login": "200 two/a"}, events: []string{"site: Ingress/two/login has /account/login"},
		},
		"or that of another Gateway": {
			objects: []string{
				webGateway, newRoute("one/site", "[]", "{"+to("a")+"}"), ownGateway,
				"HTTPRoute two/login spec: {parentRefs: [{name: own}], rules: [{matches: [{path: {value: /login}}], " + to("a") + "}]}",
			},
			events: []string{"site: HTTPRoute/two/login has /login"},
		},
		"none for its own names, or for paths apart": {
			objects: []string{wildcard, newIngress("one/login", "", "login.h.test / a", "- /a a"), ownGateway, newIngress("two/apart", "", "- /ab a")},
			events:  []string{"apart: login.h.test of one"},
		},
	})
}
