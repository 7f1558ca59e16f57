package gateway

import (
	"fmt"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/upstream"
)

// SetEndpoints replaces the endpoints of a pool until the next reload, at a cost
// that depends on this pool alone. Those that stay keep their health and
// connections, and those that go finish their commands. The list may be empty.
func (g *Gateway) SetEndpoints(pool string, endpoints []config.Endpoint) error {
	g.change.Lock()
	defer g.change.Unlock()
	_, inConfig := g.current.Load().cfg.Pools[pool]
	running, runs := lifecycle.Find[*upstream.Pool](g.parts, pool)
	if !inConfig || !runs {
		return fmt.Errorf("there is no pool %q", pool)
	}
	changed := config.Pool{Endpoints: slices.Clone(endpoints)}
	if len(endpoints) > 0 {
		if err := changed.Validate(pool); err != nil {
			return err
		}
	}
	changed.SetDefaults()
	g.current.Load().routes.ForgetPool(pool)
	return running.SetEndpoints(changed.Endpoints)
}
