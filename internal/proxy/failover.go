package proxy

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
)

// failOver is forwardTo for a split with failover. It passes over the pools that
// are down, and over one that turns out to be so before anything was sent.
func (a *forwardAction) failOver(x *exchange, to *routePool, draw uint32) (*wire.Response, outcome) {
	tried := make([]*routePool, 0, 8)
	if !to.available(x) {
		if other := a.otherPool(x, draw, tried); other != nil {
			to = other
		}
	}
	for {
		resp, end := x.complete(x.forwardTo(to))
		if end != unreachable || !x.command.transaction.Repeatable() {
			return resp, end
		}
		tried = append(tried, to)
		to = a.otherPool(x, draw, tried)
		if to == nil {
			return nil, end
		}
		x.command.reset()
		x.cause, x.command.failedOver = nil, true
	}
}

// otherPool shares a draw among the available pools by their weights, or returns
// nil. The same draw gives the same pool, so a sticky client has one substitute.
func (a *forwardAction) otherPool(x *exchange, draw uint32, tried []*routePool) (chosen *routePool) {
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

func (to *routePool) available(x *exchange) bool {
	key, bound := to.keys(x)
	return to.pool.Available(time.Now(), key, bound)
}
