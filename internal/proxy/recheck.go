package proxy

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/filters"
	"github.com/gw/gw/internal/server"
)

var errRevoked = errors.New("a reload revoked the client's access")

// recheck puts a stream to the guards of each config that follows the one that
// admitted it. A stream is an upgrade, a gRPC call, a request body that is still
// arriving, or a response body of no stated length. It looks for a new config itself, whenever it moves or has waited for
// a wire.Tick, so there is no list of streams for a request to join.
type recheck struct {
	// Caller is the client. recheck stands in for it, to end a wait for the endpoint.
	wire.Caller
	x *exchange
	// disbelieved holds the forwarding fields that match took out, which another config may believe.
	disbelieved wire.Fields
	// streaming is set while the wait for the endpoint is a stream's.
	streaming bool

	passed  atomic.Pointer[server.Settings] // stands for the last config that let it go on
	mu      sync.Mutex                      // an upload checks from its own goroutine
	refusal outcome
}

func (c *recheck) begin(x *exchange) {
	req := x.req
	c.Caller, c.x, c.streaming, c.refusal = req.Client, x, false, undecided
	c.disbelieved = c.disbelieved[:0]
	c.passed.Store(req.Settings)
}

// revoked reports whether the config in force refuses the stream.
func (c *recheck) revoked() bool {
	if c.x.listener.Settings() == c.passed.Load() {
		return false
	}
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
	again := &exchange{arrival: arrival{runtime: x.runtime, binding: b, req: req}}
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

// Gone is wire.Caller's.
func (c *recheck) Gone() bool {
	return c.Caller.Gone() || c.streaming && c.revoked()
}

// watchTunnel breaks an upgrade when it is revoked. A quiet upgrade never wakes,
// so the reload calls on it. After stop, nothing uses the exchange.
func (c *recheck) watchTunnel(endpoint net.Conn) (stop func()) {
	var (
		mu      sync.Mutex
		stopped bool
		cancel  func() bool
		look    func()
	)
	look = func() {
		mu.Lock()
		defer mu.Unlock()
		if stopped {
			return
		}
		b := c.x.listener.binding.Load()
		if c.revoked() {
			_ = endpoint.SetDeadline(time.Unix(1, 0))
			return
		}
		cancel = context.AfterFunc(b.replaced, look)
	}
	look()
	return func() {
		mu.Lock()
		defer mu.Unlock()
		stopped = true
		if cancel != nil {
			cancel()
		}
	}
}

// Interim is wire.Caller's. What the route takes out of an answer must not
// leave in a 103 before it.
func (c *recheck) Interim(resp *wire.Response) {
	resp.Fields = c.x.route.responseRules.strip(resp.Fields)
	c.Caller.Interim(resp)
}
