//go:build cluster && linux

package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

const keyedHTTPRoute = `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: keyed}
spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP, hostname: keyed-route.test}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: keyed, annotations: {%s}}
spec:
  parentRefs: [{name: keyed}]
  rules: [{matches: [{path: {value: /api}}], backendRefs: [{name: keyed, port: 80}]}]
`

func routeKeys(keys string) string { return fmt.Sprintf("gw.ingress.kubernetes.io/route: %q", keys) }

func TestDefaultsAndRouteAnnotation(t *testing.T) {
	gwtest.Must(t, installGatewayAPI())
	const secret = "{apiVersion: v1, kind: Secret, metadata: {name: partners}, stringData: {bearer-tokens: %s}}"
	const first, second = "the-first-long-token", "the-second-long-token"
	keys := routeKeys("bearer: {secret: partners}\nstrip_prefix: true\nmirror: {service: 'keyed:80'}")
	apply(t, app, "keyed", 1, 1)
	apply(t, secret, first)
	apply(t, ingress, "keyed", "/api", "keyed", keys)
	apply(t, keyedHTTPRoute, keys)
	defaults := gwtest.File(t, "defaults.yaml", `
route: {compress: {min_bytes: 1B}, response_headers: {set: {Strict-Transport-Security: max-age=60}}}
listeners: {https: {tls: {http3: true}}}
pool: {transport: {call: 2s}, retry: {attempts: 1}}`)
	startReplica(t, nodeAddress, "--config", defaults)

	urls := []string{"http://keyed.test/api/x", "http://keyed-route.test/api/x"}
	for _, url := range urls {
		await(t, 200, " /x", "GET", url, "Authorization: Bearer "+first)
		await(t, 401, "", "GET", url)
		got := send("GET", url, "Authorization: Bearer "+first, "Accept-Encoding: gzip")
		gwtest.HasHeaders(t, got.header, "Strict-Transport-Security: max-age=60")
		gwtest.HasHeaders(t, got.header, "Content-Encoding: gzip")
	}
	gwtest.HasHeaders(t, send("GET", "https://keyed.test/api").header, `Alt-Svc: h3=":443"; ma=86400`)
	await(t, 504, "", "GET", urls[0]+"?wait=4s", "Authorization: Bearer "+first)
	gwtest.Must(t, poll(func() error {
		for line := range strings.Lines(send("GET", "http://"+nodeAddress+":9901/metrics").body) {
			if strings.HasPrefix(line, `gw_mirror_requests_total{route="HTTPRoute/`) && strings.Contains(line, "responded") && !strings.HasSuffix(line, " 0\n") {
				return nil
			}
		}
		return fmt.Errorf("the mirror of %s has had no copy", urls[1])
	}))

	apply(t, secret, second)
	for _, url := range urls {
		await(t, 401, "", "GET", url, "Authorization: Bearer "+first)
		await(t, 200, " /x", "GET", url, "Authorization: Bearer "+second)
	}

	keys = routeKeys("bearer: {file: /etc/hostname}")
	apply(t, ingress, "keyed", "/api", "keyed", keys)
	apply(t, keyedHTTPRoute, keys)
	await(t, 503, "closed", "GET", urls[0])
	await(t, 500, "closed", "GET", urls[1])
	awaitOutput(t, "write secret: NAME", "events", "--for", "ingress/keyed")
	awaitOutput(t, "write secret: NAME", "get", "httproute", "keyed", "-o", "jsonpath={.status}")
}
