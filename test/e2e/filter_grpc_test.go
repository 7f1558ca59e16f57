package e2e_test

import (
	"io"
	"net/http"
	"strconv"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestSignInRefusalReachesAGRPCClientAsAStatus(t *testing.T) {
	t.Parallel()
	service := gwtest.Upstream(t, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(r.Header.Get("Give"))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<html>Sign in")
	})
	_, c := gwtest.Startf(t, "pools: {sso: {endpoints: [%s]}}\nroutes: [{respond: {}, forward_auth: {pool: sso}}]", service)
	c.UseHTTP2()
	for status, code := range map[string]string{"302": "16", "401": "16", "403": "7", "500": "14"} {
		got := c.Want(200, "POST /shop.Cart/Add", "", "Content-Type: application/grpc", "Give: "+status)
		gwtest.HasHeaders(t, got.Header, "Content-Type: application/grpc|Grpc-Status: "+code)
		gwtest.Equal(t, "the body", got.Text, "")
	}
}
