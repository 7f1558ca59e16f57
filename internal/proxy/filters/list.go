// Package filters holds gw's own filters, a file each, and the order that they
// run in. Nothing that runs for a known client allocates.
package filters

import (
	"fmt"
	"slices"

	"github.com/rs/zerolog"

	"github.com/gw/gw/config"
	"github.com/gw/gw/filter"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/proxy/router"
	"github.com/gw/gw/internal/store"
)

// builtIn lists the filters in their order, each with its key in a route. A
// constructor returns nil for a route that does not use it. docs/routes.md gives
// users this order.
var builtIn = []struct {
	key   string
	kind  router.Kinds
	build func(*Env) (filter.Filter, error)
}{
	{"deny", router.Deny, newDeny},
	{"allow", router.Allow, newAllow},
	{"client_cert", router.ClientCert, newClientCert},
	{"cors", 0, newCORS},                              // before sign-in: a browser sends no token with a preflight
	{"rate_limit", router.RateLimit, newAddressLimit}, // so that tokens cannot be guessed at full speed
	{"rate_limit", router.RateLimit, withSecondRate(newAddressLimit)},
	{"bearer", router.SignIn, newBearer},
	{"basic", router.SignIn, newBasic},
	{"jwt", router.SignIn, newJWT},
	{"forward_auth", router.SignIn, newForwardAuth},
	{"hmac", router.SignIn, newHMAC},              // the last guard, since it waits for the body
	{"rate_limit", router.RateLimit, newKeyLimit}, // after sign-in, so that a stranger cannot use up a key's requests
	{"rate_limit", router.RateLimit, withSecondRate(newKeyLimit)},
}

// Env is what a filter is built from. A filter may keep Route, but not Config.
type Env struct {
	Config *config.Config
	Route  *config.Route
	// Parts takes what outlives a reload. Identity is the route's name for that.
	Parts    *lifecycle.Set
	Identity string
	Log      zerolog.Logger
	Store    *store.Ref // or nil
	// Passwords, unless nil, gives the text of each htpasswd file, and Secrets that of each other file.
	Passwords, Secrets func(name string) []byte
}

// Step is a filter of one route. A route that inherits the filter runs the same step.
type Step struct {
	Filter filter.Filter
	Editor filter.ResponseEditor // or nil
	filter.Traits
	// Name is its key, or the embedding program's name for it. Route is that of its route.
	Name, Route string
	// Kind is 0 if it is no guard.
	Kind router.Kinds
	// Foreign is set for an embedding program's filter, which may wait.
	Foreign bool
	// Order is its place among the filters of any route.
	Order int
	// effect is equal for steps of which a request needs only one.
	effect string
}

// Repeats reports whether s does all that other does.
func (s *Step) Repeats(other *Step) bool { return s.effect == other.effect }

// Chain is the filters that one route uses, and what they say of themselves.
type Chain struct {
	Steps   []*Step
	Editors []*Step
	Kinds   router.Kinds
	// Checks names each check of who may pass. Equal checks have equal names.
	Checks             []string
	Limits             bool
	Supplies, Consumes []string
	// Warnings are about the files that were read. Their keys are below the route's.
	Warnings []config.Warning
}

// comparableGuard is a guard that can say when another route's makes the same checks.
// Any other is equal to none.
type comparableGuard interface{ checks() []string }

// Build makes a route's chain: gw's filters, then those of named that the route lists.
func Build(env *Env, named map[string]filter.Filter) (c Chain, faults config.Errors) {
	for order, entry := range builtIn {
		f, err := entry.build(env)
		if err != nil {
			faults = append(faults, config.Error{Key: entry.key, Cause: err.Error()})
		} else if f != nil {
			c.add(env, &Step{Filter: f, Name: entry.key, Kind: entry.kind, Order: order}, fmt.Sprint(entry.key, order, " of ", env.Identity))
		}
	}
	for i, name := range env.Route.Filters {
		if f := named[name]; f != nil {
			c.add(env, &Step{Filter: f, Name: name, Kind: router.Custom, Foreign: true, Order: len(builtIn)}, "filter "+name)
		} else {
			cause := fmt.Sprintf("this program has no filter named %q; a Go program that embeds gw gives them in gateway.Options", name)
			faults = append(faults, config.Error{Key: fmt.Sprintf("filters[%d]", i), Cause: cause})
		}
	}
	return c, faults
}

// add completes a step. check names it, unless it is a comparableGuard.
func (c *Chain) add(env *Env, s *Step, check string) {
	s.Traits, s.Route = s.Filter.Traits(), env.Route.Name
	if !s.Guard && !s.Limit {
		s.Kind = 0
	}
	checks := []string{check}
	if guard, ok := s.Filter.(comparableGuard); ok {
		checks = guard.checks()
	}
	// A jwt also finds the claims that its route asks for.
	var claims []string
	if token, ok := s.Filter.(*jwtFilter); ok {
		claims = append(slices.Clip(token.headers), token.claims...)
		c.Warnings = token.warnings()
	}
	if cert, ok := s.Filter.(*clientCert); ok {
		claims = []string{fmt.Sprint(cert.cfg.Headers)}
	}
	s.effect = fmt.Sprintf("%q %q %q", checks, s.Supplies, claims)
	s.Editor, _ = s.Filter.(filter.ResponseEditor)

	c.Steps, c.Kinds, c.Limits = append(c.Steps, s), c.Kinds|s.Kind, c.Limits || s.Limit
	c.Supplies = append(c.Supplies, s.Supplies...)
	c.Consumes = append(c.Consumes, s.Consumes...)
	if s.Editor != nil {
		c.Editors = append(c.Editors, s)
	}
	if s.Guard {
		c.Checks = append(c.Checks, checks...)
	}
}
