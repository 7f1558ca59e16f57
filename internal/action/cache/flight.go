package cache

import (
	"sync"
	"time"

	"github.com/gw/gw/internal/task"
)

const (
	// maxWait is the longest that a request waits for the fetches of others, and maxWaits for how many.
	maxWait, maxWaits = 15 * time.Second, 3
	// maxFlowWait is the longest wait for a body that flows to its first client, who may not read it. It may have no end, too.
	maxFlowWait = 2 * time.Second
)

// ending is how a fetch has ended, for those who waited.
type ending uint8

const (
	running ending = iota
	// lookAgain follows a response that was stored, or an end for which only the first client is to blame.
	lookAgain
	// goAlone follows a response that could not be stored, or that takes too long.
	goAlone
	// failed follows an error.
	failed
)

// flightKey is what the requests that wait for one fetch have in common.
type flightKey struct {
	key, selector string
	audience      audience
	watch         *watch
}

// flight is a fetch that others wait for. flights.mu guards it.
type flight struct {
	key     flightKey
	until   time.Time // when they give up
	waiters map[*task.Task]struct{}
	ending  ending
	// entry is what was stored. The waiters take it from here, since the store may evict it at once.
	entry *entry
}

// flights are the fetches under way. Each belongs to a request, which bounds them.
type flights struct {
	mu      sync.Mutex
	running map[flightKey]*flight
}

// join returns the fetch under way, which wakes waiter unless that is nil. If there
// is none, it returns a new one, which the caller leads and must end.
func (all *flights) join(key flightKey, waiter *task.Task, now time.Time) (f *flight, leads bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f = all.running[key]
	if f != nil && now.Before(f.until) {
		if waiter != nil {
			f.waiters[waiter] = struct{}{}
		}
		return f, false
	}
	if all.running == nil {
		all.running = map[flightKey]*flight{}
	}
	f = &flight{key: key, until: now.Add(maxWait), waiters: map[*task.Task]struct{}{}}
	all.running[key] = f
	return f, true
}

func (all *flights) leave(f *flight, waiter *task.Task) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(f.waiters, waiter)
}

func (all *flights) state(f *flight) (end ending, stored *entry, until time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	return f.ending, f.entry, f.until
}

// shorten has the waiters give up at a time.
func (all *flights) shorten(f *flight, until time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.until = until
	f.wake()
}

func (all *flights) end(f *flight, end ending, stored *entry) {
	all.mu.Lock()
	defer all.mu.Unlock()
	f.ending, f.entry = end, stored
	if all.running[f.key] == f {
		delete(all.running, f.key)
	}
	f.wake()
}

func (f *flight) wake() {
	for waiter := range f.waiters {
		waiter.Wake()
	}
}
