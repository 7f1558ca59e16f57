package exchange

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// Metrics counts the requests of one route to one pool. It outlives reloads.
type Metrics struct {
	Route, Pool string
	codes       [10]atomic.Pointer[[100]atomic.Uint64]     // each hundred is made when first seen
	outcomes    atomic.Pointer[[NumOutcomes]atomic.Uint64] // made for the first request, so that an idle route is small
	failures    status.FailureCounter
	duration    *status.Recorder
	overhead    *status.Recorder
}

// Count adds a finished request to its route's metrics. If it failed, CountFailure must follow.
func (x *Exchange) Count(end Outcome, took time.Duration) (failed bool) {
	m, code := x.Metrics, x.Status
	hundred := &m.codes[code/100]
	if hundred.Load() == nil {
		hundred.CompareAndSwap(nil, new([100]atomic.Uint64))
	}
	hundred.Load()[code%100].Add(1)
	if m.outcomes.Load() == nil {
		m.outcomes.CompareAndSwap(nil, new([NumOutcomes]atomic.Uint64))
	}
	m.outcomes.Load()[end].Add(1)
	m.duration.Record(int64(took), 1)
	x.recordOverhead(took)
	return code >= 400 || end == Cut || end == Panicked || x.Command.Transaction.GRPCStatus != 0
}

// CountFailure notes a failed request for the status page, which shows detail.
func (x *Exchange) CountFailure(end Outcome, detail string) {
	ending := status.Ending{Code: x.Status, Outcome: end.String(), GRPC: x.Command.Transaction.GRPCStatus}
	x.Metrics.failures.Add(ending, x.RefusedBy, detail)
}

// NewMetrics returns the counters of a route and a pool.
func NewMetrics(route, pool string) *Metrics {
	return &Metrics{Route: route, Pool: pool, duration: status.NewDurationRecorder(), overhead: status.NewOverheadRecorder()}
}

// Status returns the counts.
func (m *Metrics) Status() status.Route {
	r := status.Route{
		Name: m.Route, Pool: m.Pool, Duration: m.duration.Histogram(), Overhead: m.overhead.Histogram(),
		Codes: map[int]uint64{}, Outcomes: map[string]uint64{},
	}
	for h := range m.codes {
		for i, hundred := 0, m.codes[h].Load(); hundred != nil && i < len(hundred); i++ {
			if n := hundred[i].Load(); n > 0 {
				r.Codes[100*h+i] = n
			}
		}
	}
	for end, counts := 0, m.outcomes.Load(); counts != nil && end < len(counts); end++ {
		if n := counts[end].Load(); n > 0 {
			r.Outcomes[outcomes[end].label] = n
		}
	}
	m.failures.Report(&r)
	return r
}
