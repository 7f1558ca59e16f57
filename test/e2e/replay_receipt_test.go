package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/replay"
)

// A route that stores nothing would lose the signal to a kill, though it has a dead-letter file.
func TestLetterLeavesItsFileOnlyOnceAQueuedRouteHasSettledIt(t *testing.T) {
	type outcome struct {
		status             int64
		delivered, dropped float64
	}
	gwtest.Cases(t, map[string]outcome{"delivered": {204, 1, 0}, "dead again": {400, 0, 1}}, func(t *testing.T, want outcome) {
		sink, state, path := gwtest.NewRecorder(t, 503), t.TempDir(), lettersFile(t, "events")
		keys := fmt.Sprintf("ack: queued, dead_letter: %q", filepath.Join(t.TempDir(), "dropped"))
		g, _ := gwtest.Startf(t, intoConfig, state, sink.Address, "events", keys)
		ended := make(chan error, 1)
		go func() {
			_, err := replay.Into(t.Context(), path, state, replay.Options{})
			ended <- err
		}()
		sink.Await(t, 2)
		waiting, err := os.ReadFile(path)
		gwtest.Must(t, err)
		gwtest.Contains(t, string(waiting), `"route":"events"`)

		sink.StatusCode.Store(want.status)
		gwtest.Must(t, gwtest.Receive(t, "end of the replay", ended))
		wantMoved(t, path, state, "", 0)
		gwtest.AwaitSignalCounts(g, want.delivered, want.dropped, 0)
		g.AwaitMetric(want.dropped, "gw_signals_dead_lettered_total")
	})
}
