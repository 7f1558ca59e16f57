package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestRefusalSaysWhatTheClientCanDo(t *testing.T) {
	const page = "|Origin: https://page.test"
	config := fmt.Sprintf(`
pools:
  app: {endpoints: [%q]}
  down: {endpoints: [%q], retry: {attempts: 1}}
routes:
  - {path: /token, pool: app, bearer: {file: %q}, cors: &cors {origins: ["https://page.test"]}}
  - {path: /limited, pool: app, rate_limit: &once {requests: 1, per: 1h}, cors: *cors}
  - {path: /exposing, pool: app, rate_limit: *once, cors: {origins: ["https://page.test"], expose: [ETag]}}
  - {path: /down, pool: down, cors: *cors}
  - {name: signals, path: /signals, pool: app, signal: {ack: queued}}
`, gwtest.Upstream(t, gwtest.Echo), gwtest.RefusingAddress(t), gwtest.File(t, "tokens", "right"))
	type row struct {
		request string
		status  int
		shows   string
	}
	gwtest.Cases(t, map[string]row{
		"no token":            {"GET /token" + page, 401, `WWW-Authenticate: Bearer realm="gw"|Access-Control-Expose-Headers`},
		"another scheme":      {"GET /token|Authorization: Basic YTpi", 401, `WWW-Authenticate: Bearer realm="gw"`},
		"wrong token":         {"GET /token|Authorization: bearer wrong", 401, `WWW-Authenticate: Bearer realm="gw", error="invalid_token"`},
		"429 to a page":       {"GET /limited" + page, 429, "Access-Control-Expose-Headers: Retry-After"},
		"429 with more":       {"GET /exposing" + page, 429, "Access-Control-Expose-Headers: ETag, Retry-After"},
		"429 to another site": {"GET /limited|Origin: https://other.test", 429, "Access-Control-Expose-Headers"},
		"503 to a page":       {"GET /down" + page, 503, "Access-Control-Expose-Headers: Retry-After"},
		"unknown coding":      {"POST /signals|Content-Encoding: compress|Content-Length: 0", 415, "Accept-Encoding: gzip"},
	}, func(t *testing.T, tc row) {
		g, lines := gwtest.Start(t, config), strings.Split(tc.request, "|")
		gwtest.Dial(t, g.Address()).Ask(lines[0], lines[1:]...) // uses up a rate limit
		a := gwtest.Dial(t, g.Address()).Ask(lines[0], lines[1:]...)
		gwtest.Equal(t, "status", a.StatusCode, tc.status)
		gwtest.HasHeaders(t, a.Header, tc.shows)
	})
}

func TestOwnErrorsAreProblemsOrGRPCStatuses(t *testing.T) {
	g := gwtest.Start(t, fmt.Sprintf(`
pools: {app: {endpoints: [%q]}, down: {endpoints: ["unix:%s"]}}
routes:
  - {path: /app, pool: app, max_request_bytes: 2}
  - {path: /down, pool: down}
  - {path: /closed, pool: app, deny: [127.0.0.1]}
`, gwtest.Upstream(t, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/app/silent" {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}), filepath.Join(t.TempDir(), "none")))
	type row struct {
		path, body, timeout string
		status              int
		grpc                string
	}
	gwtest.Cases(t, map[string]row{
		"no_route":       {"/none", "", "20s", 404, "12"},
		"forbidden":      {"/closed", "", "20s", 403, "7"},
		"body_too_large": {"/app", "abc", "20s", 413, "8"},
		"broken":         {"/app", "", "20s", 502, "14"},
		"unreachable":    {"/down", "", "20s", 503, "14"},
		"timed_out":      {"/app/silent", "", "200ms", 504, "4"},
	}, func(t *testing.T, tc row) {
		r := &gwtest.Chain{T: t, URL: "http://" + g.Address(), Client: gwtest.HTTPClient(t, "h2c", nil)}
		a := r.Ask("POST", tc.path, strings.NewReader(tc.body), "Gw-Timeout: "+tc.timeout)
		var problem struct {
			Status          int
			Outcome, Detail string
		}
		gwtest.Equal(t, "decoding", json.Unmarshal([]byte(a.Text), &problem), nil)
		gwtest.Equal(t, "problem", fmt.Sprint(a.StatusCode, problem.Status, problem.Outcome), fmt.Sprint(tc.status, tc.status, filepath.Base(t.Name())))
		gwtest.HasHeaders(t, a.Header, "Content-Type: application/problem+json")
		if wait := a.Header.Get("Retry-After"); (wait != "") != (tc.status == 503) {
			t.Errorf("Retry-After is %q with the status %d", wait, tc.status)
		}
		if !strings.HasPrefix(a.Header.Get("Proxy-Status"), "gw; error=") || problem.Detail == "" || strings.Contains(a.Text, "127.0.0.1") {
			t.Errorf("got %v %s", a.Header, a.Text)
		}
		a = r.Ask("POST", tc.path, strings.NewReader(tc.body), "Gw-Timeout: "+tc.timeout, "Content-Type: application/grpc+proto")
		gwtest.Equal(t, "gRPC response", fmt.Sprint(a.StatusCode, a.Text), "200")
		gwtest.HasHeaders(t, a.Header, "Content-Type: application/grpc|Grpc-Status: "+tc.grpc)
	})
}
