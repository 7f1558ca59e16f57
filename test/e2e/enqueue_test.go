package e2e_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

func TestSignalsAreTakenOrRefusedWhole(t *testing.T) {
	t.Parallel()
	for _, version := range []int{1, 2} {
		sink := gwtest.NewRecorder(t, 204)
		g, c := gwtest.Startf(t, `
pools: {sink: {endpoints: ["%s://%s"]}}
routes: [{name: events, path: /signals, pool: sink, max_request_bytes: 200KB, signal: {max_signal_bytes: 100KB, queue_capacity: 8, concurrency: 1}}]`,
			map[int]string{1: "http", 2: "h2c"}[version], sink.Address)
		if version == 2 {
			c.UseHTTP2()
		}
		padded := func(n int) string { return `{"pad":"` + strings.Repeat("x", n) + `"}` }

		c.Want(405, "GET /signals", "")
		gwtest.Contains(t, c.Want(400, "POST /signals", `[{"lost":1},{"n":}]`).Text, "17")
		c.Want(403, "POST /signals", `{"lost":1}`, "Gw-Origin: "+sink.Address)
		c.Want(415, "POST /signals", `{"lost":1}`, "Content-Encoding: br")
		c.Want(413, "POST /signals", `[{"lost":1},`+padded(110_000)+`]`)
		c.Want(413, "POST /signals", gwtest.Gzip(strings.Repeat(padded(90_000)+"\n", 3)), "Content-Encoding: gzip")
		c.Want(413, "POST /signals", strings.Repeat("{}\n", 9))

		c.Want(202, "POST /signals", `{ "n" : 1 }`)
		c.Want(202, "POST /signals", `[{"n":2}, {"n":3}]`)
		c.Want(202, "POST /signals", "\ufeff{\"n\":4}\r\n\r\n{\"n\":5}\r\n", "Content-Type: application/x-ndjson")
		c.Want(202, "POST /signals", gwtest.Gzip(`{"n":6}`), "Content-Encoding: gzip")
		c.Want(202, "POST /signals", padded(90_000))
		gwtest.AwaitSignalCounts(g, 7, 0, 0)
		gwtest.Equal(t, "signals", strings.Join(sink.Signals(t), ""), `{ "n" : 1 }{"n":2}{"n":3}{"n":4}{"n":5}{"n":6}`+padded(90_000))
		gwtest.Equal(t, "HTTP version upstream", sink.Requests()[0].ProtoMajor, version)
		for reason, n := range map[string]float64{"unsupported": 2, "malformed": 1, "forbidden": 1, "too_large": 3} {
			g.AwaitMetric(n, "gw_signals_rejected_total", `reason="`+reason+`"`)
		}
	}
}

func TestQueueCapacityAloneLimitsTheSignalsOfARequest(t *testing.T) {
	t.Parallel()
	const capacity = 70_000 // above the default
	_, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.NewRecorder(t, 200).Address, fmt.Sprint("max_batch: 10000, queue_capacity: ", capacity))
	gwtest.Contains(t, c.Want(413, "POST /signals", strings.Repeat("{}\n", capacity+1)).Text, fmt.Sprint(capacity))
	c.Want(202, "POST /signals", strings.Repeat("{}\n", capacity))
}

func TestFullQueueRefusesUntilTheSinkReturns(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 503)
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "ack: queued, queue_capacity: 3, max_retry_backoff: 50ms")
	c.Want(202, "POST /signals", `[{},{}]`)
	if c.Want(429, "POST /signals", `[{},{}]`).Header.Get("Retry-After") == "" {
		t.Error("429 has no Retry-After")
	}
	gwtest.AwaitSignalCounts(g, 0, 0, 2)
	g.AwaitMetric(2, "gw_signals_rejected_total", `reason="queue_full"`)
	sink.StatusCode.Store(200)
	gwtest.AwaitSignalCounts(g, 2, 0, 0)
	c.Want(202, "POST /signals", `[{},{}]`)
}

func TestBatchCarriesTheRoutesHeadersNotTheClients(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, `path: "/in?table=a", service: shop, headers: {X-Token: fixed}`)
	c.Want(202, "POST /signals/?x=1", `{"n": 1}`, "Cookie: private", "Wow-Service: forged")
	r := sink.Await(t, 1)[0]
	gwtest.Equal(t, "request", fmt.Sprint(r.Method, " ", r.RequestURI, " ", r.Host, " ", r.Text), "POST /in?table=a "+sink.Address+` {"n": 1}`)
	for name, want := range map[string]string{"Wow-Service": "shop", "X-Token": "fixed", "Content-Type": "application/json", "Cookie": ""} {
		gwtest.Equal(t, name, strings.Join(r.Header.Values(name), ","), want)
	}
}

func TestBatchAsGzippedLinesInEnvelopes(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "format: ndjson, gzip: true, envelope: {headers: [X-Shop]}")
	c.Want(202, "POST /signals", "[{\n\"n\":0},{\n\"n\":1}]", `X-Shop: "a"`)
	r := sink.Await(t, 1)[0]
	gwtest.Equal(t, "labels", r.Header.Get("Content-Type")+" "+r.Header.Get("Content-Encoding"), "application/x-ndjson gzip")
	unpacked, err := gzip.NewReader(strings.NewReader(r.Text))
	gwtest.Must(t, err)
	text, err := io.ReadAll(unpacked)
	gwtest.Must(t, err)
	var got []string
	for line := range bytes.Lines(text) {
		var e struct {
			Received time.Time
			Client   string
			Headers  map[string]string
			Signal   json.RawMessage
		}
		gwtest.Must(t, json.Unmarshal(line, &e))
		if time.Since(e.Received).Abs() > time.Minute {
			t.Errorf("received at %v, which is not now", e.Received)
		}
		got = append(got, fmt.Sprintf("%s %s %s", e.Client, e.Headers["x-shop"], e.Signal))
	}
	gwtest.Equal(t, "lines", strings.Join(got, "|"), `127.0.0.1 "a" { "n":0}|127.0.0.1 "a" { "n":1}`)
}

func TestStuckOriginStallsNoOther(t *testing.T) {
	t.Parallel()
	stuck, member, guest, stranger := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	release := stuck.Hold()
	g, c := gwtest.Startf(t, gwtest.SignalConfig, stuck.Address+", "+member.Address, "ack: queued, queue_capacity: 2, max_origins: 3, origins: [pool, "+guest.Address+"]")
	c.Want(202, "POST /signals", `[{"to":"stuck"},{"to":"stuck"}]`, "Gw-Origin: "+stuck.Address)
	c.Want(429, "POST /signals", `{}`, "Gw-Origin: "+stuck.Address)
	c.Want(202, "POST /signals", `{"to":"member"}`, "Gw-Origin: "+member.Address)
	c.Want(202, "POST /signals", `{"to":"guest"}`, "Gw-Origin: "+guest.Address)
	c.Want(403, "POST /signals", `{}`, "Gw-Origin: "+stranger.Address)
	c.Want(403, "POST /signals", `{}`, "Gw-Origin: "+member.Address, "Gw-Origin: "+guest.Address)
	gwtest.AwaitSignalCounts(g, 2, 0, 2)
	release()
	gwtest.AwaitSignalCounts(g, 4, 0, 0)
	gwtest.Equal(t, "signals", fmt.Sprint(stuck.Signals(t), member.Signals(t), guest.Signals(t), stranger.Signals(t)),
		`[{"to":"stuck"} {"to":"stuck"}] [{"to":"member"}] [{"to":"guest"}] []`)
	g.AwaitMetric(0, "gw_endpoint_inflight")
}

func TestSignalsSpreadOverAHashPool(t *testing.T) {
	t.Parallel()
	a, b := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, `
pools: {sink: {endpoints: [%s, %s], balance: hash}}
routes: [{name: events, pool: sink, signal: {ack: delivered}}, {path: /commands, pool: sink}]`, a.Address, b.Address)
	for range 50 {
		c.Want(200, "POST /", `{}`)
	}
	if len(a.Requests()) == 0 || len(b.Requests()) == 0 {
		t.Errorf("the endpoints got %d and %d batches", len(a.Requests()), len(b.Requests()))
	}
}

func TestAckDeliveredBatchesAcrossClients(t *testing.T) {
	t.Parallel()
	sink := gwtest.NewRecorder(t, 200)
	release := sink.Hold()
	g, c := gwtest.Startf(t, gwtest.SignalConfig, sink.Address, "ack: delivered, concurrency: 1")
	responses := []<-chan gwtest.Response{c.Begin("POST /signals", `{}`)}
	sink.Await(t, 1)
	for range 10 {
		responses = append(responses, c.Begin("POST /signals", `{}`))
	}
	gwtest.AwaitSignalCounts(g, 0, 0, 11)
	for _, response := range responses {
		gwtest.Equal(t, "responses before delivery", len(response), 0)
	}
	release()
	for _, response := range responses {
		gwtest.Equal(t, "status", (<-response).StatusCode, 200)
	}
	gwtest.Equal(t, "batches", len(sink.Requests()), 2)
}

func TestEveryDropIsToldCountedAndKept(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		reason, keys, timeout string
		sink, client          int
	}{
		{"refused", "", "10s", 422, 502},
		{"failed", "max_attempts: 2", "10s", 503, 502},
		{"expired", "", "100ms", 503, 504},
	} {
		t.Run(tc.reason, func(t *testing.T) {
			t.Parallel()
			file, drops := filepath.Join(t.TempDir(), "dropped.ndjson"), make(chan string, 2)
			sink := gwtest.NewRecorder(t, tc.sink)
			g := gwtest.StartWith(t, fmt.Sprintf(gwtest.SignalConfig, sink.Address, "ack: delivered, origins: [pool], dead_letter: "+file+", "+tc.keys),
				gateway.Options{OnDrop: func(d gateway.Drop) { drops <- fmt.Sprintf("%s", d) }})
			gwtest.NewClient(t, "http://"+g.Address()).Want(tc.client, "POST /signals", `{"n": 1}`, "Gw-Timeout: "+tc.timeout, "Gw-Origin: "+sink.Address)
			gwtest.AwaitSignalCounts(g, 0, 1, 0)
			g.AwaitMetric(1, "gw_signals_dropped_total", `reason="`+tc.reason+`"`)
			gwtest.Equal(t, "drop", <-drops, fmt.Sprintf(`{events %s %s {"n": 1}}`, sink.Address, tc.reason))
			g.AwaitMetric(1, "gw_signals_dead_lettered_total")
			letter, err := os.ReadFile(file)
			gwtest.Must(t, err)
			gwtest.Contains(t, string(letter), `"reason":"`+tc.reason, `"origin":"`+sink.Address, `"signal":"{\"n\": 1}"`)
			gwtest.Must(t, g.Shutdown(t.Context())) // these drops came before the drain
		})
	}
}

func TestOnlyTheBadSignalOfABatchIsDropped(t *testing.T) {
	t.Parallel()
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); bytes.Contains(body, []byte("bad")) {
			w.WriteHeader(422)
		}
	}), "")
	c.Want(202, "POST /signals", `[{},{},{"bad":1},{},{}]`)
	gwtest.AwaitSignalCounts(g, 4, 1, 0)
}

func TestBatchWaitsForRetryAfter(t *testing.T) {
	type row struct {
		retryAfter, ttl    string
		delivered, dropped float64
		attempts           int64
	}
	date := func(ahead time.Duration) string { return time.Now().Add(ahead).UTC().Format(http.TimeFormat) }
	gwtest.Cases(t, map[string]row{
		"seconds":              {"1", "1h", 1, 0, 2},
		"date":                 {date(2 * time.Second), "1h", 1, 0, 2},
		"seconds past the ttl": {"3000", "1s", 0, 1, 1},
		"date past the ttl":    {date(time.Hour), "1s", 0, 1, 1},
	}, func(t *testing.T, tc row) {
		var attempts atomic.Int64
		g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
			if attempts.Add(1) == 1 {
				w.Header().Set("Retry-After", tc.retryAfter)
				w.WriteHeader(429)
			}
		}), "ack: queued, ttl: "+tc.ttl)
		c.Want(202, "POST /signals", `{}`)
		gwtest.AwaitSignalCounts(g, tc.delivered, tc.dropped, 0)
		gwtest.Equal(t, "attempts", attempts.Load(), tc.attempts)
	})
}

func TestSignalsPassADeadEndpointAndALostResponse(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	g, c := gwtest.Startf(t, gwtest.SignalConfig, gwtest.RefusingAddress(t)+", "+gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) {
		if calls.Add(1) == 1 {
			panic(http.ErrAbortHandler)
		}
	}), "ack: delivered, retry_backoff: 1ms, max_retry_backoff: 10ms")
	for range 10 {
		c.Want(200, "POST /signals", `{}`)
	}
	gwtest.AwaitSignalCounts(g, 10, 0, 0)
	gwtest.Equal(t, "requests", calls.Load(), 11)
}
