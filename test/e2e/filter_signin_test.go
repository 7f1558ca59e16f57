package e2e_test

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/gw/gw/filter"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// The password of both is "pä:ss".
const (
	annLine = "ann:$2y$05$q4uNZlDqvoGZZ5Gl6Pw1Q.hthH4KH2bzH8bDxusAAvDx7XdoTuwsq\n"
	bobLine = "bob:$apr1$r3zryzUi$o789QbyUu.oEedEJSlxA7/\n"
)

func basicKeys(t *testing.T, lines string) string {
	return fmt.Sprintf("basic: {file: %q}", gwtest.File(t, "users", lines))
}

func basicHeader(pair string) string {
	return "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte(pair))
}

// tokenIssuer signs with a key that its id decides.
type tokenIssuer string

func (i tokenIssuer) key() jose.JSONWebKey {
	seed := sha256.Sum256([]byte(i))
	return jose.JSONWebKey{Key: ed25519.NewKeyFromSeed(seed[:]), KeyID: string(i)}
}

func (i tokenIssuer) keySet() string {
	key := i.key()
	text, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	return string(text)
}

func (i tokenIssuer) routeKeys(t *testing.T) string {
	return fmt.Sprintf("jwt: {jwks_file: %q, issuer: id, audience: shop, claims: {X-User: sub, X-Team: team}}", gwtest.File(t, "keys", i.keySet()))
}

func (i tokenIssuer) header(t *testing.T, subject string, life time.Duration) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: i.key()}, nil)
	gwtest.Must(t, err)
	signed, err := signer.Sign(fmt.Appendf(nil, `{"iss":"id","aud":"shop","sub":%q,"exp":%d}`, subject, time.Now().Add(life).Unix()))
	gwtest.Must(t, err)
	token, err := signed.CompactSerialize()
	gwtest.Must(t, err)
	return "Authorization: Bearer " + token
}

func githubKeys(t *testing.T, secrets string) string {
	return fmt.Sprintf("hmac: {scheme: github, secret_file: %q}", gwtest.File(t, "secrets", secrets))
}

func githubHeader(secret, body string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("X-Hub-Signature-256: sha256=%x", mac.Sum(nil))
}

// identityFilter shows the endpoint who gw takes the client for.
type identityFilter struct{}

func (identityFilter) Traits() filter.Traits { return filter.Traits{} }

func (identityFilter) Request(r *filter.Request) filter.Verdict {
	r.Forward.Set("X-Identity", r.Identity)
	return filter.Admit()
}

// startSignIn has the guard on /private, and an open route to the same pool.
func startSignIn(t *testing.T, guard string, service http.HandlerFunc) *gwtest.Client {
	g := gwtest.StartWith(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q], transport: {call: 2s}}}
routes:
  - {name: private, path: /private, pool: app, filters: [identity], %s}
  - {name: open, pool: app}`, gwtest.Upstream(t, gwtest.Echo), gwtest.Upstream(t, service), guard),
		gateway.Options{Filters: map[string]filter.Filter{"identity": identityFilter{}}})
	return gwtest.NewClient(t, "http://"+g.Address())
}

func TestBasicAdmitsItsUsers(t *testing.T) {
	t.Parallel()
	c := startSignIn(t, basicKeys(t, annLine+bobLine), gwtest.Echo)
	for range 2 { // the second time from the cache
		for _, name := range []string{"ann", "bob"} {
			got := c.Want(200, "GET /private", "", basicHeader(name+":pä:ss"))
			gwtest.HasHeaders(t, got.Header, "Got-Authorization|Got-X-Identity: basic 3:"+name+";")
		}
		for _, pair := range []string{"ann:wrong", "ann:", "ann", "", "Ann:pä:ss", "eve:pä:ss", "ann:" + strings.Repeat("x", 510)} {
			got := c.Want(401, "GET /private", "", basicHeader(pair))
			gwtest.Contains(t, got.Header.Get("WWW-Authenticate"), "Basic realm=")
		}
	}
	c.Want(401, "GET /private", "")
	c.Want(401, "GET /private", "", "Authorization: Basic ???=")
	c.Want(401, "GET /private", "", basicHeader("ann:pä:ss"), basicHeader("root:x"))
}

func TestJWTNamesTheUserAndLimitsByClaim(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	c := startSignIn(t, issuer.routeKeys(t)+", rate_limit: {requests: 2, per: 1h, claim: sub}", gwtest.Echo)
	ann := issuer.header(t, "ann", time.Hour)
	got := c.Want(200, "GET /private", "", ann, "X-User: root", "X_User: root", "X-Team: admins")
	gwtest.HasHeaders(t, got.Header, "Got-X-User: ann|Got-X_user|Got-X-Team|Got-X-Identity: jwt 2:id 3:ann;|Got-"+ann)
	gwtest.HasHeaders(t, c.Want(200, "GET /", "", "X-User: root").Header, "Got-X-User")

	c.Want(200, "GET /private", "", issuer.header(t, "ann", 2*time.Hour))
	c.Want(429, "GET /private", "", issuer.header(t, "ann", 3*time.Hour))
	c.Want(200, "GET /private", "", issuer.header(t, "bob", time.Hour))
	for _, want := range []int{401, 401, 429} {
		c.Want(want, "GET /private", "", tokenIssuer("other").header(t, "eve", time.Hour))
	}
}

func TestForwardAuthAsksFirst(t *testing.T) {
	t.Parallel()
	asked := make(chan *http.Request, 16)
	c := startSignIn(t, "forward_auth: {pool: sso, path: '/auth?x=1', copy_headers: [X-User, X-Groups]}", func(w http.ResponseWriter, r *http.Request) {
		asked <- r
		switch r.Header.Get("Cookie") {
		case "s=ann":
			w.Header()["X-Groups"] = []string{"a", "b"}
			w.Header().Set("X-User", "ann")
			w.Header().Set("X-Other", "1")
			w.Header().Set("Set-Cookie", "s=renewed")
		case "s=nameless":
		case "s=large":
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, strings.Repeat("x", 1<<20+1))
		case "s=cut":
			w.Header().Set("Content-Length", "5")
		default:
			w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
			w.WriteHeader(http.StatusForbidden)
			_, _ = io.WriteString(w, "sign in")
		}
	})
	got := c.Want(200, "POST /private/a%2Cb?c", "data", "Cookie: s=ann", "X-User: root", "X_Forwarded_Uri: /", "X-Original-URL: /", "If-None-Match: *")
	gwtest.Equal(t, "body and groups", fmt.Sprint(got.Text, got.Header["Got-X-Groups"]), "data[a b]")
	gwtest.HasHeaders(t, got.Header, "Got-X-User: ann|Got-X-Other|Set-Cookie: s=renewed|Got-X-Identity: forward_auth 3:sso 6:X-User 3:ann;")
	question := gwtest.Receive(t, "the question", asked)
	gwtest.Equal(t, "question", fmt.Sprint(question.Method, question.RequestURI, question.ContentLength), "GET/auth?x=10")
	gwtest.HasHeaders(t, question.Header, "X-Forwarded-Method: POST|X-Forwarded-Proto: http|X-Forwarded-Uri: /private/a%2Cb?c|X-Forwarded-For: 127.0.0.1|"+
		"X-User|X_forwarded_uri|X-Original-Url|If-None-Match|X-Forwarded-Host: "+strings.TrimPrefix(c.URL, "http://"))

	got = c.Want(200, "GET /private", "", "Cookie: s=nameless", "X-User: root")
	gwtest.HasHeaders(t, got.Header, "Got-X-User|Set-Cookie")
	gwtest.Equal(t, "identity", got.Header.Get("Got-X-Identity"), "")
	gwtest.HasHeaders(t, c.Want(200, "GET /", "", "X-Groups: admins").Header, "Got-X-Groups")
	got = c.Want(403, "GET /private", "")
	gwtest.Equal(t, "refusal", fmt.Sprint(got.Text, got.Header["Set-Cookie"]), "sign in[a=1 b=2]")
	c.Want(502, "GET /private", "", "Cookie: s=large")
	c.Want(503, "GET /private", "", "Cookie: s=cut")
}

func TestForwardAuthFailsClosed(t *testing.T) {
	t.Parallel()
	app := gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}
routes: [{pool: app, forward_auth: {pool: sso}}]`, app.Address, gwtest.RefusingAddress(t))
	c.Want(503, "GET /", "")
	gwtest.Equal(t, "requests at the endpoint", len(app.Requests()), 0)
}

func TestHMACOnACommandRoute(t *testing.T) {
	body := strings.Repeat("x", 200_000)
	gwtest.EachProtocols(t, func(t *testing.T, p gwtest.Protocols) {
		chain := p.Start(t, gwtest.Keys{Route: githubKeys(t, "old\nnew")}, gwtest.Echo)
		for secret, want := range map[string]int{"old": 200, "new": 200, "other": 401} {
			unsized := struct{ io.Reader }{strings.NewReader(body)}
			got := chain.Ask("POST", "/", unsized, githubHeader(secret, body))
			gwtest.Equal(t, secret, got.StatusCode, want)
			if (got.Text == body) != (want == 200) {
				t.Errorf("%s: the body is %.100q", secret, got.Text)
			}
		}
	})
}

func TestReloadAsksSignInFiltersAgain(t *testing.T) {
	const issuer tokenIssuer = "one"
	const sso = "forward_auth: {pool: sso}"
	ann, token, signed := basicHeader("ann:pä:ss"), issuer.header(t, "ann", time.Hour), githubHeader("a", "")
	type row struct {
		header, before, after string
		service               int64 // its status at the reload
		ends                  bool
	}
	gwtest.Cases(t, map[string]row{
		"user kept":                  {ann, basicKeys(t, annLine), basicKeys(t, bobLine+annLine), 0, false},
		"user removed":               {ann, basicKeys(t, annLine), basicKeys(t, bobLine), 0, true},
		"password changed":           {ann, basicKeys(t, annLine), basicKeys(t, "ann:{SHA}AAAAAAAAAAAAAAAAAAAAAAAAAAA="), 0, true},
		"key kept":                   {token, issuer.routeKeys(t), issuer.routeKeys(t), 0, false},
		"key withdrawn":              {token, issuer.routeKeys(t), tokenIssuer("two").routeKeys(t), 0, true},
		"audience changed":           {token, issuer.routeKeys(t), strings.Replace(issuer.routeKeys(t), "shop", "bank", 1), 0, true},
		"token was never valid":      {issuer.header(t, "ann", -time.Hour), "", issuer.routeKeys(t), 0, true},
		"session kept":               {ann, sso, sso, 200, false},
		"session ended":              {ann, sso, sso, 302, true},
		"service away":               {ann, sso, sso, 503, false},
		"service away, never asked":  {ann, "", sso, 503, true},
		"secret kept":                {signed, githubKeys(t, "b\na"), githubKeys(t, "a\nc"), 0, false},
		"secret withdrawn":           {signed, githubKeys(t, "b\na"), githubKeys(t, "b"), 0, true},
		"signature was never judged": {signed, "", githubKeys(t, "a"), 0, true},
	}, func(t *testing.T, tc row) {
		var status atomic.Int64
		status.Store(200)
		service := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) })
		const format = "pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}\nroutes: [{pool: app, filters: [last], %s}]"
		app, passed := echoUpgrades(t), make(recheckFilter, 1)
		g := gwtest.StartWith(t, fmt.Sprintf(format, app, service, tc.before), gateway.Options{Filters: map[string]filter.Filter{"last": passed}})
		c := gwtest.Dial(t, g.Address())
		gwtest.Equal(t, "status", c.Ask("GET /", "Connection: Upgrade", "Upgrade: echo", tc.header).StatusCode, 101)
		gwtest.Equal(t, "echo", c.Send("ping").ReadN(4), "ping")
		status.Store(tc.service)
		gwtest.Reloadf(t, g, format, app, service, tc.after)
		if tc.ends {
			c.WantClose()
			return
		}
		gwtest.Receive(t, "end of the check", passed)
		gwtest.Equal(t, "echo after the reload", c.Send("ping").ReadN(4), "ping")
	})
}

// recheckFilter runs after gw's own guards, and reports that a stream has passed them again.
type recheckFilter chan struct{}

func (recheckFilter) Traits() filter.Traits { return filter.Traits{Guard: true} }

func (passed recheckFilter) Request(r *filter.Request) filter.Verdict {
	if r.Again {
		passed <- struct{}{}
	}
	return filter.Admit()
}
