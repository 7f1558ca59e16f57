package translate

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

func authorityMap(name string, ca *gwtest.Authority) string {
	return fmt.Sprintf("ConfigMap %s data: {ca.crt: %q}", name, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ca.Leaf.Raw}))
}

// frontendTLS asks clients for a certificate of the ConfigMap's authority.
func frontendTLS(configMap, mode string) string {
	return "tls: {frontend: {default: {validation: {mode: " + mode + ", caCertificateRefs: [{group: '', kind: ConfigMap, name: " + configMap + "}]}}}}"
}

// sendAs returns "STATUS BODY" over a connection made for name, or "refused".
func sendAs(t *testing.T, g *gateway.Gateway, socket, name, host string, cert *tls.Certificate) string {
	client := gwtest.HTTPClient(t, "h1-tls", &tls.Config{
		ServerName: name, InsecureSkipVerify: true, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil },
	})
	defer client.CloseIdleConnections()
	req := gwtest.NewRequest(t, "GET", "https://"+g.Addr(socket).String(), nil)
	req.Host = host
	resp, err := client.Do(req)
	if err != nil {
		return "refused"
	}
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, " ", gwtest.Response{Response: resp}.ReadAll().Text)
}

func TestGatewayAsksForClientCertificates(t *testing.T) {
	ca, otherCA := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	known, foreign, none := new(ca.Issue(t, "till").Certificate), new(otherCA.Issue(t, "till").Certificate), new(tls.Certificate)
	newGateway := func(name, hostname, fields string) string {
		return fmt.Sprintf("Gateway one/%s spec: {gatewayClassName: gw, listeners: [{name: https, port: 443, protocol: HTTPS, hostname: '%s', tls: {certificateRefs: [{name: tls}]}}], %s}", name, hostname, fields)
	}
	attached := func(name, hostnames, service string) string {
		return fmt.Sprintf("HTTPRoute one/%s spec: {parentRefs: [{name: %s}], hostnames: %s, rules: [{%s}]}", name, name, hostnames, to(service))
	}
	result, g := serve(t, newCluster(t,
		tlsSecret(t, "one/tls", "*.test"), authorityMap("one/ca", ca), authorityMap("one/other", otherCA),
		newGateway("strict", "", frontendTLS("ca", "AllowValidOnly")), attached("strict", "[]", "a"),
		newGateway("lax", "lax.test", frontendTLS("ca", "AllowInsecureFallback")), attached("lax", "[]", "b"),
		newGateway("rival", "both.test", frontendTLS("ca", "AllowInsecureFallback")), attached("rival", "[]", "b"),
		newGateway("newer", "both.test", frontendTLS("other", "AllowValidOnly")), attached("newer", "[]", "a"),
		newGateway("open", "*.open.test", ""), attached("open", "[x.open.test, "+strings.Repeat("x", 64)+".open.test]", "b"),
		newIngress("two/shop", "", "shop.test / a"),
	), newSettings(t))
	for _, c := range []struct {
		name, host string
		cert       *tls.Certificate
		want       string
	}{
		{"any.test", "any.test", known, "200 one/a"},
		{"any.test", "any.test", foreign, "refused"},
		{"any.test", "any.test", none, "refused"},
		{"shop.test", "shop.test", none, "200 two/a"},
		{"shop.test", "any.test", none, "421"},
		{"shop.test", "[shop.test]", none, "421"},
		{"lax.test", "lax.test", foreign, "200 one/b"},
		{"lax.test", "any.test", foreign, "421"},
		{"both.test", "both.test", known, "refused"},
		{"both.test", "both.test", foreign, "200 one/a"},
		{"x.open.test", "x.open.test", none, "200 one/b"},
		{"y.open.test", "y.open.test", none, "404"}, // no route of the strict Gateway serves where it is not asked for
	} {
		if got := sendAs(t, g, httpsListener, c.name, c.host, c.cert); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s for %s: got %q, want %q", c.name, c.host, got, c.want)
		}
	}
	gwtest.Contains(t, describeConditions(&result.Report), "rival Accepted=False/NotAllowedByListeners", "lax InsecureFrontendValidationMode=True")
}

func TestNoObjectGoesAroundADemandForCertificates(t *testing.T) {
	operators, tenants := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	objects := newCluster(t, append(secureService(t, "one/s", tenants), tlsSecret(t, "one/tls", "*.test"), authorityMap("one/ca", tenants),
		"Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: https, port: 443, protocol: HTTPS, hostname: own.test, tls: {certificateRefs: [{name: tls}]}}], "+
			frontendTLS("ca", "AllowValidOnly")+"}",
		"Gateway one/raw spec: {gatewayClassName: gw, listeners: [{name: tls, port: 443, "+passthrough+"}]}",
		newRoute("one/app", "[]", "{"+to("a")+"}"), newIngress("two/shop", "", "shop.test / a"),
		"TLSRoute one/raw spec: {parentRefs: [{name: raw}], hostnames: [raw.test, own.test], rules: [{"+to("s")+"}]}",
	)...)
	certificates := map[string]*tls.Certificate{"none": {}, "operator": new(operators.Issue(t, "a").Certificate), "tenant": new(tenants.Issue(t, "a").Certificate)}
	for defaults, responses := range map[string]map[string]string{
		"{}": {"raw.test none": "200 one/s", "own.test none": "refused"},
		fmt.Sprintf("listeners: {https: {tls: {client_ca: %q}}}", operators.CertFile): {
			"shop.test none": "refused", "shop.test operator": "200 two/a", "raw.test none": "refused", "own.test tenant": "refused", "own.test operator": "503",
		},
	} {
		settings := newSettings(t)
		loading(t, defaults)(settings)
		_, g := serve(t, objects, settings)
		for request, want := range responses {
			host, client, _ := strings.Cut(request, " ")
			if got := sendAs(t, g, httpsListener, host, host, certificates[client]); !strings.HasPrefix(got, want) {
				t.Errorf("%s under %s: got %q, want %q", request, defaults, got, want)
			}
		}
	}
}

func TestLostAuthorityAdmitsNoClient(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	for name, configMap := range map[string]string{"missing": "ConfigMap one/other", "invalid": "ConfigMap one/ca data: {ca.crt: text}"} {
		result, g := serve(t, newCluster(t, tlsSecret(t, "one/tls", "*.test"), configMap,
			"Gateway one/web spec: {gatewayClassName: gw, listeners: [{name: https, port: 443, protocol: HTTPS, hostname: own.test, tls: {certificateRefs: [{name: tls}]}}], "+
				frontendTLS("ca", "AllowValidOnly")+"}",
			newIngress("one/site", "", "own.test / a", "open.test / a"),
		), newSettings(t))
		for _, cert := range []*tls.Certificate{{}, new(ca.Issue(t, "till").Certificate)} {
			gwtest.Equal(t, name, sendAs(t, g, httpsListener, "own.test", "own.test", cert), "refused")
			gwtest.Contains(t, sendAs(t, g, httpsListener, "open.test", "own.test", cert), "421")
			gwtest.Contains(t, sendAs(t, g, httpsListener, "open.test", "open.test", cert), "200 one/a")
		}
		gwtest.Contains(t, describeConditions(&result.Report), "web.https Accepted=False/NoValidCACertificate")
	}
}
