package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/conf/configfile"
)

const (
	secureAndPlain = "https: {address: ':443', tls: {}}, http: {address: ':80'}"
	passes         = "{host: a.test, passthrough: true, pool: own"
)

// tunnelConfig leaves the faults for the test to find.
func tunnelConfig(t *testing.T, listeners, routes string) *config.Config {
	t.Helper()
	text := fmt.Sprintf(`
listeners: {%s}
pools: {own: {endpoints: [127.0.0.1:1]}, told: {endpoints: [127.0.0.1:2], transport: {proxy_protocol: true}}}
routes: [%s]`, listeners, routes)
	cfg, err := configfile.Parse("gw.yaml", []byte(text), configfile.Options{Check: func(*config.Config) error { return nil }})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestFaultsOfTunnels(t *testing.T) {
	const db = "db: {address: ':5432', tcp: "
	for _, row := range []struct{ listeners, routes, want string }{
		{db + "{pool: told}}", "", "<nil>"},
		{db + "{}}", "", "listeners.db.tcp: needs pool or split"},
		{db + "{pool: owm}}", "", `tcp.pool: there is no pool "owm"`},
		{db + "{pool: own, split: [{pool: own}]}}", "", "takes only one of them"},
		{db + "{split: [{pool: own, weight: 0}]}}", "", "tcp.split: needs a weight above 0"},
		{db + "{split: [{pool: own, request_headers: {remove: [A]}}]}}", "", "request_headers: has no effect"},
		{db + "{pool: own, allow: []}}", "", "tcp.allow: is empty"},
		{db + "{pool: own}, tls: {}}", "", "tls.cert: is required"},
		{db + "{pool: own}, tls: {acme: true, clients: [{hosts: [a.test], client_auth: none}]}}", "", "tls.clients: does not go with tcp"},
		{db + "{pool: own}, tls: {acme: true}}", "", "tls.acme: with tcp, gets the certificates of the routes"},
		{db + "{pool: own}}", "{pool: own}", "routes: need a listener without tcp"},
		{db + "{pool: own}}, http: {address: ':80'}", "{pool: own, listeners: [db]}", `"db" has tcp`},

		{secureAndPlain, "{host: a.test, passthrough: true, split: [{pool: own}, {pool: told}]}", "<nil>"},
		{secureAndPlain, passes + ", listeners: [http]}", "listeners.https.tls.cert: is required"},
		{secureAndPlain, passes + "}, {pool: told}", "routes[1]: sends requests to pool \"told\""},
		{secureAndPlain, passes + "}, {pool: own, mirror: {pool: told}}", "routes[1]: sends requests to pool \"told\""},
		{secureAndPlain, passes + ", path: /a}", "routes[0].path: does not go with passthrough"},
		{secureAndPlain, passes + ", rate_limit: {requests: 1}}", "routes[0].rate_limit: does not go with passthrough"},
		{secureAndPlain, passes + ", bearer: {env: A}}", "routes[0].bearer: does not go with passthrough"},
		{secureAndPlain, "{passthrough: true, respond: {}}", "routes[0].respond: does not go with passthrough"},
		{secureAndPlain, "{passthrough: true}", "routes[0]: needs one of pool"},
		{secureAndPlain, "{hosts: [a.test, 'b.test:443'], passthrough: true, pool: own}", "hosts[1]: with passthrough, is a name with no port"},
		{secureAndPlain, passes + "}, {path: /metrics, respond: {status: 403}}", `would inherit respond from route "/metrics"`},
		{secureAndPlain, passes + "}, {host: a.test, pool: own, rate_limit: {requests: 1}}", "routes[0].passthrough: would inherit rate_limit"},
		{secureAndPlain, passes + ", public: true}, {host: a.test, pool: own, rate_limit: {requests: 1}}", "<nil>"},
		{secureAndPlain, passes + "}, {pool: own, rate_limit: {requests: 1}}", "<nil>"},
		{secureAndPlain, passes + "}, " + passes + ", deny: [10.0.0.0/8]}", "routes[1]: has a guard, but can never match"},
	} {
		if got := fmt.Sprint(Check(tunnelConfig(t, row.listeners, row.routes))); !strings.Contains(got, row.want) {
			t.Errorf("%s with %s: got %s, want %s", row.listeners, row.routes, got, row.want)
		}
	}
}

func TestWarningsOfPassthrough(t *testing.T) {
	const checked = "https: {address: ':443', tls: {client_ca: ca.pem}}"
	for _, row := range []struct{ listeners, routes, want string }{
		{secureAndPlain, passes + "}, {host: a.test, redirect: {scheme: https}}, {host: a.test, path: /.well-known, pool: own}", "[]"},
		{secureAndPlain, passes + "}, {host: a.test, pool: own, listeners: [https]}", "routes[1]: can never match"},
		{secureAndPlain, passes + "}, " + passes + ", priority: 1}", "routes[0]: can never match"},
		{secureAndPlain, passes + "}, {host: b.test, pool: own, deny: [10.0.0.0/8]}", "routes[0].passthrough: shares pool \"own\" with route \"b.test/\""},
		{secureAndPlain, passes + ", deny: [10.0.0.0/8]}, {host: b.test, pool: own, deny: [10.0.0.0/8]}", "[]"},
		{secureAndPlain, passes + ", public: true}, {host: b.test, pool: own, deny: [10.0.0.0/8]}", "[]"},
		{checked, passes + "}", "no client_ca has checked"},
		{checked, passes + ", listeners: [https]}", "[]"},
		{"https: {address: ':443', tls: {clients: [{hosts: ['*.test'], client_ca: ca.pem}]}}", passes + ", listeners: [https]}", "no client_ca has checked"},
	} {
		if got := fmt.Sprint(Warnings(tunnelConfig(t, row.listeners, row.routes))); !strings.Contains(got, row.want) || row.want == "[]" && got != "[]" {
			t.Errorf("%s with %s: got %s, want %s", row.listeners, row.routes, got, row.want)
		}
	}
}

func TestNoCertificateIsOrderedForAPassthroughHost(t *testing.T) {
	p, err := newGateway(Options{}).newPlan(tunnelConfig(t, "https: {address: ':443', tls: {acme: true}}, http: {address: ':80'}",
		passes+"}, {host: '*.in', passthrough: true, pool: own}, {hosts: [a.test, b.test, c.in], redirect: {scheme: https}}, {host: d.in, pool: own}"))
	if err != nil {
		t.Fatal(err)
	}
	if got := slices.Sorted(maps.Keys(p.certificates["https"].automatic)); !slices.Equal(got, []string{"b.test", "d.in"}) {
		t.Errorf("certificates for %q", got)
	}
}

func TestExplainTunnels(t *testing.T) {
	cfg := tunnelConfig(t, secureAndPlain+", db: {address: ':5432', tcp: {pool: told, allow: [10.0.0.0/8]}}",
		passes+"}, {name: admin, path: /admin, pool: own, deny: [10.0.0.0/8]}")
	const passed = "listener https: route a.test/ (routes[0])\n  matches host a.test\n  passes deny, from route admin\n  passes the connection, with its TLS untouched, to pool own\n"
	const bytes = "listener db: tcp, with no routes\n  passes allow\n  passes the connection's bytes to pool told\n"
	for _, row := range []struct{ listener, url, host, want string }{
		{"", "https://a.test/x", "", passed},
		{"", "https://b.test/", "a.test", "listener https: is refused with 421: the host's TLS is passed through to its endpoint; ask for it on a connection of its own\n"},
		{"", "http://a.test/", "", "listener http: no route matches the request\n"},
		{"", "db.test:5432", "", bytes},
		{"db", "/", "", bytes},
	} {
		header := map[string][]string{}
		if row.host != "" {
			header["Host"] = []string{row.host}
		}
		if got, err := Explain(cfg, row.listener, "GET", row.url, header); got != row.want || err != nil {
			t.Errorf("%s: got %q and %v, want %q", row.url, got, err, row.want)
		}
	}
	if got := fmt.Sprint(InheritedGuards(cfg)); !strings.Contains(got, `(routes[0]) inherits deny from route "admin"`) {
		t.Errorf("got %s", got)
	}
}
