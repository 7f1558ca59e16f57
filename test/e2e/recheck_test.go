package e2e_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func bearerKeys(t *testing.T, tokens ...string) string {
	return fmt.Sprintf("bearer: {file: %q}", gwtest.File(t, "tokens", strings.Join(tokens, "\n")))
}

func echoUpgrades(t *testing.T) string {
	return gwtest.RawUpstream(t, func(w *gwtest.RawConn) {
		w.ReadHead()
		_, _ = io.Copy(w.Send(gwtest.CRLF("HTTP/1.1 101 Go|Connection: upgrade|Upgrade: echo||")).Conn, w.In)
	})
}

func TestReloadEndsTheUpgradesThatItRefuses(t *testing.T) {
	const proxy = "trusted_proxies: [127.0.0.1]"
	token, other := bearerKeys(t, "mine"), bearerKeys(t, "other")
	type row struct {
		before, listener, after string
		ends                    bool
	}
	gwtest.Cases(t, map[string]row{
		"token kept":              {token, proxy, "path: /chat, pool: app, " + bearerKeys(t, "other", "mine"), false},
		"token revoked":           {token, proxy, "path: /chat, pool: app, " + other, true},
		"token first needed":      {"", proxy, "path: /chat, pool: app, " + other, true},
		"address denied":          {"", proxy, "pool: app, deny: [192.0.2.1]", true},
		"other address denied":    {"", proxy, "pool: app, deny: [192.0.2.2]", false},
		"address still allowed":   {"", proxy, "pool: app, allow: [192.0.2.1]", false},
		"proxy no longer trusted": {"", "", "pool: app, allow: [192.0.2.1]", true},
		"rate limit":              {"", proxy, "pool: app, rate_limit: {requests: 1, per: 1h}", false},
		"matched as it came":      {token, proxy, "host: app.test, path: /chat/1, headers: {X-Team: a}, pool: app, " + token, false},
		"matched by its Upgrade":  {token, proxy, "headers: {Upgrade: echo}, pool: app, " + token, false},
		"guarded route removed":   {token, proxy, "path: /other, pool: app", true},
		"open route removed":      {"", proxy, "path: /other, pool: app", false},
		"fixed refusal":           {"", proxy, "respond: {status: 403}", true},
		"PROXY header needed":     {"", proxy + ", proxy_protocol: true", "pool: app", true},
	}, func(t *testing.T, tc row) {
		up := echoUpgrades(t)
		before := gwtest.Keys{Listener: proxy, Route: "path: /chat, strip_prefix: true, rewrite_host: inner, request_headers: {remove: [X-Team]}, " + tc.before}.YAML(up)
		g := gwtest.Start(t, before)
		c := gwtest.Dial(t, g.Address())
		a := c.Ask("GET /chat/1", "Connection: Upgrade", "Upgrade: echo", "Authorization: Bearer mine", "X-Team: a", "X-Forwarded-For: 192.0.2.1")
		gwtest.Equal(t, "status", a.StatusCode, 101)
		gwtest.Reload(t, g, before)
		gwtest.Equal(t, "echo after the same config", c.Send("ping").ReadN(4), "ping")

		after, _, _ := strings.Cut(gwtest.Keys{Listener: tc.listener}.YAML(up), "routes:")
		after += "routes: [{name: app, " + tc.after + "}]"
		if gwtest.Reload(t, g, after); tc.ends {
			c.WantClose()
			return
		}
		for range 20 { // the check runs beside the upgrade, so give a wrong one the chance to act
			gwtest.Reload(t, g, after)
			gwtest.Equal(t, "echo", c.Send("ping").ReadN(4), "ping")
		}
	})
}

func TestReloadEndsTheResponsesThatItRefuses(t *testing.T) {
	for _, in := range []string{"h1", "h2c"} {
		for _, out := range []string{"h1", "h2c"} {
			t.Run(in+" to "+out, func(t *testing.T) {
				t.Parallel()
				reloaded := make(chan struct{})
				r := gwtest.Protocols{In: in, Out: out}.Start(t, gwtest.Keys{Route: bearerKeys(t, "old", "kept")}, func(w http.ResponseWriter, req *http.Request) {
					if req.URL.Path == "/sized" {
						w.Header().Set("Content-Length", "4")
					}
					_ = http.NewResponseController(w).Flush()
					if req.URL.Path != "/quiet" {
						<-reloaded
						_, _ = io.WriteString(w, "news")
						return
					}
					<-req.Context().Done()
				})
				open := func(path, token string) gwtest.Response {
					return r.Open(gwtest.NewRequest(t, "GET", r.URL+path, nil, "Authorization: Bearer "+token))
				}
				quiet, busy, sized, kept := open("/quiet", "old"), open("/", "old"), open("/sized", "old"), open("/", "kept")
				gwtest.Reload(t, r.Gateway, gwtest.Keys{Route: bearerKeys(t, "kept")}.YAML(r.UpstreamURL))
				close(reloaded)
				for name, a := range map[string]gwtest.Response{"quiet": quiet, "busy": busy} {
					if a = a.ReadAll(); a.Text != "" || a.Err == nil {
						t.Errorf("the revoked %s stream got %q and %v", name, a.Text, a.Err)
					}
				}
				r.AwaitMetric(2, "gw_request_outcomes_total", `outcome="cut"`)
				gwtest.Equal(t, "a body of stated length", sized.ReadAll().Text, "news")
				gwtest.Equal(t, "the other token's stream", kept.ReadAll().Text, "news")
			})
		}
	}
}

func TestRevokedGRPCCallGetsItsStatus(t *testing.T) {
	gwtest.Cases(t, map[string]bool{"before the head": false, "after the head": true}, func(t *testing.T, responds bool) {
		began := make(chan struct{})
		r := gwtest.Protocols{In: "h2c", Out: "h2c"}.Start(t, gwtest.Keys{Route: bearerKeys(t, "old")}, func(w http.ResponseWriter, req *http.Request) {
			if w.Header().Set("Content-Type", "application/grpc"); responds {
				_ = http.NewResponseController(w).Flush()
			}
			close(began)
			<-req.Context().Done()
		})
		next := gwtest.Keys{Route: bearerKeys(t, "new")}.YAML(strings.Replace(r.UpstreamURL, "http", "h2c", 1))
		go func() { <-began; _ = r.ReloadYAML(next) }()
		body, _ := gwtest.Pipe(t)
		a := r.Ask("POST", "/shop.Cart/Watch", body, "Content-Type: application/grpc", "Authorization: Bearer old")
		gwtest.Equal(t, "status", a.Header.Get("Grpc-Status")+a.Trailer.Get("Grpc-Status"), "16")
	})
}

func TestRevokedUploadPassesNoMore(t *testing.T) {
	t.Parallel()
	got := make(chan string, 2)
	up := gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		in := bufio.NewReader(r.Body)
		for range 2 {
			line, _ := in.ReadString('\n')
			got <- line
		}
	})
	g := gwtest.Start(t, gwtest.Keys{}.YAML(up))
	c := gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: a|Transfer-Encoding: chunked||2|a\n|"))
	gwtest.Equal(t, "first line", gwtest.Receive(t, "line", got), "a\n")
	gwtest.Reload(t, g, gwtest.Keys{Route: "deny: [127.0.0.1]"}.YAML(up))
	gwtest.Equal(t, "status", c.Send(gwtest.CRLF("2|b\n|0||")).ReadResponse().StatusCode, 403)
	gwtest.Equal(t, "second line", gwtest.Receive(t, "line", got), "")
}
