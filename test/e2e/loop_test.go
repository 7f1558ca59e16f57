package e2e_test

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestRequestMayComeBackForAnotherRoute(t *testing.T) {
	t.Parallel()
	const format = `
pools: {app: {endpoints: [%q]}, self: {endpoints: [%q]}}
routes:
  - {name: app, pool: app}
  - {name: outer, path: /outer, strip_prefix: true, pool: self}
  - {name: asks-itself, path: /ask, forward_auth: {pool: self, path: /ask}, pool: app}
  - {name: events, path: /events, signal: {ack: queued, max_attempts: 2}, pool: self}`
	app := gwtest.Upstream(t, gwtest.Echo)
	g, c := gwtest.Startf(t, format, app, app)
	gwtest.Reloadf(t, g, format, app, g.Address())
	gwtest.Equal(t, "Via lines", len(c.Want(200, "GET /outer/x", "").Header["Got-Via"]), 2)
	c.Want(508, "GET /outer/outer/x", "")
	c.Want(508, "GET /ask", "")
	c.Want(202, "POST /events", "{}")
	gwtest.AwaitSignalCounts(g, 0, 1, 0)
}
