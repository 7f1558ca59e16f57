//go:build cluster && linux

package test

import (
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// This file comes first, before any other test has installed the Gateway API.
func TestGatewayAPIMayBeInstalledLater(t *testing.T) {
	if _, err := kubectl("", "get", "gatewayclasses"); err == nil {
		t.Fatal("the Gateway API is installed already")
	}
	apply(t, app, "bare", 1, 1)
	apply(t, ingress, "bare", "/", "bare", "")
	startReplica(t, nodeAddress)
	await(t, 200, "bare-", "GET", "http://bare.test/")
	awaitOutput(t, nodeAddress, "get", "ingress", "bare", "-o", "jsonpath={.status.loadBalancer.ingress[0].ip}")

	gwtest.Must(t, installGatewayAPI())
	apply(t, `
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: later}
spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP}, {name: other, port: 8000, protocol: HTTP}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: later}
spec: {parentRefs: [{name: later}], hostnames: [later.test], rules: [{backendRefs: [{name: bare, port: 80}]}]}
`)
	await(t, 200, "bare-", "GET", "http://later.test/")
	await(t, 200, "bare-", "GET", "http://later.test:8000/")
}
