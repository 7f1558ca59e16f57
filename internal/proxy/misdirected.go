package proxy

import (
	"bytes"

	"github.com/gw/gw/internal/proxy/router"
)

// CertifiedHosts are the names, and wildcards such as *.example.com, that a listener has certificates for.
type CertifiedHosts map[string]bool

// covers takes a wildcard to stand for one label, as a TLS client does (RFC 9525, section 6.3).
func (c CertifiedHosts) covers(name []byte) bool {
	var wildcard [1 + router.MaxName]byte
	dot := bytes.IndexByte(name, '.')
	return c[string(name)] || dot > 0 && c[string(append(append(wildcard[:0], '*'), name[dot:]...))]
}

// certifiedHosts keeps a host behind the listener that asks its clients for certificates.
type certifiedHosts struct {
	byListener map[string]CertifiedHosts
	// closed has those of the listeners with client_ca, and open those of the others.
	closed, open CertifiedHosts
}

// SetCertifiedHosts says which hosts a listener has certificates for, and whether it has client_ca.
func (r *Routes) SetCertifiedHosts(listener string, hosts CertifiedHosts, checksClients bool) {
	c := &r.certified
	if c.byListener == nil {
		*c = certifiedHosts{byListener: map[string]CertifiedHosts{}, closed: CertifiedHosts{}, open: CertifiedHosts{}}
	}
	c.byListener[listener] = hosts
	for host := range hosts {
		if checksClients {
			c.closed[host] = true
		} else {
			c.open[host] = true
		}
	}
}

// misdirected reports whether the request is for a host that only other listeners
// with client_ca have a certificate for. A route that names this listener is meant to serve it.
func (x *request) misdirected() bool {
	if len(x.binding.certified.closed) == 0 || x.route.Config.Listeners != nil || x.route.Config.Redirect != nil {
		return false
	}
	found := x.binding.isClosed(x.Req.Host)
	for host := range x.Req.Fields.ForwardedHosts() {
		found = found || x.binding.isClosed(host)
	}
	return found
}

func (b *binding) isClosed(host []byte) bool {
	var room [router.MaxName]byte
	name, _ := router.AppendName(room[:0], host)
	name = bytes.Trim(name, "[]")
	c := &b.certified
	return c.closed.covers(name) && !c.open.covers(name) && !c.byListener[b.name].covers(name)
}
