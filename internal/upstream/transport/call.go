package transport

import (
	"errors"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport/backlog"
)

// lookEvery is how often a call that waits in line, or for its upload, looks whether it must give way.
const lookEvery = 250 * time.Millisecond

// ErrPending means that the response's head has not come. The call's task is woken
// when Receive may tell more. It is never wrapped.
var ErrPending error = pending{}

type pending struct{}

func (pending) Error() string { return "the response has not come yet" }

// IsPending reports whether err is ErrPending.
func IsPending(err error) bool {
	_, ok := err.(pending) //nolint:errorlint // it is never wrapped, and this is on every request
	return ok
}

// Client is whoever waits for a call's response.
type Client interface {
	// Interim passes on a 1xx response other than 101.
	Interim(*wire.Response)
	// HasDescriptor reports whether the call may dial. It can close an idle connection to make room.
	HasDescriptor() bool
}

// Call is one request on its way to an endpoint, and the response. It is reused
// from attempt to attempt and from request to request, so that it allocates nothing.
type Call struct {
	Request *wire.Request
	// Task makes the call. An abort of it ends the call, with the cause as the error.
	Task *task.Task
	// Client is nil for a call of gw's own, which may use the reserve of descriptors.
	Client Client
	// Memory, unless nil, counts the buffers of a large response in budget.Requests.
	Memory *budget.Account
	// Deadline ends the attempt's wait for the response head. Time spent
	// uploading is added to it.
	Deadline time.Time
	// Silence is the longest wait for more of the response body, and for the
	// endpoint to take more of an upload. The caller may change it once it has seen the head.
	Silence time.Duration
	// Share, for a batch of signals, is how many streams of a shared
	// connection are kept from commands for its kind.
	Share int
	// Latency is that of the attempt's endpoint, or nil.
	Latency backlog.LatencySource
	// MayPause says that the upload is a stream, which is not stalled when it is silent.
	MayPause bool

	// Response is set when an attempt succeeds.
	Response wire.Response
	// Sent is set when the attempt may have reached the endpoint.
	Sent bool
	// BodySent is set with Response if the attempt has no more use for Request.Body.
	BodySent bool
	// Queued is how long the attempt waited in gw's own line for a connection.
	Queued time.Duration

	attempt
	upload *upload // made when first needed, as is the next
	waiter *waiter
}

// attempt is the part of a call that starts from zero with each Send.
type attempt struct {
	endpoint   *Endpoint
	exchange   exchange
	needsHTTP1 bool
	refuser    *http2Conn // refused it last
	refusals   int        // their cost, of maxRefusals
	pin        *Pin       // that its connection goes to
	alone      *Endpoint  // for a login over HTTP/2, in place of endpoint
}

// exchange is a request and its response on one connection.
type exchange interface {
	// receiveHead fills Call.Response, or returns what Call.watchHead does.
	receiveHead(now time.Time) error
	// fail ends the exchange after an error of receiveHead, sets Call.Sent, and reports whether to send again.
	fail(err error) (again bool)
}

// Reset readies the call for a new request.
func (c *Call) Reset() {
	c.upload.reset()
	*c = Call{Response: wire.Response{Fields: c.Response.Fields[:0]}, upload: c.upload, waiter: c.waiter}
}

// Receive goes on with an attempt that was pending. It waits only if it has to send again.
//
// With no error the head is in c.Response, whose Body the caller must close. After
// any other error than ErrPending nothing is left to close, and c.Sent says whether
// the endpoint may have seen the request.
func (c *Call) Receive(now time.Time) error {
	for {
		err := c.exchange.receiveHead(now)
		if err == nil || IsPending(err) {
			return err
		}
		if c.exchange.fail(err) {
			now = time.Now()
			err = c.send(now)
		}
		if err != nil {
			c.releasePin()
			return err
		}
	}
}

// Await takes the result of Send, and waits while that is ErrPending.
func (c *Call) Await(err error) error {
	for IsPending(err) {
		c.Task.Block()
		err = c.Receive(time.Now())
	}
	return err
}

func (c *Call) begin(now time.Time) error {
	if err := c.send(now); err != nil {
		c.releasePin()
		return err
	}
	return c.Receive(now)
}

// send goes once more if ALPN chooses the other HTTP version.
func (c *Call) send(now time.Time) error {
	c.Sent = false
	if err := c.Task.Aborted(); err != nil {
		return err
	}
	e := c.endpoint
	if c.alone != nil && !c.needsHTTP1 {
		e = c.alone
	}
	err := e.send(c, now)
	if err != nil && errors.Is(err, errSwitched) {
		c.needsHTTP1 = c.needsHTTP1 || c.alone != nil
		err = c.endpoint.send(c, time.Now())
	}
	return err
}

// deadline is Deadline, moved by the time of the upload.
func (c *Call) deadline(now time.Time) time.Time { return c.Deadline.Add(c.UploadTime(now)) }

// watchHead returns why the wait for the response head must end. Otherwise it sets
// the task's alarm, and returns ErrPending.
func (c *Call) watchHead(now time.Time) error {
	if err := c.Task.Aborted(); err != nil {
		return err
	}
	until := c.deadline(now)
	if u := c.upload; u != nil && u.started {
		if err := u.failure(); err != nil {
			return err
		}
		if !c.MayPause && u.stalled(now) && c.endpoint.endsStalledUpload(now) {
			return wire.ErrUploadStalled
		}
		until = task.Earliest(until, now.Add(lookEvery))
	}
	if !now.Before(until) {
		return wire.ErrTimeout
	}
	c.Task.WakeAt(until)
	return ErrPending
}

// watchBody returns until when a wait for more of the response body, begun at
// since, may last, or why it must end. A flowing upload counts as no silence.
func (c *Call) watchBody(since, now time.Time) (until time.Time, err error) {
	if u := c.upload; u != nil && u.started {
		if err := u.failure(); errors.Is(err, wire.ErrUpload) {
			return until, err
		}
		since = u.movedAt(since)
	}
	until = since.Add(c.Silence)
	if !now.Before(until) {
		return until, wire.ErrTimeout
	}
	return until, c.Task.Aborted()
}
