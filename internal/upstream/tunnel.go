package upstream

import (
	"context"
	"net"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport"
	"github.com/gw/gw/pool"
)

// Lease is a tunnel's hold on its endpoint. The pickers count it as a call in flight until Release.
type Lease struct {
	// Endpoint is where the last attempt went. It is set after an error too, as Attempts is.
	Endpoint string
	Attempts int

	pick pool.Pick[*endpoint]
}

// OpenTunnel connects to an endpoint, by the rules for a command that has not been sent.
// The time to connect is its latency. key is what balance: hash goes by.
func (p *Pool) OpenTunnel(caller *task.Task, tunnel *transport.Tunnel, key uint64) (Lease, error) {
	t := &Transaction{Call: transport.Call{Request: new(wire.Request), Task: caller}}
	t.Key, t.tunnel = key, tunnel
	err := p.Forward(t, time.Now())
	lease := Lease{Endpoint: t.Endpoint, Attempts: t.Attempts}
	if err != nil {
		return lease, err
	}
	lease.pick = t.pick
	t.current.attempts.Add(1)
	t.current.tunnels.Add(1)
	return lease, nil
}

// Release follows the close of the tunnel. It does nothing after a failed OpenTunnel.
func (l *Lease) Release() {
	if l.pick.Endpoint == nil {
		return
	}
	e := l.pick.Endpoint.Value()
	l.pick.Done()
	e.waits.streaming.Add(-1)
	e.tunnels.Add(-1)
	l.pick = pool.Pick[*endpoint]{}
}

// hasCommands leaves tunnels out: they may last for days, and nothing waits for their end.
func (e *endpoint) hasCommands() bool {
	return int64(e.member.Stats().Inflight) > e.tunnels.Load()
}

// withLocalProxyHeader begins each connection with the PROXY header that says that it is gw's own.
func withLocalProxyHeader(dial func(context.Context) (net.Conn, error)) func(context.Context) (net.Conn, error) {
	return func(ctx context.Context) (net.Conn, error) {
		conn, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := proxyproto.HeaderProxyFromAddrs(2, nil, nil).WriteTo(conn); err != nil {
			_ = conn.Close()
			return nil, err
		}
		return conn, nil
	}
}
