package proxy

import (
	"slices"

	"github.com/gw/gw/internal/proxy/router"
)

// MayCopyTo implements exchange.Phases. A copy runs no guard of its own, since that could refuse or delay the client.
func (x *request) MayCopyTo(pool int, host []byte) bool {
	r := x.route
	if !x.Found.MayInherit() || !r.rewrites && len(host) == 0 {
		return true // it has passed the guards of the request as it came, whatever their receivers
	}
	n := &x.filters.inheritance
	r.Rewrite.AsSent(&x.Exchange, &n.sent)
	if len(host) > 0 {
		n.sent.Host = host
	}
	destination := len(r.destinationPrefixes) + pool
	if x.binding.table.InheritAt(&n.heir, &x.Found, &n.sent, x.Req.Peer.HTTPS(), destination, r.Rewrite.SentPath(&x.Exchange)) != nil {
		return false
	}
	return !slices.ContainsFunc(n.heir.Inherited, x.lacksGuards)
}

// lacksGuards reports whether the request has not passed all of these guards.
func (x *request) lacksGuards(from router.Inherited) bool {
	if from.Kinds&router.Refusal != 0 {
		return true
	}
	for _, step := range x.binding.routes[from.Route].Chain.Steps {
		if step.Kind&from.Kinds != 0 && !slices.ContainsFunc(x.filters.steps, step.Repeats) {
			return true
		}
	}
	return false
}
