package proxy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
)

// forwardAction sends a command to the route's pool, or to one of a split.
type forwardAction struct {
	pools    []*routePool
	weights  []int
	total    int // of the weights
	sticky   *clientKey
	failover bool
}

func newForwardAction(b *builder, r *route) action {
	r.takesBody, r.takesCommands = true, true
	a := &forwardAction{failover: r.cfg.Failover}
	add := func(name string, weight int) {
		a.pools = append(a.pools, b.usePool(r, name))
		a.weights = append(a.weights, weight)
		a.total += weight
	}
	if r.cfg.Pool != "" {
		add(r.cfg.Pool, 1)
	}
	for _, share := range r.cfg.Split {
		add(share.Pool, *share.Weight)
	}
	if r.cfg.Sticky != nil {
		a.sticky = newClientKey(*r.cfg.Sticky)
	}
	return a
}

func (a *forwardAction) act(x *exchange) (*wire.Response, outcome) {
	if resp := x.countForward(); resp != nil {
		return resp, local
	}
	if len(a.pools) == 1 {
		return x.forwardTo(a.pools[0])
	}
	draw := a.draw(x)
	to := a.boundPool(x)
	if to == nil {
		to = a.poolAt(draw)
	}
	if a.failover {
		return a.failOver(x, to, draw)
	}
	return x.forwardTo(to)
}

func (x *exchange) forwardTo(to *routePool) (*wire.Response, outcome) {
	req := x.req
	x.metrics = to.metrics
	if end := x.limitPayload(to.maxPayload); end != undecided {
		return nil, end
	}
	now := req.Start
	if req.Upload != nil && req.Length != wire.Unknown && req.Length <= int64(buffer.BufferedSize) {
		// A small body leaves with its head in one write, and can be sent again.
		if end := x.gather(); end != undecided {
			return nil, end
		}
		now = time.Now()
	} else if x.filters.x != nil || x.command.failedOver {
		now = time.Now() // the wait for a filter, the store or another pool is not the endpoint's
	}
	x.command.transaction.Key, x.command.transaction.Bound = to.keys(x)
	rewrite(x)
	if x.route.responseRules.urls != nil {
		if err := x.mapRequest(); err != nil {
			return nil, x.refuse(malformed, err)
		}
	}
	resp, end := x.send(to.pool, to.maxPayload, now)
	return to.received(x, resp, end)
}

func (to *routePool) resume(x *exchange) (*wire.Response, outcome) {
	resp, end := x.receive()
	return to.received(x, resp, end)
}

func (to *routePool) received(x *exchange, resp *wire.Response, end outcome) (*wire.Response, outcome) {
	if end == pending {
		return x.suspend(to)
	}
	if to.affinity != nil && end == answered {
		x.bindClient(to, resp)
	}
	return resp, end
}

// draw places a request in a split. A sticky key stands at a fixed fraction of
// the total weight, so that raising a canary's share only adds to its users.
func (a *forwardAction) draw(x *exchange) uint32 {
	if a.sticky != nil {
		return uint32(a.sticky.of(x)) // the pickers go by the high bits
	}
	return rand.Uint32()
}

func (a *forwardAction) poolAt(draw uint32) *routePool {
	i := 0
	for at := int(uint64(draw) * uint64(a.total) >> 32); at >= a.weights[i]; i++ {
		at -= a.weights[i]
	}
	return a.pools[i]
}

func (a *forwardAction) describe(x *exchange) string {
	var pools []string
	for i, to := range a.pools {
		if x.route.cfg.Split == nil {
			pools = append(pools, to.name)
		} else {
			pools = append(pools, fmt.Sprintf("%s (weight %d)", to.name, a.weights[i]))
		}
	}
	return fmt.Sprintf("sends %s %s to pool %s", x.req.Method, x.rewrittenTarget(), strings.Join(pools, " or "))
}

// clientKey tells clients apart by a header or cookie or, failing that, by address.
type clientKey struct{ header, cookie []byte }

func newClientKey(cfg config.Key) *clientKey {
	return &clientKey{header: []byte(cfg.Header), cookie: []byte(cfg.Cookie)}
}

func (k *clientKey) of(x *exchange) uint64 {
	var value []byte
	if len(k.header) > 0 {
		value, _ = x.fieldsFor(k.header).Named(k.header)
	} else if len(k.cookie) > 0 {
		value = x.req.Fields.Cookie(k.cookie)
	}
	if len(value) > 0 {
		return xxhash.Sum64(value)
	}
	addr := x.client.As16()
	return xxhash.Sum64(addr[:])
}
