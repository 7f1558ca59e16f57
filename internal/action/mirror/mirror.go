// Package mirror wraps an action, and sends copies of its commands to other pools.
// A copy leaves only when its body is whole, so none is ever cut by its client.
package mirror

import (
	"fmt"
	"math/rand/v2"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

type mirrorAction struct {
	action.Action // that sends the command
	mirrors       []*mirror
}

// mirror is one pool that gets copies from a route.
type mirror struct {
	name    string
	host    []byte // or empty
	share   float64
	pool    *background.Pool
	results *results // set when the config is put in force
}

// Wrap returns inner for a route without `mirror` or `mirrors`.
func Wrap(b *action.Builder, r *action.Route, inner action.Action) action.Action {
	configs := r.Config.AllMirrors()
	if len(configs) == 0 {
		return inner
	}
	a := &mirrorAction{Action: inner}
	for _, cfg := range configs {
		m := &mirror{name: cfg.Pool, host: []byte(cfg.Host), share: *cfg.Share, pool: background.UsePool(b, r, cfg.Pool)}
		useResults(b, r, m)
		a.mirrors = append(a.mirrors, m)
	}
	return a
}

func (a *mirrorAction) Traits() action.Traits {
	traits := a.Action.Traits()
	for _, m := range a.mirrors {
		traits.CopiesTo = append(traits.CopiesTo, m.name)
	}
	return traits
}

func (a *mirrorAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if x.Observer == nil {
		x.Observer = newCopier(a.mirrors)
	}
	return a.Action.Act(x)
}

func (a *mirrorAction) Describe(x *exchange.Exchange) string {
	text := a.Action.Describe(x)
	for i, m := range a.mirrors {
		if x.Phases.MayCopyTo(i, m.host) {
			text += fmt.Sprintf(", and a copy to pool %s (share %g)", m.name, m.share)
		} else {
			text += fmt.Sprintf(", and no copy to pool %s, which another route guards at that path", m.name)
		}
	}
	return text
}

func (m *mirror) drawn() bool { return rand.Float64() < m.share }
