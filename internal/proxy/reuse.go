package proxy

import (
	"reflect"
	"slices"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
)

// reusableKeys are those whose part of a route follows from the route, its pools and the top of the
// config alone: no file, no variable and no other route. A route with any other key is built for each config.
var reusableKeys = []string{
	"name", "host", "hosts", "path", "exact", "path_regex", "methods", "headers", "query", "cookies", "listeners", "priority",
	"public", "tenant", "allow", "deny", "forward_auth", "rate_limit", "cors", "max_request_bytes",
	"strip_prefix", "replace_prefix", "rewrite_path", "rewrite_host", "request_headers", "response_headers", "compress",
	"pool", "split", "passthrough", "sticky", "failover", "redirect", "respond", "handler",
}

func isReusable(r *config.Route) bool {
	value := reflect.ValueOf(r).Elem()
	for i := range value.NumField() {
		if !value.Field(i).IsZero() && !slices.Contains(reusableKeys, value.Type().Field(i).Tag.Get("key")) {
			return false
		}
	}
	return r.RateLimit == nil || !r.RateLimit.Shared // the store is declared anew for each config
}

func readsFiles(pool config.Pool) bool {
	cfg := config.Config{Pools: map[string]config.Pool{"": pool}}
	return len(cfg.PrivateFiles()) > 0
}

// earlierConfig finds what a config can take over from the one in force.
type earlierConfig struct {
	*config.Completed
	last *Routes
}

// pool returns one that can run on as it is, or nil.
func (e earlierConfig) pool(name string) *builtPool {
	if pool := e.last.pools[name]; e.SamePool(name) && pool.parts != nil {
		return pool
	}
	return nil
}

// ForgetPool has the next config set a pool again, even if it says the same. It must not run beside Build.
func (r *Routes) ForgetPool(name string) { r.pools[name].parts = nil }

// route returns the one that building would give again, or nil.
func (e earlierConfig) route(b *action.Builder, index int, identity string) *route {
	former, same := e.SameRoute(index)
	if !same || e.last.compresses != b.Compresses {
		return nil
	}
	if r := e.last.routes[former]; r.parts != nil && r.Identity == identity {
		return r
	}
	return nil
}

// newRoute returns a route for finishRoute.
func newRoute(b *action.Builder, index int, identity string) (r *route) {
	parts := b.Parts.Record(func() { r = buildRoute(b, index, identity) })
	if isReusable(&r.Config) {
		r.parts = parts
	}
	return r
}

// finishRoute adds what the other routes decide. A route of an earlier config is kept if it has just that.
func finishRoute(b *action.Builder, index int, r *route, w withheld) *route {
	if r.finished && r.withholds(w) {
		b.Parts.Keep(r.parts)
		return r
	}
	if r.finished {
		r = newRoute(b, index, r.Identity)
	}
	r.withhold(w)
	r.finished = true
	return r
}
