package pool

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/gw/gw/balance"
)

// A view costs as much to make as the pool is large. So that a change of all
// its endpoints is linear work, a large pool lets changes gather: until they
// number one in changesPerView of its endpoints, or for lagPerEndpoint each.
const (
	changesPerView = 32
	lagPerEndpoint = 20 * time.Microsecond
)

// view is all that a pick needs. Only its atomic fields change once it is
// published. Every int in it is an index of endpoints, as are the picker's choices.
type view[T any] struct {
	opts      *Options
	endpoints []*Endpoint[T]
	picker    *balance.Picker
	standings []standing
	made      time.Time

	// No list has a draining endpoint.
	in       int // how many the picker chooses among
	draining int
	ejected  []int
	down     []int
	held     []int     // the pending, while another endpoint is in
	reserve  []int     // the backups, while they are held back
	trials   []int     // the ejected whose next trial is due
	due      time.Time // when time alone makes this view stale; zero for never

	missed  atomic.Int64 // changes of health since it was made
	claimed atomic.Int64 // how many of trials have been taken
}

// standing is an endpoint's health as of one view.
type standing struct {
	state     State
	term      uint64
	admitted  time.Time
	trialDue  bool
	bindable  bool // PickEndpoint may have it
	failCount int  // under min_fail_count
}

// lag is the longest that the view may be behind.
func (v *view[T]) lag() time.Duration {
	if len(v.endpoints) < 2*changesPerView {
		return 0
	}
	return time.Duration(len(v.endpoints)) * lagPerEndpoint
}

func (v *view[T]) expireAt(t time.Time) {
	if !t.IsZero() && (v.due.IsZero() || t.Before(v.due)) {
		v.due = t
	}
}

func (v *view[T]) stale(now time.Time) bool {
	behind := v.missed.Load() > 0 || !v.due.IsZero() && !now.Before(v.due)
	return behind && now.Sub(v.made) >= v.lag()
}

// changed reports whether endpoint i has gone out or come in since the view was made.
func (v *view[T]) changed(i int) bool {
	return v.missed.Load() > 0 && v.endpoints[i].term.Load() != v.standings[i].term
}

// mayEjectForErrors reports whether one more endpoint out leaves half the pool
// in. Errors from more than half are more likely the fault of the requests, or
// of something behind all the endpoints.
func (v *view[T]) mayEjectForErrors() bool {
	out := len(v.ejected) + len(v.down) + len(v.held) + int(v.missed.Load())
	return 2*(out+1) <= len(v.endpoints)-v.draining
}

// publish applies what time has changed and replaces the view. p.mu is held.
func (p *Pool[T]) publish(opts *Options, picker *balance.Picker, endpoints []*Endpoint[T], now time.Time) {
	v := &view[T]{opts: opts, endpoints: endpoints, standings: make([]standing, len(endpoints)), made: now}
	members := make([]balance.Member, len(endpoints))
	holdPending := slices.ContainsFunc(endpoints, func(e *Endpoint[T]) bool {
		return !e.drain && e.health.in() && !e.health.pending
	})
	holdBackups := slices.ContainsFunc(endpoints, func(e *Endpoint[T]) bool {
		return !e.drain && !e.backup && e.health.in() && (!e.health.pending || !holdPending)
	})
	for i, e := range endpoints {
		h := &e.health
		if h.state == Warming && now.Sub(h.admitted) >= opts.SlowStart {
			e.enter(Active, "slow start ended")
		}
		if h.state == Warming {
			v.expireAt(h.admitted.Add(opts.SlowStart))
		}
		v.standings[i] = standing{state: h.state, term: e.term.Load(), admitted: h.admitted}
		in := v.classify(i, now, h.pending && holdPending, e.backup && holdBackups)
		members[i] = balance.Member{ID: e.id, Weight: e.weight, Load: &e.load, Out: !in}
		if opts.picksByFailCount() {
			var halves time.Time
			members[i].FailCount, halves = e.fails.read(now, opts)
			v.standings[i].failCount = members[i].FailCount
			v.expireAt(halves)
		}
	}
	var err error
	v.picker, err = picker.With(members)
	if err != nil {
		panic(err) // checkMembers has refused whatever With refuses
	}
	p.view.Store(v)
}

// classify puts endpoint i in its lists, and reports whether the picker may choose it.
func (v *view[T]) classify(i int, now time.Time, heldPending, heldBackup bool) (in bool) {
	e, s := v.endpoints[i], &v.standings[i]
	h := &e.health
	s.bindable = h.in() && !heldBackup
	switch {
	case e.drain:
		v.draining++
	case h.state == Down:
		v.down = append(v.down, i)
	case heldPending: // it gets no trial either
		v.held = append(v.held, i)
	case h.state == Ejected:
		v.ejected = append(v.ejected, i)
		if now.Before(h.until) {
			v.expireAt(h.until)
		} else if !heldBackup {
			v.trials = append(v.trials, i)
			s.trialDue = true
		}
	case heldBackup:
		v.reserve = append(v.reserve, i)
	default:
		v.in++
		return true
	}
	return false
}

// noteChange has a change of one endpoint's health reach the view. p.mu is held.
func (p *Pool[T]) noteChange(now time.Time) {
	v := p.view.Load()
	if v.lag() == 0 || v.missed.Add(1) >= int64(len(v.endpoints)/changesPerView) {
		p.republish(now)
	}
}

// republish is publish for a change of health alone. p.mu is held.
func (p *Pool[T]) republish(now time.Time) {
	v := p.view.Load()
	p.publish(v.opts, v.picker, v.endpoints, now)
}

// catchUp applies whatever has fallen due.
func (p *Pool[T]) catchUp(now time.Time) {
	p.mu.Lock()
	defer p.unlock()
	if p.view.Load().stale(now) {
		p.republish(now)
	}
}
