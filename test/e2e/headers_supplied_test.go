package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// cookieService admits everyone, as the user that the Cookie header names.
func cookieService(t *testing.T) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Email", r.Header.Get("Cookie")) })
}

func TestSuppliedHeaderIsWithheldOnEveryRouteToAHandler(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	showUser := func(ctx *fasthttp.RequestCtx) { ctx.SetBody(ctx.Request.Header.Peek("X-User")) }
	g := gwtest.StartWith(t, fmt.Sprintf("routes: [{path: /in, handler: mine, %s}, {path: /open, handler: mine}, {path: /other, handler: other}]", issuer.routeKeys(t)),
		gateway.Options{Handlers: map[string]fasthttp.RequestHandler{"mine": showUser, "other": showUser}})
	gwtest.Equal(t, "signed in", askRaw(t, g, "GET /in", "X-User: root", issuer.header(t, "ann", time.Hour)).Text, "ann")
	gwtest.Equal(t, "the open route", askRaw(t, g, "GET /open", "X-User: root").Text, "")
	gwtest.Equal(t, "another handler", askRaw(t, g, "GET /other", "X-User: root").Text, "root")
}

func TestSignInServiceGetsNoSuppliedHeaderFromAClient(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	service := gwtest.NewRecorder(t, 200)
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes:
  - {path: /both, respond: {}, forward_auth: {pool: app}, %s}
  - {path: /app, pool: app, %[2]s}
  - {path: /asks, respond: {}, forward_auth: {pool: app}}`, service.Address, issuer.routeKeys(t))
	for i, path := range []string{"/both", "/asks"} {
		c.Want(200, "GET "+path, "", "X-Team: admins", "X_Team: admins", issuer.header(t, "ann", time.Hour))
		got := service.Requests()[i].Header
		gwtest.Equal(t, path, got.Get("X-Team")+got.Get("X_Team"), "")
		gwtest.Contains(t, got.Get("Authorization"), "Bearer ")
	}
}

func TestRateLimitGoesByTheSuppliedHeader(t *testing.T) {
	t.Parallel()
	_, c := gwtest.Startf(t, `
pools: {sso: {endpoints: [%s]}}
routes: [{respond: {}, forward_auth: {pool: sso, copy_headers: [X-Email]}, rate_limit: {requests: 1, per: 1h, header: X-Email}}]`, cookieService(t))
	c.Want(200, "GET /", "", "Cookie: ann", "X-Email: bob")
	c.Want(429, "GET /", "", "Cookie: ann", "X-Email: eve")
	c.Want(200, "GET /", "", "Cookie: bob", "X-Email: bob")
}

func TestStickyGoesByTheSuppliedHeader(t *testing.T) {
	t.Parallel()
	named := func(name string) string {
		return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
	}
	_, c := gwtest.Startf(t, `
pools: {sso: {endpoints: [%s]}, a: {endpoints: [%s]}, b: {endpoints: [%s]}}
routes:
  - forward_auth: {pool: sso, copy_headers: [X-Email]}
    split: [{pool: a, weight: 1}, {pool: b, weight: 1}]
    sticky: {header: X-Email}`, cookieService(t), named("a"), named("b"))
	ofAnn, ofAll := map[string]bool{}, map[string]bool{}
	for i := range 16 {
		ofAnn[c.Want(200, "GET /", "", "Cookie: ann", fmt.Sprint("X-Email: ", i)).Text] = true
		ofAll[c.Want(200, "GET /", "", fmt.Sprint("Cookie: ", i)).Text] = true
	}
	gwtest.Equal(t, "pools of one user, and of many", []int{len(ofAnn), len(ofAll)}, []int{1, 2})
}

func TestIdempotencyScopeGoesByTheSuppliedHeader(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	r := startReplicas(t, gwtest.Keys{Route: issuer.routeKeys(t) + ", idempotency: {scope: {headers: [X-Team]}}"}, nil)
	for _, team := range []string{"a", "b"} {
		r.a.Want(200, "POST /", "x", orderKey, "X-Team: "+team, issuer.header(t, "ann", time.Hour))
	}
	gwtest.Equal(t, "runs", r.runs.Load(), 1)
}
