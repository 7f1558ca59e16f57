package proxy

import (
	"bytes"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/router"
)

var affinityCookie = wire.NewField("Set-Cookie", "")

// boundPool returns the pool of a split in which affinity has bound the client to an
// endpoint that can serve, or nil. A weight of 0 takes a pool's clients away, and sticky has its own rule.
func (a *forwardAction) boundPool(x *exchange) *routePool {
	if a.sticky != nil {
		return nil
	}
	for i, to := range a.pools {
		if to.affinity != nil && a.weights[i] > 0 && to.pool.Binds(x.req.Fields.Cookie(to.affinity)) {
			return to
		}
	}
	return nil
}

// bindClient sets the pool's affinity cookie on an endpoint's response, unless the
// client already has it for that endpoint.
func (x *exchange) bindClient(to *routePool, resp *wire.Response) {
	transaction := &x.command.transaction
	binding := to.pool.BindingOf(transaction.Endpoint)
	if binding == nil || bytes.Equal(binding[:], transaction.Bound) {
		return
	}
	start := len(x.text)
	x.text = append(append(x.text, to.affinity...), '=')
	x.text = append(x.text, binding[:]...)
	x.text = append(x.text, "; Path=/; HttpOnly"...)
	if router.Scheme(x.req.Fields, x.req.Peer.HTTPS()) == "https" {
		x.text = append(x.text, "; Secure"...)
		// A browser keeps and sends a cookie for another site's page only so, and that only with Secure.
		if cors := x.route.cfg.CORS; cors != nil && cors.Credentials {
			x.text = append(x.text, "; SameSite=None"...)
		}
	}
	resp.Fields = append(resp.Fields, affinityCookie.With(x.since(start)))
}
