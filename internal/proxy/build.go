package proxy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/enqueue"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/statedir"
	"github.com/gw/gw/internal/store"
	"github.com/gw/gw/internal/upstream"
)

// Routes is a config made ready for requests. It does not change once it is in force.
type Routes struct {
	// Reserved is action.Builder's.
	Reserved int64

	routes    []*route
	table     *router.Table
	certified certifiedHosts
	onListen  []func(listener string, socket net.Addr)
	unmatched *exchange.Metrics
	users     *atomic.Int64
	pools     map[string]*builtPool // no request reads it

	passthrough *router.Passthrough // or nil
	tunnels     map[string]*tunnels // by listener, for those that have any

	maxInflight  int64
	logsAccess   bool
	usesACME     bool
	compresses   bool            // some route does
	accessFields *accessFields   // or nil
	tracing      *requestTracing // or nil
}

// Build reads the files that the routes and pools of a valid config name, and
// declares what must run for them in parts. It starts nothing. The routes may
// serve once parts is installed, if no fault was added.
// last is nil, or the routes in force, built from the config that this one was compared with.
func Build(completed *config.Completed, last *Routes, runtime *Runtime, parts *lifecycle.Set, faults *action.Faults) *Routes {
	cfg := completed.Config
	b := &action.Builder{Config: cfg, Runtime: &runtime.Runtime, Parts: parts, Faults: faults, PoolNames: map[string]bool{}}
	for i := range cfg.Routes {
		b.Compresses = b.Compresses || cfg.Routes[i].Compress != nil
	}
	earlier := earlierConfig{Completed: completed, last: cmp.Or(last, new(Routes))}
	b.StateDir = statedir.Resolve(cfg.StateDir)
	built := &Routes{
		users: parts.Users, compresses: b.Compresses,
		maxInflight: int64(cfg.Limits.MaxInflight), logsAccess: cfg.Log.Access,
		accessFields: newAccessFields(cfg.Log.AccessFields), tracing: newTracing(b),
	}
	if cfg.Store != nil {
		var err error
		b.Store, err = store.Declare(parts, cfg, &runtime.Log, runtime.Budget)
		faults.Add("store", err)
	}
	if cfg.ACME != nil {
		built.usesACME = true
		b.UseStateDir()
	}
	built.pools = declarePools(b, earlier, &runtime.removals)
	b.UseMetrics(&built.unmatched, "", "", "")
	built.routes = make([]*route, len(cfg.Routes))
	for i, identity := range routeIdentities(cfg.Routes) {
		built.routes[i] = earlier.route(b, i, identity)
		if built.routes[i] == nil {
			built.routes[i] = newRoute(b, i, identity)
		}
	}
	receivers := newReceivers(built.pools, built.routes)
	facts := make([]router.Facts, len(cfg.Routes))
	for i, r := range built.routes {
		facts[i] = receivers.describe(r)
	}
	built.table = router.New(cfg.Routes, facts)
	bases := make([]*action.Route, len(cfg.Routes))
	for i, withheld := range withheldHeaders(built.routes, built.table, receivers) {
		built.routes[i] = finishRoute(b, i, built.routes[i], withheld)
		bases[i] = &built.routes[i].Route
	}
	enqueue.Link(b, bases)
	built.onListen, built.Reserved = b.OnListen, b.Reserved
	built.refuseUnreachableGuards(slices.Sorted(maps.Keys(routeListeners(cfg))), faults)
	built.buildTunnels(b, facts)
	return built
}

// builtPool is what a config keeps of a pool, for its routes and for the next config.
type builtPool struct {
	number  int      // in this config
	servers []string // of its endpoints, as serverOf gives them
	// parts is nil unless the next config may keep them.
	parts *lifecycle.Group
}

func declarePools(b *action.Builder, earlier earlierConfig, removals *upstream.Removals) map[string]*builtPool {
	all, byName := make([]builtPool, len(b.Config.Pools)), make(map[string]*builtPool, len(b.Config.Pools))
	for i, name := range earlier.PoolNames() {
		if same := earlier.pool(name); same != nil {
			b.Parts.Keep(same.parts)
			all[i] = *same
		} else {
			all[i] = declarePool(b, name, removals)
		}
		all[i].number, byName[name] = i, &all[i]
	}
	return byName
}

func declarePool(b *action.Builder, name string, removals *upstream.Removals) (pool builtPool) {
	cfg := b.Config.Pools[name]
	settings, err := preparePool(b, cfg)
	b.Faults.Add("pools."+name, err)
	if err == nil {
		settings.Removals = removals
	}
	parts := b.Parts.Record(func() { b.DeclarePool(name, name, settings) })
	if !readsFiles(cfg) {
		pool.parts = parts
	}
	for _, endpoint := range cfg.Endpoints {
		pool.servers = append(pool.servers, serverOf(endpoint.Address))
	}
	return pool
}

// preparePool takes certificates from the embedding program where it has them, and otherwise from files.
func preparePool(b *action.Builder, cfg config.Pool) (*upstream.Settings, error) {
	var held *tls.Certificate
	if cfg.TLS != nil && cfg.TLS.Cert != "" && b.Runtime.KeyPair != nil {
		held = b.Runtime.KeyPair(cfg.TLS.Cert)
	}
	if held != nil {
		cfg.TLS = new(*cfg.TLS)
		cfg.TLS.Cert, cfg.TLS.Key = "", ""
	}
	settings, err := upstream.Prepare(cfg, func(name string) (*x509.CertPool, error) { return b.Runtime.LoadAuthorities(b.Parts, name) })
	if err == nil && held != nil {
		settings.UseCertificate(*held)
	}
	return settings, err
}

// Locate tells the routes where a listener listens. It must precede the first Bind.
func (r *Routes) Locate(listener string, socket net.Addr) {
	for _, tell := range r.onListen {
		tell(listener, socket)
	}
}
