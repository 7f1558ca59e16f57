package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// gated is an endpoint that tells of each GET, and responds when the test lets it.
type gated struct {
	arrived chan struct{}
	proceed chan struct{}
}

func startGated(t *testing.T, keys gwtest.Keys) (*gwtest.Gateway, *gwtest.Client, gated) {
	u, numbers := gated{make(chan struct{}, 100), make(chan struct{}, 100)}, numbering()
	g, c := startCache(t, keys, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			u.arrived <- struct{}{}
			select {
			case <-u.proceed:
			case <-r.Context().Done():
				return
			}
		}
		numbers(w, r)
	})
	return g, c, u
}

// respond lets n requests have their responses, once all of them have arrived.
func (u gated) respond(t *testing.T, n int) {
	t.Helper()
	for range n {
		gwtest.Receive(t, "request at the endpoint", u.arrived)
	}
	for range n {
		u.proceed <- struct{}{}
	}
}

// crowd sends n requests at once. The function that it returns counts their bodies.
func crowd(t *testing.T, c *gwtest.Client, n int, headers ...string) func() map[string]int {
	bodies := make(chan string, n)
	for range n {
		go func() { bodies <- c.Do("GET /", "", headers...).Text }()
	}
	return func() map[string]int {
		counts := map[string]int{}
		for range n {
			counts[gwtest.Receive(t, "response", bodies)]++
		}
		return counts
	}
}

func TestCrowdWaitsForOneFetch(t *testing.T) {
	gwtest.Cases(t, map[string]bool{"HTTP/1.1": false, "HTTP/2": true}, func(t *testing.T, overHTTP2 bool) {
		g, c, u := startGated(t, gwtest.Keys{})
		if overHTTP2 {
			c.UseHTTP2()
		}
		bodies := crowd(t, c, 20)
		g.AwaitMetric(20, "gw_commands_inflight")
		c.Want(504, "GET /", "", "Gw-Timeout: 1ms")
		u.respond(t, 1)
		gwtest.Equal(t, "bodies", bodies(), map[string]int{"1": 20})
	})
}

func TestCrowdWaitsForOneFetchOfEachVariant(t *testing.T) {
	g, c, u := startGated(t, gwtest.Keys{})
	english, german := crowd(t, c, 5, "Give: Vary: X-A", "X-A: en"), crowd(t, c, 5, "Give: Vary: X-A", "X-A: de")
	g.AwaitMetric(10, "gw_commands_inflight")
	u.respond(t, 1)
	u.respond(t, 1)
	first, second := english(), german()
	gwtest.Equal(t, "clients with their variant's one body", max(first["1"]+second["2"], first["2"]+second["1"]), 10)
}

func TestCrowdWaitsOnlyOnceForWhatCannotBeStored(t *testing.T) {
	g, c, u := startGated(t, gwtest.Keys{})
	bodies := crowd(t, c, 5, "Give: Cache-Control: private")
	g.AwaitMetric(5, "gw_commands_inflight")
	u.respond(t, 1)
	u.respond(t, 4)
	gwtest.Equal(t, "different bodies", len(bodies()), 5)
	bodies = crowd(t, c, 5)
	u.respond(t, 5)
	bodies()
	gwtest.Contains(t, c.Do("GET /", "").Header.Get("Cache-Status"), "hit")
}

func TestAnotherFetchesWhenTheFirstClientLeaves(t *testing.T) {
	g, c, u := startGated(t, gwtest.Keys{})
	ctx, leave := context.WithCancel(t.Context())
	go func() {
		if resp, err := c.Transport.RoundTrip(gwtest.NewRequest(t, "GET", c.URL, nil).WithContext(ctx)); err == nil {
			resp.Body.Close()
		}
	}()
	gwtest.Receive(t, "first request", u.arrived)
	bodies := crowd(t, c, 5)
	g.AwaitMetric(6, "gw_commands_inflight")
	leave()
	gwtest.Receive(t, "second request", u.arrived)
	close(u.proceed)
	gwtest.Equal(t, "different bodies", len(bodies()), 1)
}

func TestResponseThatAWriteOvertakesIsNotStored(t *testing.T) {
	_, c, u := startGated(t, gwtest.Keys{})
	before := c.Begin("GET /", "")
	gwtest.Receive(t, "read", u.arrived)
	c.Want(200, "PUT /", "")
	u.proceed <- struct{}{}
	gwtest.HasHeaders(t, gwtest.Receive(t, "response", before).Header, "Cache-Status: gw; fwd=miss")
	u.proceed <- struct{}{}
	gwtest.Equal(t, "the next body", c.Do("GET /", "").Text, "3")
}

func TestStaleResponseIsRefreshedInTheBackground(t *testing.T) {
	gwtest.Cases(t, map[string]string{"changed": "200", "unchanged": "304"}, func(t *testing.T, status string) {
		_, c, u := startGated(t, gwtest.Keys{Route: "path: /a, strip_prefix: true"})
		u.proceed <- struct{}{}
		c.Do("GET /a", "", "Give: "+aged+", stale-while-revalidate=600")
		<-u.arrived
		for range 5 {
			got := c.Want(206, "GET /a", "", "Range: bytes=0-", "Give-Status: "+status, "Give: "+fresh)
			gwtest.Contains(t, got.Text+got.Header.Get("Cache-Status"), "1gw; hit; ttl=-")
		}
		u.respond(t, 1)
		var got gwtest.Response
		gwtest.Await(t, "a fresh entry", func() bool {
			got = c.Do("GET /a", "")
			return !strings.Contains(got.Header.Get("Cache-Status"), "ttl=-")
		})
		gwtest.Equal(t, "the body", got.Text, map[string]string{"200": "2", "304": "1"}[status])
		gwtest.HasHeaders(t, got.Header, `Got-Conditions: "v1"`)
		gwtest.Equal(t, "further requests", len(u.arrived), 0)
	})
}

func TestBodyFlowsToItsFirstClientWhileItIsStored(t *testing.T) {
	gwtest.Cases(t, map[string]string{"whole": "", "cut": "cut", "with trailers": "trailers"}, func(t *testing.T, ending string) {
		var requests atomic.Int64
		rest := make(chan struct{})
		g, c := startCache(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, requests.Add(1))
			_ = http.NewResponseController(w).Flush()
			<-rest
			fmt.Fprint(w, " and more")
			switch ending {
			case "cut":
				panic(http.ErrAbortHandler)
			case "trailers":
				w.Header().Set(http.TrailerPrefix+"X-Sum", "7")
			}
		})
		resp, err := c.Transport.RoundTrip(gwtest.NewRequest(t, "GET", c.URL, nil))
		gwtest.Must(t, err)
		defer resp.Body.Close()
		_, err = io.ReadFull(resp.Body, make([]byte, 1))
		gwtest.Must(t, err)
		close(rest)
		_, err = io.ReadAll(resp.Body)
		gwtest.Equal(t, "cut", err != nil, ending == "cut")
		gwtest.Equal(t, "trailers", resp.Trailer.Get("X-Sum") == "7", ending == "trailers")
		gwtest.Equal(t, "stored", c.Do("GET /", "").Text == "1 and more", ending == "")
		c.Do("DELETE /", "")
		g.AwaitMetric(0, "gw_cache_bytes")
	})
}

// sized responds to /N with N bytes that depend on their place and on the query.
func sized(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.Atoi(r.URL.Path[1:])
	if r.URL.Query().Has("length") {
		w.Header().Set("Content-Length", strconv.Itoa(size))
	}
	fmt.Fprint(w, sizedBody(size, r.URL.RawQuery))
}

func sizedBody(size int, query string) string {
	var text strings.Builder
	for text.Len() < size {
		fmt.Fprint(&text, query, text.Len())
	}
	return text.String()[:size]
}

func TestLargeResponseStreamsPastTheCache(t *testing.T) {
	const largest = 8 << 20 / 32
	g, c := startCache(t, gwtest.Keys{Top: "limits: {cache_bytes: 8MiB}"}, sized)
	for _, query := range []string{"length", "chunks"} {
		for _, size := range []int{0, largest, largest + 1, 4 * largest} {
			request := fmt.Sprintf("GET /%d?%s", size, query)
			first, second := c.Do(request, ""), c.Do(request, "")
			gwtest.Equal(t, request+" is whole", first.Text == sizedBody(size, query) && second.Text == first.Text, true)
			gwtest.Equal(t, request+" is stored", strings.Contains(second.Header.Get("Cache-Status"), "hit"), size <= largest)
			c.Do(strings.Replace(request, "GET", "DELETE", 1), "")
		}
	}
	g.AwaitMetric(0, "gw_cache_bytes")
}

func TestCacheKeepsToItsLimit(t *testing.T) {
	endpoint := gwtest.Upstream(t, sized)
	keys := gwtest.Keys{Route: "cache: {ttl: 1h}", Top: "limits: {cache_bytes: 1MiB}"}
	g, c := gwtest.Startf(t, "%s", keys.YAML(endpoint))
	done, stop := gwtest.Load(t, 8, func(n int64) {
		query := fmt.Sprint([]string{"length", "chunks"}[n%2], "&", n%200)
		if got := c.Do("GET /20000?"+query, ""); got.Text != sizedBody(20000, query) {
			t.Errorf("%s: another body, or %v", query, got.Err)
		}
	})
	gwtest.Await(t, "the load", func() bool {
		if used := g.Metric("gw_cache_bytes"); used > 1<<20+8*20000 { // each may have asked for room that it will not get
			t.Errorf("%v bytes", used)
		}
		return done.Load() > 600
	})
	stop()
	if used := g.Metric("gw_cache_bytes"); used < 512<<10 {
		t.Errorf("only %v bytes are used", used)
	}
	keys.Top = "limits: {cache_bytes: 64KiB}"
	gwtest.Reload(t, g, keys.YAML(endpoint))
	gwtest.Await(t, "evictions", func() bool { return g.Metric("gw_cache_bytes") <= 64<<10 })
}
