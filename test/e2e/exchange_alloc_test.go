//go:build !race

package e2e_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// AllocsPerRun counts the whole process, so both ends here allocate nothing
// either: every request ends in a byte that occurs nowhere else in it.

// frugalUpstream responds to each request that ends in } or, as a batch does, in ], and counts them.
func frugalUpstream(t testing.TB) (string, *atomic.Int64) {
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var served atomic.Int64
	var running sync.WaitGroup
	t.Cleanup(func() { _ = ln.Close(); running.Wait() })
	response := []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 2\r\n\r\nok")
	running.Go(func() {
		for c, err := ln.Accept(); err == nil; c, err = ln.Accept() {
			running.Go(func() {
				defer c.Close()
				buf := make([]byte, 64<<10)
				for n, err := c.Read(buf); err == nil; n, err = c.Read(buf) {
					if buf[n-1] == '}' || buf[n-1] == ']' {
						_, _ = c.Write(response)
						served.Add(1)
					}
				}
			})
		}
	})
	return ln.Addr().String(), &served
}

var hotPaths = func() map[string]struct{ config, headers, body, status string } {
	call, _ := hex.DecodeString("a2061b0a0a0a026e731201661a01611a0d120b0a03742f7810011a02687d") // to ns/f
	const route = "pools: {app: {endpoints: [UP]}}\nroutes: [{name: a, path: /a, pool: app"
	return map[string]struct{ config, headers, body, status string }{
		"command":        {route + "}]", "", `{"n":1}`, "200"},
		"40 KiB command": {route + "}]", "", `{"n":"` + strings.Repeat("x", 40<<10) + `"}`, "200"},
		"guarded command": {route + `, strip_prefix: true, allow: [127.0.0.0/8], rate_limit: {requests: 1000000},
  request_headers: {set: {X-A: b}, remove: [X-C]}, response_headers: {set: {X-D: e}}, cors: {origins: ["*"]}}]
log: {access: true}
listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}`,
			"X-C: d\r\nGw-Timeout: 5s\r\nOrigin: https://a.example\r\nX-Forwarded-For: 127.0.0.9\r\n", `{"n":1}`, "200"},
		"share with headers": {`pools: {app: {endpoints: [UP]}}
routes: [{path: /a, cors: {origins: ["https://*.example"]}, split: [{pool: app, request_headers: {set: {X-A: b}}, response_headers: {set: {X-D: e}}}]}]`,
			"Origin: https://a.example\r\n", `{"n":1}`, "200"},
		"command that is not sampled": {route + `}]
tracing: {endpoint: "http://127.0.0.1:1", sample: 0}
log: {access: true, access_fields: {headers: [traceparent], query: true, request_bytes: true}}`,
			"Traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01\r\n", `{"n":1}`, "200"},
		"command without a key": {route + `, idempotency: {}, await: {replies: b}}, {name: b, path: /b, replies: {}}]
store: {url: "redis://STORE"}`, "", `{"n":1}`, "200"},
		"mirrored command": {route + ", mirror: {pool: app}}]", "", `{"n":1}`, "200"},
		"signal":           {route + ", signal: {}}]", "", `{"n":1}`, "202"},
		"queued signal":    {route + ", signal: {ack: queued}}]", "", `{"n":1}`, "202"},
		"signal to origin": {route + ", signal: {ack: queued, origins: [pool]}}]", "Gw-Origin: UP\r\n", `{"n":1}`, "202"},
		"awaited signal":   {route + ", signal: {ack: delivered}}]", "", `{"n":1}`, "200"},
		"copied signal":    {route + ", signal: {ack: delivered, unwrap: /batch, reply: {}, also: [b]}}, {name: b, internal: true, pool: app, signal: {ack: delivered}}]", "", `{"batch":[{"n":1}]}`, "200"},
		"chosen copy with ids": {route + `, signal: {ack: delivered, id: {header: X-Id}, also: [b]}},
  {name: b, internal: true, pool: app, signal: {ack: delivered, when: {/type: [sale]}, envelope: {id: true}, id: {field: /n}}}]`,
			"X-Id: a\r\n", `{"type":"s\u0061le","n":1}{"type":"view"}`, "200"},
		"StateFun call": {"routes: [{path: /a, statefun: {module: MODULE}}]", "", string(call), "200"},
	}
}()

// hotGateway starts a gateway. Each call of connect gives a function that makes
// one request on a connection of its own.
func hotGateway(t testing.TB, name string) (connect func() func() error, served *atomic.Int64) {
	tc := hotPaths[name]
	up, served := frugalUpstream(t)
	module := gwtest.File(t, "module.yaml", "kind: io.statefun.endpoints.v2/http\nspec:\n  functions: ns/*\n  urlPathTemplate: http://"+up+"/{function.name}\n")
	var store string
	if strings.Contains(tc.config, "STORE") {
		store = miniredis.RunT(t).Addr()
	}
	fill := strings.NewReplacer("UP", `"`+up+`"`, "MODULE", module, "STORE", store)
	g := gwtest.StartWith(t, fill.Replace(tc.config), gateway.Options{Log: io.Discard})
	request := fmt.Appendf(nil, "POST /a/?c HTTP/1.1\r\nHost: gw.test\r\nContent-Type: application/json\r\n%sContent-Length: %d\r\n\r\n%s",
		strings.ReplaceAll(tc.headers, "UP", up), len(tc.body), tc.body)
	return func() func() error {
		c, err := net.Dial("tcp", g.Address())
		if err != nil {
			return func() error { return err }
		}
		t.Cleanup(func() { _ = c.Close() })
		_ = c.SetDeadline(time.Now().Add(3 * gwtest.Timeout))
		want, buf := []byte("HTTP/1.1 "+tc.status), make([]byte, 4096)
		return func() error {
			_, _ = c.Write(request)
			n, err := c.Read(buf)
			if err == nil && !bytes.HasPrefix(buf[:n], want) {
				return fmt.Errorf("got %q", buf[:n])
			}
			return err
		}
	}, served
}

// hotPath returns a function that makes one request and waits until the upstream has had it.
func hotPath(t testing.TB, name string) func() {
	connect, served := hotGateway(t, name)
	request := connect()
	return func() {
		before := served.Load()
		if err := request(); err != nil {
			t.Fatal(err)
		}
		for start := time.Now(); served.Load() == before; {
			if time.Since(start) > gwtest.Timeout {
				t.Fatal("the upstream got nothing")
			}
			time.Sleep(time.Microsecond) // lets the scheduler poll the network
		}
	}
}

// fewestAllocations returns those of ten requests, in the best of some rounds.
// What a request allocates shows in every round. What timers allocate, or a
// sender that a busy machine has left behind, does not. Each result is rounded
// down, so 0 means below 0.1 a request.
func fewestAllocations(request func()) float64 {
	fewest := math.Inf(1)
	for round := 0; round < 20 && fewest > 0; round++ {
		fewest = min(fewest, testing.AllocsPerRun(20, func() {
			for range 10 {
				request()
			}
		}))
	}
	return fewest
}

func TestHotPathsAllocateNothing(t *testing.T) {
	for name := range hotPaths {
		t.Run(name, func(t *testing.T) {
			request := hotPath(t, name)
			for range 100 {
				request()
			}
			if n := fewestAllocations(request); n > 0 {
				t.Errorf("%v allocations in ten requests", n)
			}
		})
	}
}

func BenchmarkHotPath(b *testing.B) {
	for name := range hotPaths {
		b.Run(name, func(b *testing.B) {
			request := hotPath(b, name)
			b.ReportAllocs()
			for b.Loop() {
				request()
			}
		})
	}
}

// Run with -cpu 1,2 and -mutexprofile to see what the cores share.
func BenchmarkParallel(b *testing.B) {
	for _, name := range []string{"command", "guarded command", "signal"} {
		b.Run(name, func(b *testing.B) {
			connect, _ := hotGateway(b, name)
			b.SetParallelism(32)
			b.ReportAllocs()
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for request := connect(); pb.Next(); {
					if err := request(); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
}
