package gateway

import (
	"cmp"
	"crypto/x509"
	"maps"
	"slices"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

func (p *plan) tlsStatus(now time.Time) (listeners []status.TLSListener) {
	for _, name := range slices.Sorted(maps.Keys(p.certificates)) {
		listeners = append(listeners, status.TLSListener{
			Name: name, HandshakeErrors: p.listeners[name].handshakeErrors.ByReason(), Certificates: p.certificates[name].status(now),
			HTTP3: p.http3Status(name),
		})
	}
	return listeners
}

// status has one entry for each name.
func (c *certificates) status(now time.Time) (all []status.Certificate) {
	for name, leaves := range c.leaves {
		if c.automatic[name] == nil {
			leaf := decidingLeaf(now, leaves)
			all = append(all, status.Certificate{Name: name, NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter})
		}
	}
	for name, automatic := range c.automatic {
		entry := status.Certificate{Name: name, Error: automatic.Failure()}
		if cert := automatic.Current(); cert != nil {
			entry.NotBefore, entry.NotAfter = cert.Leaf.NotBefore, cert.Leaf.NotAfter
		}
		all = append(all, entry)
	}
	slices.SortFunc(all, func(a, b status.Certificate) int { return cmp.Compare(a.Name, b.Name) })
	return all
}

// decidingLeaf returns the certificate of a name whose expiry first locks a client out.
// A later one takes over from an earlier one once it is valid, and only with the same kind of key.
func decidingLeaf(now time.Time, leaves []*x509.Certificate) *x509.Certificate {
	lastsUntil := func(leaf *x509.Certificate) time.Time {
		if now.Before(leaf.NotBefore) {
			return time.Time{}
		}
		return leaf.NotAfter
	}
	latest := map[x509.PublicKeyAlgorithm]*x509.Certificate{}
	for _, leaf := range leaves {
		if other := latest[leaf.PublicKeyAlgorithm]; other == nil || lastsUntil(leaf).After(lastsUntil(other)) {
			latest[leaf.PublicKeyAlgorithm] = leaf
		}
	}
	return slices.MinFunc(slices.Collect(maps.Values(latest)), func(a, b *x509.Certificate) int { return lastsUntil(a).Compare(lastsUntil(b)) })
}
