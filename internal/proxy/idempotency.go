package proxy

import (
	"errors"
	"net/http"
	"time"

	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/action/idempotency"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/credentials"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/store"
	"github.com/gw/gw/internal/task"
)

var errKeyOnStream = errors.New("an idempotency key cannot go with gRPC or an upgrade")

// idempotencyAction sends each command with a key once, whichever replicas it comes to.
type idempotencyAction struct {
	action // that sends the command
	// await is action, if the route awaits. The key then owns the wait, and the reply goes through the store.
	await *awaitAction
	keys  *idempotency.Keys
	store *store.Ref
}

func (b *builder) declareStore() {
	if b.cfg.Store == nil {
		return
	}
	var err error
	b.store, err = store.Declare(b.parts, b.cfg, &b.runtime.Log, b.runtime.Budget)
	b.faults.Add("store", err)
}

func wrapInIdempotency(b *builder, r *route, inner action) action {
	cfg := r.cfg.Idempotency
	if cfg == nil {
		return inner
	}
	a := &idempotencyAction{action: inner, keys: idempotency.NewKeys(*cfg, r.identity, credentials.AffinityCookies(b.cfg)), store: b.store}
	a.await, _ = inner.(*awaitAction)
	return a
}

func (a *idempotencyAction) act(x *exchange) (*wire.Response, outcome) {
	key, err := a.keys.Find(&x.req.Request)
	switch {
	case err != nil:
		return nil, x.refuse(malformed, err)
	case key == nil:
		return a.action.act(x)
	case x.grpc || len(x.req.Upgrade) > 0:
		return nil, x.refuse(malformed, errKeyOnStream)
	}
	if end := x.gather(); end != undecided {
		return nil, end
	}
	x.task.Leave()
	use := a.store.Use(a.storeKey(x, key), x.req.Memory)
	defer use.Close()
	record, err := use.Begin(x.task, x.ownDeadline())
	switch {
	case err != nil:
		return x.refuseKey(err)
	case record.Claimed:
		return a.first(x, use)
	}
	return a.repeat(x, use, record)
}

func (a *idempotencyAction) storeKey(x *exchange, key []byte) store.Key {
	req := x.req
	client := credentials.Request{Fields: req.Fields, Forwarded: x.filters.forwarded(), Identity: x.filterRequest().Identity, FromProxy: x.trusted}
	storeKey := a.keys.StoreKey(&idempotency.Request{
		Request: client, Key: key, Method: req.Method, Host: x.host, Target: req.Target, Body: req.Body, FieldsFor: x.fieldsFor,
	})
	storeKey.Awaits = a.await != nil
	return storeKey
}

// ownDeadline returns when the client's Gw-Timeout ends, or zero.
func (x *exchange) ownDeadline() time.Time {
	if x.timeout == 0 {
		return time.Time{}
	}
	return x.req.Start.Add(x.timeout)
}

func (x *exchange) refuseKey(err error) (*wire.Response, outcome) {
	switch {
	case errors.Is(err, store.ErrLost):
		return x.replayFailure(x.refuse(broken, err))
	case errors.Is(err, store.ErrReused):
		return nil, keyReused
	case errors.Is(err, store.ErrRunning) && x.task.AbortedBy(task.ClientLeft) != nil:
		return nil, abandoned
	case errors.Is(err, store.ErrRunning):
		return nil, keyRunning
	case errors.Is(err, store.ErrUnreadable):
		return nil, x.refuse(storeAway, err)
	case errors.Is(err, budget.ErrNoRoom):
		return nil, x.refuse(overloaded, err)
	}
	return nil, storeAway
}

// first serves the request that has claimed its key.
func (a *idempotencyAction) first(x *exchange, use *store.Use) (*wire.Response, outcome) {
	resp, size, end := a.runOnce(x, use)
	if resp == nil || a.await == nil || resp.Status != http.StatusAccepted {
		return resp, end
	}
	result, end := a.awaitResult(x, use, size)
	switch {
	case end != undecided:
		return nil, end
	case result != nil:
		return x.resultResponse(new(held.Response), resp.Fields, result.Status, result.Body), replied
	}
	return resp, answered
}

// runOnce sends the command, and stores how it ended before the client hears of it.
// size is that of a response which is all in memory, and otherwise wire.Unknown.
func (a *idempotencyAction) runOnce(x *exchange, use *store.Use) (resp *wire.Response, size int64, end outcome) {
	ending := idempotency.Failed(http.StatusBadGateway) // which also holds after a panic
	client := detach(x)
	defer func() {
		ending.Awaits = ending.Awaits && a.await != nil
		use.End(ending)
		if timedOut := client.attach(x); timedOut {
			resp, end = nil, abandoned
		}
	}()
	if a.await != nil {
		resp, end = a.await.send(x, use.WaitID())
	} else {
		resp, end = x.complete(a.action.act(x))
	}
	if !x.command.transaction.MayHaveRun || resp != nil && idempotency.InvitesRepeat(resp.Status) {
		ending = store.Ending{}
		return resp, wire.Unknown, end
	}
	if resp != nil {
		var capture *idempotency.Capture
		capture, end = x.capture(resp)
		if end == answered {
			ending, size = capture.Ending, wire.Unknown
			if capture.Whole {
				size = int64(fieldBytes(capture.Head.Fields) + capture.BodyBytes)
			}
			return &capture.Head, size, end
		}
	}
	if end == timedOut {
		ending = idempotency.Failed(http.StatusGatewayTimeout)
	}
	return nil, wire.Unknown, end
}

func (x *exchange) capture(resp *wire.Response) (*idempotency.Capture, outcome) {
	x.notePassedOn() // the wait for the whole response is the endpoint's
	capture, err := idempotency.NewCapture(resp, x.command.transaction.Endpoint, x.req.Memory)
	switch {
	case int64(capture.BodyBytes) > x.command.maxAnswer:
		return nil, answerTooLarge
	case err != nil:
		return nil, x.holdFailed(err)
	case capture.Whole:
		x.command.close(false)
	}
	return capture, answered
}

// repeat serves a request whose key has a response or a result.
func (a *idempotencyAction) repeat(x *exchange, use *store.Use, record store.Record) (*wire.Response, outcome) {
	stored, storedErr := decodeIfAny(record.Response)
	result, resultErr := decodeIfAny(record.Result)
	if storedErr != nil || resultErr != nil {
		return x.refuseKey(store.ErrUnreadable)
	}
	accepted := stored != nil && stored.Status == http.StatusAccepted
	if result == nil && accepted && record.Awaits && a.await != nil {
		var end outcome
		result, end = a.awaitResult(x, use, int64(fieldBytes(stored.Fields)+len(stored.Body)))
		if end != undecided {
			return nil, end
		}
	}
	if result == nil {
		return x.replay(stored)
	}
	var fields wire.Fields
	if accepted {
		fields = stored.Fields.WithoutName(idempotency.Replayed.Name)
	}
	return x.resultResponse(new(held.Response), append(fields, idempotency.Replayed), result.Status, result.Body), replied
}

func decodeIfAny(text []byte) (*idempotency.Response, error) {
	if text == nil {
		return nil, nil
	}
	return idempotency.Decode(text)
}

// awaitResult holds a client, the first or a later one, for as long as it will wait. It returns
// nil if the client is to get the 202, of acceptedBytes. Either way the key still takes its reply.
func (a *idempotencyAction) awaitResult(x *exchange, use *store.Use, acceptedBytes int64) (*idempotency.Response, outcome) {
	limit, wanted := await.PreferredWait(x.req.Fields, x.timeout)
	if !wanted {
		return nil, undecided
	}
	if acceptedBytes == wire.Unknown || acceptedBytes > maxAcceptedBytes {
		a.await.metrics.skipped.Add(1)
		return nil, undecided
	}
	w := a.await.join(x)
	if w == nil {
		return nil, undecided
	}
	defer a.await.waiters.Leave(w)
	deadline := a.await.beginWait(x, limit)
	defer a.await.metrics.waiting.Add(-1)
	for {
		event := w.Wait(x.task, deadline, use.Changed())
		if event == await.Aborted {
			return nil, abandoned
		}
		// It looks at the end too, since a notice can be lost. A look that fails leaves the 202.
		text, _ := use.Result()
		result, _ := decodeIfAny(text)
		if result == nil && event == await.TimedOut {
			a.await.metrics.timedOut.Add(1)
		}
		if result != nil || event != await.Changed {
			return result, undecided
		}
	}
}

// replay gives a stored response as if the endpoint had, so that the route edits it in the same way.
func (x *exchange) replay(stored *idempotency.Response) (*wire.Response, outcome) {
	switch {
	case stored.Kept == idempotency.Failure && stored.Status == http.StatusGatewayTimeout:
		return x.replayFailure(timedOut)
	case stored.Kept == idempotency.Failure:
		return x.replayFailure(broken)
	}
	resp, err := stored.Replay(x.req.Fields, x.req.Memory)
	if err != nil {
		return x.refuseKey(err)
	}
	x.command.begun, x.command.transaction.Endpoint = true, stored.Endpoint
	x.command.maxAnswer, x.command.clientSilence = idempotency.MaxDecodedBytes, x.req.Settings.BodyTimeout
	return resp, answered
}

func (x *exchange) replayFailure(end outcome) (*wire.Response, outcome) {
	return x.problem(end, outcomes[end].status, wire.Fields{idempotency.Replayed}), end
}
