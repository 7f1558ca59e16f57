package interop

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/gw/gw/internal/gwtest"
)

// installNodeProject returns a copy of a folder of testdata, with its packages.
func installNodeProject(t *testing.T, name string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	gwtest.Must(t, os.CopyFS(dir, os.DirFS(testdata(t, name))))
	install := exec.CommandContext(t.Context(), program(t, "npm", "npm"), "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	install.Dir = dir
	if out, err := install.CombinedOutput(); err != nil {
		t.Fatalf("npm install: %v\n%s", err, out)
	}
	return dir
}

func TestWebhooksSignedByTheirMakersLibraries(t *testing.T) {
	node, dir := program(t, "node", "nodejs"), installNodeProject(t, "webhooks")
	secret := func(letter string) string {
		return "whsec_" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat(letter, 32)))
	}
	g := startGateway(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}}
routes:
  - {name: github, path: /github, hmac: {scheme: github, secret_file: %[2]q}, signal: {}, pool: app}
  - {path: /stripe, hmac: {scheme: stripe, secret_file: %[2]q}, pool: app}
  - {path: /standard, hmac: {scheme: standard, secret_file: %[2]q}, pool: app}
  - {path: /svix, hmac: {scheme: standard, secret_file: %[2]q}, pool: app}
`, gwtest.Upstream(t, says("ok")), gwtest.File(t, "secrets", secret("a")+"\n"+secret("b")+"\n")))
	const want = `github signed 202 changed 401 foreign 401 old 202
stripe signed 200 changed 401 foreign 401 old 401
standard signed 200 changed 401 foreign 401 old 401
svix signed 200 changed 401 foreign 401 old 401
`
	if got := runIn(t, dir, nil, node, "send.mjs", "http://"+g.plain, secret("b"), secret("c")); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestPasswordsFromHtpasswd(t *testing.T) {
	const password = "pä:ss wörd"
	htpasswd, curl := program(t, "htpasswd", "apache2-utils"), program(t, "curl", "curl")
	dir, file := t.TempDir(), gwtest.File(t, "users", "")
	options := []string{"-B", "-m", "-s", "-2", "-5", "-5 -r 2000", "-B -C 10"}
	for i, option := range options {
		runIn(t, dir, nil, htpasswd, append(strings.Fields(option), "-b", file, fmt.Sprint("zoë", i), password)...)
	}
	g := startGateway(t, fmt.Sprintf("routes: [{basic: {file: %q}, respond: {}}]", file))
	for i, option := range options {
		for tried, want := range map[string]string{password: "200", password + "x": "401"} {
			got := runIn(t, dir, nil, curl, "-so", os.DevNull, "-w", "%{http_code}", "--anyauth", "-u", fmt.Sprint("zoë", i, ":", tried), "http://"+g.plain)
			if got != want {
				t.Errorf("htpasswd %s, with %q: got %s, want %s", option, tried, got, want)
			}
		}
	}
}

// signInRoutes are the two ways to use oauth2-proxy. APP stands for the app's folder, and ISSUER for the provider.
var signInRoutes = map[string]string{
	"forward_auth": `
  - {host: 127.0.0.1, path: /oauth2, pool: sso}
  - {host: 127.0.0.1, path: /api, forward_auth: {pool: sso, copy_headers: [X-Auth-Request-Email]}, pool: api}
  - {host: 127.0.0.1, forward_auth: {pool: sso}, compress: {}, files: {dir: APP, fallback: /index.html}}`,
	"there and back": `
  - {name: sso, listeners: [secure], pool: sso}
  - name: api
    listeners: [plain]
    path: /api
    jwt: {jwks_url: ISSUER/jwks, issuer: ISSUER, audience: shop, require: {email: ann@example.com}, claims: {X-Auth-Request-Email: email}}
    pool: api
  - {name: app, listeners: [plain], compress: {}, files: {dir: APP, fallback: /index.html}}`,
}

func TestChromiumSignsInThroughOAuth2Proxy(t *testing.T) {
	oauth2Proxy := program(t, "oauth2-proxy", "oauth2-proxy (not in Debian 12; conda-forge has it)")
	node, providerDir := program(t, "node", "nodejs"), installNodeProject(t, "oidc")
	app := filepath.Dir(gwtest.File(t, "index.html", `<!doctype html><link rel=icon href=data:,><h1></h1><script src=/app.js></script>`))
	script := strings.Repeat("// something to compress\n", 2000) + `
		fetch('/api/me', {headers: {'X-Auth-Request-Email': 'root@example.com'}}).then(r => r.text())
			.then(me => document.querySelector('h1').textContent = me + ' at ' + location.pathname + location.search)`
	gwtest.Must(t, os.WriteFile(filepath.Join(app, "app.js"), []byte(script), 0o600))
	api := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header["X-Auth-Request-Email"]) })

	for name, routes := range signInRoutes {
		t.Run(name, func(t *testing.T) {
			provider, sso := gwtest.FreeAddress(t), gwtest.FreeAddress(t)
			issuer := "http://" + provider
			routes = strings.NewReplacer("APP", app, "ISSUER", issuer).Replace(routes)
			g := startGateway(t, fmt.Sprintf("pools: {sso: {endpoints: [%q]}, api: {endpoints: [%q]}}\nroutes:%s", sso, api, routes))
			site := "https://" + g.secure
			start(t, exec.Command(node, filepath.Join(providerDir, "provider.mjs"), provider, site+"/oauth2/callback")).awaitPort(t, provider)
			flags := []string{
				"--http-address=" + sso, "--reverse-proxy", "--skip-provider-button", "--redirect-url=" + site + "/oauth2/callback",
				"--provider=oidc", "--oidc-issuer-url=" + issuer, "--client-id=shop", "--client-secret=secret", "--code-challenge-method=S256",
				"--email-domain=example.com", "--cookie-secret=" + strings.Repeat("c", 32),
			}
			if name == "forward_auth" {
				flags = append(flags, "--upstream=static://202", "--set-xauthrequest")
			} else {
				flags = append(flags, "--upstream=http://"+g.plain, "--pass-authorization-header")
			}
			start(t, exec.Command(oauth2Proxy, flags...)).awaitPort(t, sso)
			eventually(t, "the provider's keys", func() bool { return !strings.Contains(get(t, "http://"+g.admin+"/status"), `"keys":0`) })

			b := openTab(t, g)
			b.visit(site + "/orders/7?tab=2")
			b.expect("location.origin", issuer)
			b.eval(`(f => { f.login.value = 'ann'; f.password.value = 'any'; f.submit() })(document.forms[0])`)
			b.awaitPage(`document.querySelector('input[value=consent]')`)
			b.eval(`document.forms[0].submit()`)
			b.awaitPage(`document.querySelector('h1').textContent.includes(' at /')`)
			b.expect(`document.querySelector('h1').textContent`, "[ann@example.com] at /orders/7?tab=2")
			b.expect(fmt.Sprintf(`(e => e.decodedBodySize === %d && e.encodedBodySize < 2000)(performance.getEntriesByName(%q)[0])`, len(script), site+"/app.js"), "true")
			b.expect(`fetch('/api/me', {credentials: 'omit', redirect: 'manual'}).then(r => r.type)`, "opaqueredirect")
		})
	}
}

// awaitPage waits until a script is true. It may fail while the browser goes from page to page.
func (b tab) awaitPage(script string) {
	b.t.Helper()
	eventually(b.t, script, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+script+")"))
		return err == nil && holds
	})
}
