package interop

import (
	"crypto/ed25519"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestPageSaysWhyRequestsAreRefused(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	gwtest.Must(t, err)
	encode := base64.RawURLEncoding.EncodeToString
	keys := gwtest.File(t, "keys.json", fmt.Sprintf(`{"keys":[{"kty":"OKP","crv":"Ed25519","x":%q}]}`, encode(public)))
	signed := encode([]byte(`{"alg":"EdDSA"}`)) + "." + encode([]byte(`{"iss":"id","aud":"shop","exp":1000}`))
	expired := signed + "." + encode(ed25519.Sign(private, []byte(signed)))
	config := fmt.Sprintf(`
pools: {app: {endpoints: [%q]}, signin: {endpoints: [%q]}}
routes:
  - {name: api, path: /api, pool: app, jwt: {jwks_file: %q, issuer: id, audience: shop}}
  - {name: search, path: /search, pool: app, rate_limit: {requests: 1, per: 1h, header: X-Key}}
  - {name: wiki, path: /wiki, pool: app, forward_auth: {pool: signin}}
  - {name: events, path: /events, pool: app, signal: {ack: queued}}
`, gwtest.Upstream(t, says("ok")), gwtest.Upstream(t, respondsWith(401)), keys)
	w := startWatched(t, config)
	for _, path := range []string{"/api", "/search", "/search", "/wiki"} {
		_, err := call(w.client, http.MethodGet, "http://"+w.plain+path, http.Header{"Authorization": {"Bearer " + expired}, "X-Key": {"hush"}}, nil)
		gwtest.Must(t, err)
	}
	w.post("/api", "{}")
	w.post("/events", "~")
	w.write("nonsense: true")
	w.signal(syscall.SIGHUP)
	w.await(t, "reload failed")
	w.write(config)
	w.signal(syscall.SIGHUP)
	w.await(t, "config reloaded")

	b := openPage(t, w.gateway)
	b.eval("document.querySelector('[data-list=incidents]').click()")
	causes := []string{"jwt: the token has expired", "jwt: the route needs a valid bearer token", "rate_limit: ", "X-Key", "forward_auth", "nonsense"}
	b.expectText(".incidents", causes...)
	w.expectStatus(causes...)
	report := get(t, "http://"+w.admin+"/status")
	for _, quoted := range []string{signed, "hush", "~"} {
		if strings.Contains(report, quoted) {
			t.Errorf("the report quotes the client's %q", quoted)
		}
	}
	b.checkLooks()
}

func TestPageRanksWhatFailsNowFirst(t *testing.T) {
	config := fmt.Sprintf("pools: {app: {endpoints: [%q]}}\nroutes:\n", gwtest.Upstream(t, says("ok")))
	for i := range 40 {
		config += fmt.Sprintf("  - {name: a%02d, path: /%[1]d, respond: {status: 500}}\n", i)
	}
	w := startWatched(t, config+`
  - {name: begun, path: /begun, respond: {status: 502}}
  - {name: limited, path: /limited, pool: app, rate_limit: {requests: 1, per: 1h}}`)
	for i := range 40 * 20 {
		w.post(fmt.Sprint("/", i%40), "{}")
	}
	w.keepPosting("/limited")
	b := openPage(t, w.gateway)
	b.await(".routes tbody tr:first-child", "last refusal: 429, rate_limited")
	eventually(t, "the others to have stopped", func() bool {
		return b.eval(`/, (1[2-9]|[2-9]\d) s ago/.test(document.querySelector(".routes tbody tr:nth-child(2)").textContent)`) == "true"
	})
	w.post("/begun", "{}")
	b.await(".routes tbody tr:nth-child(2)", "begun")
	b.expectText(".incidents tbody tr:nth-child(1)", "limited")
	b.expectText(".incidents tbody tr:nth-child(2)", "begun")
	b.checkLooks()

	b.eval("(window.more = document.querySelector('[data-list=incidents]')).focus()")
	b.press("\r")
	b.awaitRefreshes(2)
	b.expect("document.querySelectorAll('.incidents tbody tr').length", "42")
	b.expect("[document.activeElement === more, more.getBoundingClientRect().bottom <= innerHeight + 1]", "true,true")
}
