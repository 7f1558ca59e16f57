package gateway_test

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// dialTLS returns a response over a new connection, and that connection's state.
func dialTLS(t *testing.T, g *gwtest.Gateway, cfg *tls.Config, lines ...string) (http.Header, *tls.ConnectionState, error) {
	client := gwtest.HTTPClient(t, "h1-tls", cfg)
	resp, err := client.Do(gwtest.NewRequest(t, "GET", "https://"+g.Address(), nil, lines...))
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	return resp.Header, resp.TLS, nil
}

func TestListenerTLS(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	first, second := ca.Issue(t, "first.test", "127.0.0.1"), ca.Issue(t, "*.second.test")
	g := gwtest.StartEcho(t, gwtest.Keys{Listener: fmt.Sprintf("tls: {cert: %q, key: %q, certificates: [{cert: %q, key: %q}]}",
		first.CertFile, first.KeyFile, second.CertFile, second.KeyFile)})
	type row struct {
		name    string
		version uint16
		shown   string // or the handshake fails
	}
	gwtest.Cases(t, map[string]row{
		"no name":  {"", tls.VersionTLS13, "first.test"},
		"wildcard": {"A.second.test", tls.VersionTLS13, "*.second.test"},
		"TLS 1.2":  {"a.second.test", tls.VersionTLS12, "*.second.test"},
		"TLS 1.1":  {"first.test", tls.VersionTLS11, ""},
	}, func(t *testing.T, tc row) {
		cfg := &tls.Config{RootCAs: ca.Pool, ServerName: tc.name, MinVersion: tc.version, MaxVersion: tc.version, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		for _, resumed := range []bool{false, true} {
			header, state, err := dialTLS(t, g, cfg)
			if gwtest.Equal(t, fmt.Sprint("refusal: ", err), err != nil, tc.shown == ""); err == nil {
				gwtest.Equal(t, "certificate", state.PeerCertificates[0].Subject.CommonName, tc.shown)
				gwtest.Equal(t, "resumed", state.DidResume, resumed)
				gwtest.HasHeaders(t, header, "Got-X-Forwarded-Proto: https")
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
	gwtest.Cases(t, map[string]row{
		"known":              {"required", known.Certificate, identity},
		"none":               {"required", tls.Certificate{}, ""},
		"foreign":            {"required", foreign.Certificate, ""},
		"optional, known":    {"optional", known.Certificate, identity},
		"optional, none":     {"optional", tls.Certificate{}, "Got-Client-Cert-Subject|Got-Client-Cert"},
		"requested, known":   {"requested", known.Certificate, identity},
		"requested, foreign": {"requested", foreign.Certificate, "Got-Client-Cert-Subject|Got-Client-Cert"},
		"optional, foreign":  {"optional", foreign.Certificate, ""},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Listener: fmt.Sprintf("trusted_proxies: [127.0.0.1], tls: {cert: %q, key: %q, client_ca: %q, client_auth: %s}",
			server.CertFile, server.KeyFile, ca.CertFile, tc.auth)})
		cfg := &tls.Config{RootCAs: ca.Pool, ClientSessionCache: tls.NewLRUClientSessionCache(1),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &tc.cert, nil }}
		for range 2 { // the second session is resumed
			header, _, err := dialTLS(t, g, cfg, "Client-Cert: :AA==:", "client-cert-subject: CN=boss", "Client_Cert: x", "Connection: Client-Cert")
			if gwtest.Equal(t, fmt.Sprint("refusal: ", err), err != nil, tc.shows == ""); err == nil {
				gwtest.HasHeaders(t, header, tc.shows+"|Got-Client_Cert")
			}
		}
	})
}

func TestEndpointTLS(t *testing.T) {
	ca := gwtest.NewAuthority(t)
	server, client := ca.Issue(t, "inner.test", "spiffe://inner.test/api"), ca.Issue(t, "gw")
	trust, name := fmt.Sprintf("ca: %q", ca.CertFile), "server_name: inner.test"
	type row struct {
		keys   string
		status int
		body   string
	}
	gwtest.Cases(t, map[string]row{
		"unknown authority":         {name, 503, ""},
		"wrong name":                {trust, 503, ""},
		"verified":                  {trust + ", " + name, 200, "inner.test 0"},
		"one of the names":          {trust + ", server_name: asked.test, names: [other.test, inner.test]", 200, "asked.test 0"},
		"a URI":                     {trust + ", names: ['spiffe://inner.test/api']", 200, " 0"},
		"none of the names":         {trust + ", " + name + ", names: [other.test, 'spiffe://inner.test/web']", 503, ""},
		"a name, unknown authority": {"names: [inner.test]", 503, ""},
		"unverified":                {"insecure_skip_verify: true", 200, " 0"},
		"with certificate":          {fmt.Sprintf("%s, %s, cert: %q, key: %q", trust, name, client.CertFile, client.KeyFile), 200, "inner.test 1"},
	}, func(t *testing.T, tc row) {
		for _, protocol := range []string{"h1-tls", "h2-tls"} {
			up := gwtest.Serve(t, protocol, &tls.Config{Certificates: []tls.Certificate{server.Certificate}, ClientCAs: ca.Pool, ClientAuth: tls.VerifyClientCertIfGiven},
				func(w http.ResponseWriter, r *http.Request) {
					fmt.Fprint(w, r.TLS.ServerName, " ", len(r.TLS.VerifiedChains))
				})
			a := gwtest.Dial(t, gwtest.Start(t, gwtest.Keys{Pool: "tls: {" + tc.keys + "}"}.YAML(up)).Address()).Ask("POST /")
			if gwtest.Equal(t, "status", a.StatusCode, tc.status); tc.status == 200 {
				gwtest.Equal(t, "name and certificates", a.Text, tc.body)
			}
		}
	})
}

func TestUpgradeOverTLSOnBothSidesHalfCloses(t *testing.T) {
	t.Parallel()
	r := gwtest.Protocols{In: "h1-tls", Out: "h1-tls"}.Start(t, gwtest.Keys{}, func(w http.ResponseWriter, _ *http.Request) {
		if c, buffered, err := http.NewResponseController(w).Hijack(); err == nil {
			defer c.Close()
			up := (&gwtest.RawConn{Conn: c, T: t, In: buffered.Reader}).Send(gwtest.CRLF("HTTP/1.1 101 Go|Connection: upgrade|Upgrade: echo||"))
			up.Send(up.ReadN(100))
		}
	})
	raw, err := net.Dial("tcp", r.Address())
	if err != nil {
		t.Fatal(err)
	}
	secure := tls.Client(raw, &tls.Config{RootCAs: r.Authority.Pool, ServerName: "127.0.0.1"})
	c := gwtest.WrapConn(t, secure)
	gwtest.Equal(t, "status", c.Ask("GET /", "Connection: Upgrade", "Upgrade: echo").StatusCode, 101)
	c.Send("ping")
	gwtest.Equal(t, "half-close", secure.CloseWrite(), nil)
	gwtest.Equal(t, "echo", c.ReadN(100), "ping")
}

// tlsKeys is a listener's tls block.
func tlsKeys(server gwtest.Certificate, more string) string {
	return fmt.Sprintf("tls: {cert: %q, key: %q, %s}", server.CertFile, server.KeyFile, more)
}

func TestClientThatOffersOnlyHTTP10IsServed(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	g := gwtest.StartEcho(t, gwtest.Keys{Listener: tlsKeys(ca.Issue(t, "127.0.0.1"), "")})
	c, err := tls.Dial("tcp", g.Address(), &tls.Config{RootCAs: ca.Pool, NextProtos: []string{"http/1.0"}})
	if err != nil {
		t.Fatal(err)
	}
	gwtest.Equal(t, "status", gwtest.WrapConn(t, c).Send("GET / HTTP/1.0\r\n\r\n").ReadResponse().StatusCode, 200)
}

func TestClientCertSubjectIsOneDistinguishedName(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	g := gwtest.StartEcho(t, gwtest.Keys{Listener: tlsKeys(ca.Issue(t, "127.0.0.1"), "client_ca: "+ca.CertFile)})
	for want, names := range map[string][]string{
		`CN=guest\,OU=admins`:   {"guest,OU=admins"},
		`CN=second,CN=first`:    {"first", "second"},
		`CN=a\\\"b`:             {`a\"b`},
		`CN=Zo\C3\AB\0D\0AX\20`: {"Zoë\r\nX "},
	} {
		cert := reissue(t, ca, "client", func(c *x509.Certificate) {
			c.RawSubject, c.Subject = nil, pkix.Name{}
			for _, name := range names {
				c.Subject.ExtraNames = append(c.Subject.ExtraNames, pkix.AttributeTypeAndValue{Type: asn1.ObjectIdentifier{2, 5, 4, 3}, Value: name})
			}
		})
		header, _, err := dialTLS(t, g, &tls.Config{RootCAs: ca.Pool, Certificates: []tls.Certificate{cert.Certificate}})
		gwtest.Equal(t, fmt.Sprint("subject, with error ", err), header.Get("Got-Client-Cert-Subject"), want)
	}
}

func TestProxyHeaderSaysWhetherTheClientUsedTLS(t *testing.T) {
	const head = "\r\n\r\n\x00\r\nQUIT\n\x21\x11\x00\x14\xc0\x00\x02\x01\x0a\x00\x00\x01\x00\x01\x00\x02\x20\x00\x05"
	type row struct{ trusted, flags, want string }
	gwtest.Cases(t, map[string]row{
		"TLS":             {"127.0.0.1", "\x01", "https"},
		"plain":           {"127.0.0.1", "\x00", "http"},
		"from a stranger": {"10.0.0.1", "\x01", "http"},
	}, func(t *testing.T, tc row) {
		g := gwtest.StartEcho(t, gwtest.Keys{Listener: "proxy_protocol: true, trusted_proxies: [" + tc.trusted + "]"})
		a := gwtest.Dial(t, g.Address()).Send(head + tc.flags + "\x00\x00\x00\x00").Ask("GET /")
		gwtest.Equal(t, "scheme", a.Header.Get("Got-X-Forwarded-Proto"), tc.want)

		g = gwtest.Start(t, "listeners: {main: {address: \"127.0.0.1:0\", proxy_protocol: true, trusted_proxies: ["+tc.trusted+"]}}\n"+
			"routes: [{redirect: {scheme: https}}, {respond: {status: 200}}]")
		a = gwtest.Dial(t, g.Address()).Send(head + tc.flags + "\x00\x00\x00\x00").Ask("GET /")
		gwtest.Equal(t, "served with no redirect", a.StatusCode == 200, tc.want == "https")
	})
}

// prefixed sends its prefix in one piece with the first write.
type prefixed struct {
	net.Conn
	prefix string
}

func (c *prefixed) Write(p []byte) (int, error) {
	_, err := c.Conn.Write(append([]byte(c.prefix), p...))
	c.prefix = ""
	return len(p), err
}

func TestHandshakeMayArriveWithTheProxyHeader(t *testing.T) {
	t.Parallel()
	ca := gwtest.NewAuthority(t)
	g := gwtest.StartEcho(t, gwtest.Keys{Listener: "proxy_protocol: true, trusted_proxies: [127.0.0.1], " + tlsKeys(ca.Issue(t, "app.test"), "")})
	raw := &prefixed{gwtest.Dial(t, g.Address()).Conn, "PROXY TCP4 192.0.2.1 10.0.0.1 1 2\r\n"}
	a := gwtest.WrapConn(t, tls.Client(raw, &tls.Config{RootCAs: ca.Pool, ServerName: "app.test"})).Ask("GET /")
	gwtest.Equal(t, "client", a.Header.Get("Got-X-Forwarded-For"), "192.0.2.1")
}
