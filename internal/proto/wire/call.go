package wire

import (
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
)

// Tick is the longest that a wait for an endpoint lasts before it looks
// whether the caller is still there. Faster answers never pay for the look.
const Tick = 250 * time.Millisecond

// MaxResponseHead is the largest response head or trailer block.
const MaxResponseHead = 128 << 10

// An upload is stalled once gw has waited stallTime for fewer than stallBytes of it.
const (
	stallTime  = time.Second
	stallBytes = 1 << 10
)

// Why a call ends, other than by a fault of the connection.
var (
	ErrTimeout = errors.New("the endpoint did not answer in time")
	ErrGone    = errors.New("the caller left")
	// ErrStalled is the ErrTimeout of an endpoint that took none of a flowing upload for Silence.
	ErrStalled = fmt.Errorf("%w: it stopped reading the request body", ErrTimeout)
	// ErrUpload means that the caller's own body failed; its Upload knows why.
	ErrUpload = errors.New("the request body failed")
	// ErrBusy means that too many calls already wait for a connection.
	ErrBusy = errors.New("too many commands wait for a connection")
	// ErrShed is the ErrBusy of a call that waited, and was refused while its caller still had time.
	ErrShed = fmt.Errorf("%w: the endpoint is overloaded", ErrBusy)
	// ErrPinsBusy is the ErrBusy of a login that needs a connection of its own.
	ErrPinsBusy = fmt.Errorf("%w: logins hold half of pool_size", ErrBusy)
	// ErrNoDescriptor is the ErrBusy of a call that needs a new connection while only the reserve is free.
	ErrNoDescriptor = fmt.Errorf("%w: the gateway is short of file descriptors", ErrBusy)
	// ErrUploadStalled means that the caller's body stalled while others waited for its connection.
	ErrUploadStalled = errors.New("the request body stalled while other requests waited")
)

// Caller is whoever waits for an answer. Its methods run on the goroutine
// that makes the call.
type Caller interface {
	// Gone reports, without waiting, whether the caller has left.
	Gone() bool
	// Interim passes on a 1xx answer other than 101.
	Interim(*Response)
}

// Descriptors is asked before a call dials a connection of its own.
type Descriptors interface {
	// HasDescriptor reports whether it may. It can close an idle connection to make room.
	HasDescriptor() bool
}

// Pace tells how fast an endpoint answers.
type Pace interface {
	// Latency is the usual wait for a response head, or 0 if that is unknown. It takes no lock.
	Latency() time.Duration
}

// Call is one request on its way to an endpoint, and the answer. It is reused
// from attempt to attempt and from request to request, so that an exchange
// allocates nothing.
type Call struct {
	Request *Request
	Caller  Caller // nil when nobody can leave
	// Descriptors is nil for a call that may use the reserve.
	Descriptors Descriptors
	// Memory, unless nil, counts the buffers of a large response in budget.Requests.
	Memory *budget.Account
	// GiveUp, once closed, ends an upload that has outlasted its answer. The
	// caller's leaving must not: it may have sent everything and been told yes.
	GiveUp <-chan struct{}
	// Deadline ends the attempt's wait for the response head. Time spent
	// uploading is added to it.
	Deadline time.Time
	// Silence is the longest wait for more of the response body, and for the
	// endpoint to take more of an upload. The caller may change it once it has seen the head.
	Silence time.Duration
	// Share, for a batch of signals, is how many streams of a shared
	// connection are kept from commands for its kind.
	Share int
	// Pace is that of the attempt's endpoint, or nil.
	Pace Pace
	// Cancel is nil unless the attempt races another.
	Cancel *Cancel
	// MayPause says that the upload is a stream, which is not stalled when it is silent.
	MayPause bool

	// Response is set when an attempt succeeds.
	Response Response
	// Sent is set when the attempt may have reached the endpoint.
	Sent bool
	// BodySent is set with Response if the attempt has no more use for Request.Body.
	BodySent bool
	// Queued is how long the attempt waited in gw's own line for a connection.
	Queued time.Duration

	// mu guards the rest, which the uploading goroutine writes.
	mu        sync.Mutex
	pulled    bool
	pulling   bool
	failed    bool
	firstPull time.Time
	lastPull  time.Time
	pullBegan time.Time
	// Since the upload last came to stallBytes:
	slowBytes int
	slowWait  time.Duration
}

// Reset readies the call for a new request.
func (c *Call) Reset() {
	*c = Call{Response: Response{Fields: c.Response.Fields[:0]}}
}

// Pull is Request.Upload.Next with the clock stopped. Its errors are io.EOF
// and ErrUpload. A transport reads an upload in no other way.
func (c *Call) Pull() ([]byte, error) {
	c.mu.Lock()
	c.pullBegan = time.Now()
	if !c.pulled {
		c.pulled, c.firstPull = true, c.pullBegan
	}
	c.pulling = true
	c.mu.Unlock()

	p, err := c.Request.Upload.Next()

	c.mu.Lock()
	defer c.mu.Unlock()
	c.pulling, c.lastPull = false, time.Now()
	c.slowBytes += len(p)
	c.slowWait += c.lastPull.Sub(c.pullBegan)
	if c.slowBytes >= stallBytes {
		c.slowBytes, c.slowWait = 0, 0
	}
	if err != nil && !errors.Is(err, io.EOF) {
		c.failed = true
		return nil, ErrUpload
	}
	return p, err
}

// Repeatable reports whether the whole body is still there to send again.
func (c *Call) Repeatable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !c.pulled
}

// UploadTime is how long the body has been flowing.
func (c *Call) UploadTime(now time.Time) time.Duration {
	if c.Request.Upload == nil {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pulling {
		return now.Sub(c.firstPull)
	}
	return c.lastPull.Sub(c.firstPull)
}

// UploadStalled reports whether the call waits for a caller that sends next to nothing.
func (c *Call) UploadStalled(now time.Time) bool {
	if c.Request.Upload == nil || c.MayPause {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pulling && c.slowWait+now.Sub(c.pullBegan) >= stallTime
}

// Wake returns when a wait for the response head should next call CheckHead.
func (c *Call) Wake(now time.Time) time.Time {
	return now.Add(min(Tick, c.Deadline.Sub(now)+c.UploadTime(now)))
}

// CheckHead returns why the wait for the response head must end, or nil.
func (c *Call) CheckHead(now time.Time) error {
	if err := c.checkCaller(); err != nil {
		return err
	}
	if now.Sub(c.Deadline) >= c.UploadTime(now) {
		return ErrTimeout
	}
	return nil
}

// CheckBody returns why a wait for more of the response body, begun at since,
// must end, or nil. A flowing upload counts as no silence. Call it every Tick.
func (c *Call) CheckBody(now, since time.Time) error {
	if err := c.checkCaller(); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(since) >= c.Silence && now.Sub(c.lastPull) >= c.Silence {
		return ErrTimeout
	}
	return nil
}

func (c *Call) checkCaller() error {
	c.mu.Lock()
	failed := c.failed
	c.mu.Unlock()
	switch {
	case failed:
		return ErrUpload
	case c.Cancel.Fired(), c.Caller != nil && c.Caller.Gone():
		return ErrGone
	}
	return nil
}
