package translate

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// tenantPort is the one that both namespaces want for TCP. gatewayFixtures sets it.
var tenantPort string

// gatewayFixtures gives each namespace an authority, and a Service named s that has a certificate from it.
func gatewayFixtures(t *testing.T) []string {
	tenantPort = freePort(t)
	one, two := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	return slices.Concat(secureService(t, "one/s", one), secureService(t, "two/s", two), []string{authorityMap("one/ca", one), authorityMap("two/ca", two)})
}

func hostnamesOf(host string) string { return strings.ReplaceAll("['"+host+"']", "''", "") }

func drawGateway(pick func(...string) string, namespace, host string) string {
	const ending = "protocol: HTTPS, tls: {certificateRefs: [{name: tls}]}"
	return fmt.Sprintf("Gateway %s/web spec: {gatewayClassName: gw, listeners: [{name: http, port: 80, protocol: HTTP, hostname: '%s'}, "+
		"{name: secure, port: 443, hostname: '%s', %s}, {name: other, port: %s, protocol: %s}], %s}",
		namespace, host, pick(tenantHosts...), pick(ending, ending, passthrough), pick(tenantPort, tenantPort, "443"), pick("TCP", "TCP", "HTTP"),
		pick("", "", frontendTLS("ca", "AllowValidOnly"), frontendTLS("ca", "AllowInsecureFallback"), frontendTLS("none", "AllowValidOnly"),
			"tls: {backend: {clientCertificateRef: {name: tls}}}", "tls: {backend: {clientCertificateRef: {namespace: one, name: tls}}}"))
}

func drawHTTPRoute(pick func(...string) string, name, annotations, host string, parents []string) string {
	filter := pick("", "{type: ExtensionRef}", "{type: RequestRedirect, requestRedirect: {scheme: https}}", "{type: RequestRedirect, requestRedirect: {statusCode: 303}}",
		"{type: CORS, cors: {allowOrigins: ['*'], allowCredentials: true}}", mirrorFilter("one"), mirrorFilter("two"))
	backend := pick(to("a"), to("s"), to("a")+", retry: {attempts: 0}", to("b")+", retry: {codes: [401]}",
		"backendRefs: [{name: a, port: 80, filters: ["+noteFilter+"]}]", "backendRefs: [{namespace: one, name: a, port: 80, filters: ["+noteFilter+"]}]")
	return fmt.Sprintf("HTTPRoute %s metadata: {annotations: { %s}}, spec: {parentRefs: [{namespace: %s, name: web}], hostnames: %s, rules: [{matches: [{path: {value: %s}%s}], filters: [%s], %s}]}",
		name, annotations, pick(parents...), hostnamesOf(host), pick("/", "/login", "/admin"), pick("", ", method: GET"), filter, backend)
}

// probeTCP returns what a request through tenantPort gets, or "" unless that is a TCP port.
func probeTCP(t *testing.T, g *gateway.Gateway, served *Result) string {
	if served.Config.Listeners[portPrefix+tenantPort].TCP == nil {
		return ""
	}
	c := gwtest.NewClient(t, "http://"+g.Addr(portPrefix+tenantPort).String())
	defer c.Transport.CloseIdleConnections()
	return "response: " + c.Do("GET /", "").Text
}
