package gateway

import (
	"crypto/tls"
	"fmt"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/pemfile"
)

// listenerTLS leaves the choice by SNI to crypto/tls, which falls back on the
// first certificate.
func (p *plan) listenerTLS(key string, cfg *config.ListenerTLS) *tls.Config {
	if cfg == nil {
		return nil
	}
	c := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	add := func(key, cert, private string) {
		pair, faults := pemfile.KeyPair(key, cert, private)
		c.Certificates, p.faults = append(c.Certificates, pair), append(p.faults, faults...)
	}
	if cfg.Cert != "" {
		add(key, cfg.Cert, cfg.Key)
	}
	for i, pair := range cfg.Certificates {
		add(fmt.Sprintf("%s.certificates[%d]", key, i), pair.Cert, pair.Key)
	}
	if cfg.ClientCA != "" {
		var err error
		c.ClientCAs, err = pemfile.Authorities(cfg.ClientCA)
		p.fail(key+".client_ca", err)
		if c.ClientAuth = tls.RequireAndVerifyClientCert; cfg.ClientAuth == "optional" {
			c.ClientAuth = tls.VerifyClientCertIfGiven
		}
	}
	return c
}
