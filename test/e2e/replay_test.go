package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/replay"
)

// replayLetters waits for a file to hold that many letters, moves it, and replays it to /in.
func replayLetters(t *testing.T, g *gwtest.Gateway, path string, letters int, before func(), opts replay.Options) replay.Summary {
	t.Helper()
	gwtest.Await(t, "the dead letters", func() bool {
		text, _ := os.ReadFile(path)
		return strings.Count(string(text), "\n") == letters
	})
	gwtest.Must(t, os.Rename(path, path+".moved"))
	before()
	summary, err := replay.Post(t.Context(), path+".moved", "http://"+g.Address()+"/in", opts)
	gwtest.Must(t, err)
	return summary
}

func TestReplayGivesTheSinkWhatItWouldHaveGot(t *testing.T) {
	t.Parallel()
	for _, ack := range []string{"stored", "queued"} {
		live, archive := gwtest.NewRecorder(t, 410), gwtest.NewRecorder(t, 204)
		path := filepath.Join(t.TempDir(), "dropped")
		keys := fmt.Sprintf("ack: %s, retry_on: [503], dead_letter: %q, unwrap: /batch, reply: {}, key: /n, envelope: {id: true, headers: [X-A]}", ack, path)
		g, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, keys, "")
		c.Want(200, "POST /in/longer", `{"batch":[{"n": 1},{"batch":[{}]},{"n":3}]}`, "X-A: b")

		replayLetters(t, g, path, 3, func() {}, replay.Options{Envelope: true}) // and they are refused again
		summary := replayLetters(t, g, path, 3, func() { live.StatusCode.Store(204) }, replay.Options{})
		gwtest.Equal(t, "the summary", summary, replay.Summary{Queued: 3, Next: 4})
		gwtest.AwaitSignalCounts(g, 6, 6, 0)
		got := live.Signals(t)
		gwtest.Equal(t, "the replayed signals", slices.Sorted(slices.Values(got[6:])), slices.Sorted(slices.Values(got[:3])))
		gwtest.Equal(t, "copies", len(archive.Signals(t)), 3)
	}
}

func TestReplayOfACopyGoesOnlyToItsRoute(t *testing.T) {
	t.Parallel()
	live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 410)
	path := filepath.Join(t.TempDir(), "dropped")
	g, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, "", fmt.Sprintf("ack: delivered, dead_letter: %q", path))
	c.Want(502, "POST /in", `{"n":1}`)
	summary := replayLetters(t, g, path, 1, func() { archive.StatusCode.Store(204) }, replay.Options{})
	gwtest.Equal(t, "the summary", summary, replay.Summary{Delivered: 1, Next: 2})
	gwtest.AwaitSignalCounts(g, 2, 1, 0)
	gwtest.Equal(t, "signals at the first sink", len(live.Signals(t)), 1)
}

func TestReplayToARouteThatTakesNoSignalsFails(t *testing.T) {
	t.Parallel()
	site := gwtest.NewRecorder(t, 200)
	g, _ := gwtest.Startf(t, `
pools: {site: {endpoints: [%s]}}
routes: [{path: /, pool: site}, {path: /fixed, respond: {status: 200}}]`, site.Address)
	for _, path := range []string{"/in", "/fixed"} {
		summary, err := replay.Post(t.Context(), lettersFile(t, "events"), "http://"+g.Address()+path, replay.Options{})
		gwtest.Contains(t, fmt.Sprint(err), "takes no signals", "--into")
		gwtest.Equal(t, "the summary", summary, replay.Summary{Next: 1})
	}
	gwtest.Equal(t, "requests at the site", len(site.Requests()), 0)
}

func TestClientCannotPassForAReplay(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 204).Address
	g, c := gwtest.Startf(t, copiesConfig, sink, sink, "", "envelope: {}")
	for _, claim := range []string{"1", strings.Repeat("A", 26) + " signals live", strings.Repeat("A", 26) + " letters archive"} {
		got := c.Want(403, "POST /in", `{"envelope":{"client":"192.0.2.1"},"signal":{}}`, "Gw-Replay: "+claim)
		gwtest.Contains(t, got.Text, "run gw replay there")
	}
	gwtest.AwaitSignalCounts(g, 0, 0, 0)
}
