package upstream

import (
	"errors"
	"net/http"
	"syscall"
	"time"

	"github.com/gw/gw/internal/proto/grpc"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport"
	"github.com/gw/gw/pool"
)

var errBodyBroke = errors.New("the response body was cut or stalled")

// Tracer makes a span for each attempt. A hedge calls it from another goroutine.
type Tracer interface {
	// Attempt may replace the request's Fields. end is called when the response head has come, or none will.
	Attempt(req *wire.Request, endpoint string, earlier int) (end func(status int, err error))
}

// Transaction is one command or batch on its way through a pool. It is reused, so
// that a transaction allocates nothing.
type Transaction struct {
	transport.Call
	transactionState

	hedge *hedge // made when first needed
	tried []*pool.Endpoint[*endpoint]
}

// transactionState is the part of a Transaction that Reset clears.
type transactionState struct {
	// Key is what balance: hash goes by.
	Key uint64
	// Bound is the client's affinity cookie, which may be a Binding.
	Bound []byte
	// Timeout, above 0, shortens transport.call.
	Timeout time.Duration
	// Unbounded is for a stream, whose head may come at any time: Silence and
	// Timeout bound the wait for it, not call or attempt_timeout.
	Unbounded bool
	// Login is the one that the request carries, if any.
	Login wire.Login
	// Logins are those of the client's connection. With nil, a login's connection is used once.
	Logins *Logins
	// Tracer is nil unless the command is sampled.
	Tracer Tracer

	// Attempts counts the attempts so far.
	Attempts int
	// Endpoint is where the last one went.
	Endpoint string
	// MayHaveRun is set once any attempt was sent.
	MayHaveRun bool
	// Answered is when the response head came.
	Answered time.Time
	// GRPCStatus is the response's grpc-status, or 0. It is known after Finish.
	GRPCStatus uint8

	command command
	attemptState
	current     *endpoint            // of the attempt under way; nil for a non-member
	pick        pool.Pick[*endpoint] // zero when an origin chose the endpoint
	pinned      *transport.Pin       // of the attempt under way, if the client has logged in
	tunnel      *transport.Tunnel    // set if it only connects
	batch       bool                 // it carries signals
	defaultHost bool                 // Request.Host is the endpoint's
	faulted     bool                 // the attempt has been held against the endpoint
	streaming   bool                 // it counts in waits.streaming
	grpc        grpcBody
}

// attemptState is what the end of an attempt must know of its start.
type attemptState struct {
	via     *endpointClient
	start   time.Time
	fair    bool // its deadline gives the endpoint its time, so a timeout counts against it
	endSpan func(int, error)
}

// Reset readies the transaction for a new request.
func (t *Transaction) Reset() {
	clear(t.tried[:cap(t.tried)])
	t.Call.Reset()
	t.transactionState, t.tried = transactionState{}, t.tried[:0]
}

// Finish closes Response.Body and ends the attempt. broke says that the
// endpoint cut or stalled the body.
func (t *Transaction) Finish(broke bool) {
	t.Response.Body.Close()
	switch code := t.grpc.code; {
	case t.current == nil || t.faulted:
	case t.blames(code):
		t.failLate(code)
	case broke:
		t.failLate(errBodyBroke)
	}
	t.GRPCStatus = max(t.GRPCStatus, uint8(t.grpc.code))
	t.grpc = grpcBody{}
	t.release()
	t.clearDefaultHost()
}

// failLate records a fault that must not eject, such as one that came to light after a good head.
func (t *Transaction) failLate(cause error) {
	t.current.fail(time.Now(), cause)
	if t.pick.Endpoint != nil { // a pick can come before rebuild has set member
		t.pick.Endpoint.Fail()
	} else {
		t.current.member.Fail()
	}
}

// attempt sends the request once over l, and returns when that ended. A
// timeout counts against the endpoint only if fair says that it had its time.
// After an error nothing is left to finish.
func (t *Transaction) attempt(l *endpointClient, start time.Time, fair bool) (time.Time, error) {
	now, err := t.beginAttempt(l, start, fair)
	for transport.IsPending(err) {
		t.Task.Block()
		now, err = t.resumeAttempt()
	}
	return now, err
}

// beginAttempt is attempt that returns transport.ErrPending in place of waiting for the response.
func (t *Transaction) beginAttempt(l *endpointClient, start time.Time, fair bool) (time.Time, error) {
	t.Attempts++
	t.attemptState = attemptState{via: l, start: start, fair: fair}
	if t.current != nil && !t.responseIsDue() {
		t.current.waits.abandoned.Add(1)
		t.markStreaming()
	}
	t.Queued, t.MayPause = 0, t.Unbounded
	t.Sent, t.faulted, t.GRPCStatus = false, false, 0
	t.defaultHost = len(t.Request.Host) == 0
	if t.defaultHost {
		t.Request.Host = l.hostBytes
	}
	if t.Tracer != nil {
		t.endSpan = t.Tracer.Attempt(t.Request, t.Endpoint, t.Attempts-1)
	}
	err := t.send(l, start)
	if transport.IsPending(err) {
		return start, err
	}
	return t.endAttempt(time.Now(), err)
}

func (t *Transaction) resumeAttempt() (time.Time, error) {
	now := time.Now()
	err := t.Receive(now)
	if transport.IsPending(err) {
		return now, err
	}
	if err != nil {
		now = time.Now() // it may have been sent again meanwhile
	}
	return t.endAttempt(now, err)
}

func (t *Transaction) endAttempt(now time.Time, err error) (time.Time, error) {
	t.noteHead(now, err)
	if t.endSpan != nil {
		t.endSpan(t.Response.Status, err)
	}
	if err != nil {
		t.MayHaveRun = t.MayHaveRun || t.Sent
		t.blame(t.via.pool, t.start, now, err, t.fair)
		t.release()
		t.clearDefaultHost()
		return now, err
	}
	t.Sent, t.MayHaveRun, t.Answered = true, true, now
	t.Task.NoteResponse(now.Sub(t.start))
	t.judgeHead(now)
	if t.Response.Status == 101 {
		t.release() // a socket that idles for hours is no load
	}
	return now, nil
}

// streamIsOver reports whether a stream's client has left or run out of time.
// A gRPC server resets a call at its deadline, and is right to.
func (t *Transaction) streamIsOver() bool {
	t.Task.CheckDeadline()
	return t.Unbounded && t.Task.Aborted() != nil
}

func (t *Transaction) judgeHead(now time.Time) {
	r := &t.Response
	if t.blamesStatus(r.Status) {
		t.report(now, pool.ErrorResponse, statusError(r.Status))
		return
	}
	code, final := grpcStatus(r.Fields)
	t.GRPCStatus = uint8(code)
	if t.blames(code) {
		t.report(now, pool.ErrorResponse, code)
		return
	}
	if !final && grpc.HasContentType(r.Fields) {
		t.grpc = grpcBody{Download: r.Body}
		r.Body = &t.grpc
	}
	if others := t.UploadTime(now) + t.Queued; others != 0 { // which is not the endpoint's time
		now = now.Add(-others)
	}
	t.report(now, pool.Succeeded, nil)
}

// blamesStatus reports whether a status counts against the endpoint. Any client
// can earn a 501 or 505 with an odd request, but a batch is gw's own.
func (t *Transaction) blamesStatus(status int) bool {
	if status == http.StatusNotImplemented || status == http.StatusHTTPVersionNotSupported {
		return t.batch
	}
	return status >= 500
}

// blames reports whether a grpc-status counts against the endpoint. A deadline
// that the client chose does not.
func (t *Transaction) blames(code grpcError) bool {
	if code == grpc.DeadlineExceeded && (t.Timeout > 0 || t.Request.Fields.Has(wire.GRPCTimeout)) {
		return false
	}
	return code.endpointsFault()
}

// endpointsFault tells the endpoint's failures from the client's and gw's own.
func endpointsFault(err error) bool {
	return !clientsFault(err) && !errors.Is(err, wire.ErrBusy) && !errors.Is(err, syscall.EMFILE) && !errors.Is(err, syscall.ENFILE)
}

func clientsFault(err error) bool {
	return task.IsAbort(err) || errors.Is(err, wire.ErrUpload) || errors.Is(err, transport.ErrRequestHead) ||
		errors.Is(err, transport.ErrNTLMOverHTTP2) || errors.Is(err, transport.ErrPinEnded) || errors.Is(err, wire.ErrUploadStalled)
}

func (t *Transaction) report(now time.Time, result pool.Result, cause error) {
	if t.current == nil {
		return
	}
	// The record comes first, so that an ejection's log line finds the cause.
	t.faulted = result != pool.Succeeded
	if t.faulted {
		t.current.fail(now, cause)
	} else {
		t.current.noteResponse()
	}
	if t.pick.Endpoint != nil {
		t.pick.Report(now, result)
	} else if t.faulted {
		t.current.member.Fail()
	}
}

// usePick makes a pick the attempt's, and returns its connections.
func (t *Transaction) usePick(k pool.Pick[*endpoint]) *endpointClient {
	t.pick, t.current, t.Endpoint = k, k.Endpoint.Value(), k.Endpoint.ID()
	t.Latency = k.Endpoint
	return t.current.client.Load()
}

// useMember is usePick for an endpoint that an origin, a key or a login has chosen.
func (t *Transaction) useMember(e *endpoint) *endpointClient {
	e.direct.Add(1)
	t.current, t.Endpoint = e, e.id
	return e.client.Load()
}

// release ends the attempt's hold on its endpoint. It may be repeated.
func (t *Transaction) release() {
	if t.current == nil {
		return
	}
	t.current.attempts.Add(1)
	if t.streaming {
		t.current.waits.streaming.Add(-1)
	}
	if t.pick.Endpoint != nil {
		t.pick.Done()
	} else {
		t.current.direct.Add(-1)
	}
	t.current, t.pick, t.streaming = nil, pool.Pick[*endpoint]{}, false
}

func (t *Transaction) clearDefaultHost() {
	if t.defaultHost {
		// Nil, not empty: a caller that appends must not write into the endpoint's bytes.
		t.Request.Host, t.defaultHost = nil, false
	}
}

// sleep waits until a time, or until wake is closed, and returns the time then.
func (t *Transaction) sleep(until time.Time, wake <-chan struct{}) (time.Time, error) {
	err := t.Task.Sleep(until, wake)
	return time.Now(), err
}
