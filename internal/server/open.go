package server

import (
	"bytes"
	"crypto/tls"
	"time"
)

// open does what precedes the first request, or closes the connection and reports false.
func (c *conn) open() bool {
	settings := c.server.Settings()
	c.idleSince = time.Now()
	if settings.ProxyProtocol || settings.TLS != nil || settings.Tunnels != nil {
		c.server.Gate.markIdle(c, c.idleSince)
		err := c.handshake(settings)
		c.server.Gate.markBusy(c)
		if err != nil {
			c.server.Log.Debug().Err(err).Stringer("client", c.peer.Addr).Msg("connection refused")
			c.close()
			return false
		}
	}
	c.peer.Text = c.peer.Addr.AppendTo(c.peerText[:0])
	c.admitted.Store(settings)
	return true
}

func (c *conn) handshake(settings *Settings) (err error) {
	until := c.idleSince.Add(settings.HeaderTimeout)
	var told proxyHeader
	if settings.ProxyProtocol {
		var early []byte
		told, early, err = readProxyHeader(c.socket.Blocking(&c.task, until))
		if err != nil {
			return err
		}
		c.peer.noteProxyHeader(told, settings)
		c.socket.Unread(bytes.Clone(early))
	}
	if settings.Tunnels != nil {
		if err := c.chooseTunnel(settings, told, until); err != nil {
			return err
		}
	}
	if settings.TLS == nil || c.peer.tunnel == passthroughTunnel {
		return nil
	}
	if err := c.socket.Handshake(&c.task, until, tls.Server, settings.TLS); err != nil {
		c.failHandshake(err)
		return err
	}
	state := c.peer.TLSState()
	c.peer.TLS, c.peer.tlsVersion, c.multiplexed = true, state.Version, state.NegotiatedProtocol == "h2"
	if state.NegotiatedProtocol == challengeProtocol {
		return errChallenge
	}
	return c.peer.noteHandshake(&state, settings)
}
