package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// scenario is one set-up that several contestants meet in turn.
type scenario struct {
	name, about string
	judge       metric // what its ratios and its chart compare; CPU by default
	setup       setup
	contestants []contestant
}

// contestant is a program, with its own change to the scenario's set-up.
type contestant struct {
	name, program string
	vary          func(*setup)
	against       string // a contestant, or a sum "a + b", to show it as a multiple of; gw is otherwise set against the best peer
}

const kib, mib = 1 << 10, 1 << 20

var (
	headline = []string{"commands-64", "commands-256", "signals", "browser", "streams"}
	// targets are those that make bench runs.
	targets = append(slices.Clip(headline), "steady", "two-cores", "reconnect", "pages", "uploads", "download", "tcp", "http3")

	plainGW    = contestant{name: "gw", program: "gw"}
	usualThree = []contestant{plainGW, {name: "nginx", program: "nginx"}, {name: "haproxy", program: "haproxy"}}
	faultField = append(slices.Clip(usualThree), contestant{name: "traefik", program: "traefik"})

	bothAcks = []contestant{withAck("stored"), withAck("queued"), usualThree[1], usualThree[2]}

	healthy = behaviour{delay: 2 * time.Millisecond}

	unaryCalls = setup{
		h2Out: true, endpoints: slices.Repeat([]behaviour{{grpc: true}}, 3),
		load: load{tool: "h2load", connections: 64, streams: 8, grpc: true, headers: []string{"te: trailers"}},
	}

	browserLoad = load{tool: "h2load", connections: 64, streams: 8, calls: []call{{path: "/orders"}}, headers: []string{
		"user-agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
		"accept: application/json, text/plain, */*",
		"accept-encoding: gzip, deflate, br, zstd",
		"accept-language: en-US,en;q=0.9",
		"referer: https://shop.example/orders",
		"sec-fetch-mode: cors",
		"sec-fetch-site: same-origin",
		"cookie: session=" + strings.Repeat("5f3a9c1e", 8),
	}}
)

var scenarios = append([]scenario{
	{"commands-64", "Commands, 64 connections", cpu, setup{}, usualThree},
	{"commands-256", "Commands, 256 connections", cpu, setup{load: load{connections: 256}}, usualThree},
	{"signals", "Signals, 64 connections", cpu, setup{signals: true, wholeCore: true, load: load{calls: []call{smallSignal}}}, bothAcks},
	{"browser", "A browser's GETs over TLS and HTTP/2, 64 connections of 8 streams", cpu, setup{tlsIn: true, load: browserLoad}, usualThree},
	{"streams", "Commands over h2c on both sides, 64 connections of 8 streams", cpu, setup{load: load{tool: "h2load", connections: 64, streams: 8}}, []contestant{
		{name: "gw", program: "gw", vary: h2Out}, {name: "nginx-h1", program: "nginx"}, {name: "haproxy", program: "haproxy", vary: h2Out},
	}},
	{"steady", "6,400 commands a second, with two workers and nothing pinned", cpu, setup{unpinned: true, load: load{tool: "pace", connections: 64, rate: 6400}}, usualThree},
	{"two-cores", "Commands, 256 connections, with two workers and nothing pinned", cpu, setup{unpinned: true, load: load{connections: 256}}, usualThree},
	{"pages", "32 KiB pages of unknown length", cpu, setup{large: true, load: load{calls: []call{{path: pagePath}}}}, usualThree},
	{"uploads", "256 KiB uploads", cpu, setup{large: true, load: load{calls: []call{{path: smallCommand.path, size: 256 * kib}}}}, usualThree},
	{"download", "1 MiB downloads over TLS and HTTP/2, 8 connections of 2 streams", cpu,
		setup{large: true, tlsIn: true, load: load{tool: "h2load", connections: 8, streams: 2, calls: []call{exchange(0, mib)}}}, usualThree},
	{"handshakes", "A full TLS handshake for each request, with X25519", cpu, setup{tlsIn: true, load: load{tool: "h2load", connections: 8, reconnect: true}}, usualThree},
	{"batches", "Requests of 500 signals, 16 connections", cpu,
		setup{signals: true, wholeCore: true, large: true, load: load{connections: 16, calls: []call{{path: smallSignal.path, size: smallBody, objects: 500}}}}, bothAcks},
	{"websocket", "WebSocket messages of 230 bytes, there and back", cpu, setup{load: load{tool: "websocket", connections: 64}}, usualThree},
	{"tcp", "Small messages over plain TCP, there and back, 64 connections", cpu, setup{tcp: true}, []contestant{plainGW, usualThree[2]}},
	{"tcp-bulk", "10 MiB messages over plain TCP, 8 connections", cpu,
		setup{tcp: true, large: true, load: load{connections: 8, calls: []call{exchange(0, 10*mib)}}}, []contestant{plainGW, usualThree[2]}},
	{"http3", "A browser's GETs over HTTP/3, 64 connections of 8 streams", cpu, overHTTP3(browserLoad), gwAndCaddy},
	{"http3-download", "1 MiB downloads over HTTP/3, 8 connections of 2 streams", cpu,
		overHTTP3(load{connections: 8, streams: 2, calls: []call{exchange(0, mib)}}), gwAndCaddy},
	{"grpc", "Unary gRPC calls, 64 connections of 8 streams", cpu, unaryCalls, usualThree},
	{"slow-32", "One of four endpoints takes 50 ms, not 2 ms; 32 connections", p99, oneSlow(32), faultField},
	{"slow-4", "One of four endpoints takes 50 ms, not 2 ms; 4 connections", p99, oneSlow(4), faultField},
	{"failing", "One of four endpoints responds with 500", errorRate, faulty(behaviour{status: 500}), faultField},
	{"h2c", "Commands to h2c upstreams, 256 connections", cpu, setup{load: load{connections: 256}}, []contestant{
		{name: "gw", program: "gw", vary: h2Out}, usualThree[1], usualThree[2], {name: "haproxy-h2", program: "haproxy", vary: h2Out},
	}},
	{"tls", "Commands over TLS with keep-alive", cpu, setup{tlsIn: true}, usualThree},
	{"body-64k", "64 KiB responses", cpu, setup{large: true, load: load{calls: []call{exchange(0, 64*kib)}}}, usualThree},
	{"body-10m", "10 MiB responses, 8 connections", cpu, setup{large: true, load: load{connections: 8, calls: []call{exchange(0, 10*mib)}}}, usualThree},
	{"reconnect", "A new connection for each request", cpu, setup{load: load{reconnect: true}}, usualThree},
	{"features", "What features cost", cpu, setup{}, []contestant{
		plainGW,
		{"gw-routes", "gw", manyRoutes, "gw"},
		{"gw-endpoints", "gw", func(s *setup) { s.endpoints = make([]behaviour, 1000) }, "gw"},
		{"gw-access-log", "gw", editing(func(c *gwConfig) { c.top["log"] = object{"access": true} }), "gw"},
		{"gw-rules", "gw", editing(rules), "gw"},
	}},
	{"connections", "5,000 active connections against 256", cpu, setup{steady: true, load: load{connections: 256}}, []contestant{
		plainGW, {"gw-5000", "gw", func(s *setup) { s.connections = 5000 }, "gw"},
	}},
	{"fixed-rate", "Latency at 10,000 commands a second", p99, setup{load: load{tool: "pace", connections: 64, rate: 10000}},
		append(slices.Clip(usualThree), contestant{name: "direct", program: "direct"})},
	{"protocols", "Protocol pairings (in-out), 64 at a time", cpu, setup{load: load{tool: "h2load", connections: 64}}, pairings()},
	{"jwt", "A repeated RS256 token, passed on and checked", cpu, setup{}, []contestant{{"gw", "gw", passToken, ""}, {"gw-jwt", "gw", checkToken, "gw"}}},
	{"files-4k", "A file of 4 KiB", cpu, servingFile(4 * kib), usualThree[:2]},
	{"files-1m", "A file of 1 MiB", cpu, servingFile(mib), usualThree[:2]},
	{"cache-hit", "A response of 4 KiB from the cache", cpu, cacheHits, usualThree[:2]},
	{"compress", "32 KiB of JSON from an upstream, sent as gzip", cpu, compressing, usualThree[:2]},
	{"await-cost", "An awaited command with its reply, against a command and a queued signal", cpu, setup{}, []contestant{
		plainGW, {"gw-queued", "gw", queuedSignals, ""}, {"gw-await", "gw", awaitWithWorkers, "gw + gw-queued"},
	}},
}, append(brokerScenarios(), overloads()...)...)

func faulty(last behaviour) setup {
	return setup{faults: true, load: load{connections: 32}, endpoints: []behaviour{healthy, healthy, healthy, last}}
}

func oneSlow(connections int) setup {
	s := faulty(behaviour{delay: 50 * time.Millisecond})
	s.connections, s.leastTime = connections, true
	return s
}

func withAck(ack string) contestant {
	return contestant{name: "gw-" + ack, program: "gw", vary: func(s *setup) { s.ack = ack }}
}

func queuedSignals(s *setup) { s.signals, s.ack, s.calls = true, "queued", []call{smallSignal} }

func h2Out(s *setup) { s.h2Out = true }

func editing(edit func(*gwConfig)) func(*setup) { return func(s *setup) { s.edit = edit } }

// manyRoutes spreads the load over 1,000 routes.
func manyRoutes(s *setup) {
	var routes []object
	for i := range 1000 {
		path := fmt.Sprintf("/api/service%d", i)
		routes = append(routes, object{"name": fmt.Sprint("service", i), "path": path, "pool": "app"})
		s.calls = append(s.calls, call{path: path + smallCommand.path, size: smallBody})
	}
	s.edit = func(c *gwConfig) { c.routes = routes }
}

// rules adds header rules, and a rate limit that is checked but never reached.
func rules(c *gwConfig) {
	c.route["rate_limit"] = object{"requests": 1000000}
	c.route["request_headers"] = object{"set": object{"X-Tenant": "shop"}, "remove": []string{"X-Debug"}}
	c.route["response_headers"] = object{"set": object{"X-Frame-Options": "DENY"}, "remove": []string{"Server"}}
}

// pairings are HTTP/1.1 and HTTP/2 on each side, in clear and with TLS on both.
func pairings() (all []contestant) {
	for _, tls := range []string{"", "-tls"} {
		for _, in := range []string{"h1", "h2"} {
			for _, out := range []string{"h1", "h2"} {
				all = append(all, contestant{in + "-" + out + tls, "gw", func(s *setup) {
					s.tlsIn, s.tlsOut, s.h2Out = tls != "", tls != "", out == "h2"
					if in == "h2" {
						s.connections, s.streams = 8, 8
					}
				}, "h1-h1"})
			}
		}
	}
	return all
}

func names(scenarios []scenario, checks []check) (all []string) {
	for _, s := range scenarios {
		all = append(all, s.name)
	}
	for _, c := range checks {
		all = append(all, c.name)
	}
	return all
}
