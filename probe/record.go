package probe

import (
	"sync"
	"sync/atomic"
	"time"
)

// Health is how well something is. A greater value is worse, so the health of
// a whole is the max of its parts.
type Health uint8

// The levels of health.
const (
	Up       Health = iota // no recent failure
	Degraded               // failed recently, and still worth using
	Down                   // has done nothing but fail for a while
)

// String returns UP, DEGRADED or DOWN.
func (h Health) String() string {
	switch h {
	case Up:
		return "UP"
	case Degraded:
		return "DEGRADED"
	}
	return "DOWN"
}

// Thresholds say how a [Record] is read.
type Thresholds struct {
	// DownAfter is how long failures go on, with no success, before the health
	// is Down. Zero means at the first failure.
	DownAfter time.Duration
	// Window is how long a failure is held against its source. The default is 1m.
	Window time.Duration
}

// Record remembers the results of calls or checks. The zero value is Up and
// ready. It is safe for concurrent use, and must not be copied.
type Record struct {
	failing atomic.Bool // no success since the last failure

	mu    sync.Mutex // guards the rest
	first time.Time  // failure since the last success
	last  time.Time
	cause error
}

// Succeed records a success. It takes no lock and allocates nothing, so it
// may be called for every request.
func (r *Record) Succeed() {
	if r.failing.Load() {
		r.failing.Store(false)
	}
}

// Failing reports whether the last result was a failure. It takes no lock.
func (r *Record) Failing() bool { return r.failing.Load() }

// Fail records a failure at now.
func (r *Record) Fail(now time.Time, cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.failing.Swap(true) {
		r.first = now
	}
	if now.After(r.last) {
		r.last = now
	}
	r.cause = cause
}

// LastFailure returns the time of the latest failure, or zero.
func (r *Record) LastFailure() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}

// Health returns the health at now and, unless it is Up, the last failure's
// cause.
//
// Only failures that span DownAfter make it Down, and only for Window after
// the last: silence is no evidence. Otherwise something that gets no calls
// because it is Down would stay so for ever.
func (r *Record) Health(now time.Time, t Thresholds) (Health, error) {
	if t.Window <= 0 {
		t.Window = time.Minute
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.last.IsZero() || now.Sub(r.last) >= t.Window:
		return Up, nil
	case r.failing.Load() && r.last.Sub(r.first) >= t.DownAfter:
		return Down, r.cause
	}
	return Degraded, r.cause
}
