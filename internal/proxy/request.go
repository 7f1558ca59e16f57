// Package proxy takes a request through its phases: match, limits, filters, the
// route's action, respond and finish. An action returns a response, and only respond writes one.
package proxy

import (
	"sync"
	"time"

	"github.com/gw/gw/internal/action/enqueue"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/server"
)

// request is an exchange with what only the phases need. It is pooled.
type request struct {
	exchange.Exchange
	serving
	filters filterState
	recheck recheck
}

// serving is the part of a request that starts empty each time.
type serving struct {
	runtime  *Runtime
	listener *Listener
	binding  *binding // nil once the request no longer counts among its users
	route    *route

	unknownClient bool // a trusted proxy could not give its address, so the client is that proxy
	returned      bool // it has passed this gateway before
	inflight      bool // it counts in Runtime.Inflight

	sent       int64
	upgradedAt time.Time
	tunnel     server.Tunnel // or nil

	listenerName string
	logged       bool
	accessFields *accessFields // or nil
}

var requests = sync.Pool{New: func() any { return newRequest() }}

func newRequest() *request {
	x := new(request)
	x.Phases, x.Stream = x, &x.recheck
	x.filters.x, x.recheck.x = x, x
	return x
}

// Serve begins a request.
func (l *Listener) Serve(req *server.Request) {
	x, b := requests.Get().(*request), l.pin()
	x.Req, x.Task, x.Log, x.Metrics = req, req.Task, &l.runtime.Log, b.unmatched
	x.serving = serving{runtime: l.runtime, listener: l, binding: b, listenerName: b.name, logged: b.logsAccess, accessFields: b.accessFields}
	x.recheck.begin()
	x.Run()
}

// Run implements task.Runner. It takes the request as far as it can go without its one usual wait.
func (x *request) Run() {
	end := exchange.Undecided
	defer func() {
		if end == exchange.Undecided {
			x.finishAfterPanic() // and x is not trusted again
		}
	}()
	end = x.advance()
	if end == exchange.Pending {
		x.Req.Suspended = x
		return
	}
	finish(x, end)
	requests.Put(x)
}

func (x *request) advance() exchange.Outcome {
	var resp *wire.Response
	var end exchange.Outcome
	switch {
	case x.tunnel != nil:
		return x.carry()
	case x.Next != nil:
		resp, end = x.Next.Resume(&x.Exchange)
	default:
		resp, end = decide(x)
	}
	if end == exchange.Pending {
		return end
	}
	return respond(x, resp, end)
}

// decide runs the phases before respond. A nil response stands for gw's usual one to that outcome.
func decide(x *request) (*wire.Response, exchange.Outcome) {
	if x.binding.usesACME {
		if resp := x.respondToChallenge(); resp != nil {
			return resp, exchange.Local
		}
	}
	end := match(x)
	if t := x.binding.tracing; t != nil {
		t.sample(x)
	}
	if end == exchange.NoRoute && x.Vary != nil {
		return x.Problem(end, end.Status(), wire.Fields{rewrite.RoutingVary(&x.Exchange)}), end
	} else if end != exchange.Undecided {
		return nil, end
	}
	if end := enqueue.RefuseStrayReplay(&x.Exchange, &x.route.Config); end != exchange.Undecided {
		return nil, end
	}
	if end := applyLimits(x); end != exchange.Undecided {
		return nil, end
	}
	if resp, end := admit(x); end != exchange.Undecided {
		return resp, end
	}
	return x.route.Action.Act(&x.Exchange)
}

// Release implements exchange.Phases.
func (x *request) Release() {
	x.leaveInflight()
	x.unpin()
}

// EditTrailers implements exchange.Phases.
func (x *request) EditTrailers(fields wire.Fields) wire.Fields {
	return x.route.Rewrite.StripTrailers(x.route.Rewrite.Withhold(fields))
}

// StandIn implements exchange.Phases.
func (x *request) StandIn() func(exchange.Outcome, error) int {
	late := newRequest()
	late.Filter, late.Inherited, late.filters = *x.filterRequest(), x.Inherited, x.filters
	late.Arrival, late.Task = x.Arrival, x.Req.Task
	late.serving = serving{runtime: x.runtime, listener: x.listener, route: x.route}
	late.filters.x, late.Filter.Caller = late, &late.filters
	late.filters.bodyRefusal = exchange.TimedOut // the body is the action's, so no editor may read it
	return func(end exchange.Outcome, err error) (status int) {
		defer late.Survive(func() { status = late.Status }) // an editor may panic
		if !late.Req.Multiplexed() {
			late.Req.Fault = err // this closes the connection, whose next request would wait for the action
		}
		respond(late, nil, late.Refuse(end, err))
		return late.Status
	}
}
