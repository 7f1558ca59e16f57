package await

import (
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
)

// MaxAcceptedBytes bounds the head and body of a 202 that is kept while its client waits.
const MaxAcceptedBytes = 16 << 10

var (
	waitIDField = wire.NewField("Gw-Wait-Id", "")
	replyTo     = wire.NewField("Gw-Reply-To", "")
)

// Action holds the client of a command that got 202 until its reply comes.
type Action struct {
	action.Action // that sends the command
	Waiters       *Waiters
	timeout       time.Duration
	maxWaiters    int64
	replyURL      *[]byte  // set before the config serves
	Metrics       *Metrics // likewise
}

// Metrics counts for an await route or a replies route.
type Metrics struct {
	Waiting                    atomic.Int64
	TimedOut, Skipped, Ignored atomic.Uint64
}

// Wrap returns inner for a route without `await`.
func Wrap(b *action.Builder, r *action.Route, inner action.Action) action.Action {
	cfg := r.Config.Await
	if cfg == nil {
		return inner
	}
	r.Chain.Supplies = append(r.Chain.Supplies, string(waitIDField.Name), string(replyTo.Name))
	a := &Action{Action: inner, Waiters: action.Kept[Waiters](b.Runtime), timeout: cfg.Timeout, maxWaiters: int64(b.Config.Limits.MaxWaiters), replyURL: ReplyURL(b, cfg.Replies)}
	UseMetrics(b, &a.Metrics, r)
	return a
}

// UseMetrics declares the counters of a route, and has them stored in to.
func UseMetrics(b *action.Builder, to **Metrics, r *action.Route) {
	name := r.Config.Name
	lifecycle.Declare(b.Parts, lifecycle.Part[*Metrics]{
		Name: action.PartName(r.Identity, name),
		Open: func() (*Metrics, error) { return new(Metrics), nil },
		Use:  func(m *Metrics) { *to = m },
		Report: func(m *Metrics, s *status.Snapshot) {
			s.Waits = append(s.Waits, status.Wait{
				Route: name, Waiting: m.Waiting.Load(), TimedOut: m.TimedOut.Load(), Skipped: m.Skipped.Load(), Ignored: m.Ignored.Load(),
			})
		},
	})
}

// Act implements action.Action.
func (a *Action) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	limit, wanted := PreferredWait(x.Req.Fields, x.Timeout)
	if !wanted || x.IsDuplex() {
		return a.Action.Act(x)
	}
	w := a.Join(x)
	if w == nil {
		return a.Action.Act(x)
	}
	defer a.Waiters.Leave(w)
	resp, end := a.Send(x, w.ID())
	if end != exchange.Relayed || resp.Status != http.StatusAccepted {
		return resp, end
	}
	// No time limit: the endpoint's silence ends a body that stops.
	limits := held.Limits{Bytes: MaxAcceptedBytes - resp.Fields.TextBytes(), Time: math.MaxInt64}
	body, whole, err := w.Accepted.Read(w.Body[:0], resp, limits, func(n int) bool { return x.Req.Memory.TakeSpare(budget.Responses, n) })
	w.Body = body
	if err != nil {
		return nil, x.HoldFailed(err)
	}
	accepted := &w.Accepted.Head
	if !whole {
		a.Metrics.Skipped.Add(1)
		return accepted, exchange.Relayed
	}
	deadline := a.BeginWait(x, limit)
	event := w.Wait(x.Task, deadline, nil)
	a.Metrics.Waiting.Add(-1)
	switch event {
	case Replied:
		code, result := w.Result()
		return ResultResponse(x, &w.Final, accepted.Fields, code, result), exchange.Replied
	case Aborted:
		return nil, exchange.Abandoned
	case TimedOut:
		a.Metrics.TimedOut.Add(1)
	}
	return accepted, exchange.Relayed
}

// Join returns a waiter, which must leave, or nil past limits.max_waiters.
func (a *Action) Join(x *exchange.Exchange) *Waiter {
	w := a.Waiters.Join(a.maxWaiters, x.Req.Memory)
	if w == nil {
		a.Metrics.Skipped.Add(1)
		return nil
	}
	x.ActionState = w
	return w
}

// Send runs the inner action, and tells the endpoint how to reply.
func (a *Action) Send(x *exchange.Exchange, waitID []byte) (*wire.Response, exchange.Outcome) {
	r := &x.Filter
	others := len(r.Forward)
	r.Forward = append(r.Forward, waitIDField.With(waitID), replyTo.With(*a.replyURL))
	defer func() { r.Forward = r.Forward[:others] }() // no editor or log may see the id
	resp, end := x.Complete(a.Action.Act(x))
	if end == exchange.Relayed {
		x.NotePassedOn() // the wait for a reply is not gw's overhead
		// An endpoint may echo them.
		resp.Fields = resp.Fields.WithoutName(waitIDField.Name).WithoutName(replyTo.Name)
	}
	return resp, end
}

// BeginWait gives up all that a waiting client does not need, counts it as waiting,
// and returns when its time ends. limit is the client's own, or 0.
func (a *Action) BeginWait(x *exchange.Exchange, limit time.Duration) time.Time {
	x.Command.Close(false)
	x.ReleaseBody()
	x.Phases.Release()
	a.Metrics.Waiting.Add(1)
	deadline := time.Now().Add(a.timeout)
	if asked := x.Req.Start.Add(limit); limit > 0 && asked.Before(deadline) {
		return asked
	}
	return deadline
}

// ResultResponse makes the response to a reply in final. accepted are the fields of the 202.
func ResultResponse(x *exchange.Exchange, final *held.Response, accepted wire.Fields, code int, result []byte) *wire.Response {
	if code == http.StatusResetContent { // RFC 9110, section 15.3.6
		result = nil
	}
	resp := x.LocalResponse(code, AppendResultFields(x.LocalFields(), accepted), result)
	if resp.Body != nil {
		resp.Body = final.Set(code, nil, result).Body // which gives a large result piece by piece
	}
	return resp
}

// ReplyURL returns where the URL of a replies route will stand.
func ReplyURL(b *action.Builder, route string) *[]byte {
	url, _ := lifecycle.Load(b.Parts, route, func() (*[]byte, error) { return new([]byte), nil })
	return url
}
