package gwtest

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"
)

// Equal reports a difference between got and want, and lets the test go on.
func Equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Receive waits for a value, and ends the test if none comes.
func Receive[T any](t testing.TB, what string, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(Timeout):
		t.Fatalf("no %s", what)
	}
	return v
}

// Cases runs a table's rows as parallel subtests.
func Cases[T any](t *testing.T, rows map[string]T, test func(*testing.T, T)) {
	t.Parallel()
	for name, row := range rows {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, row)
		})
	}
}

// Must ends the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains reports each part that text lacks.
func Contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in %s", part, text)
		}
	}
}

// Lacks reports each part that text has.
func Lacks(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in %s", part, text)
		}
	}
}

// Await ends the test unless holds comes true.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !Eventually(holds) {
		t.Fatalf("waited in vain for %s", what)
	}
}

// AwaitPage waits until a page of the admin port has a status.
func AwaitPage(t *testing.T, g *Gateway, path string, want int) {
	t.Helper()
	Await(t, fmt.Sprint(want, " from ", path), func() bool { status, _ := g.Admin(path); return status == want })
}

// AwaitSignalCounts waits for the signal counters to come to rest at these values.
func AwaitSignalCounts(g *Gateway, delivered, dropped, pending float64) {
	g.AwaitMetric(delivered, "gw_signals_delivered_total")
	g.AwaitMetric(dropped, "gw_signals_dropped_total")
	g.AwaitMetric(pending, "gw_signals_pending")
	g.AwaitMetric(delivered+dropped+pending, "gw_signals_accepted_total")
}

// HasHeaders checks bar-separated "Name: values" lines; a name alone must be absent.
func HasHeaders(t *testing.T, header http.Header, lines string) {
	t.Helper()
	for line := range strings.SplitSeq(lines, "|") {
		name, want, _ := strings.Cut(line, ": ")
		Equal(t, name, strings.Join(header.Values(name), " & "), want)
	}
}

// AwaitSinkFailure waits until the status gives this cause.
func AwaitSinkFailure(t *testing.T, g *Gateway, cause string) {
	t.Helper()
	var page string
	if !Eventually(func() bool { _, page = g.Admin("/status"); return strings.Contains(page, cause) }) {
		_, failure, _ := strings.Cut(page, `"sink_failure"`)
		t.Fatalf("the status does not say %q: %.300s", cause, failure)
	}
}
