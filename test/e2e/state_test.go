package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const storingConfig = "state_dir: %s" + gwtest.SignalConfig

func TestRemovedRouteKeepsItsSignalsUntilItComesBack(t *testing.T) {
	t.Parallel()
	dir, sink := t.TempDir(), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, storingConfig, dir, gwtest.RefusingAddress(t), "")
	c.Want(202, "POST /signals", `[{"n":1},{"n":2}]`)
	gwtest.Reloadf(t, g, "state_dir: %s\nroutes: [{respond: {status: 200}}]", dir)
	gwtest.Await(t, "the report", func() bool { return strings.Contains(g.Log(), "a route that the config does not have") })
	if size := g.Metric("gw_signals_spool_bytes", `route="events"`); size <= 0 {
		t.Errorf("the spool reports %v bytes", size)
	}

	gwtest.Reloadf(t, g, storingConfig, dir, sink.Address, "ack: queued")
	gwtest.AwaitSignalCounts(g, 2, 0, 0)
	g.AwaitMetric(0, "gw_signals_spool_bytes")
}

func TestReloadChangesAckButNotTheStateFolder(t *testing.T) {
	t.Parallel()
	dir, sink := filepath.Join(t.TempDir(), "state"), gwtest.NewRecorder(t, 503)
	g, c := gwtest.Startf(t, storingConfig, dir, sink.Address, "ack: queued")
	_, err := os.Stat(dir)
	if !os.IsNotExist(err) {
		t.Errorf("want no folder before it is needed, got the error %v", err)
	}
	for _, ack := range []string{"stored", "queued", "stored"} {
		c.Want(202, "POST /signals", "{}")
		gwtest.Reloadf(t, g, storingConfig, dir, sink.Address, "ack: "+ack)
	}
	gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(fmt.Sprintf(storingConfig, dir+"2", sink.Address, ""))), "state_dir", dir+"2")
	sink.StatusCode.Store(200)
	gwtest.AwaitSignalCounts(g, 3, 0, 0)
}

func TestStateFolderOfAnotherGatewayIsRefused(t *testing.T) {
	t.Parallel()
	dir, sink := t.TempDir(), gwtest.RefusingAddress(t)
	gwtest.Startf(t, storingConfig, dir, sink, "")
	second, _ := gwtest.Startf(t, "routes: [{respond: {status: 200}}]")
	gwtest.Contains(t, fmt.Sprint(second.ReloadYAML(fmt.Sprintf(storingConfig, dir, sink, ""))), "state_dir", dir, "another gateway")
}

func TestWhatTheSinkSaidIsOnlyInTheDeadLetter(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sink := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "bad card 4111", http.StatusUnprocessableEntity)
	})
	g, c := gwtest.Startf(t, storingConfig, dir, sink, "")
	c.Want(202, "POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 0, 1, 0)
	letter, err := os.ReadFile(filepath.Join(dir, "dead-letter", "events.ndjson"))
	gwtest.Must(t, err)
	gwtest.Contains(t, string(letter), `"answer":"bad card 4111\n"`)
	_, health := g.Admin("/health")
	gwtest.Lacks(t, health+g.Log(), "bad card")
}

func TestRefusedReloadLeavesNoSpoolOpen(t *testing.T) {
	t.Parallel()
	const twoRoutes = `state_dir: %s
pools: {app: {endpoints: [%s]}}
routes: [{name: a, path: /a, pool: app, signal: {ack: %s}}, {name: b, path: /b, pool: app, signal: {}}]`
	dir, sink := t.TempDir(), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, twoRoutes, dir, sink.Address, "queued")
	gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(fmt.Sprintf(twoRoutes, t.TempDir(), sink.Address, "stored"))), "cannot move")
	gwtest.Reloadf(t, g, twoRoutes, dir, sink.Address, "stored")
	c.Want(202, "POST /a", "{}")
	g.AwaitMetric(1, "gw_signals_delivered_total", `route="a"`)
}

func TestRemovedRouteWithNothingPendingLeavesNoFolder(t *testing.T) {
	t.Parallel()
	dir, sink := t.TempDir(), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, storingConfig, dir, sink.Address, "")
	c.Want(202, "POST /signals", "{}")
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Reloadf(t, g, "state_dir: %s\nroutes: [{respond: {status: 200}}]", dir)
	gwtest.Await(t, "the folder goes", func() bool {
		_, err := os.Stat(filepath.Join(dir, "spool", "events"))
		return os.IsNotExist(err)
	})
}
