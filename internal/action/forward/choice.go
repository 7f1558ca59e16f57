package forward

import (
	"slices"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
)

// choose is Traits.Choose. It knows nothing of failover.
func (a *forwardAction) choose(x *exchange.Exchange) action.Choice {
	if len(a.pools) == 1 {
		return action.Choice{Pool: a.pools[0].Name}
	}
	if to := a.boundPool(x); to != nil {
		return action.Choice{Pool: to.Name, Fixed: true}
	}
	choice := action.Choice{Pool: a.poolAt(a.draw(x)).Name, Fixed: a.sticky != nil}
	choice.Binds = !choice.Fixed && slices.ContainsFunc(a.pools, func(to *Pool) bool { return to.affinity != nil })
	return choice
}
