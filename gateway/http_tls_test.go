package gateway_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// httpSecure returns an answer over a new connection, and that connection's state.
func httpSecure(t *testing.T, g *gwtest.Gateway, cfg *tls.Config, lines ...string) (http.Header, *tls.ConnectionState, error) {
	client := httpClient(t, "h1-tls", cfg)
	resp, err := client.Do(httpRequest(t, "GET", "https://"+g.Address(), nil, lines...))
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	return resp.Header, resp.TLS, nil
}

func TestListenerTLS(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	first, second := ca.Issue(t, "first.test", "127.0.0.1"), ca.Issue(t, "*.second.test")
	g := httpMirrored(t, httpKeys{listener: fmt.Sprintf("tls: {cert: %q, key: %q, certificates: [{cert: %q, key: %q}]}",
		first.CertFile, first.KeyFile, second.CertFile, second.KeyFile)})
	type row struct {
		name    string
		version uint16
		shown   string // or the handshake fails
	}
	httpCases(t, map[string]row{
		"no name":  {"", tls.VersionTLS13, "first.test"},
		"wildcard": {"A.second.test", tls.VersionTLS13, "*.second.test"},
		"TLS 1.2":  {"a.second.test", tls.VersionTLS12, "*.second.test"},
		"TLS 1.1":  {"first.test", tls.VersionTLS11, ""},
	}, func(t *testing.T, tc row) {
		cfg := &tls.Config{RootCAs: ca.Pool, ServerName: tc.name, MinVersion: tc.version, MaxVersion: tc.version, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		for _, resumed := range []bool{false, true} {
			header, state, err := httpSecure(t, g, cfg)
			if httpSame(t, fmt.Sprint("refusal: ", err), err != nil, tc.shown == ""); err == nil {
				httpSame(t, "certificate", state.PeerCertificates[0].Subject.CommonName, tc.shown)
				httpSame(t, "resumed", state.DidResume, resumed)
				httpShows(t, header, "Got-X-Forwarded-Proto: https")
			}
		}
	})
}

func TestClientCertificates(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	server, known, foreign := ca.Issue(t, "127.0.0.1"), ca.Issue(t, "till-7"), gwtest.NewAuthority(t).Issue(t, "till-7")
	identity := "Got-Client-Cert-Subject: CN=till-7|Got-Client-Cert: :" + base64.StdEncoding.EncodeToString(known.Leaf.Raw) + ":"
	type row struct {
		auth  string
		cert  tls.Certificate
		shows string // or the handshake fails
	}
	httpCases(t, map[string]row{
		"known":             {"required", known.Certificate, identity},
		"none":              {"required", tls.Certificate{}, ""},
		"foreign":           {"required", foreign.Certificate, ""},
		"optional, known":   {"optional", known.Certificate, identity},
		"optional, none":    {"optional", tls.Certificate{}, "Got-Client-Cert-Subject|Got-Client-Cert"},
		"optional, foreign": {"optional", foreign.Certificate, ""},
	}, func(t *testing.T, tc row) {
		g := httpMirrored(t, httpKeys{listener: fmt.Sprintf("trusted_proxies: [127.0.0.1], tls: {cert: %q, key: %q, client_ca: %q, client_auth: %s}",
			server.CertFile, server.KeyFile, ca.CertFile, tc.auth)})
		cfg := &tls.Config{RootCAs: ca.Pool, ClientSessionCache: tls.NewLRUClientSessionCache(1),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &tc.cert, nil }}
		for range 2 { // the second session is resumed
			header, _, err := httpSecure(t, g, cfg, "Client-Cert: :AA==:", "client-cert-subject: CN=boss", "Client_Cert: x", "Connection: Client-Cert")
			if httpSame(t, fmt.Sprint("refusal: ", err), err != nil, tc.shows == ""); err == nil {
				httpShows(t, header, tc.shows+"|Got-Client_Cert")
			}
		}
	})
}

func TestEndpointTLS(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	server, client := ca.Issue(t, "inner.test"), ca.Issue(t, "gw")
	trust, name := fmt.Sprintf("ca: %q", ca.CertFile), "server_name: inner.test"
	type row struct {
		keys   string
		status int
		body   string
	}
	httpCases(t, map[string]row{
		"unknown authority": {name, 503, ""},
		"wrong name":        {trust, 503, ""},
		"verified":          {trust + ", " + name, 200, "inner.test 0"},
		"unverified":        {"insecure_skip_verify: true", 200, " 0"},
		"with certificate":  {fmt.Sprintf("%s, %s, cert: %q, key: %q", trust, name, client.CertFile, client.KeyFile), 200, "inner.test 1"},
	}, func(t *testing.T, tc row) {
		for _, protocol := range []string{"h1-tls", "h2-tls"} {
			up := httpServe(t, protocol, &tls.Config{Certificates: []tls.Certificate{server.Certificate}, ClientCAs: ca.Pool, ClientAuth: tls.VerifyClientCertIfGiven},
				func(w http.ResponseWriter, r *http.Request) {
					fmt.Fprint(w, r.TLS.ServerName, " ", len(r.TLS.VerifiedChains))
				})
			a := httpDial(t, gwtest.Start(t, httpKeys{pool: "tls: {" + tc.keys + "}"}.yaml(up)).Address()).ask("POST /")
			if httpSame(t, "status", a.StatusCode, tc.status); tc.status == 200 {
				httpSame(t, "name and certificates", a.text, tc.body)
			}
		}
	})
}

func TestUpgradeOverTLSOnBothSidesHalfCloses(t *testing.T) {
	t.Parallel()
	r := httpPairing{"h1-tls", "h1-tls"}.start(t, httpKeys{}, func(w http.ResponseWriter, _ *http.Request) {
		if c, buffered, err := http.NewResponseController(w).Hijack(); err == nil {
			defer c.Close()
			up := (&httpWire{c, t, buffered.Reader}).send(httpLines("HTTP/1.1 101 Go|Connection: upgrade|Upgrade: echo||"))
			up.send(up.take(100))
		}
	})
	raw, err := net.Dial("tcp", r.Address())
	if err != nil {
		t.Fatal(err)
	}
	secure := tls.Client(raw, &tls.Config{RootCAs: r.authority.Pool, ServerName: "127.0.0.1"})
	c := httpWrap(t, secure)
	httpSame(t, "status", c.ask("GET /", "Connection: Upgrade", "Upgrade: echo").StatusCode, 101)
	c.send("ping")
	httpSame(t, "half-close", secure.CloseWrite(), nil)
	httpSame(t, "echo", c.take(100), "ping")
}
