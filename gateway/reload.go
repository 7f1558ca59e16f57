package gateway

import (
	"errors"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/server"
)

var errDraining = errors.New("the gateway is shutting down")

// Reload puts the config that load returns in force, and counts and logs the
// result. After an error nothing has changed. Connections, endpoint health,
// rate limits, counters and queued signals carry over.
func (g *Gateway) Reload(load func() (*config.Config, error)) error {
	g.change.Lock()
	defer g.change.Unlock()
	if g.runtime.Draining.Load() {
		return errDraining
	}
	g.mu.Lock()
	g.reloads.Running = time.Now()
	g.mu.Unlock()

	err := g.reload(load)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.reloads.Running, g.reloads.Last, g.reloads.Error = time.Time{}, time.Now(), ""
	if err != nil {
		g.reloads.Failed++
		g.reloads.Error, g.reloads.LastFailure = err.Error(), err.Error()
		g.log.Error().Err(err).Msg("reload failed; the config in force stays")
		return err
	}
	g.reloads.OK++
	g.log.Info().Msg("config reloaded")
	return nil
}

func (g *Gateway) reload(load func() (*config.Config, error)) error {
	cfg, err := load()
	if err != nil {
		return err
	}
	p, err := g.newPlan(cfg)
	if err != nil {
		return err
	}
	g.swap.Lock()
	defer g.swap.Unlock()
	if g.runtime.Draining.Load() {
		return errDraining
	}
	return g.install(p)
}

// install puts a plan in force beside the running config, and retires that.
// After an error nothing has changed.
func (g *Gateway) install(p *plan) error {
	if err := g.parts.Install(p.parts); err != nil {
		return err
	}
	if old := g.current.Swap(p); old == nil || old.admin != p.admin {
		g.serveAdmin(p.admin)
	}
	return nil
}

func (g *Gateway) applySettings(p *plan) {
	cfg := p.cfg
	g.level.set(cfg.Log.Level)
	g.gate.Max.Store(int64(cfg.Limits.MaxConnections))
	g.gate.Descriptors.Store(server.DescriptorLimit())
	g.gate.Budget.SetLimits(shareMemory(cfg, budget.MemoryLimit()-p.routes.Reserved))
	g.drainTimeout.Store(int64(cfg.Shutdown.Timeout))
}
