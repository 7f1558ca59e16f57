package admin

import (
	"io"
	"net"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"go.uber.org/goleak"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// source is a gateway's state that a test changes. Snapshot waits for hang, if set.
type source struct {
	mu       sync.Mutex
	snapshot status.Snapshot
	config   config.Config
	hang     chan struct{}
}

func (s *source) change(f func(*source)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f(s)
}

func start(t *testing.T, log io.Writer) (*Server, *source) {
	t.Helper()
	src := &source{snapshot: sample()}
	src.config.SetDefaults()
	s := New(Source{
		Snapshot: func() status.Snapshot {
			src.mu.Lock()
			snapshot, hang := src.snapshot, src.hang
			src.mu.Unlock()
			if hang != nil {
				<-hang
			}
			return snapshot
		},
		Config: func() *config.Config {
			src.mu.Lock()
			defer src.mu.Unlock()
			c := src.config
			return &c
		},
		Log: zerolog.New(log),
	})
	t.Cleanup(s.Close)
	return s, src
}

func listen(t *testing.T, s *Server) (address string) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s.Serve(ln)
	return ln.Addr().String()
}

// get opens no socket, so it works under a fake clock.
func get(s *Server, path string) *httptest.ResponseRecorder {
	var ctx fasthttp.RequestCtx
	ctx.Request.SetRequestURI(path)
	ctx.Request.Header.SetHost("gw.internal")
	s.handle(&ctx, false)
	w := httptest.NewRecorder()
	for name, value := range ctx.Response.Header.All() {
		w.Header().Add(string(name), string(value))
	}
	w.WriteHeader(ctx.Response.StatusCode())
	_, _ = w.Write(ctx.Response.Body())
	return w
}

// sample has something in every family, and no two figures alike.
func sample() status.Snapshot {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	return status.Snapshot{
		Time: now, Started: now.Add(-90 * time.Minute), Version: "v1.2.3", Serving: true,
		Inflight: 7, MaxInflight: 1000, Connections: 12, RefusedConnections: 13, LogLinesDropped: 14,
		Reload: status.Reload{OK: 3, Failed: 2, Last: now.Add(-time.Minute)},
		Routes: []status.Route{{
			Name: "orders", Pool: "app",
			Codes:    map[int]uint64{200: 90, 404: 6, 502: 4},
			Outcomes: map[string]uint64{"answered": 96, "broken": 4},
			Duration: status.Histogram{Bounds: []float64{0.0001, 0.01}, Counts: []uint64{20, 75, 5}, Sum: 1.25, Fine: [][2]float64{{0.00005, 20}, {0.004, 75}, {0.2, 5}}},
			Errors:   4, ClientErrors: 6,
		}},
		Tunnels: []status.Tunnel{{Listener: "db", Pool: "postgres", Open: 31, Outcomes: map[string]uint64{"closed": 32, "broken": 34}, Received: 35_000, Sent: 36_000_000}},
		Pools: []status.Pool{{
			Name: "app", Balance: "p2c", Required: true, RetriesDenied: 15,
			Removed: []status.Endpoint{{Address: "10.0.0.9:80", State: status.Removed, Health: "UP", Inflight: 2, Reason: "it finishes its commands"}},
			Endpoints: []status.Endpoint{
				{Address: "127.0.0.1:9001", Weight: 1, State: status.Active, Health: "UP", Inflight: 7, Latency: 0.002, Connections: 8, Attempts: 75},
				{
					Address: "127.0.0.1:9002", Weight: 1, State: status.Ejected, Health: "DEGRADED", Reason: "connection refused",
					Latency: 1.5, FailCount: 5, Attempts: 25, Failures: 21, Retries: 17, Hedges: 3, Shed: 4, Backup: true, Ejections: 2,
				},
			},
		}},
		Queues: []status.Queue{{
			Route: "events", Accepted: 500, Delivered: 450, Pending: 40,
			Dropped:  map[string]uint64{"expired": 9, "refused": 1, "failed": 0, "closed": 0},
			Rejected: map[string]uint64{"queue_full": 33},
			Retrying: 22, Retries: 23, Bytes: 2048, SpoolBytes: 4096, SpoolMaxBytes: 8192, Parked: 5, OldestAge: 42.5, Origins: 3, DeadLetterFile: "/dead.ndjson", DeadLettered: 6, DeadLetterErrors: 4, DeadLetterError: "disk full",
			BatchSize: status.Histogram{Bounds: []float64{1, 64}, Counts: []uint64{10, 11, 0}, Sum: 450},
			Wait:      status.Histogram{Bounds: []float64{0.001}, Counts: []uint64{400, 50}, Sum: 0.75},
		}},
	}
}
