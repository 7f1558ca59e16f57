package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/gwtest"
)

// oneSession offers its last session to every name, as a client may.
type oneSession struct{ last *tls.ClientSessionState }

func (s *oneSession) Get(string) (*tls.ClientSessionState, bool) { return s.last, s.last != nil }

func (s *oneSession) Put(_ string, session *tls.ClientSessionState) { s.last = session }

// subjectAt returns the status and the subject that the endpoint gets, or "refused".
func subjectAt(t *testing.T, client *http.Client, url, host string) string {
	req := gwtest.NewRequest(t, "GET", url, nil)
	req.Host = host
	resp, err := client.Do(req)
	if err != nil {
		return "refused"
	}
	defer resp.Body.Close()
	return fmt.Sprint(resp.StatusCode, " ", gwtest.Response{Response: resp}.ReadAll().Header.Get("Got-Client-Cert-Subject"))
}

func TestClientCertificatesByHost(t *testing.T) {
	partners, staff := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	server, partner, worker := staff.Issue(t, "gw.test"), partners.Issue(t, "partner").Certificate, staff.Issue(t, "worker").Certificate
	text := func(clients string) string {
		return fmt.Sprintf(`
listeners:
  plain: {address: "127.0.0.1:0"}
  main: {address: "127.0.0.1:0", tls: {cert: %q, key: %q, clients: [%s]}}
pools: {app: {endpoints: [%q]}}
routes: [{pool: app}]`, server.CertFile, server.KeyFile, clients, gwtest.Upstream(t, gwtest.Echo))
	}
	g := gwtest.Start(t, text(fmt.Sprintf("{hosts: [API.test], client_ca: %q}, {hosts: ['*.in.test'], client_ca: %q}, {hosts: [open.in.test], client_auth: none}",
		partners.CertFile, staff.CertFile)))
	url, sessions := "https://"+g.Address(), new(oneSession)
	dial := func(name string, cert *tls.Certificate) *http.Client {
		return gwtest.HTTPClient(t, "h1-tls", &tls.Config{ServerName: name, InsecureSkipVerify: true, ClientSessionCache: sessions,
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }})
	}
	none := new(tls.Certificate)
	for _, c := range []struct {
		name, host string
		cert       *tls.Certificate
		want       string
	}{
		{"www.test", "www.test", none, "200 "},
		{"api.test", "api.test", none, "refused"},
		{"www.test", "Api.Test.:443", none, "421 "},
		{"", "api.test", none, "421 "},
		{"Api.test", "api.test", &partner, "200 CN=partner"},
		{"a.in.test", "a.in.test", &partner, "refused"}, // also with the session of the row before
		{"api.test", "a.in.test", &partner, "421 "},
		{"api.test", "www.test", &partner, "200 "},
		{"a.b.in.test", "c.in.test", &worker, "200 CN=worker"},
		{"open.in.test", "open.in.test", none, "200 "},
		{"open.in.test", "a.in.test", none, "421 "},
	} {
		gwtest.Equal(t, c.name+" for "+c.host, subjectAt(t, dial(c.name, c.cert), url, c.host), c.want)
	}
	plain := gwtest.HTTPClient(t, "h1", nil)
	gwtest.Equal(t, "without TLS", subjectAt(t, plain, "http://"+g.Addr("plain").String(), "api.test"), "421 ")
	gwtest.Equal(t, "another host without TLS", subjectAt(t, plain, "http://"+g.Addr("plain").String(), "open.in.test"), "200 ")

	kept := dial("www.test", none)
	gwtest.Equal(t, "before the reload", subjectAt(t, kept, url, "www.test"), "200 ")
	gwtest.Must(t, g.ReloadYAML(text(fmt.Sprintf("{hosts: [www.test], client_ca: %q}", staff.CertFile))))
	gwtest.Equal(t, "after the reload", subjectAt(t, kept, url, "www.test"), "refused")
}

// A host's authorities count alone, whatever another host of the listener has admitted.
func TestHostsDoNotLendTheirClients(t *testing.T) {
	partners, staff := gwtest.NewAuthority(t), gwtest.NewAuthority(t)
	server, partner, worker := staff.Issue(t, "gw.test"), partners.Issue(t, "partner").Certificate, staff.Issue(t, "worker").Certificate
	g := gwtest.Start(t, fmt.Sprintf(`
listeners:
  main:
    address: "127.0.0.1:0"
    tls:
      {cert: %q, key: %q, client_ca: %q, clients: [{hosts: [api.test], client_ca: %q}, {hosts: [open.test], client_auth: none},
        {hosts: [requested.test], client_ca: %[3]q, client_auth: requested}, {hosts: [optional.test], client_ca: %[3]q, client_auth: optional}]}
pools: {app: {endpoints: [%[5]q]}}
routes: [{pool: app}]`, server.CertFile, server.KeyFile, staff.CertFile, partners.CertFile, gwtest.Upstream(t, gwtest.Echo)))
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		sessions := new(oneSession)
		ask := func(name, host string, cert *tls.Certificate) string {
			return subjectAt(t, gwtest.HTTPClient(t, "h1-tls", &tls.Config{ServerName: name, InsecureSkipVerify: true, MaxVersion: version, ClientSessionCache: sessions,
				GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cert, nil }}), "https://"+g.Address(), host)
		}
		none := new(tls.Certificate)
		gwtest.Equal(t, "a name in brackets", ask("open.test", "[open.test]", none), "421 ")
		for name, want := range map[string]string{"requested.test": "200 ", "optional.test": "200 ", "other.test": "refused"} {
			sessions.last = nil
			gwtest.Equal(t, "the first session", ask("api.test", "api.test", &partner), "200 CN=partner")
			gwtest.Equal(t, "resumed at "+name, ask(name, name, none), want)
		}
		sessions.last = nil
		gwtest.Equal(t, "its own client", ask("requested.test", "requested.test", &worker), "200 CN=worker")
		gwtest.Equal(t, "its own client, resumed", ask("requested.test", "requested.test", none), "200 CN=worker")
	}
}

func TestFaultsOfClients(t *testing.T) {
	cfg := &config.Config{Listeners: map[string]config.Listener{"main": {Address: ":1", TLS: &config.ListenerTLS{Cert: "c", Key: "k", Clients: []config.Clients{
		{Hosts: []string{"a.test", "a.test:443", "10.0.0.1"}}, {Hosts: []string{"A.test"}, ClientCA: "ca", ClientAuth: "none"}, {ClientCA: "ca"},
	}}}}}
	gwtest.Contains(t, fmt.Sprint(cfg.Validate()), "clients[0].client_ca", "clients[0].hosts[1]", "clients[0].hosts[2]", "listed twice", "clients[1].client_ca", "clients[2].hosts")
}

func TestPoolCertificatesFromMemory(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	secure := &tls.Config{Certificates: []tls.Certificate{ca.Issue(t, "127.0.0.1").Certificate}, ClientCAs: ca.Pool, ClientAuth: tls.RequireAndVerifyClientCert}
	endpoint := gwtest.Serve(t, "h1-tls", secure, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.TLS.PeerCertificates[0].Subject) })
	held, onDisk := ca.Issue(t, "held"), ca.Issue(t, "on-disk")
	pool := func(ca, cert, key string) config.Pool {
		return config.Pool{Endpoints: []config.Endpoint{{Address: endpoint}}, TLS: &config.PoolTLS{CA: ca, Cert: cert, Key: key}}
	}
	g, err := gateway.Start(&config.Config{
		Admin: config.Admin{Address: "127.0.0.1:0"}, Listeners: map[string]config.Listener{"main": {Address: "127.0.0.1:0"}},
		Pools:  map[string]config.Pool{"held": pool("ours", "ours", "ours"), "files": pool(ca.CertFile, onDisk.CertFile, onDisk.KeyFile)},
		Routes: []config.Route{{Path: "/held", Pool: "held"}, {Path: "/files", Pool: "files"}},
	}, gateway.Options{
		Log:         t.Output(),
		Authorities: func(name string) *x509.CertPool { return map[string]*x509.CertPool{"ours": ca.Pool}[name] },
		Certificate: func(name string) *gateway.Certificate {
			return map[string]*gateway.Certificate{"ours": {Certificate: held.Certificate}}[name]
		},
	})
	gwtest.Must(t, err)
	defer func() { gwtest.Must(t, g.Shutdown(t.Context())) }()
	c := gwtest.NewClient(t, "http://"+g.Addr("main").String())
	gwtest.Equal(t, "from memory", c.Do("GET /held", "").Text, "CN=held")
	gwtest.Equal(t, "from files", c.Do("GET /files", "").Text, "CN=on-disk")
}
