package proxy

import (
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/proxy/compress"
	"github.com/gw/gw/internal/store"
)

const (
	// A body that is larger or slower than this flows on to the first caller, and is not stored.
	maxKeptBody = 1 << 20
	maxKeptTime = time.Minute
	// maxKeptInMemory bounds the bodies of all keyed answers that are on their way to callers.
	maxKeptInMemory = 256 << 20
)

var (
	replayed    = wire.NewField("Idempotent-Replayed", "true")
	bodyOmitted = wire.NewField("Idempotent-Body-Omitted", "true")

	errTooManyAnswers = errors.New("too many stored answers are on their way to callers; nothing was sent")
)

// keepAnswer returns a response to use in place of resp, and what to store of it.
func (x *exchange) keepAnswer(resp *wire.Response) (*wire.Response, *store.Answer, error) {
	fields := x.keepFields(nil, resp.Fields)
	answer := &store.Answer{Status: resp.Status, Kept: store.HeadOnly, Endpoint: x.command.transaction.Endpoint}
	answer.Fields = slices.Clone(fields).WithoutName([]byte("Set-Cookie"))
	label, _ := fields.Get(wire.ContentType)
	switch {
	case resp.Length > maxKeptBody, wire.HasPrefixFold(label, "text/event-stream"):
		return resp, answer, nil
	case resp.Local: // the result of await, which is in memory
		answer.Kept, answer.Body = store.Whole, x.local.left[:resp.Length]
		return resp, answer, nil
	}
	h := &heldAnswer{rest: resp.Body}
	h.head = wire.Response{Status: resp.Status, Reason: x.keep(resp.Reason), Fields: fields, Length: resp.Length, Body: h}
	for start, room := time.Now(), true; room && len(h.body) <= maxKeptBody && time.Since(start) < maxKeptTime; {
		p, err := h.rest.Next()
		h.body, room = append(h.body, p...), x.countKept(len(p))
		switch {
		case int64(len(h.body)) > x.command.maxAnswer:
			return nil, nil, errAnswerTooLarge
		case errors.Is(err, io.EOF):
			h.trailers, h.rest = x.keepFields(nil, h.rest.Trailers()), nil
			x.command.close(false)
			answer.Kept, answer.Body = store.Whole, h.body
			return &h.head, answer, nil
		case err != nil:
			return nil, nil, err
		}
	}
	return &h.head, answer, nil
}

// countKept counts n bytes until the request has ended, and reports whether there is room for more.
func (x *exchange) countKept(n int) bool {
	x.keptBytes += int64(n)
	return x.runtime.keptBytes.Add(int64(n)) <= maxKeptInMemory
}

// replay gives a stored answer as if the endpoint had, so that the route edits it in the same way.
func (x *exchange) replay(answer *store.Answer) (*wire.Response, outcome) {
	switch {
	case answer.Kept == store.Failure && answer.Status == http.StatusGatewayTimeout:
		return x.replayFailure(timedOut)
	case answer.Kept == store.Failure:
		return x.replayFailure(broken)
	case !x.countKept(len(answer.Body)):
		return nil, x.refuse(overloaded, errTooManyAnswers)
	}
	fields, body := append(answer.Fields.WithoutName(replayed.Name).Without(wire.Trailer), replayed), answer.Body
	if answer.Kept == store.HeadOnly {
		for _, name := range compress.PlainOnlyFields {
			fields = fields.WithoutName(name)
		}
		fields = append(fields.Without(wire.ContentType).Without(wire.ContentEncoding), bodyOmitted)
	}
	if x.req.IsHead() || wire.Bodiless(answer.Status) {
		body = nil
	} else {
		fields = append(fields.Without(wire.ContentLength), contentLength.With(x.number(int64(len(body)))))
	}
	h := &heldAnswer{body: body}
	h.head = wire.Response{Status: answer.Status, Fields: fields, Length: int64(len(body)), Body: h}
	x.command.begun, x.command.transaction.Endpoint = true, answer.Endpoint
	x.command.maxAnswer, x.command.clientSilence = math.MaxInt64, x.req.Settings.BodyTimeout
	return &h.head, answered
}

func (x *exchange) replayFailure(end outcome) (*wire.Response, outcome) {
	return x.problem(end, outcomes[end].status, wire.Fields{replayed}), end
}
