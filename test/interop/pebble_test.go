package interop

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/miekg/dns"

	"github.com/gw/gw/internal/gwtest"
)

// pebble is an ACME authority on loopback, and the ports of the site that it validates.
type pebble struct {
	*process
	address, management, directory string
	plain, secure                  string // gw's listeners
	roots                          *x509.CertPool
}

func newPebble(t *testing.T) *pebble {
	p := &pebble{address: gwtest.FreeAddress(t), management: gwtest.FreeAddress(t), plain: gwtest.FreeAddress(t), secure: gwtest.FreeAddress(t)}
	p.directory = "https://" + p.address + "/dir"
	return p
}

// start runs it so that only one kind of challenge can reach gw. own is the certificate of its directory.
func (p *pebble) start(t *testing.T, own certificate, challenge string, lifetimeSeconds int) {
	t.Helper()
	httpAddress, tlsAddress := p.plain, gwtest.FreeAddress(t)
	if challenge == "tls-alpn-01" {
		httpAddress, tlsAddress = tlsAddress, p.secure
	}
	_, httpPort, _ := net.SplitHostPort(httpAddress)
	_, tlsPort, _ := net.SplitHostPort(tlsAddress)
	config := gwtest.File(t, "pebble.json", fmt.Sprintf(`{"pebble": {"listenAddress": %q, "managementListenAddress": %q,
		"certificate": %q, "privateKey": %q, "httpPort": %s, "tlsPort": %s, "certificateValidityPeriod": %d}}`,
		p.address, p.management, own.certFile, own.keyFile, httpPort, tlsPort, lifetimeSeconds))
	cmd := exec.Command(program(t, "pebble", "pebble"), "-config", config, "-dnsserver", serveLoopbackDNS(t))
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	p.process = start(t, cmd)
	p.awaitPort(t, p.management)
	p.awaitPort(t, p.address)

	transport := newTransport(t, http1TLS)
	transport.TLSClientConfig = own.trusted()
	resp, err := newClient(transport).Get("https://" + p.management + "/roots/0")
	gwtest.Must(t, err)
	defer resp.Body.Close()
	root, err := io.ReadAll(resp.Body)
	gwtest.Must(t, err)
	p.roots = x509.NewCertPool()
	p.roots.AppendCertsFromPEM(root)
}

// serveLoopbackDNS gives every name the address 127.0.0.1.
func serveLoopbackDNS(t *testing.T) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	gwtest.Must(t, err)
	started := make(chan struct{})
	server := &dns.Server{PacketConn: conn, NotifyStartedFunc: func() { close(started) }}
	server.Handler = dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if q := query.Question[0]; q.Qtype == dns.TypeA {
			reply.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: q.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply)
	})
	go func() { _ = server.ActivateAndServe() }()
	<-started
	t.Cleanup(func() { _ = server.Shutdown() })
	return conn.LocalAddr().String()
}

// awaitCertificate waits until gw shows, for host, a certificate that Pebble has issued and that is not former.
func (p *pebble) awaitCertificate(t *testing.T, host string, former *x509.Certificate) (leaf *x509.Certificate) {
	t.Helper()
	eventually(t, "a new certificate for "+host, func() bool {
		leaf = p.shown(host)
		return leaf != nil && !leaf.Equal(former)
	})
	return leaf
}

// shown returns nil unless the certificate is valid. With TLS 1.3, a missing client certificate shows only later.
func (p *pebble) shown(host string) *x509.Certificate {
	conn, err := tls.Dial("tcp", p.secure, &tls.Config{ServerName: host, RootCAs: p.roots, MinVersion: tls.VersionTLS13})
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

// site is a config in which a redirect, a guard and a client certificate stand in the way of every challenge.
func (p *pebble) site(own certificate, hosts string) string {
	return fmt.Sprintf(`
acme: {directory: %q, ca: %q, email: ops@shop.test}
admin: {address: "127.0.0.1:0"}
listeners:
  plain: {address: %q}
  secure: {address: %q, tls: {acme: true, min_version: "1.3", client_ca: %[2]q}}
routes:
  - {listeners: [plain], allow: [192.0.2.0/24], redirect: {scheme: https}}
  - {listeners: [secure], hosts: [%[5]s], respond: {body: shop}}
`, p.directory, own.certFile, p.plain, p.secure, hosts)
}

func TestPebbleIssuesAndRenewsByEachChallenge(t *testing.T) {
	for _, challenge := range []string{"tls-alpn-01", "http-01"} {
		t.Run(challenge, func(t *testing.T) {
			t.Parallel()
			p, own := newPebble(t), newCertificate(t)
			p.start(t, own, challenge, 15)
			g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", p.site(own, "shop.test")))
			first := p.awaitCertificate(t, "shop.test", nil)
			renewed := p.awaitCertificate(t, "shop.test", first)
			if used, lifetime := renewed.NotBefore.Sub(first.NotBefore), first.NotAfter.Sub(first.NotBefore); used < lifetime/2 {
				t.Errorf("renewed after %v of %v", used, lifetime)
			}
			if metrics := get(t, "http://"+g.admin+"/metrics"); !strings.Contains(metrics, `gw_certificate_expiry_timestamp_seconds{listener="secure",name="shop.test"}`) {
				t.Errorf("no expiry in:\n%s", metrics)
			}
		})
	}
}

func TestPebbleComesLateAndGoesAway(t *testing.T) {
	t.Parallel()
	p, own := newPebble(t), newCertificate(t)
	config := gwtest.File(t, "gw.yaml", p.site(own, "shop.test"))
	g := launch(t, "run", "-c", config)
	troubled := func() bool {
		return strings.Contains(get(t, "http://"+g.admin+"/metrics"), `gw_component_health{kind="certificates",name="secure"} 1`)
	}
	eventually(t, "the failure to show", troubled)

	p.start(t, own, "http-01", 3600)
	shop := p.awaitCertificate(t, "shop.test", nil)
	eventually(t, "the failure to go", func() bool { return !troubled() })

	gwtest.Must(t, os.WriteFile(config, []byte(p.site(own, "shop.test, api.test, docs.test")), 0o600))
	gwtest.Must(t, g.cmd.Process.Signal(syscall.SIGHUP))
	p.awaitCertificate(t, "api.test", nil)
	docs := p.awaitCertificate(t, "docs.test", nil)
	if !shop.Equal(p.shown("shop.test")) {
		t.Error("the reload changed the certificate of a host that stayed")
	}

	g.end(syscall.SIGTERM)
	stored, err := filepath.Glob(filepath.Join(filepath.Dir(config), "gw.state/acme/certificates/*/docs.test/*.crt"))
	if err != nil || len(stored) != 1 {
		t.Fatalf("stored: %v, %v", stored, err)
	}
	// The records go first, and then the account's key too.
	for _, pattern := range []string{"*/*/*/*.json", "acme/*/users/*/*.json", "acme/*/users/*/*.key"} {
		damaged, _ := filepath.Glob(filepath.Join(filepath.Dir(config), "gw.state/acme", pattern))
		if len(damaged) == 0 {
			t.Fatalf("no file is %s", pattern)
		}
		for _, file := range append(damaged, stored[0]) {
			gwtest.Must(t, os.WriteFile(file, nil, 0o600))
		}
		g = launch(t, "run", "-c", config)
		docs = p.awaitCertificate(t, "docs.test", docs)
		eventually(t, "the certificate to be stored", func() bool {
			stat, err := os.Stat(stored[0])
			return err == nil && stat.Size() > 0
		})
		g.end(syscall.SIGTERM)
	}

	p.end(syscall.SIGKILL)
	launch(t, "run", "-c", config)
	if !shop.Equal(p.shown("shop.test")) {
		t.Error("the first handshake after a restart did not get the stored certificate")
	}
}

func TestPebbleKnowsTheFolderOfTheLastRelease(t *testing.T) {
	t.Parallel()
	p, own := newPebble(t), newCertificate(t)
	p.start(t, own, "http-01", 3600)
	config := gwtest.File(t, "gw.yaml", p.site(own, "shop.test"))
	former := start(t, exec.Command(buildLastRelease(t), "run", "-c", config))
	shop := p.awaitCertificate(t, "shop.test", nil)
	former.end(syscall.SIGTERM)
	accountKeys := func() (text string) {
		files, _ := filepath.Glob(filepath.Join(filepath.Dir(config), "gw.state/acme/acme/*/users/*/*.key"))
		for _, file := range files {
			key, err := os.ReadFile(file)
			gwtest.Must(t, err)
			text += string(key)
		}
		return text
	}
	before := accountKeys()

	gwtest.Must(t, os.WriteFile(config, []byte(p.site(own, "shop.test, api.test")), 0o600))
	launch(t, "run", "-c", config)
	p.awaitCertificate(t, "api.test", nil)
	if !shop.Equal(p.shown("shop.test")) {
		t.Error("the stored certificate does not serve")
	}
	if after := accountKeys(); before == "" || after != before {
		t.Errorf("the account's key was %q, and is %q", before, after)
	}
}

// TestPebbleBehindLimitsAndAdvice adds to Pebble what its version in Debian lacks: a rate limit, and renewal information.
func TestPebbleBehindLimitsAndAdvice(t *testing.T) {
	t.Parallel()
	p, own := newPebble(t), newCertificate(t)
	p.start(t, own, "http-01", 3600)
	transport := newTransport(t, http1TLS)
	transport.TLSClientConfig = own.trusted()
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "https", Host: p.address})
	proxy.Transport = transport
	var orders, issued, replacing atomic.Int32 // a certificate takes two orders if gw first tries the other challenge
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var signed struct{ Payload string }
		_ = json.Unmarshal(body, &signed) // a GET has none
		if payload, _ := base64.RawURLEncoding.DecodeString(signed.Payload); bytes.Contains(payload, []byte(`"replaces"`)) {
			replacing.Add(1)
		}
		if strings.HasPrefix(r.URL.Path, "/finalize-order/") {
			issued.Add(1)
		}
		switch {
		case r.URL.Path == "/dir":
			fmt.Fprintf(w, `{"newNonce": "%[1]s/nonce-plz", "newAccount": "%[1]s/sign-me-up", "newOrder": "%[1]s/order-plz", "renewalInfo": "%[1]s/advice"}`, "https://"+r.Host)
		case strings.HasPrefix(r.URL.Path, "/advice/"):
			year := 2200
			if issued.Load() == 1 { // the first certificate is to be revoked
				year = 2000
			}
			fmt.Fprintf(w, `{"suggestedWindow": {"start": "%[1]d-01-01T00:00:00Z", "end": "%[1]d-01-02T00:00:00Z"}}`, year)
		case r.URL.Path == "/order-plz" && orders.Add(1) == 1:
			w.Header().Set("Retry-After", "7")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			w.Header().Del("Content-Type")
			proxy.ServeHTTP(w, r)
		}
	}))
	pair, err := tls.LoadX509KeyPair(own.certFile, own.keyFile)
	gwtest.Must(t, err)
	front.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	front.StartTLS()
	t.Cleanup(front.Close)
	p.directory = front.URL + "/dir"

	g := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", p.site(own, "shop.test")))
	p.awaitCertificate(t, "shop.test", p.awaitCertificate(t, "shop.test", nil))
	if log := g.output(t); !strings.Contains(log, `"retry_in":"7s"`) || issued.Load() != 2 || replacing.Load() == 0 {
		t.Errorf("%d certificates, %d orders that replace one, and the log:\n%s", issued.Load(), replacing.Load(), log)
	}
}

func TestPebbleSecuresADomainWithNoFile(t *testing.T) {
	p, own := newPebble(t), newCertificate(t)
	p.start(t, own, "http-01", 3600)
	t.Setenv("SSL_CERT_FILE", own.certFile)
	t.Setenv("STATE_DIRECTORY", t.TempDir())
	upstream := launch(t, "run", "-c", gwtest.File(t, "gw.yaml", `
admin: {address: "127.0.0.1:0"}
listeners: {app: {address: "127.0.0.1:0"}}
routes: [{respond: {body: shop}}]`)).listener(t, "app")
	launch(t, "run", "--domain", "shop.test", "--upstream", upstream, "--acme-directory", p.directory,
		"--listen", p.secure, "--listen-http", p.plain, "--admin", "127.0.0.1:0")
	p.awaitCertificate(t, "shop.test", nil)

	transport := newTransport(t, http1TLS)
	transport.TLSClientConfig = &tls.Config{RootCAs: p.roots}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, map[string]string{"shop.test:80": p.plain, "shop.test:443": p.secure}[address])
	}
	resp, err := (&http.Client{Transport: transport, Timeout: patience}).Get("http://shop.test/cart?id=1")
	gwtest.Must(t, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	gwtest.Must(t, err)
	if url := resp.Request.URL.String(); url != "https://shop.test/cart?id=1" || string(body) != "shop" {
		t.Errorf("%s responded with %q", url, body)
	}
}
