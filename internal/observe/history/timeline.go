package history

import (
	"maps"
	"slices"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

const (
	// Step is the least length of a Point.
	Step         = 2 * time.Second
	timelineSpan = 5 * time.Minute
)

// Point is the traffic of the whole gateway in a few seconds.
type Point struct {
	End          time.Time `json:"end"`
	Seconds      float64   `json:"seconds"`
	Requests     uint64    `json:"requests"`
	Errors       uint64    `json:"errors"`
	ClientErrors uint64    `json:"client_errors"`
	Delivered    uint64    `json:"delivered"` // signals
	Inflight     int64     `json:"inflight"`
	P99          float64   `json:"p99"`
}

type routeKey struct{ name, pool string }

// timeline sums the rise of each route, as the sum of their totals falls when a reload removes one.
type timeline struct {
	points    []Point
	end       time.Time
	routes    map[routeKey]status.Route // at end, if they have had a request
	delivered map[string]uint64
}

func (t *timeline) record(now time.Time, s *status.Snapshot) {
	if now.Sub(t.end) < Step {
		return
	}
	p := Point{End: now, Seconds: now.Sub(t.end).Seconds(), Inflight: s.Inflight}
	routes, durations := make(map[routeKey]status.Route, len(t.routes)), map[float64]float64{}
	for _, r := range s.Routes {
		if r.Requests() == 0 {
			continue
		}
		key := routeKey{r.Name, r.Pool}
		before := t.routes[key]
		if r.Requests() < before.Requests() {
			before = status.Route{}
		}
		p.Requests += r.Requests() - before.Requests()
		p.Errors += increase(before.Errors, r.Errors)
		p.ClientErrors += increase(before.ClientErrors, r.ClientErrors)
		for _, bucket := range r.Duration.Fine {
			durations[bucket[0]] += bucket[1]
		}
		for _, bucket := range before.Duration.Fine {
			durations[bucket[0]] -= bucket[1]
		}
		routes[key] = r
	}
	var recent status.Histogram
	for _, value := range slices.Sorted(maps.Keys(durations)) {
		if durations[value] > 0 {
			recent.Fine = append(recent.Fine, [2]float64{value, durations[value]})
		}
	}
	p.P99 = recent.Quantile(0.99)

	delivered := make(map[string]uint64, len(s.Queues))
	for i := range s.Queues {
		q := &s.Queues[i]
		p.Delivered += increase(t.delivered[q.Route], q.Delivered)
		delivered[q.Route] = q.Delivered
	}
	if !t.end.IsZero() {
		t.points = append(t.points, p)
	}
	t.points = slices.DeleteFunc(t.points, func(p Point) bool { return now.Sub(p.End) > timelineSpan })
	t.end, t.routes, t.delivered = now, routes, delivered
}

func (t *timeline) requestsSince(start time.Time) (n uint64) {
	for _, p := range t.points {
		if p.End.After(start) {
			n += p.Requests
		}
	}
	return n
}

// Timeline returns the last minutes, oldest first.
func (h *History) Timeline() []Point { return slices.Clone(h.timeline.points) }
