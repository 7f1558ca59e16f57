package budget

import (
	"cmp"
	"slices"
	"time"

	"github.com/gw/gw/internal/task"
)

const (
	// roomWait is how long Take waits for room.
	roomWait = time.Second
	// A client has stalled once it is stalledAfter behind a pace of leastPace bytes a second.
	stalledAfter, leastPace = 500 * time.Millisecond, 64 << 10
	// rankEvery bounds how often the clients are sorted by their lag.
	rankEvery = 50 * time.Millisecond
)

// Owner is a holder that runs on a loop.
type Owner interface {
	// Leave comes before Take waits.
	Leave()
}

// BeginWait and EndWait go around a wait for the client to send or to read. Only
// during one can an account be evicted, which wakes t. They take the budget's lock.
func (a *Account) BeginWait(t *task.Task, now time.Time) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !a.watched.Swap(true) {
		if b.watched == nil {
			b.watched = map[*Account]struct{}{}
		}
		b.watched[a] = struct{}{}
	}
	a.waiter = t
	a.lag.Begin(now)
}

// EndWait takes the bytes that the client moved, and reports whether the account was evicted.
func (a *Account) EndWait(moved int) (evicted bool) {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	a.lag.End(time.Now(), moved, leastPace)
	return a.evicted.Load()
}

func (a *Account) unwatch() {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.watched, a)
	for s := range NumShares {
		b.shares[s].leaving -= a.leaving[s]
	}
	a.leaving, a.waiter, a.lag = [NumShares]int64{}, nil, Lag{}
	a.evicted.Store(false)
	a.watched.Store(false)
}

// lagAt is 0 unless gw is waiting for the client.
func (a *Account) lagAt(now time.Time) time.Duration {
	if a.evicted.Load() {
		return 0
	}
	return a.lag.At(now)
}

// Settle waits, as Take does, until s is within its limit, and reports whether it is.
func (b *Budget) Settle(s Share) bool {
	nobody := Account{budget: b}
	return nobody.awaitRoom(s, 0)
}

// awaitRoom takes n bytes as soon as they fit.
func (a *Account) awaitRoom(s Share, n int64) bool {
	if a.owner != nil {
		a.owner.Leave()
	}
	b := a.budget
	sh := &b.shares[s]
	sh.waiting.Add(1)
	defer sh.waiting.Add(-1)
	b.mu.Lock()
	defer b.mu.Unlock()
	held := a.held[s].Load()
	if held > 0 && sh.stuck > 0 && sh.stuck+held+n > sh.max.Load() {
		return false // they would all wait for each other
	}
	sh.stuck += held
	defer func() { sh.stuck -= held }()
	tick := time.NewTicker(rankEvery)
	defer tick.Stop()
	for start := time.Now(); !a.tryTake(s, n, a.held[s].Load()); {
		now := time.Now()
		b.makeRoom(s, n, now)
		if now.Sub(start) >= roomWait {
			return false
		}
		if sh.freed == nil {
			sh.freed = make(chan struct{})
		}
		freed := sh.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-tick.C:
		}
		b.mu.Lock()
	}
	return true
}

// MakeRoom evicts stalled clients until n more bytes of s will fit, and does not wait for that.
func (b *Budget) MakeRoom(s Share, n int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.makeRoom(s, int64(n), time.Now())
}

// makeRoom evicts stalled clients until n more bytes will fit when they have gone.
func (b *Budget) makeRoom(s Share, n int64, now time.Time) {
	sh := &b.shares[s]
	holdsSome := func(a *Account) bool { return a.held[s].Load() > 0 }
	for sh.used.Load()+n-sh.leaving > sh.max.Load() && b.evictSlowest(now, holdsSome) {
		sh.evicted.Add(1)
	}
}

// EvictSlowest evicts the slowest stalled client that choose agrees to, and reports
// whether there was one. choose is called with the budget's lock held.
func (b *Budget) EvictSlowest(choose func(Owner) bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.evictSlowest(time.Now(), func(a *Account) bool { return choose(a.owner) })
}

func (b *Budget) evictSlowest(now time.Time, choose func(*Account) bool) bool {
	if now.Sub(b.rankedAt) >= rankEvery {
		b.rank(now)
	}
	for i, a := range b.stalled {
		_, watched := b.watched[a]
		if !watched || a.lagAt(now) < stalledAfter || !choose(a) {
			continue
		}
		copy(b.stalled[1:], b.stalled[:i])
		b.stalled = b.stalled[1:]
		a.evicted.Store(true)
		for s := range NumShares {
			a.leaving[s] = a.held[s].Load()
			b.shares[s].leaving += a.leaving[s]
		}
		a.waiter.Wake()
		return true
	}
	return false
}

func (b *Budget) rank(now time.Time) {
	b.stalled, b.rankedAt = nil, now
	for a := range b.watched {
		if a.lagAt(now) >= stalledAfter {
			b.stalled = append(b.stalled, a)
		}
	}
	slices.SortFunc(b.stalled, func(x, y *Account) int { return cmp.Compare(y.lagAt(now), x.lagAt(now)) })
}
