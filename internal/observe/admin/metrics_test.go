package admin

import (
	"flag"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/observe/health"
	"github.com/gw/gw/internal/observe/status"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func golden(t *testing.T, name, got string) {
	t.Helper()
	name = "testdata/" + name
	if *update {
		if err := os.WriteFile(name, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	if got != string(want) {
		t.Errorf("%s differs; if that is meant, run the test with -update and review the diff. Got:\n%s", name, got)
	}
}

func render(s status.Snapshot) string {
	r := &Report{Snapshot: s, Health: health.Report{
		Status: health.Degraded, Ready: true, Live: true,
		Components: []health.Component{{Kind: health.Gateway, Status: health.Up}, {Kind: health.Pool, Name: "app", Status: health.Degraded}},
	}}
	var out strings.Builder
	writeMetrics(&out, r)
	return out.String()
}

// Names, types and labels are promises to dashboards.
func TestMetricsMatchTheGoldenFile(t *testing.T) {
	snapshot := sample()
	for s := range budget.NumShares {
		snapshot.Resources.Memory[s] = status.MemoryShare{Name: s.String(), Usage: budget.Usage{Used: 100 + int64(s), Max: 200 + int64(s), Refused: 300 + uint64(s)}}
	}
	golden(t, "metrics.golden", strings.Replace(render(snapshot), runtime.Version(), "go", 1))
}

func oddlyNamed() status.Snapshot {
	s := sample()
	s.Routes[0].Name = "a\"b\\c\nd\xffé"
	s.Routes = append(s.Routes, status.Route{Duration: status.NewDurationRecorder().Histogram()}) // no route, no request yet
	return s
}

func TestLabelsAreEscaped(t *testing.T) {
	want := `gw_requests_total{route="a\"b\\c\nd` + "\uFFFD" + `é",pool="app",code="200"} 90`
	if got := render(oddlyNamed()); !strings.Contains(got, want) {
		t.Errorf("no %s in:\n%s", want, got)
	}
}

func TestPromtoolFindsNothing(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not installed")
	}
	cmd := exec.Command("promtool", "check", "metrics")
	cmd.Stdin = strings.NewReader(render(oddlyNamed()))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func TestIdleRouteHasFewSeriesAndItsErrorsStartAtZero(t *testing.T) {
	page := render(status.Snapshot{Routes: []status.Route{{Name: "idle", Duration: status.NewDurationRecorder().Histogram()}}})
	if n := strings.Count(page, `route="idle"`); n != 5 {
		t.Errorf("%d series", n)
	}
	for _, want := range []string{`gw_requests_total{route="idle",pool="",code="502"} 0`, `gw_request_errors_total{route="idle",pool=""} 0`} {
		if !strings.Contains(page, want) {
			t.Errorf("no %s in:\n%s", want, page)
		}
	}
}

func TestNoSeriesOutlivesItsOwner(t *testing.T) {
	s, src := start(t, io.Discard)
	expect(t, s, "/metrics", 200, `gw_endpoint_inflight{pool="app",endpoint="127.0.0.1:9001"} 7`)
	expect(t, s, "/metrics", 200, "\ngo_memstats_mallocs_total ")
	src.change(func(s *source) { s.snapshot = status.Snapshot{Serving: true} })
	after := get(s, "/metrics").Body.String()
	for _, gone := range []string{"app", "orders", "events", "gw_endpoint_", "gw_signals_"} {
		if strings.Contains(after, `"`+gone+`"`) || strings.Contains(after, "\n"+gone) {
			t.Errorf("%s is still there", gone)
		}
	}
}
