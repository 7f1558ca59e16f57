package queue

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/task"
)

// Fate is what became of the signals of one request: the worst of theirs.
type Fate uint8

// The fates. After any but Delivered, some of the signals may have arrived.
const (
	Delivered Fate = iota
	Expired        // their time ran out
	Dropped        // refused, out of attempts, or cut off by Close
	Abandoned      // the client left; delivery goes on
	Waiting        // only Poll returns it
)

// Receipt lets a client wait for the signals of one Submission.
type Receipt struct {
	done     chan Fate
	timer    *time.Timer
	deadline time.Time
	task     *task.Task   // is woken with done; may be nil
	owners   atomic.Int32 // the client, and the queue while left is above 0

	// Guarded by the queue's lock.
	left int
	fate Fate
}

var receipts = sync.Pool{New: func() any { return &Receipt{done: make(chan Fate, 1)} }}

// NewReceipt returns a receipt. Wait or Discard ends its use.
func NewReceipt() *Receipt {
	r := receipts.Get().(*Receipt)
	r.owners.Store(1)
	return r
}

// Wait returns once the signals are settled, their time is up, or left is closed.
func (r *Receipt) Wait(left <-chan struct{}) Fate {
	if r.timer == nil {
		r.timer = time.NewTimer(never)
	}
	defer r.Discard()
	defer r.timer.Stop()
	// A signal may share a request with one that has more time, so the
	// queue can be late with its word.
	r.timer.Reset(time.Until(r.deadline))
	fate := Expired
	select {
	case settled := <-r.done:
		return settled
	case <-r.timer.C:
	case <-left:
		fate = Abandoned
	}
	if len(r.done) > 0 {
		return <-r.done
	}
	return fate
}

// Poll is Wait for the Submission's task, which is woken when it should ask again.
// After another fate than Waiting, only Discard may follow.
func (r *Receipt) Poll(t *task.Task) Fate {
	switch {
	case len(r.done) > 0:
		return <-r.done
	case t.Aborted() != nil:
		return Abandoned
	case time.Until(r.deadline) <= 0:
		return Expired
	}
	t.WakeAt(r.deadline)
	return Waiting
}

// Discard ends the use of a receipt without waiting.
func (r *Receipt) Discard() {
	if r == nil || r.owners.Add(-1) > 0 {
		return
	}
	select {
	case <-r.done:
	default:
	}
	r.task = nil
	receipts.Put(r)
}

func (r *Receipt) expect(signals int, deadline time.Time, t *task.Task) {
	if r == nil {
		return
	}
	r.left, r.fate, r.deadline, r.task = signals, Delivered, deadline, t
	if signals == 0 {
		r.done <- Delivered
		return
	}
	r.owners.Add(1)
}

func (r *Receipt) settle(fate Fate) {
	if r == nil {
		return
	}
	r.fate = max(r.fate, fate)
	r.left--
	if r.left == 0 {
		r.done <- r.fate
		r.task.Wake()
		r.Discard()
	}
}
