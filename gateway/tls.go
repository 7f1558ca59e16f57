package gateway

import (
	"crypto/tls"
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/acme"
	"github.com/gw/gw/internal/proto/pemfile"
)

func (g *Gateway) listenerTLS(p *plan, name string, cfg *config.ListenerTLS) *tls.Config {
	if cfg == nil {
		return nil
	}
	key := "listeners." + name + ".tls"
	c := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1", "http/1.0"}}
	if cfg.MinVersion == "1.3" {
		c.MinVersion = tls.VersionTLS13
	}
	if cfg.ACME {
		c.GetConfigForClient = acme.ChallengeTLSConfig
	}
	// Go would cut a connection's first 128 KiB into small records, with a system call for each.
	c.DynamicRecordSizingDisabled = true
	var pairs []Certificate
	add := func(key, cert, private string) {
		pair, faults := g.keyPair(key, cert, private)
		p.faults = append(p.faults, faults...)
		if len(faults) == 0 {
			pairs = append(pairs, pair)
		}
	}
	if cfg.Cert != "" {
		add(key, cfg.Cert, cfg.Key)
	}
	for i, pair := range cfg.Certificates {
		add(fmt.Sprintf("%s.certificates[%d]", key, i), pair.Cert, pair.Key)
	}
	p.certificates[name] = newCertificates(pairs)
	c.GetCertificate = p.certificates[name].choose
	g.askForCertificates(p, c, key, cfg.ClientCA, cfg.ClientAuth)
	return c
}

// keyPair returns the certificate that a config gives as cert and key in the block named block.
func (g *Gateway) keyPair(block, cert, private string) (Certificate, config.Errors) {
	if g.opts.Certificate == nil {
		pair, faults := pemfile.KeyPair(block, cert, private)
		return Certificate{Certificate: pair}, faults
	}
	pair := g.opts.Certificate(cert)
	if pair == nil || pair.Leaf == nil {
		return Certificate{}, config.Errors{{Key: block + ".cert", Cause: fmt.Sprintf("this program has no certificate named %q, or one with no Leaf", cert)}}
	}
	return *pair, nil
}

// heldKeyPair returns the certificate of this name that the program holds, or nil.
func (g *Gateway) heldKeyPair(name string) *tls.Certificate {
	if g.opts.Certificate == nil {
		return nil
	}
	if pair := g.opts.Certificate(name); pair != nil {
		return &pair.Certificate
	}
	return nil
}
