package proxy

import (
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/statedir"
	"github.com/gw/gw/internal/store"
)

// Routes is a config made ready for requests. It does not change once it is in force.
type Routes struct {
	routes         []*route
	table          *router.Table
	certified      certifiedHosts
	replyAddresses map[string]*replyAddress // by route
	unmatched      *routeMetrics
	users          *atomic.Int64

	maxInflight  int64
	logsAccess   bool
	usesACME     bool
	accessFields *accessFields   // or nil
	tracing      *requestTracing // or nil
}

// builder holds what the routes of one config are built from.
type builder struct {
	cfg      *config.Config
	runtime  *Runtime
	parts    *lifecycle.Set
	faults   *Faults
	stateDir string
	store    *store.Ref // or nil
	// poolNames has those of the config, and those that routes have added.
	poolNames      map[string]bool
	replyAddresses map[string]*replyAddress // by route
	pageFiles      map[string][]byte        // by path
}

// Build reads the files that the routes and pools of a valid config name, and
// declares what must run for them in parts. It starts nothing. The routes may
// serve once parts is installed, if no fault was added.
func Build(cfg *config.Config, runtime *Runtime, parts *lifecycle.Set, faults *Faults) *Routes {
	b := &builder{cfg: cfg, runtime: runtime, parts: parts, faults: faults, poolNames: map[string]bool{}, pageFiles: map[string][]byte{}}
	b.stateDir = statedir.Resolve(cfg.StateDir)
	built := &Routes{
		users:       parts.Users,
		maxInflight: int64(cfg.Limits.MaxInflight), logsAccess: cfg.Log.Access,
		accessFields: newAccessFields(cfg.Log.AccessFields), tracing: b.tracing(),
	}
	b.replyAddresses = map[string]*replyAddress{}
	built.replyAddresses = b.replyAddresses
	b.declareStore()
	if cfg.ACME != nil {
		built.usesACME = true
		b.useStateDir()
	}
	b.declarePools()
	b.useMetrics(&built.unmatched, "", "", "")
	receivers := newReceivers(cfg)
	var facts []router.Facts
	for i, identity := range routeIdentities(cfg.Routes) {
		r := b.route(i, identity)
		built.routes, facts = append(built.routes, r), append(facts, receivers.describe(r))
	}
	b.declareOrphans()
	b.declareReplaySocket(built.routes)
	built.table = router.New(cfg.Routes, facts)
	setWithheld(built.routes, built.table, receivers)
	linkCopies(built.routes, faults)
	built.refuseUnreachableGuards(slices.Sorted(maps.Keys(cfg.Listeners)), faults)
	return built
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
