package e2e_test

import (
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

func TestClientCertGuardsARoute(t *testing.T) {
	root, foreign := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	server, billing, shop, stranger := root.Issue(t, "gw.test"), root.Issue(t, "billing"), root.Issue(t, "shop"), foreign.Issue(t, "billing")
	// A root at the end of a chain is no intermediate, and any other certificate is one.
	withRoot, longer := billing.Certificate, billing.Certificate
	withRoot.Certificate, longer.Certificate = [][]byte{billing.Leaf.Raw, root.Leaf.Raw}, [][]byte{billing.Leaf.Raw, shop.Leaf.Raw}
	g := gwtest.Start(t, fmt.Sprintf(`
listeners:
  plain: {address: "127.0.0.1:0"}
  main: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, client_ca: %q, client_auth: requested}}
pools: {app: {endpoints: [%q]}}
routes:
  - {path: /billing, listeners: [plain, main], client_cert: {subject: "^CN=billing$", max_intermediates: 0}, pool: app}
  - {path: /old, replace_prefix: /billing, pool: app}
  - {path: /help, client_cert: {redirect: "https://help.test/?from={path}"}, pool: app}
  - {path: /any, client_cert: {optional: true, headers: {X-Subject: subject, X-Issuer: issuer, X-Verified: verified, X-Pem: pem}}, pool: app}
  - {path: /open, pool: app}`, server.CertFile, server.KeyFile, root.CertFile, gwtest.Upstream(t, gwtest.Echo)))
	none := new(tls.Certificate)
	get := func(address string, cert *tls.Certificate) gwtest.Response {
		client := gwtest.HTTPClient(t, "h1-tls", &tls.Config{InsecureSkipVerify: true,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }})
		resp, err := client.Do(gwtest.NewRequest(t, "GET", address, nil, "X-Subject: CN=root", "X-Verified: SUCCESS"))
		gwtest.Must(t, err)
		defer resp.Body.Close()
		return gwtest.Response{Response: resp}.ReadAll()
	}
	site := "https://" + g.Address()
	for i, c := range []struct {
		path string
		cert *tls.Certificate
		want string
	}{
		{"/billing", &billing.Certificate, "200"}, {"/billing", &withRoot, "200"}, {"/billing", &longer, "403"},
		{"/billing", &shop.Certificate, "403"}, {"/billing", &stranger.Certificate, "403"}, {"/billing", none, "403"},
		{"/old", none, "403"}, {"/old", &billing.Certificate, "200"},
		{"/help", none, "302 https://help.test/?from=/help"}, {"/open", none, "200"},
		{"/any", &shop.Certificate, "200 SUCCESS CN=shop CN=test authority"}, {"/any", &stranger.Certificate, "200 NONE"},
	} {
		r := get(site+c.path, c.cert)
		got := fmt.Sprintln(r.StatusCode, r.Header.Get("Location"), r.Header.Get("Got-X-Verified"), r.Header.Get("Got-X-Subject"), r.Header.Get("Got-X-Issuer"))
		gwtest.Equal(t, fmt.Sprint("row ", i), strings.Join(strings.Fields(got), " "), c.want)
	}
	gwtest.Equal(t, "over plain HTTP", get("http://"+g.Addr("plain").String()+"/billing", none).StatusCode, 403)

	text, err := url.PathUnescape(get(site+"/any", &shop.Certificate).Header.Get("Got-X-Pem"))
	gwtest.Must(t, err)
	gwtest.Equal(t, "the certificate", text, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: shop.Leaf.Raw})))
}
