package pool

import (
	"slices"
	"time"

	"github.com/gw/gw/balance"
)

// Result is how a call went.
type Result uint8

// The results.
const (
	Succeeded     Result = iota
	ErrorResponse        // the endpoint responded with an error of its own, such as a 5xx
	Failed               // no response: a failed dial or a timeout
	Dropped              // the endpoint took the call and broke off, which the call itself may have caused
)

// Pick is one call to one endpoint.
type Pick[T any] struct {
	Endpoint *Endpoint[T]

	call  balance.Call
	term  uint64
	trial uint64 // its number, if the call is a trial
	state State  // the endpoint's when it was picked
}

// Pick chooses the endpoint for a call and counts the call as in flight until
// its Done. Only the hash policy reads key.
//
// avoid lists the endpoints that the call has tried. They come after every
// other that is in, a backup, pending or ejected. With all endpoints out, Pick
// still returns one, so its only errors are ErrEmpty and ErrClosed.
func (p *Pool[T]) Pick(now time.Time, key uint64, avoid ...*Endpoint[T]) (Pick[T], error) {
	v, err := p.viewAt(now)
	if err != nil {
		return Pick[T]{}, err
	}
	// A call that has failed once is not risked on a trial.
	if len(v.trials) > 0 && len(avoid) == 0 {
		if k, ok := p.pickTrial(v, now, key); ok {
			return k, nil
		}
	}
	// A failure does not rebuild the view, which costs as much as the pool is
	// large. Picks pass over those that have failed since, until few others are left.
	const passes = 8
	for range passes + 1 {
		i := v.choose(now, key, avoid)
		if i < 0 {
			break
		}
		if !v.outdated(i, now) {
			return v.start(i, now), nil
		}
	}
	return p.pickAfresh(now, key, avoid)
}

// pickAfresh is Pick from a view that no change can get ahead of.
func (p *Pool[T]) pickAfresh(now time.Time, key uint64, avoid []*Endpoint[T]) (Pick[T], error) {
	p.mu.Lock()
	defer p.unlock()
	if v := p.view.Load(); v.draining == len(v.endpoints) {
		return Pick[T]{}, ErrEmpty
	}
	p.republish(now)
	v := p.view.Load()
	return v.start(v.choose(now, key, avoid), now), nil
}

// PickOther is Pick for a call that can do without: it takes only an endpoint
// that is in and not in avoid, and reports whether there was one.
func (p *Pool[T]) PickOther(now time.Time, key uint64, avoid ...*Endpoint[T]) (Pick[T], bool) {
	v, err := p.viewAt(now)
	if err != nil {
		return Pick[T]{}, false
	}
	i := v.chooseIn(now, key, avoid)
	if i < 0 {
		return Pick[T]{}, false
	}
	return v.start(i, now), true
}

// PickEndpoint is Pick for a call that is bound to e, which may be draining. It
// reports false if e is out, removed, or a backup that is held back.
func (p *Pool[T]) PickEndpoint(now time.Time, e *Endpoint[T]) (Pick[T], bool) {
	v, err := p.viewAt(now)
	if err != nil {
		return Pick[T]{}, false
	}
	i := int(e.index.Load())
	if i >= len(v.endpoints) || v.endpoints[i] != e { // an Update is under way, or has removed it
		i = slices.Index(v.endpoints, e)
	}
	if i < 0 || !v.standings[i].bindable || v.changed(i) {
		return Pick[T]{}, false
	}
	return v.start(i, now), true
}

// Available reports whether Pick would find an endpoint that is in or is due a
// trial. Only the hash policy reads key.
func (p *Pool[T]) Available(now time.Time, key uint64) bool {
	v, err := p.viewAt(now)
	if err != nil {
		return false
	}
	if v.in > 0 {
		return true
	}
	if owner := v.picker.Owner(key); owner >= 0 && v.standings[owner].state == Ejected {
		return v.standings[owner].trialDue
	}
	return len(v.trials) > 0
}

// viewAt is current, once whatever has fallen due is applied.
func (p *Pool[T]) viewAt(now time.Time) (*view[T], error) {
	if p.view.Load().stale(now) {
		p.catchUp(now)
	}
	return p.current()
}

// outdated reports whether endpoint i was chosen for a fail count that it has left behind.
func (v *view[T]) outdated(i int, now time.Time) bool {
	if !v.opts.picksByFailCount() {
		return false
	}
	s := &v.standings[i]
	return s.state != Ejected && s.state != Down && v.endpoints[i].fails.above(s.failCount, now, v.opts)
}

// Report says how the call went, at its response head or its failure. It feeds
// the latency average, the fail count and ejection. Call it at most once.
func (k Pick[T]) Report(now time.Time, r Result) {
	k.call.Report(now, r == Succeeded)
	if e := k.Endpoint; r != Succeeded {
		e.fails.raise(now, e.pool.view.Load().opts)
	}
	k.judge(now, r)
}

// Overtaken stands in for Report when a call is given up because another was
// faster. It is no failure, but tells the picker how long the call took at least.
func (k Pick[T]) Overtaken(now time.Time) { k.call.Overtaken(now) }

// Done ends the call. Call it exactly once. Without a Report, the call counts
// neither for nor against the endpoint, and if it was a trial another is due.
func (k Pick[T]) Done() {
	k.call.Done()
	if k.trial == 0 {
		return
	}
	p, h := k.Endpoint.pool, &k.Endpoint.health
	now := p.view.Load().opts.Now()
	p.mu.Lock()
	defer p.unlock()
	if h.trial == k.trial {
		h.until = now
		p.noteChange(now)
	}
}

func (v *view[T]) start(i int, now time.Time) Pick[T] {
	e := v.endpoints[i]
	return Pick[T]{Endpoint: e, call: v.picker.Start(i, now), term: e.term.Load(), state: v.standings[i].state}
}

// pickTrial claims the one call that an endpoint gets when its ejection ends.
// Under hash, only one of the endpoint's own keys can be that call. The
// claim lapses, or a long poll or a slow upload could keep the endpoint out.
func (p *Pool[T]) pickTrial(v *view[T], now time.Time, key uint64) (Pick[T], bool) {
	i := v.picker.Owner(key)
	if i < 0 {
		next := int(v.claimed.Add(1)) - 1
		if next >= len(v.trials) {
			return Pick[T]{}, false
		}
		i = v.trials[next]
	}
	if !v.standings[i].trialDue {
		return Pick[T]{}, false
	}
	p.mu.Lock()
	defer p.unlock()
	h := &v.endpoints[i].health
	if p.view.Load() != v || h.state != Ejected || now.Before(h.until) {
		return Pick[T]{}, false
	}
	k := v.start(i, now)
	h.trial++
	k.trial, h.until = h.trial, now.Add(v.opts.MaxEjectTime)
	p.noteChange(now)
	return k, true
}

// choose returns the best endpoint, which is in avoid only if it must be.
func (v *view[T]) choose(now time.Time, key uint64, avoid []*Endpoint[T]) int {
	if i := v.chooseUntried(now, key, avoid); i >= 0 {
		return i
	}
	return v.chooseUntried(now, key, nil)
}

// chooseUntried returns the best endpoint that is not in avoid, or -1.
func (v *view[T]) chooseUntried(now time.Time, key uint64, avoid []*Endpoint[T]) int {
	if i := v.chooseIn(now, key, avoid); i >= 0 {
		return i
	}
	tried := func(i int) bool { return slices.Contains(avoid, v.endpoints[i]) }
	if len(v.down)+v.draining == len(v.endpoints) {
		return v.leastBad(v.down, now, tried)
	}
	for _, others := range [...][]int{v.reserve, v.held, v.ejected} {
		if i := v.leastBad(others, now, tried); i >= 0 {
			return i
		}
	}
	return -1
}

// chooseIn is chooseUntried among the endpoints that are in.
func (v *view[T]) chooseIn(now time.Time, key uint64, avoid []*Endpoint[T]) int {
	skip := func(i int) bool { return slices.Contains(avoid, v.endpoints[i]) || v.changed(i) }
	i := v.picker.Pick(now, key, skip)
	if i >= 0 && v.standings[i].state == Warming && v.declines(i, now, key) {
		if other := v.picker.Pick(now, key, func(j int) bool { return j == i || skip(j) }); other >= 0 {
			return other
		}
	}
	return i
}

// declines reports whether a warming endpoint passes a call on. The part it
// keeps grows evenly from a tenth to all. Under hash the key decides, so that
// each key comes back once and stays.
func (v *view[T]) declines(i int, now time.Time, key uint64) bool {
	const steps = 1 << 10
	lot := int(key * 0x9e3779b97f4a7c15 >> 54) // Fibonacci hashing, to 10 bits
	if v.picker.Owner(key) < 0 {
		lot = v.opts.Rand(steps)
	}
	warmth := float64(now.Sub(v.standings[i].admitted)) / float64(v.opts.SlowStart)
	return float64(lot) >= steps*(0.1+0.9*warmth)
}

// leastBad returns the untried endpoint with the lowest fail count among a few
// of out, or -1. Looking at only a few keeps an outage of a large pool cheap.
func (v *view[T]) leastBad(out []int, now time.Time, tried func(int) bool) int {
	const few = 8
	if len(out) == 0 {
		return -1
	}
	best, lowest, from := -1, maxFailCount+1, v.opts.Rand(len(out))
	for at, seen := 0, 0; at < len(out) && seen < few; at++ {
		i := out[(from+at)%len(out)]
		if tried(i) {
			continue
		}
		seen++
		if count, _ := v.endpoints[i].fails.read(now, v.opts); count < lowest {
			best, lowest = i, count
		}
	}
	return best
}
