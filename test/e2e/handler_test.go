package e2e_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// startHandler serves a handler under /app, to clients of one protocol.
func startHandler(t *testing.T, protocol string, handler fasthttp.RequestHandler) *gwtest.Chain {
	authority := gwtest.NewAuthority(t)
	cert := authority.Issue(t, "127.0.0.1")
	keys, scheme := "", "http://"
	if strings.HasSuffix(protocol, "-tls") {
		keys, scheme = fmt.Sprintf(", tls: {cert: %q, key: %q}", cert.CertFile, cert.KeyFile), "https://"
	}
	g := gwtest.StartWith(t, fmt.Sprintf(`
listeners: {main: {address: "127.0.0.1:0"%s}}
routes: [{name: app, path: /app, strip_prefix: true, handler: mine, cors: {origins: ["*"]}}]`, keys),
		gateway.Options{Handlers: map[string]fasthttp.RequestHandler{"mine": handler}})
	return &gwtest.Chain{Gateway: g, T: t, URL: scheme + g.Address(), Client: gwtest.HTTPClient(t, protocol, &tls.Config{RootCAs: authority.Pool})}
}

func eachClientProtocol(t *testing.T, test func(*testing.T, string)) {
	gwtest.Cases(t, map[string]string{"h1": "h1", "h1-tls": "h1-tls", "h2c": "h2c", "h2-tls": "h2-tls"}, test)
}

func TestHandlerSeesTheRequestAndResponds(t *testing.T) {
	eachClientProtocol(t, func(t *testing.T, protocol string) {
		c := startHandler(t, protocol, func(ctx *fasthttp.RequestCtx) {
			fmt.Fprint(ctx, string(ctx.Method()), " ", string(ctx.RequestURI()), " ", string(ctx.Request.Header.Cookie("a")), " ",
				len(ctx.PostBody()), ctx.RemoteIP(), ctx.IsTLS(), ctx.UserValue("left"))
			ctx.SetUserValue("left", 1)
			ctx.SetStatusCode(201)
			ctx.Response.Header.Add("Set-Cookie", "a=1")
			ctx.Response.Header.Add("Set-Cookie", "b=2")
			ctx.Response.Header.Set("Keep-Alive", "timeout=1")
		})
		want := fmt.Sprint("POST /x?y=%2F b 200000 127.0.0.1 ", strings.HasSuffix(protocol, "-tls"), " <nil>")
		for range 3 {
			got := c.Ask("POST", "/app/x?y=%2F", strings.NewReader(strings.Repeat("x", 200_000)), "Cookie: a=b")
			gwtest.Equal(t, "body", got.Text, want)
			gwtest.Equal(t, "head", fmt.Sprint(got.StatusCode, got.Header["Set-Cookie"], got.Header["Keep-Alive"], got.Header["Access-Control-Allow-Origin"]), "201 [a=1 b=2] [] [*]")
		}
		head := c.Ask("HEAD", "/app", nil)
		if head.ContentLength <= 0 || head.Text != "" {
			t.Errorf("HEAD got the length %d and the body %q", head.ContentLength, head.Text)
		}
		c.AwaitMetric(4, "gw_requests_total", `route="app"`, `code="201"`)
	})
}

func TestHandlerStreamsWithTrailers(t *testing.T) {
	eachClientProtocol(t, func(t *testing.T, protocol string) {
		proceed := make(chan struct{})
		c := startHandler(t, protocol, func(ctx *fasthttp.RequestCtx) {
			if string(ctx.Path()) == "/short" {
				ctx.SetBodyStream(strings.NewReader("abc"), 10)
				return
			}
			_ = ctx.Response.Header.SetTrailer("X-Sum")
			ctx.Response.Header.Set("X-Sum", "7")
			ctx.SetBodyStreamWriter(func(w *bufio.Writer) {
				_, _ = w.WriteString("first\n")
				_ = w.Flush()
				<-proceed
				_, _ = w.WriteString("second\n")
			})
		})
		got := c.Open(gwtest.NewRequest(t, "GET", c.URL+"/app", nil))
		first := make([]byte, len("first\n"))
		_, _ = got.Body.Read(first)
		close(proceed)
		rest := got.ReadAll()
		gwtest.Equal(t, "body, header and trailer", fmt.Sprint(string(first), rest.Text, got.Header["X-Sum"], got.Trailer["X-Sum"]), "first\nsecond\n[] [7]")
		if short := c.Ask("GET", "/app/short", nil); short.Err == nil {
			t.Errorf("a stream that ended early looks whole: %q", short.Text)
		}
	})
}

func TestHandlerThatHijacksOrTimesOutHarmsNoOtherRequest(t *testing.T) {
	eachClientProtocol(t, func(t *testing.T, protocol string) {
		release, ended := make(chan struct{}), make(chan struct{})
		slow := fasthttp.TimeoutWithCodeHandler(func(ctx *fasthttp.RequestCtx) {
			defer close(ended)
			<-release
			ctx.SetBodyString("late")
		}, time.Millisecond, "too slow", 504)
		c := startHandler(t, protocol, func(ctx *fasthttp.RequestCtx) {
			switch string(ctx.Path()) {
			case "/hijack":
				ctx.Hijack(func(net.Conn) { t.Error("the connection was handed over") })
			case "/slow":
				slow(ctx)
			default:
				_, err := ctx.Conn().Write([]byte("stray"))
				fmt.Fprint(ctx, err != nil)
			}
		})
		gwtest.Equal(t, "hijack", c.Ask("GET", "/app/hijack", nil).StatusCode, 501)
		got := c.Ask("GET", "/app/slow", nil)
		gwtest.Equal(t, "timeout", fmt.Sprint(got.StatusCode, " ", got.Text), "504 too slow")
		close(release)
		<-ended
		gwtest.Equal(t, "the next request", c.Ask("GET", "/app", nil).Text, "true")
	})
}

func TestCheckAndExplainKnowTheProgramsHandlers(t *testing.T) {
	cfg := &config.Config{Listeners: map[string]config.Listener{"main": {Address: ":8080"}}, Routes: []config.Route{{Handler: "mine"}}}
	gwtest.Contains(t, fmt.Sprint(gateway.Check(cfg)), `routes[0].handler: this program has no handler named "mine"`)
	opts := gateway.Options{Handlers: map[string]fasthttp.RequestHandler{"mine": func(*fasthttp.RequestCtx) {}}}
	gwtest.Must(t, opts.Check(cfg))
	text, err := opts.Explain(cfg, "", "GET", "/", nil)
	gwtest.Must(t, err)
	gwtest.Contains(t, text, "runs the handler mine")
}
