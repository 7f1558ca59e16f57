package admin

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

const maxIncidentRows = 10

// WriteTable prints a report for a terminal. Counts and quantiles cover the
// time since the gateway started.
func WriteTable(w io.Writer, r *Report) error {
	var out bytes.Buffer
	writeSummary(&out, r)
	writeRows(&out, "RECENTLY WHAT COUNT FIRST LAST CAUSE", incidentRows(r))
	out.WriteString("\nCounts since the start:\n")
	writeRows(&out, "ROUTE POOL REQUESTS 4XX ERRORS P50 P99", routeRows(r))
	writeRows(&out, "TCP POOL OPEN RECEIVED SENT ENDED", tunnelRows(r.Tunnels))
	writeRows(&out, "POOL ENDPOINT STATE HEALTH SHARE LATENCY INFLIGHT CONNS FAILURES SHED HEDGES REASON", endpointRows(r.Time, r.Pools))
	writeRows(&out, "SIGNALS ACCEPTED DELIVERED PENDING PARKED OLDEST HELD SPOOL DROPPED REJECTED", queueRows(r.Queues))
	writeRows(&out, "REMOVED SIGNALS SIZE SPOOL", orphanRows(r.Orphans))
	for _, name := range slices.Sorted(maps.Keys(r.Undelivered)) {
		fmt.Fprintf(&out, "\n%s: %s\n", printable(name), printable(r.Undelivered[name]))
		if command := r.Replays[name]; command != "" {
			fmt.Fprintf(&out, "To replay:\n  %s\n", printable(command))
		}
	}
	_, err := out.WriteTo(w)
	return err
}

func writeSummary(out *bytes.Buffer, r *Report) {
	line := func(s string) { out.WriteString(printable(s) + "\n") }
	ready := "ready"
	if !r.Health.Ready {
		ready = "not ready"
	}
	line(fmt.Sprintf("gw %s is %s and %s; up %s, %d in flight, %d connected",
		r.Version, r.Health.Status, ready, r.Time.Sub(r.Started).Round(time.Second), r.Inflight, r.Connections))
	for _, c := range slices.SortedStableFunc(slices.Values(r.Health.Components), func(a, b health.Component) int { return int(b.Harm - a.Harm) }) {
		if c.Status.Rank() > 0 {
			line(fmt.Sprintf("  for %s, %s", age(r, c.Since), c))
		} else if c.Kind == health.Upgrade {
			line("  " + c.Reason)
		}
	}
	if r.Reload.Last.IsZero() {
		return
	}
	ago := age(r, r.Reload.Last)
	if r.Reload.Error == "" {
		line(fmt.Sprintf("reloaded %s ago", ago))
		return
	}
	line(fmt.Sprintf("the last reload, %s ago, failed:", ago))
	for cause := range strings.Lines(r.Reload.Error) {
		line("  " + strings.TrimSpace(cause))
	}
}

func writeRows(out *bytes.Buffer, heads string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	out.WriteByte('\n')
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{strings.Fields(heads)}, rows...) {
		for i := range row {
			row[i] = cmp.Or(printable(row[i]), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t")) // a bytes.Buffer cannot fail
	}
	_ = table.Flush()
}

func incidentRows(r *Report) (rows [][]string) {
	for _, i := range r.Incidents[:min(len(r.Incidents), maxIncidentRows)] {
		count := ""
		if i.Count > 0 {
			count = number(i.Count)
		}
		cause, _, _ := strings.Cut(i.Detail, "\n")
		rows = append(rows, []string{strings.TrimSpace(i.Kind + " " + i.Name), i.What, count, age(r, i.First) + " ago", age(r, i.Last) + " ago", cause})
	}
	if more := len(r.Incidents) - len(rows); more > 0 {
		rows = append(rows, []string{fmt.Sprintf("%d more with --json", more)})
	}
	return rows
}

func routeRows(r *Report) (rows [][]string) {
	passthrough := passthroughRoutes(r.Tunnels)
	for _, route := range r.Routes {
		pool, split := route.Pool, r.Splits[route.Name]
		if route.Requests() == 0 && (route.Name == "" || passthrough[route.Name] || pool == "" && split != nil) {
			continue
		}
		for _, share := range split {
			if share.Pool == route.Pool {
				pool = fmt.Sprintf("%s (weight %d)", share.Pool, share.Weight)
			}
		}
		rows = append(rows, []string{
			cmp.Or(route.Name, "(no route)"), pool, number(route.Requests()), number(route.ClientErrors), number(route.Errors),
			seconds(route.Duration.Quantile(0.5)), seconds(route.Duration.Quantile(0.99)),
		})
	}
	return rows
}

func endpointRows(now time.Time, pools []status.Pool) (rows [][]string) {
	for _, p := range pools {
		if len(p.Endpoints) == 0 {
			rows = append(rows, []string{p.Name, "", "", "", "", "", "", "", "", "", "", cmp.Or(p.DiscoveryError, "no endpoints")})
		}
		var attempts uint64
		for _, e := range p.Endpoints {
			attempts += e.Attempts
		}
		for _, e := range slices.Concat(p.Endpoints, p.Removed) {
			share := ""
			if attempts > 0 && e.State != status.Removed {
				share = fmt.Sprintf("%.1f%%", 100*float64(e.Attempts)/float64(attempts))
			}
			rows = append(rows, []string{
				p.Name, e.Address, stateAndRole(&e), e.Health, share, seconds(e.Latency),
				strconv.FormatInt(e.Inflight, 10), strconv.Itoa(e.Connections), number(e.Failures),
				number(e.Shed), number(e.Hedges), e.DatedReason(now),
			})
		}
	}
	return rows
}

func stateAndRole(e *status.Endpoint) string {
	switch {
	case e.Drain:
		return e.State + " (drain)"
	case e.Backup:
		return e.State + " (backup)"
	}
	return e.State
}

func queueRows(queues []status.Queue) (rows [][]string) {
	for _, q := range queues {
		rows = append(rows, []string{
			q.Route, number(q.Accepted), number(q.Delivered), number(q.Pending), number(q.Parked), seconds(q.OldestAge),
			humanize.IBytes(uint64(q.Bytes)), q.SpoolUse(), byReason(q.Dropped), byReason(q.Rejected),
		})
	}
	return rows
}

func orphanRows(orphans []status.Orphan) (rows [][]string) {
	for _, o := range orphans {
		rows = append(rows, []string{o.Route, number(uint64(o.Signals)), humanize.IBytes(uint64(o.Bytes)), o.Path})
	}
	return rows
}

func byReason(counts map[string]uint64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(counts)) {
		if counts[reason] > 0 {
			parts = append(parts, number(counts[reason])+" "+reason)
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "0")
}

func age(r *Report, t time.Time) string { return max(r.Time.Sub(t), 0).Round(time.Second).String() }

func number(n uint64) string { return strconv.FormatUint(n, 10) }

func seconds(s float64) string {
	switch {
	case s <= 0:
		return ""
	case s < 1:
		return fmt.Sprintf("%.2fms", s*1e3)
	}
	return fmt.Sprintf("%.2fs", s)
}

// printable keeps a name or an endpoint's words from steering the terminal or
// breaking a row.
func printable(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, s)
}
