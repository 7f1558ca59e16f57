package h2

import "time"

const (
	// leastResets is how many streams may be reset in a row, by the client or
	// through its fault. Each completed request earns one back.
	leastResets = 1000
	// rapidReset is the age from which a client cancels a stream for free. When an
	// endpoint hangs, all calls time out, and max_streams bounds how fast.
	rapidReset = 100 * time.Millisecond
	// leastOverhead is how many frames that carry no request may come in a row: PING,
	// SETTINGS, PRIORITY, GOAWAY, empty DATA, short CONTINUATION and unknown ones.
	leastOverhead = 1000
	// earnedByFrame is the overhead that a request, or a DATA frame that gw sends, earns
	// back. gRPC pings after DATA, and browsers change priorities.
	earnedByFrame = 4
	// refillEvery is how often time alone gives one back, of both.
	refillEvery = 10 * time.Millisecond
)

var (
	errResetFlood = &Violation{Code: CodeCalm, What: "too many resets, or streams that gw had to reset"}
	// ErrOverheadFlood ends a connection whose peer sends mostly frames that do no work.
	ErrOverheadFlood = &Violation{Code: CodeCalm, What: "too many frames that carry no request"}
	errUnreadFlood   = &Violation{Code: CodeCalm, What: "frames faster than it reads the replies"}
)

// SpendReset counts a request that was refused for its head as one that had to be reset.
func (c *Conn) SpendReset() { c.resets.left -= 2 } // its end earns one

// Resets holds an HTTP/3 connection to the same limit on resets.
type Resets struct{ allowance }

// NewResets returns what a new connection may spend.
func NewResets(maxStreams int, now time.Time) Resets {
	return Resets{newAllowance(max(leastResets, 2*maxStreams), now)}
}

// Complete counts a request that had its response.
func (r *Resets) Complete() { r.earn(1) }

// Reset counts a stream that was reset at that age, and reports whether the connection must end.
func (r *Resets) Reset(age time.Duration, now time.Time) (flood bool) {
	if age < rapidReset {
		r.spend()
	}
	return r.overdrawn(now)
}

// allowance is a token bucket. It looks at the time only when it has run out.
type allowance struct {
	left, most int
	refilled   time.Time
}

func newAllowance(most int, now time.Time) allowance {
	return allowance{left: most, most: most, refilled: now}
}

func (a *allowance) spend()     { a.left-- }
func (a *allowance) earn(n int) { a.left = min(a.left+n, a.most) }

func (a *allowance) overdrawn(now time.Time) bool {
	if a.left >= 0 {
		return false
	}
	periods := now.Sub(a.refilled) / refillEvery
	a.earn(int(periods))
	a.refilled = a.refilled.Add(periods * refillEvery)
	return a.left < 0
}

func (c *Conn) checkFloods() *Violation {
	switch {
	case c.Server && c.resets.overdrawn(c.now):
		return errResetFlood
	case c.overhead.overdrawn(c.now):
		return ErrOverheadFlood
	case c.Buffered() > c.MaxOutput:
		return errUnreadFlood
	}
	return nil
}
