package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

const awaitConfig = `
log: {access: true}
listeners: {main: {address: "127.0.0.1:0"}, inner: {address: "127.0.0.1:0"}}
pools: {app: {endpoints: [%q], transport: {pool_size: 2}}}
routes:
  - {name: orders, listeners: [main], pool: app, await: {replies: done, timeout: %s}}
  - {name: plain, path: /plain, listeners: [main], pool: app}
  - {name: done, path: /done, listeners: [inner], replies: {}}
%s`

// awaited is a gateway whose endpoint accepts each command, and hands it to the test to finish.
type awaited struct {
	*gwtest.Gateway
	t        *testing.T
	client   *gwtest.Client
	endpoint string
	commands chan http.Header
}

func startAwaited(t *testing.T, more string) *awaited {
	a := &awaited{t: t, commands: make(chan http.Header, 100)}
	a.endpoint = gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/early" {
			a.finish(r.Header, `"early"`)
		}
		a.commands <- r.Header
		w.Header().Set("Location", "/orders/7")
		w.Header().Set("Set-Cookie", "a=1")
		w.Header().Set("Gw-Wait-Id", r.Header.Get("Gw-Wait-Id"))
		if r.URL.Path == "/refused" {
			w.WriteHeader(http.StatusConflict)
			return
		}
		w.WriteHeader(http.StatusAccepted)
		_, _ = w.Write(body)
	})
	a.Gateway, a.client = gwtest.Startf(t, awaitConfig, a.endpoint, "1m", more)
	return a
}

func (a *awaited) next() http.Header { return gwtest.Receive(a.t, "a command", a.commands) }

func (a *awaited) finish(command http.Header, result string) {
	gwtest.NewClient(a.t, command.Get("Gw-Reply-To")).Want(204, "POST ", fmt.Sprintf(`{"result":%s,"waitId":%q}`, result, command.Get("Gw-Wait-Id")))
}

func (a *awaited) call(lines string) *gwtest.RawConn {
	return gwtest.Dial(a.t, a.Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: a|" + lines + "Content-Length: 4||said"))
}

func TestEachClientGetsItsOwnResultAndHoldsNothingMeanwhile(t *testing.T) {
	t.Parallel()
	a := startAwaited(t, "limits: {max_inflight: 3}")
	var clients []*gwtest.RawConn
	var batch, ids []string
	for i := range 10 {
		clients = append(clients, a.call("Gw-Wait-Id: mine|Gw_Reply_To: http://evil.test/|"))
		command := a.next()
		gwtest.Equal(t, "headers", fmt.Sprint(len(command["Gw-Wait-Id"]), command["Gw_reply_to"], command["Gw-Reply-To"]), "1 [] [http://"+a.Addr("inner").String()+"/done]")
		ids = append(ids, command.Get("Gw-Wait-Id"))
		batch = append(batch, fmt.Sprintf(`{"waitId":%q, "result": {"n": %d}}`, ids[i], i))
		a.AwaitMetric(float64(i+1), "gw_commands_awaiting", `route="orders"`)
	}
	gwtest.Reloadf(t, a.Gateway, awaitConfig, a.endpoint, "2m", "")

	worker := gwtest.NewClient(t, "http://"+a.Addr("inner").String())
	worker.Want(400, "POST /done", "["+batch[0]+`,{"result":1}]`)
	worker.Want(204, "POST /done", "["+strings.Join(batch, ",")+","+batch[0]+`,{"waitId":"unknown"}]`)
	for i, client := range clients {
		got := client.ReadResponse()
		gwtest.Equal(t, "result", fmt.Sprint(got.StatusCode, got.Text), fmt.Sprintf(`200{"n": %d}`, i))
		gwtest.HasHeaders(t, got.Header, "Content-Type: application/json|Set-Cookie: a=1|Location|Gw-Wait-Id")
	}
	a.AwaitMetric(2, "gw_replies_ignored_total", `route="done"`)
	a.AwaitMetric(0, "gw_commands_awaiting")
	gwtest.Await(t, "the access log", func() bool { return strings.Count(a.Log(), `"outcome":"replied"`) == 10 })
	if _, page := a.Admin("/status"); strings.Contains(a.Log()+page, ids[0]) {
		t.Error("an id is in the log or on the status page")
	}
}

func TestWhenAClientIsNotHeld(t *testing.T) {
	t.Parallel()
	a := startAwaited(t, "")
	gwtest.Equal(t, "a reply before the 202", a.client.Want(200, "POST /early", "").Text, `"early"`)
	a.client.Want(409, "POST /refused", "")
	large := strings.Repeat("x", 100_000)
	gwtest.Equal(t, "a 202 too large to hold", a.client.Want(202, "POST /", large).Text, large)
	for _, line := range []string{"Prefer: wait=1", "Gw-Timeout: 1s"} {
		got := a.client.Want(202, "POST /", "said", line)
		gwtest.Equal(t, line, got.Text+got.Header.Get("Location")+got.Header.Get("Gw-Wait-Id"), "said/orders/7")
	}
	a.AwaitMetric(2, "gw_waits_timed_out_total")
	for range 5 {
		gwtest.Equal(t, "an id's length", len(a.next().Get("Gw-Wait-Id")), 32)
	}
	for _, ask := range [][2]string{{"/", "Prefer: return=minimal, RESPOND-ASYNC"}, {"/", "Prefer: wait=0"}, {"/plain", "X: 1"}} {
		a.client.Want(202, "POST "+ask[0], "", ask[1], "Gw-Wait-Id: mine")
		gwtest.Equal(t, fmt.Sprint(ask), a.next()["Gw-Wait-Id"], nil)
	}
}

func TestWaitersAreBoundedAndOneThatLeavesIsForgotten(t *testing.T) {
	t.Parallel()
	a := startAwaited(t, "limits: {max_waiters: 1}")
	client := a.call("")
	a.next()
	a.client.Want(202, "POST /", "")
	gwtest.Equal(t, "an id past the limit", a.next()["Gw-Wait-Id"], nil)
	a.AwaitMetric(1, "gw_waits_skipped_total")
	a.AwaitMetric(1, "gw_commands_awaiting")
	_ = client.Close()
	a.AwaitMetric(1, "gw_requests_total", `code="499"`)
	a.client.Want(200, "POST /early", "")
}

func TestWaitersAtTheEndOfTheProcess(t *testing.T) {
	type row struct {
		more    string
		upgrade bool
		want    int
	}
	gwtest.Cases(t, map[string]row{
		"a drain lets the reply in":        {want: 200},
		"a drain that runs out gives 202s": {more: "shutdown: {timeout: 2s}", want: 202},
		"an upgrade gives 202s":            {upgrade: true, want: 202},
	}, func(t *testing.T, tc row) {
		a := startAwaited(t, tc.more)
		client, command := a.call(""), a.next()
		a.AwaitMetric(1, "gw_commands_awaiting")
		stop, stopped := a.Shutdown, make(chan error, 1)
		if tc.upgrade {
			stop = a.Leave
		}
		go func() { stopped <- stop(context.Background()) }()
		if tc.want == 200 {
			gwtest.AwaitPage(t, a.Gateway, "/readyz", 503)
			a.finish(command, "1")
		}
		gwtest.Equal(t, "status", client.ReadResponse().StatusCode, tc.want)
		gwtest.Must(t, gwtest.Receive(t, "the end of the drain", stopped))
	})
}

func TestRepliesNeedAnAddress(t *testing.T) {
	t.Parallel()
	g, _ := gwtest.Startf(t, "routes: [{respond: {}}]")
	for routes, want := range map[string]string{
		`{replies: {}}`: "replies.advertise: is required",
		`{replies: {advertise: "10.0.0.1:8081"}}`:   "must be an http or https URL",
		`{pool: app, await: {replies: gone}}`:       `there is no replies route "gone"`,
		`{respond: {}, await: {replies: anything}}`: "await: goes with a route that sends commands",
	} {
		err := g.ReloadYAML("listeners: {main: {address: \":8081\"}}\npools: {app: {endpoints: [127.0.0.1:1]}}\nroutes: [" + routes + "]")
		gwtest.Contains(t, fmt.Sprint(err), want)
	}
}

// bodySizeFilter tells, in the response, how much of the request's body it can still read.
type bodySizeFilter struct{}

func (bodySizeFilter) Traits() filter.Traits { return filter.Traits{} }

func (bodySizeFilter) Request(r *filter.Request) filter.Verdict {
	_, _ = r.Body()
	return filter.Admit()
}

func (bodySizeFilter) Response(r *filter.Request, resp *filter.Response) {
	body, _ := r.Body()
	resp.Header.Set("X-Size", fmt.Append(nil, len(body)))
}

func TestFilterCannotReadABodyThatAWaitHasReleased(t *testing.T) {
	t.Parallel()
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(http.StatusAccepted)
	})
	const route = "  - {name: sized, path: /sized, listeners: [main], filters: [size], pool: app, await: {replies: done, timeout: 10ms}}"
	g := gwtest.StartWith(t, fmt.Sprintf(awaitConfig, endpoint, "1s", route), gateway.Options{Filters: map[string]filter.Filter{"size": bodySizeFilter{}}})
	got := gwtest.NewClient(t, "http://"+g.Address()).Want(202, "POST /sized", strings.Repeat("x", 200_000))
	gwtest.HasHeaders(t, got.Header, "X-Size: 0")
}

func TestReplyGivesItsStatus(t *testing.T) {
	t.Parallel()
	a := startAwaited(t, "")
	for status, want := range map[int]string{402: `"declined"`, 204: ""} {
		client, command := a.call(""), a.next()
		worker := gwtest.NewClient(t, command.Get("Gw-Reply-To"))
		worker.Want(400, "POST ", fmt.Sprintf(`{"waitId":%q,"status":"done"}`, command.Get("Gw-Wait-Id")))
		a.finish(command, fmt.Sprintf(`"declined","status":%d`, status))
		got := client.ReadResponse()
		gwtest.Equal(t, "the response", fmt.Sprint(got.StatusCode, got.Text), fmt.Sprint(status, want))
	}
}
