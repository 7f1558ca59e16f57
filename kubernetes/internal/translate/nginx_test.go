package translate

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/gwtest"
)

func TestAnnotationsBecomeKeys(t *testing.T) {
	type check struct {
		of   func(config.Route, config.Pool) any
		want any
	}
	bodySize := func(r config.Route, _ config.Pool) any { return r.MaxRequestBytes }
	scheme := func(_ config.Route, p config.Pool) any { return strings.Split(p.Endpoints[0].Address, ":")[0] }
	cors := func(r config.Route, _ config.Pool) any { return []any{r.CORS.Origins, r.CORS.Credentials} }
	for annotations, c := range map[string]check{
		"n/proxy-body-size: 8M":     {bodySize, config.Size(8 << 20)},
		"n/proxy-body-size: '0'":    {bodySize, maxSize},
		"n/backend-protocol: GRPC":  {scheme, "h2c"},
		"n/backend-protocol: HTTPS": {scheme, "https"},
		"n/proxy-connect-timeout: '3', n/proxy-read-timeout: '600'": {
			func(_ config.Route, p config.Pool) any { return p.Transport }, config.Transport{Connect: 3 * time.Second, Call: 10 * time.Minute, Silence: 10 * time.Minute},
		},
		"n/limit-rps: '10'": {
			func(r config.Route, _ config.Pool) any { return *r.RateLimit }, config.RateLimit{Requests: 10, Per: time.Second, Burst: 50},
		},
		"n/limit-rps: '10', n/limit-rpm: '100', n/limit-burst-multiplier: '2'": {
			func(r config.Route, _ config.Pool) any { return *r.RateLimit },
			config.RateLimit{Requests: 10, Per: time.Second, Burst: 20, Also: &config.Rate{Requests: 100, Per: time.Minute, Burst: 200}},
		},
		"n/affinity: cookie, n/session-cookie-name: at, n/session-cookie-expires: '60', n/session-cookie-path: /a, n/session-cookie-samesite: None, " +
			"n/session-cookie-domain: h.test, n/session-cookie-secure: 'true'": {
			func(_ config.Route, p config.Pool) any { return *p.Affinity },
			config.Affinity{Cookie: "at", MaxAge: time.Minute, Path: "/a", Domain: "h.test", SameSite: "none", Secure: true},
		},
		"n/affinity: cookie, n/session-cookie-expires: '60', n/session-cookie-max-age: '3600'": {
			func(_ config.Route, p config.Pool) any { return p.Affinity.MaxAge }, time.Hour,
		},
		"n/enable-cors: 'true'": {cors, []any{[]string{"*"}, false}},
		"n/enable-cors: 'true', n/cors-allow-origin: 'https://a.test, https://b.test'": {cors, []any{[]string{"https://a.test", "https://b.test"}, true}},
		"n/affinity: cookie, n/session-cookie-name: route":                             {func(_ config.Route, p config.Pool) any { return p.Affinity.Cookie }, "route"},
		"n/upstream-hash-by: $http_x_user": {
			func(_ config.Route, p config.Pool) any { return []any{p.Balance, p.Hash.Header} }, []any{"hash", "x-user"},
		},
		"g/balance: round_robin, g/probe: http, g/probe-path: /up, g/retry-attempts: '5', g/retry-on: '502,503'": {
			func(_ config.Route, p config.Pool) any { return []any{p.Balance, p.Probe.Path, p.Retry} },
			[]any{"round_robin", "/up", config.Retry{Attempts: 5, On: []int{502, 503}}},
		},
		"g/signal: delivered, g/signal-path: /bulk, g/signal-ttl: 5s": {
			func(r config.Route, _ config.Pool) any { return *r.Signal }, config.Signal{Ack: "delivered", Path: "/bulk", TTL: 5 * time.Second},
		},
	} {
		result, err := Translate(newCluster(t, newIngress("one/web", annotations, "h.test / a")), newSettings(t), Validate)
		gwtest.Must(t, err)
		if len(result.Report.Events) > 0 {
			t.Fatalf("%s: %s", annotations, result.Report.Events[0].Message)
		}
		r := result.Config.Routes[0]
		if got := c.of(r, result.Config.Pools[r.Pool]); !reflect.DeepEqual(got, c.want) {
			t.Errorf("%s: got %v, want %v", annotations, got, c.want)
		}
	}
}

func TestAnnotations(t *testing.T) {
	annotated := func(annotations string) []string {
		return []string{newIngress("one/web", annotations, "h.test / a"), newIngress("one/other", "", "other.test / a")}
	}
	const signal = "POST http://h.test/ | Content-Type: application/json"
	runRows(t, map[string]row{
		"unknown and unusable ones are reported": {
			objects:   annotated("n/proxy-body-size: big, n/proxy-buffering: 'on', g/probe-path: /up"),
			responses: map[string]string{"http://h.test/": "200"},
			events:    []string{"web: proxy-body-size", "web: proxy-buffering", "web: probe-path"},
		},
		"a pool that gw refuses": {
			objects:   annotated("g/balance: fastest"),
			responses: map[string]string{"http://h.test/": "503", "http://other.test/": "200"},
			events:    []string{`web: "fastest" is not one of`},
		},
		"a route that gw refuses": {
			objects:   annotated("n/enable-cors: 'true', n/cors-allow-origin: a.test"),
			responses: map[string]string{"http://h.test/": "503", "http://other.test/": "200"},
			events:    []string{"web: cors.origins"},
		},
		"redirects": {
			objects:   append(annotated("n/permanent-redirect: 'https://new.test$request_uri'"), newIngress("one/root", "n/app-root: /app", "root.test / a")),
			responses: map[string]string{"http://h.test/x?y": "301 https://new.test/x?y", "http://root.test/": "302 http://root.test/app", "http://root.test/app": "200"},
		},
		"app-root beside any path": {
			objects:   []string{newIngress("one/root", "n/app-root: '/app/?from=root'", "h.test /app a", "h.test /api b")},
			responses: map[string]string{"https://h.test/?x": "302 https://h.test/app/?from=root", "http://h.test/app/": "200", "http://h.test/x": "404"},
		},
		"X-Real-IP is gw's own, and Proxy does not pass": {
			objects: annotated(""), responses: map[string]string{"http://h.test/ | Proxy: http://proxy.test | X-Real-IP: 192.0.2.1": "200 one/a /  127.0.0.1"},
		},
		"a queued signal route": {objects: annotated("g/signal: queued"), responses: map[string]string{signal: "202"}},
		"a stored one with no volume": {
			objects: annotated("g/signal: stored"), responses: map[string]string{signal: "503"}, events: []string{"web: --state-dir"},
		},
		"a stored one with a volume that cannot be used": {
			objects: annotated("g/signal: stored"), responses: map[string]string{signal: "503", "http://other.test/": "200"}, events: []string{"web: --state-dir: "},
			settings: func(s *Settings) { s.Base.StateDir = gwtest.File(t, "file", "") },
		},
		"a stored one with a volume": {
			objects: annotated("g/signal: stored"), responses: map[string]string{signal: "202"},
			settings: func(s *Settings) { s.Base.StateDir = t.TempDir() },
		},
	})
}

func TestTwoServicesOfAHostHaveTheirOwnCookies(t *testing.T) {
	const sticky = "n/affinity: cookie, n/session-cookie-name: route"
	result, err := Translate(newCluster(t,
		newIngress("one/web", sticky, "h.test /first a", "h.test /second b", "other.test / b"), newIngress("one/more", sticky, "h.test /third a"),
	), newSettings(t), Validate)
	gwtest.Must(t, err)
	var names []string
	for _, r := range result.Config.Routes {
		names = append(names, result.Config.Pools[r.Pool].Affinity.Cookie)
	}
	gwtest.Contains(t, names[1], "route_")
	gwtest.Equal(t, "cookies", names, []string{"route", names[1], "route", "route"})
}
