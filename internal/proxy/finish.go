package proxy

import (
	"cmp"
	"time"

	"github.com/gw/gw/internal/server"
)

// statusLeft is nginx's code for a client that left, which dashboards know.
const statusLeft = 499

// result is what the phases leave for the response, the metrics and the log.
type result struct {
	inflight bool // it counts in Runtime.Inflight

	detail     string // why gw refuses, for the client
	refusedBy  string // the name of a filter, or ""
	retryAfter time.Duration
	cause      error // for the log

	status        int // once a head is on its way
	countedStatus int // if another than status
	sent          int64
	upgradedAt    time.Time
	next          continuation  // or nil
	tunnel        server.Tunnel // or nil

	// actionState is pooled memory of the action that the response still needs, or nil.
	actionState interface{ Release() }

	metrics      *routeMetrics
	listenerName string
	logged       bool
}

// finish is the one exit: it counts the request, logs it, and releases what it held.
func finish(x *exchange, end outcome) {
	x.recheck.unwatch()
	x.command.close(false)
	x.leaveInflight()
	x.status = cmp.Or(x.countedStatus, x.status, statusLeft)
	took := time.Since(x.req.Start)
	if end == upgraded {
		took = x.upgradedAt.Sub(x.req.Start) // its hours are no latency
	}
	x.count(end, took)
	x.recordOverhead(took)
	if x.span != nil {
		x.endSpan(end, took)
	}
	if x.logged {
		x.logAccess(end, took)
	}
	if x.actionState != nil {
		x.actionState.Release()
	}
	x.body.release()
	x.command.reset()
	x.filters.x = nil
	x.unpin()
}

func (x *exchange) finishAfterPanic() {
	x.req.Fault = errPanicked
	if x.status == 0 {
		x.detail = ""
		respond(x, nil, panicked)
	}
	finish(x, panicked)
}
