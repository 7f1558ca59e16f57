package e2e_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const signInRedirect = `
pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}
routes:
  - path: /admin
    forward_auth:
      pool: sso
      host: "{host}"
      headers: {X-Original-URL: "{scheme}://{host}{path_and_query}", X-Forwarded-Host: app.test, X-Team: ""}
      sign_in: "/oauth2/start?rd={path_and_query}&from={host}"
    pool: app
  - {path: /old, replace_prefix: /admin, pool: app}`

// tellingService responds with the status that the client asks for, and with what it was told.
func tellingService(t *testing.T) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "state=1")
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(map[string]int{"": 401, "stranger": 403, "ann": 200}[r.Header.Get("X-Name")])
		fmt.Fprint(w, r.Host, r.Header["X-Original-Url"], r.Header["X-Forwarded-Host"], r.Header["X-Team"], r.Header["X_team"])
	})
}

func TestSignInServiceGetsTheConfigsHeaders(t *testing.T) {
	_, c := gwtest.Startf(t, signInRedirect, namedUpstream(t, "app"), tellingService(t))
	for target, asked := range map[string]string{"/admin": "/admin", "/admin/a%20b?c=d&e": "/admin/a%20b?c=d&e", "/old/x?y": "/admin/x?y"} {
		got := c.Want(403, "GET "+target, "", "X-Name: stranger", "X-Original-URL: /public", "X-Team: root", "X_Team: root")
		gwtest.Equal(t, target, got.Text, "127.0.0.1[http://127.0.0.1"+asked+"] [app.test] [] []")
	}
	gwtest.Equal(t, "an admitted request", c.Want(200, "GET /admin", "", "X-Name: ann").Text, "app")
}

func TestSignInTurns401IntoARedirect(t *testing.T) {
	g, _ := gwtest.Startf(t, signInRedirect, namedUpstream(t, "app"), tellingService(t))
	client := gwtest.HTTPClient(t, "h1", nil)
	for target, back := range map[string]string{"/admin/a%20b?c=d&from=e": "%2Fadmin%2Fa%2520b%3Fc%3Dd%26from%3De", "/old": "%2Fold"} {
		resp, err := client.Do(gwtest.NewRequest(t, "GET", "http://"+g.Address()+target, nil))
		gwtest.Must(t, err)
		gwtest.Must(t, resp.Body.Close())
		got := []string{resp.Status, resp.Header.Get("Location"), resp.Header.Get("Set-Cookie"), resp.Header.Get("WWW-Authenticate")}
		gwtest.Equal(t, target, got, []string{"302 Found", "/oauth2/start?rd=" + back + "&from=127.0.0.1", "state=1", ""})
	}
}

func TestFaultsOfTheKeysForSignInAndLimits(t *testing.T) {
	g, _ := gwtest.Startf(t, "routes: [{respond: {}}]")
	for keys, want := range map[string]string{
		`forward_auth: {pool: app, sign_in: "{path}/in"}`:                   "sign_in: must start with",
		`forward_auth: {pool: app, sign_in: "https://{header.X-To}/"}`:      "sign_in: only {host}",
		`forward_auth: {pool: app, sign_in: "https://a/b{path_and_query}"}`: "write {path}?{query}",
		`forward_auth: {pool: app, host: "{header.X-To}"}`:                  "host: must be",
		`forward_auth: {pool: app, headers: {Host: a}}`:                     "use forward_auth.host",
		`forward_auth: {pool: app, headers: {X-A: "{id}"}}`:                 "X-A: {id} is not",
		`rate_limit: {requests: 1, also: {per: 1m}}`:                        "also.requests: is required",
	} {
		err := g.ReloadYAML("pools: {app: {endpoints: [127.0.0.1:1]}}\nroutes: [{pool: app, " + keys + "}]")
		gwtest.Contains(t, fmt.Sprint(err), want)
	}
}
