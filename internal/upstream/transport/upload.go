package transport

import (
	"errors"
	"io"
	"sync"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

const (
	// An upload has stalled once it is stalledAfter behind a pace of leastPace bytes a second.
	stalledAfter, leastPace = time.Second, 1 << 10
	// maxKept is how much of an upload is copied so that it can go again after a
	// refusal. An endpoint that ignores a stream grants it no window, so this
	// needs to cover only its first window and one piece more.
	maxKept = streamWindow
)

// bodyWriter is an exchange as its upload sees it. A write ends with wire.ErrStalled
// once the endpoint has taken nothing for silence.
type bodyWriter interface {
	writeBody(t *task.Task, p []byte, silence time.Duration) error
	endBody(t *task.Task, trailers wire.Fields, silence time.Duration) error
}

// upload sends a request's body on a goroutine of its own, since the response may
// come early or flow at the same time.
type upload struct {
	task task.Task
	run  func() // send, bound once so that starting it allocates nothing

	mu sync.Mutex // guards what the goroutine writes
	uploadState
}

type uploadState struct {
	request *wire.Request
	writer  bodyWriter
	silence time.Duration
	started bool // and not joined

	// kept is all that was pulled, while keeps is set. The goroutine owns them while it runs.
	kept  *buffer.Buffer
	keeps bool

	ended               bool
	err                 error
	waiter              *task.Task // for the end
	firstPull, lastPull time.Time
	lag                 budget.Lag
}

func (u *upload) reset() {
	if u != nil && u.request != nil {
		u.kept.Release()
		u.uploadState = uploadState{}
	}
}

// startUpload has the body written to w. With keep, its start can be sent again.
func (c *Call) startUpload(w bodyWriter, keep bool) {
	if c.upload == nil {
		c.upload = new(upload)
		c.upload.run = c.upload.send
	}
	u := c.upload
	u.keeps = keep && c.canRepeat()
	u.request, u.writer, u.silence, u.started = c.Request, w, c.Silence, true
	u.ended, u.err, u.waiter = false, nil, c.Task
	u.task.Reset()
	go u.run()
}

func (u *upload) send() {
	err := u.copyBody()
	u.mu.Lock()
	defer u.mu.Unlock()
	u.ended, u.err = true, err
	u.waiter.Wake()
}

func (u *upload) copyBody() error {
	req, t := u.request, &u.task
	if req.Upload == nil {
		return u.writer.writeBody(t, req.Body, u.silence)
	}
	var total int64
	for p, err := u.kept.Bytes(), error(nil); ; p, err = u.pull() {
		total += int64(len(p))
		last := errors.Is(err, io.EOF)
		switch {
		case errors.Is(err, task.Cancelled):
			return err
		case err != nil && !last, req.Length != wire.Unknown && (total > req.Length || last && total < req.Length):
			return wire.ErrUpload
		case last:
			return u.writer.endBody(t, req.Upload.Trailers(), u.silence)
		case len(p) > 0:
			if err := u.writer.writeBody(t, p, u.silence); err != nil {
				return err
			}
		}
	}
}

// pull is Request.Upload.Next with the call's clock stopped.
func (u *upload) pull() ([]byte, error) {
	now := time.Now()
	u.mu.Lock()
	u.firstPull = task.Earliest(u.firstPull, now)
	u.lag.Begin(now)
	u.mu.Unlock()

	p, err := u.request.Upload.Next(&u.task)
	u.keeps = u.keeps && len(u.kept.Bytes())+len(p) <= maxKept
	if !u.keeps {
		u.kept.Release()
		u.kept = nil
	} else if len(p) > 0 {
		u.kept = u.kept.Append(p)
	}

	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastPull = time.Now()
	u.lag.End(u.lastPull, len(p), leastPace)
	return p, err
}

// failure returns what ends the whole call. A write that failed does not: the endpoint may have responded first.
func (u *upload) failure() error {
	u.mu.Lock()
	defer u.mu.Unlock()
	if errors.Is(u.err, wire.ErrUpload) || errors.Is(u.err, wire.ErrStalled) {
		return u.err
	}
	return nil
}

func (u *upload) stalled(now time.Time) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.lag.At(now) >= stalledAfter
}

// movedAt returns when the upload last moved, or since if that is later.
func (u *upload) movedAt(since time.Time) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lastPull.After(since) {
		return u.lastPull
	}
	return since
}

// uploading reports whether an upload still uses the request.
func (c *Call) uploading() bool {
	u := c.upload
	if u == nil || !u.started {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return !u.ended
}

// joinUpload waits for the end of an upload, if there is one, and reports whether all was sent.
//
// With finish, it may go on though the response is whole, since an endpoint may acknowledge
// first and read afterwards. A client that leaves does not end that: it may have sent
// everything and been told yes. Without, it is cut (RFC 9112, section 9.5).
func (c *Call) joinUpload(finish bool) (whole bool) {
	u := c.upload
	if u == nil || !u.started {
		return true
	}
	u.mu.Lock()
	u.waiter = c.Task
	u.mu.Unlock()
	for c.uploading() {
		if !finish || c.Task.AbortedBy(task.Shutdown|task.Cancelled) != nil {
			u.task.Abort(task.Cancelled)
		}
		c.Task.Block()
	}
	u.started = false
	return u.err == nil
}

// canRepeat reports whether the whole body is in Request, or has been kept. No upload may be running.
func (c *Call) canRepeat() bool { return c.Repeatable() || c.upload.keeps }

// Repeatable reports whether nothing has been taken of an upload.
func (c *Call) Repeatable() bool {
	u := c.upload
	if u == nil {
		return true
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.firstPull.IsZero()
}

// UploadTime is how long the body has been flowing.
func (c *Call) UploadTime(now time.Time) time.Duration {
	u := c.upload
	if u == nil || u.request == nil {
		return 0
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.lag.Waiting() {
		return now.Sub(u.firstPull)
	}
	return u.lastPull.Sub(u.firstPull)
}
