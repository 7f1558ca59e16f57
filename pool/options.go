package pool

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gw/gw/balance"
)

// Options are a Pool's settings. Zero selects the default.
type Options struct {
	// Balance names a balance.Policy. The default is "p2c".
	Balance string
	// AllowEmpty lets New and Update accept no members.
	AllowEmpty bool

	// EjectAfter is the number of failures in a row that ejects an endpoint: 5.
	EjectAfter int
	// EjectTime is the length of a first ejection: 1s. Each one in a row doubles it.
	EjectTime time.Duration
	// MaxEjectTime is the longest ejection: 30s, or EjectTime if that is longer.
	// It is also how long a trial may go unreported before another is due.
	MaxEjectTime time.Duration
	// SlowStart is how long a readmitted endpoint takes to reach its full share: 2s.
	SlowStart time.Duration

	// ExpireStart is the time without a failure after which a fail count halves: 5m.
	ExpireStart time.Duration
	// ExpireInterval is the time between further halvings: 10s.
	ExpireInterval time.Duration

	// Decay, FailurePenalty and ForcePick are those of balance.Options.
	Decay, FailurePenalty, ForcePick time.Duration
	// HealthyAbove and Draws are those of balance.Options.
	HealthyAbove, Draws int

	// OnChange is called once for each change of an endpoint's state, in order
	// and one call at a time, by a goroutine that is using the pool. No lock is
	// held, so it may use the pool too.
	OnChange func(id string, state State, cause string)

	// Now is the clock of the methods that take no time. The default is time.Now.
	Now func() time.Time
	// Rand returns a number in [0, n). The default is rand.IntN.
	Rand func(n int) int
}

// resolve checks o and fills in its defaults.
func (o Options) resolve() (*Options, error) {
	if o.EjectAfter < 0 {
		return nil, fmt.Errorf("pool: EjectAfter is negative: %d", o.EjectAfter)
	}
	for _, d := range []struct {
		name     string
		value    *time.Duration
		fallback time.Duration
	}{
		{"EjectTime", &o.EjectTime, time.Second},
		{"MaxEjectTime", &o.MaxEjectTime, max(30*time.Second, o.EjectTime)},
		{"SlowStart", &o.SlowStart, 2 * time.Second},
		{"ExpireStart", &o.ExpireStart, 5 * time.Minute},
		{"ExpireInterval", &o.ExpireInterval, 10 * time.Second},
	} {
		if *d.value < 0 {
			return nil, fmt.Errorf("pool: %s is negative: %v", d.name, *d.value)
		}
		*d.value = cmp.Or(*d.value, d.fallback)
	}
	o.EjectAfter = cmp.Or(o.EjectAfter, 5)
	if o.Now == nil {
		o.Now = time.Now
	}
	if o.Rand == nil {
		o.Rand = rand.IntN
	}
	return &o, nil
}

func (o *Options) balancing() balance.Options {
	return balance.Options{
		Policy: balance.Policy(o.Balance), Rand: o.Rand,
		Decay: o.Decay, FailurePenalty: o.FailurePenalty, ForcePick: o.ForcePick,
		HealthyAbove: o.HealthyAbove, Draws: o.Draws,
	}
}

func (o *Options) picksByFailCount() bool { return o.Balance == string(balance.MinFailCount) }
