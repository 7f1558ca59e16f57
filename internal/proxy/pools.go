package proxy

import (
	"cmp"
	"crypto/x509"
	"maps"
	"math"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/pemfile"
	"github.com/gw/gw/internal/upstream"
)

// routePool is a pool as one route uses it.
type routePool struct {
	name       string
	maxPayload int64
	hash       *clientKey
	affinity   []byte // the cookie's name, if there is one

	// Set when the config is put in force.
	pool    *upstream.Pool // nil where each function has its own
	metrics *routeMetrics
}

func (b *builder) declarePools() {
	for _, name := range slices.Sorted(maps.Keys(b.cfg.Pools)) {
		settings, err := upstream.Prepare(b.cfg.Pools[name], b.authorities)
		b.faults.Add("pools."+name, err)
		if err == nil {
			settings.Removals = &b.runtime.removals
		}
		b.declarePool(name, name, settings)
	}
}

// authorities reads a CA bundle once, however many pools name it.
func (b *builder) authorities(path string) (*x509.CertPool, error) {
	return lifecycle.Load(b.parts, path, func() (*x509.CertPool, error) { return pemfile.Authorities(path) })
}

// declarePool declares a pool that is known as part from one config to the next.
func (b *builder) declarePool(part, name string, settings *upstream.Settings) {
	b.poolNames[name] = true
	runtime, health := b.runtime, b.cfg.Health
	lifecycle.Declare(b.parts, lifecycle.Part[*upstream.Pool]{
		Name:   part,
		Open:   func() (*upstream.Pool, error) { return upstream.New(name, settings, runtime.Log), nil },
		Update: func(pool *upstream.Pool) { pool.Apply(settings) },
		Report: func(pool *upstream.Pool, s *status.Snapshot) { s.Pools = append(s.Pools, pool.Status(s.Time, health)) },
		Close:  (*upstream.Pool).Close,
	})
}

// usePool joins a route to a pool of the config.
func (b *builder) usePool(r *route, name string) *routePool {
	to := b.newRoutePool(r, name, b.cfg.Pools[name])
	lifecycle.Use(b.parts, name, &to.pool)
	return to
}

func (b *builder) newRoutePool(r *route, name string, cfg config.Pool) *routePool {
	to := &routePool{name: name, maxPayload: cmp.Or(int64(cfg.Transport.PayloadMaxBytes), math.MaxInt64)}
	if cfg.Balance == "hash" {
		to.hash = newClientKey(cfg.Hash)
	}
	if cfg.Affinity != nil {
		to.affinity = []byte(cfg.Affinity.Cookie)
	}
	b.useMetrics(&to.metrics, r.identity, r.cfg.Name, name)
	return to
}

// keys returns what the pool chooses a request's endpoint by: Transaction.Key and Transaction.Bound.
func (to *routePool) keys(x *exchange) (key uint64, bound []byte) {
	if to.hash != nil {
		key = to.hash.of(x)
	}
	if to.affinity != nil {
		bound = x.req.Fields.Cookie(to.affinity)
	}
	return key, bound
}
