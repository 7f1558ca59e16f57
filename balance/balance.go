// Package balance chooses one endpoint among several. It is arithmetic over
// the times and the generator it is handed: it reads no clock, takes no lock
// and starts no goroutine. Who may be chosen is the caller's decision; package
// pool makes it from health.
//
// Choosing allocates nothing, and its cost does not grow with the number of
// endpoints.
package balance

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"time"
)

// Policy names a rule for choosing.
type Policy string

// The policies.
const (
	P2C          Policy = "p2c"            // the cheaper of two, by latency, failures and calls in flight
	P2CClassic   Policy = "p2c_classic"    // go-zero's p2c, decision for decision; it ignores weights
	MinFailCount Policy = "min_fail_count" // those with the lowest fail count, in turn
	RoundRobin   Policy = "round_robin"    // each in turn
	Hash         Policy = "hash"           // the same endpoint for the same key
)

// Limits of a Picker.
const (
	MaxMembers = 1 << 16
	MaxWeight  = 1_000_000
)

// Options are a Picker's settings. Zero selects the default.
type Options struct {
	// Policy is the rule. The default is P2C.
	Policy Policy
	// Decay is the time constant with which old latencies are forgotten: 1s,
	// and 10s for P2CClassic. P2C forgets short latencies sooner.
	Decay time.Duration
	// FailurePenalty is the latency that P2C records for the third failure in
	// a row and later ones: 1s. The first costs a sixteenth, the second a quarter.
	FailurePenalty time.Duration
	// ForcePick is how long P2CClassic leaves an endpoint unpicked: 1s.
	ForcePick time.Duration
	// HealthyAbove is the success score, of 1000, above which P2CClassic
	// takes an endpoint for healthy: 500.
	HealthyAbove int
	// Draws is the most pairs that either p2c compares for one call: 3.
	Draws int
	// Rand returns a number in [0, n), and must be safe for concurrent use if
	// the Picker is so used. The default is rand.IntN.
	Rand func(n int) int
}

// Member is an endpoint as a Picker sees it.
type Member struct {
	// ID places the endpoint under Hash.
	ID string
	// Weight is its share relative to the others; 0 means 1.
	Weight int
	// Load holds what was measured of it. With nil, the Picker makes one, or
	// keeps the one it has for that ID, unless the ID is empty.
	Load *Load
	// FailCount is what MinFailCount compares.
	FailCount int
	// Out keeps it from being chosen. Under Hash, that moves only its own keys
	// and is cheaper than removing it.
	Out bool
}

// Picker chooses among a fixed list of members. It is safe for concurrent use.
type Picker struct {
	opts    Options
	members []Member
	in      []int          // the members that are not Out
	wheel   wheel          // those of them that the policy draws from
	turn    *atomic.Uint64 // shared with successors, so that a change restarts no round
	slots   []uint16       // Hash: the member that owns each slot
}

// New returns a Picker over a copy of members.
func New(opts Options, members []Member) (*Picker, error) {
	opts.Policy = cmp.Or(opts.Policy, P2C)
	switch opts.Policy {
	case P2CClassic:
		opts.Decay = cmp.Or(opts.Decay, 10*time.Second)
	case P2C, MinFailCount, RoundRobin, Hash:
		opts.Decay = cmp.Or(opts.Decay, time.Second)
	default:
		return nil, fmt.Errorf("balance: unknown policy %q: want p2c, p2c_classic, min_fail_count, round_robin or hash", opts.Policy)
	}
	if min(opts.Decay, opts.FailurePenalty, opts.ForcePick) < 0 || min(opts.HealthyAbove, opts.Draws) < 0 {
		return nil, fmt.Errorf("balance: a negative option: Decay %v, FailurePenalty %v, ForcePick %v, HealthyAbove %d, Draws %d",
			opts.Decay, opts.FailurePenalty, opts.ForcePick, opts.HealthyAbove, opts.Draws)
	}
	opts.FailurePenalty = cmp.Or(opts.FailurePenalty, time.Second)
	opts.ForcePick = cmp.Or(opts.ForcePick, time.Second)
	opts.HealthyAbove = cmp.Or(opts.HealthyAbove, 500)
	opts.Draws = cmp.Or(opts.Draws, 3)
	if opts.Rand == nil {
		opts.Rand = rand.IntN
	}
	return (&Picker{opts: opts, turn: new(atomic.Uint64)}).With(members)
}

// With returns a Picker with p's options over other members. p is unchanged.
func (p *Picker) With(members []Member) (*Picker, error) {
	if len(members) > MaxMembers {
		return nil, fmt.Errorf("balance: %d endpoints: the limit is %d", len(members), MaxMembers)
	}
	next := &Picker{opts: p.opts, members: slices.Clone(members), turn: p.turn, in: make([]int, 0, len(members))}
	var known map[string]*Load
	for i := range next.members {
		m := &next.members[i]
		if m.Weight < 0 || m.Weight > MaxWeight {
			return nil, fmt.Errorf("balance: endpoint %q has weight %d: want 1 to %d", m.ID, m.Weight, MaxWeight)
		}
		m.Weight = max(m.Weight, 1)
		if m.Load == nil {
			if known == nil {
				known = p.loads()
			}
			m.Load = cmp.Or(known[m.ID], new(Load))
		}
		if !m.Out {
			next.in = append(next.in, i)
		}
	}
	drawn := next.in
	switch p.opts.Policy {
	case MinFailCount:
		drawn = next.leastFailed()
	case Hash:
		next.slots = p.slots
		if !slices.EqualFunc(p.members, next.members, samePlace) {
			next.slots = assignSlots(next.members)
		}
	}
	next.wheel = newWheel(next.members, drawn)
	return next, nil
}

func (p *Picker) loads() map[string]*Load {
	byID := make(map[string]*Load, len(p.members))
	for _, m := range p.members {
		byID[m.ID] = m.Load
	}
	delete(byID, "")
	return byID
}

// Pick returns the index of the member that should take a call, or -1 if all
// are out or skipped. Only Hash reads key. skip may be nil; it is meant for the
// few members that a call has already tried. Follow Pick with Start.
func (p *Picker) Pick(now time.Time, key uint64, skip func(i int) bool) int {
	if len(p.in) == 0 {
		return -1
	}
	if skip == nil {
		skip = func(int) bool { return false }
	}
	switch p.opts.Policy {
	case P2C:
		return p.pickP2C(nanos(now), skip)
	case P2CClassic:
		return p.pickClassic(nanos(now), skip)
	case MinFailCount:
		return p.pickMinFailCount(skip)
	case RoundRobin:
		return p.pickRoundRobin(skip)
	default:
		return p.pickHash(key, skip)
	}
}

// firstFrom returns the first member that skip allows, going round list from
// position at, or -1.
func firstFrom(list []int, at int, skip func(int) bool) int {
	for range list {
		if at == len(list) {
			at = 0
		}
		if !skip(list[at]) {
			return list[at]
		}
		at++
	}
	return -1
}

var (
	epoch      = time.Now()
	epochNanos = epoch.UnixNano()
)

// nanos is t.UnixNano, but follows the monotonic clock if t carries it.
func nanos(t time.Time) int64 { return epochNanos + int64(t.Sub(epoch)) }
