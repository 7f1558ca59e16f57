package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestAccessLogAddsOnlyTheChosenFields(t *testing.T) {
	const config = "log: {access: true, access_fields: {headers: [%s], query: true, request_bytes: true}}\npools: {app: {endpoints: [%s]}}\nroutes: [{pool: app}]"
	up := gwtest.NewRecorder(t, 200).Address
	g, c := gwtest.Startf(t, config, "X-A, x-a, X-Absent", up)
	c.Want(200, "POST /?a=1", "12345", `X-A: "b"`, "X-B: hidden")
	gwtest.Dial(t, g.Address()).Send(gwtest.CRLF("POST / HTTP/1.1|Host: a|X-A: 1|x-a: 2|Transfer-Encoding: chunked||3|abc|0||")).ReadResponse()
	for _, want := range []string{`"query":"a=1","request_bytes":5,"headers":{"x-a":"\"b\""}`, `"request_bytes":3,"headers":{"x-a":"1, 2"}`} {
		gwtest.Await(t, want, func() bool { return strings.Contains(g.Log(), want) })
	}
	gwtest.Lacks(t, g.Log(), "hidden")
	for _, name := range []string{"Authorization", "proxy-authorization", "COOKIE", "Gw-Wait-Id"} {
		gwtest.Contains(t, fmt.Sprint(g.ReloadYAML(fmt.Sprintf(config, name, up))), name+" holds secrets")
	}
}
