package admin

import (
	"cmp"
	"io"
	"slices"

	"github.com/gw/gw/internal/observe/status"
)

// WriteSamples writes the metrics that actions, or an embedding program, report by themselves.
func WriteSamples(w io.Writer, samples []status.Sample) {
	var current series
	for _, sample := range slices.SortedFunc(slices.Values(samples), compareSamples) {
		if metric := sample.Metric; metric.Name != current.name {
			kind := counter
			if metric.Gauge {
				kind = gauge
			}
			current = family(w, metric.Name, kind, metric.Help)
		}
		labelled := current
		for _, label := range sample.Labels {
			labelled = labelled.with(label.Name, label.Value)
		}
		labelled.count(sample.Value)
	}
}

func compareSamples(a, b status.Sample) int {
	byValue := func(a, b status.Label) int { return cmp.Compare(a.Value, b.Value) }
	return cmp.Or(cmp.Compare(a.Metric.Name, b.Metric.Name), slices.CompareFunc(a.Labels, b.Labels, byValue))
}
