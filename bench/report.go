package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"
)

// metric names a figure of a run, in the JSON too.
type metric string

const (
	cpu          metric = "cpu_us"
	rate         metric = "per_second"
	p50          metric = "p50_ms"
	p99          metric = "p99_ms"
	p999         metric = "p999_ms"
	errorCount   metric = "errors"
	errorRate    metric = "errors_per_million"
	rss          metric = "peak_rss_mb"
	allocs       metric = "allocations"
	steadyAllocs metric = "allocations_after_handshakes"
	responseSize metric = "response_bytes"

	offered   metric = "offered_multiple"
	goodput   metric = "goodput_percent"
	refusals  metric = "refusals"
	delivered metric = "delivered_percent"
	ejections metric = "ejections"
	recovery  metric = "recovery_s"
	loadLag   metric = "load_lag_ms"
)

// figures lack a metric that does not apply, such as a peer's allocations.
type figures map[metric]float64

// report is the results of one use of the suite, as the JSON file holds them.
type report struct {
	Date      string            `json:"date"`
	Machine   string            `json:"machine"`
	Versions  map[string]string `json:"versions"`
	Quick     bool              `json:"quick,omitempty"`
	Sweep     bool              `json:"sweep,omitempty"` // a scenario is a knob with a payload; its rows are the knob's values
	Scenarios []result          `json:"scenarios"`
	Checks    []checkResult     `json:"checks"`
}

type result struct {
	Name    string  `json:"name"`
	About   string  `json:"about"`
	Judge   metric  `json:"judge"`
	Seconds float64 `json:"seconds"` // of a round
	Rows    []row   `json:"rows"`
}

type row struct {
	Name    string    `json:"name"`
	Program string    `json:"program"`
	Against string    `json:"against,omitempty"`
	Median  figures   `json:"median"`
	Rounds  []figures `json:"rounds"`
}

type checkResult struct {
	Name     string    `json:"name"`
	About    string    `json:"about"`
	Failed   bool      `json:"failed,omitempty"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  string  `json:"unit,omitempty"`
}

func newReport(o options) report {
	var memoryKiB float64
	_, _ = fmt.Sscan(field(readText("/proc/meminfo"), "MemTotal"), &memoryKiB) // it only describes the machine
	return report{
		Date: time.Now().UTC().Format(time.DateOnly),
		Machine: fmt.Sprintf("%s %s, %d cores, %.0f GiB, Linux %s", field(readText("/proc/cpuinfo"), "model name"), runtime.GOARCH,
			runtime.NumCPU(), memoryKiB/mib, strings.TrimSpace(readText("/proc/sys/kernel/osrelease"))),
		Versions: map[string]string{"Go": strings.TrimPrefix(runtime.Version(), "go")},
		Quick:    o.quick,
	}
}

func medians(rounds []figures) figures {
	m := figures{}
	for _, f := range rounds {
		for name := range f {
			m[name] = median(column(rounds, name))
		}
	}
	// A median would hide the errors of one round in three.
	for _, name := range []metric{errorCount, ejections} {
		if _, ok := m[name]; ok {
			m[name] = 0
			for _, f := range rounds {
				m[name] += f[name]
			}
		}
	}
	return m
}

func column(rounds []figures, m metric) (values []float64) {
	for _, f := range rounds {
		if v, ok := f[m]; ok {
			values = append(values, v)
		}
	}
	return values
}

// ratio words how r compares on m: as a multiple of the contestant it is set
// against, or, for gw, the peer that is best on m as a multiple of it.
func (s result) ratio(r row, m metric) string {
	over, under := r, r
	if m != cpu && strings.Contains(r.Against, " + ") {
		return "" // only costs add up
	}
	if r.Against != "" {
		if total, ok := s.sum(r.Against, m); ok {
			under = total
		}
	} else if r.Program == "gw" {
		for _, o := range s.Rows {
			if o.Program != "gw" && o.Program != "direct" && (over.Name == r.Name || o.Median[m] < over.Median[m]) {
				over = o
			}
		}
	}
	if over.Name == under.Name {
		return ""
	}
	ratios := pairedRatios(column(over.Rounds, m), column(under.Rounds, m))
	if len(ratios) == 0 {
		return fmt.Sprintf("%s to %s (%s / %s)", number(over.Median[m]), number(under.Median[m]), over.Name, under.Name)
	}
	return fmt.Sprintf("%.2f× (%s / %s)", median(ratios), over.Name, under.Name)
}

// sum adds up m of the contestants "a + b", round by round, if all of them ran.
func (s result) sum(names string, m metric) (total row, ok bool) {
	total = row{Name: names, Median: figures{}}
	for name := range strings.SplitSeq(names, " + ") {
		i := slices.IndexFunc(s.Rows, func(r row) bool { return r.Name == name })
		if i < 0 {
			return row{}, false
		}
		total.Median[m] += s.Rows[i].Median[m]
		for round, f := range s.Rows[i].Rounds {
			if round == len(total.Rounds) {
				total.Rounds = append(total.Rounds, figures{})
			}
			total.Rounds[round][m] += f[m]
		}
	}
	return total, true
}

func (rep *report) save(file string) error {
	if file == "" {
		return nil
	}
	text, err := json.MarshalIndent(rep, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, append(text, '\n'), 0o644)
}

func readReport(file string) (*report, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	rep := new(report)
	if err := json.Unmarshal(text, rep); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	if len(rep.Scenarios)+len(rep.Checks) == 0 {
		return nil, fmt.Errorf("%s holds no results", file)
	}
	return rep, nil
}
