package transport

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/transport/backlog"
)

// checkAfterIdle is how long a connection may idle before it is checked for a
// close from the other side. Under load none idles that long. A request that can be
// sent only once is always worth the check.
const checkAfterIdle = 10 * time.Millisecond

// connPool is the HTTP/1.1 connections to one endpoint. Each takes one of
// opts.Size places, from before its dial until its close.
type connPool struct {
	opts *Options

	mu          sync.Mutex
	idle        []*conn // the most recently used last, so that a surplus grows old
	taken       int     // places
	pins        map[*Pin]struct{}
	first, last *waiter
	backlog     backlog.Monitor
	reaper      *time.Timer
	reaping     bool
	closed      bool
}

// take returns an idle connection, or nil and a place to dial in.
func (p *connPool) take(call *wire.Call, now time.Time) (c *conn, waited bool, err error) {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			break
		}
		c, p.idle[last] = p.idle[last], nil
		p.idle = p.idle[:last]
		p.mu.Unlock()
		trusted := now.Sub(c.idleSince) <= checkAfterIdle && !call.Request.Once
		if !p.stale(c, now) && (trusted || c.sock.Quiet()) {
			return c, false, nil
		}
		c.discard()
	}
	if p.taken < p.opts.Size {
		p.taken++
		p.mu.Unlock()
		return nil, false, nil
	}
	c, err = p.wait(call, now)
	if c != nil && call.Request.Once && !c.sock.Quiet() {
		c.discard()
		c, _, err = p.take(call, time.Now())
	}
	return c, true, err
}

func (p *connPool) stale(c *conn, now time.Time) bool {
	return now.Sub(c.idleSince) >= c.idleLimit || p.opts.TTL > 0 && now.After(c.expires)
}

func (p *connPool) add(c *conn, now time.Time) {
	c.pool, c.idleLimit = p, p.opts.Idle
	// The jitter keeps connections that were dialled together from ending together.
	c.expires = now.Add(p.opts.TTL - rand.N(p.opts.TTL/5+1))
}

// put takes back a connection whose exchange is complete.
func (p *connPool) put(c *conn) {
	c.idleSince = time.Now()
	p.mu.Lock()
	switch {
	case p.closed || p.stale(c, c.idleSince):
		p.mu.Unlock()
		c.discard()
		return
	case p.handOver(c):
	default:
		p.idle = append(p.idle, c)
		if !p.reaping {
			poolsWithIdle.Store(p, nil)
			p.scheduleReap()
		}
	}
	p.mu.Unlock()
}

// freeSlot frees the place of a connection that is closed or was never made.
func (p *connPool) freeSlot() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.handOver(nil) {
		p.taken--
	}
}

// takeFreeSlot takes a place for a connection that had left its own, if one is free.
func (p *connPool) takeFreeSlot() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.taken >= p.opts.Size {
		return false
	}
	p.taken++
	return true
}

func (p *connPool) scheduleReap() {
	every := p.opts.Idle
	if p.opts.TTL > 0 {
		every = min(every, p.opts.TTL)
	}
	p.reaping = true
	if p.reaper == nil {
		p.reaper = time.AfterFunc(every/4, p.reap)
	} else {
		p.reaper.Reset(every / 4)
	}
}

func (p *connPool) reap() {
	now := time.Now()
	var old []*conn
	p.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(c *conn) bool {
		if !p.closed && !p.stale(c, now) {
			return false
		}
		old = append(old, c)
		return true
	})
	p.reaping = false
	if len(p.idle) > 0 {
		p.scheduleReap()
	} else if p.reaper != nil {
		p.reaper.Stop()
		poolsWithIdle.Delete(p)
	}
	p.mu.Unlock()
	for _, c := range old {
		c.discard()
	}
}

func (p *connPool) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.taken
}

func (p *connPool) close() {
	p.mu.Lock()
	p.closed = true
	pins := slices.Collect(maps.Keys(p.pins))
	p.mu.Unlock()
	for _, pin := range pins {
		pin.Close()
	}
	p.reap()
}
