// Package sink makes the attempts of one route's queue: it chooses the
// endpoint, posts the batch and reads the answer. What an answer means for the
// signals is for the queue.
package sink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/queue"
	"github.com/gw/gw/internal/upstream"
)

const (
	// An answer that is not wanted whole is still read, so that its connection
	// can be used again, but only so much of it and for so long.
	maxSkipped    = 256 << 10
	answerSilence = time.Second
	// maxRetryAfter keeps one wrong header from stopping a route for days.
	maxRetryAfter = time.Hour
	maxRedirects  = 5
)

// Sink is where a route's batches go under one config. It is safe for
// concurrent use, and its fields do not change once it is used.
type Sink struct {
	Pool        *upstream.Pool
	Endpoints   *Endpoints
	Path, Host  []byte
	Fields      wire.Fields // of every batch
	Concurrency int
	GiveUp      <-chan struct{} // as in wire.Call
}

// delivery is one attempt for a batch, and the wire.Caller that waits for it.
type delivery struct {
	transaction upstream.Transaction
	request     wire.Request
	batch       *queue.Batch
}

var deliveries = sync.Pool{New: func() any { return new(delivery) }}

func (d *delivery) Gone() bool             { return d.batch.Cancelled() }
func (d *delivery) Interim(*wire.Response) {}

var (
	post            = []byte(http.MethodPost)
	contentType     = wire.NewField("Content-Type", "")
	contentEncoding = wire.NewField("Content-Encoding", "")
	idempotencyKey  = wire.NewField("Idempotency-Key", "")
)

// Send makes one attempt.
func (s *Sink) Send(b *queue.Batch) queue.Answer {
	d := deliveries.Get().(*delivery)
	defer deliveries.Put(d)
	d.batch = b
	d.request = wire.Request{
		Method: post, Target: s.Path, Host: s.Host, Fields: s.appendFields(d.request.Fields[:0], b),
		Length: int64(len(b.Body)), Body: b.Body,
	}
	began := time.Now()
	s.resetTrip(d, began)
	if b.Origin != "" || s.Pool.Size() == 0 { // an empty pool may be about to fill
		return s.exchange(d, s.Pool.Send(&d.transaction, b.Origin, began))
	}
	if wait := s.Endpoints.begin(s, &d.transaction, b, began); wait > 0 {
		return queue.Answer{Postponed: true, RetryAfter: wait}
	}
	chosen := d.transaction.Endpoint
	answer := s.exchange(d, s.Pool.SendChosen(&d.transaction, began))
	s.Endpoints.end(chosen, b, answer, began)
	answer.RetryAfter = 0 // it holds back the endpoint, not the batch
	return answer
}

func (s *Sink) appendFields(dst wire.Fields, b *queue.Batch) wire.Fields {
	dst = append(dst, s.Fields...)
	if !dst.Has(wire.ContentType) {
		dst = append(dst, contentType.With(b.ContentType))
	}
	if len(b.ContentEncoding) > 0 {
		dst = append(dst, contentEncoding.With(b.ContentEncoding))
	}
	if fieldNamed(s.Fields, "idempotency-key") == nil {
		dst = append(dst, idempotencyKey.With(b.IdempotencyKey[:]))
	}
	return dst
}

func fieldNamed(fields wire.Fields, name string) []byte {
	i := slices.IndexFunc(fields, func(f wire.Field) bool { return wire.EqualFold(f.Name, name) })
	if i < 0 {
		return nil
	}
	return fields[i].Value
}

func (s *Sink) resetTrip(d *delivery, now time.Time) {
	transaction := &d.transaction
	transaction.Reset()
	transaction.Request, transaction.Caller, transaction.Deadline, transaction.Share = &d.request, d, d.batch.Deadline, s.Concurrency
	transaction.Key = rand.Uint64() // a batch has no one caller; a fixed key would send all to one endpoint
	transaction.Silence, transaction.GiveUp = d.batch.Deadline.Sub(now), s.GiveUp
}

// exchange goes on from a request that ended with err, through any redirects.
func (s *Sink) exchange(d *delivery, err error) queue.Answer {
	for hops := 0; err == nil; hops++ {
		target := redirectTarget(&d.request, &d.transaction.Response)
		answer := d.readAnswer()
		if target == nil || hops == maxRedirects {
			return answer
		}
		now := time.Now()
		d.request.Target = target
		s.resetTrip(d, now)
		switch {
		case d.batch.Origin != "":
			err = s.Pool.Send(&d.transaction, d.batch.Origin, now)
		case s.Pool.ChooseMember(&d.transaction, answer.Endpoint):
			err = s.Pool.SendChosen(&d.transaction, now)
		default:
			err = errors.New("the endpoint left the pool after its redirect")
		}
	}
	return queue.Answer{Err: err, Endpoint: d.transaction.Endpoint}
}

// redirectTarget returns where on the same endpoint an answer sends the batch,
// or nil. Only 307 and 308 keep the method and body (RFC 9110, section 15.4).
func redirectTarget(req *wire.Request, resp *wire.Response) []byte {
	if resp.Status != http.StatusTemporaryRedirect && resp.Status != http.StatusPermanentRedirect {
		return nil
	}
	base, err := url.ParseRequestURI(string(req.Target))
	if err != nil {
		return nil
	}
	to, err := base.Parse(string(fieldNamed(resp.Fields, "location")))
	if err != nil || to.Opaque != "" {
		return nil
	}
	usualPort := map[string]string{"http": ":80", "https": ":443"}[to.Scheme]
	if to.Host != "" && !strings.EqualFold(strings.TrimSuffix(to.Host, usualPort), strings.TrimSuffix(string(req.Host), usualPort)) {
		return nil
	}
	target := []byte(to.RequestURI())
	if bytes.Equal(target, req.Target) || bytes.ContainsAny(target, " \t") {
		return nil
	}
	return target
}

// readAnswer ends the transaction.
func (d *delivery) readAnswer() queue.Answer {
	transaction, b := &d.transaction, d.batch
	defer transaction.Finish(false)
	answer := queue.Answer{Status: transaction.Response.Status, Endpoint: transaction.Endpoint}
	passed := answer.Status/100 == 2
	if value, ok := transaction.Response.Fields.Get(wire.RetryAfter); ok && !passed {
		answer.RetryAfter = min(parseRetryAfter(value, transaction.Answered), maxRetryAfter)
	}
	whole := passed && b.WholeAnswer
	until, most := transaction.Answered.Add(answerSilence), maxSkipped
	if whole {
		until, most = b.Deadline, b.AnswerLimit
	}
	transaction.Silence = max(until.Sub(transaction.Answered), answerSilence)

	var err error
	b.Scratch = b.Scratch[:0]
	for body, read := transaction.Response.Body, 0; err == nil && read <= most && (body.Ready() || time.Now().Before(until)); {
		var p []byte
		p, err = body.Next()
		read += len(p)
		b.Scratch = append(b.Scratch, p[:min(len(p), b.AnswerLimit-len(b.Scratch))]...)
	}
	if whole && !errors.Is(err, io.EOF) {
		return queue.Answer{Endpoint: answer.Endpoint, Err: fmt.Errorf("the answer %d was cut, late or too large", answer.Status)}
	}
	answer.Body = b.Scratch
	return answer
}

// parseRetryAfter reads seconds or a date (RFC 9110, section 10.2.3); else 0.
func parseRetryAfter(value []byte, now time.Time) time.Duration {
	if seconds, ok := wire.ParseLength(value); ok {
		return time.Duration(min(seconds, 1<<31)) * time.Second
	}
	if date, err := http.ParseTime(string(value)); err == nil {
		return max(date.Sub(now), 0)
	}
	return 0
}
