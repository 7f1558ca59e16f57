package gateway

import (
	"cmp"
	"net"
	"slices"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/admin"
	"github.com/gw/gw/internal/observe/status"
)

// adminSocket is the admin port. Once it is served, the admin server closes it.
type adminSocket struct {
	net.Listener
	served bool
}

// AdminAddr returns the address of the admin port.
func (g *Gateway) AdminAddr() net.Addr { return g.current.Load().admin.Addr() }

// Live reports what /livez would say: false only while the gateway itself is
// stuck. It is for feeding a watchdog, and waits for nothing.
func (g *Gateway) Live() bool { return g.admin.Live() }

func (g *Gateway) declareAdminSocket(p *plan) {
	lifecycle.Declare(p.parts, lifecycle.Part[*adminSocket]{
		Name: p.cfg.Admin.Address,
		Open: func() (*adminSocket, error) {
			socket, err := g.listen("admin.address", p.cfg.Admin.Address)
			return &adminSocket{Listener: socket}, err
		},
		// The first Use of all, so the place for the gateway's own settings.
		Use: func(socket *adminSocket) {
			p.admin, socket.served = socket, true
			g.applySettings(p)
		},
		Final: true,
		Close: func(socket *adminSocket) {
			if !socket.served {
				_ = socket.Close()
			}
		},
	})
}

// serveAdmin moves the admin server to the socket of the config in force.
func (g *Gateway) serveAdmin(socket *adminSocket) {
	if g.admin == nil {
		g.admin = admin.New(admin.Source{
			Snapshot: g.snapshot, Config: func() *config.Config { return g.current.Load().cfg },
			Log: g.log, Upgrade: g.opts.Upgrade, Metrics: g.opts.Metrics,
		})
	}
	g.admin.Serve(socket.Listener)
	g.log.Info().Stringer("address", socket.Addr()).Msg("admin port open")
}

// snapshot reads recorded state, and waits for no request, probe or reload.
func (g *Gateway) snapshot() status.Snapshot {
	draining := g.runtime.Draining.Load()
	s := status.Snapshot{
		Time: time.Now(), Started: g.started, Version: g.opts.Version, Serving: !draining, Draining: draining,
		Inflight: g.runtime.Inflight.Load(), Upgrades: g.runtime.Upgrades.Load(), MaxInflight: int64(g.current.Load().cfg.Limits.MaxInflight),
		Connections: g.gate.Open.Load(), RefusedConnections: g.gate.Refused.Load(),
		LogLinesDropped: g.sink.Dropped(), Resources: g.resources(),
	}
	g.mu.Lock()
	s.Reload = g.reloads
	g.mu.Unlock()
	cfg := g.current.Load().cfg
	s.Routes, s.Pools = slices.Grow(s.Routes, len(cfg.Routes)+1), slices.Grow(s.Pools, len(cfg.Pools))
	g.parts.Report(&s)
	s.TLSListeners = g.current.Load().tlsStatus(s.Time)
	slices.SortFunc(s.Routes, func(a, b status.Route) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Pool, b.Pool)) })
	slices.SortFunc(s.Waits, func(a, b status.Wait) int { return cmp.Compare(a.Route, b.Route) })
	slices.SortFunc(s.Tunnels, func(a, b status.Tunnel) int {
		return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Listener, b.Listener), cmp.Compare(a.Pool, b.Pool))
	})
	slices.SortFunc(s.Pools, func(a, b status.Pool) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(s.KeySets, func(a, b status.KeySet) int { return cmp.Compare(a.URL, b.URL) })
	slices.SortFunc(s.Queues, func(a, b status.Queue) int { return cmp.Compare(a.Route, b.Route) })
	return s
}
