package server

import (
	"crypto/tls"
	"strings"
)

// TLSByHost holds the handshakes of the hosts that differ from their listener in
// the certificates that they ask of clients. A wildcard stands under "*.example.com".
type TLSByHost map[string]*tls.Config

// Find returns the entry of a name in lower case, or else that of its longest wildcard, or nil. It writes over name.
func (all TLSByHost) Find(name []byte) *tls.Config {
	found := all[string(name)]
	for i := 1; found == nil && i < len(name); i++ {
		if name[i] == '.' {
			name[i-1] = '*'
			found = all[string(name[i-1:])]
		}
	}
	return found
}

// TLSFor returns the handshake for a name in lower case. It writes over name.
func (s *Settings) TLSFor(name []byte) *tls.Config {
	if found := s.TLSByHost.Find(name); found != nil {
		return found
	}
	return s.TLS
}

// TLSOf returns the handshake that a connection would get under these settings.
func (s *Settings) TLSOf(p *Peer) *tls.Config {
	if s.TLSByHost == nil {
		return s.TLS
	}
	var room [256]byte
	return s.TLSFor(append(room[:0], p.serverName...))
}

// noteHandshake keeps who the client is. Its certificate counts only if it is verified.
func (p *Peer) noteHandshake(state *tls.ConnectionState, settings *Settings) (err error) {
	p.serverName = strings.ToLower(state.ServerName)
	chain, asked := state.PeerCertificates, settings.TLSOf(p)
	verified := len(state.VerifiedChains) > 0
	if asked != nil && asked.ClientAuth == tls.RequestClientCert {
		// crypto/tls checks nothing then, and a resumed session brings the chains that another host has verified.
		verified = len(chain) > 0 && verifies(chain, asked.ClientCAs)
	}
	if verified {
		err = p.noteCertificates(chain)
	}
	return err
}
