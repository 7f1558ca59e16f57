package statefun

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/youmark/pkcs8"
)

func TestTLSKeysReachAServerThatAsksForACertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	server.StartTLS()
	defer server.Close()

	dir, pair := t.TempDir(), server.TLS.Certificates[0]
	save := func(name, kind string, der []byte, err error) {
		if err != nil {
			t.Fatal(err)
		}
		write(t, dir, name, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	save("cert.pem", "CERTIFICATE", pair.Certificate[0], nil)
	der, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	save("key.pem", "PRIVATE KEY", der, err)
	der, err = pkcs8.MarshalPrivateKey(pair.PrivateKey, []byte("s3cret"), nil)
	save("locked.pem", "ENCRYPTED PRIVATE KEY", der, err)
	write(t, dir, "password", "s3cret\r\n")
	t.Setenv("HOME", dir)

	const both = "trust_cacerts: cert.pem, client_cert: cert.pem, "
	for keys, fault := range map[string]string{
		both + "client_key: ~/key.pem":                                 "",
		both + `client_key: "file://` + dir + `/key.pem"`:              "",
		both + `client_key: "classpath:/key.pem"`:                      "",
		both + "client_key: locked.pem, client_key_password: password": "",
		both + "client_key: locked.pem":                                "set client_key_password",
		both + "client_key: locked.pem, client_key_password: cert.pem": "password is wrong",
		both + "client_key: locked.pem, client_key_password: s3cret":   "must name a readable file",
		both + `client_key: "classpath:gone"`:                          "beside the module file",
		"client_cert: cert.pem":                                        "needs client_key",
		"trust_cacerts: key.pem":                                       "no PEM certificate",
	} {
		m, err := Load(write(t, dir, "module.yaml", document("a/*", server.URL, "  transport: {"+keys+"}\n")))
		if fault != "" {
			if err == nil || !strings.Contains(err.Error(), fault) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%s: got %v, want %s", keys, err, fault)
			}
			continue
		}
		if err != nil {
			t.Fatalf("%s: %v", keys, err)
		}
		client := http.Client{Transport: &http.Transport{TLSClientConfig: m.Endpoints[0].TLS, DisableKeepAlives: true}}
		response, err := client.Get(server.URL)
		if err != nil {
			t.Fatalf("%s: %v", keys, err)
		}
		response.Body.Close()
	}
}
