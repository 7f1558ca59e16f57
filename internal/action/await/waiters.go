// Package await has the table of clients that wait for a reply, and the formats of
// await: the reply, the Prefer header, and the response that a result becomes.
package await

import (
	"crypto/rand"
	"encoding/hex"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/action/held"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// id is a secret, in hexadecimal: whoever has it can give a client its result.
type id [32]byte

// Waiters are the clients that wait for a reply, on all routes of all configs.
type Waiters struct {
	count atomic.Int64 // until each has left, so that a drain can wait for that

	mu    sync.Mutex
	byID  map[id]*Waiter
	ended bool
}

// Waiter is one client's wait, and the memory of its response. It is pooled.
type Waiter struct {
	// Accepted is the endpoint's 202, and Final the response that takes its place.
	Accepted, Final held.Response
	// Body is room for the body of Accepted.
	Body []byte

	id     id
	memory *budget.Account
	timer  *time.Timer
	done   chan struct{}  // gets an element when it is taken out of the table by another
	status int            // of the reply, or 0; set before done
	result *buffer.Buffer // likewise
}

var idleWaiters = sync.Pool{New: func() any {
	return &Waiter{done: make(chan struct{}, 1), timer: time.NewTimer(time.Hour)}
}}

// Join returns a new waiter, or nil if there is no room for one. It must Leave, and
// later be released. memory counts its result, and must stay open until it has left.
func (all *Waiters) Join(limit int64, memory *budget.Account) *Waiter {
	w := idleWaiters.Get().(*Waiter)
	var secret [len(id{}) / 2]byte
	_, _ = rand.Read(secret[:]) // it never fails
	hex.Encode(w.id[:], secret[:])
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.ended || all.count.Load() >= limit {
		idleWaiters.Put(w)
		return nil
	}
	if all.byID == nil {
		all.byID = map[id]*Waiter{}
	}
	w.memory = memory
	all.byID[w.id] = w
	all.count.Add(1)
	return w
}

// Leave ends a wait. No reply reaches w afterwards.
func (all *Waiters) Leave(w *Waiter) {
	all.mu.Lock()
	delete(all.byID, w.id)
	all.mu.Unlock()
	all.count.Add(-1)
}

// Count returns how many have joined and not left.
func (all *Waiters) Count() int64 { return all.count.Load() }

// Deliver gives a copy of a reply to its waiter, and reports whether there is one. It
// waits for room on the sender's account, since the waiter's may close meanwhile.
func (all *Waiters) Deliver(r Reply, sender *budget.Account) (delivered bool, err error) {
	if len(r.WaitID) != len(id{}) {
		return false, nil
	}
	to := id(r.WaitID)
	counted := 0
	if len(r.Result) > held.SmallBytes {
		if !all.has(to) {
			return false, nil
		}
		counted = buffer.Size(len(r.Result))
		if err := sender.Take(budget.Responses, counted); err != nil {
			return false, err
		}
		defer sender.Give(budget.Responses, counted)
	}
	copied := buffer.Get(len(r.Result)).Append(r.Result)
	all.mu.Lock()
	defer all.mu.Unlock()
	w := all.byID[to]
	if w == nil {
		copied.Release()
		return false, nil
	}
	delete(all.byID, to)
	w.memory.Overdraw(budget.Responses, counted)
	w.status, w.result = r.Status, copied
	w.done <- struct{}{}
	return true, nil
}

func (all *Waiters) has(waiter id) bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byID[waiter] != nil
}

// End ends every wait, and lets no more begin.
func (all *Waiters) End() {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.ended = true
	for _, w := range all.byID {
		w.done <- struct{}{}
	}
	clear(all.byID)
}

// ID returns the text by which a reply names the waiter. It lasts until Release.
func (w *Waiter) ID() []byte { return w.id[:] }

// Event is what ended a Wait.
type Event uint8

// After Changed, Wait may be called again.
const (
	Replied Event = iota
	Changed
	TimedOut
	Ended // by Waiters.End
	Aborted
)

// Wait returns Changed when changed, which may be nil, is closed.
func (w *Waiter) Wait(t *task.Task, deadline time.Time, changed <-chan struct{}) Event {
	t.Leave()
	w.timer.Reset(time.Until(deadline))
	for {
		select {
		case <-w.done:
			if w.result == nil {
				return Ended
			}
			return Replied
		case <-changed:
			return Changed
		case <-t.Done():
			return Aborted
		case <-w.timer.C:
			if len(w.done) == 0 {
				return TimedOut
			}
		}
	}
}

// Result is valid after Replied, until Release.
func (w *Waiter) Result() (status int, result []byte) { return w.status, w.result.B }

// Release is called when the waiter has left, and its response is written.
func (w *Waiter) Release() {
	select {
	case <-w.done:
	default:
	}
	w.timer.Stop()
	w.result.Release()
	w.Accepted.Release()
	w.Final.Release()
	w.result, w.memory = nil, nil
	if cap(w.Body) > held.SmallBytes {
		w.Body = nil
	}
	idleWaiters.Put(w)
}
