// Package probe says whether something that a program depends on is well.
// [Run] schedules a check, and a [Record] turns results, of checks or of real
// calls, into UP, DEGRADED or DOWN. What a check does is up to the caller.
package probe

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Options time the checks of [Run].
type Options struct {
	// Interval is the time from the end of one check to the start of the next,
	// give or take a tenth so that many probes drift apart. The default is 2s.
	Interval time.Duration
	// Timeout bounds one check. The default is DownAfter, and at least 1s.
	Timeout time.Duration
	// DownAfter is how long checks fail, with no success, before a result is
	// Down. Zero means at the first failure.
	DownAfter time.Duration
}

// Result is how one check ended.
type Result struct {
	// Err is nil if the check passed.
	Err error
	// Down is set once checks have failed for Options.DownAfter.
	Down bool
}

// Run calls check at once and then on an interval, and hands each result to
// report, all on the calling goroutine. The check must return when its context
// ends. Run returns when ctx ends, and does not report a check cut off by that.
func Run(ctx context.Context, opts Options, check func(context.Context) error, report func(Result)) {
	if opts.Interval <= 0 {
		opts.Interval = 2 * time.Second
	}
	if opts.Timeout <= 0 {
		opts.Timeout = max(opts.DownAfter, time.Second)
	}
	var downAt time.Time // zero while checks pass
	for ctx.Err() == nil {
		began := time.Now()
		err := checkWithin(ctx, opts.Timeout, check)
		if err != nil && ctx.Err() == nil && time.Since(began) > opts.Timeout+pausedAfter {
			err = checkWithin(ctx, opts.Timeout, check)
		}
		if ctx.Err() != nil {
			return
		}
		now := time.Now()
		if err == nil {
			downAt = time.Time{}
		} else if downAt.IsZero() {
			downAt = now.Add(opts.DownAfter)
		}
		report(Result{Err: err, Down: err != nil && !now.Before(downAt)})

		wait := opts.Interval - opts.Interval/10 + rand.N(opts.Interval/5+1)
		if now.Before(downAt) { // the deciding check comes on time, however long the interval
			wait = min(wait, downAt.Sub(now))
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
}

// pausedAfter is how far past its timeout a check must fail to be made once more:
// this process was paused, and the failure says nothing of what it checks.
const pausedAfter = 100 * time.Millisecond

func checkWithin(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := check(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no response within %v: %w", timeout, err)
	}
	return err
}
