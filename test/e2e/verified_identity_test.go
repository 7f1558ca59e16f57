package e2e_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/internal/gwtest"
)

func TestIdentityHeaderIsWithheldByEndpoint(t *testing.T) {
	t.Parallel()
	app := gwtest.Upstream(t, gwtest.Echo)
	sso := gwtest.Upstream(t, func(http.ResponseWriter, *http.Request) {})
	_, c := gwtest.Startf(t, `pools: {app: {endpoints: [%s]}, slow: {endpoints: [%s]}, theirs: {endpoints: [%[1]s]}, other: {endpoints: [%[3]s]}, sso: {endpoints: [%s]}}
routes:
  - {forward_auth: {pool: sso, copy_headers: [X-User, Authorization]}, pool: app}
  - {path: /slow, pool: slow}
  - {path: /other, pool: other}
  - {path: /theirs, tenant: t, pool: theirs}`, app, strings.Replace(app, "127.0.0.1", "localhost", 1), gwtest.Upstream(t, gwtest.Echo), sso)
	for target, want := range map[string]string{"/": "|", "/slow": "|mine", "/other": "root|mine", "/theirs": "root|mine"} {
		got := c.Want(200, "GET "+target, "", "X-User: root", "Authorization: mine").Header
		gwtest.Equal(t, target, got.Get("Got-X-User")+"|"+got.Get("Got-Authorization"), want)
	}
}

func TestClientChoosesNoPartOfARewriteThatAClaimFills(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	_, c := startWithTwoPools(t, "{%s, rewrite_path: '/t/{header.X-User}{path}?user={header.X-User}', pool: app}", issuer.routeKeys(t))
	for _, subject := range []string{"", ".", "./", "/", ";x", "%2e"} {
		c.Want(403, "GET /acme/orders", "", issuer.header(t, subject, time.Hour), "X-User: acme")
	}
	got := c.Want(200, "GET /o?user=root&a=%31&USER[]=root&x;%75ser=root&users=1", "", issuer.header(t, "ann", time.Hour))
	gwtest.Equal(t, "line", got.Header.Get("Got-Line"), "GET /t/ann/o?user=ann&a=%31&users=1")
}

func TestQueryInATemplateLacksTheRoutesOwnParameters(t *testing.T) {
	t.Parallel()
	_, c := startWithTwoPools(t, "{rewrite_path: '/x?user=ann&{query}', pool: app}")
	gwtest.Equal(t, "line", c.Want(200, "GET /?user=root", "").Header.Get("Got-Line"), "GET /x?user=ann&")
}

func TestAccessLogShowsTheVerifiedIdentity(t *testing.T) {
	t.Parallel()
	const issuer tokenIssuer = "one"
	g, c := gwtest.Startf(t, "log: {access: true, access_fields: {headers: [X-User]}}\nroutes: [{%s, respond: {}}]", issuer.routeKeys(t))
	c.Want(401, "GET /first", "", "X-User: innocent")
	c.Want(200, "GET /second", "", "X-User: innocent", issuer.header(t, "ann", time.Hour))
	gwtest.Await(t, "both lines", func() bool { return strings.Contains(g.Log(), "/first") && strings.Contains(g.Log(), "/second") })
	if log := g.Log(); !strings.Contains(log, `"x-user":"ann"`) || strings.Contains(log, "innocent") {
		t.Errorf("the log is %s", log)
	}
}

func TestResponseWithTheSignInServicesCookieIsPrivate(t *testing.T) {
	t.Parallel()
	app := gwtest.Upstream(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Cache-Control", "public, max-age=60, s-maxage=600")
		w.Header().Set("CDN-Cache-Control", "max-age=600")
	})
	sso := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { w.Header()["Set-Cookie"] = r.Header["Renew"] })
	_, c := gwtest.Startf(t, `pools: {app: {endpoints: [%s]}, sso: {endpoints: [%s]}}
routes: [{forward_auth: {pool: sso}, pool: app}, {query: {heir: '1'}, response_headers: {set: {Cache-Control: public}}, pool: app}]`, app, sso)
	caching := func(target string, headers ...string) string {
		got := c.Want(200, "GET "+target, "", headers...).Header
		return fmt.Sprint(got["Set-Cookie"], got["Cache-Control"], got["Cdn-Cache-Control"])
	}
	gwtest.Equal(t, "no cookie", caching("/"), "[] [public, max-age=60, s-maxage=600] [max-age=600]")
	gwtest.Equal(t, "renewed", caching("/", "Renew: s=1"), "[s=1] [private, max-age=60] []")
	gwtest.Equal(t, "inherited", caching("/?heir=1", "Renew: s=1"), "[s=1] [private] []")
}
