package balance

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"
)

// A slow endpoint that proves slow again is left alone for firstRest, and then
// four times as long each time, up to longestRest.
const (
	firstRest   = int64(time.Second)
	longestRest = int64(16 * time.Second)
)

// peak is a peak-sensitive moving average of latency, with the failures that
// add to it. Times and latencies are in nanoseconds.
type peak struct {
	average atomic.Int64 // 0 until two responses, one after the other, have set it
	sampled atomic.Int64 // when average last changed

	shunned atomic.Bool  // it has been the clearly slower of two since it was last sampled
	rest    atomic.Int64 // how long after a sample the average begins to fade

	spike   atomic.Int64 // a latency far above average that awaits confirmation, or 0
	spikeAt atomic.Int64

	failures atomic.Int64 // in a row; calls that overlap count as one
	failedAt atomic.Int64
	heldTill atomic.Int64 // the last failure counts as a call that ends then

	trial atomic.Int64 // the start of the call that may prove the endpoint, or 0
}

// alike reports whether two latencies differ by no more than equal endpoints
// do from noise. Acting on less would starve whichever was last unlucky.
func alike(a, b int64) bool {
	lo, hi := min(a, b), max(a, b)
	return hi-lo <= max(lo, int64(time.Millisecond))
}

func (k *peak) latency() int64 { return cmp.Or(k.average.Load(), k.spike.Load()) }

func (k *peak) proven() bool { return k.average.Load() != 0 && k.failures.Load() == 0 }

func (k *peak) endTrial(start int64) {
	if k.trial.Load() == start {
		k.trial.CompareAndSwap(start, 0)
	}
}

// faded returns average less what has been forgotten since the last sample, so
// that a shunned endpoint is tried again. The time constant is a multiple of
// the latency, up to Decay: the less a second try can cost, the sooner it comes.
// The multiple grows with the pool, which has more to retry and misses each less.
func (k *peak) faded(average, now int64, p *Picker) int64 {
	idle := float64(max(now-k.sampled.Load()-k.rest.Load(), 0))
	return int64(float64(average) * math.Exp(-idle/p.memory(average)))
}

// memory is the time constant with which an average fades.
func (p *Picker) memory(average int64) float64 {
	multiple := max(10, float64(len(p.members))/4)
	return min(multiple*float64(average), float64(p.opts.Decay))
}

// outdated reports whether the average is too old to say more of the endpoint
// than is known of a cold one.
func (k *peak) outdated(now int64, p *Picker) bool {
	return float64(now-k.sampled.Load()) > max(p.memory(k.average.Load()), float64(burstSpan))
}

// backOff sets the rest that follows a sample. A call that the endpoint got only
// because its average had faded is a trial, and costs a client a slow response.
func (k *peak) backOff(start, sample, average int64, p *Picker) {
	rest, shunned := k.rest.Load(), k.shunned.Load()
	if rest == 0 && !shunned {
		return
	}
	switch {
	case sample < average && !alike(sample, average):
		rest = 0
	case start < k.sampled.Load(): // it ran beside the last one, and proves nothing more
		return
	case !alike(k.faded(average, start, p), average):
		rest = min(max(4*rest, firstRest), longestRest)
	case !shunned:
		rest = 0
	}
	k.rest.Store(rest)
	k.shunned.Store(false)
}

func (k *peak) succeed(start, now int64, p *Picker) {
	if k.failures.Load() != 0 && start >= k.failedAt.Load() {
		k.failures.Store(0)
	}
	k.measure(start, now, p)
}

func (k *peak) measure(start, now int64, p *Picker) {
	sample, average, spike := max(now-start, 1), k.average.Load(), k.spike.Load()
	k.backOff(start, sample, average, p)
	// One pause delays every call in flight, so only a call that began after a
	// spike can confirm it or clear it.
	decides := spike != 0 && start >= k.spikeAt.Load()
	switch {
	case average != 0 && alike(sample, average):
		average += (sample - average) / 4
	case sample < average:
		average = max(sample, (k.faded(average, now, p)+sample)/2)
	case decides:
		average = min(sample, spike)
	default:
		if spike == 0 {
			k.spikeAt.Store(now)
			k.spike.Store(sample)
		}
		return
	}
	k.sampled.Store(now)
	k.average.Store(average)
	if decides {
		k.spike.Store(0)
	}
}

// fail records a failure as a long latency. A lone one costs little, or the
// errors that every service has now and then would keep half a pool idle.
func (k *peak) fail(start, now int64, penalty time.Duration) {
	inARow := k.failures.Load()
	if inARow == 0 || start >= k.failedAt.Load() {
		inARow = min(inARow+1, 3)
		k.failedAt.Store(now)
		k.failures.Store(inARow)
	}
	hold := int64(penalty) >> (2 * (3 - inARow))
	// A failure that was slow to come, such as a timeout, is dear to repeat.
	hold = max(hold, min(now-start, int64(penalty)))
	k.heldTill.Store(max(now+hold, k.heldTill.Load()))
}

// extraLatency returns the latency to add for an endpoint that is not proven: what is
// left of its last failure, or the whole penalty while a call is finding out.
// That gives a cold or just-failed endpoint one call at a time. A call that is
// still out after ten penalties may be a long poll, and no longer holds it back.
func (k *peak) extraLatency(now int64, penalty time.Duration) (extra int64, failing bool) {
	failing = k.failures.Load() != 0
	if failing {
		extra = max(k.heldTill.Load()-now, 0)
	} else if k.average.Load() != 0 {
		return 0, false
	}
	if began := k.trial.Load(); began != 0 && (now-began)/10 < int64(penalty) {
		extra += int64(penalty)
	}
	return extra, failing && extra > 0
}
