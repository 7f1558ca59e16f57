package upstream

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/netaddr"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/upstream/transport"
)

// Settings are a pool's config with its files read. They do not change once a
// Pool has them, and several pools may share them.
type Settings struct {
	// Removals is shared by the pools of a gateway. It may be set after Prepare.
	Removals *Removals

	cfg      config.Pool
	sources  []source
	tls      *tls.Config
	names    []string // what tls verifies, if not its ServerName
	retryAll bool
}

// source is one line of a pool's endpoints.
type source struct {
	netaddr.Endpoint
	weight        int
	drain, backup bool
}

// Prepare reads the files that a validated config names, and opens no socket.
// authorities reads a CA bundle, which pools may so share. The error is a
// config.Errors, with keys relative to the pool.
func Prepare(cfg config.Pool, authorities func(path string) (*x509.CertPool, error)) (*Settings, error) {
	s := &Settings{cfg: cfg}
	if errs := append(s.parseEndpoints(), s.loadTLS(authorities)...); len(errs) > 0 {
		return nil, errs
	}
	return s, nil
}

// SetEndpoints is Apply with other endpoints, which are valid, and all else as
// it is. It reads no file, and must not run beside Apply.
func (p *Pool) SetEndpoints(endpoints []config.Endpoint) error {
	s := *p.view.Load().Settings
	s.cfg.Endpoints, s.sources = endpoints, nil
	if errs := s.parseEndpoints(); len(errs) > 0 {
		return errs
	}
	p.Apply(&s)
	return nil
}

func (s *Settings) parseEndpoints() (errs config.Errors) {
	for i, e := range s.cfg.Endpoints {
		address, err := netaddr.Parse(e.Address)
		if err != nil {
			errs = append(errs, config.Error{Key: fmt.Sprintf("endpoints[%d]", i), Cause: err.Error()})
		}
		s.sources = append(s.sources, source{address, e.Weight, e.Drain, e.Backup})
	}
	return errs
}

// UseTLS replaces what the config's tls block says. Nil changes nothing.
func (s *Settings) UseTLS(c *tls.Config) {
	if c != nil {
		s.tls = c
	}
}

// UseCertificate gives the client certificate, in place of the files of tls.cert and tls.key.
func (s *Settings) UseCertificate(pair tls.Certificate) {
	s.tls = s.tls.Clone()
	s.tls.Certificates = []tls.Certificate{pair}
}

// RetryEverything repeats every failure and every response but 2xx, with
// backoff, until transport.call ends.
func (s *Settings) RetryEverything() {
	s.retryAll, s.cfg.Retry.UntilCall, s.cfg.Retry.NonIdempotent = true, true, true
}

// defaultTLS is shared by the pools with no tls block, and is never changed.
var defaultTLS = sync.OnceValue(func() *tls.Config { return &tls.Config{MinVersion: tls.VersionTLS12} })

// LoadTLS reads the files of a `tls` block for connections that are no pool's. Its errors are those of Prepare.
func LoadTLS(block *config.PoolTLS) (*tls.Config, error) {
	s, err := Prepare(config.Pool{TLS: block}, pemfile.Authorities)
	if err != nil {
		return nil, err
	}
	return s.tls, nil
}

func (s *Settings) loadTLS(authorities func(path string) (*x509.CertPool, error)) (errs config.Errors) {
	s.tls = defaultTLS()
	c := s.cfg.TLS
	if c == nil {
		return nil
	}
	s.tls = s.tls.Clone()
	s.tls.ServerName, s.tls.InsecureSkipVerify = c.ServerName, c.InsecureSkipVerify
	if c.CA != "" {
		var err error
		s.tls.RootCAs, err = authorities(c.CA)
		if err != nil {
			errs = append(errs, config.Error{Key: "tls.ca", Cause: err.Error()})
		}
	}
	if len(c.Names) > 0 {
		// Go's own check knows one host name only, so this one takes its place.
		s.tls.InsecureSkipVerify, s.tls.VerifyConnection = true, verifyNames(s.tls.RootCAs, c.Names)
		s.names = c.Names
	}
	if c.Cert != "" {
		pair, faults := pemfile.KeyPair("tls", c.Cert, c.Key)
		s.tls.Certificates, errs = []tls.Certificate{pair}, append(errs, faults...)
	}
	return errs
}

// options say how to connect to a destination.
func (s *Settings) options(to destination) transport.Options {
	t := &s.cfg.Transport
	opts := transport.Options{
		Dial: to.dial, H2C: to.scheme == "h2c",
		Connect: t.Connect, TTL: *t.PoolTTL, Idle: t.PoolIdle, Size: t.PoolSize,
	}
	if to.scheme == "https" {
		opts.TLS = s.tls.Clone()
		if opts.TLS.ServerName == "" {
			opts.TLS.ServerName = to.name
		}
	}
	return opts
}

// sameConnections reports whether connections made under s for a scheme are
// just what next would make.
func (s *Settings) sameConnections(next *Settings, scheme string) bool {
	a, b := &s.cfg.Transport, &next.cfg.Transport
	return a.Connect == b.Connect && *a.PoolTTL == *b.PoolTTL && a.PoolIdle == b.PoolIdle && a.PoolSize == b.PoolSize &&
		(scheme != "https" || sameTLS(s.tls, next.tls) && slices.Equal(s.names, next.names))
}

// sameTLS compares what a pool or a StateFun module can set. It goes by content, since every reload reads the files anew.
func sameTLS(a, b *tls.Config) bool {
	return a.ServerName == b.ServerName && a.InsecureSkipVerify == b.InsecureSkipVerify && a.RootCAs.Equal(b.RootCAs) &&
		slices.EqualFunc(a.Certificates, b.Certificates, func(a, b tls.Certificate) bool {
			return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
		})
}
