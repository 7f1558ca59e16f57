package cache

import (
	"errors"
	"sync"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

var errWaitedTooLong = errors.New("the endpoint did not respond within Gw-Timeout to the request that this one waited for")

// request is one on a route with a cache. It is pooled, and keeps its scratch space.
type request struct {
	fetch
	progress

	response    held.Response
	credentials []credentials.Credential
	conditions  wire.Request // a copy of the client's
}

// progress is the part of a request that starts empty each time.
type progress struct {
	choice action.Choice
	// partial is set if the client asks for a range, and conditional if it may have the response already.
	partial, conditional bool

	awaited   *flight // or nil
	waiter    *task.Task
	waits     int
	waitUntil time.Time

	// stores is set if the response may be stored. If not, result and why say what the cache has done.
	stores bool
	result result
	why    string
	next   exchange.Continuation  // the inner action's
	inner  interface{ Release() } // its ActionState
	fill   *fill                  // or nil
	held   *body                  // that the response has, or nil
}

var requests = sync.Pool{New: func() any { return new(request) }}

func newRequest(a *cacheAction, x *exchange.Exchange) *request {
	r := requests.Get().(*request)
	r.action, x.ActionState = a, r
	return r
}

// Release is called when the request has ended, however it did.
func (r *request) Release() {
	if r.inner != nil {
		r.inner.Release()
	}
	if r.fill != nil {
		r.fill.close()
	}
	r.stopWaiting()
	r.end(lookAgain, nil)
	r.setStale(nil)
	r.setWatch(nil)
	r.action.store.release(r.held)
	r.response.Release()
	r.fetch, r.progress = fetch{query: query{key: r.key[:0], selector: r.selector[:0]}}, progress{}
	requests.Put(r)
}

func (r *request) readRequest(x *exchange.Exchange) {
	a, fields := r.action, x.Req.Fields
	client := credentials.Request{Fields: fields, Forwarded: x.Supplied(), Identity: x.Filter.Identity, FromProxy: x.Trusted}
	r.credentials = a.credentials.Append(r.credentials[:0], &client)
	r.audience, r.fields = audienceOfRequest(r.credentials), fields
	r.url, r.key = a.store.hashURL(x.Host, x.Req.Target), a.keys.appendKey(r.key, x, r.choice)
	for i := range fields {
		name := fields[i].Name
		r.partial = r.partial || wire.EqualFold(name, "range")
		r.conditional = r.conditional || wire.EqualFold(name, ifNoneMatch.Name) || wire.EqualFold(name, ifModifiedSince.Name)
	}
}

// lookUp responds from the store, or waits for another's fetch, or fetches.
func (r *request) lookUp(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	a, now := r.action, time.Now()
	known := a.store.find(&r.query)
	e := known.entry
	if e != nil && e.left(now, a.ttl) > 0 {
		return r.respond(x, e, now, hit)
	}
	r.setStale(e)
	r.setWatch(a.store.watches.begin(r.url))
	fills := !x.Req.IsHead() && !readDirectives(r.fields, "cache-control").noStore
	switch {
	case !fills, e == nil && r.partial: // the whole may be far more than the client wants, or the store takes
		return r.pass(x, miss, r.whyFetched())
	case e != nil && e.left(now, a.ttl)+e.whileRevalidate > 0:
		r.refresh(x, now)
		return r.respond(x, e, now, stale)
	case known.unstorable, r.waits >= maxWaits, e != nil && e.left(e.received, a.ttl) <= 0:
		// What another request would fetch is of no use to this one.
		return r.send(x)
	}
	f, leads := a.store.flights.join(r.flightKey(known.vary), x.Task, now)
	if !leads {
		return r.beginWait(x, f, now)
	}
	r.flight = f
	if a.store.find(&r.query).entry != e { // a fetch has ended since the first look
		r.end(lookAgain, nil)
		return r.lookUp(x)
	}
	return r.send(x)
}

func (r *request) beginWait(x *exchange.Exchange, f *flight, now time.Time) (*wire.Response, exchange.Outcome) {
	if r.waits == 0 {
		r.waitUntil = now.Add(maxWait)
	}
	r.awaited, r.waiter, x.Waited = f, x.Task, true
	r.waits++
	return r.resumeWait(x)
}

func (r *request) stopWaiting() {
	if r.awaited != nil {
		r.action.store.flights.leave(r.awaited, r.waiter)
		r.awaited = nil
	}
}

// Resume implements exchange.Continuation.
func (r *request) Resume(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if r.awaited != nil {
		return r.resumeWait(x)
	}
	resp, end := r.next.Resume(x)
	return r.received(x, resp, end)
}

func (r *request) resumeWait(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if x.Task.Aborted() != nil {
		return nil, exchange.Abandoned
	}
	end, stored, until := r.action.store.flights.state(r.awaited)
	now := time.Now()
	until = earlier(until, r.waitUntil)
	if x.Timeout > 0 {
		until = earlier(until, x.Req.Start.Add(x.Timeout))
	}
	if end == running && now.Before(until) {
		x.Task.WakeAt(until)
		return x.Suspend(r)
	}
	x.Task.WakeAt(time.Time{})
	r.stopWaiting()
	timedOut := x.Timeout > 0 && now.Sub(x.Req.Start) >= x.Timeout
	switch {
	case stored != nil && r.selects(stored) && stored.left(now, r.action.ttl) > 0:
		return r.respond(x, stored, now, collapsed)
	case (end == failed || timedOut) && r.staleCoversError(now):
		return r.respond(x, r.stale, now, stale)
	case timedOut:
		return nil, x.Refuse(exchange.TimedOut, errWaitedTooLong)
	case end != lookAgain:
		r.waits = maxWaits
	}
	return r.lookUp(x)
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

// staleCoversError reports whether stale-if-error lets the stale entry stand in. It must not have been invalidated meanwhile.
func (r *request) staleCoversError(now time.Time) bool {
	e := r.stale
	return e != nil && e.left(now, r.action.ttl)+e.ifError > 0 && !r.watch.overtaken.Load()
}

// whyFetched is the fwd parameter of Cache-Status.
func (r *request) whyFetched() string {
	if r.stale != nil {
		return "stale"
	}
	return "miss"
}
