package e2e_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// loginEndpoint logs in a connection, not a request, as IIS does: "hello"
// earns a challenge, and any other token then names the connection's user.
type loginEndpoint struct {
	*httptest.Server
	open atomic.Int64
}

type loginUserKey struct{}

func newLoginEndpoint(t *testing.T) *loginEndpoint {
	e := &loginEndpoint{}
	e.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user := r.Context().Value(loginUserKey{}).(*atomic.Pointer[string])
		scheme, token, found := strings.Cut(r.Header.Get("Authorization")+r.Header.Get("Proxy-Authorization"), " ")
		if found && (token == "hello" || user.Load() != nil || scheme == "Negotiate") {
			user.Store(&token)
		}
		if r.URL.Path == "/close" {
			w.Header().Set("Connection", "close")
		}
		if token == "hello" || r.URL.Query().Has("token") {
			w.Header().Set("WWW-Authenticate", "Basic realm=a, "+scheme+" next")
		} else {
			w.Header().Set("WWW-Authenticate", "Negotiate, NTLM")
		}
		if name := user.Load(); name == nil || *name == "hello" || r.URL.Path == "/denied" {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			_, _ = io.WriteString(w, *name)
		}
	}))
	e.Config.Protocols = gwtest.HTTPProtocols("h1")
	e.Config.Protocols.SetUnencryptedHTTP2(true)
	e.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		return context.WithValue(ctx, loginUserKey{}, new(atomic.Pointer[string]))
	}
	e.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		e.open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
	}
	e.Start()
	t.Cleanup(e.Close)
	return e
}

func (e *loginEndpoint) awaitClosed(t *testing.T) {
	t.Helper()
	if !gwtest.Eventually(func() bool { return e.open.Load() == 0 }) {
		t.Fatalf("the endpoint has %d connections, want none", e.open.Load())
	}
}

func logIn(t *testing.T, g *gwtest.Gateway, header, user string) *gwtest.RawConn {
	t.Helper()
	c := gwtest.Dial(t, g.Address())
	gwtest.Equal(t, "the challenge", c.Ask("GET /", header+" hello").StatusCode, 401)
	gwtest.Equal(t, "the login", c.Ask("GET /", header+" "+user).Text, user)
	return c
}

func TestLoginStaysWithItsClient(t *testing.T) {
	gwtest.Cases(t, map[string]string{
		"NTLM": "Authorization: NTLM", "Negotiate": "Authorization: Negotiate", "lower case": "authorization: ntlm", "to a proxy": "Proxy-Authorization: NTLM",
	}, func(t *testing.T, header string) {
		a, b := newLoginEndpoint(t), newLoginEndpoint(t)
		g := gwtest.Start(t, fmt.Sprintf("pools: {app: {endpoints: [%q, %q], balance: round_robin}}\nroutes: [{pool: app}]", a.URL, b.URL))
		ann, bob := logIn(t, g, header, "ann"), logIn(t, g, header, "bob")
		for range 4 {
			gwtest.Equal(t, "a stranger", gwtest.Dial(t, g.Address()).Ask("GET /").StatusCode, 401)
			gwtest.Equal(t, "the first user", ann.Ask("GET /").Text, "ann")
			gwtest.Equal(t, "the second user", bob.Ask("GET /").Text, "bob")
		}
	})
}

func TestLoginAndItsClientCloseTogether(t *testing.T) {
	t.Parallel()
	e := newLoginEndpoint(t)
	g := gwtest.Start(t, gwtest.Keys{}.YAML(e.URL))

	_ = logIn(t, g, "Authorization: NTLM", "ann").Close()
	e.awaitClosed(t)

	c := logIn(t, g, "Authorization: NTLM", "ann")
	if got := c.Ask("GET /close"); !got.Close {
		t.Errorf("the close is not announced in %v", got.Header)
	}
	c.WantClose()

	c = logIn(t, g, "Authorization: NTLM", "ann")
	e.CloseClientConnections()
	c.WantClose()

	c = logIn(t, g, "Authorization: NTLM", "ann")
	if err := g.ReloadYAML(gwtest.Keys{}.YAML(newLoginEndpoint(t).URL)); err != nil {
		t.Fatal(err)
	}
	c.WantClose()
	e.awaitClosed(t)
}

func TestLoginsTakeHalfOfThePoolAtMost(t *testing.T) {
	t.Parallel()
	g := gwtest.Start(t, gwtest.Keys{Pool: "transport: {pool_size: 4}"}.YAML(newLoginEndpoint(t).URL))
	first := logIn(t, g, "Authorization: NTLM", "ann")
	logIn(t, g, "Authorization: NTLM", "bob")
	third := func() int { return gwtest.Dial(t, g.Address()).Ask("GET /", "Authorization: NTLM hello").StatusCode }
	gwtest.Equal(t, "a third login", third(), 503)
	gwtest.Equal(t, "a stranger", gwtest.Dial(t, g.Address()).Ask("GET /").StatusCode, 401)
	_ = first.Close()
	if !gwtest.Eventually(func() bool { return third() == 401 }) {
		t.Error("a login that ended kept its place")
	}
}

func TestLoginThroughATrustedProxyServesOneRequest(t *testing.T) {
	t.Parallel()
	e := newLoginEndpoint(t)
	g := gwtest.Start(t, gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]"}.YAML(e.URL))
	c := logIn(t, g, "Authorization: NTLM", "ann")
	e.awaitClosed(t)
	gwtest.Equal(t, "the proxy's next user", c.Ask("GET /").StatusCode, 401)
	gwtest.Equal(t, "a user who may not", c.Ask("GET /denied", "Authorization: Negotiate bob").StatusCode, 401)
	gwtest.Equal(t, "the user after that 401", c.Ask("GET /").StatusCode, 401)
}

func TestDeniedLoginDoesNotServeTheProxysNextUser(t *testing.T) {
	t.Parallel()
	e := newLoginEndpoint(t)
	g := gwtest.Start(t, gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]"}.YAML(e.URL))
	c := gwtest.Dial(t, g.Address())
	c.Ask("GET /denied", "Authorization: Negotiate bob")
	e.awaitClosed(t)

	// Kerberos may send its last token with the refusal. The endpoint ignores these credentials.
	for _, credentials := range []string{"Negotiate", "Kerberos"} {
		c.Ask("GET /denied?token", "Authorization: Negotiate bob")
		gwtest.Equal(t, credentials, c.Ask("GET /", "Authorization: "+credentials).StatusCode, 401)
	}
}

func TestLoginEndsWhenItsClientBecomesATrustedProxy(t *testing.T) {
	t.Parallel()
	e := newLoginEndpoint(t)
	g := gwtest.Start(t, gwtest.Keys{}.YAML(e.URL))
	c := logIn(t, g, "Authorization: NTLM", "ann")
	gwtest.Reload(t, g, gwtest.Keys{Listener: "trusted_proxies: [127.0.0.1]"}.YAML(e.URL))
	gwtest.Equal(t, "the proxy's next user", c.Ask("GET /").StatusCode, 401)
}

func TestLoginOverHTTP2(t *testing.T) {
	gwtest.Cases(t, map[string]gwtest.Protocols{"client": {In: "h2c", Out: "http"}, "endpoint": {In: "h1", Out: "h2c"}, "both": {In: "h2c", Out: "h2c"}}, func(t *testing.T, p gwtest.Protocols) {
		e := newLoginEndpoint(t)
		g := gwtest.Start(t, gwtest.Keys{}.YAML(strings.Replace(e.URL, "http", p.Out, 1)))
		r := &gwtest.Chain{Gateway: g, T: t, Client: gwtest.HTTPClient(t, p.In, nil), URL: "http://" + g.Address()}
		gwtest.Equal(t, "Negotiate", r.Ask("GET", "/", nil, "Authorization: Negotiate ann").Text, "ann")
		e.awaitClosed(t)
		gwtest.Equal(t, "the next request", r.Ask("GET", "/", nil).StatusCode, 401)
		for _, credentials := range []string{"NTLM hello", "Negotiate TlRMTVNTUAAB"} {
			if p.In == "h2c" {
				f := dialFrames(t, g)
				f.head(1, postFields+"|authorization: "+credentials, true)
				gwtest.HasHeaders(t, f.next(), ":status: reset|Code: HTTP_1_1_REQUIRED")
				continue
			}
			got := r.Ask("GET", "/", nil, "Authorization: "+credentials)
			gwtest.Equal(t, credentials, fmt.Sprint(got.StatusCode, strings.Contains(got.Text, "NTLM")), "505 true")
		}
	})
}
