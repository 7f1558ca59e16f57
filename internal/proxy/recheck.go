package proxy

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/task"
)

// recheck puts a stream to the guards of each config that follows the one that
// admitted it. A stream is an upgrade, a gRPC call, a request body that is still
// arriving, or a response body of no stated length. It looks for a new config
// whenever it moves, and a reload looks at those that are quiet.
type recheck struct {
	x *request
	// untrustedForwarding holds the forwarding fields that match took out, which another config may believe.
	untrustedForwarding wire.Fields
	watched             watchedStream

	passed  atomic.Pointer[server.Settings] // stands for the last config that let it go on
	mu      sync.Mutex                      // an upload and a reload check from their own goroutines
	refusal exchange.Outcome
}

func (c *recheck) begin() {
	c.refusal = exchange.Undecided
	c.untrustedForwarding = c.untrustedForwarding[:0]
	c.passed.Store(c.x.Req.Settings)
}

// Revoked reports whether the config in force refuses the stream. t is the calling task.
func (c *recheck) Revoked(t *task.Task) bool {
	if c.x.listener.Settings() == c.passed.Load() {
		return false
	}
	t.Leave()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal != exchange.Undecided {
		return true
	}
	b := c.x.listener.pin()
	defer b.users.Add(-1)
	c.refusal = c.judge(b)
	if c.refusal != exchange.Undecided {
		return true
	}
	c.passed.Store(b.settings)
	return false
}

// judge takes the request through match and the guards of access once more.
func (c *recheck) judge(b *binding) exchange.Outcome {
	x := c.x
	if !b.settings.Admits(x.Req.Peer) {
		return exchange.Forbidden
	}
	head := wire.Request{Method: x.Req.Method, Target: x.Req.Target, Host: x.Req.Host, Upgrade: x.Req.Upgrade, Fields: slices.Concat(x.Req.Fields, c.untrustedForwarding)}
	req := &server.Request{Request: head, Version: x.Req.Version, Start: x.Req.Start, Peer: x.Req.Peer, Settings: b.settings}
	again := newRequest()
	again.runtime, again.binding, again.Req, again.Task = x.runtime, b, req, new(task.Task)
	defer again.Task.Close()
	end := match(again)
	if end == exchange.Undecided {
		again.filterRequest().Again = true
		again.filters.state.First = new(filters.State)
		again.Target = x.Target     // the request has gone there, whatever a guard supplies now
		if x.Filter.Caller != nil { // or the state is that of the exchange's last request
			again.filters.state.First = &x.filters.state
		}
		_, end = admit(again)
	}
	if end == exchange.Local {
		end = exchange.Forbidden // a guard's own response, such as a redirect to a sign-in page
	}
	if end == exchange.Undecided {
		end = again.route.fixedRefusal()
	}
	isGuard := func(step *filters.Step) bool { return step.Guard }
	if end == exchange.NoRoute && len(x.route.Chain.Checks) == 0 && !slices.ContainsFunc(x.Inherited, isGuard) {
		return exchange.Undecided // the route was open to all, so its removal revokes nothing
	}
	return end
}

// fixedRefusal is what a route's fixed response, if it is an error, means for a stream.
func (r *route) fixedRefusal() exchange.Outcome {
	switch fixed := r.Config.Respond; {
	case fixed == nil || fixed.Status < http.StatusBadRequest:
		return exchange.Undecided
	case fixed.Status == http.StatusUnauthorized || fixed.Status == http.StatusForbidden:
		return exchange.Forbidden
	}
	return exchange.NoRoute
}

// Refused returns the refusal that Revoked has found, or Undecided.
func (c *recheck) Refused() exchange.Outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal
}
