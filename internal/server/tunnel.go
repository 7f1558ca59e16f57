package server

import (
	"context"
	"net"
	"net/netip"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/task"
)

// Tunnels takes those of a listener's connections whose bytes gw passes on unread.
type Tunnels interface {
	// Takes reports whether a TLS client that asks for a name is passed through. It is not asked with Settings.TCP.
	Takes(serverName string) bool
	// Open may wait. Carry and Close follow, whatever has come of it.
	Open(*Connection) TunnelHandler
}

// TunnelHandler serves one such connection. Only its task calls it.
type TunnelHandler interface {
	Tunnel
	// Revoked reports whether the Tunnels of a later config, which may be nil, refuse the client.
	Revoked(Tunnels) bool
	// Close comes last. cause is nil if Carry has ended the connection.
	Close(cause error)
}

// Connection is a client's connection, after its PROXY header and any handshake with gw.
type Connection struct {
	Peer   *Peer
	Task   *task.Task
	Socket *netloop.Socket
	Memory *budget.Account
	Start  time.Time
	// ServerName is what a TLS client has asked for. It is the client's text.
	ServerName string

	told    proxyHeader
	handler TunnelHandler
}

// ProxyHeader returns the PROXY header, of version 2, that tells an endpoint of the client.
func (c *Connection) ProxyHeader() []byte {
	var source, destination net.Addr
	if c.Peer.believed {
		source, destination = c.told.addresses()
	} else {
		source, destination = c.Socket.RemoteAddr(), c.Socket.LocalAddr()
		if remote, ok := source.(*net.TCPAddr); ok && remote.Port == 0 { // the kernel forgets a peer that has reset, but keeps its bytes
			source = net.TCPAddrFromAddrPort(netip.AddrPortFrom(c.Peer.Addr, 0))
		}
	}
	header, err := proxyproto.HeaderProxyFromAddrs(2, source, destination).Format()
	if err != nil {
		header, _ = proxyproto.HeaderProxyFromAddrs(2, nil, nil).Format() // it names nobody, and so cannot fail
	}
	return header
}

// HasDescriptor reports whether a connection to an endpoint may be opened. It closes an idle connection if it must.
func (c *Connection) HasDescriptor() bool {
	return (&Request{Peer: c.Peer}).HasDescriptor(c.Peer.conn.server.Gate.Open.Load())
}

// tunnelKind says why a connection's bytes pass unread.
type tunnelKind uint8

const (
	noTunnel tunnelKind = iota
	tcpTunnel
	passthroughTunnel
)

// chooseTunnel sets c.tunnel if gw is not to read the connection's bytes. It leaves them all in the socket.
func (c *conn) chooseTunnel(settings *Settings, told proxyHeader, until time.Time) error {
	kind, name := tcpTunnel, ""
	if !settings.TCP {
		in := &countedHello{Conn: c.socket.Blocking(&c.task, until), memory: &c.memory}
		serverName, isHello, read := readServerName(in)
		if in.noRoom != nil {
			return in.noRoom
		}
		c.socket.Unread(read)
		if !isHello || !settings.Tunnels.Takes(serverName) {
			return c.task.Aborted()
		}
		kind, name = passthroughTunnel, serverName
	}
	c.peer.tunnel = kind
	c.peer.Retain() // so that the close stops a timer that may be a year away
	c.tunnel = &Connection{Peer: &c.peer, Task: &c.task, Socket: &c.socket, Memory: &c.memory, Start: c.idleSince, ServerName: name, told: told}
	return nil
}

// serveTunnel moves what has come. A drain lets the connection go on until its time is up.
func (c *conn) serveTunnel() {
	tunnel := c.tunnel
	if tunnel.handler == nil {
		c.openTunnel()
	}
	cause := c.tunnelMustEnd()
	if cause == nil && tunnel.handler.Carry() {
		return
	}
	tunnel.handler.Close(cause)
	c.tunnel = nil
	c.close()
}

func (c *conn) openTunnel() {
	c.server.tunnels.Add(1)
	c.tunnelled = true
	c.server.running.Done()
	if c.peer.TLS {
		c.tunnel.ServerName = c.peer.TLSState().ServerName
	}
	c.tunnel.handler = c.admitted.Load().Tunnels.Open(c.tunnel)
}

func (c *conn) tunnelMustEnd() error {
	if c.task.AbortedBy(task.Shutdown) != nil {
		return task.Shutdown
	}
	settings := c.server.Settings()
	if c.admitted.Load() != settings && (!c.admit(&c.task, settings) || c.tunnel.handler.Revoked(settings.Tunnels)) {
		return task.Revoked
	}
	return nil
}

// DrainTunnels runs beside Drain, and waits for the connections that gw does not read. When ctx ends it cuts them off.
// They are waited for apart, so that one that idles to the end does not keep the config's queues open.
func (s *Server) DrainTunnels(ctx context.Context) {
	s.running.Wait() // no more can begin
	defer context.AfterFunc(ctx, func() { s.each(func(c *conn) { c.task.Abort(task.Shutdown) }) })()
	s.tunnels.Wait()
}
