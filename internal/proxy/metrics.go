package proxy

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
)

// routeMetrics counts the requests of one route to one pool. It outlives reloads.
type routeMetrics struct {
	route, pool string
	codes       [10]atomic.Pointer[[100]atomic.Uint64] // each hundred is made when first seen
	outcomes    [numOutcomes]atomic.Uint64
	failures    status.FailureCounter
	duration    *status.Recorder
	overhead    *status.Recorder
}

// useMetrics declares the metrics of a route and a pool, and has them stored in to.
func (b *builder) useMetrics(to **routeMetrics, identity, route, pool string) {
	lifecycle.Declare(b.parts, lifecycle.Part[*routeMetrics]{
		Name: partName(identity, route, pool),
		Open: func() (*routeMetrics, error) {
			return &routeMetrics{route: route, pool: pool, duration: status.NewDurationRecorder(), overhead: status.NewOverheadRecorder()}, nil
		},
		Use:    func(m *routeMetrics) { *to = m },
		Report: func(m *routeMetrics, s *status.Snapshot) { s.Routes = append(s.Routes, m.status()) },
	})
}

// count adds a finished request to its route's metrics.
func (x *exchange) count(end outcome, took time.Duration) {
	m, code, grpcStatus := x.metrics, x.status, x.command.transaction.GRPCStatus
	hundred := &m.codes[code/100]
	if hundred.Load() == nil {
		hundred.CompareAndSwap(nil, new([100]atomic.Uint64))
	}
	hundred.Load()[code%100].Add(1)
	m.outcomes[end].Add(1)
	m.duration.Record(int64(took), 1)
	if code >= 400 || end == cut || end == panicked || grpcStatus != 0 {
		m.failures.Add(status.Ending{Code: code, Outcome: outcomes[end].label, GRPC: grpcStatus}, x.refusedBy, x.pageDetail(end))
	}
}

func (m *routeMetrics) status() status.Route {
	r := status.Route{
		Name: m.route, Pool: m.pool, Duration: m.duration.Histogram(), Overhead: m.overhead.Histogram(),
		Codes: map[int]uint64{}, Outcomes: map[string]uint64{},
	}
	for h := range m.codes {
		for i, hundred := 0, m.codes[h].Load(); hundred != nil && i < len(hundred); i++ {
			if n := hundred[i].Load(); n > 0 {
				r.Codes[100*h+i] = n
			}
		}
	}
	for end := range m.outcomes {
		if n := m.outcomes[end].Load(); n > 0 {
			r.Outcomes[outcomes[end].label] = n
		}
	}
	m.failures.Report(&r)
	return r
}
