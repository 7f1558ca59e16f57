package upstream

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
)

func quickProbe() *config.Probe {
	return &config.Probe{Path: "/healthz", Interval: 5 * ms, DownAfter: new(20 * ms)}
}

func TestProbeTakesAnEndpointOutAndBringsItBack(t *testing.T) {
	var health atomic.Int64
	health.Store(503)
	sick := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/healthz" {
			w.WriteHeader(int(health.Load()))
		}
	})
	well := serve(t, respond(200, "well"))
	p := start(t, config.Pool{Probe: quickProbe()}, sick.addr, well.addr)
	down := func() bool { return p.endpoint(sick.addr).State == status.Down }
	eventually(t, "down", down)
	e := p.endpoint(sick.addr)
	same(t, "health and reason", e.Health+" "+e.Reason, "DOWN probe failed: responded with 503")
	same(t, "connections that probes took from commands", e.Connections, 0)

	changed := quickProbe()
	changed.DownAfter = new(time.Hour)
	p.Apply(prepare(t, config.Pool{Probe: changed}, sick.addr, well.addr))
	for range 30 {
		p.ask("GET").is(t, 200, "well")
	}
	same(t, "log lines", p.logged(`"state":"down"`), 1)

	health.Store(200)
	eventually(t, "back", func() bool { return p.ask("GET").Endpoint == sick.addr })
	same(t, "health", p.endpoint(sick.addr).Health, "DEGRADED")

	health.Store(503)
	p.Apply(prepare(t, config.Pool{Probe: quickProbe()}, sick.addr, well.addr))
	eventually(t, "down again", down)
	p.Apply(prepare(t, config.Pool{}, sick.addr, well.addr))
	same(t, "down with no probe", down(), false)
}

func TestPoolJoinsWhenItsProbeHasAVerdict(t *testing.T) {
	sick := serve(t, respond(503, ""))
	p := start(t, config.Pool{Probe: &config.Probe{Interval: 5 * ms, DownAfter: new(time.Hour)}}, sick.addr)
	eventually(t, "probed", func() bool { return sick.calls.Load() > 1 })
	same(t, "joining with no verdict", p.state().Joining, true)
	p.Apply(prepare(t, config.Pool{Probe: quickProbe()}, sick.addr))
	eventually(t, "joined", func() bool { return !p.state().Joining })
}

func checkOnce(t *testing.T, probe config.Probe, address string) string {
	s := prepare(t, config.Pool{Probe: &probe}, address)
	ctx, cancel := context.WithTimeout(t.Context(), probe.Timeout)
	defer cancel()
	if err := s.check(ctx, s.sources[0].fixed()); err != nil {
		return err.Error()
	}
	return "passed"
}

func TestHTTPAndTCPProbes(t *testing.T) {
	picky := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != "/up?deep=1" || r.Host != "probe.test" || r.Header.Get("X-Key") != "k" {
			w.WriteHeader(403)
		}
	}).addr
	endless := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	}).addr
	for name, tc := range map[string]struct {
		probe         config.Probe
		address, want string
	}{
		"as configured":  {config.Probe{Path: "/up?deep=1", Host: "probe.test", Headers: map[string]string{"x-key": "k"}}, picky, "passed"},
		"refused":        {config.Probe{}, picky, "responded with 403"},
		"own statuses":   {config.Probe{Statuses: []int{403}}, picky, "passed"},
		"only those":     {config.Probe{Statuses: []int{204}}, endless, "responded with 200"},
		"endless body":   {config.Probe{}, endless, "passed"},
		"timeout":        {config.Probe{Timeout: 50 * ms}, serve(t, stall).addr, "deadline exceeded"},
		"tcp":            {config.Probe{Type: "tcp"}, picky, "passed"},
		"tcp to nothing": {config.Probe{Type: "tcp"}, dead(t, 1)[0], "refused"},
	} {
		if got := checkOnce(t, tc.probe, tc.address); !strings.Contains(got, tc.want) {
			t.Errorf("%s: %s, want %s", name, got, tc.want)
		}
	}
}

// grpcResponse responds with trailers only if there is no message.
func grpcResponse(message, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/grpc")
		if message == "" {
			w.Header().Set("Grpc-Status", code)
			return
		}
		_, _ = io.WriteString(w, message)
		w.(http.Flusher).Flush()
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", code)
	}
}

const isServing, notServing = "\x00\x00\x00\x00\x02\x08\x01", "\x00\x00\x00\x00\x02\x08\x02"

func TestGRPCProbe(t *testing.T) {
	s := serveH2C(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch asked := r.Method + r.URL.Path + r.Header.Get("Te") + string(body); strings.TrimPrefix(asked, "POST/grpc.health.v1.Health/Checktrailers") {
		case "\x00\x00\x00\x00\x00":
			grpcResponse(isServing, "0")(w, r)
		case "\x00\x00\x00\x00\x06\x0a\x04shop":
			grpcResponse(notServing, "0")(w, r)
		case "\x00\x00\x00\x00\x06\x0a\x04late":
			grpcResponse(isServing, "13")(w, r)
		default:
			grpcResponse("", "5")(w, r)
		}
	})
	for service, want := range map[string]string{
		"": "passed", "shop": "responded with NOT_SERVING", "late": "responded with grpc-status 13", "other": "responded with grpc-status 5",
	} {
		same(t, service, checkOnce(t, config.Probe{Type: "grpc", Service: service}, "h2c://"+s.addr), want)
	}
}

func TestGRPCStatusFeedsHealth(t *testing.T) {
	for name, tc := range map[string]struct {
		message, code string
		ownDeadline   bool
		failures      int
	}{
		"OK":                         {isServing, "0", false, 0},
		"NotFound":                   {"", "5", false, 0},
		"Unavailable in the head":    {"", "14", false, 1},
		"Internal in the trailers":   {isServing, "13", false, 1},
		"DeadlineExceeded":           {"", "4", false, 1},
		"the caller's deadline":      {"", "4", true, 0},
		"the caller's deadline, too": {isServing, "4", true, 0},
	} {
		s, transaction := serveH2C(t, grpcResponse(tc.message, tc.code)), newTrip("POST")
		if tc.ownDeadline {
			transaction.Request.Fields = wire.Fields{wire.NewField("grpc-timeout", "1m")}
		}
		p := start(t, config.Pool{}, "h2c://"+s.addr)
		p.do(transaction).is(t, 200, tc.message)
		same(t, name, p.endpoint(s.addr).FailCount, tc.failures)
	}
}

func FuzzServing(f *testing.F) {
	for _, seed := range []string{isServing, notServing, "", "\x00\x00\x00\x00\x00", "\x00\x00\x00\x00\x05\x12\x01x\x08\x01"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		if serving(body) == nil && serving(body[:len(body)-1]) == nil {
			t.Errorf("%q passes when cut", body)
		}
	})
}
