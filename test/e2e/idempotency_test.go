package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"

	"github.com/gw/gw/internal/gwtest"
)

const orderKey = "Idempotency-Key: k1"

// replicas is two gateways that share a store and an endpoint.
type replicas struct {
	store    *miniredis.Miniredis
	gateways [2]*gwtest.Gateway
	a, b     *gwtest.Client
	yaml     string
	runs     atomic.Int64
}

// startReplicas ends each response of handler, which may be nil, with the number of its run.
func startReplicas(t *testing.T, keys gwtest.Keys, handler http.HandlerFunc) *replicas {
	t.Helper()
	r := &replicas{store: miniredis.RunT(t)}
	keys.Top += fmt.Sprintf("\nstore: {url: 'redis://%s'}", r.store.Addr())
	r.yaml = keys.YAML(gwtest.Upstream(t, func(w http.ResponseWriter, req *http.Request) {
		run := r.runs.Add(1)
		if handler != nil {
			handler(w, req)
		}
		fmt.Fprint(w, run)
	}))
	r.gateways[0], r.a = gwtest.Startf(t, "%s", r.yaml)
	r.gateways[1], r.b = gwtest.Startf(t, "%s", r.yaml)
	return r
}

var keyedRoute = gwtest.Keys{Route: "idempotency: {}"}

func TestRepeatGetsTheStoredResponseInTwoRoundTripsAndOne(t *testing.T) {
	r := startReplicas(t, gwtest.Keys{Route: "idempotency: {ttl: 1h}, rewrite_location: true"}, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Location", fmt.Sprintf("http://%s/orders/1", req.Context().Value(http.LocalAddrContextKey)))
		w.Header().Set("Set-Cookie", "session=secret")
		w.WriteHeader(201)
	})
	first := r.a.Want(201, "POST /", "order", orderKey)
	gwtest.Equal(t, "the first response", first.Text+first.Header.Get("Idempotent-Replayed")+first.Header.Get("Set-Cookie"), "1session=secret")
	r.b.UseHTTP2()
	again := r.b.Want(201, "POST /", "order", `Idempotency-Key: "k1"`)
	gwtest.Equal(t, "the repeat's body and cookie", again.Text+again.Header.Get("Set-Cookie"), "1")
	gwtest.Equal(t, "its mark", again.Header.Get("Idempotent-Replayed"), "true")
	gwtest.Equal(t, "its Location", again.Header.Get("Location"), "http://"+r.gateways[1].Address()+"/orders/1")
	r.gateways[0].AwaitMetric(2, "gw_store_round_trips_total")
	r.gateways[1].AwaitMetric(1, "gw_store_round_trips_total")

	r.b.Want(422, "POST /", "other", orderKey)
	r.b.Want(422, "PUT /", "order", orderKey)
	r.b.Want(422, "POST /?x", "order", orderKey)
	elsewhere := gwtest.CRLF("POST / HTTP/1.1|Host: other.test|" + orderKey + "|Content-Length: 5||order")
	gwtest.Equal(t, "on another host", gwtest.Dial(t, r.gateways[1].Address()).Send(elsewhere).ReadResponse().StatusCode, 422)
	gwtest.Equal(t, "without a key", r.b.Want(201, "POST /", "order").Text, "2")
	r.store.FastForward(time.Hour)
	gwtest.Equal(t, "after the ttl", r.b.Want(201, "POST /", "order", orderKey).Text, "3")
}

func TestRepeatWaitsForACommandWhoseClientLeft(t *testing.T) {
	release := make(chan struct{})
	r := startReplicas(t, keyedRoute, func(_ http.ResponseWriter, req *http.Request) {
		select {
		case <-release:
		case <-req.Context().Done():
		}
	})
	conn := gwtest.Dial(t, r.gateways[0].Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: 127.0.0.1|" + orderKey + "|Content-Length: 0||"))
	gwtest.Await(t, "the command", func() bool { return r.runs.Load() == 1 })
	conn.Close()
	gwtest.Reload(t, r.gateways[0], r.yaml)
	r.b.Want(409, "POST /", "", orderKey, "Gw-Timeout: 600ms") // long enough for gw to see that the client left
	asked := r.gateways[1].Metric("gw_store_round_trips_total")
	repeat := make(chan gwtest.Response, 1)
	go func() { repeat <- r.b.Do("POST /", "", orderKey) }()
	gwtest.Await(t, "the repeat's claim", func() bool { return r.gateways[1].Metric("gw_store_round_trips_total") > asked })
	close(release)
	gwtest.Equal(t, "the repeat's response", gwtest.Receive(t, "the repeat", repeat).Text, "1")
}

func TestKeyBelongsToItsClient(t *testing.T) {
	type row struct {
		route         string
		first, second []string
		want          string // the second's status and run
	}
	tokens := fmt.Sprintf("bearer: {file: %q}, ", gwtest.File(t, "tokens", "ann\nbob\n"))
	const plain, scoped = "idempotency: {}", "idempotency: {scope: {headers: [X-Tenant], cookie: sid}}"
	ann := "Authorization: Bearer ann"
	gwtest.Cases(t, map[string]row{
		"another Authorization":        {plain, []string{ann}, []string{"Authorization: Bearer bob"}, "200 2"},
		"a known client's new cookie":  {plain, []string{ann}, []string{ann, "Cookie: a=1"}, "422"},
		"one token, two sessions":      {tokens + plain, []string{ann, "Cookie: s=1"}, []string{ann, "Cookie: s=2"}, "422"},
		"one tenant, two sessions":     {scoped, []string{"X-Tenant: 1", "Cookie: a=1"}, []string{"X-Tenant: 1", "Cookie: a=2"}, "422"},
		"another X-Auth-Token":         {plain, []string{"X-Auth-Token: 1"}, []string{"X-Auth-Token: 2"}, "422"},
		"a new CSRF token":             {plain, []string{ann, "X-CSRF-Token: 1"}, []string{ann, "X-CSRF-Token: 2"}, "200 1"},
		"another verified identity":    {tokens + plain, []string{ann}, []string{"Authorization: Bearer bob"}, "200 2"},
		"one identity, spelt two ways": {tokens + plain, []string{ann}, []string{"Authorization: bearer ann"}, "200 1"},
		"a stranger's other cookie":    {plain, []string{"Cookie: a=1"}, []string{"Cookie: a=2"}, "422"},
		"a stranger's other API key":   {plain, []string{"X-API-Key: 1"}, []string{"X-API-Key: 2"}, "422"},
		"another tenant":               {scoped, []string{ann, "X-Tenant: 1"}, []string{ann, "X-Tenant: 2"}, "200 2"},
		"another session":              {scoped, []string{"Cookie: sid=1"}, []string{"Cookie: sid=2"}, "200 2"},
		"one session":                  {scoped, []string{"Cookie: sid=1"}, []string{"Cookie: a=1; sid=1"}, "200 1"},
		"a scope that neither has":     {scoped, []string{"Cookie: a=1"}, []string{"Cookie: a=2"}, "422"},
	}, func(t *testing.T, tc row) {
		r := startReplicas(t, gwtest.Keys{Route: tc.route}, nil)
		r.a.Want(200, "POST /", "order", append(tc.first, orderKey)...)
		second := r.b.Do("POST /", "order", append(tc.second, orderKey)...)
		got := strconv.Itoa(second.StatusCode)
		if second.StatusCode == 200 {
			got += " " + second.Text
		}
		gwtest.Equal(t, "the second response", got, tc.want)
	})
}

func TestOnlyACommandThatDidNotRunIsSentAgain(t *testing.T) {
	type row struct {
		handler http.HandlerFunc
		status  int
		runs    int64
	}
	rows := map[string]row{
		"no response": {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 502, 1},
		"half a response": {func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}, 502, 1},
		"too slow": {func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() }, 504, 1},
	}
	for status, runs := range map[int]int64{204: 1, 400: 1, 500: 1, 502: 1, 401: 2, 403: 2, 408: 2, 429: 2, 503: 2} {
		rows[strconv.Itoa(status)] = row{func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }, status, runs}
	}
	gwtest.Cases(t, rows, func(t *testing.T, tc row) {
		const eager = "retry: {attempts: 3, non_idempotent: true, on: [500, 502, 503], backoff: 1ms}, transport: {call: 2s}"
		r := startReplicas(t, gwtest.Keys{Route: keyedRoute.Route, Pool: eager}, tc.handler)
		r.a.Want(tc.status, "PUT /", "", orderKey)
		again := r.b.Want(tc.status, "PUT /", "", orderKey)
		gwtest.Equal(t, "runs", r.runs.Load(), tc.runs)
		if replayed := again.Header.Get("Idempotent-Replayed"); (replayed == "true") != (tc.runs == 1) {
			t.Errorf("Idempotent-Replayed is %q after %d runs", replayed, tc.runs)
		}
	})
}

func TestUnsentCommandFreesItsKeyAndNoneIsHedged(t *testing.T) {
	store := miniredis.RunT(t)
	const config = "store: {url: 'redis://%s'}\npools: {app: {endpoints: [%s], retry: {hedge: 1ms}}}\nroutes: [{name: app, pool: app, idempotency: {}}]"
	g, c := gwtest.Startf(t, config, store.Addr(), gwtest.RefusingAddress(t))
	c.Want(503, "QUERY /", "", orderKey)

	app := gwtest.NewRecorder(t, 200)
	release := app.Hold()
	gwtest.Reloadf(t, g, config, store.Addr(), app.Address+", "+gwtest.Upstream(t, app.ServeHTTP))
	keyed := make(chan gwtest.Response, 1)
	go func() { keyed <- c.Do("QUERY /", "", orderKey) }()
	app.Await(t, 1)
	unkeyed := c.Begin("QUERY /", "") // its hedge is due after the keyed command's would be
	app.Await(t, 3)
	release()
	gwtest.Equal(t, "status", gwtest.Receive(t, "keyed response", keyed).StatusCode, 200)
	gwtest.Receive(t, "unkeyed response", unkeyed)
	var keys []string
	for _, r := range app.Requests() {
		keys = append(keys, r.Header.Values("Idempotency-Key")...)
	}
	gwtest.Equal(t, "runs with a key", len(keys), 1)
}

func TestLargeBodyReachesOnlyTheFirstClient(t *testing.T) {
	type row struct {
		size        int
		sized, kept bool
	}
	gwtest.Cases(t, map[string]row{
		"at the limit":          {1 << 20, true, true},
		"at the limit, chunked": {1 << 20, false, true},
		"past it":               {1<<20 + 1, true, false},
		"past it, chunked":      {3 << 20, false, false},
	}, func(t *testing.T, tc row) {
		filler := strings.Repeat("x\n", tc.size)[:tc.size-1]
		r := startReplicas(t, keyedRoute, func(w http.ResponseWriter, _ *http.Request) {
			if tc.sized {
				w.Header().Set("Content-Length", strconv.Itoa(tc.size))
			}
			fmt.Fprint(w, filler)
		})
		gwtest.Equal(t, "the first body is whole", r.a.Want(200, "POST /", filler, orderKey).Text, filler+"1")
		again := r.b.Want(200, "POST /", filler, orderKey)
		if tc.kept {
			gwtest.Equal(t, "the second body", again.Text, filler+"1")
		} else {
			gwtest.Equal(t, "the second body", again.Text, "")
			gwtest.HasHeaders(t, again.Header, "Idempotent-Body-Omitted: true")
		}
	})
}

func TestBadKeysAreRefused(t *testing.T) {
	r := startReplicas(t, keyedRoute, nil)
	r.a.Want(400, "POST /", "", "Idempotency-Key: "+strings.Repeat("k", 256))
	r.a.Want(400, "POST /", "", `Idempotency-Key: ""`)
	r.a.Want(400, "POST /", "", orderKey, "Idempotency-Key: k2")
	r.a.Want(400, "POST /", "", orderKey, "Connection: upgrade", "Upgrade: websocket")
	gwtest.Equal(t, "the first run", r.a.Want(200, "POST /", "", "Idempotency-Key: "+strings.Repeat("k", 255)).Text, "1")
}

func TestResponseIsStoredWhenTheStoreReturns(t *testing.T) {
	release := make(chan struct{})
	r := startReplicas(t, keyedRoute, func(http.ResponseWriter, *http.Request) { <-release })
	first := make(chan gwtest.Response, 1)
	go func() { first <- r.a.Do("POST /", "", orderKey) }()
	gwtest.Await(t, "the command", func() bool { return r.runs.Load() == 1 })
	r.store.Close()
	close(release)
	gwtest.Equal(t, "the first response", gwtest.Receive(t, "the response", first).Text, "1")
	r.b.Want(503, "POST /", "", "Idempotency-Key: k2")
	gwtest.Equal(t, "without a key", r.b.Want(200, "POST /", "").Text, "2")
	r.gateways[1].AwaitMetric(0, "gw_store_up")
	_, health := r.gateways[1].Admin("/health")
	gwtest.Contains(t, health, "the store is away")
	gwtest.AwaitPage(t, r.gateways[1], "/readyz", 200)

	gwtest.Must(t, r.store.Restart())
	r.gateways[0].AwaitMetric(0, "gw_store_unwritten")
	r.gateways[1].AwaitMetric(1, "gw_store_up")
	gwtest.Equal(t, "the repeat", r.b.Want(200, "POST /", "", orderKey).Text, "1")
	gwtest.Equal(t, "the key that got 503", r.b.Want(200, "POST /", "", "Idempotency-Key: k2").Text, "3")
}

// loadRecords puts a sample into the store. Every later gw must read it as it is, under the same names.
func loadRecords(t *testing.T, store *miniredis.Miniredis, file string) (records map[string]map[string]string) {
	t.Helper()
	text, err := os.ReadFile(file)
	gwtest.Must(t, err)
	gwtest.Must(t, json.Unmarshal(text, &records))
	for name, fields := range records {
		for field, value := range fields {
			store.HSet(name, field, value)
		}
	}
	return records
}

func TestStoredRecordOfVersion1IsReplayed(t *testing.T) {
	r := startReplicas(t, gwtest.Keys{Route: "idempotency: {scope: {headers: [X-Tenant]}}"}, nil)
	records := loadRecords(t, r.store, "testdata/idempotency_v1.json")
	gwtest.Equal(t, "a stranger's", r.a.Want(201, "POST /orders", "order", orderKey, "Cookie: a=1; b=2", "X-API-Key: k").Text, "made")
	r.a.Want(422, "POST /orders", "order", orderKey, "Cookie: a=1; b=3", "X-API-Key: k")
	gwtest.Equal(t, "a tenant's", r.a.Want(201, "POST /orders", "order", orderKey, "X-Tenant: acme", "Cookie: a=1").Text, "made")
	got := r.a.Want(201, "POST /orders", "order", orderKey, "Authorization: Bearer ann")
	gwtest.Equal(t, "the response", got.Header.Get("Location")+" "+got.Text, "/orders/7 made\n\nit")
	r.a.Want(502, "POST /orders", "order", "Idempotency-Key: lost", "Authorization: Bearer ann")
	for name := range records {
		r.store.HSet(name, "version", "3")
	}
	gwtest.Contains(t, r.a.Want(503, "POST /orders", "order", orderKey, "Authorization: Bearer ann").Text, "cannot read")
	gwtest.Equal(t, "runs", r.runs.Load(), 0)
}

func TestStorePasswordIsNeverShown(t *testing.T) {
	store := miniredis.RunT(t)
	store.RequireAuth("right/secret")
	const config = "store: {%s}\nroutes: [{respond: {status: 200}}]"
	g, _ := gwtest.Startf(t, config, "url: 'redis://:wrong-secret@"+store.Addr()+"'")
	gwtest.Await(t, "the refusal", func() bool { return strings.Contains(g.Log(), "store away") })
	_, shown := g.Admin("/status")
	gwtest.Contains(t, shown, "the store is away")
	err := g.ReloadYAML(fmt.Sprintf(config, "url: 'redis://:right/secret@"+store.Addr()+"'"))
	gwtest.Contains(t, fmt.Sprint(err), "store.url")
	gwtest.Reloadf(t, g, config, "url: 'redis://"+store.Addr()+"', password: right/secret")
	g.AwaitMetric(1, "gw_store_up")
	if all := shown + fmt.Sprint(err) + g.Log(); strings.Contains(all, "secret") {
		t.Errorf("a password is in %s", all)
	}
}
