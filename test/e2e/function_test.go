package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

// functionConfig takes a module file and the other keys of a statefun block.
const functionConfig = `routes: [{name: fn, statefun: {module: %s, %s}}]`

func TestCallGoesUnchangedToItsFunction(t *testing.T) {
	t.Parallel()
	all, exact := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, functionConfig, gwtest.StateFunModule(t,
		[3]string{"shop/*", "http://" + all.Address + "/fn/{function.name}", ""},
		[3]string{"shop/pay", "h2c://" + exact.Address + "/pay?v=2", "payload_max_bytes: 100"}), "")
	large := gwtest.StateFunCall("shop/a b?", strings.Repeat("x", 300_000))
	c.Want(200, "POST /", large)
	c.Want(200, "POST /", gwtest.StateFunCall("shop/pay", "1"))
	c.Want(413, "POST /", gwtest.StateFunCall("shop/pay", strings.Repeat("x", 100)))
	c.Want(404, "POST /", gwtest.StateFunCall("bank/pay", "1"))
	c.Want(400, "POST /", gwtest.StateFunCall("shop/..", "1"))
	c.Want(400, "POST /", large[:40])
	c.Want(405, "GET /", "")
	for u, want := range map[*gwtest.Recorder]string{all: "/fn/a%20b%3F" + large, exact: "/pay?v=2" + gwtest.StateFunCall("shop/pay", "1")} {
		if seen := u.Await(t, 1); len(seen) != 1 || seen[0].Host != u.Address || seen[0].RequestURI+seen[0].Text != want {
			t.Errorf("%d calls, the first to %s%s with %d bytes", len(seen), seen[0].Host, seen[0].RequestURI, len(seen[0].Text))
		}
	}
	g.AwaitMetric(1, "gw_requests_total", `pool="fn/shop/*"`, `code="200"`)
	g.AwaitMetric(0, "gw_commands_inflight")
}

func TestCallIsRetriedThroughEveryFailure(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	call, packed := gwtest.StateFunCall("shop/cart", "1"), gwtest.Gzip("state")
	address := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		gwtest.Equal(t, "call", r.Header.Get("Accept-Encoding")+string(body), "gzip"+call)
		switch calls.Add(1) {
		case 1:
			<-r.Context().Done()
		case 2:
			panic(http.ErrAbortHandler)
		case 3:
			w.WriteHeader(404)
		case 4:
			w.WriteHeader(500)
		default:
			w.Header().Set("Content-Encoding", "gzip")
			fmt.Fprint(w, packed)
		}
	})
	_, c := gwtest.Startf(t, functionConfig, gwtest.StateFunModule(t, [3]string{"shop/*", "http://" + address, ""}), "attempt_timeout: 500ms")
	a := c.Want(200, "POST /", call, "Accept-Encoding: gzip")
	gwtest.Equal(t, "response", a.Header.Get("Content-Encoding")+a.Text, "gzip"+packed)
}

func TestCallEndsWithItsTimeOrPayloadLimit(t *testing.T) {
	t.Parallel()
	stalled := gwtest.NewRecorder(t, 200)
	stalled.Hold()
	wordy := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("x", 101)) })
	_, c := gwtest.Startf(t, functionConfig, gwtest.StateFunModule(t,
		[3]string{"shop/dead", "http://" + gwtest.RefusingAddress(t), "call: 200 ms"},
		[3]string{"shop/stalled", "http://" + stalled.Address, "call: 500 ms"},
		[3]string{"shop/wordy", "http://" + wordy, "payload_max_bytes: 100"}), "")
	c.Want(503, "POST /", gwtest.StateFunCall("shop/dead", "1"))
	c.Want(504, "POST /", gwtest.StateFunCall("shop/stalled", "1"))
	c.Want(502, "POST /", gwtest.StateFunCall("shop/wordy", "1"))
}

func TestFunctionsOverMutualTLSWithAProbe(t *testing.T) {
	t.Parallel()
	ca, app := gwtest.NewAuthority(t), new(gwtest.Recorder)
	app.StatusCode.Store(500)
	s := httptest.NewUnstartedServer(app)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "127.0.0.1").Certificate}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	s.StartTLS()
	t.Cleanup(s.Close)
	own := ca.Issue(t, "gw")
	keys := fmt.Sprintf("trust_cacerts: %s, client_cert: %s, client_key: %s", ca.CertFile, own.CertFile, own.KeyFile)
	g, c := gwtest.Startf(t, functionConfig, gwtest.StateFunModule(t, [3]string{"shop/*", s.URL, keys}), "required: true, probe: {interval: 50ms, down_after: 0s}")
	gwtest.AwaitPage(t, g, "/readyz", 503)
	app.StatusCode.Store(200)
	gwtest.AwaitPage(t, g, "/readyz", 200)
	c.Want(200, "POST /", gwtest.StateFunCall("shop/cart", "1"))

	gwtest.Reloadf(t, g, functionConfig, gwtest.StateFunModule(t, [3]string{"shop/*", s.URL, "call: 300ms"}), "")
	c.Want(503, "POST /", gwtest.StateFunCall("shop/cart", "1"))
}

func TestHostPoolsAreBoundedAndExpire(t *testing.T) {
	t.Parallel()
	dns := dnstest.Start(t, "a.fn.test. A 127.0.0.1", "b.fn.test. A 127.0.0.1", "c.fn.test. A 127.0.0.1")
	discovery := "discovery: {resolver: " + dns.Addr + "}, "
	app := gwtest.NewRecorder(t, 200)
	_, port, _ := net.SplitHostPort(app.Address)
	module := gwtest.StateFunModule(t, [3]string{"shop/*", "http://{function.name}.fn.test:" + port + "/", ""})
	g, c := gwtest.Startf(t, functionConfig, module, discovery+"max_pools: 2, required: true")
	pools := func() (names string) {
		_, page := g.Admin("/metrics")
		for _, name := range []string{"a", "b", "c"} {
			if strings.Contains(page, `pool="fn/shop/*@`+name+".fn.test:"+port) {
				names += name
			}
		}
		return names
	}

	c.Want(400, "POST /", gwtest.StateFunCall("shop/a.b", "1"))
	c.Want(503, "POST /", gwtest.StateFunCall("shop/unknown", "1"), "Gw-Timeout: 100ms")
	status, _ := g.Admin("/readyz")
	gwtest.Equal(t, "/readyz beside a made-up name", status, 200)
	for _, name := range []string{"a", "b", "A", "c"} {
		c.Want(200, "POST /", gwtest.StateFunCall("shop/"+name, "1"))
	}
	gwtest.Equal(t, "Host", app.Requests()[2].Host, "a.fn.test:"+port)
	gwtest.Equal(t, "pools", pools(), "ac")

	release := app.Hold()
	first, second := c.Begin("POST /", gwtest.StateFunCall("shop/a", "1")), c.Begin("POST /", gwtest.StateFunCall("shop/c", "1"))
	app.Await(t, 6)
	c.Want(503, "POST /", gwtest.StateFunCall("shop/b", "1"))
	release()
	gwtest.Equal(t, "statuses", fmt.Sprint((<-first).StatusCode, (<-second).StatusCode), "200 200")

	c.Want(200, "POST /", gwtest.StateFunCall("shop/c", "1"))
	gwtest.Reloadf(t, g, functionConfig, module, discovery+"max_pools: 1")
	gwtest.Equal(t, "pools under a lower max_pools", pools(), "c")
	gwtest.Reloadf(t, g, functionConfig, module, discovery+"idle_timeout: 200ms")
	c.Want(200, "POST /", gwtest.StateFunCall("shop/b", "1"))
	gwtest.Await(t, "idle pools to expire", func() bool { return pools() == "" })
}
