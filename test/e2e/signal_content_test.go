package e2e_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/replay"
)

// contentConfig takes a state folder, a sink, and the keys of the signal block.
const contentConfig = `
state_dir: %q
pools: {sink: {endpoints: [%s]}}
routes: [{name: events, path: /in, pool: sink, signal: {concurrency: 1, %s}}]`

var (
	envelopeID = regexp.MustCompile(`\{"id":("(?:[^"\\]|\\.)*"),"received"`)
	documentID = regexp.MustCompile(`"_id":(".*")\}\}`)
	uuid       = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

// idsIn returns the JSON strings that a pattern finds in batches, with UUID for one of gw's.
func idsIn(pattern *regexp.Regexp, batches []gwtest.Recorded) string {
	var ids []string
	for _, batch := range batches {
		for _, match := range pattern.FindAllStringSubmatch(batch.Text, -1) {
			ids = append(ids, uuid.ReplaceAllString(match[1], "UUID"))
		}
	}
	return strings.Join(ids, " ")
}

func TestSendersIDTakesThePlaceOfTheEnvelopes(t *testing.T) {
	t.Parallel()
	for _, ack := range []string{"stored", "queued"} {
		sink, state := gwtest.NewRecorder(t, 204), t.TempDir()
		g, c := gwtest.Startf(t, contentConfig, state, sink.Address, "ack: "+ack+", envelope: {id: true}, id: {field: /a/id}")
		c.Want(202, "POST /in", `{"a":{"id":"x\"\u00e9\n"}}{"a":{"id":-1.50}}{"a":{"id":null}}{"a":{"id":""}}{"a":{"id":{}}}{}`)
		gwtest.Contains(t, c.Want(422, "POST /in", `{}{"a":{"id":"`+strings.Repeat("x", 513)+`"}}`).Text, "signal 2 of 2 has an id of more than 512 bytes")
		gwtest.AwaitSignalCounts(g, 6, 0, 0)
		gwtest.Reloadf(t, g, contentConfig, state, sink.Address, "ack: "+ack+", envelope: {id: true}, id: {header: X-Delivery}, unwrap: /batch")
		c.Want(202, "POST /in", `{}`, "X-Delivery: a")
		c.Want(202, "POST /in", `{"batch":[{},{}]}{}`, "X-Delivery: b")
		c.Want(202, "POST /in", `{}{}`)
		c.Want(422, "POST /in", `{}`, "X-Delivery: \xff")
		gwtest.AwaitSignalCounts(g, 12, 0, 0)
		gwtest.Equal(t, "the ids", idsIn(envelopeID, sink.Requests()), `"x\"é\n" "-1.50" "UUID" "UUID" "UUID" "UUID" "a" "b-0" "b-1" "b-2" "UUID" "UUID"`)
	}
}

func TestIDFromAHeaderOutlastsARestartAndEachReplay(t *testing.T) {
	t.Parallel()
	sink, state := gwtest.NewRecorder(t, 503), t.TempDir()
	const keys = "format: bulk, max_batch: 1, id: {header: X-Delivery}"
	g, c := gwtest.Startf(t, contentConfig+"\nshutdown: {timeout: 1ms}", state, sink.Address, keys)
	c.Want(202, "POST /in", `{}{}`, `X-Delivery: a"`)
	gwtest.Must(t, g.Shutdown(t.Context()))

	sink = gwtest.NewRecorder(t, 400)
	g, c = gwtest.Startf(t, contentConfig, state, sink.Address, keys)
	letters := filepath.Join(state, "dead-letter", "events.ndjson")
	replayLetters(t, g, letters, 2, func() {}, replay.Options{})
	gwtest.AwaitSignalCounts(g, 0, 4, 0)
	wantMoved(t, letters+".moved", state, "", 2)
	c.Want(202, "POST /in", `{}`)
	gwtest.AwaitSignalCounts(g, 0, 7, 0)
	gwtest.Equal(t, "the ids", idsIn(documentID, sink.Requests()), strings.Repeat(`"a\"-0" "a\"-1" `, 3)+`"UUID"`)
}

func TestSchemaRefusesTheWholeRequest(t *testing.T) {
	t.Parallel()
	live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 204)
	hasType := gwtest.File(t, "event.json", `{"required": ["type"]}`)
	hasPrice := gwtest.File(t, "sale.json", `{"properties": {"price": {"type": "number"}}}`)
	g, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, "unwrap: /batch, schema: "+hasType, "when: {/type: sale}, schema: "+hasPrice)
	gwtest.Contains(t, c.Want(422, "POST /in", `{"batch":[{"type":1},{}]}`).Text, `"outcome":"invalid"`, "signal 2 of 2 breaks the schema (required: missing property 'type')")
	gwtest.Contains(t, c.Want(422, "POST /in", `{"type":"sale","price":"free"}`).Text, "at /price (type: got string, want number)")
	c.Want(202, "POST /in", `{"type":"view","price":"free"}`)
	gwtest.AwaitSignalCounts(g, 1, 0, 0)
	gwtest.Equal(t, "refusals", g.Metric("gw_signals_rejected_total", `reason="invalid"`), 2)

	_, c = gwtest.Startf(t, contentConfig, t.TempDir(), live.Address, "schema: "+hasType)
	c.Want(422, "POST /in", `{}`, "Gw-Replay: route=events")
	err := g.ReloadYAML(fmt.Sprintf(copiesConfig, live.Address, archive.Address, "schema: missing.json", ""))
	gwtest.Contains(t, fmt.Sprint(err), "routes[0].signal.schema", "missing.json")
}

func TestCopyPassesEachWhenOnItsWay(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 204)
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes:
  - {name: all, pool: app, signal: {ack: delivered, also: [sales, large]}}
  - {name: sales, internal: true, pool: app, signal: {ack: delivered, path: /sales, when: {/type: [sale, 7], /paid: [true]}, also: [either, after]}}
  - {name: large, internal: true, pool: app, signal: {ack: delivered, path: /large, when: {/size: [large]}, also: [either], max_signal_bytes: 50}}
  - {name: either, internal: true, pool: app, signal: {ack: delivered, path: /either}}
  - {name: after, internal: true, pool: app, signal: {ack: delivered, path: /after}}`, sink.Address)
	for signal, want := range map[string]string{
		`{"type":"s\u0061le","paid":true}`:              "/ /after /either /sales",
		`{"type":7,"paid":true,"size":"large"}`:         "/ /after /either /large /sales",
		`{"type":"sale","size":"large"}`:                "/ /either /large",
		fmt.Sprintf(`{"type":["sale"],"a":"%60s"}`, ""): "/",
	} {
		before := len(sink.Requests())
		c.Want(200, "POST /", signal)
		var paths []string
		for _, batch := range sink.Requests()[before:] {
			paths = append(paths, batch.URL.Path)
		}
		gwtest.Equal(t, signal, strings.Join(slices.Sorted(slices.Values(paths)), " "), want)
	}
}
