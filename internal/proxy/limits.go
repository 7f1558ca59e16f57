package proxy

import (
	"errors"

	"github.com/gw/gw/internal/exchange"
)

var errDraining = errors.New("the gateway is shutting down, and takes no more commands")

// applyLimits refuses what costs nothing to refuse, so that no filter works for
// a request that would be refused after it.
func applyLimits(x *request) exchange.Outcome {
	r := &x.route.traits
	fits := x.LimitBody(int64(x.route.Config.MaxRequestBytes))
	if r.TakesBody && !fits {
		if r.OnTooLarge != nil {
			r.OnTooLarge()
		}
		return exchange.BodyTooLarge
	}
	if r.TakesCommands {
		if x.listener.outlasting.Load() {
			return x.Refuse(exchange.Closing, errDraining)
		}
		x.inflight = true
		if x.runtime.Inflight.Add(1) > x.binding.maxInflight {
			return exchange.Overloaded
		}
	}
	return exchange.Undecided
}

// HasDescriptor implements transport.Client.
func (x *request) HasDescriptor() bool { return x.Req.HasDescriptor(x.runtime.Inflight.Load()) }

// leaveInflight gives up the request's place among limits.max_inflight.
func (x *request) leaveInflight() {
	if x.inflight {
		x.inflight = false
		x.runtime.Inflight.Add(-1)
	}
}
