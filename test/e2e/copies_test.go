package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// copiesConfig takes the two sinks, and the keys of the two signal blocks.
const copiesConfig = `
pools: {live: {endpoints: [%s]}, archive: {endpoints: [%s]}}
routes:
  - {name: live, path: /in, pool: live, signal: {also: [archive], %s}}
  - {name: archive, internal: true, pool: archive, signal: {%s}}`

func awaitOneDelivered(g *gwtest.Gateway, route string) {
	g.AwaitMetric(1, "gw_signals_delivered_total", `route="`+route+`"`)
}

func TestEachCopyHasItsOwnQueueAndForm(t *testing.T) {
	t.Parallel()
	live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 204)
	release := archive.Hold()
	g, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, `unwrap: /batch, reply: {body: '{"ok":true}'}`, "envelope: {headers: [X-A]}")
	got := c.Want(200, "POST /in", `{"batch":[{"n":1}]}`, "X-A: b")
	gwtest.Equal(t, "the reply", got.Header.Get("Content-Type")+got.Text, `application/json{"ok":true}`)
	c.Want(400, "POST /in", `{"batch":[1]}`)
	c.Want(404, "POST /", `{}`) // the internal route's path
	awaitOneDelivered(g, "live")
	release()
	awaitOneDelivered(g, "archive")
	gwtest.Equal(t, "the signal", strings.Join(live.Signals(t), ""), `{"n":1}`)
	gwtest.Contains(t, archive.Signals(t)[0], `"headers":{"x-a":"b"},"wrapper":{"batch":[]},"signal":{"n":1}}`)
}

func TestNoRouteTakesWhatOneHasNoRoomFor(t *testing.T) {
	t.Parallel()
	live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 204)
	release := archive.Hold()
	g, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, "spool_bytes: 64KiB", "ack: queued, queue_capacity: 1, max_signal_bytes: 8KiB")
	c.Want(413, "POST /in", `{"n":"`+strings.Repeat("x", 9000)+`"}`)
	c.Want(202, "POST /in", `{"n":1}`)
	large := `{"n":"` + strings.Repeat("x", 8000) + `"}`
	for range 20 { // more than the spool holds, if it kept their room
		c.Want(429, "POST /in", large)
	}
	release()
	awaitOneDelivered(g, "archive")
	c.Want(202, "POST /in", large)
	gwtest.AwaitSignalCounts(g, 4, 0, 0)
	gwtest.Equal(t, "signals at the first sink", len(live.Signals(t)), 2)
}

func TestRequestWaitsForEachRoutesOwnAck(t *testing.T) {
	t.Parallel()
	live, archive := gwtest.NewRecorder(t, 204), gwtest.NewRecorder(t, 204)
	_, c := gwtest.Startf(t, copiesConfig, live.Address, archive.Address, "", "ack: delivered")
	c.Want(202, "POST /in", `{"n":1}`)
	gwtest.Equal(t, "copies by the time of the response", len(archive.Signals(t)), 1)
	archive.StatusCode.Store(410)
	c.Want(502, "POST /in", `{"n":2}`)
}

func TestCopiesOfCopiesReachEachRouteOnce(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes:
  - {name: a, pool: app, signal: {also: [b, c]}}
  - {name: b, internal: true, pool: app, signal: {also: [d]}}
  - {name: c, internal: true, pool: app, signal: {also: [d]}}
  - {name: d, path: /d, pool: app, signal: {}}`, gwtest.NewRecorder(t, 204).Address)
	c.Want(202, "POST /", `{}`)
	gwtest.AwaitSignalCounts(g, 4, 0, 0)
	awaitOneDelivered(g, "d")
}

func TestFaultsOfCopies(t *testing.T) {
	t.Parallel()
	const config = `
listeners: {main: {address: "127.0.0.1:0"}, inner: {address: "127.0.0.1:0"}}
pools: {app: {endpoints: [%s]}}
routes: [{name: a, path: /a, pool: app, %s}, {name: b, pool: app, %s}]`
	const copies, guard = "signal: {also: [b]}", ", allow: [10.0.0.0/8]"
	sink := gwtest.RefusingAddress(t)
	g, _ := gwtest.Startf(t, config, sink, copies+guard, "signal: {}"+guard)
	for _, row := range [][3]string{
		{copies, "signal: {also: [a]}", "cycle: a -> b -> a"},
		{"signal: {also: [a]}", "signal: {}", "cycle: a -> a"},
		{copies, "path: /b", `there is no signal route "b"`},
		{copies + guard, "signal: {}", "less guarded"},
		{copies + ", listeners: [inner]", "signal: {}", "less guarded"},
		{copies, "internal: true, signal: {}" + guard, "allow: has no effect on an internal route"},
		{"signal: {}", "internal: true", "needs signal"},
		{"signal: {unwrap: batch}", "signal: {}", "not a JSON Pointer"},
		{"signal: {reply: {status: 500}}", "signal: {}", "from 200 to 299"},
	} {
		gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(fmt.Sprintf(config, sink, row[0], row[1]))), row[2])
	}
}
