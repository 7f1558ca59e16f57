package balance

import "time"

// largePool is the size from which P2C samples a pool and does not search it.
const largePool = 64

// burstSpan is the time within which calls count as one burst.
const burstSpan = int64(100 * time.Millisecond)

// pickP2C draws one member by weight and lets another, drawn evenly, challenge
// it. While the winner is in doubt, it meets further challengers.
func (p *Picker) pickP2C(now int64, skip func(int) bool) int {
	n := len(p.in)
	if n == 1 {
		return firstFrom(p.in, 0, skip)
	}
	at := p.wheel.at(p.wheel.draw(p.opts.Rand))
	best := firstFrom(p.in, at, skip)
	if best < 0 {
		return -1
	}
	// In a small pool challengers are neighbours from a random place on, so none
	// comes twice. In a large one, neighbours tend to share a rack and its faults.
	offset := p.opts.Rand(n - 1)
	for met, seen := 0, 0; met < p.opts.Draws && seen < n-1; seen++ {
		if seen > 0 && n >= largePool {
			offset = p.opts.Rand(n - 1)
		}
		rival := p.in[(at+1+(offset+seen)%(n-1))%n]
		if rival == best || skip(rival) {
			continue
		}
		met++
		if p.beats(&p.members[rival], &p.members[best], now) {
			best = rival
		}
		if p.settled(&p.members[best].Load.peak, met, now) {
			break
		}
	}
	return best
}

// settled reports whether a member that has met so many challengers takes the call.
func (p *Picker) settled(k *peak, met int, now int64) bool {
	// With a tenth of a large pool slow, one pair in a hundred is slow twice,
	// which is the p99. Only a winner that nobody could clearly beat is spared a second.
	if met == 1 && len(p.in) >= largePool && !alike(k.average.Load(), 0) {
		return false
	}
	extra, _ := k.extraLatency(now, p.opts.FailurePenalty)
	return extra == 0
}

// beats reports whether challenger b should take the call that a was drawn
// for. The cost of each is its latency times its calls in flight, this one
// included, over its weight.
func (p *Picker) beats(b, a *Member, now int64) bool {
	latencyA, latencyB := p.latencies(&a.Load.peak, &b.Load.peak, now)
	callsA, callsB := float64(a.Load.inflight.Load()+1), float64(b.Load.inflight.Load()+1)

	extraA, failingA := a.Load.peak.extraLatency(now, p.opts.FailurePenalty)
	extraB, failingB := b.Load.peak.extraLatency(now, p.opts.FailurePenalty)
	switch { // an endpoint that is only cold is the better bet than one that failed
	case failingA && !failingB:
		extraB = 0
	case failingB && !failingA:
		extraA = 0
	case extraA != 0 && p.asGoodABet(&a.Load.peak, &b.Load.peak, now):
		extraA = 0
	case extraB != 0 && p.asGoodABet(&b.Load.peak, &a.Load.peak, now):
		extraB = 0
	}
	if extraA != extraB { // no weight makes up for doubt
		return float64(latencyB+extraB)*callsB < float64(latencyA+extraA)*callsA
	}

	costB := float64(latencyB) * callsB * float64(a.Weight)
	if latencyA <= latencyB {
		// a keeps the call unless it is the dearer even without it. Shares then
		// follow the weighted draw when few calls are in flight.
		return costB <= float64(latencyA)*(callsA-1)*float64(b.Weight)
	}
	return costB < float64(latencyA)*callsA*float64(b.Weight)
}

// asGoodABet reports whether a cold endpoint need not stand back for a proven
// one: its one response was as fast, or a burst has just begun and the other's
// proof is old. Otherwise that burst would all go to whichever was proven first.
func (p *Picker) asGoodABet(cold, other *peak, now int64) bool {
	if cold.failures.Load() != 0 || !other.proven() {
		return false
	}
	first, average := cold.spike.Load(), other.average.Load()
	if first != 0 && (first < average || alike(first, average)) {
		return true
	}
	return now-cold.trial.Load() < burstSpan && other.outdated(now, p)
}

// latencies returns the latencies by which to compare two endpoints. They are
// equal unless one is known to be clearly the slower. That one fades towards
// the other and never below it, so silence cannot make an endpoint attractive.
func (p *Picker) latencies(a, b *peak, now int64) (int64, int64) {
	ofA, ofB := a.average.Load(), b.average.Load()
	lo, hi := min(ofA, ofB), max(ofA, ofB)
	if lo == 0 || alike(lo, hi) {
		return max(hi, 1), max(hi, 1)
	}
	slower := a
	if ofB > ofA {
		slower = b
	}
	if !slower.shunned.Load() {
		slower.shunned.Store(true)
	}
	hi = slower.faded(hi, now, p)
	switch {
	case hi < lo || alike(lo, hi):
		return lo, lo
	case slower == a:
		return hi, lo
	default:
		return lo, hi
	}
}
