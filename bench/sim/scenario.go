package main

import "time"

const (
	normal  = 2 * time.Millisecond
	slow    = 50 * time.Millisecond
	instant = 100 * time.Microsecond
)

// scenario says how the odd endpoints of a pool behave. They are a tenth of
// it, and at least one; the others always answer well in the normal time.
type scenario struct {
	name   string
	joinAt time.Duration // when the odd endpoints join the pool
	odd    func(at time.Duration) (latency time.Duration, ok bool)
	figure func(tally) string
}

var (
	slowScenario = scenario{
		name: "slow: p99, ms", figure: p99,
		odd: func(time.Duration) (time.Duration, bool) { return slow, true },
	}
	failingScenario = scenario{
		name: "failing: errors per million", figure: errorsPerMillion,
		odd: func(time.Duration) (time.Duration, bool) { return instant, false },
	}
	scenarios = []scenario{
		slowScenario,
		failingScenario,
		{
			name: "flapping: errors per million", figure: errorsPerMillion,
			odd: func(at time.Duration) (time.Duration, bool) {
				if at/(250*time.Millisecond)%2 == 1 {
					return instant, false
				}
				return normal, true
			},
		},
		{
			name: "cold: slow calls", figure: slowCalls, joinAt: time.Second,
			odd: func(at time.Duration) (time.Duration, bool) {
				if at < 2*time.Second {
					return 4 * slow, true
				}
				return normal, true
			},
		},
		{
			name: "unequal: mean, ms", figure: mean,
			odd: func(time.Duration) (time.Duration, bool) { return 4 * normal, true },
		},
	}
)
