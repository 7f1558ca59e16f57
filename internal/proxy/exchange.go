// Package proxy takes a request through its phases: match, limits, filters, the
// route's action, respond and finish. Each action is in a file of its own, and
// returns a response; only respond writes one.
package proxy

import (
	"errors"
	"strconv"
	"sync"

	"github.com/gw/gw/internal/observe/tracing"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/signal/intake"
)

// exchange is one request on its way through the phases. It is pooled. Each part
// is declared in the file that uses it, and keeps its scratch space for the next request.
type exchange struct {
	arrival
	result
	observed
	body     requestBody
	filters  filterState
	command  command
	local    localResponse
	recheck  recheck
	splitter intake.Parser
	// text backs the values that gw writes into the messages. It only grows
	// during a request, so a slice of it stays true.
	text []byte
}

// observed is what only the metrics, the log and the span need.
type observed struct {
	overhead     overhead
	span         *tracing.Span // nil unless the request is sampled
	accessFields *accessFields // or nil
}

var errPanicked = errors.New(outcomes[panicked].detail)

var exchanges = sync.Pool{New: func() any { return new(exchange) }}

// continuation is the second half of an action that has returned pending.
type continuation interface {
	// resume is called each time that the request's task is woken, and returns as act does.
	resume(*exchange) (*wire.Response, outcome)
}

// Serve begins a request.
func (l *Listener) Serve(req *server.Request) {
	x := exchanges.Get().(*exchange)
	x.arrival = arrival{runtime: l.runtime, listener: l, binding: l.pin(), req: req, task: req.Task}
	x.result = result{logged: x.binding.logsAccess, listenerName: x.binding.name, metrics: x.binding.unmatched}
	x.accessFields = x.binding.accessFields
	x.recheck.begin(x)
	x.Run()
}

// Run implements task.Runner. It takes the request as far as it can go without its one usual wait.
func (x *exchange) Run() {
	end := undecided
	defer func() {
		if end == undecided {
			x.finishAfterPanic() // and x is not trusted again
		}
	}()
	end = x.advance()
	if end == pending {
		x.req.Suspended = x
		return
	}
	finish(x, end)
	x.arrival, x.result, x.observed, x.text = arrival{}, result{}, observed{}, x.text[:0]
	exchanges.Put(x)
}

func (x *exchange) advance() outcome {
	var resp *wire.Response
	var end outcome
	switch {
	case x.tunnel != nil:
		return x.carry()
	case x.next != nil:
		resp, end = x.next.resume(x)
	default:
		resp, end = decide(x)
	}
	if end == pending {
		return end
	}
	return respond(x, resp, end)
}

// suspend has an action return until next can go on.
func (x *exchange) suspend(next continuation) (*wire.Response, outcome) {
	x.next = next
	return nil, pending
}

// complete takes what an action has returned, and waits while that is pending.
func (x *exchange) complete(resp *wire.Response, end outcome) (*wire.Response, outcome) {
	for end == pending {
		x.task.Block()
		resp, end = x.next.resume(x)
	}
	return resp, end
}

// decide runs the phases before respond. A nil response stands for gw's usual one to that outcome.
func decide(x *exchange) (*wire.Response, outcome) {
	if x.binding.usesACME {
		if resp := x.answerChallenge(); resp != nil {
			return resp, local
		}
	}
	end := match(x)
	if t := x.binding.tracing; t != nil {
		t.sample(x)
	}
	if end == noRoute && x.vary != nil {
		return x.problem(end, outcomes[end].status, wire.Fields{x.routingVary()}), end
	} else if end != undecided {
		return nil, end
	}
	if x.isStrayReplay() {
		return nil, x.refuse(noRoute, errStrayReplay)
	}
	if end := applyLimits(x); end != undecided {
		return nil, end
	}
	if resp, end := admit(x); end != undecided {
		return resp, end
	}
	return x.route.action.act(x)
}

// since returns what was appended to x.text from start on.
func (x *exchange) since(start int) []byte { return x.text[start:len(x.text):len(x.text)] }

func (x *exchange) number(n int64) []byte {
	start := len(x.text)
	x.text = strconv.AppendInt(x.text, n, 10)
	return x.since(start)
}
