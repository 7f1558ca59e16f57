package proxy

import (
	"bytes"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/server"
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
	// checked has the tls.clients of each listener that has any.
	checked []server.TLSByHost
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

// AddCheckedHosts tells of a listener's tls.clients, if it has any.
func (r *Routes) AddCheckedHosts(hosts server.TLSByHost) {
	if hosts != nil {
		r.certified.checked = append(r.certified.checked, hosts)
	}
}

// misdirected reports whether the request is for a host that asks for client
// certificates, and its connection has not been asked for those.
func (x *request) misdirected() bool {
	if c := &x.binding.certified; len(c.closed) == 0 && c.checked == nil {
		return false
	}
	found := x.isClosed(x.Req.Host)
	for host := range x.Req.Fields.ForwardedHosts() {
		found = found || x.isClosed(host)
	}
	return found
}

// isClosed reads a name in brackets both ways: the router keeps them, and an endpoint may drop them.
func (x *request) isClosed(host []byte) bool {
	var room [router.MaxName]byte
	name, _ := router.AppendName(room[:0], host)
	bare := bytes.Trim(name, "[]")
	return x.isClosedName(name) || len(bare) < len(name) && x.isClosedName(bare)
}

func (x *request) isClosedName(name []byte) bool {
	var scratch [router.MaxName]byte
	settings, c := x.Req.Settings, &x.binding.certified
	own := settings.TLSFor(append(scratch[:0], name...))
	isChecked := own != nil && own.ClientCAs != nil
	if isChecked && own != settings.TLSOf(x.Req.Peer) {
		return true
	}
	if x.route.Config.Listeners != nil || x.route.Config.Redirect != nil {
		return false // a route that names this listener is meant to be served here
	}
	for _, hosts := range c.checked {
		if other := hosts.Find(append(scratch[:0], name...)); !isChecked && other != nil && other.ClientCAs != nil {
			return true
		}
	}
	return c.closed.covers(name) && !c.open.covers(name) && !c.byListener[x.binding.name].covers(name)
}

// identity returns the fields that describe the client's certificate, if the request's host has asked for it.
func (x *request) identity() wire.Fields {
	req := x.Req
	fields := req.Identity()
	if fields == nil || req.Settings.TLSByHost == nil {
		return fields
	}
	var room [router.MaxName]byte
	if name, _ := router.AppendName(room[:0], req.Host); req.Settings.TLSFor(name) != req.Settings.TLSOf(req.Peer) {
		return nil
	}
	return fields
}
