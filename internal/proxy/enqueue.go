package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/replay"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/queue"
)

// enqueueAction takes the signals of a request, all or none.
type enqueueAction struct {
	name    string
	cfg     *config.Signal
	rules   intake.Rules
	reply   *fixedAction     // or nil
	copies  []*enqueueAction // all that its also leads to
	wraps   bool             // it or one of those has an envelope
	awaited bool
	origins *queue.Origins
	sink    *routeSink
	queue   *queue.Queue // set when the config is put in force
}

func newEnqueueAction(b *builder, r *route) action {
	cfg := r.cfg.Signal
	if cfg == nil {
		return nil
	}
	a := &enqueueAction{name: r.cfg.Name, cfg: cfg, wraps: cfg.Envelope != nil, awaited: cfg.Ack == "delivered", sink: newSink(b, r)}
	a.rules = intake.Rules{
		MaxUnpacked: int(r.maxBody), MaxSignal: int(cfg.MaxSignalBytes), MaxSignals: cfg.QueueCapacity, Unwrap: intake.ParsePointer(cfg.Unwrap),
	}
	if reply := cfg.Reply; reply != nil {
		a.reply = newFixedResponse(reply.Status, reply.ContentType, reply.Body)
	}
	var err error
	a.origins, err = queue.ParseOrigins(cfg.Origins)
	b.faults.Add(r.key+".signal.origins", err)
	a.declareQueue(b, r)
	r.takesBody = true
	r.onTooLarge = func() { a.queue.Reject(queue.TooLarge) }
	return a
}

func (a *enqueueAction) act(x *exchange) (*wire.Response, outcome) {
	defer x.splitter.Release()
	if claim, replayed := x.req.Fields.Named(replayHeader); replayed {
		return a.takeReplay(x, replay.ParseClaim(string(claim)))
	}
	sub := queue.Submission{Now: x.req.Start, TTL: x.timeout, Client: x.client}
	end := a.readSignals(x, &sub, &a.rules, a.wraps)
	if end != undecided {
		a.queue.Reject(rejections[end])
		return nil, end
	}
	all := newSubmissions()
	all.route = a
	end = a.commitWithCopies(x, all, sub)
	if end != undecided {
		all.release()
		return nil, end
	}
	return all.resume(x)
}

func (a *enqueueAction) acknowledge(x *exchange) (*wire.Response, outcome) {
	if a.awaited {
		return x.localResponse(http.StatusOK, x.localFields(), nil), delivered
	}
	return x.localResponse(http.StatusAccepted, x.localFields(), nil), queued
}

// refuseSignals returns the outcome for an error of a queue.
func (x *exchange) refuseSignals(err error, retryAfter time.Duration) outcome {
	switch {
	case errors.Is(err, queue.ErrFull):
		x.retryAfter = retryAfter
		return x.refuse(queueFull, err)
	case errors.Is(err, queue.ErrUnstored):
		return unstored
	case errors.Is(err, queue.ErrTooLarge):
		return x.refuse(bodyTooLarge, err)
	}
	return closing
}

// awaitDelivery ends the use of a receipt, if there is one. It returns undecided unless the delivery failed.
func (x *exchange) awaitDelivery(receipt *queue.Receipt) outcome {
	if receipt == nil {
		return undecided
	}
	x.unpin()
	x.releaseSignals()
	x.task.Leave()
	switch receipt.Wait(x.task.Done()) {
	case queue.Delivered:
		return undecided
	case queue.Expired:
		if x.timeout > 0 && x.timeout < x.route.cfg.Signal.TTL {
			x.detail = "the signals were not delivered within Gw-Timeout"
		}
		return expired
	case queue.Dropped:
		return dropped
	}
	return abandoned
}

func (*enqueueAction) awaitedByCommands() {}

func (a *enqueueAction) describe(x *exchange) string {
	text := fmt.Sprintf("queues signals for pool %s, at %s", x.route.cfg.Pool, a.cfg.Path)
	for _, to := range a.copies {
		text += ", and a copy for route " + to.name
	}
	return text
}

var rejections = [numOutcomes]queue.Rejection{
	wrongMethod: queue.Unsupported, badEncoding: queue.Unsupported, forbidden: queue.Forbidden,
	bodyTooLarge: queue.TooLarge, malformed: queue.Malformed, slowRequest: queue.Malformed, overloaded: queue.BufferFull,
}

func (a *enqueueAction) readSignals(x *exchange, sub *queue.Submission, rules *intake.Rules, wraps bool) outcome {
	req := x.req
	if string(req.Method) != http.MethodPost {
		return wrongMethod
	}
	for i := range req.Fields {
		if f := &req.Fields[i]; f.Kind == wire.GwOrigin {
			start := len(x.text)
			text, ok := a.origins.Allow(x.text, f.Value, a.sink.inPool)
			if !ok || sub.Origin != nil {
				x.detail = "the route's origins do not allow this Gw-Origin"
				return forbidden
			}
			x.text = text
			sub.Origin = x.since(start)
		}
	}
	if req.Upload != nil || x.filters.x != nil {
		if end := x.gather(); end != undecided {
			return end
		}
		sub.Now = time.Now() // a slow upload or filter does not use up the ttl
	}
	if wraps {
		x.command.request.Fields = x.route.requestRules.strip(x.admittedFields())
		sub.Fields = x.command.request.Fields
		if saysMoreThanRoute(x.rest) {
			sub.Target = req.Target
		}
	}
	var end outcome
	sub.Signals, end = x.splitBody(rules)
	return end
}

// splitBody returns the JSON objects of a gathered body, which last until x.splitter is released.
func (x *exchange) splitBody(rules *intake.Rules) ([][]byte, outcome) {
	encoding, _ := x.req.Fields.Get(wire.ContentEncoding)
	if len(encoding) > 0 || bytes.HasPrefix(x.req.Body, []byte("\x1f\x8b")) { // it is packed
		x.task.Leave()
	}
	x.leaveIfLarge()
	x.splitter.Memory = x.req.Memory
	objects, err := x.splitter.Split(x.req.Body, encoding, rules)
	switch {
	case err == nil:
		return objects, undecided
	case errors.Is(err, intake.ErrTooLarge):
		return nil, x.refuse(bodyTooLarge, err)
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.refuseFault(err)
	case errors.Is(err, intake.ErrEncoding):
		return nil, x.refuse(badEncoding, err)
	}
	return nil, x.refuse(malformed, err)
}

// saysMoreThanRoute reports whether the rest of a target, after its route's
// path, has a query, or more of a path than parameters and a final slash.
func saysMoreThanRoute(rest []byte) bool {
	path, query, _ := bytes.Cut(rest, []byte("?"))
	_, below, _ := bytes.Cut(path, []byte("/"))
	return len(below) > 0 || len(query) > 0
}
