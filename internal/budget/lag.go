package budget

import "time"

// Lag is how far a client that gw waits for is behind a pace. One that is far behind has
// stalled. It cannot get ahead, so a fast start does not pay for a later trickle.
type Lag struct {
	since  time.Time // of the wait under way, or zero
	before time.Duration
}

// Begin notes that gw begins to wait.
func (l *Lag) Begin(now time.Time) { l.since = now }

// End notes that the wait has brought so many bytes. pace is in bytes a second.
func (l *Lag) End(now time.Time, moved, pace int) {
	l.before = max(l.At(now)-time.Duration(moved)*time.Second/time.Duration(pace), 0)
	l.since = time.Time{}
}

// Waiting reports whether gw waits.
func (l *Lag) Waiting() bool { return !l.since.IsZero() }

// At returns the lag, which is 0 unless gw waits.
func (l *Lag) At(now time.Time) time.Duration {
	if !l.Waiting() {
		return 0
	}
	return l.before + now.Sub(l.since)
}
