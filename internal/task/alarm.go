package task

import (
	"sync"
	"sync/atomic"
	"time"
)

// epoch lets a moment fit an atomic. There, 0 stands for none.
var epoch = time.Now()

// alarm is a task's one timer. A limit that moves later leaves the timer alone,
// which fires early and is set again, so a busy task seldom touches it.
type alarm struct {
	wakeAt, abortAt, armedAt atomic.Int64

	mu    sync.Mutex
	timer *time.Timer
}

// WakeAt wakes the task at a time, in place of the one before. Zero is never.
func (t *Task) WakeAt(at time.Time) {
	if at.IsZero() {
		t.wakeAt.Store(0)
		return
	}
	since := at.Sub(epoch)
	t.wakeAt.Store(int64(since))
	t.armBy(since)
}

func (t *Task) armedBy(at time.Duration) bool {
	armed := t.armedAt.Load()
	return armed != 0 && armed <= int64(at)
}

func (t *Task) armBy(at time.Duration) {
	if t.armedBy(at) {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.armedBy(at) {
		return
	}
	t.armedAt.Store(int64(at))
	if t.timer == nil {
		t.timer = time.AfterFunc(at-time.Since(epoch), t.onTimer)
	} else {
		t.timer.Reset(at - time.Since(epoch))
	}
}

func (t *Task) onTimer() {
	now := int64(time.Since(epoch))
	t.mu.Lock()
	t.armedAt.Store(0)
	deadline := t.abortAt.Load()
	expired := deadline != 0 && deadline <= now
	if expired {
		t.causes.Or(uint32(Deadline)) // first, since Reset takes the lock only while abortAt is set
		t.abortAt.CompareAndSwap(deadline, 0)
	}
	t.mu.Unlock()
	if expired {
		t.announceAbort()
	}
	if takeIfDue(&t.wakeAt, now) {
		t.Wake()
	}
	for _, at := range [...]int64{t.wakeAt.Load(), t.abortAt.Load()} {
		if at != 0 {
			t.armBy(time.Duration(at))
		}
	}
}

func takeIfDue(at *atomic.Int64, now int64) bool {
	moment := at.Load()
	return moment != 0 && moment <= now && at.CompareAndSwap(moment, 0)
}

// Close stops the timer of a task that will not be used again, so that the timer does not keep it in memory.
func (t *Task) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.wakeAt.Store(0)
	t.armedAt.Store(0)
	if t.timer != nil {
		t.timer.Stop()
	}
}

// Earliest returns the earlier of two times, of which zero is never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
