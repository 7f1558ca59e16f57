package cache

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy/rewrite"
)

// destination is where a route sends, and what. It outlives the reloads that change neither.
type destination struct {
	// generation is in each key, so the entries of another are never found, and are evicted in time.
	generation uint64
	endpoints  map[string][]config.Endpoint // by pool; the last that it had
}

// generations numbers the destinations of a gateway.
type generations struct{ last atomic.Uint64 }

func useDestination(b *action.Builder, r *action.Route, a *cacheAction) {
	all := action.Kept[generations](b.Runtime)
	endpoints := map[string][]config.Endpoint{}
	tls := map[string]*config.PoolTLS{}
	for _, name := range rewrite.PoolsOf(&r.Config) {
		endpoints[name], tls[name] = b.Config.Pools[name].Endpoints, b.Config.Pools[name].TLS
	}
	lifecycle.Declare(b.Parts, lifecycle.Part[*destination]{
		Name: fmt.Sprintf("%s %x", r.Identity, a.digest(&r.Config, tls)),
		Open: func() (*destination, error) {
			return &destination{generation: all.last.Add(1), endpoints: map[string][]config.Endpoint{}}, nil
		},
		Use: func(d *destination) {
			if d.setEndpoints(endpoints) {
				d.generation = all.last.Add(1)
			}
			a.keys.generation = d.generation
		},
	})
}

// digest stands for the keys that say where a route sends, and what, which may hold secrets. It also has
// what tells requests apart: an entry that was stored without a header in its key would go to all who lack it.
func (a *cacheAction) digest(r *config.Route, tls map[string]*config.PoolTLS) [sha256.Size]byte {
	text, _ := json.Marshal([]any{ // each of them can be marshalled
		r.Tenant, r.Pool, r.Split, r.Sticky, r.Path, r.PathRegex,
		r.StripPrefix, r.ReplacePrefix, r.RewritePath, r.RewriteHost, r.RewriteLocation, r.RequestHeaders, tls,
		slices.Sorted(slices.Values(a.keys.headers)), a.keys.cookies, a.keys.byAddress, a.credentials.Scope,
	})
	return sha256.Sum256(text)
}

// setEndpoints reports whether a pool has moved: it keeps none of its endpoints, as it would in a rolling change.
func (d *destination) setEndpoints(endpoints map[string][]config.Endpoint) (moved bool) {
	for pool, now := range endpoints {
		if len(now) == 0 {
			continue
		}
		before := map[string]bool{}
		for _, e := range d.endpoints[pool] {
			before[e.Address] = true
		}
		keepsOne := slices.ContainsFunc(now, func(e config.Endpoint) bool { return before[e.Address] })
		moved = moved || len(before) > 0 && !keepsOne
		d.endpoints[pool] = now
	}
	return moved
}
