//go:build cluster && linux

package test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/gw/gw/internal/gwtest"
)

// startProvider runs as much of an OpenID provider as oauth2-proxy uses. Its form takes any name, which is then the code.
func startProvider(t *testing.T) (issuer string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	gwtest.Must(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
	gwtest.Must(t, err)
	return "http://" + serveAt(t, nodeAddress+":0", "HTTP", func(w http.ResponseWriter, r *http.Request) {
		issuer, reply := "http://"+r.Host, json.NewEncoder(w)
		w.Header().Set("Content-Type", "application/json")
		switch r.Method + " " + r.URL.Path {
		case "GET /.well-known/openid-configuration":
			_ = reply.Encode(map[string]string{"issuer": issuer, "authorization_endpoint": issuer + "/form", "token_endpoint": issuer + "/token", "jwks_uri": issuer + "/keys"})
		case "GET /keys":
			_ = reply.Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}})
		case "GET /form":
			w.Header().Set("Content-Type", "text/html")
			fmt.Fprint(w, "<form method=post><input name=user></form>")
		case "POST /form":
			http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {r.FormValue("user")}, "state": {r.FormValue("state")}}.Encode(), http.StatusSeeOther)
		case "POST /token":
			user := r.FormValue("code")
			claims := jwt.Claims{Issuer: issuer, Subject: user, Audience: jwt.Audience{"shop"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}
			token, _ := jwt.Signed(signer).Claims(claims).Claims(map[string]any{"email": user + "@example.com"}).Serialize() // without one, sign-in fails
			_ = reply.Encode(map[string]string{"access_token": "any", "token_type": "Bearer", "id_token": token})
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	})
}

// openChromium returns a function that runs a script in a tab until it gives want. The browser reaches nothing but the node.
func openChromium(t *testing.T, address string) (await func(script, want string)) {
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath("chromium"), chromedp.WSURLReadTimeout(timeout),
		chromedp.Flag("host-resolver-rules", "MAP *.test "+nodeAddress+", MAP * ~NOTFOUND, EXCLUDE "+nodeAddress),
	}
	for _, name := range []string{"headless", "no-sandbox", "disable-gpu", "no-first-run", "no-proxy-server", "disable-background-networking", "disable-dev-shm-usage", "ignore-certificate-errors"} {
		options = append(options, chromedp.Flag(name, true))
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	gwtest.Must(t, chromedp.Do(ctx, chromedp.Navigate(address)))
	return func(script, want string) {
		t.Helper()
		gwtest.Must(t, poll(func() error { // it may fail while the browser goes from page to page
			got, err := chromedp.Run(ctx, chromedp.Evaluate[string]("Promise.resolve("+script+").then(String)", chromedp.EvalAwaitPromise))
			if err == nil && got != want {
				err = fmt.Errorf("%s is %q, want %q", script, got, want)
			}
			return err
		}))
	}
}

func TestChromiumSignsInThroughOAuth2Proxy(t *testing.T) {
	const proxyAddress, page = nodeAddress + ":4180", "/orders/7?tab=2&sort=a%20b"
	issuer := startProvider(t)
	proxy := exec.Command("oauth2-proxy", "--http-address="+proxyAddress, "--upstream=file:///dev/null", "--email-domain=example.com", "--set-xauthrequest",
		"--provider=oidc", "--oidc-issuer-url="+issuer, "--client-id=shop", "--client-secret=secret", "--cookie-secret="+strings.Repeat("c", 32))
	gwtest.Must(t, start("oauth2-proxy", proxy))
	t.Cleanup(func() {
		_ = proxy.Process.Kill()
		_ = proxy.Wait()
	})
	await(t, 200, "", "GET", "http://"+proxyAddress+"/ping")
	startAsNginx(t)
	install(t, "oauth2-proxy", map[string]string{"oauth2-proxy": proxyAddress})
	expect(t, "https://shop.test/?a", "302 https://shop.test/oauth2/start?rd=%2F%3Fa")

	inBrowser := openChromium(t, "http://shop.test"+page)
	inBrowser("location.origin", issuer)
	inBrowser(`(form => { form.user.value = 'ann'; setTimeout(() => form.submit(), 100); return 'sent' })(document.forms[0])`, "sent")
	inBrowser("location.origin + ' ' + document.body.innerText", "https://shop.test shop "+page+" 0")
	inBrowser(`fetch('/', {credentials: 'omit', redirect: 'manual'}).then(r => r.type)`, "opaqueredirect")

	_, err := kubectl("", "-n", "shop", "annotate", "ingress", "app", nginx+"auth-response-headers=X-Auth-Request-Email")
	gwtest.Must(t, err)
	inBrowser(`fetch('/', {headers: {'X-Auth-Request-Email': 'root'}}).then(r => r.headers.get('Got-X-Auth-Request-Email'))`, "ann@example.com")

	// Without the proxy's path, the question would fall to the guarded route.
	_, err = kubectl("", "-n", "shop", "patch", "ingress", "oauth2-proxy", "--type=json", "-p", `[{"op": "replace", "path": "/spec/rules/0/http/paths/0/path", "value": "/other"}]`)
	gwtest.Must(t, err)
	inBrowser(`fetch('/').then(r => r.status)`, "503")
}
