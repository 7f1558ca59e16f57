package config

import (
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"
)

func valid() *Config {
	return &Config{
		Listeners: map[string]Listener{"public": {Address: ":8080"}},
		Pools:     map[string]Pool{"app": {Endpoints: []Endpoint{{Address: "127.0.0.1:9001"}}}},
		Routes:    []Route{{Pool: "app"}},
	}
}

func rich() *Config {
	c := valid()
	c.Listeners["public"] = Listener{Address: ":8080", TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}
	c.Pools["probed"] = Pool{Endpoints: []Endpoint{{Address: "a:1"}}, Probe: &Probe{DownAfter: new(time.Duration(0)), Headers: map[string]string{"A": "b"}}}
	c.Routes = []Route{
		{Host: "Shop.Test", Path: "/a", Methods: []string{"get"}, Pool: "app", RateLimit: &RateLimit{Requests: 7}},
		{Name: "events", Host: "shop.test", Path: "/a", Pool: "app", Signal: &Signal{MaxBatchBytes: 1000}},
		{Name: "shop.test/a#2", StateFun: &StateFun{Module: "m.yaml", Probe: &Probe{}}},
		{Split: []Share{{Pool: "app"}, {Pool: "probed", Weight: new(0)}}},
		{Host: "shop.test", Path: "/a", Pool: "app"},
	}
	return c
}

func TestDefaults(t *testing.T) {
	c := rich()
	c.SetDefaults()
	r := c.Routes
	for name, pair := range map[string][2]any{
		"names":         {[]string{r[0].Name, r[4].Name, r[2].Name, r[3].Name}, []string{"shop.test/a", "shop.test/a#3", "shop.test/a#2", "/"}},
		"methods":       {r[0].Methods, []string{"GET"}},
		"burst":         {r[0].RateLimit.Burst, 7},
		"body limits":   {[]Size{r[0].MaxRequestBytes, r[1].MaxRequestBytes, r[1].Signal.MaxSignalBytes}, []Size{0, 4 << 20, 1000}},
		"signal":        {[]any{r[1].Signal.Path, r[1].Signal.SplitOn}, []any{"/a", []int{400, 403, 404, 413, 422, 500}}},
		"weights":       {[]int{*r[3].Split[0].Weight, *r[3].Split[1].Weight}, []int{1, 0}},
		"probe timeout": {[]time.Duration{c.Pools["probed"].Probe.Timeout, r[2].StateFun.Probe.Timeout}, []time.Duration{time.Second, 5 * time.Second}},
		"listener":      {c.Listeners["public"].MaxHeaderBytes, Size(32 << 10)},
		"no probe":      {c.Pools["app"].Probe == nil, true},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, want %v", name, pair[0], pair[1])
		}
	}
	again, pool := c.Clone(), rich().Pools["probed"]
	again.SetDefaults()
	pool.SetDefaults()
	if !reflect.DeepEqual([]any{again, pool}, []any{c, c.Pools["probed"]}) {
		t.Error("a second call, or a call on a part, gives other values")
	}
}

func TestCloneAndValidateLeaveTheOriginal(t *testing.T) {
	c := rich()
	if err := c.Validate(); err != nil {
		t.Error(err)
	}
	clone := c.Clone()
	if !reflect.DeepEqual(clone, c) {
		t.Error("the clone differs")
	}
	clone.SetDefaults()
	clone.Listeners["public"].TrustedProxies[0] = netip.Prefix{}
	clone.Pools["probed"].Probe.Headers["A"] = "c"
	*clone.Routes[3].Split[1].Weight = 9
	if !reflect.DeepEqual(c, rich()) {
		t.Error("the original changed")
	}
}

func TestConfigsShareNoDefault(t *testing.T) {
	var a, b Signal
	withRoutes(Route{Signal: &a}).SetDefaults()
	a.SplitOn[0] = 500
	withRoutes(Route{Signal: &b}).SetDefaults()
	if b.SplitOn[0] != 400 {
		t.Errorf("got %v", b.RetryOn)
	}
}

func withListener(l Listener) *Config {
	c := valid()
	c.Listeners["x"] = l
	return c
}

func withPool(p Pool, addresses ...string) *Config {
	for _, address := range addresses {
		p.Endpoints = append(p.Endpoints, Endpoint{Address: address})
	}
	c := valid()
	c.Pools["x"] = p
	return c
}

func withRoutes(routes ...Route) *Config {
	c := valid()
	c.Routes = routes
	return c
}

func withSignal(s Signal) *Config { return withRoutes(Route{Name: "events", Pool: "app", Signal: &s}) }

func setting(name, value string) HeaderRules { return HeaderRules{Set: map[string]string{name: value}} }

// matching adds a condition to one on Upgrade, which is no fault.
func matching(name, value string) *Config {
	return withRoutes(Route{Pool: "app", Headers: map[string]string{"Upgrade": "websocket", name: value}})
}

func TestEachFaultHasItsKeyAndCause(t *testing.T) {
	const ip = "10.0.0.1:80"
	for want, c := range map[string]*Config{
		"listeners: needs at least one":                                      {},
		"listeners.x.address: is required":                                   withListener(Listener{}),
		"listeners.x.address: 80 is not a host":                              withListener(Listener{Address: "80"}),
		"listeners.x.address: needs a port":                                  withListener(Listener{Address: "localhost"}),
		"listeners.x.address: port 8080 is taken by listeners.public":        withListener(Listener{Address: "127.0.0.1:8080"}),
		"listeners.x.address: port 9901 is taken by admin":                   withListener(Listener{Address: ":9901"}),
		"listeners.x.proxy_protocol: needs trusted_proxies":                  withListener(Listener{Address: ":1", ProxyProtocol: true}),
		"listeners.x.max_header_bytes: must be at most 1MiB":                 withListener(Listener{Address: ":1", MaxHeaderBytes: 2 << 20}),
		"listeners.x.tls.key: is required":                                   withListener(Listener{Address: ":1", TLS: &ListenerTLS{Cert: "a"}}),
		"listeners.x.tls.client_auth: has no effect":                         withListener(Listener{Address: ":1", TLS: &ListenerTLS{Cert: "a", Key: "b", ClientAuth: "optional"}}),
		"pools.x.endpoints: needs at least one":                              withPool(Pool{}),
		"pools.x.endpoints[1]: repeats endpoints[0]":                         withPool(Pool{}, "a:80", "http://A/"),
		`pools.x.balance: "roundrobin" is not one of`:                        withPool(Pool{Balance: "roundrobin"}, ip),
		"pools.x.hash: has no effect with balance: p2c":                      withPool(Pool{Hash: Key{Header: "A"}}, ip),
		"pools.x.hash: takes header or cookie":                               withPool(Pool{Balance: "hash", Hash: Key{Header: "A", Cookie: "b"}}, ip),
		"pools.x.p2c: has no effect":                                         withPool(Pool{Balance: "hash", P2C: P2C{Decay: 1}}, ip),
		"pools.x.p2c.healthy_above: has no effect":                           withPool(Pool{P2C: P2C{HealthyAbove: 900, Draws: 5}}, ip),
		"pools.x.p2c.healthy_above: must be at most 999":                     withPool(Pool{Balance: "p2c_classic", P2C: P2C{HealthyAbove: 1000}}, ip),
		"pools.x.p2c.draws: must be at most 100":                             withPool(Pool{P2C: P2C{Draws: 101}}, ip),
		"pools.x.tls: has no effect":                                         withPool(Pool{TLS: &PoolTLS{}}, ip),
		"pools.x.discovery: has no effect":                                   withPool(Pool{Discovery: Discovery{AllowEmpty: true}}, ip),
		"pools.x.transport.call: must not be negative":                       withPool(Pool{Transport: Transport{Call: -1}}, ip),
		"pools.x.transport.pool_ttl: must be at most 365 days":               withPool(Pool{Transport: Transport{PoolTTL: new(maxDuration + 1)}}, ip),
		"pools.x.probe.path: has no effect with type: tcp":                   withPool(Pool{Probe: &Probe{Type: "tcp", Path: "/a"}}, ip),
		"pools.x.probe.path: must be percent-encoded":                        withPool(Pool{Probe: &Probe{Path: "/a HTTP/1.1\r\n"}}, ip),
		"pools.x.retry.on[0]: must be a status":                              withPool(Pool{Retry: Retry{On: []int{200}}}, ip),
		"pools.x.retry.attempts: has no effect":                              withPool(Pool{Retry: Retry{UntilCall: true, Attempts: 9}}, ip),
		"pools.x.retry.backoff: is more than max_backoff":                    withPool(Pool{Retry: Retry{Backoff: time.Hour}}, ip),
		"routes[0]: needs one of":                                            withRoutes(Route{}),
		"routes[0]: has pool and respond":                                    withRoutes(Route{Pool: "app", Respond: &Respond{}}),
		`routes[1].name: "a" is also the name of routes[0]`:                  withRoutes(Route{Name: "a", Pool: "app"}, Route{Name: "a", Pool: "app"}),
		"routes[0].name: a name must be printable":                           withRoutes(Route{Name: "a\n", Pool: "app"}),
		"routes[0].host: a wildcard is written":                              withRoutes(Route{Host: "a.*.b", Pool: "app"}),
		"routes[0].path: must start with /":                                  withRoutes(Route{Path: "api", Pool: "app"}),
		"routes[0].path: has no wildcards":                                   withRoutes(Route{Path: "/api/*", Pool: "app"}),
		"routes[0].path: has no parameters":                                  withRoutes(Route{Path: "/users/{id}/orders", Pool: "app"}),
		"routes[1].path: has no parameters":                                  withRoutes(Route{Path: "/v1/a:run/:w:", Pool: "app"}, Route{Path: "/users/:id", Pool: "app"}),
		`routes[0].methods[1]: "ANY" is not a method`:                        withRoutes(Route{Methods: []string{"PURGE", "any"}, Pool: "app"}),
		"routes[0].headers.host: Host cannot be matched here; use":           matching("host", "a.test"),
		"routes[0].headers.Connection: Connection is removed":                matching("Connection", "Upgrade"),
		"routes[0].headers.TE: TE is removed":                                matching("TE", "trailers"),
		"routes[0].path: must not have //":                                   withRoutes(Route{Path: "/a/..", Pool: "app"}),
		`routes[0].listeners[0]: there is no listener "pubic"; did you mean`: withRoutes(Route{Listeners: []string{"pubic"}, Pool: "app"}),
		"routes[0].bearer: needs file or env":                                withRoutes(Route{Bearer: &Bearer{}, Pool: "app"}),
		"routes[0].rate_limit.requests: is required":                         withRoutes(Route{RateLimit: &RateLimit{}, Pool: "app"}),
		`routes[0].cors.origins[0]: "*" does not go`:                         withRoutes(Route{CORS: &CORS{Origins: []string{"*"}, Credentials: true}, Pool: "app"}),
		`routes[0].cors.origins[0]: "a.test" is not`:                         withRoutes(Route{CORS: &CORS{Origins: []string{"a.test"}}, Pool: "app"}),
		"routes[0].request_headers.set.host: Host cannot":                    withRoutes(Route{RequestHeaders: setting("host", "a"), Pool: "app"}),
		"routes[0].request_headers.set.A: a header value must not hold":      withRoutes(Route{RequestHeaders: setting("A", "b\r\nC: d"), Pool: "app"}),
		"routes[0].response_headers.set.Content-Length: Content-Length":      withRoutes(Route{ResponseHeaders: setting("Content-Length", "1"), Pool: "app"}),
		"routes[0].response_headers.remove[0]: Upgrade cannot":               withRoutes(Route{ResponseHeaders: HeaderRules{Remove: []string{"Upgrade"}}, Pool: "app"}),
		"routes[0].sticky: has no effect":                                    withRoutes(Route{Sticky: &Key{}, Pool: "app"}),
		"routes[0].split: needs a weight":                                    withRoutes(Route{Split: []Share{{Pool: "app", Weight: new(0)}}}),
		"routes[0].signal: goes with pool":                                   withRoutes(Route{Name: "events", Split: []Share{{Pool: "app"}}, Signal: &Signal{}}),
		"routes[0].strip_prefix: has no effect":                              withRoutes(Route{Name: "events", StripPrefix: true, Pool: "app", Signal: &Signal{}}),
		"routes[0].redirect: needs scheme":                                   withRoutes(Route{Redirect: &Redirect{}}),
		"routes[0].respond.body: has no effect":                              withRoutes(Route{Respond: &Respond{Status: 204, Body: "a"}}),
		"routes[0].statefun.module: is required":                             withRoutes(Route{StateFun: &StateFun{}}),
		"routes[0].statefun.discovery.resolver: ":                            withRoutes(Route{StateFun: &StateFun{Module: "m.yaml", Discovery: Discovery{Resolver: "dns"}}}),
		`routes[0].signal.origins[3]: "10.0.0.0/8" is not`:                   withSignal(Signal{Ack: "queued", Origins: []string{"pool", "a:1", "[fd00::/8]:80", "10.0.0.0/8"}}),
		"routes[0].signal.linger: must be less than ttl":                     withSignal(Signal{TTL: time.Minute, Linger: time.Hour}),
		"routes[0].signal.origins: needs ack: queued or ack: delivered":      withSignal(Signal{Origins: []string{"pool"}}),
		`routes[0].signal.key: "user" is not a JSON Pointer`:                 withSignal(Signal{Key: "user"}),
		"routes[0].signal.spool_bytes: has no effect":                        withSignal(Signal{Ack: "queued", SpoolBytes: 1 << 20}),
		"routes[0].signal.concurrency: must be at most 4096":                 withSignal(Signal{Concurrency: 5000}),
		"routes[0].signal.dead_letter_bytes: has no effect":                  withSignal(Signal{Ack: "queued", DeadLetterBytes: 1 << 20}),
	} {
		if faults, _ := errors.AsType[Errors](c.Validate()); len(faults) != 1 || !strings.HasPrefix(faults.Error(), want) {
			t.Errorf("got %v\nwant %s", faults, want)
		}
	}
}
