package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

func loading(t *testing.T, text string) func(*Settings) {
	return func(s *Settings) { gwtest.Must(t, s.LoadDefaults(gwtest.File(t, "defaults.yaml", text))) }
}

func TestDefaultsYieldToObjects(t *testing.T) {
	runRows(t, map[string]row{
		"headers": {
			settings: loading(t, "route: {request_headers: {set: {X-Note: default, X-Real-IP: none}}, compress: {}}"),
			objects: []string{
				newIngress("one/plain", "", "a.test / a"), newIngress("one/own", withKeys("request_headers: {set: {x-note: own}}"), "b.test / a"),
				newIngress("one/signal", "g/signal: queued", "c.test / a"), newIngress("one/moved", "n/permanent-redirect: 'https://new.test'", "d.test / a"),
			},
			responses: map[string]string{
				"http://a.test/": "200 one/a / default 127.0.0.1", "http://b.test/": "200 one/a / own", "POST http://c.test/": "202", "http://d.test/": "301",
			},
		},
		"sizes": {
			settings:  loading(t, "route: {max_request_bytes: 4B}"),
			objects:   append(keyedRoute("", toA), newIngress("one/plain", "", "a.test / a"), newIngress("one/own", "n/proxy-body-size: '0'", "b.test / a")),
			responses: map[string]string{"POST http://r.test/": "413", "POST http://a.test/": "413", "POST http://b.test/": "200"},
		},
		"an allow list is replaced, and not by public": {
			settings:  loading(t, "route: {allow: [10.0.0.0/8]}"),
			objects:   []string{newIngress("one/a", withKeys("public: true"), "a.test / a"), newIngress("one/b", withKeys("allow: [127.0.0.1]"), "b.test / a")},
			responses: map[string]string{"http://a.test/": "403", "http://b.test/": "200"},
		},
		"a cache is left out where it cannot be": {
			settings:  loading(t, "route: {cache: {}}"),
			objects:   []string{newIngress("one/a", withKeys("response_headers: {set: {Cache-Control: private}}"), "a.test / a")},
			responses: map[string]string{"http://a.test/": "200 one/a"},
		},
		"a deny list holds": {
			settings:  loading(t, "route: {deny: [127.0.0.1]}"),
			objects:   []string{newIngress("one/a", withKeys("{public: true, deny: [10.0.0.0/8]}"), "a.test / a")},
			responses: map[string]string{"http://a.test/": "403"},
		},
		"a sink is for the namespaces that are named": {
			settings: loading(t, "sinks: {log: {kafka: {brokers: ['"+gwtest.RefusingAddress(t)+"'], topic: a}}}\nnamespaces: {one: {sinks: [log]}}"),
			objects: []string{
				newIngress("one/a", withKeys("{sink: log, signal: {ack: queued, ttl: 10ms}}"), "a.test / none"), newIngress("two/b", withKeys("{sink: log, signal: {ack: queued}}"), "b.test / a"),
				newIngress("one/c", withKeys("sink: log"), "c.test / none"),
			},
			responses: map[string]string{"POST http://a.test/": "202", "POST http://b.test/": "503", "POST http://c.test/": "503"},
			events:    []string{"b: namespaces: {two: {sinks: [NAME]}}", "c: needs a volume"},
		},
		"the store is for the namespaces that are named": {
			settings:  loading(t, "store: {url: 'redis://"+gwtest.RefusingAddress(t)+"'}\nnamespaces: {one: {store: true}}"),
			objects:   []string{newIngress("one/a", withKeys("idempotency: {}"), "a.test / a"), newIngress("two/b", withKeys("idempotency: {}"), "b.test / a")},
			responses: map[string]string{"POST http://a.test/": "200 one/a", "POST http://a.test/ | Idempotency-Key: k": "503", "POST http://b.test/": "503"},
			events:    []string{"b: namespaces: {two: {store: true}}"},
		},
	})
}

func TestDefaultsReachListenersAndPools(t *testing.T) {
	settings := newSettings(t)
	settings.Base.Log.Access = true // by a flag
	loading(t, `
log: {level: warn}
listeners: {http: {header_timeout: 3s}, https: {idle_timeout: 9s, tls: {min_version: "1.3"}}}
pool: {transport: {call: 7s, connect: 1s}}`)(settings)
	result, _ := serve(t, newCluster(t, newIngress("one/a", "n/proxy-read-timeout: '5'", "a.test / a"), newIngress("one/b", "", "b.test / b")), settings)
	cfg := result.Config
	http, https := cfg.Listeners[httpListener], cfg.Listeners[httpsListener]
	gwtest.Equal(t, "log", cfg.Log, config.Log{Level: "warn", Access: true})
	gwtest.Equal(t, "listeners", fmt.Sprint(http.HeaderTimeout, https.IdleTimeout, " ", https.TLS.MinVersion), "3s 9s 1.3")
	var calls []time.Duration
	for _, pool := range cfg.Pools {
		calls = append(calls, pool.Transport.Call)
		gwtest.Equal(t, "connect", pool.Transport.Connect, time.Second)
	}
	gwtest.Equal(t, "calls", slices.Sorted(slices.Values(calls)), []time.Duration{5 * time.Second, 7 * time.Second})
}

func TestFaultOfTheDefaultsStopsTheStart(t *testing.T) {
	for text, want := range map[string]string{
		"routes: []":                               `:1: routes: unknown key; did you mean "route"?`,
		"log: {}\nroute: {pool: app}":              ":2: route.pool: cannot hold for all",
		"log: {}\nroute: {cors: {}}":               ":2: route.cors.origins: needs at least one",
		"route: {error_pages: {'503': none.html}}": "route.error_pages.503",
		"log: {}\npool: {balance: fastest}":        ":2: pool.balance",
		"listeners: {http: {address: ':1'}}":       "listeners.http.address: comes from the flags",
		"listeners: {https: {tls: {acme: true}}}":  "listeners.https.tls.acme: comes from the flags",
		"namespaces: {one: {store: true}}":         "namespaces.one.store: needs the top-level key store",
		"namespaces: {one: {sinks: [log]}}":        `namespaces.one.sinks: there is no sink "log"`,
		"tracing: {endpoint: collector}":           "tracing.endpoint",
	} {
		err := newSettings(t).LoadDefaults(gwtest.File(t, "defaults.yaml", text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}
