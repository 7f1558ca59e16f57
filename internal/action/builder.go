package action

import (
	"errors"
	"fmt"
	"net"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/statedir"
	"github.com/gw/gw/internal/store"
	"github.com/gw/gw/internal/upstream"
)

// Builder holds what the routes of one config are built from. Building starts nothing: what must run is declared in parts.
type Builder struct {
	Config   *config.Config
	Runtime  *Runtime
	Parts    *lifecycle.Set
	Faults   *Faults
	StateDir string
	Store    *store.Ref // or nil
	// Compresses is set if any route does.
	Compresses bool
	// PoolNames has those that DeclarePool was given. The config may have others.
	PoolNames map[string]bool
	// PrivateFiles has the files that gw reads and the config does not name, as a StateFun module's. No route serves them.
	PrivateFiles []string
	// Reserved is the memory that actions keep within limits of their own. The budget shares out the rest.
	Reserved int64
	// OnListen is told where each listener listens, before the routes serve.
	OnListen []func(listener string, socket net.Addr)
}

// Faults collects what is wrong with a config and its files.
type Faults config.Errors

// Add records err, if any, under key. Faults in another file keep their place.
func (f *Faults) Add(key string, err error) {
	if err == nil {
		return
	}
	faults, ok := errors.AsType[config.Errors](err)
	if !ok {
		faults = config.Errors{{Cause: err.Error()}}
	}
	for _, fault := range faults {
		switch {
		case fault.File != "":
		case fault.Key == "":
			fault.Key = key
		default:
			fault.Key = key + "." + fault.Key
		}
		*f = append(*f, fault)
	}
}

// UseMetrics declares the metrics of a route and a pool, and has them stored in to.
func (b *Builder) UseMetrics(to **exchange.Metrics, identity, route, pool string) {
	lifecycle.Declare(b.Parts, lifecycle.Part[*exchange.Metrics]{
		Name:   PartName(identity, route, pool),
		Open:   func() (*exchange.Metrics, error) { return exchange.NewMetrics(route, pool), nil },
		Use:    func(m *exchange.Metrics) { *to = m },
		Report: func(m *exchange.Metrics, s *status.Snapshot) { s.Routes = append(s.Routes, m.Status()) },
	})
}

// AffinityCookies returns the names of gw's own cookies, which are no credentials on a route.
func (b *Builder) AffinityCookies(r *Route) []string {
	byTenant, _ := lifecycle.Load(b.Parts, "affinity cookies", func() (map[string][]string, error) { // it cannot fail
		return credentials.AffinityCookies(b.Config), nil
	})
	return byTenant[r.Config.Tenant]
}

// DeclarePool declares a pool that is known as part from one config to the next.
func (b *Builder) DeclarePool(part, name string, settings *upstream.Settings) {
	b.PoolNames[name] = true
	runtime, health := b.Runtime, b.Config.Health
	lifecycle.Declare(b.Parts, lifecycle.Part[*upstream.Pool]{
		Name:   part,
		Open:   func() (*upstream.Pool, error) { return upstream.New(name, settings, &runtime.Log), nil },
		Update: func(pool *upstream.Pool) { pool.Apply(settings) },
		Report: func(pool *upstream.Pool, s *status.Snapshot) { s.Pools = append(s.Pools, pool.Status(s.Time, health)) },
		Close:  (*upstream.Pool).Close,
	})
}

// UseStateDir has the state folder made and locked while the config is in force.
func (b *Builder) UseStateDir() {
	path, predecessor := b.StateDir, b.Runtime.Predecessor
	lifecycle.Declare(b.Parts, lifecycle.Part[*statedir.Dir]{
		Name: path,
		Open: func() (*statedir.Dir, error) {
			dir, err := statedir.Open(path, predecessor)
			return dir, StateFault(err)
		},
		Close: (*statedir.Dir).Close,
	})
}

// StateFault makes err, if any, a fault of state_dir.
func StateFault(err error) error {
	if err == nil {
		return nil
	}
	return config.Errors{{Key: "state_dir", Cause: err.Error()}}
}

// PartName names a part that belongs to a route and shows labels. A part cannot
// change its labels, so it starts anew when a generated name moves to another route.
func PartName(identity string, labels ...string) string {
	return fmt.Sprintf("%s %q", identity, labels)
}
