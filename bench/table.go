package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

var headings = map[metric]string{
	cpu: "CPU µs", rate: "Per second", p50: "p50 ms", p99: "p99 ms", p999: "p99.9 ms",
	errorCount: "Errors", errorRate: "Errors per million", rss: "RSS MB", allocs: "Allocs", steadyAllocs: "Allocs after handshakes",
	responseSize: "Response bytes", goodput: "Goodput, % of capacity", refusals: "Refused", delivered: "Delivered, % of accepted",
	ejections: "Ejections", recovery: "Normal after, s", loadLag: "Load's lag, ms",
}

// publish prints the tables, and writes them with the charts into dir, if given.
func (rep *report) publish(dir string) error {
	if len(rep.Scenarios)+len(rep.Checks) == 0 {
		return nil
	}
	files := rep.charts()
	name := "results.md"
	if rep.Sweep {
		name = "tune.md"
	}
	files[name] = rep.markdown()
	fmt.Print("\n", files[name])
	if dir == "" {
		return nil
	}
	err := os.MkdirAll(dir, 0o755)
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, filepath.Base(name)), []byte(text), 0o644))
	}
	return err
}

// markdown has padded columns, so that it reads in a terminal as well.
func (rep *report) markdown() string {
	var b strings.Builder
	for _, s := range rep.Scenarios {
		fmt.Fprintf(&b, "### %s (`%s`, %d × %.0f s)\n\n%s\n", s.About, s.Name, len(s.Rows[0].Rounds), s.Seconds, table(s.cells()))
	}
	for _, c := range rep.Checks {
		cells := [][]string{{"Figure", "Value"}}
		for _, f := range c.Findings {
			cells = append(cells, []string{f.Name, strings.TrimSpace(number(f.Value) + " " + f.Unit)})
		}
		if c.Failed {
			cells = append(cells, []string{"Result", "FAILED"})
		}
		fmt.Fprintf(&b, "### %s (`%s`)\n\n%s\n", c.About, c.Name, table(cells))
	}
	var versions []string
	for _, name := range slices.Sorted(maps.Keys(rep.Versions)) {
		versions = append(versions, name+" "+rep.Versions[name])
	}
	fmt.Fprintf(&b, "Measured on %s: %s.\n%s.\n", rep.Date, rep.Machine, strings.Join(versions, ", "))
	if len(rep.Scenarios) > 0 {
		b.WriteString("Figures are medians of the rounds, and errors and ejections their sum. A ratio is the median of the ratios paired by round.\n" +
			"CPU and allocations are per successful request or delivered signal.\n")
	}
	if rep.Quick {
		b.WriteString("A quick run shows only that the suite works: its figures mean nothing.\n")
	}
	return b.String()
}

// columns are the figures that the table shows, and those of which it gives ratios.
func (s result) columns() (shown, compared []metric) {
	switch s.Judge {
	case goodput:
		shown = []metric{goodput, p50, p99, refusals, errorCount, rss}
	case p99:
		shown, compared = []metric{cpu, rate, p50, p99, p999, errorCount, rss, allocs}, []metric{p99}
	case errorRate:
		shown, compared = []metric{cpu, rate, p99, errorCount, errorRate, rss, allocs}, []metric{errorRate}
	default:
		shown, compared = []metric{cpu, rate, p99, errorCount, rss, allocs}, []metric{cpu, p99}
	}
	for _, m := range []metric{steadyAllocs, responseSize, delivered, ejections, recovery, loadLag} {
		if slices.ContainsFunc(s.Rows, func(r row) bool { return len(column(r.Rounds, m)) > 0 }) {
			shown = append(shown, m)
		}
	}
	return shown, compared
}

func (s result) cells() [][]string {
	shown, compared := s.columns()
	cells := [][]string{{"Contestant"}}
	for _, m := range shown {
		cells[0] = append(cells[0], headings[m])
	}
	for _, m := range compared {
		cells[0] = append(cells[0], "Ratio of "+headings[m])
	}
	for _, r := range s.Rows {
		line := []string{r.Name}
		for _, m := range shown {
			cell := ""
			if v, ok := r.Median[m]; ok {
				cell = number(v)
			}
			if values := column(r.Rounds, m); m == s.Judge && len(values) > 1 {
				cell += fmt.Sprintf(" (%s–%s)", number(slices.Min(values)), number(slices.Max(values)))
			}
			line = append(line, cell)
		}
		for _, m := range compared {
			line = append(line, s.ratio(r, m))
		}
		cells = append(cells, line)
	}
	return cells
}

// table aligns the first column left and the others right.
func table(cells [][]string) string {
	widths := make([]int, len(cells[0]))
	for _, line := range cells {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for n, line := range cells {
		fmt.Fprintf(&b, "| %-*s |", widths[0], line[0])
		for i, cell := range line[1:] {
			fmt.Fprintf(&b, " %*s |", widths[i+1], cell)
		}
		if n == 0 {
			b.WriteString("\n|" + strings.Repeat("-", widths[0]+2) + "|")
			for _, w := range widths[1:] {
				b.WriteString(strings.Repeat("-", w+1) + ":|")
			}
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// number shows about three digits, and all of a whole part.
func number(v float64) string {
	switch size := math.Abs(v); {
	case size >= 100 || v == math.Trunc(v):
		return humanize.Comma(int64(math.Round(v)))
	case size >= 10:
		return strconv.FormatFloat(v, 'f', 1, 64)
	case size >= 1:
		return strconv.FormatFloat(v, 'f', 2, 64)
	}
	return strconv.FormatFloat(v, 'f', 3, 64)
}
