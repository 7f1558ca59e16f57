package transport

import (
	"github.com/gw/gw/internal/sock"
)

// switchProtocols hands the connection to the caller after a 101.
func (c *conn) switchProtocols() error {
	resp := &c.call.Response
	if len(c.call.Request.Upgrade) == 0 || len(resp.Upgrade) == 0 || c.uploading {
		return errUnasked
	}
	c.reusable = false
	c.sock.Resume()
	c.body.Start(&c.in, 0, false, 0)
	resp.Body, resp.Tunnel = c, sock.Prepend(c.in.Buffered(), c.stream)
	return nil
}
