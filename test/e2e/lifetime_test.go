package e2e_test

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestLifetimeThatARouteSetsIsNotPutOnAnError(t *testing.T) {
	t.Parallel()
	up := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.URL.RawQuery)
		w.Header().Set("Cache-Control", "own")
		w.WriteHeader(status)
	})
	g, _ := gwtest.Startf(t, `
pools: {app: {endpoints: [%s]}}
routes:
  - {path: /long, pool: app, response_headers: {set: {Cache-Control: "max-age=600", X-A: "!"}}}
  - {path: /private, pool: app, response_headers: {set: {Cache-Control: "private, max-age=600"}}}
  - {path: /never, pool: app, response_headers: {set: {Cache-Control: "max-age=0"}}}
  - {path: /gone, respond: {status: 410}, response_headers: {set: {Cache-Control: "max-age=600"}}}`, up)
	for target, want := range map[string]string{
		"/long?200": "max-age=600!", "/long?304": "max-age=600!", "/long?404": "own!", "/long?302": "own!", "/long?500": "own!",
		"/private?404": "no-store", "/never?404": "max-age=0", "/gone": "max-age=600",
	} {
		got := askRaw(t, g, "GET "+target).Header
		gwtest.Equal(t, target, got.Get("Cache-Control")+got.Get("X-A"), want)
	}
}
