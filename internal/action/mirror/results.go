package mirror

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
)

// maxResponseBytes is the most of a response that is read, only to keep its connection.
const maxResponseBytes = 1 << 20

// result is what became of a copy.
type result int

const (
	responded result = iota
	failed
	full
	tooLarge
	cut
	upgrade
	guarded
	numResults
)

var resultLabels = [numResults]string{"responded", "failed", "full", "too_large", "cut", "upgrade", "guarded"}

// resultOf returns that of a copy that package background has refused.
func resultOf(err error) result {
	if errors.Is(err, background.ErrTooLarge) {
		return tooLarge
	}
	return full
}

// results counts the copies from one route to one pool. It outlives reloads.
type results struct{ counts [numResults]atomic.Uint64 }

func (r *results) add(what result) { r.counts[what].Add(1) }

// Receive implements background.Receiver.
func (r *results) Receive(resp *wire.Response, err error) error {
	if err != nil {
		r.add(failed)
		return nil
	}
	defer r.add(responded)
	for read := 0; read <= maxResponseBytes; {
		p, err := resp.Body.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		read += len(p)
	}
	return nil
}

func useResults(b *action.Builder, r *action.Route, m *mirror) {
	route, pool := r.Config.Name, m.name
	lifecycle.Declare(b.Parts, lifecycle.Part[*results]{
		Name: action.PartName(r.Identity, route, pool),
		Open: func() (*results, error) { return new(results), nil },
		Use:  func(running *results) { m.results = running },
		Report: func(running *results, s *status.Snapshot) {
			for what, label := range resultLabels {
				s.Samples = append(s.Samples, Sample(route, pool, label, running.counts[what].Load()))
			}
		},
	})
}

// Sample returns one of gw_mirror_requests_total.
func Sample(route, pool, result string, count uint64) status.Sample {
	return status.Sample{
		Metric: status.Metric{Name: "gw_mirror_requests_total", Help: "Commands chosen for a mirror, by what became of the copy."},
		Labels: []status.Label{{Name: "route", Value: route}, {Name: "pool", Value: pool}, {Name: "result", Value: result}},
		Value:  count,
	}
}
