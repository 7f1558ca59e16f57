package proxy

import (
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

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
	x *exchange
	// disbelieved holds the forwarding fields that match took out, which another config may believe.
	disbelieved wire.Fields
	watched     watchedStream

	passed  atomic.Pointer[server.Settings] // stands for the last config that let it go on
	mu      sync.Mutex                      // an upload and a reload check from their own goroutines
	refusal outcome
}

func (c *recheck) begin(x *exchange) {
	req := x.req
	c.x, c.refusal = x, undecided
	c.disbelieved = c.disbelieved[:0]
	c.passed.Store(req.Settings)
}

// revoked reports whether the config in force refuses the stream. t is the calling task.
func (c *recheck) revoked(t *task.Task) bool {
	if c.x.listener.Settings() == c.passed.Load() {
		return false
	}
	t.Leave()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.refusal != undecided {
		return true
	}
	b := c.x.listener.pin()
	defer b.users.Add(-1)
	c.refusal = c.judge(b)
	if c.refusal != undecided {
		return true
	}
	c.passed.Store(b.settings)
	return false
}

// judge takes the request through match and the guards of access once more.
func (c *recheck) judge(b *binding) outcome {
	x := c.x
	if !b.settings.Admits(x.req.Peer) {
		return forbidden
	}
	head := wire.Request{Method: x.req.Method, Target: x.req.Target, Host: x.req.Host, Upgrade: x.req.Upgrade, Fields: slices.Concat(x.req.Fields, c.disbelieved)}
	req := &server.Request{Request: head, Version: x.req.Version, Start: x.req.Start, Peer: x.req.Peer, Settings: b.settings}
	again := &exchange{arrival: arrival{runtime: x.runtime, binding: b, req: req, task: new(task.Task)}}
	defer again.task.Close()
	end := match(again)
	if end == undecided {
		again.filterRequest().Again = true
		again.filters.state.First = new(filters.State)
		again.target = x.target // the request has gone there, whatever a guard supplies now
		if x.filters.x != nil { // or the state is that of the exchange's last request
			again.filters.state.First = &x.filters.state
		}
		_, end = admit(again)
	}
	if end == local {
		end = forbidden // a guard's own answer, such as a redirect to a sign-in page
	}
	if end == undecided {
		end = again.route.fixedRefusal()
	}
	isGuard := func(step *filters.Step) bool { return step.Guard }
	if end == noRoute && len(x.route.chain.Checks) == 0 && !slices.ContainsFunc(x.inheritedSteps(), isGuard) {
		return undecided // the route was open to all, so its removal revokes nothing
	}
	return end
}

// fixedRefusal is what a route's fixed answer, if it is an error, means for a stream.
func (r *route) fixedRefusal() outcome {
	switch fixed := r.cfg.Respond; {
	case fixed == nil || fixed.Status < http.StatusBadRequest:
		return undecided
	case fixed.Status == http.StatusUnauthorized || fixed.Status == http.StatusForbidden:
		return forbidden
	}
	return noRoute
}

// refused returns the refusal that revoked has found, or undecided.
func (c *recheck) refused() outcome {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refusal
}
