package proxy

import "errors"

var errDraining = errors.New("the gateway is shutting down, and takes no more commands")

// applyLimits refuses what costs nothing to refuse, so that no filter works for
// a request that would be refused after it.
func applyLimits(x *exchange) outcome {
	r := x.route
	x.meterBody()
	if r.takesBody && x.req.Length > r.maxBody && !x.limitsEachMessage() {
		if r.onTooLarge != nil {
			r.onTooLarge()
		}
		return bodyTooLarge
	}
	if r.takesCommands {
		if x.listener.outlasting.Load() {
			return x.refuse(closing, errDraining)
		}
		x.inflight = true
		if x.runtime.Inflight.Add(1) > x.binding.maxInflight {
			return overloaded
		}
	}
	return undecided
}

// HasDescriptor implements transport.Client.
func (x *exchange) HasDescriptor() bool { return x.req.HasDescriptor(x.runtime.Inflight.Load()) }

// leaveInflight gives up the request's place among limits.max_inflight.
func (x *exchange) leaveInflight() {
	if x.inflight {
		x.inflight = false
		x.runtime.Inflight.Add(-1)
	}
}
