package cache

import (
	"time"

	"github.com/gw/gw/internal/action/background"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
)

// refresh is a fetch that no client waits for, while the stale entry is given (RFC 5861, section 3).
type refresh struct {
	fetch
	request *background.Request
}

// refresh begins one, unless another is under way or gw has no room for it. A later request then tries.
func (r *request) refresh(x *exchange.Exchange, now time.Time) {
	a := r.action
	f, leads := a.store.flights.join(r.flightKey(r.stale.vary), nil, now)
	if !leads {
		return
	}
	r.flight = f
	defer r.end(lookAgain, nil)
	if a.store.find(&r.query).entry != r.stale { // another has just ended
		return
	}
	x.Editor = &r.fetch
	a.rewrite.Request(x)
	if a.rewrite.MapRequest(x) != nil {
		return
	}
	request, err := a.pools[r.choice.Pool].Copy(x)
	if err != nil {
		return
	}
	request.Head.Fields = request.Head.Fields.Without(wire.GwTimeout)
	next := &refresh{fetch{action: a, query: r.clone(), flight: f, watch: r.watch, sent: now}, request}
	r.flight, r.watch = nil, nil
	next.setStale(r.stale)
	request.Send(next)
}

// Receive implements background.Receiver.
func (f *refresh) Receive(resp *wire.Response, err error) (bodyErr error) {
	defer f.setWatch(nil)
	defer f.setStale(nil)
	defer f.end(lookAgain, nil)
	if err != nil || isError(resp.Status) {
		f.end(failed, nil)
		return nil
	}
	if speaksOfRequest(resp.Status) && !f.renews(resp) {
		return nil
	}
	head := f.readHead(resp, f.request.Endpoint())
	switch {
	case !head.storable:
		f.refuse(resp.Status)
	case f.renews(resp):
		f.store(head.entry)
	default:
		return f.readBody(head.entry, resp)
	}
	return nil
}

func (f *refresh) readBody(e *entry, resp *wire.Response) error {
	fill := f.beginFill(e, resp, f.request.MaxResponse())
	if fill == nil {
		return nil
	}
	defer fill.close()
	for fill.filling {
		fill.read()
	}
	return fill.cut()
}
