package e2e_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/gw/gw/internal/gwtest"
)

const (
	clientTrace  = "4bf92f3577b34da6a3ce929d0e0e4736"
	clientSpan   = "00f067aa0ba902b7"
	clientParent = "00-" + clientTrace + "-" + clientSpan + "-01"
)

type spanCollector struct {
	address string
	mu      sync.Mutex
	spans   []*tracepb.Span
}

func newSpanCollector(t *testing.T) *spanCollector {
	c := new(spanCollector)
	c.address = gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var data tracepb.TracesData
		if err := proto.Unmarshal(body, &data); err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("export to %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, resource := range data.ResourceSpans {
			c.spans = append(c.spans, resource.ScopeSpans[0].Spans...)
		}
	})
	return c
}

// drain stops the gateway, and returns the spans of requests and of attempts.
func (c *spanCollector) drain(t *testing.T, g *gwtest.Gateway) (requests, attempts []*tracepb.Span) {
	gwtest.Equal(t, "drain", g.Shutdown(context.Background()), nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, span := range c.spans {
		if span.Kind == tracepb.Span_SPAN_KIND_SERVER {
			requests = append(requests, span)
		} else {
			attempts = append(attempts, span)
		}
	}
	return requests, attempts
}

const tracedConfig = "tracing: {endpoint: 'http://%s', sample: %v}\npools: {app: {endpoints: [%s], retry: {%s}}}\nroutes: [{path: /a, pool: app}]\n"

func TestEachAttemptHasASpanThatItsEndpointContinues(t *testing.T) {
	for name, retry := range map[string]string{"retry": "on: [503]", "hedge": "hedge: 1ms"} {
		t.Run(name, func(t *testing.T) {
			collector, seen := newSpanCollector(t), make(chan string, 2)
			var first sync.Once
			handler := func(w http.ResponseWriter, r *http.Request) {
				seen <- r.Header.Get("Traceparent") + " " + r.Header.Get("Tracestate")
				isFirst := false
				first.Do(func() { isFirst = true })
				if isFirst && name == "hedge" {
					<-r.Context().Done()
				} else if isFirst {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
			}
			g, c := gwtest.Startf(t, tracedConfig, collector.address, 1, gwtest.Upstream(t, handler)+", "+gwtest.Upstream(t, handler), retry)
			c.Want(200, "GET /a/b?password=1", "", "Traceparent: "+clientParent, "Tracestate: a=b")
			requests, attempts := collector.drain(t, g)
			if len(requests) != 1 || len(attempts) != 2 {
				t.Fatalf("got %v and %v", requests, attempts)
			}
			gwtest.Equal(t, "name", requests[0].Name, "GET /a")
			gwtest.Equal(t, "parent", hex.EncodeToString(requests[0].ParentSpanId), clientSpan)
			gwtest.Lacks(t, requests[0].String(), "password")
			sent := <-seen + <-seen
			for _, span := range attempts {
				gwtest.Equal(t, "an attempt's parent", string(span.ParentSpanId), string(requests[0].SpanId))
				gwtest.Contains(t, sent, fmt.Sprintf("00-%s-%x-01 a=b", clientTrace, span.SpanId))
			}
		})
	}
}

func TestOnlyATrustedProxyThatIsFollowedCanAskForASpan(t *testing.T) {
	for _, tc := range []struct {
		sampler, trusted string
		want             int
	}{{"", "127.0.0.1", 0}, {"parentbased_always_off", "", 0}, {"parentbased_always_off", "127.0.0.1", 1}} {
		t.Setenv("OTEL_TRACES_SAMPLER", tc.sampler)
		collector := newSpanCollector(t)
		up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Traceparent")) })
		g, c := gwtest.Startf(t, tracedConfig+"listeners: {main: {address: '127.0.0.1:0', trusted_proxies: [%s]}}", collector.address, 0, up, "", tc.trusted)
		passed := c.Want(200, "GET /a", "", "Traceparent: "+clientParent).Text
		requests, _ := collector.drain(t, g)
		gwtest.Equal(t, "spans", len(requests), tc.want)
		if (passed == clientParent) != (tc.want == 0) {
			t.Errorf("%s was passed on as %s, with %v spans wanted", clientParent, passed, tc.want)
		}
	}
}

func TestBadBytesAndReloadsLoseNoSpan(t *testing.T) {
	collector, up := newSpanCollector(t), gwtest.RefusingAddress(t)
	g, c := gwtest.Startf(t, tracedConfig, collector.address, 1, up, "")
	c.Want(404, "GET /b", "", "X-Request-Id: \xff", "Traceparent: wrong")
	gwtest.Reloadf(t, g, tracedConfig, collector.address, 0, up, "")
	c.Want(404, "GET /b", "")
	requests, _ := collector.drain(t, g)
	gwtest.Equal(t, "spans", len(requests), 1)
	gwtest.Contains(t, fmt.Sprint(requests), "no route matches")
}

func TestSilentCollectorHoldsNoRequestAndNoDrain(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_QUEUE_SIZE", "4")
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2")
	t.Setenv("OTEL_BSP_EXPORT_TIMEOUT", "3600000")
	t.Setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "3600000")
	silent := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	g, c := gwtest.Startf(t, tracedConfig, silent, 1, gwtest.NewRecorder(t, 200).Address, "")
	for range 50 {
		c.Want(200, "GET /a", "")
	}
	gwtest.Await(t, "all but a queue and a batch of 100 spans to be counted", func() bool { return g.Metric("gw_spans_dropped_total", `reason="queue_full"`) >= 94 })
	gwtest.Equal(t, "drain", g.Shutdown(context.Background()), nil)
	gwtest.Equal(t, "warnings", strings.Count(g.Log(), "spans are lost"), 1)
	gwtest.Contains(t, g.Log(), "spans are dropped")
}

func TestSpansThatTheCollectorRejectsAreCounted(t *testing.T) {
	t.Setenv("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "2")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
	const oneRejected = "\x0a\x09\x08\x01\x12\x05stale"
	for status, want := range map[int]float64{http.StatusOK: 1, http.StatusBadRequest: 2} {
		collector := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			_, _ = io.WriteString(w, oneRejected)
		})
		g, c := gwtest.Startf(t, tracedConfig, collector, 1, gwtest.NewRecorder(t, 200).Address, "")
		c.Want(200, "GET /a", "")
		g.AwaitMetric(want, "gw_spans_dropped_total", `reason="not_taken"`)
	}
}

func TestSignInServiceJoinsTheTrace(t *testing.T) {
	collector, seen := newSpanCollector(t), make(chan string, 1)
	service := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) { seen <- r.Header.Get("Traceparent") })
	g, c := gwtest.Startf(t, "tracing: {endpoint: 'http://%s', sample: 1}\npools: {sso: {endpoints: [%s]}}\nroutes: [{respond: {}, forward_auth: {pool: sso}}]", collector.address, service)
	c.Want(200, "GET /", "")
	requests, _ := collector.drain(t, g)
	gwtest.Equal(t, "the service's parent", <-seen, fmt.Sprintf("00-%x-%x-01", requests[0].TraceId, requests[0].SpanId))
}
