package pool

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/balance"
)

// State says whether an endpoint takes calls.
type State uint8

// The states.
const (
	Active  State = iota // takes its full share
	Warming              // readmitted, and in its slow start
	Ejected              // out after failures, until a trial succeeds
	Down                 // out by SetDown
)

func (s State) String() string {
	if s > Down {
		return "unknown"
	}
	return [...]string{"active", "warming", "ejected", "down"}[s]
}

// Endpoint is a member of a Pool. It is safe for concurrent use, and stays so
// after its removal.
type Endpoint[T any] struct {
	pool  *Pool[T]
	id    string
	value T

	load    balance.Load
	fails   failCount
	streak  atomic.Int64  // failures in a row
	term    atomic.Uint64 // raised when it goes out or comes in: older calls say nothing of it now
	removed atomic.Bool
	index   atomic.Int64 // its place in the latest Update

	// pool.mu guards the rest.
	weight        int
	drain, backup bool
	health        health
}

// ID returns the ID of its Member.
func (e *Endpoint[T]) ID() string { return e.id }

// Value returns the Value of the Member that first brought it.
func (e *Endpoint[T]) Value() T { return e.value }

// Fail records a fault that no Report covers, such as a body that breaks after
// a good head. It raises the fail count and repels p2c, but ejects nothing.
func (e *Endpoint[T]) Fail() {
	v := e.pool.view.Load()
	now := v.opts.Now()
	v.picker.Penalize(&e.load, now)
	e.fails.raise(now, v.opts)
}

// FailCount returns the number of failures, which stops at 65535 and halves as
// Options say. Successes do not lower it.
func (e *Endpoint[T]) FailCount() int {
	opts := e.pool.view.Load().opts
	count, _ := e.fails.read(opts.Now(), opts)
	return count
}

// Latency returns the policy's average, or 0 before the first response. Unlike
// Stats, it takes no lock.
func (e *Endpoint[T]) Latency() time.Duration {
	return e.pool.view.Load().picker.Stats(&e.load).Latency
}

// Stats describe an endpoint at one moment.
type Stats struct {
	State     State
	Reason    string // why it is in that state; empty while Active
	Pending   bool   // it joined as Pending, and has had no SetDown(false)
	Drain     bool
	Backup    bool
	Weight    int
	Inflight  int
	Latency   time.Duration // the policy's average
	FailCount int
	Ejections uint64 // since it joined the pool
}

// Stats returns the endpoint's state and numbers.
func (e *Endpoint[T]) Stats() Stats {
	p := e.pool
	v := p.view.Load()
	p.catchUp(v.opts.Now())
	load := v.picker.Stats(&e.load)
	s := Stats{Inflight: load.Inflight, Latency: load.Latency, FailCount: e.FailCount()}
	p.mu.Lock()
	defer p.mu.Unlock()
	s.State, s.Weight, s.Ejections = e.health.state, e.weight, e.health.ejections
	s.Pending, s.Drain, s.Backup = e.health.pending, e.drain, e.backup
	if s.State != Active {
		s.Reason = e.health.cause
	}
	return s
}
