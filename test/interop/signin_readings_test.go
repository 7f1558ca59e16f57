package interop

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestOpenRuleOfOAuth2ProxyOpensNoOtherPath(t *testing.T) {
	oauth2Proxy, curl := program(t, "oauth2-proxy", "oauth2-proxy (not in Debian 12; conda-forge has it)"), program(t, "curl", "curl")
	sso := gwtest.FreeAddress(t)
	// Nobody signs in, so the provider is never asked.
	start(t, exec.Command(oauth2Proxy, "--http-address="+sso, "--reverse-proxy", "--upstream=static://202", "--skip-auth-route=^/public/",
		"--provider=github", "--client-id=shop", "--client-secret=secret", "--email-domain=example.com", "--cookie-secret="+strings.Repeat("c", 32),
	)).awaitPort(t, sso)
	g := startGateway(t, fmt.Sprintf(`pools: {sso: {endpoints: [%q]}, app: {endpoints: [%q]}}
routes:
  - {forward_auth: {pool: sso, path: /oauth2/auth}, pool: app}
  - {query: {beta: "1"}, pool: app}`, sso, gwtest.Upstream(t, says("ok"))))
	status := func(args ...string) string {
		return runIn(t, t.TempDir(), nil, curl, append([]string{"--path-as-is", "-so", os.DevNull, "-w", "%{http_code}"}, args...)...)
	}
	t.Log("asked directly about /public/../admin, it gives", status("-H", "X-Forwarded-Uri: /public/../admin", "http://"+sso+"/oauth2/auth"))
	for target, want := range map[string]int{
		"/public/a": http.StatusOK, "/public/a?beta=1": http.StatusOK, "/admin": http.StatusUnauthorized, "/admin?beta=1": http.StatusUnauthorized,
		"/public/../admin": http.StatusBadRequest, "/public/%2e%2e/admin": http.StatusBadRequest, "/public/..%2fadmin?beta=1": http.StatusBadRequest,
		"/public/..;/admin": http.StatusBadRequest,
	} {
		if got := status("http://" + g.plain + target); got != fmt.Sprint(want) {
			t.Errorf("%s: got %s, want %d", target, got, want)
		}
	}
}
