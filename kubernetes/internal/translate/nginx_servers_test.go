package translate

import (
	"crypto/tls"
	"fmt"
	"net"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestServerAlias(t *testing.T) {
	web := newIngress("one/web", "n/server-alias: 'Alias.test, *.w.test', "+serverSnippet("location /x { deny all; }"), "h.test / a")
	var many string
	for n := range maxAliases + 2 {
		many += fmt.Sprintf("a%d.test,", n)
	}
	runRows(t, map[string]row{
		"it has all the paths and guards of its host": {
			objects: []string{web, newIngress("one/admin", officeOnly, "h.test /admin b"), newIngress("one/api", "", "h.test /api b")},
			responses: map[string]string{
				"http://alias.test/": "200 one/a", "http://alias.test/admin": "403", "http://a.w.test/api": "200 one/b", "http://alias.test/x": "403", "http://b.test/": "404",
			},
		},
		"a rule comes first": {
			objects:   []string{web, newIngress("one/own", "", "alias.test /own b")},
			responses: map[string]string{"http://alias.test/": "404", "http://alias.test/own": "200 one/b"}, events: []string{"web: alias alias.test is taken"},
		},
		"it takes no host of another namespace": {
			objects:   []string{newIngress("two/old", "", "alias.test /old b"), web},
			responses: map[string]string{"http://alias.test/": "404"}, events: []string{"web: belongs to the namespace two"},
		},
		"and is owned like any": {
			objects:   []string{web, newIngress("two/new", "", "alias.test /new b")},
			responses: map[string]string{"http://alias.test/new": "200 one/a"}, events: []string{"new: belongs to the namespace one"},
		},
		"a guest's alias has only the guest's paths": {
			objects:   []string{newIngress("one/web", "g/share-host: two", "h.test / a"), newIngress("two/guest", "n/server-alias: alias.test", "h.test /guest a")},
			responses: map[string]string{"http://alias.test/": "404", "http://alias.test/guest": "200 two/a"},
		},
		"a host has only so many": {
			objects:   []string{newIngress("one/web", "n/server-alias: '"+many+"'", "h.test / a")},
			responses: map[string]string{"http://a99.test/": "200", "http://a100.test/": "404"}, events: []string{"web: after the first 100"},
		},
		"a pattern is none": {
			objects: []string{newIngress("one/web", "n/server-alias: '~^a.*'", "h.test / a")}, responses: map[string]string{"http://h.test/": "200"}, events: []string{"web: not a host name"},
		},
	})
}

func TestAliasHasItsHostsCertificateAndRedirect(t *testing.T) {
	_, g := serve(t, newCluster(t, tlsSecret(t, "one/tls", "h.test", "alias.test"),
		withSpec(newIngress("one/web", "n/server-alias: alias.test", "h.test / a"), "tls: [{hosts: [h.test], secretName: tls}]")), newSettings(t))
	conn, err := tls.Dial("tcp", g.Addr(httpsListener).String(), &tls.Config{ServerName: "alias.test", InsecureSkipVerify: true})
	gwtest.Must(t, err)
	gwtest.Equal(t, "the certificate", conn.ConnectionState().PeerCertificates[0].Subject.CommonName, "h.test")
	gwtest.Must(t, conn.Close())
	gwtest.Equal(t, "plain HTTP", send(t, g, "http://alias.test/x"), "308 https://alias.test/x")
}

func TestServiceUpstreamAndMirror(t *testing.T) {
	shadow := gwtest.NewRecorder(t, 200)
	_, port, _ := net.SplitHostPort(shadow.Address)
	_, g := serve(t, newCluster(t,
		fmt.Sprintf("Service one/shadow spec: {clusterIP: 127.0.0.1, ports: [{name: web, port: %s}]}", port),
		fmt.Sprintf("EndpointSlice one/pods metadata: {labels: {kubernetes.io/service-name: pods}}, ports: [{name: web, port: %s}], endpoints: [{addresses: [127.0.0.1]}]", port),
		"Service one/pods spec: {clusterIP: None, ports: [{name: web, port: 80}]}",
		newIngress("one/direct", "n/service-upstream: 'true'", "direct.test / shadow", "headless.test / pods"), newIngress("one/plain", "", "plain.test / shadow"),
		newIngress("one/web", "n/mirror-target: 'http://pods.one.svc/$request_uri'", "h.test / a"),
	), newSettings(t))
	gwtest.Contains(t, send(t, g, "POST http://h.test/x?y"), "200 one/a")
	copied := shadow.Await(t, 1)[0]
	gwtest.Equal(t, "the copy", []string{copied.Host, copied.RequestURI, copied.Text}, []string{"pods.one.svc", "/x?y", `{"n": 1}`})
	for host, want := range map[string]string{"direct.test": "200", "headless.test": "200", "plain.test": "503"} {
		gwtest.Equal(t, host, send(t, g, "http://"+host+"/")[:3], want)
	}
}

func TestMirrorThatCannotBeHonouredCostsOnlyTheCopies(t *testing.T) {
	rows := map[string]row{}
	for annotations, why := range map[string]string{
		"n/mirror-target: 'http://b/fixed'":                                     "and then $request_uri",
		"n/mirror-target: 'http://b$request_uri', n/mirror-request-body: 'off'": "without its body",
		"n/mirror-target: 'http://10.0.0.1$request_uri'":                        "must name a Service",
		"n/mirror-target: 'http://none$request_uri'":                            "no Service",
	} {
		rows[annotations] = row{objects: []string{newIngress("one/web", annotations, "h.test / a")}, responses: map[string]string{"http://h.test/": "200"}, events: []string{"web: " + why}}
	}
	runRows(t, rows)
}
