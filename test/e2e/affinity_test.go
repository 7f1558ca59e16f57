package e2e_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// namedUpstream responds to every request with its name.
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

func TestAffinityHoldsAcrossASplitUntilItsWeightIsZero(t *testing.T) {
	const config = `
pools: {a: {affinity: {cookie: %s}, endpoints: [%s]}, b: {affinity: {cookie: at}, endpoints: [%s]}}
routes: [{name: app, failover: %v, split: [{pool: a, weight: %d}, {pool: b, weight: %d}]}]`
	a, b := namedUpstream(t, "a"), namedUpstream(t, "b")
	for name, failover := range map[string]bool{"at": false, "other": true} {
		ask := func(weightA, weightB int, cookie string) (pools string, set string) {
			_, c := gwtest.Startf(t, config, name, a, b, failover, weightA, weightB)
			for range 5 {
				r := c.Want(200, "GET /", "", "Cookie: "+cookie)
				pools, set = pools+r.Text, r.Header.Get("Set-Cookie")
			}
			return pools, strings.Split(set, ";")[0]
		}
		_, cookie := ask(0, 1, "a=b")
		pools, _ := ask(1000, 1, cookie)
		gwtest.Equal(t, "a bound client's pools", pools, "bbbbb")
		pools, _ = ask(1, 0, cookie)
		gwtest.Equal(t, "after a rollback", pools, "aaaaa")
	}
}

func TestAffinityCookieCrossesSitesWhereCredentialsDo(t *testing.T) {
	_, c := gwtest.Startf(t, `
listeners: {main: {address: "127.0.0.1:0", trusted_proxies: [127.0.0.1]}}
pools: {app: {affinity: {cookie: at}, endpoints: [%s]}}
routes: [{path: /api, pool: app, cors: {origins: ["https://a.test"], credentials: true}}, {pool: app}]`, namedUpstream(t, "a"))
	for _, tc := range [][3]string{{"/api", "https", "; Secure; SameSite=None"}, {"/api", "http", ""}, {"/", "https", "; Secure"}} {
		_, got, _ := strings.Cut(c.Want(200, "GET "+tc[0], "", "X-Forwarded-Proto: "+tc[1]).Header.Get("Set-Cookie"), "HttpOnly")
		gwtest.Equal(t, tc[1]+" "+tc[0], got, tc[2])
	}
}

func TestAffinityCookieHasItsAttributes(t *testing.T) {
	const config = "pools: {app: {affinity: {cookie: at, %s}, endpoints: [%s]}}\nroutes: [{pool: app}]"
	app := namedUpstream(t, "a")
	for keys, want := range map[string]string{
		"max_age: 48h, path: /shop, domain: example.com, same_site: lax": " Path=/shop; Domain=example.com; Max-Age=172800; HttpOnly; SameSite=Lax",
		"same_site: none":               " Path=/; HttpOnly",
		"same_site: none, secure: true": " Path=/; HttpOnly; Secure; SameSite=None",
	} {
		g, c := gwtest.Startf(t, config, keys, app)
		_, attributes, _ := strings.Cut(c.Want(200, "GET /", "").Header.Get("Set-Cookie"), ";")
		gwtest.Equal(t, keys, attributes, want)
		for _, bad := range []string{`path: "/;Domain=a"`, `domain: "a; Secure"`, "max_age: 1ms"} {
			if g.ReloadYAML(fmt.Sprintf(config, bad, app)) == nil {
				t.Errorf("%s is taken", bad)
			}
		}
	}
}
