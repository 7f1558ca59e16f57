package e2e_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/replay"
	"github.com/gw/gw/internal/signal/deadletter"
)

// lettersFile has a letter {"n":INDEX} for each of the routes.
func lettersFile(t *testing.T, routes ...string) string {
	var text []byte
	for n, route := range routes {
		text = (&deadletter.Letter{Route: route, Signal: fmt.Appendf(nil, `{"n":%d}`, n)}).Append(text)
	}
	return gwtest.File(t, "letters", string(text))
}

func wantMoved(t *testing.T, source, stateDir, route string, signals int) {
	t.Helper()
	summary, err := replay.Into(t.Context(), source, stateDir, replay.Options{Route: route})
	gwtest.Must(t, err)
	gwtest.Equal(t, "the summary", summary, replay.Summary{Queued: signals})
}

func TestReplayIntoPassesNoGuardAndKeepsTheEnvelope(t *testing.T) {
	t.Parallel()
	for _, ack := range []string{"stored", "queued"} {
		live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 400)
		state, path := filepath.Join(t.TempDir(), "state"), filepath.Join(t.TempDir(), "dropped")
		g, c := gwtest.Startf(t, `
state_dir: %q
pools: {live: {endpoints: [%s]}, archive: {endpoints: [%s]}}
routes:
  - {name: live, pool: live, bearer: {file: %q}, signal: {ack: queued, unwrap: /batch, also: [archive]}}
  - {name: archive, internal: true, pool: archive, signal: {ack: %s, dead_letter: %q, max_batch: 1, envelope: {id: true}}}`,
			state, live.Address, archive.Address, gwtest.File(t, "tokens", "secret"), ack, path)
		c.Want(202, "POST /?a=<b>", "{\"k\":\n\"<é>\",\"batch\":[{\"n\": 1},{\"n\":2}]}", "Authorization: Bearer secret")
		g.AwaitMetric(2, "gw_signals_dead_lettered_total")
		refused := slices.Compact(slices.Sorted(slices.Values(archive.Signals(t))))
		before := len(archive.Signals(t))
		archive.StatusCode.Store(204)

		wantMoved(t, path, state, "", 2)
		wantMoved(t, path, state, "", 0)
		gwtest.AwaitSignalCounts(g, 4, 2, 0)
		gwtest.Equal(t, "the replayed signals", slices.Sorted(slices.Values(archive.Signals(t)[before:])), refused)
		gwtest.Equal(t, "signals at the first sink", len(live.Signals(t)), 2)
	}
}

const intoConfig = `
state_dir: %q
pools: {sink: {endpoints: [%s]}}
routes: [{name: %s, pool: sink, signal: {concurrency: 1, %s}}]`

func TestReplayIntoWaitsForRoomAndFollowsAReload(t *testing.T) {
	t.Parallel()
	sink, state := gwtest.NewRecorder(t, 204), t.TempDir()
	g, _ := gwtest.Startf(t, intoConfig, state, sink.Address, "old", "ack: queued, queue_capacity: 2")
	path := lettersFile(t, "old", "new", "old", "old", "old", "old")
	summary, err := replay.Into(t.Context(), path, state, replay.Options{})
	gwtest.Contains(t, fmt.Sprint(err), "1 refused")
	gwtest.Equal(t, "the summary", summary, replay.Summary{Queued: 5, Refused: 1})

	gwtest.Must(t, os.RemoveAll(filepath.Join(state, "replay")))
	gwtest.Reloadf(t, g, intoConfig, state, sink.Address, "new", "ack: delivered")
	wantMoved(t, path, state, "", 1)
	gwtest.Equal(t, "the signals", strings.Join(sink.Signals(t), ""), `{"n":0}{"n":2}{"n":3}{"n":4}{"n":5}{"n":1}`)
}

func TestLetterStaysInItsFileIfItsRouteWouldLoseIt(t *testing.T) {
	t.Parallel()
	sink, state, path := gwtest.NewRecorder(t, 400), t.TempDir(), lettersFile(t, "events")
	gwtest.Startf(t, intoConfig, state, sink.Address, "events", "ack: queued")
	summary, err := replay.Into(t.Context(), path, state, replay.Options{})
	gwtest.Contains(t, fmt.Sprint(err), "1 refused")
	gwtest.Equal(t, "the summary", summary, replay.Summary{Refused: 1})
	sink.StatusCode.Store(204)
	wantMoved(t, path, state, "", 1)
}

func TestSpoolOfAGoneReplicaGoesIntoAnother(t *testing.T) {
	t.Parallel()
	const signals, keys = 2500, "envelope: {id: true}"
	down, sink := gwtest.NewRecorder(t, 503), gwtest.NewRecorder(t, 204)
	gone, state := t.TempDir(), t.TempDir()
	first, c := gwtest.Startf(t, intoConfig, gone, down.Address, "events", keys)
	second, _ := gwtest.Startf(t, intoConfig, state, sink.Address, "events", keys)
	var body strings.Builder
	for n := range signals {
		fmt.Fprintf(&body, `{"n":%d}`, n)
	}
	c.Want(202, "POST /", body.String())
	down.Await(t, 1)
	_, err := replay.Into(t.Context(), gone, state, replay.Options{})
	gwtest.Contains(t, fmt.Sprint(err), "a running gateway")

	ended, end := context.WithCancel(t.Context())
	end()
	_ = first.Shutdown(ended) // it reports the drain that was cut short
	wantMoved(t, gone, state, "", signals)
	wantMoved(t, gone, state, "", 0)
	gwtest.AwaitSignalCounts(second, signals, 0, 0)
	got := sink.Signals(t)
	gwtest.Equal(t, "the second signal, with its id", got[1], down.Signals(t)[1])
	for n, signal := range got {
		gwtest.Contains(t, signal, fmt.Sprintf(`"signal":{"n":%d}}`, n))
	}
}

func TestSpoolOfARemovedRouteGoesIntoAnotherRoute(t *testing.T) {
	t.Parallel()
	sink, state := gwtest.NewRecorder(t, 204), t.TempDir()
	g, c := gwtest.Startf(t, "state_dir: %q\npools: {down: {endpoints: [%s]}}\nroutes: [{name: old, pool: down, signal: {}}]", state, gwtest.RefusingAddress(t))
	c.Want(202, "POST /", `{"n":1}`)
	gwtest.Reloadf(t, g, intoConfig, state, sink.Address, "new", "")
	hasOrphans := func() bool {
		_, report := g.Admin("/status")
		return strings.Contains(report, `"orphans"`)
	}
	gwtest.Await(t, "the orphan", hasOrphans)
	wantMoved(t, filepath.Join(state, "spool", "old"), state, "new", 1)
	gwtest.Equal(t, "the signal", sink.Await(t, 1)[0].Text, `{"n":1}`)
	gwtest.Await(t, "the end of the orphan", func() bool { return !hasOrphans() })
}
