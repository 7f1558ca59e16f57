package proxy

import (
	"cmp"
	"net/http"
	"time"

	"github.com/gw/gw/internal/exchange"
)

// statusLeft is nginx's code for a client that left, which dashboards know.
const statusLeft = 499

// finish is the one exit: it counts the request, logs it, and releases what it held.
func finish(x *request, end exchange.Outcome) {
	x.recheck.unwatch()
	x.Command.Close(false)
	x.leaveInflight()
	x.Status = cmp.Or(x.CountedStatus, x.Status, statusLeft)
	took := time.Since(x.Req.Start)
	if end == exchange.Upgraded {
		took = x.upgradedAt.Sub(x.Req.Start) // its hours are no latency
	}
	if x.Count(end, took) {
		x.CountFailure(end, x.pageDetail(end))
	}
	if x.Span != nil {
		x.endSpan(end, took)
	}
	if x.logged {
		x.logAccess(end, took)
	}
	x.Reset()
	x.unpin()
	x.serving = serving{}
}

func (x *request) finishAfterPanic() {
	x.Req.Fault = exchange.ErrPanicked
	if x.Status == 0 {
		x.Detail = ""
		respond(x, nil, exchange.Panicked)
	}
	finish(x, exchange.Panicked)
}

// pageDetail is what the status page shows of detailText. It leaves out the texts
// that may quote the client: an embedder's, and those on the content of signals.
func (x *request) pageDetail(end exchange.Outcome) string {
	switch {
	case x.RefusedBy != "" && x.runtime.Filters[x.RefusedBy] != nil:
		return ""
	case x.RefusedBy == "" && x.route != nil && x.route.traits.QuotesBody && (x.Status == http.StatusBadRequest || x.Status == http.StatusUnprocessableEntity):
		return end.Detail()
	}
	return cmp.Or(x.Detail, end.Detail())
}
