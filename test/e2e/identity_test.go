package e2e_test

import (
	"fmt"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestSwappedSignalRoutesKeepTheirQueues(t *testing.T) {
	t.Parallel()
	a, b := gwtest.NewRecorder(t, 503), gwtest.NewRecorder(t, 200)
	pools := fmt.Sprintf("pools: {a: {endpoints: [%s]}, b: {endpoints: [%s]}}\n", a.Address, b.Address)
	const routeA, routeB = "{name: a, headers: {X-Tenant: a}, pool: a, signal: {}}", "{name: b, headers: {X-Tenant: b}, pool: b, signal: {}}"
	g, c := gwtest.Startf(t, "%sroutes: [%s, %s]", pools, routeA, routeB)
	c.Want(202, "POST /", `{"of":"a"}`, "X-Tenant: a")
	gwtest.Reloadf(t, g, "%sroutes: [%s, %s]", pools, routeB, routeA)
	a.StatusCode.Store(200)
	g.AwaitMetric(1, "gw_signals_delivered_total", `route="a"`)
	gwtest.Equal(t, "batches at the other sink", len(b.Requests()), 0)
}

func TestSwappedUnnamedRoutesKeepTheirLimitsAndShareNoCounts(t *testing.T) {
	t.Parallel()
	const route = "{headers: {X-Tenant: %s}, rate_limit: {requests: 1, per: 1h}, respond: {}}"
	a, b := fmt.Sprintf(route, "a"), fmt.Sprintf(route, "b")
	g, c := gwtest.Startf(t, "routes: [%s, %s]", a, b)
	c.Want(200, "GET /", "", "X-Tenant: a")
	g.AwaitMetric(1, "gw_requests_total", `route="/"`)
	gwtest.Reloadf(t, g, "routes: [%s, %s]", a, b)
	gwtest.Equal(t, "requests after the same config", g.Metric("gw_requests_total", `route="/"`), 1)

	gwtest.Reloadf(t, g, "routes: [%s, %s]", b, a)
	gwtest.Equal(t, "requests that b took over", g.Metric("gw_requests_total", `route="/"`), 0)
	c.Want(429, "GET /", "", "X-Tenant: a")
	c.Want(200, "GET /", "", "X-Tenant: b")
}

func TestSwappedUnnamedStateFunRoutesShareNoPool(t *testing.T) {
	t.Parallel()
	module := gwtest.File(t, "module.yaml", fmt.Sprintf(
		"kind: io.statefun.endpoints.v2/http\nspec: {functions: ns/*, urlPathTemplate: \"http://%s/\"}\n", gwtest.NewRecorder(t, 200).Address))
	const route = "{headers: {X-Tenant: %s}, statefun: {module: %q}}"
	const call = "\xa2\x06\x0c\x0a\x0a\x0a\x02ns\x12\x01f\x1a\x01a" // to ns/f
	a, b := fmt.Sprintf(route, "a", module), fmt.Sprintf(route, "b", module)
	g, c := gwtest.Startf(t, "routes: [%s, %s]", a, b)
	c.Want(200, "POST /", call, "X-Tenant: a")
	g.AwaitMetric(1, "gw_endpoint_attempts_total", `pool="//ns/*"`)
	gwtest.Reloadf(t, g, "routes: [%s, %s]", b, a)
	gwtest.Equal(t, "calls that b took over", g.Metric("gw_endpoint_attempts_total", `pool="//ns/*"`), 0)
	c.Want(200, "POST /", call, "X-Tenant: b")
}
