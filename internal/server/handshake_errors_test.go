package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"net"
	"testing"
	"time"
)

// A challenge's handshake asks for no client certificate, so a request after it would pass client_ca.
func TestNoRequestFollowsAChallengeHandshake(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	public, private, err := ed25519.GenerateKey(nil)
	must(err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	must(err)
	settings := &Settings{MaxHeaderBytes: 4096, HeaderTimeout: time.Minute, BodyTimeout: time.Minute, IdleTimeout: time.Minute, TLS: &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}, NextProtos: []string{challengeProtocol},
	}}
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	gate := new(Gate)
	gate.Max.Store(1)
	s := Serve(ln, Options{
		Handler:  func(*Request) { t.Error("a request was served") },
		Settings: func() *Settings { return settings }, Gate: gate, HandshakeErrors: new(HandshakeErrors),
	})
	defer s.Drain(t.Context())
	defer s.Stop()

	conn, err := tls.Dial("tcp", ln.Addr().String(), &tls.Config{InsecureSkipVerify: true, NextProtos: []string{challengeProtocol}})
	must(err)
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n") // it may be closed already
	if response, _ := io.ReadAll(conn); len(response) > 0 {
		t.Errorf("responded %q", response)
	}
}
