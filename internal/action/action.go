// Package action is the seam between the proxy and what a route does. Each package
// below it is one action, or wraps one.
package action

import (
	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/proxy/rewrite"
)

// Action is the one thing that a route does with a request that it admits.
type Action interface {
	Traits() Traits
	// Act returns the response, or nil and why there is none. It writes nothing.
	Act(*exchange.Exchange) (*wire.Response, exchange.Outcome)
	// Describe says, for people, what Act would do. Of the exchange, only the Arrival is set.
	Describe(*exchange.Exchange) string
}

// Traits say how the phases treat an action's requests.
type Traits struct {
	// TakesBody has a body refused that is over max_request_bytes. OnTooLarge, unless nil, is then called.
	TakesBody  bool
	OnTooLarge func()
	// TakesCommands has its requests count in limits.max_inflight.
	TakesCommands bool
	// Awaited says that a command in flight may wait for one of its requests, so a drain closes its listeners last.
	Awaited bool
	// QuotesBody keeps the text of its 400 and 422 off the status page.
	QuotesBody bool
	// CopiesTo names the pools that may get a copy of a request. Each copy needs Phases.MayCopyTo.
	CopiesTo []string
	// Choose, unless nil, returns a pool that Act could send a request to now.
	Choose func(*exchange.Exchange) Choice
}

// Choice is a pool for one request.
type Choice struct {
	Pool string
	// Fixed says that the client is kept on this pool. Otherwise any of the route's would do.
	Fixed bool
	// Binds says that the response may decide which pool the client is kept on.
	Binds bool
}

// Route is a config.Route made ready for requests. It does not change once its
// config is in force. A stream holds on to it, so it refers to no other route.
type Route struct {
	Config   config.Route
	Key      string // in the config that it was built for, for faults
	Identity string // what it is known by after a reload
	MaxBody  int64
	Chain    filters.Chain
	Rewrite  *rewrite.Rules
	Action   Action
}
