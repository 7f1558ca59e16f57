package upstream

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

// starting returns an endpoint that responds "new", and fails its probe until ready is set.
func starting(t *testing.T) (s *server, ready *atomic.Bool) {
	ready = new(atomic.Bool)
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" && !ready.Load() {
			w.WriteHeader(503)
		}
		_, _ = io.WriteString(w, "new")
	}), ready
}

func neverDown() config.Pool {
	return config.Pool{Probe: &config.Probe{Path: "/healthz", Interval: 5 * ms, DownAfter: new(time.Hour)}}
}

func TestNewEndpointWaitsForAProbeToPass(t *testing.T) {
	old := serve(t, respond(200, "old"))
	fresh, ready := starting(t)
	p := start(t, neverDown(), old.addr)
	eventually(t, "joined", func() bool { return !p.state().Joining })
	p.Apply(prepare(t, neverDown(), old.addr, fresh.addr))
	for range 100 {
		p.ask("POST").is(t, 200, "old")
	}
	eventually(t, "the reason", func() bool {
		return p.endpoint(fresh.addr).Reason == "no probe has passed yet; last failure: probe failed: responded with 503"
	})
	ready.Store(true)
	eventually(t, "it serves", func() bool { return p.ask("POST").body == "new" })
	same(t, "state", p.endpoint(fresh.addr).State, "active")
}

func TestNewEndpointServesWhenNoOtherCan(t *testing.T) {
	old := serve(t, respond(200, "old"))
	fresh, _ := starting(t)
	start(t, neverDown(), fresh.addr).ask("POST").is(t, 200, "new")

	p := start(t, neverDown(), old.addr, fresh.addr)
	eventually(t, "joined", func() bool { return !p.state().Joining })
	old.Close()
	for range 20 {
		p.ask("POST").is(t, 200, "new")
	}
}

func TestNewEndpointStopsWaitingWhenTheProbeGoes(t *testing.T) {
	old := serve(t, respond(200, "old"))
	fresh, _ := starting(t)
	p := start(t, neverDown(), old.addr, fresh.addr)
	eventually(t, "joined", func() bool { return !p.state().Joining })
	p.Apply(prepare(t, config.Pool{}, old.addr, fresh.addr))
	eventually(t, "it serves", func() bool { return p.ask("POST").body == "new" })
}

func TestStandbyServesUntilANewBetterEndpointPassesAProbe(t *testing.T) {
	standby := serve(t, respond(200, "standby"))
	fresh, ready := starting(t)
	records := []string{"node.test. A 127.0.0.1", "_http._tcp.app.test. SRV 2 1 " + standby.port() + " node.test."}
	names, cfg := dnstest.Start(t, records...), neverDown()
	cfg.Discovery = config.Discovery{Resolver: names.Addr, Interval: 5 * ms}
	p := start(t, cfg, "_http._tcp.app.test.")
	eventually(t, "joined", func() bool { return !p.state().Joining })
	names.Set(append(records, "_http._tcp.app.test. SRV 1 1 "+fresh.port()+" node.test.")...)
	eventually(t, "probed", func() bool { return fresh.calls.Load() > 1 })
	for range 50 {
		p.ask("POST").is(t, 200, "standby")
	}
	ready.Store(true)
	eventually(t, "the standby leaves", func() bool { return p.endpoint(standby.addr) == status.Endpoint{} })
	p.ask("POST").is(t, 200, "new")
}
