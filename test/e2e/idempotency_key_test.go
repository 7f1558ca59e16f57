package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestRepeatWithAnotherCertificate(t *testing.T) {
	type row struct {
		trusted string
		headers []string
		status  int
		runs    int64
	}
	ca := gwtest.NewAuthority(t)
	server := ca.Issue(t, "127.0.0.1")
	ann := []string{orderKey, "Authorization: Bearer ann"}
	gwtest.Cases(t, map[string]row{
		"another client":                  {"10.0.0.1", ann, 200, 2},
		"another proxy of one user":       {"127.0.0.1", ann, 200, 1},
		"another proxy, and no user told": {"127.0.0.1", []string{orderKey}, 422, 1},
	}, func(t *testing.T, tc row) {
		listener := fmt.Sprintf("trusted_proxies: [%s], tls: {cert: %q, key: %q, client_ca: %q}", tc.trusted, server.CertFile, server.KeyFile, ca.CertFile)
		r := startReplicas(t, gwtest.Keys{Listener: listener, Route: keyedRoute.Route}, nil)
		ask := func(name string) int {
			secure := &tls.Config{InsecureSkipVerify: true, Certificates: []tls.Certificate{ca.Issue(t, name).Certificate}}
			resp, err := gwtest.HTTPClient(t, "h1", secure).Do(gwtest.NewRequest(t, http.MethodPost, "https://"+r.gateways[0].Address(), nil, tc.headers...))
			gwtest.Must(t, err)
			defer resp.Body.Close()
			return resp.StatusCode
		}
		gwtest.Equal(t, "the first status", ask("one.test"), 200)
		gwtest.Equal(t, "the repeat's status", ask("two.test"), tc.status)
		gwtest.Equal(t, "runs", r.runs.Load(), tc.runs)
	})
}

func TestClientsThatOnlyAFilterTellsApartShareNoResponse(t *testing.T) {
	t.Parallel()
	sso := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Tenant", r.Header.Get("X-Session")) })
	r := startReplicas(t, keyedRoute, nil)
	gwtest.Reloadf(t, r.gateways[0], `
store: {url: 'redis://%s'}
pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}
routes: [{name: app, pool: app, idempotency: {}, forward_auth: {pool: sso, path: /, copy_headers: [X-Tenant]}}]`, r.store.Addr(), gwtest.Upstream(t, gwtest.Echo), sso)
	r.a.Want(200, "POST /", "order", orderKey, "X-Session: one")
	r.a.Want(422, "POST /", "order", orderKey, "X-Session: two")
	gwtest.HasHeaders(t, r.a.Want(200, "POST /", "order", orderKey, "X-Session: one").Header, "Idempotent-Replayed: true")
}

func TestSignedInUserRepeatsWithRenewedTokens(t *testing.T) {
	t.Parallel()
	sso := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-User", "ann") })
	r := startReplicas(t, keyedRoute, nil)
	gwtest.Reloadf(t, r.gateways[0], `
store: {url: 'redis://%s'}
pools: {app: {endpoints: [%q]}, sso: {endpoints: [%q]}}
routes: [{name: app, pool: app, idempotency: {}, forward_auth: {pool: sso, path: /, identity_headers: [X-User]}}]`, r.store.Addr(), gwtest.Upstream(t, gwtest.Echo), sso)
	r.a.Want(200, "POST /", "order", orderKey, "Authorization: Bearer 1", "Cookie: s=1")
	again := r.a.Want(200, "POST /", "order", orderKey, "Authorization: Bearer 2", "Cookie: s=2")
	gwtest.HasHeaders(t, again.Header, "Idempotent-Replayed: true")
	r.a.Want(422, "POST /", "order", orderKey, "X-Tenant: other")
}
