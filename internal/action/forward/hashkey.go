package forward

import (
	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
)

// HashKey returns what gives the Transaction.Key of a route's request to a pool.
func HashKey(r *action.Route, pool config.Pool) func(*exchange.Exchange) uint64 {
	if pool.Balance != "hash" {
		return func(*exchange.Exchange) uint64 { return 0 }
	}
	return newClientKey(r, pool.Hash).of
}
