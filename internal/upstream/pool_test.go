package upstream

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

func TestReloadKeepsWhatStays(t *testing.T) {
	s := serve(t, respond(500, ""))
	p := start(t, config.Pool{}, s.addr)
	p.ask("POST")
	p.Apply(prepare(t, config.Pool{Required: true, Balance: "round_robin", Transport: config.Transport{Call: time.Minute}}, s.addr))
	p.ask("POST")
	same(t, "connections after a change that does not touch them", s.conns.Load(), 1)
	same(t, "required in the config and the status", [2]bool{p.Config().Required, p.state().Required}, [2]bool{true, true})

	p.Apply(prepare(t, config.Pool{Transport: config.Transport{PoolSize: 7, PoolWaiters: 9}}, s.addr))
	p.ask("POST")
	same(t, "connections after a change of pool_size", s.conns.Load(), 2)
	same(t, "waiting room", p.waitRoom.Load(), 9)
	e := p.endpoint(s.addr)
	same(t, "attempts, fail count, connections", [3]int{int(e.Attempts), e.FailCount, e.Connections}, [3]int{3, 3, 1})
}

func TestCommandsOutliveRemovalAndClose(t *testing.T) {
	release := make(chan struct{})
	old, next := serve(t, func(http.ResponseWriter, *http.Request) { <-release }), serve(t, respond(200, "next"))
	p := start(t, config.Pool{}, old.addr)
	var wg sync.WaitGroup
	wg.Go(func() { same(t, "status", p.ask("POST").status, 200) })
	eventually(t, "sent", func() bool { return old.calls.Load() == 1 })
	p.Apply(prepare(t, config.Pool{}, next.addr))
	p.ask("POST").is(t, 200, "next")
	same(t, "endpoints that hand over", len(p.state().Removed), 1)
	if p.state().Handover.IsZero() {
		t.Error("the hand-over has no start")
	}
	p.Close()
	close(release)
	wg.Wait()
	same(t, "the start of a hand-over", p.state().Handover, time.Time{})
	p.ask("POST").is(t, 200, "next")
	same(t, "connections kept after Close", p.endpoint(next.addr).Connections, 0)
}

func TestReloadsUnderLoadFailNothingAndLeakNothing(t *testing.T) {
	a, b := serve(t, respond(200, "")), serve(t, respond(200, ""))
	names := dnstest.Start(t, "app.test. A 127.0.0.1")
	p := start(t, config.Pool{}, a.addr)
	before := runtime.NumGoroutine()
	var stop atomic.Bool
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for !stop.Load() {
				if r := p.ask("POST"); r.status != 200 {
					t.Errorf("%d, %v", r.status, r.err)
				}
			}
		})
	}
	for i := range 200 {
		p.Apply(prepare(t, config.Pool{
			Balance:   policies[i%len(policies)],
			Probe:     &config.Probe{Path: fmt.Sprint("/", i/2)},
			Discovery: config.Discovery{Resolver: names.Addr, Interval: time.Duration(1+i%7) * time.Second},
			Transport: config.Transport{PoolSize: 8 + i/4},
		}, []string{a.addr, b.addr, "app.test.:" + a.port()}[i/2%3]))
		calls := a.calls.Load() + b.calls.Load()
		eventually(t, "a command under the new settings", func() bool { return a.calls.Load()+b.calls.Load() > calls })
	}
	stop.Store(true)
	wg.Wait()
	p.Apply(prepare(t, config.Pool{}, a.addr))
	eventually(t, "goroutines end", func() bool { return runtime.NumGoroutine() <= before })
}

func TestNameIsFollowedAndItsMembersKeepTheirState(t *testing.T) {
	s := serve(t, echoHost)
	names := dnstest.Start(t, "app.test. A 127.0.0.1")
	p := start(t, config.Pool{Discovery: config.Discovery{Resolver: names.Addr, Interval: 5 * ms}}, "app.test.:"+s.port())
	p.ask("GET").is(t, 200, "app.test:"+s.port()) // waits for the first look-up

	names.Set("app.test. A 127.0.0.1", "app.test. AAAA ::1")
	eventually(t, "a second member", func() bool { return len(p.state().Endpoints) == 2 })
	same(t, "attempts of the one that stayed", p.endpoint(s.addr).Attempts, 1)
	for origin, want := range map[string]bool{
		s.addr: true, "[::1]:" + s.port(): true, "App.Test:" + s.port(): true, "app.test:1": false, "": false, strings.Repeat("A", 999): false,
	} {
		same(t, "has "+origin, p.Has(origin), want)
	}

	names.Break(func(dns.Question) bool { return true })
	eventually(t, "the failure shows", func() bool { return p.state().DiscoveryError != "" })
	same(t, "members kept", len(p.state().Endpoints), 2)
	names.Set("app.test. A 127.0.0.1")
	eventually(t, "one member again", func() bool { return len(p.state().Endpoints) == 1 })
	same(t, "log lines", p.logged("name does not resolve"), 1)
	same(t, "has the one that left", p.Has("[::1]:"+s.port()), false)

	p.Apply(prepare(t, config.Pool{Discovery: config.Discovery{Resolver: names.Addr, Interval: 5 * ms, AllowEmpty: true}}, "app.test.:"+s.port()))
	same(t, "members across a reload", len(p.state().Endpoints), 1)
	names.Set()
	eventually(t, "empty", func() bool { return errors.Is(p.ask("GET").err, ErrNoEndpoints) })
}

func TestNameThatDoesNotResolveHoldsUpNothingElse(t *testing.T) {
	s, names := serve(t, respond(200, "")), dnstest.Start(t)
	names.Mute()
	cfg := config.Pool{Discovery: config.Discovery{Resolver: names.Addr}, Transport: config.Transport{Connect: 50 * ms}}
	p := start(t, cfg, "app.test.:80")
	same(t, "error", p.ask("GET").err, ErrNoEndpoints)
	same(t, "error of a batch", p.send("app.test:80").err, ErrNoEndpoints)
	same(t, "joining", p.state().Joining, true)

	cfg.Transport.Connect = 0
	p.Apply(prepare(t, cfg, "app.test.:80", s.addr))
	p.ask("GET").is(t, 200, "")
	same(t, "joining", p.state().Joining, false)
}

func TestUntilCallWaitsForAnEmptyPoolToFill(t *testing.T) {
	s, names := serve(t, respond(200, "")), dnstest.Start(t)
	cfg := config.Pool{Discovery: config.Discovery{Resolver: names.Addr, Interval: 5 * ms}, Retry: config.Retry{UntilCall: true}}
	p := start(t, cfg, "app.test.:"+s.port())
	eventually(t, "the first look-up", func() bool { return p.state().DiscoveryError != "" })
	time.AfterFunc(30*ms, func() { names.Set("app.test. A 127.0.0.1") })
	p.ask("POST").is(t, 200, "")
}

func TestSRVStandbyServesOnlyWhileBetterPrioritiesAreOut(t *testing.T) {
	var code atomic.Int64
	code.Store(200)
	first := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(code.Load())) })
	standby := serve(t, echoHost)
	names := dnstest.Start(t, "node.test. A 127.0.0.1",
		"_http._tcp.app.test. SRV 1 7 "+first.port()+" node.test.", "_http._tcp.app.test. SRV 2 0 "+standby.port()+" node.test.")
	p := start(t, config.Pool{Discovery: config.Discovery{Resolver: names.Addr}, Probe: quickProbe()}, "_http._tcp.app.test.")
	p.ask("GET").is(t, 200, "")
	same(t, "weight", p.endpoint(first.addr).Weight, 7)
	same(t, "calls to the standby", standby.calls.Load(), 0)
	same(t, "has the target", p.Has("node.test:"+first.port()), true)

	code.Store(503)
	eventually(t, "the standby serves", func() bool { return p.ask("GET").body == "app.test:"+standby.port() })
	code.Store(200)
	eventually(t, "the standby leaves", func() bool { return p.endpoint(standby.addr) == status.Endpoint{} })
}

func TestLocalhostIsOneHealthyEndpoint(t *testing.T) {
	s := serve(t, echoHost)
	name := "localhost:" + s.port()
	p := start(t, config.Pool{}, name)
	p.ask("POST").is(t, 200, name)
	same(t, "members", len(p.state().Endpoints), 1)
	same(t, "health", p.endpoint(name).Health, "UP")
	same(t, "has its address", p.Has(s.addr), true)
}

func TestUnixSocket(t *testing.T) {
	dir, err := os.MkdirTemp("", "gw") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	s, path := unstarted(t, echoHost), filepath.Join(dir, "s")
	s.Listener.Close()
	s.Listener, err = net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	p := start(t, config.Pool{}, "unix:"+path)
	same(t, "endpoint", p.ask("GET").is(t, 200, "localhost").Endpoint, "unix:"+path)
	transaction := newTrip("GET")
	transaction.Request.Host = []byte("shop.test")
	p.do(transaction).is(t, 200, "shop.test")
}
