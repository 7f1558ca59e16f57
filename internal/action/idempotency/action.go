package idempotency

import (
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/rewrite"
	"github.com/gw/gw/internal/store"
	"github.com/gw/gw/internal/task"
)

var errKeyOnStream = errors.New("an idempotency key cannot go with gRPC or an upgrade")

// idempotencyAction sends each command with a key once, whichever replicas it comes to.
type idempotencyAction struct {
	action.Action // that sends the command
	// await is action, if the route awaits. The key then owns the wait, and the reply goes through the store.
	await   *await.Action
	keys    *Keys
	store   *store.Ref
	rewrite *rewrite.Rules
}

// Wrap returns inner for a route without `idempotency`.
func Wrap(b *action.Builder, r *action.Route, inner action.Action) action.Action {
	cfg := r.Config.Idempotency
	if cfg == nil {
		return inner
	}
	a := &idempotencyAction{Action: inner, keys: NewKeys(*cfg, r.Identity, b.AffinityCookies(r)), store: b.Store, rewrite: r.Rewrite}
	a.await, _ = inner.(*await.Action)
	return a
}

func (a *idempotencyAction) Act(x *exchange.Exchange) (*wire.Response, exchange.Outcome) {
	key, err := a.keys.Find(&x.Req.Request)
	switch {
	case err != nil:
		return nil, x.Refuse(exchange.Malformed, err)
	case key == nil:
		return a.Action.Act(x)
	case x.IsDuplex():
		return nil, x.Refuse(exchange.Malformed, errKeyOnStream)
	}
	if end := x.Gather(); end != exchange.Undecided {
		return nil, end
	}
	x.Task.Leave()
	x.Waited = true
	use := a.store.Use(a.storeKey(x, key), x.Req.Memory)
	defer use.Close()
	record, err := use.Begin(x.Task, ownDeadline(x))
	switch {
	case err != nil:
		return refuseKey(x, err)
	case record.Claimed:
		return a.first(x, use)
	}
	return a.repeat(x, use, record)
}

func (a *idempotencyAction) storeKey(x *exchange.Exchange, key []byte) store.Key {
	req := x.Req
	client := credentials.Request{Fields: req.Fields, Forwarded: x.Supplied(), Identity: x.Filter.Identity, FromProxy: x.Trusted}
	storeKey := a.keys.StoreKey(&Request{
		Request: client, Key: key, Method: req.Method, Host: x.Host, Target: req.Target, Body: req.Body,
		FieldsFor: func(name []byte) wire.Fields { return a.rewrite.FieldsFor(x, name) },
	})
	storeKey.Awaits = a.await != nil
	return storeKey
}

// ownDeadline returns when the client's Gw-Timeout ends, or zero.
func ownDeadline(x *exchange.Exchange) time.Time {
	if x.Timeout == 0 {
		return time.Time{}
	}
	return x.Req.Start.Add(x.Timeout)
}

func refuseKey(x *exchange.Exchange, err error) (*wire.Response, exchange.Outcome) {
	switch {
	case errors.Is(err, store.ErrLost):
		return replayFailure(x, x.Refuse(exchange.Broken, err))
	case errors.Is(err, store.ErrReused):
		return nil, exchange.KeyReused
	case errors.Is(err, store.ErrRunning) && x.Task.AbortedBy(task.ClientLeft) != nil:
		return nil, exchange.Abandoned
	case errors.Is(err, store.ErrRunning):
		return nil, exchange.KeyRunning
	case errors.Is(err, store.ErrUnreadable):
		return nil, x.Refuse(exchange.StoreAway, err)
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.Refuse(exchange.Overloaded, err)
	}
	return nil, exchange.StoreAway
}

// first serves the request that has claimed its key.
func (a *idempotencyAction) first(x *exchange.Exchange, use *store.Use) (*wire.Response, exchange.Outcome) {
	resp, size, end := a.runOnce(x, use)
	if resp == nil || a.await == nil || resp.Status != http.StatusAccepted {
		return resp, end
	}
	result, end := a.awaitResult(x, use, size)
	switch {
	case end != exchange.Undecided:
		return nil, end
	case result != nil:
		return await.ResultResponse(x, new(held.Response), resp.Fields, result.Status, result.Body), exchange.Replied
	}
	return resp, exchange.Relayed
}

// runOnce sends the command, and stores how it ended before the client hears of it.
// size is that of a response which is all in memory, and otherwise wire.Unknown.
func (a *idempotencyAction) runOnce(x *exchange.Exchange, use *store.Use) (resp *wire.Response, size int64, end exchange.Outcome) {
	ending := Failed(http.StatusBadGateway) // which also holds after a panic
	client := detach(x)
	defer func() {
		ending.Awaits = ending.Awaits && a.await != nil
		use.End(ending)
		if timedOut := client.attach(x); timedOut {
			resp, end = nil, exchange.Abandoned
		}
	}()
	if a.await != nil {
		resp, end = a.await.Send(x, use.WaitID())
	} else {
		resp, end = x.Complete(a.Action.Act(x))
	}
	if !x.Command.Transaction.MayHaveRun || resp != nil && InvitesRepeat(resp.Status) {
		ending = store.Ending{}
		return resp, wire.Unknown, end
	}
	if resp != nil {
		var capture *Capture
		capture, end = captureResponse(x, resp)
		if end == exchange.Relayed {
			ending, size = capture.Ending, wire.Unknown
			if capture.Whole {
				size = int64(capture.Head.Fields.TextBytes() + capture.BodyBytes)
			}
			return &capture.Head, size, end
		}
	}
	if end == exchange.TimedOut {
		ending = Failed(http.StatusGatewayTimeout)
	}
	return nil, wire.Unknown, end
}

func captureResponse(x *exchange.Exchange, resp *wire.Response) (*Capture, exchange.Outcome) {
	x.NotePassedOn() // the wait for the whole response is the endpoint's
	capture, err := NewCapture(resp, x.Command.Transaction.Endpoint, x.Req.Memory)
	switch {
	case int64(capture.BodyBytes) > x.Command.MaxResponse:
		return nil, exchange.ResponseTooLarge
	case err != nil:
		return nil, x.HoldFailed(err)
	case capture.Whole:
		x.Command.Close(false)
	}
	return capture, exchange.Relayed
}

// repeat serves a request whose key has a response or a result.
func (a *idempotencyAction) repeat(x *exchange.Exchange, use *store.Use, record store.Record) (*wire.Response, exchange.Outcome) {
	stored, storedErr := decodeIfAny(record.Response)
	result, resultErr := decodeIfAny(record.Result)
	if storedErr != nil || resultErr != nil {
		return refuseKey(x, store.ErrUnreadable)
	}
	accepted := stored != nil && stored.Status == http.StatusAccepted
	if result == nil && accepted && record.Awaits && a.await != nil {
		var end exchange.Outcome
		result, end = a.awaitResult(x, use, int64(stored.Fields.TextBytes()+len(stored.Body)))
		if end != exchange.Undecided {
			return nil, end
		}
	}
	if result == nil {
		return replayStored(x, stored)
	}
	var fields wire.Fields
	if accepted {
		fields = stored.Fields.WithoutName(Replayed.Name)
	}
	return await.ResultResponse(x, new(held.Response), append(fields, Replayed), result.Status, result.Body), exchange.Replied
}

func decodeIfAny(text []byte) (*Response, error) {
	if text == nil {
		return nil, nil
	}
	return Decode(text)
}

// awaitResult holds a client, the first or a later one, for as long as it will wait. It returns
// nil if the client is to get the 202, of acceptedBytes. Either way the key still takes its reply.
func (a *idempotencyAction) awaitResult(x *exchange.Exchange, use *store.Use, acceptedBytes int64) (*Response, exchange.Outcome) {
	limit, wanted := await.PreferredWait(x.Req.Fields, x.Timeout)
	if !wanted {
		return nil, exchange.Undecided
	}
	if acceptedBytes == wire.Unknown || acceptedBytes > await.MaxAcceptedBytes {
		a.await.Metrics.Skipped.Add(1)
		return nil, exchange.Undecided
	}
	w := a.await.Join(x)
	if w == nil {
		return nil, exchange.Undecided
	}
	defer a.await.Waiters.Leave(w)
	deadline := a.await.BeginWait(x, limit)
	defer a.await.Metrics.Waiting.Add(-1)
	for {
		event := w.Wait(x.Task, deadline, use.Changed())
		if event == await.Aborted {
			return nil, exchange.Abandoned
		}
		// It looks at the end too, since a notice can be lost. A look that fails leaves the 202.
		text, _ := use.Result()
		result, _ := decodeIfAny(text)
		if result == nil && event == await.TimedOut {
			a.await.Metrics.TimedOut.Add(1)
		}
		if result != nil || event != await.Changed {
			return result, exchange.Undecided
		}
	}
}

// replayStored gives a stored response as if the endpoint had, so that the route edits it in the same way.
func replayStored(x *exchange.Exchange, stored *Response) (*wire.Response, exchange.Outcome) {
	switch {
	case stored.Kept == Failure && stored.Status == http.StatusGatewayTimeout:
		return replayFailure(x, exchange.TimedOut)
	case stored.Kept == Failure:
		return replayFailure(x, exchange.Broken)
	}
	resp, err := stored.Replay(x.Req.Fields, x.Req.Memory)
	if err != nil {
		return refuseKey(x, err)
	}
	x.AsFromEndpoint(stored.Endpoint, MaxDecodedBytes)
	return resp, exchange.Relayed
}

func replayFailure(x *exchange.Exchange, end exchange.Outcome) (*wire.Response, exchange.Outcome) {
	return x.Problem(end, end.Status(), wire.Fields{Replayed}), end
}
