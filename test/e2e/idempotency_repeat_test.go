package e2e_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"
	"github.com/klauspost/compress/gzip"

	"github.com/gw/gw/internal/gwtest"
)

func TestGetAndHeadIgnoreTheKey(t *testing.T) {
	r := startReplicas(t, keyedRoute, nil)
	r.a.Want(200, "POST /", "order", orderKey)
	gwtest.Equal(t, "the first GET", r.a.Want(200, "GET /", "", orderKey).Text, "2")
	gwtest.Equal(t, "the second", r.a.Want(200, "GET /", "", orderKey, `Idempotency-Key: ""`).Text, "3")
	r.a.Want(200, "HEAD /", "", orderKey)
	gwtest.Equal(t, "runs", r.runs.Load(), 4)
}

func TestRepeatGetsOnlyACodingThatItTakes(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "made")
	gwtest.Must(t, w.Close())
	endpoint := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("ETag", `"1"`)
		_, _ = w.Write(packed.Bytes())
	})
	keys := gwtest.Keys{Route: keyedRoute.Route, Top: fmt.Sprintf("store: {url: 'redis://%s'}", miniredis.RunT(t).Addr())}
	_, c := gwtest.Startf(t, "%s", keys.YAML(endpoint))
	for range 2 {
		gwtest.Equal(t, "with gzip", c.Want(200, "POST /", "", orderKey, "Accept-Encoding: gzip").Text, packed.String())
	}
	plain := c.Want(200, "POST /", "", orderKey, "Accept-Encoding: identity")
	gwtest.Equal(t, "without", plain.Text, "made")
	gwtest.HasHeaders(t, plain.Header, `Content-Encoding|Etag: W/"1"|Idempotent-Replayed: true`)
}

func TestFirstClientsTimeoutEndsOnlyItsOwnWait(t *testing.T) {
	gwtest.Cases(t, map[string]bool{"HTTP/1.1": false, "HTTP/2": true}, func(t *testing.T, http2 bool) {
		release := make(chan struct{})
		keys := gwtest.Keys{Route: "idempotency: {}, cors: {origins: ['https://shop.test']}"}
		r := startReplicas(t, keys, func(w http.ResponseWriter, req *http.Request) {
			<-release
			body, _ := io.ReadAll(req.Body)
			fmt.Fprint(w, string(body), req.Header.Get("Gw-Timeout"))
		})
		if http2 {
			r.a.UseHTTP2()
		}
		order := strings.Repeat("o", 20_000)
		first := r.a.Want(504, "POST /", order, orderKey, "Gw-Timeout: 50ms", "Origin: https://shop.test")
		gwtest.Contains(t, first.Text, "ask again with the same key")
		gwtest.HasHeaders(t, first.Header, "Access-Control-Allow-Origin: https://shop.test")
		r.a.Want(409, "POST /", order, orderKey, "Gw-Timeout: 1ms") // it is not held up behind the command
		close(release)
		gwtest.Equal(t, "the repeat", strings.TrimPrefix(r.b.Want(200, "POST /", order, orderKey).Text, order), "1")
		r.gateways[0].AwaitMetric(1, "gw_requests_total", `code="504"`)
	})
}

func TestKeyedCommandIsNotSentOnAConnectionThatTheEndpointHasClosed(t *testing.T) {
	closed := make(chan struct{})
	endpoint := gwtest.RawUpstream(t, func(conn *gwtest.RawConn) {
		conn.ReadHead()
		conn.Send(gwtest.CRLF("HTTP/1.1 200 OK|Content-Length: 0||"))
		_ = conn.Close()
		closed <- struct{}{}
	})
	keys := gwtest.Keys{Route: keyedRoute.Route, Top: fmt.Sprintf("store: {url: 'redis://%s'}", miniredis.RunT(t).Addr())}
	_, c := gwtest.Startf(t, "%s", keys.YAML(endpoint))
	for n := range 30 {
		c.Want(200, "POST /", "", fmt.Sprint("Idempotency-Key: ", n))
		gwtest.Receive(t, "the close", closed)
	}
}
