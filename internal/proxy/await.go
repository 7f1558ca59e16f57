package proxy

import (
	"errors"
	"math"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/proto/wire"
)

// maxAcceptedBytes bounds the head and body of a 202 that is kept while its client waits.
const maxAcceptedBytes = 16 << 10

var (
	waitIDField = wire.NewField("Gw-Wait-Id", "")
	replyTo     = wire.NewField("Gw-Reply-To", "")
)

// awaitAction holds the client of a command that got 202 until its reply comes.
type awaitAction struct {
	action     // that sends the command
	waiters    *await.Waiters
	timeout    time.Duration
	maxWaiters int64
	replyURL   *[]byte      // set before the config serves
	metrics    *waitMetrics // likewise
}

// waitMetrics counts for an await route or a replies route.
type waitMetrics struct {
	waiting                    atomic.Int64
	timedOut, skipped, ignored atomic.Uint64
}

func wrapInAwait(b *builder, r *route, inner action) action {
	cfg := r.cfg.Await
	if cfg == nil {
		return inner
	}
	r.chain.Supplies = append(r.chain.Supplies, string(waitIDField.Name), string(replyTo.Name))
	a := &awaitAction{action: inner, waiters: &b.runtime.waiters, timeout: cfg.Timeout, maxWaiters: int64(b.cfg.Limits.MaxWaiters), replyURL: b.replyURL(cfg.Replies)}
	b.useWaitMetrics(&a.metrics, r)
	return a
}

func (b *builder) useWaitMetrics(to **waitMetrics, r *route) {
	name := r.cfg.Name
	lifecycle.Declare(b.parts, lifecycle.Part[*waitMetrics]{
		Name: partName(r.identity, name),
		Open: func() (*waitMetrics, error) { return new(waitMetrics), nil },
		Use:  func(m *waitMetrics) { *to = m },
		Report: func(m *waitMetrics, s *status.Snapshot) {
			s.Waits = append(s.Waits, status.Wait{
				Route: name, Waiting: m.waiting.Load(), TimedOut: m.timedOut.Load(), Skipped: m.skipped.Load(), Ignored: m.ignored.Load(),
			})
		},
	})
}

// EndWaits gives each waiting client its endpoint's 202, and holds no more clients.
func (r *Runtime) EndWaits() { r.waiters.End() }

func (a *awaitAction) act(x *exchange) (*wire.Response, outcome) {
	limit, wanted := await.PreferredWait(x.req.Fields, x.timeout)
	if !wanted || x.grpc || len(x.req.Upgrade) > 0 {
		return a.action.act(x)
	}
	w := a.join(x)
	if w == nil {
		return a.action.act(x)
	}
	defer a.waiters.Leave(w)
	resp, end := a.send(x, w.ID())
	if end != answered || resp.Status != http.StatusAccepted {
		return resp, end
	}
	// No time limit: the endpoint's silence ends a body that stops.
	limits := held.Limits{Bytes: maxAcceptedBytes - fieldBytes(resp.Fields), Time: math.MaxInt64}
	body, whole, err := w.Accepted.Read(w.Body[:0], resp, limits, func(n int) bool { return x.req.Memory.TakeSpare(budget.Responses, n) })
	w.Body = body
	if err != nil {
		return nil, x.holdFailed(err)
	}
	accepted := &w.Accepted.Head
	if !whole {
		a.metrics.skipped.Add(1)
		return accepted, answered
	}
	deadline := a.beginWait(x, limit)
	event := w.Wait(x.task, deadline, nil)
	a.metrics.waiting.Add(-1)
	switch event {
	case await.Replied:
		code, result := w.Result()
		return x.resultResponse(&w.Final, accepted.Fields, code, result), replied
	case await.Aborted:
		return nil, abandoned
	case await.TimedOut:
		a.metrics.timedOut.Add(1)
	}
	return accepted, answered
}

// join returns a waiter, which must leave, or nil past limits.max_waiters.
func (a *awaitAction) join(x *exchange) *await.Waiter {
	w := a.waiters.Join(a.maxWaiters, x.req.Memory)
	if w == nil {
		a.metrics.skipped.Add(1)
		return nil
	}
	x.actionState = w
	return w
}

// send runs the inner action, and tells the endpoint how to reply.
func (a *awaitAction) send(x *exchange, waitID []byte) (*wire.Response, outcome) {
	r := x.filterRequest()
	others := len(r.Forward)
	r.Forward = append(r.Forward, waitIDField.With(waitID), replyTo.With(*a.replyURL))
	resp, end := x.complete(a.action.act(x))
	r.Forward = r.Forward[:others] // no editor or log may see the id
	if end == answered {
		x.notePassedOn() // the wait for a reply is not gw's overhead
		// An endpoint may echo them.
		resp.Fields = resp.Fields.WithoutName(waitIDField.Name).WithoutName(replyTo.Name)
	}
	return resp, end
}

// beginWait gives up all that a waiting client does not need, counts it as waiting,
// and returns when its time ends. limit is the client's own, or 0.
func (a *awaitAction) beginWait(x *exchange, limit time.Duration) time.Time {
	x.command.close(false)
	x.body.release()
	x.req.Body = nil // or a filter that edits the response could read the next user of that buffer
	x.leaveInflight()
	x.unpin()
	a.metrics.waiting.Add(1)
	deadline := time.Now().Add(a.timeout)
	if asked := x.req.Start.Add(limit); limit > 0 && asked.Before(deadline) {
		return asked
	}
	return deadline
}

// resultResponse makes the response to a reply in final. accepted are the fields of the 202.
func (x *exchange) resultResponse(final *held.Response, accepted wire.Fields, code int, result []byte) *wire.Response {
	if code == http.StatusResetContent { // RFC 9110, section 15.3.6
		result = nil
	}
	resp := x.localResponse(code, await.AppendResultFields(x.localFields(), accepted), result)
	if resp.Body != nil {
		resp.Body = final.Set(code, nil, result).Body // which gives a large result piece by piece
	}
	return resp
}

func fieldBytes(fields wire.Fields) (n int) {
	for _, f := range fields {
		n += len(f.Name) + len(f.Value)
	}
	return n
}

// holdFailed is for an error in a body that was being read into memory.
func (x *exchange) holdFailed(err error) outcome {
	end := x.sendFailed(err)
	if errors.Is(err, wire.ErrTimeout) && end == timedOut {
		x.detail = x.silentAnswerDetail()
	}
	x.command.close(end == broken || end == timedOut)
	return end
}
