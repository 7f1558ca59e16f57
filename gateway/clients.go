package gateway

import (
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/gw/gw/internal/server"
)

// askForCertificates sets what the block named key says in client_ca and client_auth.
func (g *Gateway) askForCertificates(p *plan, c *tls.Config, key, authorities, auth string) {
	c.ClientCAs, c.ClientAuth = nil, tls.NoClientCert
	if authorities == "" {
		return
	}
	var err error
	c.ClientCAs, err = g.runtime.LoadAuthorities(p.parts, authorities)
	p.faults.Add(key+".client_ca", err)
	switch auth {
	case "optional":
		c.ClientAuth = tls.VerifyClientCertIfGiven
	case "requested":
		c.ClientAuth = tls.RequestClientCert
	default:
		c.ClientAuth = tls.RequireAndVerifyClientCert
	}
}

// addClientsByHost gives the hosts under a listener's tls.clients a handshake of their own.
func (g *Gateway) addClientsByHost(p *plan, listener string) {
	settings, cfg := p.settings[listener], p.cfg.Listeners[listener].TLS
	if cfg == nil || len(cfg.Clients) == 0 {
		return
	}
	settings.TLSByHost = server.TLSByHost{}
	for i, clients := range cfg.Clients {
		c := settings.TLS.Clone()
		g.askForCertificates(p, c, fmt.Sprintf("listeners.%s.tls.clients[%d]", listener, i), clients.ClientCA, clients.ClientAuth)
		for _, host := range clients.Hosts {
			settings.TLSByHost[strings.TrimSuffix(strings.ToLower(host), ".")] = c
		}
	}
	challenge := settings.TLS.GetConfigForClient
	settings.TLS.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if challenge != nil {
			if c, err := challenge(hello); c != nil || err != nil {
				return c, err
			}
		}
		return settings.TLSByHost.Find([]byte(strings.ToLower(hello.ServerName))), nil
	}
}
