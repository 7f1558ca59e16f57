package upstream

import (
	"sync/atomic"
	"time"
)

const (
	// longWait is the wait for a response head from which it is remembered, for longWaitMemory.
	longWait       = time.Second
	longWaitMemory = 10 * time.Minute
)

// waits tells how long an endpoint has left commands without a response. It goes by the
// counts of attempts that the picker and the metrics keep, so only exceptions are counted here.
type waits struct {
	streaming atomic.Int64  // attempts in flight from which no response head is due
	abandoned atomic.Uint64 // attempts that ended without one, or never waited for one
	longest   atomic.Int64  // long wait that ended in a response, since the last look

	// Pool.mu guards the rest.
	responses   uint64    // as of the last look
	silentSince time.Time // attempts have waited at every look since, and none got a response
	usual       time.Duration
	usualAt     time.Time
}

// end notes how an attempt's wait for the response head has ended.
func (w *waits) end(took time.Duration, err error) {
	if err != nil {
		w.abandoned.Add(1)
	} else if took >= longWait && int64(took) > w.longest.Load() {
		w.longest.Store(int64(took))
	}
}

// look returns how many attempts wait, and for how long at least none has had
// a response. That is as exact as looks are frequent. Pool.mu is held.
func (w *waits) look(now time.Time, inflight int64, ended uint64) (waiting int64, silence time.Duration) {
	w.noteUsual(now)
	streaming := w.streaming.Load()
	waiting = inflight - streaming
	responses := ended + uint64(streaming) - w.abandoned.Load()
	if waiting <= 0 {
		w.silentSince = time.Time{}
		return 0, 0
	}
	if responses != w.responses || w.silentSince.IsZero() {
		w.responses, w.silentSince = responses, now
	}
	return waiting, now.Sub(w.silentSince)
}

// noteUsual keeps the longest wait that ended in a response for as long as similar ones recur.
func (w *waits) noteUsual(now time.Time) {
	if now.Sub(w.usualAt) > longWaitMemory {
		w.usual = 0
	}
	if longest := time.Duration(w.longest.Swap(0)); longest > w.usual/2 {
		w.usual, w.usualAt = max(w.usual, longest), now
	}
}

// responseIsDue is false while the client uploads, and on a stream with no deadline.
func (t *Transaction) responseIsDue() bool {
	if t.Unbounded {
		return t.Timeout > 0
	}
	return t.Request.Upload == nil
}

// noteHead is for the end of an attempt's wait for the response head.
func (t *Transaction) noteHead(now time.Time, err error) {
	if t.current == nil || t.streaming {
		return
	}
	t.current.waits.end(now.Sub(t.start), err)
	if err == nil {
		t.markStreaming() // however small the body, its client may be slow to take it
	}
}

// markStreaming keeps the attempt from counting as a wait, until release.
func (t *Transaction) markStreaming() {
	t.streaming = true
	t.current.waits.streaming.Add(1)
}
