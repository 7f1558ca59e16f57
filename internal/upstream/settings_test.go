package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/upstream/discovery/dnstest"
)

// serveTLS starts an endpoint that responds with the server name it was asked
// for and whether it saw a certificate, and saves its own as Windows would.
func serveTLS(t *testing.T) (s *server, cert, key string) {
	s = unstarted(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.ServerName+strings.Repeat("+cert", len(r.TLS.PeerCertificates)))
	})
	s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.StartTLS()
	save := func(kind string, der []byte) string {
		file := filepath.Join(t.TempDir(), "file.pem")
		text := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), "\n", "\r\n")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return file
	}
	der, err := x509.MarshalPKCS8PrivateKey(s.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return s, save("CERTIFICATE", s.Certificate().Raw), save("PRIVATE KEY", der)
}

func TestHTTPSEndpointsAreVerified(t *testing.T) {
	s, cert, key := serveTLS(t)
	names := dnstest.Start(t, "example.com. A 127.0.0.1", "node.test. A 127.0.0.1", "_https._tcp.example.com. SRV 0 0 "+s.port()+" node.test.")
	for name, tc := range map[string]struct {
		tls           *config.PoolTLS
		address, want string
	}{
		"unknown authority": {nil, s.URL, "refused"},
		"own CA":            {&config.PoolTLS{CA: cert}, s.URL, ""},
		"server name":       {&config.PoolTLS{CA: cert, ServerName: "example.com"}, s.URL, "example.com"},
		"wrong server name": {&config.PoolTLS{CA: cert, ServerName: "other.test"}, s.URL, "refused"},
		"resolved name":     {&config.PoolTLS{CA: cert}, "https://example.com.:" + s.port(), "example.com"},
		"wrong name":        {&config.PoolTLS{CA: cert}, "https://node.test.:" + s.port(), "refused"},
		"SRV domain":        {&config.PoolTLS{CA: cert}, "https://_https._tcp.example.com.", "example.com"},
		"unverified":        {&config.PoolTLS{InsecureSkipVerify: true}, s.URL, ""},
		"client":            {&config.PoolTLS{CA: cert, Cert: cert, Key: key}, s.URL, "+cert"},
	} {
		r := start(t, config.Pool{TLS: tc.tls, Discovery: config.Discovery{Resolver: names.Addr}}, tc.address).ask("POST")
		if _, ok := errors.AsType[*tls.CertificateVerificationError](r.err); ok && !r.MayHaveRun {
			r.body, r.err = "refused", nil
		}
		if r.err != nil || r.body != tc.want {
			t.Errorf("%s: %q, %v; want %q", name, r.body, r.err, tc.want)
		}
	}
}

func TestReloadKeepsTLSConnectionsUnlessTheMaterialChanges(t *testing.T) {
	s, cert, key := serveTLS(t)
	p := start(t, config.Pool{TLS: &config.PoolTLS{CA: cert}}, s.URL)
	p.ask("GET").is(t, 200, "")

	own, roots := prepare(t, config.Pool{}, s.URL), x509.NewCertPool()
	roots.AddCert(s.Certificate())
	own.UseTLS(&tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12})
	for _, equal := range []*Settings{prepare(t, config.Pool{TLS: &config.PoolTLS{CA: cert}}, s.URL), own} {
		p.Apply(equal)
		p.ask("GET").is(t, 200, "")
	}
	same(t, "connections", s.conns.Load(), 1)

	p.Apply(prepare(t, config.Pool{TLS: &config.PoolTLS{CA: cert, Cert: cert, Key: key}}, s.URL))
	p.ask("GET").is(t, 200, "+cert")
	p.Apply(prepare(t, config.Pool{}, s.URL))
	p.ask("GET").fails(t, false) // its authority is gone
}

func TestPrepareNamesEveryBadFile(t *testing.T) {
	_, cert, key := serveTLS(t)
	missing := filepath.Join(t.TempDir(), "missing.pem")
	for name, files := range map[string]config.PoolTLS{
		"missing": {CA: missing, Cert: missing, Key: missing},
		"swapped": {CA: key, Cert: key, Key: cert},
	} {
		_, err := Prepare(config.Pool{TLS: &files}, pemfile.Authorities)
		errs, _ := errors.AsType[config.Errors](err)
		var keys string
		for _, e := range errs {
			keys += e.Key + " "
		}
		// One fault names both files of a swapped pair.
		same(t, name, keys, map[string]string{"missing": "tls.ca tls.cert tls.key ", "swapped": "tls.ca tls.cert "}[name])
	}
}
