package cache

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// pass sends a request as it came, and stores nothing.
func (r *request) pass(x *exchange.Exchange, counted result, why string) (*wire.Response, exchange.Outcome) {
	r.result, r.why = counted, why
	return r.act(x)
}

// send sends a request whose response may be stored.
func (r *request) send(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	r.stores, r.result, r.why, r.sent = true, miss, r.whyFetched(), time.Now()
	// Where nothing is likely to be stored, the client keeps the use of its own conditions.
	if r.flight != nil || r.stale != nil {
		x.Editor = &r.fetch
	}
	return r.act(x)
}

func (r *request) act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if r.waits > 0 && x.Timeout > 0 {
		x.Timeout = max(x.Timeout-time.Since(x.Req.Start), time.Millisecond)
	}
	x.ActionState = nil
	defer func() { r.inner, x.ActionState = x.ActionState, r }() // also after a panic
	resp, end := r.action.Action.Act(x)
	return r.received(x, resp, end)
}

// received takes what the inner action has returned.
func (r *request) received(x *exchange.Exchange, resp *wire.Response, end exchange.Outcome) (*wire.Response, exchange.Outcome) {
	if end == exchange.Pending {
		r.next = x.Next
		return x.Suspend(r)
	}
	if !r.stores {
		r.action.invalidate(x, resp)
		return r.passOn(x, resp, end)
	}
	now := time.Now()
	switch {
	case resp == nil:
		return r.noResponse(x, end)
	case isError(resp.Status) && r.staleCoversError(now):
		r.end(failed, nil)
		x.Command.Close(false)
		return r.respond(x, r.stale, now, stale)
	case r.renews(resp):
		return r.renew(x, resp)
	case speaksOfRequest(resp.Status):
		r.end(lookAgain, nil)
	case end != exchange.Relayed, r.failedOver(x):
		r.end(goAlone, nil)
	default:
		return r.keep(x, resp)
	}
	return r.passOn(x, resp, end)
}

// failedOver reports whether another pool has responded than the one in the key.
func (r *request) failedOver(x *exchange.Exchange) bool {
	return r.choice.Fixed && x.Metrics.Pool != r.choice.Pool
}

// noResponse ends a fetch with gw's own error, unless the stale entry may stand in.
func (r *request) noResponse(x *exchange.Exchange, end exchange.Outcome) (*wire.Response, exchange.Outcome) {
	if !isError(end.Status()) || end == exchange.TimedOut && x.Timeout > 0 { // the client has left, or had little time
		r.end(lookAgain, nil)
	}
	r.end(failed, nil)
	if now := time.Now(); isError(end.Status()) && r.staleCoversError(now) {
		x.Command.Close(false)
		x.Detail = ""
		return r.respond(x, r.stale, now, stale)
	}
	return r.passOn(x, nil, end)
}

// passOn gives the client a response that is not from an entry.
func (r *request) passOn(x *exchange.Exchange, resp *wire.Response, end exchange.Outcome) (*wire.Response, exchange.Outcome) {
	r.action.results.add(r.result)
	if resp != nil {
		resp.Fields = append(resp.Fields, forwardedStatus(x, r.why, ""))
	}
	return resp, end
}

// renew responds with the stale entry, which a 304 has brought up to date.
func (r *request) renew(x *exchange.Exchange, resp *wire.Response) (*wire.Response, exchange.Outcome) {
	head := r.readHead(resp, x.Command.Transaction.Endpoint)
	x.Command.Close(false)
	switch {
	case r.failedOver(x):
		r.end(goAlone, nil)
	case head.storable:
		r.store(head.entry)
	default:
		r.refuse(resp.Status)
	}
	r.action.results.add(revalidated)
	return r.respondWith(x, head.entry, append(head.unshared, forwardedStatus(x, r.why, "; fwd-status=304"))...)
}

// keep stores a response, if it may, as the client gets it.
func (r *request) keep(x *exchange.Exchange, resp *wire.Response) (*wire.Response, exchange.Outcome) {
	head := r.readHead(resp, x.Command.Transaction.Endpoint)
	if head.storable {
		r.fill = r.beginFill(head.entry, resp, x.Command.MaxResponse)
	} else {
		r.refuse(resp.Status)
	}
	if r.fill == nil {
		return r.passOn(x, resp, exchange.Relayed)
	}
	length := resp.Length
	x.NotePassedOn() // the wait for the body is the endpoint's
	r.fill.task = x.Task
	r.fill.readAhead(length != wire.Unknown)
	if err := r.fill.cut(); err != nil {
		return r.noResponse(x, x.HoldFailed(err))
	}
	if !r.fill.whole {
		return r.flow(x, head, length)
	}
	x.Command.Close(false)
	r.action.results.add(miss)
	stored := ""
	if r.fill.stored {
		stored = "; stored"
	}
	return r.respondWith(x, head.entry, append(head.unshared, forwardedStatus(x, r.why, stored))...)
}

// flow passes on a body that is still arriving, through its fill.
func (r *request) flow(x *exchange.Exchange, head responseHead, length int64) (*wire.Response, exchange.Outcome) {
	if r.flight != nil {
		r.action.store.flights.shorten(r.flight, time.Now().Add(maxFlowWait))
	}
	fields := slices.Concat(head.entry.fields, head.unshared)
	if length != wire.Unknown {
		fields = append(fields, exchange.ContentLength.With(x.Number(length)))
	}
	resp := &wire.Response{Status: head.entry.status, Reason: head.entry.reason, Fields: fields, Length: length, Body: r.fill}
	return r.passOn(x, resp, exchange.Relayed)
}
