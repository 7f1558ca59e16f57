package httpsink

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream"
	"github.com/gw/gw/internal/upstream/retry"
)

const (
	// A response that is not wanted whole is still read, so that its connection
	// can be used again, but only so much of it and for so long.
	maxSkipped      = 256 << 10
	responseSilence = time.Second
	// maxRetryAfter keeps one wrong header from stopping a route for days.
	maxRetryAfter = time.Hour
	maxRedirects  = 5
)

// delivery is one attempt for a batch.
type delivery struct {
	transaction upstream.Transaction
	request     wire.Request
	task        task.Task
	batch       *sink.Batch
	key         [32]byte // Idempotency-Key
	// bodyLimit is the most of a response's body that is wanted. With wholeBody,
	// a 2xx whose body is cut counts as no response.
	bodyLimit int
	wholeBody bool
	scratch   []byte // for that body
}

var deliveries = sync.Pool{New: func() any { return new(delivery) }}

func (d *delivery) release() {
	d.batch, d.request.Body = nil, nil
	d.task.Reset()
	if cap(d.scratch) > maxSkipped {
		d.scratch = nil
	}
	deliveries.Put(d)
}

var (
	methodPost     = []byte(http.MethodPost)
	jsonType       = wire.NewField("Content-Type", "application/json")
	ndjsonType     = wire.NewField("Content-Type", "application/x-ndjson")
	gzipCoding     = wire.NewField("Content-Encoding", "gzip")
	idempotencyKey = wire.NewField("Idempotency-Key", "")
)

// post makes one request, and follows its redirects. The body lives only that
// long, so that a batch in backoff takes no more memory than its signals.
func (s *Sink) post(d *delivery, asArray bool) response {
	b := d.batch
	body, buf := encode(s.Config, b.Signals, s.Framing(), asArray)
	defer putBody(buf)
	d.bodyLimit, d.wholeBody = maxCauseText, s.Config.Format == "bulk"
	if d.wholeBody {
		d.bodyLimit = bulkResponseLimit(b.Signals)
	}
	d.request = wire.Request{
		Method: methodPost, Target: s.Path, Host: s.Host, Fields: s.appendFields(d.request.Fields[:0], d),
		Length: int64(len(body)), Body: body,
	}
	began := time.Now()
	s.resetTransaction(d, began)
	if b.Origin != "" || s.Pool.Size() == 0 { // an empty pool may be about to fill
		return s.exchange(d, s.Pool.Send(&d.transaction, b.Origin, began))
	}
	failed := s.avoided(b)
	if wait := s.Endpoints.begin(s, &d.transaction, b.Lane, failed, began); wait > 0 {
		return response{postponed: true, retryAfter: wait}
	}
	chosen := d.transaction.Endpoint
	resp := s.exchange(d, s.Pool.SendChosen(&d.transaction, began))
	s.Endpoints.end(chosen, b.Lane, failed, &resp, began)
	resp.retryAfter = 0 // it holds back the endpoint, not the batch
	return resp
}

// avoided returns the endpoint at which a batch has just failed, if it should try
// another. Keys do so only now and then, to see whether a suspect's fault is that one's.
func (s *Sink) avoided(b *sink.Batch) string {
	if b.Failure == nil {
		return ""
	}
	if b.Lane > 0 && (b.Failures%keyAttempts != keyAttempts-1 || s.verdict(b.Failure.Code, b.Stored, false) != sink.Suspect) {
		return ""
	}
	return b.Failure.Endpoint
}

func (s *Sink) appendFields(dst wire.Fields, d *delivery) wire.Fields {
	dst = append(dst, s.Fields...)
	switch {
	case dst.Has(wire.ContentType):
	case s.Config.Format == "bulk", s.Config.Format == "ndjson":
		dst = append(dst, ndjsonType)
	default:
		dst = append(dst, jsonType)
	}
	if s.Config.Gzip {
		dst = append(dst, gzipCoding)
	}
	if _, stated := s.Fields.Named(idempotencyKey.Name); !stated {
		d.key = sink.BatchID(d.batch.Signals)
		dst = append(dst, idempotencyKey.With(d.key[:]))
	}
	return dst
}

func (s *Sink) resetTransaction(d *delivery, now time.Time) {
	transaction := &d.transaction
	transaction.Reset()
	transaction.Request, transaction.Task = &d.request, &d.task
	transaction.Deadline, transaction.Share = d.batch.Deadline, s.Config.Concurrency
	transaction.Key = rand.Uint64() // a batch has no one client; a fixed key would send all to one endpoint
	transaction.Silence = d.batch.Deadline.Sub(now)
}

// exchange goes on from a request that ended with err, through any redirects.
func (s *Sink) exchange(d *delivery, err error) response {
	for hops := 0; err == nil; hops++ {
		target := redirectTarget(&d.request, &d.transaction.Response)
		resp := d.readResponse()
		if target == nil || hops == maxRedirects {
			return resp
		}
		now := time.Now()
		d.request.Target = target
		s.resetTransaction(d, now)
		switch {
		case d.batch.Origin != "":
			err = s.Pool.Send(&d.transaction, d.batch.Origin, now)
		case s.Pool.ChooseMember(&d.transaction, resp.endpoint):
			err = s.Pool.SendChosen(&d.transaction, now)
		default:
			err = errors.New("the endpoint left the pool after its redirect")
		}
	}
	return response{err: err, endpoint: d.transaction.Endpoint}
}

// redirectTarget returns where on the same endpoint a response sends the batch,
// or nil. Only 307 and 308 keep the method and body (RFC 9110, section 15.4).
func redirectTarget(req *wire.Request, resp *wire.Response) []byte {
	if resp.Status != http.StatusTemporaryRedirect && resp.Status != http.StatusPermanentRedirect {
		return nil
	}
	base, err := url.ParseRequestURI(string(req.Target))
	if err != nil {
		return nil
	}
	location, _ := resp.Fields.Named([]byte("Location"))
	to, err := base.Parse(string(location))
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

// readResponse ends the transaction.
func (d *delivery) readResponse() response {
	transaction, b := &d.transaction, d.batch
	defer transaction.Finish(false)
	resp := response{status: transaction.Response.Status, endpoint: transaction.Endpoint}
	passed := resp.passed()
	if value, ok := transaction.Response.Fields.Get(wire.RetryAfter); ok && !passed {
		resp.retryAfter = min(retry.ParseAfter(string(value), transaction.Answered), maxRetryAfter)
	}
	whole := passed && d.wholeBody
	until, most := transaction.Answered.Add(responseSilence), maxSkipped
	if whole {
		until, most = b.Deadline, d.bodyLimit
	}
	transaction.Silence = max(until.Sub(transaction.Answered), responseSilence)

	var err error
	d.scratch = d.scratch[:0]
	for body, read := transaction.Response.Body, 0; err == nil && read <= most && (body.Ready() || time.Now().Before(until)); {
		var p []byte
		p, err = body.Next()
		read += len(p)
		d.scratch = append(d.scratch, p[:min(len(p), d.bodyLimit-len(d.scratch))]...)
	}
	if whole && !errors.Is(err, io.EOF) {
		return response{endpoint: resp.endpoint, err: fmt.Errorf("the response %d was cut, late or too large", resp.status)}
	}
	resp.body = d.scratch
	return resp
}
