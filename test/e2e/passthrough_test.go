package e2e_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/gw/gw/internal/gwtest"
)

// passthroughSite is a gateway with a certificate of its own, and an endpoint with another.
type passthroughSite struct {
	*gwtest.Gateway
	t         *testing.T
	keys, own string // of the listener; the endpoint
}

const ownCertificate = "own"

// startPassthrough takes the listener's keys, in which CERT stands for gw's certificate.
func startPassthrough(t *testing.T, listener, routes string) *passthroughSite {
	ca := gwtest.NewAuthority(t)
	gws, own := ca.Issue(t, "gw"), ca.Issue(t, ownCertificate)
	s := &passthroughSite{t: t, keys: strings.ReplaceAll(listener, "CERT", fmt.Sprintf("cert: %q, key: %q", gws.CertFile, gws.KeyFile))}
	s.own = gwtest.RawUpstream(t, func(c *gwtest.RawConn) {
		secure := tls.Server(c.Conn, &tls.Config{Certificates: []tls.Certificate{own.Certificate}})
		_, _ = io.Copy(secure, secure)
	})
	s.Gateway = gwtest.Start(t, s.yaml(routes))
	return s
}

func (s *passthroughSite) yaml(routes string) string {
	return fmt.Sprintf(`
listeners: {main: {address: "127.0.0.1:0", %s}, plain: {address: "127.0.0.1:0"}}
pools: {own: {endpoints: ["https://%s"]}}
routes: [%s]`, s.keys, s.own, strings.ReplaceAll(routes, "PASS", "passthrough: true, pool: own"))
}

// handshake returns the name in the certificate that the client gets, or "refused".
func (s *passthroughSite) handshake(conn net.Conn, name string) (*gwtest.RawConn, string) {
	c := tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if c.Handshake() != nil {
		return nil, "refused"
	}
	return gwtest.WrapConn(s.t, c), c.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func (s *passthroughSite) dial(name string) (*gwtest.RawConn, string) {
	return s.handshake(gwtest.Dial(s.t, s.Address()), name)
}

func TestWhoEndsTLS(t *testing.T) {
	type row struct{ listener, routes, want string }
	const secure, office = "tls: {CERT}", "allow: [10.0.0.0/8]"
	gwtest.Cases(t, map[string]row{
		"exact host":     {secure, "{host: a.test, PASS}, {respond: {}}", "a.test=own A.Test=own b.a.test=gw =gw"},
		"wildcard":       {secure, "{host: '*.test', PASS}, {host: b.test, path: /x, respond: {}}, {host: '*.c.test', respond: {}}", "a.test=own b.test=gw x.b.test=own x.c.test=gw test=gw"},
		"any host":       {secure, "{PASS}, {host: b.test, respond: {}}", "a.test=own =own b.test=gw"},
		"same host":      {secure, "{host: a.test, respond: {}}, {host: a.test, PASS}", "a.test=own"},
		"redirect":       {secure, "{host: '*.test', PASS}, {host: a.test, redirect: {scheme: https}}", "a.test=own"},
		"other listener": {secure, "{host: a.test, listeners: [plain], PASS}, {host: '*.in', PASS}, {host: b.in, listeners: [plain], respond: {}}", "a.test=gw b.in=own"},
		"no certificate": {"tls: {}", "{host: a.test, PASS}", "a.test=own b.test=refused"},
		"no tls":         {"", "{host: '*.test', PASS}, {host: a.test, respond: {}}", "a.test=own other=refused"},

		"allow":               {secure, "{host: a.test, PASS, " + office + "}, {host: b.test, PASS, allow: [127.0.0.0/8]}", "a.test=refused b.test=own"},
		"deny":                {secure, "{host: a.test, PASS, deny: [127.0.0.1/32]}", "a.test=refused"},
		"list of a path":      {secure, "{host: a.test, PASS}, {host: b.test, PASS, public: true}, {host: c.test, PASS, tenant: c}, {path: /admin, respond: {}, " + office + "}", "a.test=refused b.test=own c.test=own"},
		"list of the host":    {secure, "{host: a.test, PASS}, {host: a.test, respond: {}, " + office + "}", "a.test=refused"},
		"list of wider hosts": {secure, "{host: a.test, PASS}, {respond: {}, " + office + "}, {host: '*.test', PASS, " + office + "}", "a.test=own b.test=refused"},
		"list of one name":    {"", "{host: '*.test', PASS}, {host: a.test, respond: {}, " + office + "}, {host: '*.b.test', path: /x, respond: {}, " + office + "}", "a.test=refused x.b.test=refused c.test=own"},
		"limit of one name":   {"", "{PASS}, {host: a.test, respond: {}, rate_limit: {requests: 1}}", "a.test=refused b.test=own"},
		"list of elsewhere":   {secure, "{host: a.test, PASS}, {host: a.test, listeners: [plain], respond: {}, " + office + "}", "a.test=own"},
	}, func(t *testing.T, row row) {
		s := startPassthrough(t, row.listener, row.routes)
		for pair := range strings.FieldsSeq(row.want) {
			name, want, _ := strings.Cut(pair, "=")
			c, got := s.dial(name)
			gwtest.Equal(t, "the certificate for "+name, got, want)
			if got == ownCertificate {
				wantEcho(t, c)
			}
		}
	})
}

func TestNoRequestReachesAPassthroughPool(t *testing.T) {
	t.Parallel()
	s := startPassthrough(t, "tls: {CERT}", "{host: a.test, PASS}, {host: b.test, PASS}, {host: a.test, redirect: {scheme: https}}, {respond: {}}")
	for _, protocol := range []string{"h1-tls", "h2"} {
		client := gwtest.HTTPClient(t, protocol, &tls.Config{ServerName: "www.test", InsecureSkipVerify: true})
		for host, want := range map[string]int{"a.test": 421, "B.test.:443": 421, "www.test": 200} {
			req := gwtest.NewRequest(t, "GET", "https://"+s.Address(), nil)
			req.Host = host
			resp, err := client.Do(req)
			gwtest.Must(t, err)
			gwtest.Must(t, resp.Body.Close())
			gwtest.Equal(t, protocol+" for "+host, resp.StatusCode, want)
		}
	}
	plain := gwtest.Dial(t, s.Addr("plain").String())
	gwtest.Equal(t, "the host's own plain route", plain.Ask("GET /", "Host: a.test").StatusCode, 308)
	gwtest.Equal(t, "any host's plain route", plain.Ask("GET /", "Host: b.test").StatusCode, 200)
	s.AwaitMetric(2, "gw_requests_total", `route="a.test/"`, `code="421"`)
	s.AwaitMetric(0, "gw_endpoint_attempts_total")
}

func TestPassthroughHostIsNotServedOverHTTP3(t *testing.T) {
	t.Parallel()
	s := startPassthrough(t, "tls: {CERT, http3: true}", "{host: a.test, PASS}, {respond: {}}")
	c := gwtest.NewHTTP3Client(t, s.Address(), &tls.Config{ServerName: "a.test", InsecureSkipVerify: true})
	for host, want := range map[string]int{"a.test": 421, "b.test": 200} {
		c.URL = "https://" + host // it dials the gateway for any
		c.Want(want, "GET /", "")
	}
}

// splitHello sends a client's first record as many, behind a prefix, with a write for each byte.
type splitHello struct {
	net.Conn
	prefix string
	done   bool
}

func (c *splitHello) Write(p []byte) (int, error) {
	if c.done {
		return c.Conn.Write(p)
	}
	c.done = true
	out := []byte(c.prefix)
	for rest := p[5:]; len(rest) > 0; {
		n := min(len(rest), 3)
		out = append(append(out, p[0], p[1], p[2], 0, byte(n)), rest[:n]...)
		rest = rest[n:]
	}
	for i := range out {
		if _, err := c.Conn.Write(out[i : i+1]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func TestClientHelloInPiecesBehindAProxyHeader(t *testing.T) {
	t.Parallel()
	s := startPassthrough(t, "tls: {CERT}, proxy_protocol: true, trusted_proxies: [127.0.0.1/32]", "{host: a.test, PASS, allow: [192.0.2.1/32]}, {respond: {}}")
	for _, row := range [][3]string{{"192.0.2.1", "a.test", ownCertificate}, {"192.0.2.2", "a.test", "refused"}, {"192.0.2.2", "b.test", "gw"}} {
		_, got := s.handshake(&splitHello{Conn: gwtest.Dial(t, s.Address()), prefix: "PROXY TCP4 " + row[0] + " 10.0.0.1 1 443\r\n"}, row[1])
		gwtest.Equal(t, row[0]+" for "+row[1], got, row[2])
	}
}

func TestListenerWithPassthroughStillJudgesHandshakes(t *testing.T) {
	t.Parallel()
	hasty := startPassthrough(t, "tls: {CERT}, header_timeout: 50ms", "{host: a.test, PASS}")
	for _, sent := range []string{"", "\x16\x03\x01\x02\x00\x01"} {
		_, _ = io.ReadAll(gwtest.Dial(t, hasty.Address()).Send(sent))
	}
	hasty.AwaitMetric(2, "gw_tls_handshake_errors_total", `reason="timeout"`)

	s := startPassthrough(t, "tls: {CERT}", "{PASS}")
	gwtest.Equal(t, "plain HTTP", gwtest.Dial(t, s.Address()).Ask("GET /").StatusCode, 400)
	s.AwaitMetric(0, "gw_endpoint_attempts_total")
}

func TestReloadEndsOnlyThePassthroughConnectionsThatItRefuses(t *testing.T) {
	type row struct {
		before, after string
		ends          bool
	}
	const open, guarded = "{host: a.test, PASS}", "{host: a.test, PASS, allow: [127.0.0.1/32]}"
	gwtest.Cases(t, map[string]row{
		"no change":             {guarded, guarded, false},
		"open route removed":    {open, "{respond: {}}", false},
		"guarded route removed": {guarded, "{respond: {}}", true},
		"own list":              {open, "{host: a.test, PASS, deny: [127.0.0.0/8]}", true},
		"inherited list":        {open, open + ", {path: /admin, respond: {}, deny: [127.0.0.0/8]}", true},
		"another host's list":   {open, open + ", {host: b.test, PASS, deny: [127.0.0.0/8]}", false},
	}, func(t *testing.T, row row) {
		s := startPassthrough(t, "tls: {CERT}", row.before)
		c, _ := s.dial("a.test")
		wantEcho(t, c)
		gwtest.Reload(t, s.Gateway, s.yaml(row.after))
		if row.ends {
			wantReset(t, c)
		} else {
			wantEcho(t, c)
		}
	})
}

func TestLargeClientHelloIsCountedInMemory(t *testing.T) {
	t.Parallel()
	s := startPassthrough(t, "tls: {CERT}", "{host: a.test, PASS}")
	const head, size = "\x16\x03\x01\x40\x00", 16 << 10 // of a record
	c := gwtest.Dial(t, s.Address()).Send(head + "\x01\x00\xff\xff" + strings.Repeat("x", size-4))
	c.Send(strings.Repeat(head+strings.Repeat("x", size), 2))
	gwtest.Await(t, "its copies to count", func() bool { return s.Metric("gw_memory_bytes", `share="connections"`) > 2*3*size })
	gwtest.Must(t, c.Close())
	s.AwaitMetric(0, "gw_memory_bytes", `share="connections"`)
}
