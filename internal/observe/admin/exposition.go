package admin

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/VictoriaMetrics/metrics"

	"github.com/gw/gw/internal/observe/status"
)

// series is a metric with some labels. The library writes its samples; gw adds
// what the library leaves out, the help text and the escaping of labels.
type series struct {
	out          io.Writer
	name, labels string
}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// family starts a metric, whose samples must follow before the next one.
func family(out io.Writer, name, kind, help string) series {
	fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", name, help, kind)
	return series{out: out, name: name}
}

// with adds a label. Invalid UTF-8 would fail the whole scrape.
func (s series) with(label, value string) series {
	s.labels += "," + label + `="` + labelEscaper.Replace(strings.ToValidUTF8(value, "\uFFFD")) + `"`
	return s
}

func (s series) fullName(suffix string) string {
	if s.labels == "" {
		return s.name + suffix
	}
	return s.name + suffix + "{" + s.labels[1:] + "}"
}

func (s series) count(n uint64)  { metrics.WriteCounterUint64(s.out, s.fullName(""), n) }
func (s series) value(v float64) { metrics.WriteGaugeFloat64(s.out, s.fullName(""), v) }

func (s series) flag(set bool) {
	if set {
		s.count(1)
	} else {
		s.count(0)
	}
}

// countBy writes a sample for each key, in order, as one more label.
func countBy[K cmp.Ordered](s series, label string, counts map[K]uint64) {
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		s.with(label, fmt.Sprint(key)).count(counts[key])
	}
}

// histogram writes nothing before the first value, so that what is idle costs few series.
func (s series) histogram(h status.Histogram) {
	if !slices.ContainsFunc(h.Counts, func(n uint64) bool { return n > 0 }) {
		return
	}
	var total uint64
	for i, n := range h.Counts {
		total += n
		bound := "+Inf"
		if i < len(h.Bounds) {
			bound = strconv.FormatFloat(h.Bounds[i], 'f', -1, 64)
		}
		metrics.WriteCounterUint64(s.out, s.with("le", bound).fullName("_bucket"), total)
	}
	metrics.WriteCounterFloat64(s.out, s.fullName("_sum"), h.Sum)
	metrics.WriteCounterUint64(s.out, s.fullName("_count"), total)
}

// families writes metrics that have samples for each of some items.
type families[T any] struct {
	out   io.Writer
	items []T
	label func(series, *T) series
}

func familiesOf[T any](out io.Writer, items []T, label func(series, *T) series) families[T] {
	return families[T]{out, items, label}
}

func (f families[T]) write(name, kind, help string, write func(series, *T)) {
	m := family(f.out, name, kind, help)
	for i := range f.items {
		write(f.label(m, &f.items[i]), &f.items[i])
	}
}

func (f families[T]) count(name, kind, help string, count func(*T) uint64) {
	f.write(name, kind, help, func(m series, item *T) { m.count(count(item)) })
}

func (f families[T]) gauge(name, help string, value func(*T) float64) {
	f.write(name, gauge, help, func(m series, item *T) { m.value(value(item)) })
}
