package cache

import (
	"sync/atomic"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
)

// pageSection is the cache's title on the status page.
const pageSection = "Cache"

// result is what the cache has done for a request.
type result uint8

const (
	hit result = iota
	stale
	collapsed
	revalidated
	miss
	bypass
	numResults
)

var resultLabels = [numResults]string{"hit", "stale", "collapsed", "revalidated", "miss", "bypass"}

// results counts the requests of one route. It outlives reloads.
type results struct{ counts [numResults]atomic.Uint64 }

func (r *results) add(what result) { r.counts[what].Add(1) }

func useResults(b *action.Builder, r *action.Route, to **results) {
	route := r.Config.Name
	lifecycle.Declare(b.Parts, lifecycle.Part[*results]{
		Name: action.PartName(r.Identity, route),
		Open: func() (*results, error) { return new(results), nil },
		Use:  func(running *results) { *to = running },
		Report: func(running *results, s *status.Snapshot) {
			for what, label := range resultLabels {
				s.Samples = append(s.Samples, RequestsSample(route, label, running.counts[what].Load()))
			}
		},
	})
}

// RequestsSample returns one of gw_cache_requests_total.
func RequestsSample(route, result string, count uint64) status.Sample {
	return status.Sample{
		Metric: status.Metric{Name: "gw_cache_requests_total", Help: "Requests to a route with a cache, by what the cache did.", Section: pageSection},
		Labels: []status.Label{{Name: "route", Value: route}, {Name: "result", Value: result}},
		Value:  count,
	}
}

// BytesSample returns gw_cache_bytes.
func BytesSample(used uint64) status.Sample {
	return status.Sample{
		Metric: status.Metric{Name: "gw_cache_bytes", Help: "Memory that the cache holds.", Gauge: true, Section: pageSection},
		Value:  used,
	}
}
