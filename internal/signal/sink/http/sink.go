// Package httpsink posts batches to a pool. It encodes them, chooses the
// endpoint, and turns the response into a verdict for each signal.
package httpsink

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/upstream"
)

// maxCauseText is how much of a response goes into a dead letter.
const maxCauseText = 512

// usualRetryOn stands for a retry_on that the config does not state.
var usualRetryOn = []int{401, 403, 404, 408, 429, 500, 502, 503, 504}

// Sink is where a route's batches go under one config. Its exported fields do
// not change once it is used.
type Sink struct {
	Config     *config.Signal
	Pool       *upstream.Pool
	Endpoints  *Endpoints
	Path, Host []byte
	Fields     wire.Fields // of every batch

	mu sync.Mutex
	// readsArrays has the origins that take a lone signal only in an array.
	readsArrays map[string]bool
}

// response is how one request ended.
type response struct {
	status     int    // 0 when none came
	body       []byte // its start; valid until the next request
	err        error  // why none came
	endpoint   string
	retryAfter time.Duration
	postponed  bool // no endpoint may have the batch yet
}

func (r *response) passed() bool { return r.status/100 == 2 }

func (r *response) cause() *sink.Cause {
	return &sink.Cause{
		Code: r.status, Text: string(r.body[:min(len(r.body), maxCauseText)]), Err: r.err,
		Endpoint: r.endpoint, TooLarge: r.status == http.StatusRequestEntityTooLarge,
	}
}

// Framing implements sink.Sink.
func (s *Sink) Framing() int {
	switch {
	case s.Config.Format != "bulk":
		return 1
	case s.Config.ID != nil, s.Config.Envelope != nil && s.Config.Envelope.ID:
		return len(bulkActionStart) + sink.UUIDLength + len(bulkActionEnd) + 1
	}
	return len(bulkAction) + 1
}

// Send implements sink.Sink.
func (s *Sink) Send(ctx context.Context, b *sink.Batch, outcomes []sink.Outcome) time.Duration {
	d := deliveries.Get().(*delivery)
	defer d.release()
	d.batch = b
	d.task.CancelOn(ctx.Done())
	lone := len(b.Signals) == 1 && s.Config.Format == "json"
	asArray := lone && s.wantsArrays(b.Origin)
	resp := s.post(d, asArray)
	if lone && !asArray && (resp.status == http.StatusBadRequest || resp.status == http.StatusUnprocessableEntity) {
		return s.sendAsArray(d, &resp, outcomes)
	}
	s.setOutcomes(b, &resp, outcomes)
	return resp.retryAfter
}

// sendAsArray gives a refused lone signal a second form, since some sinks read no other.
func (s *Sink) sendAsArray(d *delivery, first *response, outcomes []sink.Outcome) time.Duration {
	s.setOutcomes(d.batch, first, outcomes)
	refusal := outcomes[0]
	if refusal.Verdict > sink.Split || !time.Now().Before(d.batch.Deadline) {
		return first.retryAfter
	}
	second := s.post(d, true)
	s.setOutcomes(d.batch, &second, outcomes)
	switch outcomes[0].Verdict {
	case sink.Delivered:
		s.learnArrays(d.batch.Origin)
	case sink.Retry, sink.Postponed:
	default:
		outcomes[0] = refusal
	}
	return second.retryAfter
}

func (s *Sink) wantsArrays(origin string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.readsArrays[origin]
}

func (s *Sink) learnArrays(origin string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readsArrays == nil || len(s.readsArrays) > s.Config.MaxOrigins {
		s.readsArrays = map[string]bool{}
	}
	s.readsArrays[origin] = true
}

func (s *Sink) setOutcomes(b *sink.Batch, resp *response, outcomes []sink.Outcome) {
	bulk := s.Config.Format == "bulk"
	switch {
	case resp.postponed:
		sink.Fill(outcomes, sink.Postponed, nil)
	case !resp.passed():
		ofIndex := bulk && b.Stored && resp.status == http.StatusBadRequest && isIndexError(errorOf(resp.body))
		sink.Fill(outcomes, s.verdict(resp.status, b.Stored, ofIndex), resp.cause())
	case bulk && !bulkTookAll(resp.body):
		s.setBulkOutcomes(b, resp, outcomes)
	default:
		sink.Fill(outcomes, sink.Delivered, nil)
	}
}

// verdict returns what a status other than 2xx means, or 0 for no response.
// The config's lists decide first. ofSink says that the body blames the sink's state.
func (s *Sink) verdict(code int, stored, ofSink bool) sink.Verdict {
	retryOn, stated := s.Config.RetryOn, s.Config.RetryOn != nil
	if !stated {
		retryOn = usualRetryOn
	}
	retried, split := slices.Contains(retryOn, code), slices.Contains(s.Config.SplitOn, code)
	switch {
	case ofSink, retried && split:
		return sink.Suspect
	case retried, code == 0:
		return sink.Retry
	case split:
		return sink.Split
	case stated, !stored && code/100 != 5:
		return sink.Refused
	case code == http.StatusBadRequest, code == http.StatusRequestEntityTooLarge, code == http.StatusUnprocessableEntity:
		return sink.Split
	}
	return sink.Suspect
}
