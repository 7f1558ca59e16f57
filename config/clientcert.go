package config

import (
	"slices"
	"strings"
)

// certificateFacts are what client_cert.headers can tell an endpoint.
const certificateFacts = "subject, issuer, pem, verified"

// ClientCert judges the certificate that a listener has verified for the request's host.
type ClientCert struct {
	// Optional admits a client with no verified certificate too, unless Subject is set.
	Optional bool `key:"optional"`
	// Subject is an expression in RE2 syntax that must match in the subject, such as CN=billing(,|$).
	Subject string `key:"subject"`
	// MaxIntermediates is the most intermediate certificates that a client may show. The default is any number.
	MaxIntermediates *int `key:"max_intermediates" max:"100"`
	// Headers gives the endpoint these headers, each with one of subject, issuer, pem and verified.
	Headers map[string]string `key:"headers"`
	// Redirect is a template for the URL to which a refused client is redirected.
	Redirect string `key:"redirect"`
}

func (v *validator) clientCert(key string, c *ClientCert) {
	v.pathRegex(key+".subject", c.Subject)
	v.atMost(key+".headers", len(c.Headers), maxIdentityHeaders)
	for _, name := range v.distinctHeaders(key+".headers", c.Headers) {
		at := key + ".headers." + name
		v.identityHeader(at, name)
		if !slices.Contains(strings.Split(certificateFacts, ", "), c.Headers[name]) {
			v.fail(at, "%q is not one of %s", c.Headers[name], certificateFacts)
		}
	}
	v.guardRedirect(key+".redirect", c.Redirect)
}
