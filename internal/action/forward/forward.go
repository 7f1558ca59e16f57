// Package forward is the action that sends a command to a pool.
package forward

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/upstream"
)

// forwardAction sends a command to the route's pool, or to one of a split.
type forwardAction struct {
	pools    []*Pool
	weights  []int
	total    int // of the weights
	sticky   *clientKey
	failover bool
	cfg      *config.Route
	rewrite  *rewrite.Rules
}

// New returns the action of a route with `pool` or `split`.
func New(b *action.Builder, r *action.Route) action.Action {
	a := &forwardAction{failover: r.Config.Failover, cfg: &r.Config, rewrite: r.Rewrite}
	add := func(name string, weight int) {
		a.pools = append(a.pools, usePool(b, r, name))
		a.weights = append(a.weights, weight)
		a.total += weight
	}
	if r.Config.Pool != "" {
		add(r.Config.Pool, 1)
	}
	for i, share := range r.Config.Split {
		add(share.Pool, *share.Weight)
		a.pools[i].edits = r.Rewrite.Share(i)
	}
	if r.Config.Sticky != nil {
		a.sticky = newClientKey(r, *r.Config.Sticky)
	}
	return a
}

func (a *forwardAction) Traits() action.Traits {
	return action.Traits{TakesBody: true, TakesCommands: true, Choose: a.choose}
}

func (a *forwardAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if resp := countForward(x); resp != nil {
		return resp, exchange.Local
	}
	if len(a.pools) == 1 {
		return a.forwardTo(x, a.pools[0])
	}
	draw := a.draw(x)
	to := a.boundPool(x)
	if to == nil {
		to = a.poolAt(draw)
	}
	if a.failover {
		return a.failOver(x, to, draw)
	}
	return a.forwardTo(x, to)
}

func (a *forwardAction) forwardTo(x *exchange.Exchange, to *Pool) (*wire.Response, exchange.Outcome) {
	req := x.Req
	x.Metrics = to.Metrics
	if end := x.LimitPayload(to.MaxPayload); end != exchange.Undecided {
		return nil, end
	}
	now := req.Start
	if req.Upload != nil && req.Length != wire.Unknown && req.Length <= int64(buffer.BufferedSize) {
		// A small body leaves with its head in one write, and can be sent again.
		if end := x.Gather(); end != exchange.Undecided {
			return nil, end
		}
		now = time.Now()
	} else if x.Waited {
		now = time.Now() // the wait for a filter, the store or another pool is not the endpoint's
	}
	x.Command.Transaction.Key, x.Command.Transaction.Bound = to.keys(x)
	a.rewrite.Request(x)
	if to.edits != nil {
		to.edits.Request(x)
	}
	if err := a.rewrite.MapRequest(x); err != nil {
		return nil, x.Refuse(exchange.Malformed, err)
	}
	return to.Send(x, to.Pool, now)
}

// Send sends the rewritten request through pool, which is to's own unless that is nil.
func (to *Pool) Send(x *exchange.Exchange, pool *upstream.Pool, now time.Time) (*wire.Response, exchange.Outcome) {
	resp, end := x.Send(pool, to.MaxPayload, now)
	return to.received(x, resp, end)
}

// Resume implements exchange.Continuation.
func (to *Pool) Resume(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	resp, end := x.Receive()
	return to.received(x, resp, end)
}

func (to *Pool) received(x *exchange.Exchange, resp *wire.Response, end exchange.Outcome) (*wire.Response, exchange.Outcome) {
	if end == exchange.Pending {
		return x.Suspend(to)
	}
	if to.edits != nil && end == exchange.Relayed {
		to.edits.Response(x, resp)
	}
	if to.affinity != nil && end == exchange.Relayed {
		bindClient(x, to, resp)
	}
	return resp, end
}

// draw places a request in a split. A sticky key stands at a fixed fraction of
// the total weight, so that raising a canary's share only adds to its users.
func (a *forwardAction) draw(x *exchange.Exchange) uint32 {
	if a.sticky != nil {
		return uint32(a.sticky.of(x)) // the pickers go by the high bits
	}
	return rand.Uint32()
}

func (a *forwardAction) poolAt(draw uint32) *Pool {
	i := 0
	for at := int(uint64(draw) * uint64(a.total) >> 32); at >= a.weights[i]; i++ {
		at -= a.weights[i]
	}
	return a.pools[i]
}

func (a *forwardAction) Describe(x *exchange.Exchange) string {
	var pools []string
	for i, to := range a.pools {
		if a.cfg.Split == nil {
			pools = append(pools, to.Name)
		} else {
			pools = append(pools, fmt.Sprintf("%s (weight %d)", to.Name, a.weights[i]))
		}
	}
	return fmt.Sprintf("sends %s %s to pool %s", x.Req.Method, a.rewrite.RewrittenTarget(x), strings.Join(pools, " or "))
}

// clientKey tells clients apart by a header or cookie or, failing that, by address.
type clientKey struct {
	header, cookie []byte
	rewrite        *rewrite.Rules
}

func newClientKey(r *action.Route, cfg config.Key) *clientKey {
	return &clientKey{header: []byte(cfg.Header), cookie: []byte(cfg.Cookie), rewrite: r.Rewrite}
}

func (k *clientKey) of(x *exchange.Exchange) uint64 {
	var value []byte
	if len(k.header) > 0 {
		value, _ = k.rewrite.FieldsFor(x, k.header).Named(k.header)
	} else if len(k.cookie) > 0 {
		value = x.Req.Fields.Cookie(k.cookie)
	}
	if len(value) > 0 {
		return xxhash.Sum64(value)
	}
	addr := x.Client.As16()
	return xxhash.Sum64(addr[:])
}
