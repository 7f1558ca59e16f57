// Package tunnel passes a connection's bytes to an endpoint unread, for a tcp listener or a passthrough route.
package tunnel

import (
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream"
)

// Target is where the connections of one listener or route go. As a route's action, it refuses every request.
type Target struct {
	shares      []*share
	total       int // of the weights
	passthrough bool
	runtime     *action.Runtime
	logsAccess  bool
}

// share is a pool as one target uses it.
type share struct {
	name          string
	weight        int
	proxyProtocol bool

	// Set when the config is put in force.
	pool    *upstream.Pool
	metrics *metrics
}

// NewPassthrough returns the action of a route with `passthrough`. It is a *Target.
func NewPassthrough(b *action.Builder, r *action.Route) action.Action {
	t := newTarget(b, r.Identity, labels{route: r.Config.Name}, r.Config.Pool, r.Config.Split)
	t.passthrough = true
	return t
}

// NewListener returns the target of a listener with `tcp`.
func NewListener(b *action.Builder, name string) *Target {
	cfg := b.Config.Listeners[name].TCP
	return newTarget(b, "listener", labels{listener: name}, cfg.Pool, cfg.Split)
}

func newTarget(b *action.Builder, identity string, owner labels, pool string, split []config.Share) *Target {
	t := &Target{runtime: b.Runtime, logsAccess: b.Config.Log.Access}
	if pool != "" {
		split = []config.Share{{Pool: pool, Weight: new(1)}}
	}
	for _, cfg := range split {
		s := &share{name: cfg.Pool, weight: *cfg.Weight, proxyProtocol: b.Config.Pools[cfg.Pool].Transport.ProxyProtocol}
		lifecycle.Use(b.Parts, s.name, &s.pool)
		owner.pool = s.name
		useMetrics(b, &s.metrics, identity, owner)
		t.shares, t.total = append(t.shares, s), t.total+s.weight
	}
	return t
}

func (t *Target) draw() *share {
	i := 0
	for at := rand.IntN(t.total); at >= t.shares[i].weight; i++ {
		at -= t.shares[i].weight
	}
	return t.shares[i]
}

// Traits implements action.Action.
func (*Target) Traits() action.Traits { return action.Traits{} }

// Act implements action.Action.
func (*Target) Act(*exchange.Exchange) (*wire.Response, exchange.Outcome) {
	return nil, exchange.Misdirected
}

// Describe implements action.Action. It needs no exchange.
func (t *Target) Describe(*exchange.Exchange) string {
	var pools []string
	for _, s := range t.shares {
		if len(t.shares) == 1 {
			pools = append(pools, s.name)
		} else {
			pools = append(pools, fmt.Sprintf("%s (weight %d)", s.name, s.weight))
		}
	}
	if t.passthrough {
		return "passes the connection, with its TLS untouched, to pool " + strings.Join(pools, " or ")
	}
	return "passes the connection's bytes to pool " + strings.Join(pools, " or ")
}
