package proxy

import (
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
	routes    []*route
	table     *router.Table
	certified certifiedHosts
	onListen  []func(listener string, socket net.Addr)
	unmatched *exchange.Metrics
	users     *atomic.Int64

	maxInflight  int64
	logsAccess   bool
	usesACME     bool
	accessFields *accessFields   // or nil
	tracing      *requestTracing // or nil
}

// Build reads the files that the routes and pools of a valid config name, and
// declares what must run for them in parts. It starts nothing. The routes may
// serve once parts is installed, if no fault was added.
func Build(cfg *config.Config, runtime *Runtime, parts *lifecycle.Set, faults *action.Faults) *Routes {
	b := &action.Builder{Config: cfg, Runtime: &runtime.Runtime, Parts: parts, Faults: faults, PoolNames: map[string]bool{}}
	b.StateDir = statedir.Resolve(cfg.StateDir)
	built := &Routes{
		users:       parts.Users,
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
	declarePools(b, &runtime.removals)
	b.UseMetrics(&built.unmatched, "", "", "")
	var bases []*action.Route
	for i, identity := range routeIdentities(cfg.Routes) {
		r := newRoute(b, i, identity)
		built.routes, bases = append(built.routes, r), append(bases, &r.Route)
	}
	receivers := newReceivers(cfg, built.routes)
	var facts []router.Facts
	for _, r := range built.routes {
		facts = append(facts, receivers.describe(r))
	}
	built.table = router.New(cfg.Routes, facts)
	setWithheld(built.routes, built.table, receivers)
	enqueue.Link(b, bases)
	built.onListen = b.OnListen
	built.refuseUnreachableGuards(slices.Sorted(maps.Keys(cfg.Listeners)), faults)
	return built
}

func declarePools(b *action.Builder, removals *upstream.Removals) {
	for _, name := range slices.Sorted(maps.Keys(b.Config.Pools)) {
		settings, err := preparePool(b, b.Config.Pools[name])
		b.Faults.Add("pools."+name, err)
		if err == nil {
			settings.Removals = removals
		}
		b.DeclarePool(name, name, settings)
	}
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
