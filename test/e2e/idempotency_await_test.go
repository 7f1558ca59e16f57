package e2e_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// keyedOrders is two replicas with idempotency and await. The endpoint gives the
// status in X-Status, or 202, and hands each command's wait id to the test.
type keyedOrders struct {
	*replicas
	t       *testing.T
	waitIDs chan string
}

func startKeyedOrders(t *testing.T, timeout string) *keyedOrders {
	o := &keyedOrders{t: t, waitIDs: make(chan string, 10)}
	keys := gwtest.Keys{Route: "idempotency: {}, await: {replies: done, timeout: " + timeout + "}}, {name: done, path: /done, replies: {}"}
	o.replicas = startReplicas(t, keys, func(w http.ResponseWriter, r *http.Request) {
		o.waitIDs <- r.Header.Get("Gw-Wait-Id")
		if r.URL.Path == "/early" {
			o.reply(204, r.Header.Get("Gw-Wait-Id"), `"result": "early"`)
		}
		status, err := strconv.Atoi(r.Header.Get("X-Status"))
		if err != nil {
			status = http.StatusAccepted
		}
		w.Header().Set("Set-Cookie", "a=1")
		w.Header().Set("X-Shop", "tea")
		w.WriteHeader(status)
	})
	return o
}

func (o *keyedOrders) nextID() string { return gwtest.Receive(o.t, "a command", o.waitIDs) }

// reply goes to the replica that did not send the command.
func (o *keyedOrders) reply(want int, waitID, members string) {
	o.t.Helper()
	o.b.Want(want, "POST /done", fmt.Sprintf(`{"waitId": %q, %s}`, waitID, members))
}

func (o *keyedOrders) begin(c *gwtest.Client) <-chan gwtest.Response {
	got := make(chan gwtest.Response, 1)
	go func() { got <- c.Do("POST /", "", orderKey) }()
	return got
}

func TestReplyToAnyReplicaWakesAllWhoWaitForItsKey(t *testing.T) {
	gwtest.Cases(t, map[string]int{"small": 10, "fetched": 2 << 20}, func(t *testing.T, size int) {
		o := startKeyedOrders(t, "1m")
		first := o.begin(o.a)
		id := o.nextID()
		repeat := o.begin(o.b)
		o.gateways[0].AwaitMetric(1, "gw_commands_awaiting")
		o.gateways[1].AwaitMetric(1, "gw_commands_awaiting")
		gwtest.Reload(t, o.gateways[0], o.yaml)

		result := strconv.Quote(strings.Repeat("x", size))
		o.reply(204, id[:60]+"AAAA", `"result": "forged"`)
		o.reply(204, id, `"status": 429, "result": `+result)
		o.reply(204, id, `"result": "second"`)
		o.gateways[1].AwaitMetric(2, "gw_replies_ignored_total")
		want := func(who string, got gwtest.Response, headers string) {
			t.Helper()
			if got.StatusCode != 429 || got.Text != result {
				t.Errorf("%s got %d and %d bytes, %.40s", who, got.StatusCode, len(got.Text), got.Text)
			}
			gwtest.HasHeaders(t, got.Header, "Content-Type: application/json|X-Shop: tea|"+headers)
		}
		want("the first client", gwtest.Receive(t, "the first", first), "Set-Cookie: a=1|Idempotent-Replayed")
		want("the repeat that waited", gwtest.Receive(t, "the repeat", repeat), "Set-Cookie|Idempotent-Replayed: true")
		want("a later repeat", o.a.Do("POST /", "", orderKey), "Set-Cookie|Idempotent-Replayed: true")
		o.a.Want(422, "POST /", "", orderKey, "X-Auth-Token: bob")
		gwtest.Equal(t, "runs", o.runs.Load(), 1)
	})
}

func TestKeyTakesItsReplyAfterTheFirstClientIsDone(t *testing.T) {
	type row struct {
		header        string
		first, repeat int
	}
	gwtest.Cases(t, map[string]row{
		"the route's timeout":      {"X: 1", 202, 200},
		"respond-async":            {"Prefer: respond-async", 202, 200},
		"a 500 after the enqueue":  {"X-Status: 500", 500, 200},
		"but not a final response": {"X-Status: 409", 409, 409},
	}, func(t *testing.T, tc row) {
		o := startKeyedOrders(t, "20ms")
		o.a.Want(tc.first, "POST /", "", orderKey, tc.header)
		gwtest.Equal(t, "the repeat before the reply", o.b.Want(tc.first, "POST /", "", orderKey).Text, "1")
		o.reply(204, o.nextID(), `"result": 7`)
		o.a.Want(tc.repeat, "POST /", "", orderKey)
		gwtest.Equal(t, "runs", o.runs.Load(), 1)
	})
}

func TestKeyOutlivesTheReplicaThatSentItsCommand(t *testing.T) {
	o := startKeyedOrders(t, "1m")
	first := o.begin(o.a)
	o.gateways[0].AwaitMetric(1, "gw_commands_awaiting")
	gwtest.Must(t, o.gateways[0].Leave(context.Background()))
	gwtest.Equal(t, "the first status", gwtest.Receive(t, "the first", first).StatusCode, 202)
	o.reply(204, o.nextID(), `"result": 7`)
	gwtest.Equal(t, "the repeat", o.b.Want(200, "POST /", "", orderKey).Text, "7")
}

func TestReplyBeforeTheEndpointsResponseIsKept(t *testing.T) {
	o := startKeyedOrders(t, "1m")
	gwtest.Equal(t, "before a 202", o.a.Want(200, "POST /early", "", orderKey).Text, `"early"`)
	o.a.Want(503, "POST /early", "", "Idempotency-Key: k2", "X-Status: 503")
	gwtest.Equal(t, "before a 503", o.a.Want(200, "POST /early", "", "Idempotency-Key: k2").Text, `"early"`)
	gwtest.Equal(t, "runs", o.runs.Load(), 2)
}

func TestReplyToAFreedKeyDoesNotReachItsNextCommand(t *testing.T) {
	o := startKeyedOrders(t, "20ms")
	o.a.Want(503, "POST /", "", orderKey, "X-Status: 503")
	o.a.Want(202, "POST /", "", orderKey)
	o.reply(204, o.nextID(), `"result": "stale"`)
	o.a.Want(202, "POST /", "", orderKey)
}

func TestReplyThatCannotBeStoredGets503(t *testing.T) {
	o := startKeyedOrders(t, "1m")
	first := o.begin(o.a)
	id := o.nextID()
	o.gateways[0].AwaitMetric(1, "gw_commands_awaiting")
	o.store.Close()
	o.reply(503, id, `"result": 7`)
	o.gateways[1].AwaitMetric(0, "gw_store_up")
	gwtest.Must(t, o.store.Restart())
	o.gateways[1].AwaitMetric(1, "gw_store_up")
	o.reply(204, id, `"result": 7`)
	gwtest.Equal(t, "the client that waited through it", gwtest.Receive(t, "the first", first).Text, "7")
}

func TestStoredRecordOfVersion2IsReplayedAndTakesItsReply(t *testing.T) {
	o := startKeyedOrders(t, "20ms")
	loadRecords(t, o.store, "testdata/idempotency_v2.json")
	client := []string{"Authorization: Bearer ann", "Cookie: b=2; a=1", "X-Session-Id: s"}
	gwtest.Equal(t, "a result", o.a.Want(402, "POST /orders", "order", append(client, "Idempotency-Key: declined")...).Text, `"no"`)
	o.a.Want(202, "POST /orders", "order", append(client, orderKey)...)
	o.reply(204, "EExuB2n-hA4tMn60GT1BWgM-Cx7IHjx9aRWnHvUY3bzRg68vz59TwxKPTJyw8_uD", `"result": 7`)
	gwtest.Equal(t, "a later one", o.a.Want(200, "POST /orders", "order", append(client, orderKey)...).Text, "7")
	gwtest.Equal(t, "runs", o.runs.Load(), 0)
}
