package tunnel

import (
	"errors"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/rs/zerolog"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/transport"
)

const (
	// maxLoggedName is the longest DNS name. A client may send any text in its place.
	maxLoggedName = 253
	// dialCost is what the goroutines of a dial count as, which is as much as a request.
	dialCost = 16 << 10
)

var errForbidden = errors.New("the client's address is not admitted")

// Connection joins a client to an endpoint. It refers to no config, since it may outlive many.
type Connection struct {
	client   *server.Connection
	endpoint netloop.Socket
	tunnel   netloop.Tunnel
	lease    upstream.Lease
	err      error // why it never had an endpoint
	unsent   int   // bytes that the budget counts

	listener       string
	metrics        *metrics
	accessLog      *zerolog.Logger // or nil
	received, sent int64           // as far as metrics has them
}

// Refuse returns a connection that ends at once.
func (t *Target) Refuse(client *server.Connection, listener string) *Connection {
	c := t.newConnection(client, listener, t.draw())
	c.err = errForbidden
	return c
}

// Connect waits for an endpoint. If none takes the connection, it ends at once.
func (t *Target) Connect(client *server.Connection, listener string, idle time.Duration) *Connection {
	to := t.draw()
	c := t.newConnection(client, listener, to)
	client.Task.Leave()
	if !client.HasDescriptor() {
		c.err = wire.ErrNoDescriptor
		return c
	}
	c.err = client.Memory.Take(budget.Requests, dialCost)
	if c.err != nil {
		return c
	}
	defer client.Memory.Give(budget.Requests, dialCost)
	request := &transport.Tunnel{Socket: &c.endpoint, Encrypted: t.passthrough}
	if to.proxyProtocol {
		request.ProxyHeader = client.ProxyHeader()
	}
	address := client.Peer.Addr.As16()
	c.lease, c.err = to.pool.OpenTunnel(client.Task, request, xxhash.Sum64(address[:]))
	c.tunnel.Open(client.Socket, &c.endpoint, idle)
	return c
}

func (t *Target) newConnection(client *server.Connection, listener string, to *share) *Connection {
	c := &Connection{client: client, listener: listener, metrics: to.metrics}
	if t.logsAccess {
		c.accessLog = &t.runtime.AccessLog
	}
	c.metrics.open.Add(1)
	return c
}

// Carry implements server.Tunnel.
func (c *Connection) Carry() (open bool) {
	if c.err != nil {
		return false
	}
	c.tunnel.SmallReads = c.client.Memory.Short(budget.Connections)
	open = c.tunnel.Carry(c.client.Task)
	c.client.Memory.Recount(budget.Connections, &c.unsent, c.tunnel.Unsent())
	sent, received := c.tunnel.Moved()
	if received != c.received {
		c.metrics.received.Add(uint64(received - c.received))
	}
	if sent != c.sent {
		c.metrics.sent.Add(uint64(sent - c.sent))
	}
	c.received, c.sent = received, sent
	return open
}

// Close implements server.TunnelHandler. Unless both sides have closed, each gets a reset, so that a cut stream never looks whole.
func (c *Connection) Close(cause error) {
	if cause == nil {
		cause = c.tunnel.Err()
	}
	if c.err != nil {
		cause = c.err
	}
	if cause != nil {
		for _, socket := range [...]*netloop.Socket{c.client.Socket, &c.endpoint} {
			socket.Flush()
			socket.Break(true)
		}
	}
	c.tunnel.Close()
	c.endpoint.Close()
	c.lease.Release()
	end := outcomeOf(cause, c.err == nil)
	c.metrics.outcomes[end].Add(1)
	c.metrics.open.Add(-1)
	if c.accessLog != nil {
		c.logAccess(end, cause)
	}
}

func (c *Connection) logAccess(end outcome, cause error) {
	name := c.client.ServerName
	line := c.accessLog.Info().Str(zerolog.TimestampFieldName, c.client.Start.UTC().Format(time.RFC3339Nano)).
		Str("listener", c.listener).Bytes("client", c.client.Peer.Text).Str("host", name[:min(len(name), maxLoggedName)]).
		Str("route", c.metrics.route).Str("pool", c.metrics.pool).Str("outcome", outcomeLabels[end]).
		Int64("bytes", c.sent).Int64("request_bytes", c.received).Int64("duration_us", time.Since(c.client.Start).Microseconds())
	if c.lease.Attempts > 0 {
		line.Str("endpoint", c.lease.Endpoint).Int("attempts", c.lease.Attempts)
	}
	line.Err(cause).Msg("connection")
}
