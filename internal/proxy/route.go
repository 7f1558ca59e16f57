package proxy

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
)

// action is the one thing that a route does with a request that it admits.
type action interface {
	// act returns the response, or nil and why there is none. It writes nothing.
	act(*exchange) (*wire.Response, outcome)
	// describe says, for people, what act would do. Of the exchange, only match's part is set.
	describe(*exchange) string
}

// actions lists the constructors. Each returns nil for a route that does something else.
var actions = []func(*builder, *route) action{
	newEnqueueAction,
	newFunctionAction,
	newRedirectAction,
	newFixedAction,
	newFilesAction,
	newRepliesAction,
	newHandlerAction,
	newForwardAction,
}

// route is a config.Route made ready for requests. It does not change once its
// config is in force. A stream holds on to it, so it refers to no other route.
type route struct {
	cfg      config.Route
	key      string // in the config, for faults
	identity string // what it is known by after a reload
	chain    filters.Chain
	action   action
	// metrics counts the requests that end before a pool is chosen.
	metrics *routeMetrics

	// The action says which limits apply.
	takesBody, takesCommands bool
	maxBody                  int64
	onTooLarge               func() // or nil
	drainTimeout             time.Duration

	// rewrites is set if its receivers may get another request than the client sent.
	rewrites bool
	// destinationPrefixes has what each router.Destination finds before the rewritten path.
	destinationPrefixes []string

	host          []byte
	requestRules  requestRules
	responseRules responseRules
	compression   compression
	errorPages    map[int][]byte
}

func (b *builder) route(index int, identity string) *route {
	cfg := b.cfg.Routes[index]
	r := &route{
		cfg: cfg, key: fmt.Sprintf("routes[%d]", index), identity: identity,
		maxBody: cmp.Or(int64(cfg.MaxRequestBytes), defaultMaxBody), drainTimeout: b.cfg.Shutdown.Timeout,
		host: []byte(cfg.RewriteHost), responseRules: b.responseRules(&cfg),
	}
	r.compression, r.errorPages = b.compression(cfg.Compress), b.errorPages(r)
	var faults config.Errors
	env := &filters.Env{Config: b.cfg, Route: &r.cfg, Identity: identity, Parts: b.parts, Store: b.store, Log: b.runtime.Log, Passwords: b.runtime.Passwords}
	r.chain, faults = filters.Build(env, b.runtime.Filters)
	if len(faults) > 0 {
		b.faults.Add(r.key, faults)
	}
	r.requestRules = newRequestRules(r)
	b.useMetrics(&r.metrics, identity, cfg.Name, cfg.Pool)
	for i := 0; r.action == nil; i++ {
		r.action = actions[i](b, r)
	}
	r.action = wrapInIdempotency(b, r, wrapInAwait(b, r, r.action))
	return r
}
