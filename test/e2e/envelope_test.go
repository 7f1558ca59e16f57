package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestEnvelopeKeepsHeadersByTheStartOfTheirName(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 204)
	_, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "ack: delivered, envelope: {headers: [Ce-Type, 'ce-*', 'CE-I*', X-Absent]}")
	c.Want(200, "POST /signals", `{}`, "Ce-Id: 1", "ce-type: paid", "Ce-Id: 2", "Cereal: oats")
	gwtest.Contains(t, sink.Signals(t)[0], `"headers":{"ce-type":"paid","ce-id":"1, 2"},"signal":{}}`)
}

func TestEnvelopeKeepsTheMembersBesideEachArray(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 204)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "concurrency: 1, unwrap: /batch, envelope: {}")
	c.Want(202, "POST /signals", "{\"batch\":[{\"n\":1},{\"n\":2}],\n\"context\":{\"app\":1}}\n{\"n\":3}\n"+`{"context":2,"batch":[{"n":4}]}`)
	g.AwaitMetric(4, "gw_signals_delivered_total")
	var got []string
	for _, signal := range sink.Signals(t) {
		_, end, _ := strings.Cut(signal, `"headers":{},`)
		got = append(got, end)
	}
	gwtest.Equal(t, "the ends of the envelopes", got, []string{
		`"wrapper":{"batch":[],"context":{"app":1}},"signal":{"n":1}}`,
		`"wrapper":{"batch":[],"context":{"app":1}},"signal":{"n":2}}`,
		`"signal":{"n":3}}`,
		`"wrapper":{"context":2,"batch":[]},"signal":{"n":4}}`,
	})
}

func TestSignalMayBeAsLargeAsItsRequest(t *testing.T) {
	t.Parallel()
	large := `{"a":"` + strings.Repeat("x", 4<<20-100) + `"}`
	for _, ack := range []string{"stored", "queued"} {
		sink := gwtest.NewRecorder(t, 204)
		g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "concurrency: 1, ack: "+ack)
		c.Want(202, "POST /signals", "[{},"+large+",{}]")
		g.AwaitMetric(3, "gw_signals_delivered_total")
		var sizes []int
		for _, batch := range sink.Requests() {
			sizes = append(sizes, len(batch.Text))
		}
		gwtest.Equal(t, "the batches' sizes under "+ack, sizes, []int{2, len(large), 2})
	}
	for _, key := range []string{"max_batch_bytes", "max_signal_bytes"} {
		_, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.NewRecorder(t, 204).Address, fmt.Sprintf("%s: 256KiB", key))
		c.Want(413, "POST /signals", large)
	}
}
