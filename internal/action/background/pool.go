// Package background sends copies of requests to a pool while no client waits for them.
// A copy takes only what clients can spare: where that is lacking it is refused at once.
package background

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/forward"
	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/lifecycle"
	"github.com/gw/gw/internal/server"
	"github.com/gw/gw/internal/upstream"
)

const (
	// MaxBodyBytes is the largest body of a copy.
	MaxBodyBytes = 4 << 20
	// MaxRequests and maxBytes bound the copies for one pool, and their bodies.
	MaxRequests, maxBytes = 512, 32 << 20
	// The copies for all pools may have one in descriptorShare of the file descriptors.
	descriptorShare = 8
	// grace is how long a copy may hold up a drain, or the closing of its pool.
	grace = time.Second
)

// Pool is a pool as one route sends copies to it.
type Pool struct {
	budget  *budget.Budget
	maxBody int64
	keyOf   func(*exchange.Exchange) uint64

	// Set when the config is put in force.
	pool *upstream.Pool
	load *load
}

// UsePool joins a route to a pool of the config.
func UsePool(b *action.Builder, r *action.Route, name string) *Pool {
	cfg := b.Config.Pools[name]
	p := &Pool{budget: b.Runtime.Budget, maxBody: MaxBodyBytes, keyOf: forward.HashKey(r, cfg)}
	if limit := int64(cfg.Transport.PayloadMaxBytes); limit > 0 {
		p.maxBody = min(p.maxBody, limit)
	}
	all := action.Kept[gatewayLoad](b.Runtime)
	lifecycle.Use(b.Parts, name, &p.pool)
	lifecycle.Declare(b.Parts, lifecycle.Part[*load]{
		Name:  name,
		Open:  func() (*load, error) { return newLoad(all), nil },
		Use:   func(l *load) { p.load = l },
		Idle:  (*load).idle,
		Close: (*load).close,
	})
	return p
}

// gatewayLoad counts the copies for all pools.
type gatewayLoad struct{ requests atomic.Int64 }

// load is the copies for one pool, from all routes. It outlives reloads.
type load struct {
	requests, bytes atomic.Int64
	all             *gatewayLoad
	maxOfAll        int64
	stop            chan struct{}
	sending         sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	lastSent time.Time
}

func newLoad(all *gatewayLoad) *load {
	files := cmp.Or(server.DescriptorLimit(), 1024) // the usual limit stands in
	return &load{all: all, maxOfAll: files / descriptorShare, stop: make(chan struct{})}
}

// enter counts one more copy, if it fits. leave must then follow.
func (l *load) enter() bool {
	ofPool, ofAll := l.requests.Add(1), l.all.requests.Add(1)
	if ofPool > MaxRequests || ofAll > l.maxOfAll {
		l.leave()
		return false
	}
	return true
}

func (l *load) leave() {
	l.requests.Add(-1)
	l.all.requests.Add(-1)
}

// beginSending is false once the pool may have closed, which a long upload can outlast.
func (l *load) beginSending(now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	l.lastSent = now
	l.sending.Add(1)
	return true
}

func (l *load) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.requests.Load() == 0 || time.Since(l.lastSent) > grace
}

func (l *load) close() {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	close(l.stop)
	l.sending.Wait()
}
