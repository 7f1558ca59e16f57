//go:build cluster && linux

package test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// largeUpload is above gw's default limit.
const largeUpload = 40 << 20

// expect waits for a response that begins with "STATUS BODY" or "STATUS LOCATION", and has these headers.
// A request is "[PUT] URL [| HEADER]...". A PUT has a large body, and a header with no value must be absent.
func expect(t *testing.T, request, want string, headers ...string) (got http.Header) {
	t.Helper()
	lines := strings.Split(request, " | ")
	url, uploads := strings.CutPrefix(lines[0], "PUT ")
	check := func() error {
		req := gwtest.NewRequest(t, "GET", url, nil, lines[1:]...)
		if uploads {
			req = gwtest.NewRequest(t, "PUT", url, bytes.NewReader(make([]byte, largeUpload)), lines[1:]...)
		}
		resp, err := web.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		got = resp.Header
		if text := fmt.Sprint(resp.StatusCode, " ", cmp.Or(got.Get("Location"), string(body)), " "); !strings.HasPrefix(text, want+" ") {
			return fmt.Errorf("%s: got %q (%w), want %q", request, text, err, want)
		}
		return nil
	}
	var err error
	if !gwtest.Eventually(func() bool { err = check(); return err == nil }) {
		t.Fatal(err)
	}
	for _, header := range headers {
		name, part, _ := strings.Cut(header, ": ")
		if value := got.Get(name); !strings.Contains(value, part) || part == "" && value != "" {
			t.Errorf("%s: %s is %.200q, want %q", request, name, value, part)
		}
	}
	return got
}

func expectSticky(t *testing.T, url string, first http.Header) {
	t.Helper()
	cookie, _, _ := strings.Cut(first.Get("Set-Cookie"), ";")
	for range 20 {
		expect(t, url+" | Cookie: "+cookie, "200", "Pod: "+first.Get("Pod"), "Set-Cookie")
	}
}

var (
	wholeUpload = fmt.Sprint(" ", largeUpload)
	asWebSocket = " | Connection: Upgrade | Upgrade: websocket"
)

// applications has the checks for each file of testdata/applications that needs no more than stand-ins.
var applications = map[string]func(*testing.T){
	"argocd": func(t *testing.T) {
		expect(t, "https://argocd.test/applications", "200 argocd-server /applications", "Got-Server-Name: argocd.test", "Got-X-Forwarded-For")
		expect(t, "http://argocd.test/a?b", "308 https://argocd.test/a?b")
		expect(t, "https://web.argocd.test/", "200 argocd-insecure:http", "Got-X-Forwarded-Proto: https")
		expect(t, "https://grpc.argocd.test/version.VersionService/Version", "200 argocd-insecure:https", "Got-Protocol: HTTP/2")
	},
	"dashboard": func(t *testing.T) {
		expect(t, "https://dashboard.test/api/v1/login", "200 kong-proxy /api/v1/login", "Got-Server-Name: dashboard.test", "Got-X-Forwarded-For")
		expect(t, "http://dashboard.test/", "308 https://dashboard.test/")
		expect(t, "https://tools.test/dashboard/api/v1/login", "200 kong-proxy /api/v1/login", "Got-X-Forwarded-Host: tools.test")
		expect(t, "https://tools.test/dashboard", "200 kong-proxy /")
	},
	"nextcloud": func(t *testing.T) {
		expectSticky(t, "https://cloud.test/", expect(t, "https://cloud.test/login", "200 nextcloud /login", "X-Powered-By"))
		expect(t, "PUT https://cloud.test/remote.php/dav/files/a", "200 nextcloud /remote.php/dav/files/a"+wholeUpload)
		expect(t, "https://cloud.test/.well-known/webfinger?resource=ann", "200 nextcloud /index.php/.well-known/webfinger?resource=ann")
		expect(t, "https://cloud.test/.well-known/nodeinfo", "200 nextcloud /index.php/.well-known/nodeinfo")
		expect(t, "https://cloud.test/.well-known/host-meta", "200 nextcloud /public.php?service=host-meta")
		expect(t, "https://cloud.test/.well-known/caldav", "301 https://cloud.test/remote.php/dav")
		expect(t, "https://cloud.test/.well-known/carddav", "301 https://cloud.test/remote.php/dav")
		expect(t, "https://cloud.test/config/config.php", "403")
		expect(t, "https://cloud.test/occ", "403")
		expect(t, "https://cloud.test/apps/files/data/x | Origin: https://page.test", "200 nextcloud", "Access-Control-Allow-Origin: *")
	},
	"harbor": func(t *testing.T) {
		expect(t, "https://harbor.test/harbor/projects", "200 harbor-portal")
		for _, path := range []string{"/v2/", "/api/v2.0/ping", "/service/token?scope=a:b", "/c/login", "/api/v2.0/repositories/a%252Fb"} {
			expect(t, "https://harbor.test"+path, "200 harbor-core "+path)
		}
		expect(t, "PUT https://harbor.test/v2/a/blobs/uploads/1", "200 harbor-core /v2/a/blobs/uploads/1"+wholeUpload)
		expect(t, "http://harbor.test/v2/", "308 https://harbor.test/v2/")
	},
	"gitlab": func(t *testing.T) {
		expect(t, "https://gitlab.test/api/v4/projects/group%2Fname", "200 webservice-by-cluster-ip /api/v4/projects/group%2Fname")
		expect(t, "PUT https://gitlab.test/a.git/lfs", "200 webservice-by-cluster-ip /a.git/lfs"+wholeUpload)
		expect(t, "PUT https://registry.gitlab.test/v2/a", "200 registry /v2/a"+wholeUpload)
		expect(t, "https://kas.gitlab.test/k8s-proxy/api", "200 kas:port8154")
		expect(t, "https://kas.gitlab.test/"+asWebSocket, "101 kas:port8150 upgraded")
	},
	"rancher": func(t *testing.T) {
		expect(t, "https://rancher.test/dashboard/", "200 rancher /dashboard/", "Got-X-Forwarded-Proto: https", "Got-X-Real-Ip: "+nodeAddress)
		expect(t, "https://rancher.test/v3/connect"+asWebSocket, "101 rancher upgraded")
		expect(t, "http://rancher.test/", "308 https://rancher.test/")
	},
	"jira": func(t *testing.T) {
		expectSticky(t, "https://jira.test/browse/A-1", expect(t, "https://jira.test/", "200 jira", "Set-Cookie: INGRESSCOOKIE"))
		expect(t, "PUT https://jira.test/attachments", "200 jira /attachments"+wholeUpload)
	},
	"bitwarden": func(t *testing.T) {
		for path, want := range map[string]string{
			"/": "web /", "/app/main.js": "web /app/main.js", "/api/sync?full=1": "api /sync?full=1", "/icons/a.test/icon.png": "icons /a.test/icon.png",
			"/attachments/1/2": "attachments /1/2", "/events/collect": "events /collect", "/sso/account": "sso /sso/account",
			"/identity/connect/token": "identity /identity/connect/token", "/admin": "admin /admin", "/admin/login": "admin /admin/login",
		} {
			expect(t, "https://vault.test"+path, "200 "+want)
		}
		expect(t, "https://vault.test/notifications/hub"+asWebSocket, "101 notifications upgraded")
		expect(t, "http://vault.test/api/sync", "308 https://vault.test/api/sync")
	},
	"keycloak": func(t *testing.T) {
		first := expect(t, "https://keycloak.test/auth/realms/shop", "200 keycloak", "Set-Cookie: route=", "Set-Cookie: Max-Age=172800", "X-Large: xxx")
		expectSticky(t, "https://keycloak.test/auth/", first)
		expect(t, "https://keycloak.test/auth/realms/shop/metrics", "403")
		expect(t, "https://keycloak.test/auth/realms/shop/METRICS", "403")
		expect(t, "https://keycloak.test/auth/admin/master/console", "403")
	},
}

func TestApplications(t *testing.T) {
	startAsNginx(t)
	for name, check := range applications {
		t.Run(name, func(t *testing.T) {
			install(t, name, nil)
			check(t)
			closed, err := kubectl("", "-n", name, "get", "events", "--field-selector", "reason=RouteClosed", "-o", "jsonpath={..message}")
			gwtest.Must(t, err)
			gwtest.Equal(t, "what is closed", closed, "")
		})
	}
	t.Run("authentik", checkAuthentik)
}

// checkAuthentik has a stand-in for the outpost, which finds the application by X-Original-URL.
func checkAuthentik(t *testing.T) {
	outpost := serveAt(t, nodeAddress+":0", "HTTP", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !strings.HasSuffix(r.URL.Path, "/auth/nginx"):
			fmt.Fprint(w, "outpost ", r.URL.Path)
		case !strings.HasPrefix(r.Header.Get("X-Original-URL"), "https://wiki.test/") || r.Header.Get("X-Forwarded-Host") != "wiki.test":
			w.WriteHeader(http.StatusInternalServerError)
		case r.Header.Get("Cookie") != "session=ann":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			w.Header().Set("X-Authentik-Username", "ann")
			w.Header().Set("Set-Cookie", "session=renewed")
		}
	})
	install(t, "authentik", map[string]string{"outpost": outpost})
	const signedIn = "https://wiki.test/page | Cookie: session=ann | X-Authentik-Groups: admins"
	expect(t, signedIn, "503")
	awaitOutput(t, "share-auth", "-n", "apps", "events")

	_, err := kubectl("", "-n", "authentik", "annotate", "service", "outpost", "gw.ingress.kubernetes.io/share-auth=apps")
	gwtest.Must(t, err)
	expect(t, signedIn, "200 wiki /page", "Got-X-Authentik-Username: ann", "Got-X-Authentik-Groups", "Set-Cookie: session=renewed")
	expect(t, "https://wiki.test/page?a=b", "302 https://wiki.test/outpost.goauthentik.io/start?rd=https://wiki.test%2Fpage%3Fa%3Db")
	expect(t, "https://wiki.test/outpost.goauthentik.io/start", "200 outpost")
	expect(t, "https://authentik.test/if/admin/", "200 authentik-server")

	_, err = kubectl("", "-n", "authentik", "annotate", "service", "outpost", "gw.ingress.kubernetes.io/share-auth-")
	gwtest.Must(t, err)
	expect(t, signedIn, "503")
}
