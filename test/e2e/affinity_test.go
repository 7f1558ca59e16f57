package e2e_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// namedUpstream answers every request with its name.
func namedUpstream(t *testing.T, name string) string {
	return gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) })
}

func TestAffinityHoldsOnEveryReplicaAndThroughADrain(t *testing.T) {
	const config = `
pools: {app: {affinity: {cookie: at}, balance: round_robin, endpoints: [{address: "%s", drain: %v}, "%s"]}}
routes: [{name: app, pool: app}]`
	a, b := namedUpstream(t, "a"), namedUpstream(t, "b")
	_, first := gwtest.Startf(t, config, a, false, b)
	r := first.Want(200, "GET /", "")
	if r.Text != "a" {
		r = first.Want(200, "GET /", "")
	}
	cookie, attributes, _ := strings.Cut(r.Header.Get("Set-Cookie"), ";")
	gwtest.Equal(t, "attributes", attributes, " Path=/; HttpOnly")

	_, replica := gwtest.Startf(t, config, a, true, b)
	for range 10 {
		r := replica.Want(200, "GET /", "", "Cookie: other=1; "+cookie)
		gwtest.Equal(t, "the bound client's endpoint", r.Text, "a")
		gwtest.Equal(t, "a cookie that is set again", r.Header.Get("Set-Cookie"), "")
		gwtest.Equal(t, "a new client's endpoint", replica.Want(200, "GET /", "").Text, "b")
		gwtest.Equal(t, "the endpoint for a wrong cookie", replica.Want(200, "GET /", "", "Cookie: at=x").Text, "b")
	}

	_, without := gwtest.Startf(t, config, gwtest.RefusingAddress(t), false, b)
	r = without.Want(200, "GET /", "", "Cookie: "+cookie)
	if moved := r.Header.Get("Set-Cookie"); !strings.HasPrefix(moved, "at=") || strings.HasPrefix(moved, cookie) {
		t.Errorf("a client whose endpoint is gone got the cookie %q", moved)
	}
}

func TestPoolThatOnlyDrainsRefusesNewClients(t *testing.T) {
	_, c := gwtest.Startf(t, `
pools: {app: {endpoints: [{address: "%s", drain: true}]}}
routes: [{name: app, pool: app}]`, namedUpstream(t, "a"))
	c.Want(503, "GET /", "")
}

func TestBackupServesOnlyWhileNoOtherCan(t *testing.T) {
	const config = `
pools: {app: {endpoints: ["%s", {address: "%s", backup: true}]}}
routes: [{name: app, pool: app}]`
	spare := namedUpstream(t, "spare")
	for main, want := range map[string]string{namedUpstream(t, "main"): "main", gwtest.RefusingAddress(t): "spare"} {
		_, c := gwtest.Startf(t, config, main, spare)
		for range 20 {
			gwtest.Equal(t, "endpoint", c.Want(200, "POST /", "x").Text, want)
		}
	}
}
