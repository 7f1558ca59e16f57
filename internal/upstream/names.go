package upstream

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// verifyNames accepts an endpoint whose chain leads to one of roots, or of the system's
// if that is nil, and whose certificate has one of the names.
func verifyNames(roots *x509.CertPool, names []string) func(tls.ConnectionState) error {
	return func(state tls.ConnectionState) error {
		chain, issuers := state.PeerCertificates, x509.NewCertPool() // a client's handshake has one at least
		for _, issuer := range chain[1:] {
			issuers.AddCert(issuer)
		}
		_, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: issuers})
		if err == nil && !slices.ContainsFunc(names, func(name string) bool { return hasName(chain[0], name) }) {
			err = fmt.Errorf("the certificate has none of the names %q", names)
		}
		if err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
		}
		return nil
	}
}

func hasName(leaf *x509.Certificate, name string) bool {
	if strings.Contains(name, "://") {
		return slices.ContainsFunc(leaf.URIs, func(own *url.URL) bool { return own.String() == name })
	}
	return leaf.VerifyHostname(name) == nil
}
