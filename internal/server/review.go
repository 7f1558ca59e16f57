package server

import (
	"crypto/tls"
	"crypto/x509"

	"github.com/gw/gw/internal/task"
)

// Admits reports whether a connection that began under other settings could
// have begun under these. One that is more secure than they ask for may stay.
func (s *Settings) Admits(p *Peer) bool {
	switch {
	case s.ProxyProtocol && !p.proxied:
		return false
	case p.balancer.IsValid() && s.Trusted.Contains(p.balancer) != p.believed:
		return false // Addr is not the address that s would go by
	case s.TCP != (p.tunnel == tcpTunnel):
		return false
	case s.TLS == nil, p.tunnel == passthroughTunnel:
		return true
	case !p.TLS, p.tlsVersion < s.TLS.MinVersion:
		return false
	}
	switch asked := s.TLSOf(p); {
	case asked.ClientCAs == nil:
		return true
	case len(p.certificates) == 0:
		return asked.ClientAuth != tls.RequireAndVerifyClientCert
	default:
		return verifies(p.certificates, asked.ClientCAs)
	}
}

func verifies(chain []*x509.Certificate, authorities *x509.CertPool) bool {
	issuers := x509.NewCertPool()
	for _, cert := range chain[1:] {
		issuers.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{
		Roots: authorities, Intermediates: issuers, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	return err == nil
}

// admit reports whether c may bring a request under settings. A refusal is final.
func (c *conn) admit(t *task.Task, settings *Settings) bool {
	switch {
	case c.refused.Load():
		return false
	case c.admitted.Load() == settings:
		return true
	}
	if len(c.peer.certificates) > 0 {
		t.Leave() // a chain takes long to verify
	}
	if !settings.Admits(&c.peer) {
		c.refused.Store(true)
		c.dismiss()
		return false
	}
	c.admitted.Store(settings)
	return true
}

// Review has each connection check that the settings in force would admit it, and close if not.
// A request checks its own connection, so none gets through before that.
func (s *Server) Review() { s.each(func(c *conn) { c.task.Wake() }) }
