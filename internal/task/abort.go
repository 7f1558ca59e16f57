package task

import (
	"errors"
	"sync/atomic"
	"time"
)

// Cause is why a task must stop waiting. Several are joined by |.
type Cause uint32

// The causes. Of several, the first in this list is the one that is reported.
const (
	Revoked    Cause = 1 << iota // by a reload
	Deadline                     // of AbortAt
	Drain                        // its listener is closing, and it can end cleanly
	ClientLeft                   // or reset its stream
	Shutdown                     // the time of a drain is up
	Overtaken                    // by another attempt of the same request
	Cancelled                    // by the task that it works for
)

func (c Cause) Error() string {
	switch c {
	case Revoked:
		return "a reload revoked the client's access"
	case Deadline:
		return "the client's deadline passed"
	case Drain, Shutdown:
		return "the gateway is shutting down"
	case ClientLeft:
		return "the client left"
	case Overtaken:
		return "another attempt was faster"
	}
	return "the attempt was cancelled"
}

// IsAbort reports whether err is a Cause.
func IsAbort(err error) bool {
	_, ok := errors.AsType[Cause](err)
	return ok
}

type abort struct {
	causes, ignored atomic.Uint32
	done            chan struct{} // guarded by alarm.mu; nil until someone asks
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Abort ends the task's present and future waits. What needs no wait still succeeds.
func (t *Task) Abort(why Cause) {
	t.causes.Or(uint32(why))
	t.announceAbort()
}

func (t *Task) announceAbort() {
	t.mu.Lock()
	if t.done != nil && t.Aborted() != nil {
		close(t.done)
		t.done = nil
	}
	t.mu.Unlock()
	t.Wake()
}

// Aborted returns the Cause, or nil.
func (t *Task) Aborted() error { return t.AbortedBy(^Cause(t.ignored.Load())) }

// AbortedBy returns the Cause if it is one of these, even one that is ignored, or else nil.
func (t *Task) AbortedBy(these Cause) error {
	found := Cause(t.causes.Load()) & these
	if found == 0 {
		return nil
	}
	return found & -found
}

// Ignore has the task go on in spite of these causes, in place of those that it ignored before.
func (t *Task) Ignore(these Cause) { t.ignored.Store(uint32(these)) }

// Withdraw takes causes back.
func (t *Task) Withdraw(these Cause) { t.causes.And(^uint32(these)) }

// AbortAt aborts the task with Deadline at a time. Any goroutine may call it.
func (t *Task) AbortAt(at time.Time) {
	t.abortAt.Store(int64(at.Sub(epoch)))
	t.armBy(at.Sub(epoch))
}

// CheckDeadline aborts the task now if the time of AbortAt has come, for a decision that cannot wait for the timer.
func (t *Task) CheckDeadline() {
	if at := t.abortAt.Load(); at != 0 && at <= int64(time.Since(epoch)) {
		t.Abort(Deadline)
	}
}

// Reset readies the task for its next request.
func (t *Task) Reset() {
	if t.abortAt.Load() != 0 {
		t.mu.Lock() // so that the timer cannot abort the next request for this one
		t.abortAt.Store(0)
		t.mu.Unlock()
	}
	if t.causes.Load()|t.ignored.Load() != 0 {
		t.causes.Store(0)
		t.ignored.Store(0)
	}
}

// Done returns a channel that an abort closes, for a select. Leave must come before that.
func (t *Task) Done() <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Aborted() != nil {
		return closedChannel
	}
	if t.done == nil {
		t.done = make(chan struct{})
	}
	return t.done
}
