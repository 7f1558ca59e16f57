package main

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/gw/gw/pool"
)

const (
	callers = 32
	length  = 3 * time.Second
)

// tally is what the callers of one run saw.
type tally struct {
	latencies []time.Duration
	errors    int
	slow      int // calls that took over ten times the normal latency
}

func (t tally) quantile(q float64) time.Duration {
	slices.Sort(t.latencies)
	return t.latencies[int(q*float64(len(t.latencies)-1))]
}

// caller makes one call after another. An endpoint's value says if it is odd.
type caller struct {
	wakes  time.Duration
	pick   pool.Pick[bool]
	result pool.Result
}

// agenda is a heap of callers, the next to wake first.
type agenda []*caller

func (a agenda) Len() int           { return len(a) }
func (a agenda) Less(i, j int) bool { return a[i].wakes < a[j].wakes }
func (a agenda) Swap(i, j int)      { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(c any)        { *a = append(*a, c.(*caller)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	*a = (*a)[:len(*a)-1]
	return last
}

// simulate runs a pool of n endpoints, with default options, from a cold start.
func simulate(s scenario, policy string, n int, seed uint64) (tally, error) {
	random := rand.New(rand.NewPCG(seed, 0))
	began := time.Unix(1e9, 0)
	now := began

	members := make([]pool.Member[bool], n)
	usual := n - max(n/10, 1)
	for i := range members {
		members[i] = pool.Member[bool]{ID: "endpoint-" + strconv.Itoa(i), Value: i >= usual}
	}
	p, err := pool.New(pool.Options{Balance: policy, Rand: random.IntN, Now: func() time.Time { return now }}, members[:usual])
	if err != nil {
		return tally{}, err
	}
	defer p.Close()

	var waiting agenda
	for range callers {
		heap.Push(&waiting, &caller{wakes: time.Duration(random.Int64N(int64(normal)))})
	}
	var t tally
	for joined := false; waiting[0].wakes < length; heap.Fix(&waiting, 0) {
		c := waiting[0]
		now = began.Add(c.wakes)
		if !joined && c.wakes >= s.joinAt {
			if err := p.Update(members); err != nil {
				return tally{}, err
			}
			joined = true
		}
		if c.pick.Endpoint != nil {
			c.pick.Report(now, c.result)
			c.pick.Done()
		}
		c.pick, err = p.Pick(now, random.Uint64())
		if err != nil {
			return tally{}, err
		}
		latency, ok := normal, true
		if c.pick.Endpoint.Value() {
			latency, ok = s.odd(c.wakes)
		}
		latency = latency*3/4 + time.Duration(random.Int64N(int64(latency/2)))
		c.wakes, c.result = c.wakes+latency, pool.Succeeded
		t.latencies = append(t.latencies, latency)
		if !ok {
			c.result = pool.ErrorResponse
			t.errors++
		}
		if latency > 10*normal {
			t.slow++
		}
	}
	return t, nil
}
