package balance

import (
	"math"
	"sync/atomic"
	"time"
)

const fullScore = 1000

// classic is what P2CClassic keeps of an endpoint, in whole nanoseconds and
// points: the truncation is part of the rule.
type classic struct {
	lag    atomic.Int64
	lost   atomic.Int64 // fullScore less the success score, so that zero is a new endpoint
	last   atomic.Int64
	picked atomic.Int64
}

func (c *classic) success() int64 { return fullScore - c.lost.Load() }

func (c *classic) record(start, now int64, ok bool, decay time.Duration) {
	w := math.Exp(-float64(max(now-c.last.Swap(now), 0)) / float64(decay))
	lag := c.lag.Load()
	if lag == 0 {
		w = 0
	}
	var score int64
	if ok {
		score = fullScore
	}
	c.lag.Store(blend(lag, max(now-start, 0), w))
	c.lost.Store(fullScore - blend(c.success(), score, w))
}

// blend converts each product so that no compiler fuses it with the sum, which
// would round differently.
func blend(old, sample int64, w float64) int64 {
	return int64(float64(float64(old)*w) + float64(float64(sample)*(1-w)))
}

func classicLoad(l *Load) int64 {
	return int64(math.Sqrt(float64(l.classic.lag.Load()+1))) * (l.inflight.Load() + 1)
}

func (p *Picker) pickClassic(now int64, skip func(int) bool) int {
	a, b := p.classicPair()
	a, b = firstFrom(p.in, a, skip), firstFrom(p.in, b, skip)
	if a == b {
		return a
	}
	if classicLoad(p.members[a].Load) > classicLoad(p.members[b].Load) {
		a, b = b, a
	}
	if now-p.members[b].Load.classic.picked.Load() > int64(p.opts.ForcePick) {
		return b
	}
	return a
}

// classicPair returns two positions in p.in. The last pair drawn stands,
// healthy or not.
func (p *Picker) classicPair() (a, b int) {
	n := len(p.in)
	if n <= 2 {
		return 0, n - 1
	}
	healthy := func(at int) bool {
		return p.members[p.in[at]].Load.classic.success() > int64(p.opts.HealthyAbove)
	}
	for range p.opts.Draws {
		a, b = p.opts.Rand(n), p.opts.Rand(n-1)
		if b >= a {
			b++
		}
		if healthy(a) && healthy(b) {
			break
		}
	}
	return a, b
}
