// Package cache wraps an action in a shared cache (RFC 9111), which all routes keep in one store.
// It sees a response as the endpoint gives it, so a route's edits apply to each client anew.
package cache

import (
	"net/http"
	"slices"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
)

// bypassHeaders make a request another than its method and target say, or have
// conditions that only an endpoint can judge (RFC 9111, section 4.3.2).
var bypassHeaders = []string{
	"x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url", "if-match", "if-unmodified-since",
}

type cacheAction struct {
	action.Action // that sends the command
	ttl           time.Duration
	keys          keyRules
	credentials   credentials.Rules
	rewrite       *rewrite.Rules
	choose        func(*exchange.Exchange) action.Choice
	pools         map[string]*background.Pool

	// Set when the config is put in force.
	store   *store
	results *results
}

// Wrap returns inner for a route without `cache`.
func Wrap(b *action.Builder, r *action.Route, inner action.Action) action.Action {
	cfg := &r.Config
	if cfg.Cache == nil {
		return inner
	}
	a := &cacheAction{
		Action: inner, ttl: cfg.Cache.TTL, keys: newKeyRules(b.Config, cfg), rewrite: r.Rewrite,
		choose: inner.Traits().Choose, pools: map[string]*background.Pool{},
	}
	a.credentials.AffinityCookies = b.AffinityCookies(r)
	if cfg.Idempotency != nil {
		a.credentials.Scope = cfg.Idempotency.Scope
	}
	for _, name := range rewrite.PoolsOf(cfg) {
		a.pools[name] = background.UsePool(b, r, name)
	}
	useStore(b, &a.store)
	useResults(b, r, &a.results)
	useDestination(b, r, a)
	return a
}

func (a *cacheAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if x.IsDuplex() {
		return a.Action.Act(x)
	}
	r := newRequest(a, x)
	if string(x.Req.Method) != http.MethodGet && !x.Req.IsHead() {
		return r.pass(x, bypass, "method")
	}
	r.choice = a.choose(x)
	// A hit would leave the client unbound, with one pool's page and another's scripts.
	if r.choice.Binds || mustBypass(x) {
		return r.pass(x, bypass, "bypass")
	}
	r.readRequest(x)
	return r.lookUp(x)
}

// mustBypass reports whether the response to a GET or HEAD may depend on what no key can hold.
func mustBypass(x *exchange.Exchange) bool {
	req := x.Req
	hasBody := req.Length != 0 || req.Upload != nil
	// After such a login, an endpoint knows the user by the connection alone.
	hasLogin := req.Peer.Attached != nil || wire.LoginOf(req.Fields) != wire.NoLogin
	return hasBody || hasLogin || slices.ContainsFunc(req.Fields, func(f wire.Field) bool { return hasName(bypassHeaders, f.Name) })
}

func (a *cacheAction) Describe(x *exchange.Exchange) string {
	text := a.Action.Describe(x)
	if string(x.Req.Method) != http.MethodGet && !x.Req.IsHead() {
		return text
	}
	return text + ", unless the cache has the response"
}
