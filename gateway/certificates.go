package gateway

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/gw/gw/internal/acme"
	"github.com/gw/gw/internal/server"
)

// Certificate is a certificate that a program holds in memory.
type Certificate struct {
	// Certificate needs its Leaf, which tls.X509KeyPair sets.
	tls.Certificate
	// Hosts, unless nil, are the names that it is chosen for, in place of all that it is valid for.
	// No wildcard and no default stands in for it there.
	Hosts []string
}

// certificates finds a listener's certificate by the name that a client asks for.
type certificates struct {
	byName map[string][]*tls.Certificate // a wildcard stands under "*.example.com"
	// reserved holds the names that a certificate lists in Hosts.
	reserved map[string]bool
	// defaults are the first certificate, and any other for the same names.
	defaults []*tls.Certificate
	// leaves has the same certificates under the names that they are reported by.
	leaves map[string][]*x509.Certificate
	// automatic has those from ACME, by host.
	automatic map[string]*acme.Certificate
}

func newCertificates(all []Certificate) *certificates {
	c := &certificates{
		byName: map[string][]*tls.Certificate{}, reserved: map[string]bool{},
		leaves: map[string][]*x509.Certificate{}, automatic: map[string]*acme.Certificate{},
	}
	for i := range all {
		cert, first, hosts := &all[i].Certificate, all[0].Leaf, all[i].Hosts
		if hosts == nil {
			hosts = cert.Leaf.DNSNames
		}
		for _, name := range hosts {
			name = strings.ToLower(name)
			c.byName[name] = append(c.byName[name], cert)
			if all[i].Hosts != nil {
				c.reserved[name] = true
			}
		}
		for _, name := range all[i].reportedNames() {
			name = strings.ToLower(name)
			c.leaves[name] = append(c.leaves[name], cert.Leaf)
		}
		if slices.Equal(cert.Leaf.DNSNames, first.DNSNames) && slices.EqualFunc(cert.Leaf.IPAddresses, first.IPAddresses, net.IP.Equal) {
			c.defaults = append(c.defaults, cert)
		}
	}
	return c
}

func (c *Certificate) reportedNames() []string {
	if len(c.Hosts) > 0 {
		return c.Hosts
	}
	if names := certificateNames(c.Leaf); len(names) > 0 {
		return names
	}
	return []string{c.Leaf.Subject.CommonName}
}

// named returns the given certificates for a name, the exact ones first.
func (c *certificates) named(name string) []*tls.Certificate {
	_, parent, _ := strings.Cut(name, ".")
	return slices.Concat(c.byName[name], c.byName["*."+parent])
}

// choose is tls.Config's GetCertificate. Validity counts for more than an exact
// name, because a client accepts a valid wildcard and no expired certificate.
func (c *certificates) choose(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := strings.ToLower(hello.ServerName)
	if automatic := c.automatic[name]; automatic != nil && automatic.Current() != nil {
		return automatic.Current(), nil
	}
	_, parent, _ := strings.Cut(name, ".")
	for _, listed := range []string{name, "*." + parent} {
		if c.reserved[listed] {
			return cmp.Or(firstUsable(hello, c.byName[listed]), c.byName[listed][0]), nil
		}
	}
	if cert := firstUsable(hello, c.named(name)); cert != nil {
		return cert, nil
	}
	if len(c.defaults) == 0 {
		return nil, server.ErrNoCertificate
	}
	nameless := *hello
	nameless.ServerName = ""
	if cert := firstUsable(&nameless, c.defaults); cert != nil {
		return cert, nil
	}
	return c.defaults[0], nil
}

// firstUsable returns the first certificate that the client supports, and a
// valid one if there is any.
func firstUsable(hello *tls.ClientHelloInfo, certs []*tls.Certificate) (invalid *tls.Certificate) {
	now := time.Now()
	for _, cert := range certs {
		switch {
		case hello.SupportsCertificate(cert) != nil:
		case !now.Before(cert.Leaf.NotBefore) && !now.After(cert.Leaf.NotAfter):
			return cert
		case invalid == nil:
			invalid = cert
		}
	}
	return invalid
}
