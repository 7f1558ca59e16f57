package forward

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// failOver is forwardTo for a split with failover. It passes over the pools that
// are down, and over one that turns out to be so before anything was sent.
func (a *forwardAction) failOver(x *exchange.Exchange, to *Pool, draw uint32) (*wire.Response, exchange.Outcome) {
	tried := make([]*Pool, 0, 8)
	if !to.available(x) {
		if other := a.otherPool(x, draw, tried); other != nil {
			to = other
		}
	}
	for {
		resp, end := x.Complete(a.forwardTo(x, to))
		if end != exchange.Unreachable || !x.Command.Transaction.Repeatable() {
			return resp, end
		}
		tried = append(tried, to)
		to = a.otherPool(x, draw, tried)
		if to == nil {
			return nil, end
		}
		x.Command.Reset()
		x.Cause, x.Waited = nil, true
	}
}

// otherPool shares a draw among the available pools by their weights, or returns
// nil. The same draw gives the same pool, so a sticky client has one substitute.
func (a *forwardAction) otherPool(x *exchange.Exchange, draw uint32, tried []*Pool) (chosen *Pool) {
	var total uint64
	for i, to := range a.pools {
		if a.weights[i] == 0 || slices.Contains(tried, to) || !to.available(x) {
			continue
		}
		// Reservoir sampling: it asks each pool once, and so needs no list.
		weight := uint64(a.weights[i])
		total += weight
		draw = (draw ^ draw>>16) * 0x9e3779b1
		if uint64(draw)*total>>32 < weight {
			chosen = to
		}
	}
	return chosen
}

func (to *Pool) available(x *exchange.Exchange) bool {
	key, bound := to.keys(x)
	return to.Pool.Available(time.Now(), key, bound)
}
