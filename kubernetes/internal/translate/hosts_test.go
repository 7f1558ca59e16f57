package translate

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestHostsBelongToOneNamespace(t *testing.T) {
	site, login := newIngress("one/site", "", "h.test / a"), newIngress("two/login", "", "h.test /login a")
	gateway := func(name, listeners string) string {
		return "Gateway " + name + " spec: {gatewayClassName: gw, listeners: [" + listeners + "]}"
	}
	const forAll = "port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}"
	runRows(t, map[string]row{
		"another adds no path and no redirect": {
			objects:   []string{site, withSpec(login, "tls: [{hosts: [h.test, '*.test']}]")},
			responses: map[string]string{"http://h.test/login": "200 one/a"}, events: []string{"login: belongs to the namespace one"},
		},
		"unless the owner lists it": {
			objects: []string{newIngress("one/site", "g/share-host: 'three, two'", "h.test / a"), login}, responses: map[string]string{"http://h.test/login": "200 two/a"},
		},
		"which it cannot do for itself": {
			objects:   []string{site, newIngress("two/login", "g/share-host: two", "h.test /login a")},
			responses: map[string]string{"http://h.test/login": "200 one/a"}, events: []string{"login: share-host"},
		},
		"--shared-hosts": {
			objects: []string{site, login}, settings: func(s *Settings) { s.SharedHosts = true }, responses: map[string]string{"http://h.test/login": "200 two/a"},
		},
		"a wildcard yields to an exact name": {
			objects:   []string{newIngress("two/all", "", "*.test / a", "- / b"), newIngress("one/site", "", "h.test /app a", "- / b")},
			responses: map[string]string{"http://h.test/app": "200 one/a", "http://H.test.:80/x": "200 one/b", "http://x.test/app": "200 two/a", "http://other/": "200 two/b"},
			events:    []string{"all: h.test of one", "all: Ingress/one/site has /", "site: *.test of two", "site: Ingress/two/all has /"},
		},
		"a Gateway of its own does not help": {
			objects: []string{
				site, gateway("two/web", "{name: any, "+forAll+"}, {name: own, hostname: h.test, "+forAll+"}"),
				"HTTPRoute two/login spec: {parentRefs: [{name: web}], hostnames: [h.test], rules: [{matches: [{path: {value: /login}}], " + to("a") + "}]}",
			},
			responses: map[string]string{"http://h.test/login": "200 one/a"}, events: []string{"web: belongs to", "login: belongs to"},
			conditions: []string{"web.own Accepted=False/HostnameConflict", "web.any Accepted=True", "login Accepted=False/NotAllowedByListeners"},
		},
		"the routes of one Gateway share a host": {
			objects: []string{
				gateway("one/web", "{name: any, "+forAll+"}"), newRoute("two/app", "[h.test]", "{matches: [{path: {value: /app}}], "+to("a")+"}"),
				newRoute("one/api", "[h.test]", "{matches: [{path: {value: /api}}], "+to("a")+"}"), newRoute("one/rest", "[]", "{"+to("b")+"}"),
			},
			responses: map[string]string{"http://h.test/app": "200 two/a", "http://h.test/api": "200 one/a", "http://h.test/x": "200 one/b"},
		},
		"a host with its own listener is not served by a wildcard's": {
			objects: []string{
				gateway("one/web", "{name: wide, hostname: '*.test', "+forAll+"}, {name: own, hostname: h.test, port: 80, protocol: HTTP}"),
				newRoute("two/named", "[h.test]", "{"+to("a")+"}"), newRoute("two/all", "[]", "{"+to("b")+"}"),
				newRoute("one/app", "[h.test]", "{matches: [{path: {value: /app}}], "+to("a")+"}"),
			},
			responses: map[string]string{"http://h.test/app": "200 one/a", "http://h.test/x": "404", "http://a.b.test/x": "200 two/b"},
			events:    []string{"named: a listener of its own"}, conditions: []string{"named Accepted=False/NoMatchingListenerHostname", "all Accepted=True"},
		},
	})
}

func TestWhoOwnsAHost(t *testing.T) {
	older, newer := newIngress("two/old", "", "h.test / a"), newIngress("one/new", "", "h.test / a")
	of := func(namespace string) Owners { return Owners{keyOf("h.test"): namespace} }
	for name, r := range map[string]struct {
		recorded, served Owners
		want             string
	}{
		"the oldest, with no record":       {nil, nil, "two"},
		"who had it, after an edit":        {nil, of("one"), "one"},
		"the record, after a restart":      {of("one"), nil, "one"},
		"the record, if a replica differs": {of("one"), of("two"), "one"},
		"not one that names it no more":    {of("gone"), of("one"), "one"},
	} {
		objects := newCluster(t, older, newer)
		objects.Recorded, objects.Served = ReadOwners(r.recorded.Record()), r.served
		gwtest.Equal(t, name, translateOnce(objects, newSettings(t), nil).Report.Owners, of(r.want))
	}
}

func TestAnOlderGatewayTakesNoPort(t *testing.T) {
	const gateway = "Gateway %s spec: {gatewayClassName: gw, listeners: [{name: l, port: 8000, protocol: %s}]}"
	objects, settings := newCluster(t, tlsSecret(t, "two/tls", "h.test"), fmt.Sprintf(gateway, "one/new", "HTTP")), newSettings(t)
	objects.Served = translateOnce(objects, settings, nil).Report.Owners
	objects.Put(parseObject(t, fmt.Sprintf(gateway, "two/old", "HTTPS, tls: {certificateRefs: [{name: tls}]}"), 0))
	gwtest.Contains(t, describeConditions(&translateOnce(objects, settings, nil).Report), "new.l Accepted=True", "old.l Accepted=False/PortUnavailable")
}

func TestReachesAllocatesNothing(t *testing.T) {
	hosts, host := hostTable{"*.test": {name: "*.test", owner: "one"}}, []byte("A-Rather-Long-Label-Of-More-Than-32-Bytes.b.test:80")
	gwtest.Equal(t, "allocations", testing.AllocsPerRun(10, func() { hosts.reaches(scope{namespace: "two"}, host) }), 0)
}

func FuzzReadOwners(f *testing.F) {
	f.Add([]byte("12345678abc"), []byte("12345678"))
	f.Fuzz(func(t *testing.T, one, two []byte) {
		owners := ReadOwners(map[string][]byte{"one": one, "two": two})
		gwtest.Equal(t, "owners", ReadOwners(owners.Record()), owners)
	})
}
