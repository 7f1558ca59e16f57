package gateway_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/gateway"
	"github.com/gw/gw/internal/conf/configfile"
	"github.com/gw/gw/internal/gwtest"
)

// selfSigned returns a certificate and its key, as DER.
func selfSigned(t *testing.T, life time.Duration, names ...string) (cert, key []byte) {
	public, private, err := ed25519.GenerateKey(nil)
	gwtest.Must(t, err)
	leaf := &x509.Certificate{DNSNames: names, NotAfter: time.Now().Add(life)}
	cert, err = x509.CreateCertificate(rand.Reader, leaf, leaf, public, private)
	gwtest.Must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	gwtest.Must(t, err)
	return cert, key
}

func pemFiles(t *testing.T, life time.Duration, names ...string) (cert, key string) {
	certDER, keyDER := selfSigned(t, life, names...)
	return gwtest.File(t, "cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}))),
		gwtest.File(t, "key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

func twoListeners(t *testing.T, cert, key, routes string) *config.Config {
	cfg, err := configfile.Parse("gw.yaml", fmt.Appendf(nil, `
listeners: {http: {address: ":80"}, other: {address: ":8080"}, https: {address: ":443", tls: {cert: %q, key: %q}}}
pools: {app: {endpoints: [a:1], transport: {payload_max_bytes: 1MiB}}}
routes: [%s]`, cert, key, routes), configfile.Options{})
	gwtest.Must(t, err)
	return cfg
}

func TestWarnings(t *testing.T) {
	cert, key := pemFiles(t, time.Hour, "*.a.test")
	const guard, site, secure = "allow: [10.0.0.0/8], pool: app", "{host: x.a.test, pool: app}, ", "{redirect: {scheme: https}}"
	for routes, want := range map[string]string{
		"{pool: app}, {path: /, pool: app}":                                                                `routes[1]: can never match: route "/" (routes[0])`,
		"{methods: [GET, PUT], pool: app}, {methods: [HEAD, GET], pool: app}":                              "routes[1]: can never match",
		"{query: {a: '*'}, pool: app}, {query: {a: b}, pool: app}":                                         "routes[1]: can never match",
		"{query: {a: b}, pool: app}, {query: {a: '*'}, pool: app}":                                         "",
		"{path_regex: a, pool: app}, {path_regex: b, pool: app}, {pool: app}":                              "",
		"{path: /admin, path_regex: ^/users, pool: app}":                                                   "routes[0]: can never match: path_regex sees the whole path",
		"{path: /Admin, path_regex: '(?i)^/admin/u', pool: app}, {path: /a/b, path_regex: ^/a, pool: app}": "",
		"{path_regex: a, pool: app}, {path_regex: a, pool: app}":                                           "routes[1]: can never match",
		site + "{hosts: [x.a.test, y.a.test], pool: app}":                                                  "",
		"{listeners: [http, https], pool: app}, {pool: app}":                                               "",
		"{listeners: [http, https, other], pool: app}, {pool: app}":                                        "routes[1]: can never match",
		"{path: '/u/[0-9]+', pool: app}":                                                                   "routes[0].path: is plain text",
		"{path: /Products(1)/$value, pool: app}":                                                           "",
		"{request_headers: {set: {X-IP: $remote_addr}}, pool: app}":                                        "write {client_ip}",
		"{request_headers: {add: {X-IP: '{client_ip}'}}, pool: app}":                                       "move this header under template",
		"{request_headers: {set: {X-Key: a$secret}}, pool: app}":                                           "",
		"{rewrite_path: /u/$1, pool: app}":                                                                 "name the group",
		"{max_request_bytes: 2MiB, pool: app}":                                                             "raise its transport.payload_max_bytes",
		"{path: /a, methods: [GET], " + guard + "}, {pool: app}":                                           "",
		"{path: /a, methods: [GET], " + guard + "}, {methods: [POST], pool: app}":                          "",
		"{path: /a, " + guard + "}, {path: /a, headers: {X-Canary: '1'}, pool: app}":                       "",
		site + secure: `routes[1].redirect: route "x.a.test/"`,
		"{host: x.a.test, path: /api, pool: app}, " + secure:                                      `routes[1].redirect: route "x.a.test/api"`,
		site + "{path: /old, redirect: {path: /new}}":                                             "routes[1].redirect",
		site + "{redirect: {host: x.a.test}}":                                                     "",
		site + secure + ", {host: x.a.test, listeners: [http, other], redirect: {scheme: https}}": "",
		"{host: x.a.test, listeners: [https], pool: app}, " + secure:                              "",
		"{host: '*.test', pool: app}":                                                             "",
		"{host: y.x.a.test, pool: app}":                                                           `tls.cert: the certificate is for ["*.a.test"]`,
	} {
		got := gateway.Warnings(twoListeners(t, cert, key, routes))
		if len(got) != min(len(want), 1) || !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("%s: got %v, want %q", routes, got, want)
		}
	}
	cert, key = pemFiles(t, -time.Hour, "a.test")
	gwtest.Contains(t, fmt.Sprint(gateway.Warnings(twoListeners(t, cert, key, "{pool: app}"))), "listeners.https.tls.cert: the certificate expired on")
}

func TestRedirectToHTTPSHidesNoCertificateWarning(t *testing.T) {
	cert, key := pemFiles(t, time.Hour, "a.test")
	for _, redirect := range []string{"{scheme: https}", "{to: 'https://{host}{path}?{query}'}"} {
		cfg := twoListeners(t, cert, key, "{host: b.test, listeners: [https], pool: app}, {redirect: "+redirect+"}")
		gwtest.Contains(t, fmt.Sprint(gateway.Warnings(cfg)), "fits the host of no route")
	}
}

func TestDERAndSwappedFilesAreNamed(t *testing.T) {
	check := func(cert, key string) string {
		return fmt.Sprint(gateway.Check(twoListeners(t, cert, key, "{pool: app}")))
	}
	cert, key := pemFiles(t, time.Hour, "a.test")
	certDER, keyDER := selfSigned(t, time.Hour, "a.test")
	gwtest.Contains(t, check(key, cert), "tls.cert: cert and key are swapped")
	gwtest.Contains(t, check(gwtest.File(t, "cert", string(certDER)), key), "tls.cert: ", "is binary DER")
	gwtest.Contains(t, check(cert, gwtest.File(t, "key", string(keyDER))), "tls.key: ", "is binary DER")
}

func TestExplainGoesByTheSchemeAndPort(t *testing.T) {
	cert, key := pemFiles(t, time.Hour, "a.test")
	cfg := twoListeners(t, cert, key, "{name: secure, redirect: {scheme: https}}, {name: site, pool: app}")
	for ask, want := range map[[2]string]string{
		{"", "https://a.test/"}:     "https: route site",
		{"", "http://a.test/"}:      "http: route secure",
		{"", "http://a.test:8080/"}: "other: route secure",
		{"", "a.test:443/"}:         "https: route site",
		{"http", "https://a.test/"}: "http: route secure",
	} {
		text, err := gateway.Explain(cfg, ask[0], "GET", ask[1], nil)
		if err != nil || strings.Count(text, ": route ") != 1 || !strings.Contains(text, "listener "+want) {
			t.Errorf("%q: got %s, %v", ask, text, err)
		}
	}
}
