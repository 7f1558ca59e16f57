package config

import (
	"net/mail"

	"github.com/gw/gw/internal/netaddr"
)

// ACME is the authority that listeners with tls.acme get their certificates from.
type ACME struct {
	// Email is the contact address of the account at the authority.
	Email string `key:"email"`
	// Directory is the URL of the authority's ACME directory.
	Directory string `key:"directory" default:"https://acme-v02.api.letsencrypt.org/directory"`
	// CA is a PEM file of the authorities that sign the directory's own certificate, in place of the system's.
	CA string `key:"ca" file:"true"`
}

func (c *Config) usesACME() bool {
	for _, l := range c.Listeners {
		if l.TLS != nil && l.TLS.ACME {
			return true
		}
	}
	return false
}

func (v *validator) acme(c *Config) {
	if c.ACME == nil {
		return
	}
	if !c.usesACME() {
		v.fail("acme", "has no effect: give a listener tls: {acme: true}, or remove this block")
	}
	if u, ok := netaddr.ParseHTTPURL(c.ACME.Directory); !ok || u.Scheme != "https" || u.User != nil {
		v.fail("acme.directory", "must be an https:// URL with no user or password")
	}
	if email := c.ACME.Email; email != "" {
		if parsed, err := mail.ParseAddress(email); err != nil || parsed.Address != email {
			v.fail("acme.email", "must be one plain address, such as ops@example.com")
		}
	}
}
