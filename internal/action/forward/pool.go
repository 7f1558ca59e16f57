package forward

import (
	"cmp"
	"math"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/upstream"
)

// Pool is a pool as one route uses it.
type Pool struct {
	Name       string
	MaxPayload int64
	hash       *clientKey
	affinity   []byte              // the cookie's name, if there is one
	edits      *rewrite.ShareRules // or nil
	attributes cookieAttributes

	// Set when the config is put in force.
	Pool    *upstream.Pool // nil where each function has its own
	Metrics *exchange.Metrics
}

// usePool joins a route to a pool of the config.
func usePool(b *action.Builder, r *action.Route, name string) *Pool {
	to := NewPool(b, r, name, b.Config.Pools[name])
	lifecycle.Use(b.Parts, name, &to.Pool)
	return to
}

// NewPool leaves the running pool for its caller to set.
func NewPool(b *action.Builder, r *action.Route, name string, cfg config.Pool) *Pool {
	to := &Pool{Name: name, MaxPayload: cmp.Or(int64(cfg.Transport.PayloadMaxBytes), math.MaxInt64)}
	if cfg.Balance == "hash" {
		to.hash = newClientKey(r, cfg.Hash)
	}
	if cfg.Affinity != nil {
		to.affinity = []byte(cfg.Affinity.Cookie)
		to.attributes = newCookieAttributes(cfg.Affinity, r.Config.CORS)
	}
	b.UseMetrics(&to.Metrics, r.Identity, r.Config.Name, name)
	return to
}

// keys returns what the pool chooses a request's endpoint by: Transaction.Key and Transaction.Bound.
func (to *Pool) keys(x *exchange.Exchange) (key uint64, bound []byte) {
	if to.hash != nil {
		key = to.hash.of(x)
	}
	if to.affinity != nil {
		bound = x.Req.Fields.Cookie(to.affinity)
	}
	return key, bound
}
