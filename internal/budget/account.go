package budget

import (
	"sync/atomic"

	"github.com/gw/gw/internal/task"
)

// Account is what one holder, such as a request or a queue, has of a Budget. It is
// safe for concurrent use. An Account that is nil, or has no budget, has no limit.
//
// While there is room, and nobody waits for any, no method allocates or locks.
type Account struct {
	budget  *Budget
	owner   Owner
	held    [NumShares]atomic.Int64
	watched atomic.Bool // it is in budget.watched
	evicted atomic.Bool

	// Guarded by budget.mu.
	leaving [NumShares]int64 // its part of each share's leaving
	lag     Lag
	waiter  *task.Task // for the client
}

// Open ties a new or closed account to b. owner is nil for a holder with a goroutine of its own.
func (a *Account) Open(b *Budget, owner Owner) { a.budget, a.owner = b, owner }

func (a *Account) unlimited() bool { return a == nil || a.budget == nil }

// Take counts n more bytes. If they do not fit, it evicts stalled clients and waits
// for up to a second. Its only error is s.NoRoom(). The account may pass the limit
// while no other holds any of the share.
func (a *Account) Take(s Share, n int) error {
	if a.unlimited() || a.tryTake(s, int64(n), a.held[s].Load()) || a.awaitRoom(s, int64(n)) {
		return nil
	}
	a.budget.CountRefusal(s)
	return s.NoRoom()
}

// TryTake is Take that neither waits nor evicts. It passes the limit only if the
// share is empty, and never passes a Take that waits.
func (a *Account) TryTake(s Share, n int) bool {
	return a.unlimited() || a.budget.shares[s].waiting.Load() == 0 && a.tryTake(s, int64(n), 0)
}

func (a *Account) tryTake(s Share, n, own int64) bool {
	sh := &a.budget.shares[s]
	if !sh.tryAdd(n, sh.max.Load(), own) {
		return false
	}
	a.held[s].Add(n)
	return true
}

// TakeSpare is TryTake for bytes that only add speed. They leave half of the share free.
func (a *Account) TakeSpare(s Share, n int) bool {
	if a.unlimited() {
		return true
	}
	sh := &a.budget.shares[s]
	if !sh.tryAdd(int64(n), (sh.max.Load()+1)/2, -1) {
		return false
	}
	a.held[s].Add(int64(n))
	return true
}

// Overdraw counts bytes that are in memory already, and reports whether they fit.
// If they do not, the holder must take in no more before Budget.Settle.
func (a *Account) Overdraw(s Share, n int) (fits bool) {
	if a.unlimited() {
		return true
	}
	sh := &a.budget.shares[s]
	used, own, limit := sh.used.Add(int64(n)), a.held[s].Add(int64(n)), sh.max.Load()
	return limit == 0 || used <= limit || used == own
}

// Give returns n bytes, or all that the account holds of s if that is less.
func (a *Account) Give(s Share, n int) {
	if a.unlimited() {
		return
	}
	for {
		held := a.held[s].Load()
		given := min(int64(n), held)
		if given <= 0 {
			return
		}
		if a.held[s].CompareAndSwap(held, held-given) {
			a.release(s, given)
			return
		}
	}
}

// Recount brings the count of one buffer, which is in memory already, up to date with its size.
func (a *Account) Recount(s Share, counted *int, size int) {
	if size > *counted {
		a.Overdraw(s, size-*counted)
	} else if size < *counted {
		a.Give(s, *counted-size)
	}
	*counted = size
}

// Short reports whether more than half of s is taken.
func (a *Account) Short(s Share) bool {
	if a.unlimited() {
		return false
	}
	sh := &a.budget.shares[s]
	limit := sh.max.Load()
	return limit > 0 && sh.used.Load() > limit/2
}

// Held returns what the account holds of s.
func (a *Account) Held(s Share) int {
	if a == nil {
		return 0
	}
	return int(a.held[s].Load())
}

// Close gives back all that the account holds. It can then be used again.
func (a *Account) Close() {
	if a.unlimited() {
		return
	}
	for s := range NumShares {
		if a.held[s].Load() != 0 {
			a.release(s, a.held[s].Swap(0))
		}
	}
	if a.watched.Load() {
		a.unwatch()
	}
}

func (a *Account) release(s Share, n int64) {
	b := a.budget
	sh := &b.shares[s]
	sh.used.Add(-n)
	if sh.waiting.Load() == 0 && !a.evicted.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	left := min(n, a.leaving[s])
	a.leaving[s] -= left
	sh.leaving -= left
	if sh.freed != nil {
		close(sh.freed)
		sh.freed = nil
	}
}
