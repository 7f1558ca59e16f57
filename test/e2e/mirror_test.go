package e2e_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/alicebob/miniredis/v2"

	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/gwtest"
)

// mirrorConfig takes the two endpoints, the shadow pool's other keys, and the routes.
const mirrorConfig = `
pools: {app: {endpoints: [%q]}, shadow: {endpoints: [%q], %s}}
routes: %s
`

const mirroredRoute = "[{name: app, pool: app, mirror: {pool: shadow}}]"

type mirrorRig struct {
	*gwtest.Gateway
	*gwtest.Client
	app, shadow *gwtest.Recorder
}

func startMirror(t *testing.T, shadowKeys, routes string) *mirrorRig {
	t.Parallel()
	r := &mirrorRig{app: gwtest.NewRecorder(t, 200), shadow: gwtest.NewRecorder(t, 200)}
	r.Gateway, r.Client = gwtest.Startf(t, mirrorConfig, r.app.Address, r.shadow.Address, shadowKeys, routes)
	return r
}

func awaitCopies(g *gwtest.Gateway, want float64, result string) {
	g.AwaitMetric(want, "gw_mirror_requests_total", `result="`+result+`"`)
}

func TestMirrorCanHaveItsOwnHost(t *testing.T) {
	r := startMirror(t, "", `[{rewrite_host: b.test, pool: app, mirror: {pool: shadow, host: c.test}}]`)
	r.Want(200, "GET /", "")
	gwtest.Equal(t, "hosts", []string{r.app.Await(t, 1)[0].Host, r.shadow.Await(t, 1)[0].Host}, []string{"b.test", "c.test"})
}

func TestMirrorGetsWhatThePoolGets(t *testing.T) {
	r := startMirror(t, "", `[{path: /a, strip_prefix: true, rewrite_host: b.test, request_headers: {set: {X-A: b}}, pool: app, mirror: {pool: shadow}}]`)
	r.Want(200, "POST /a/b?c", "order", "X-Own: d")
	sent, copied := r.app.Await(t, 1)[0], r.shadow.Await(t, 1)[0]
	gwtest.Equal(t, "the copy", []string{copied.Method, copied.Host, copied.RequestURI, copied.Text}, []string{"POST", "b.test", "/b?c", "order"})
	gwtest.Equal(t, "its headers", copied.Header, sent.Header)
	awaitCopies(r.Gateway, 1, "responded")
}

func TestMirrorGetsStreamedBodiesAndTrailers(t *testing.T) {
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		seen := make(chan string, 2)
		chain := p.Start(t, gwtest.Keys{Route: "mirror: {pool: app}"}, func(_ http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			seen <- fmt.Sprint(r.ContentLength, r.Trailer, err, string(body))
		})
		body := string(gwtest.Noise(300 << 10))
		stated := gwtest.NewRequest(t, "POST", chain.URL, strings.NewReader(body))
		unstated := gwtest.NewRequest(t, "POST", chain.URL, io.MultiReader(strings.NewReader(body)))
		unstated.Trailer = http.Header{"X-Sum": {"7"}}
		for _, req := range []*http.Request{stated, unstated} {
			gwtest.Equal(t, "status", chain.Open(req).ReadAll().StatusCode, 200)
			first, second := gwtest.Receive(t, "a request", seen), gwtest.Receive(t, "another", seen)
			if first != second || !strings.HasSuffix(first, body) {
				t.Errorf("the request and its copy are %.60q and %.60q", first, second)
			}
		}
	})
}

func TestEachMirrorHasItsShare(t *testing.T) {
	r := startMirror(t, "", "[{pool: app, mirrors: [{pool: shadow, share: 0.5}, {pool: app, share: 0}]}]")
	for range 200 {
		r.Want(200, "GET /", "")
	}
	gwtest.Must(t, r.Shutdown(t.Context()))
	if n := len(r.shadow.Requests()); n < 50 || n > 150 { // 7 standard deviations
		t.Errorf("half of 200 requests are %d", n)
	}
	gwtest.Equal(t, "requests to the pool", len(r.app.Requests()), 200)
}

func TestMirrorThatHangsIsBoundedAndHoldsUpNoDrain(t *testing.T) {
	r := startMirror(t, "", mirroredRoute)
	r.shadow.Hold()
	for range background.MaxRequests + 3 {
		r.Want(200, "POST /", "order")
	}
	if n := r.Metric("gw_mirror_requests_total", `result="full"`) + r.Metric("gw_mirror_requests_total", `result="failed"`); n < 3 {
		t.Errorf("%v copies were given up", n)
	}
	ctx, cancel := context.WithTimeout(t.Context(), gwtest.Timeout)
	defer cancel()
	gwtest.Must(t, r.Shutdown(ctx))
	gwtest.Must(t, ctx.Err())
}

func TestMirrorHoldsBoundedBytesAndGivesThemBack(t *testing.T) {
	r := startMirror(t, "", mirroredRoute)
	release := r.shadow.Hold()
	body := strings.Repeat("x", background.MaxBodyBytes)
	for range 9 {
		r.Want(200, "POST /", body)
	}
	awaitCopies(r.Gateway, 1, "full")
	r.Want(200, "POST /", body+"x")
	awaitCopies(r.Gateway, 1, "too_large")
	r.AwaitMetric(32<<20, "gw_buffer_bytes")
	release()
	awaitCopies(r.Gateway, 8, "responded")
	r.AwaitMetric(0, "gw_buffer_bytes")
}

func TestMirrorGetsNoPartOfABody(t *testing.T) {
	r := startMirror(t, "transport: {payload_max_bytes: 8}", mirroredRoute)
	const head = "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n"
	conn := gwtest.Dial(t, r.Address()).Send(head)
	gwtest.Await(t, "the copy's start", func() bool { return r.Metric("gw_buffer_bytes") > 0 })
	gwtest.Must(t, conn.Close())
	awaitCopies(r.Gateway, 1, "cut")

	gwtest.Equal(t, "status", gwtest.Dial(t, r.Address()).Send(head+"5\r\nworld\r\n0\r\n\r\n").ReadResponse().StatusCode, 200)
	awaitCopies(r.Gateway, 1, "too_large")
	r.Want(200, "GET /", "", "Connection: upgrade", "Upgrade: websocket")
	awaitCopies(r.Gateway, 1, "upgrade")
	gwtest.Equal(t, "copies", len(r.shadow.Requests()), 0)
}

func TestMirrorIsNeverRetriedAndNeverFailsTheRoute(t *testing.T) {
	r := startMirror(t, "retry: {on: [503], non_idempotent: true, backoff: 1ms}", mirroredRoute)
	r.shadow.StatusCode.Store(503)
	r.Want(200, "GET /", "")
	awaitCopies(r.Gateway, 1, "responded")
	gwtest.Equal(t, "attempts", len(r.shadow.Requests()), 1)

	gwtest.Reloadf(t, r.Gateway, mirrorConfig, r.app.Address, gwtest.RefusingAddress(t), "", mirroredRoute)
	r.Want(200, "GET /", "")
	awaitCopies(r.Gateway, 1, "failed")
	awaitCopies(r.Gateway, 1, "responded")
	gwtest.Equal(t, "errors", r.Metric("gw_request_errors_total"), 0)
	gwtest.AwaitPage(t, r.Gateway, "/readyz", 200)
}

func TestMirrorGetsOneCopyOfAKeyedCommandAndNoWaitID(t *testing.T) {
	r := startMirror(t, "", `[{pool: app, mirror: {pool: shadow}, idempotency: {}, await: {replies: done}}, {name: done, path: /done, replies: {}}]
store: {url: "redis://`+miniredis.RunT(t).Addr()+`"}`)
	r.Want(200, "POST /", "order", "Idempotency-Key: a")
	r.Want(200, "POST /", "order", "Idempotency-Key: a")
	r.Want(200, "POST /", "order")
	awaitCopies(r.Gateway, 2, "responded")
	gwtest.Must(t, r.Shutdown(t.Context()))
	gwtest.Equal(t, "copies", len(r.shadow.Requests()), 2)
	for i, copied := range r.shadow.Requests() {
		gwtest.Equal(t, "the copy's way to reply", copied.Header.Get("Gw-Wait-Id")+copied.Header.Get("Gw-Reply-To"), "")
		gwtest.Equal(t, "the command has an id", r.app.Requests()[i].Header.Get("Gw-Wait-Id") != "", true)
	}
}

func TestCommandThatFailsOverIsCopiedOnce(t *testing.T) {
	t.Parallel()
	app, shadow := gwtest.NewRecorder(t, 200), gwtest.NewRecorder(t, 200)
	g, c := gwtest.Startf(t, `
pools: {down: {endpoints: [%q], retry: {attempts: 1}}, app: {endpoints: [%q]}, shadow: {endpoints: [%q]}}
routes: [{split: [{pool: down, weight: 1000000}, {pool: app}], failover: true, mirror: {pool: shadow}}]`, gwtest.RefusingAddress(t), app.Address, shadow.Address)
	body := strings.Repeat("x", 1<<20)
	c.Want(200, "POST /", body)
	awaitCopies(g, 1, "responded")
	gwtest.Must(t, g.Shutdown(t.Context()))
	gwtest.Equal(t, "copies", len(shadow.Requests()), 1)
	gwtest.Equal(t, "the copy is whole", shadow.Requests()[0].Text == body, true)
}

func TestCopyReachesNothingThatAGuardProtects(t *testing.T) {
	r := startMirror(t, "", fmt.Sprintf(`
  - {path: /v1, strip_prefix: true, pool: app, mirror: {pool: shadow}}
  - {path: /v2, strip_prefix: true, pool: app, mirror: {pool: shadow}, bearer: {file: %[1]q}}
  - {path: /admin, pool: shadow, bearer: {file: %[1]q}}
  - {path: /hidden, respond: {status: 403}}
  - {path: /, pool: shadow}`, gwtest.File(t, "tokens", "a-token-of-some-length\n")))
	r.Want(200, "GET /v1/admin", "")
	r.Want(200, "GET /v1/hidden", "")
	awaitCopies(r.Gateway, 2, "guarded")
	r.Want(200, "GET /v1/open", "")
	r.Want(200, "GET /v2/admin", "", "Authorization: Bearer a-token-of-some-length")
	awaitCopies(r.Gateway, 2, "responded")
	gwtest.Equal(t, "copies", len(r.shadow.Requests()), 2)
}

func TestCopyWithItsOwnHostMeetsTheGuardsOfThatHost(t *testing.T) {
	r := startMirror(t, "", `
  - {pool: app, mirror: {pool: shadow, host: inner.test}}
  - {host: inner.test, path: /admin, pool: shadow, allow: [10.0.0.0/8]}`)
	r.Want(200, "GET /admin", "")
	r.Want(200, "GET /open", "")
	awaitCopies(r.Gateway, 1, "guarded")
	awaitCopies(r.Gateway, 1, "responded")
}

func TestMirrorGetsAnUploadOverHTTP3(t *testing.T) {
	t.Parallel()
	app, authority := gwtest.NewRecorder(t, 200), gwtest.NewAuthority(t)
	cert := authority.Issue(t, "127.0.0.1")
	keys := gwtest.Keys{Listener: fmt.Sprintf("tls: {cert: %q, key: %q, http3: true}", cert.CertFile, cert.KeyFile), Route: "mirror: {pool: app}"}
	g := gwtest.Start(t, keys.YAML(app.Address))
	body := string(gwtest.Noise(300 << 10))
	gwtest.NewHTTP3Client(t, g.Address(), &tls.Config{RootCAs: authority.Pool}).Want(200, "POST /", body)
	for _, got := range app.Await(t, 2) {
		gwtest.Equal(t, "the body is whole", got.Text == body, true)
	}
}

func TestGuardsOfAMirroredRouteProtectTheMirror(t *testing.T) {
	r := startMirror(t, "", `
  - {path: /admin, pool: app, mirror: {pool: shadow}, allow: [10.0.0.0/8]}
  - {path: /beta, strip_prefix: true, pool: shadow}`)
	r.Want(200, "GET /beta/open", "")
	r.Want(403, "GET /beta/admin", "")
}

func TestNoClientSuppliesAnIdentityToAMirror(t *testing.T) {
	r := startMirror(t, "", `
  - {path: /in, pool: shadow, forward_auth: {pool: shadow, path: /check, copy_headers: [X-User]}}
  - {path: /, pool: app, mirror: {pool: shadow}}`)
	r.Want(200, "GET /", "", "X-User: root")
	gwtest.Equal(t, "the copy's user", r.shadow.Await(t, 1)[0].Header.Get("X-User"), "")
}

func TestUploadThatOutlastsItsMirrorEndsWell(t *testing.T) {
	r := startMirror(t, "", mirroredRoute)
	conn := gwtest.Dial(t, r.Address()).Send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n")
	gwtest.Await(t, "the copy's start", func() bool { return r.Metric("gw_buffer_bytes") > 0 })
	gwtest.Reloadf(t, r.Gateway, gwtest.PoolConfig, r.app.Address, "")
	gwtest.Equal(t, "status", conn.Send("0\r\n\r\n").ReadResponse().StatusCode, 200)
	r.AwaitMetric(0, "gw_buffer_bytes")
}
