package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/cache"
	"github.com/gw/gw/internal/action/enqueue"
	"github.com/gw/gw/internal/action/files"
	"github.com/gw/gw/internal/action/forward"
	"github.com/gw/gw/internal/action/handler"
	"github.com/gw/gw/internal/action/idempotency"
	"github.com/gw/gw/internal/action/mirror"
	"github.com/gw/gw/internal/action/replies"
	"github.com/gw/gw/internal/action/statefun"
	"github.com/gw/gw/internal/action/static"
	"github.com/gw/gw/internal/action/tunnel"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proto/textfile"
	"github.com/gw/gw/internal/proxy/compress"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/proxy/router"
)

// actions has the constructor for each config.Route.Kind.
var actions = map[string]func(*action.Builder, *action.Route) action.Action{
	"pool":        forward.New,
	"split":       forward.New,
	"signal":      enqueue.New,
	"files":       files.New,
	"redirect":    static.NewRedirect,
	"respond":     static.NewFixed,
	"handler":     handler.New,
	"statefun":    statefun.New,
	"passthrough": tunnel.NewPassthrough,
	"replies":     replies.New,
}

// wrappers lists those that wrap an action, innermost first. Each returns it unchanged for a route that does not use it.
var wrappers = []func(*action.Builder, *action.Route, action.Action) action.Action{mirror.Wrap, await.Wrap, idempotency.Wrap, cache.Wrap, files.Wrap}

// route adds what only the phases need.
type route struct {
	action.Route
	traits action.Traits
	// metrics counts the requests that end before a pool is chosen.
	metrics      *exchange.Metrics
	drainTimeout time.Duration
	compress     *compress.Policy // or nil
	errorPages   map[int][]byte

	// rewrites is set if its receivers may get another request than the client sent.
	rewrites bool
	// destinationPrefixes has what each router.Destination finds before the rewritten path. Those of copies follow, and have none.
	destinationPrefixes []string

	pattern *router.Pattern // or nil
	pools   []string        // all that it reaches

	// parts is nil unless a later config may take the route over.
	parts *lifecycle.Group
	// finished is set once nothing may change the route, since requests may be reading it.
	finished bool
}

// buildRoute builds what depends on no other route.
func buildRoute(b *action.Builder, index int, identity string) *route {
	cfg := b.Config.Routes[index]
	cfg.MatchHost, cfg.ExemptFrom = nil, nil // they are the router's, and may hold a whole config
	r := &route{drainTimeout: b.Config.Shutdown.Timeout, compress: compress.New(cfg.Compress, exchange.ErrResponseTooLarge)}
	r.Config, r.Key, r.Identity = cfg, routeKey(index), identity
	if cfg.Files != nil && cfg.Files.FallbackPool != "" {
		r.Config.Pool = cfg.Files.FallbackPool // it is a route to that pool, which files.Wrap puts the files before
	}
	r.MaxBody = cmp.Or(int64(cfg.MaxRequestBytes), exchange.DefaultMaxBody)
	r.Rewrite = rewrite.New(b.Config, &r.Config, b.Parts, identity, b.Runtime.ViaName)
	r.Rewrite.RestoresTags = b.Compresses
	r.rewrites, r.destinationPrefixes = rewritesRequests(&cfg), []string{""}
	r.pattern = router.NewPattern(cfg.PathRegex)
	r.errorPages = readErrorPages(b, r)
	var faults config.Errors
	env := &filters.Env{Config: b.Config, Route: &r.Config, Identity: identity, Parts: b.Parts, Store: b.Store, Log: b.Runtime.Log, Passwords: b.Runtime.Passwords}
	env.Secrets = b.Runtime.Secrets
	r.Chain, faults = filters.Build(env, b.Runtime.Filters)
	if len(faults) > 0 {
		b.Faults.Add(r.Key, faults)
	}
	b.UseMetrics(&r.metrics, identity, cfg.Name, cmp.Or(cfg.Pool, cfg.Sink))
	r.Action = actions[r.Config.Kind()](b, &r.Route)
	for _, wrap := range wrappers {
		r.Action = wrap(b, &r.Route, r.Action)
	}
	r.traits = r.Action.Traits()
	r.pools = poolsReachedBy(r)
	return r
}

func routeKey(index int) string { return "routes[" + strconv.Itoa(index) + "]" }

// readErrorPages returns a route's pages, by status. Each file is read once for a config.
func readErrorPages(b *action.Builder, r *route) (pages map[int][]byte) {
	for _, key := range slices.Sorted(maps.Keys(r.Config.ErrorPages)) {
		path := r.Config.ErrorPages[key]
		page, _ := lifecycle.Load(b.Parts, "page "+path, func() ([]byte, error) {
			text, err := textfile.Read(path, maxErrorPageMiB)
			b.Faults.Add(r.Key+".error_pages."+key, err)
			return []byte(text), nil
		})
		if pages == nil {
			pages = map[int][]byte{}
		}
		status, _ := strconv.Atoi(key) // the config is valid
		pages[status] = page
	}
	return pages
}

const maxErrorPageMiB = 1

// routeIdentities returns what makes each route the same one after a reload.
// That is its name if the config gave one. A generated name depends on the
// route's place in the list, so there it is what the route matches.
func routeIdentities(routes []config.Route) []string {
	identities, repeats := make([]string, len(routes)), map[string]int{}
	for i := range routes {
		r := &routes[i]
		if !hasDefaultName(r) {
			identities[i] = "name " + r.Name
			continue
		}
		match := fmt.Sprintf("match %q %q %q %t %q %q %q %q %q ", slices.Sorted(slices.Values(r.AllHosts())), r.Path, r.PathRegex, r.Exact,
			slices.Sorted(slices.Values(r.Methods)), r.Headers, r.Query, r.Cookies, slices.Sorted(slices.Values(r.Listeners)))
		repeats[match]++
		identities[i] = match + strconv.Itoa(repeats[match])
	}
	return identities
}

func hasDefaultName(r *config.Route) bool {
	host := ""
	if hosts := r.AllHosts(); len(hosts) > 0 {
		host = hosts[0]
	}
	rest, hasHost := strings.CutPrefix(r.Name, host)
	rest, hasPath := strings.CutPrefix(rest, r.Path)
	return hasHost && hasPath && (rest == "" || rest[0] == '#')
}
