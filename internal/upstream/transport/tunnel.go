package transport

import (
	"crypto/tls"
	"time"

	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

// Tunnel is a connection to an endpoint that carries one client's bytes.
type Tunnel struct {
	Socket *netloop.Socket
	// ProxyHeader, if any, is sent first, before any handshake.
	ProxyHeader []byte
	// Encrypted says that the client brings its own TLS, so gw adds none.
	Encrypted bool
}

// OpenTunnel is an attempt that only connects. After an error the socket is closed, and the client's bytes are untouched.
func (e *Endpoint) OpenTunnel(call *Call, tunnel *Tunnel, now time.Time) error {
	t, socket := call.Task, tunnel.Socket
	deadline := task.Earliest(call.Deadline, now.Add(e.opts.Connect))
	_, err := e.connect(socket, t, t.Home(), deadline, nil)
	if err == nil && len(tunnel.ProxyHeader) > 0 {
		socket.Queue(buffer.Get(len(tunnel.ProxyHeader)).Append(tunnel.ProxyHeader))
		socket.Flush()
	}
	if err == nil && e.opts.TLS != nil && !tunnel.Encrypted {
		err = socket.Handshake(t, deadline, tls.Client, e.opts.TLS)
	}
	if err == nil {
		return nil
	}
	socket.Close()
	if cause := t.Aborted(); cause != nil {
		return cause
	}
	if !time.Now().Before(call.Deadline) {
		return wire.ErrTimeout
	}
	return err
}
