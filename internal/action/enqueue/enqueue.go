// Package enqueue is the action of a signal route. It takes the signals of a request, and declares the queue, spool and sink.
package enqueue

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/static"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/replay"
	"github.com/gw/gw/internal/signal/intake"
	"github.com/gw/gw/internal/signal/queue"
)

// enqueueAction takes the signals of a request, all or none.
type enqueueAction struct {
	name      string
	rewrite   *rewrite.Rules
	cfg       *config.Signal
	rules     intake.Rules
	reply     action.Action    // or nil
	copies    []*enqueueAction // all that its also leads to
	wraps     bool             // it or one of those has an envelope
	readsHead bool             // for an envelope or an id
	awaited   bool
	content   contentRules
	origins   *queue.Origins
	sink      *routeSink
	queue     *queue.Queue // set when the config is put in force
}

// New returns the action of a route with `signal`.
func New(b *action.Builder, r *action.Route) action.Action {
	cfg := r.Config.Signal
	a := &enqueueAction{name: r.Config.Name, rewrite: r.Rewrite, cfg: cfg, wraps: cfg.Envelope != nil, awaited: cfg.Ack == "delivered", sink: newSink(b, r)}
	a.content = newContentRules(b, r)
	a.readsHead = a.wraps || len(a.content.idHeader) > 0
	a.rules = intake.Rules{
		MaxUnpacked: int(r.MaxBody), MaxSignal: int(cfg.MaxSignalBytes), MaxSignals: cfg.QueueCapacity, Unwrap: intake.ParsePointer(cfg.Unwrap),
	}
	if reply := cfg.Reply; reply != nil {
		a.reply = static.Fixed(reply.Status, reply.ContentType, reply.Body)
	}
	var err error
	a.origins, err = queue.ParseOrigins(cfg.Origins)
	b.Faults.Add(r.Key+".signal.origins", err)
	a.declareQueue(b, r)
	return a
}

func (a *enqueueAction) Traits() action.Traits {
	return action.Traits{TakesBody: true, Awaited: true, QuotesBody: true, OnTooLarge: func() { a.queue.Reject(queue.TooLarge) }}
}

func (a *enqueueAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	all := newSubmissions()
	all.route = a
	if claim, replayed := x.Req.Fields.Named(replayHeader); replayed {
		return a.takeReplay(x, all, replay.ParseClaim(string(claim)))
	}
	sub := queue.Submission{Now: x.Req.Start, TTL: x.Timeout, Client: x.Client}
	end := all.read(x, a, &sub, &a.rules, a.readsHead)
	if end == exchange.Undecided {
		end = a.commitWithCopies(x, all, sub)
	} else {
		a.queue.Reject(rejections[end])
	}
	if end != exchange.Undecided {
		all.release()
		return nil, end
	}
	all.releaseSignals()
	return all.Resume(x)
}

func (a *enqueueAction) acknowledge(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	if a.awaited {
		return x.LocalResponse(http.StatusOK, x.LocalFields(), nil), exchange.Delivered
	}
	return x.LocalResponse(http.StatusAccepted, x.LocalFields(), nil), exchange.Queued
}

// refuseSignals returns the outcome for an error of a queue.
func refuseSignals(x *exchange.Exchange, err error, retryAfter time.Duration) exchange.Outcome {
	switch {
	case errors.Is(err, queue.ErrFull):
		x.RetryAfter = retryAfter
		return x.Refuse(exchange.QueueFull, err)
	case errors.Is(err, queue.ErrUnstored):
		return exchange.Unstored
	case errors.Is(err, queue.ErrTooLarge):
		return x.Refuse(exchange.BodyTooLarge, err)
	}
	return exchange.Closing
}

// awaitDelivery ends the use of a submission's receipt, if it has one. It returns
// Undecided unless the delivery failed or is Pending.
func (all *submissions) awaitDelivery(x *exchange.Exchange, s *submission) exchange.Outcome {
	if s.Receipt == nil {
		return exchange.Undecided
	}
	if !all.awaiting {
		all.awaiting = true
		x.Phases.Release()
		all.releaseSignals()
		x.ReleaseBody()
	}
	switch s.Receipt.Poll(x.Task) {
	case queue.Waiting:
		return exchange.Pending
	case queue.Delivered:
		s.Receipt.Discard()
		s.Receipt = nil
		return exchange.Undecided
	case queue.Expired:
		if x.Timeout > 0 && x.Timeout < all.route.cfg.TTL {
			x.Detail = "the signals were not delivered within Gw-Timeout"
		}
		return exchange.Expired
	case queue.Dropped:
		return exchange.Dropped
	}
	return exchange.Abandoned
}

func (a *enqueueAction) Describe(*exchange.Exchange) string {
	text := "queues signals for " + a.sink.description
	for _, to := range a.copies {
		text += ", and a copy for route " + to.name
	}
	return text
}

var rejections = [exchange.NumOutcomes]queue.Rejection{
	exchange.WrongMethod: queue.Unsupported, exchange.BadEncoding: queue.Unsupported, exchange.Forbidden: queue.Forbidden,
	exchange.BodyTooLarge: queue.TooLarge, exchange.Malformed: queue.Malformed, exchange.SlowRequest: queue.Malformed, exchange.Overloaded: queue.BufferFull,
	exchange.Invalid: queue.Invalid,
}

// read fills in sub for the queue of to. The signals last until the parser is released.
func (all *submissions) read(x *exchange.Exchange, to *enqueueAction, sub *queue.Submission, rules *intake.Rules, readsHead bool) exchange.Outcome {
	req := x.Req
	if string(req.Method) != http.MethodPost {
		return exchange.WrongMethod
	}
	for i := range req.Fields {
		if f := &req.Fields[i]; f.Kind == wire.GwOrigin {
			start := len(x.Text)
			text, ok := to.origins.Allow(x.Text, f.Value, to.sink.inPool)
			if !ok || sub.Origin != nil {
				x.Detail = "the route's origins do not allow this Gw-Origin"
				return exchange.Forbidden
			}
			x.Text = text
			sub.Origin = x.Since(start)
		}
	}
	if req.Upload != nil || x.Waited {
		if end := x.Gather(); end != exchange.Undecided {
			return end
		}
		sub.Now = time.Now() // a slow upload or filter does not use up the ttl
	}
	if readsHead {
		x.Command.Request.Fields = all.route.rewrite.Strip(all.route.rewrite.AdmittedFields(x))
		sub.Fields = x.Command.Request.Fields
		if saysMoreThanRoute(x.Found.Rest) {
			sub.Target = req.Target
		}
	}
	var end exchange.Outcome
	sub.Signals, end = x.SplitBody(&all.parser, rules)
	return end
}

// saysMoreThanRoute reports whether the rest of a target, after its route's
// path, has a query, or more of a path than parameters and a final slash.
func saysMoreThanRoute(rest []byte) bool {
	path, query, _ := bytes.Cut(rest, []byte("?"))
	_, below, _ := bytes.Cut(path, []byte("/"))
	return len(below) > 0 || len(query) > 0
}
