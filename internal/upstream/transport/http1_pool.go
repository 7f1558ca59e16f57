package transport

import (
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/gw/gw/internal/task"
)

const (
	// checkAfterIdle is how long a connection may idle before the kernel is asked
	// whether the other side has closed it. Under load none idles that long.
	checkAfterIdle = 10 * time.Millisecond
	// maxSearch is how many idle connections are looked at for one of the call's own loop.
	maxSearch = 8
)

// http1Pool is the HTTP/1.1 connections to an endpoint. Each takes one of
// Options.Size places, from before its dial until its close.
type http1Pool struct {
	idle    []*http1Conn // the most recently used last, so that a surplus grows old
	taken   int          // places
	forConn line
	pins    map[*Pin]struct{}
	reaper  *time.Timer
	reaping bool
}

// lease returns an idle connection, or dials one when there is a place for it.
func (e *Endpoint) lease(call *Call, now time.Time) (*http1Conn, error) {
	for {
		c, err := e.takeConn(call, now)
		switch {
		case err != nil:
			return nil, err
		case c == nil:
			return e.dialPooled(call)
		case c.usable(call, now):
			return c, nil
		}
		c.discard()
	}
}

// takeConn returns an idle connection, or nil and a place to dial in.
func (e *Endpoint) takeConn(call *Call, now time.Time) (*http1Conn, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.idle) > 0 {
		return e.takeIdle(call.Task.Home()), nil
	}
	if e.taken < e.opts.Size {
		e.taken++
		return nil, nil
	}
	w := e.forConn.join(call, false)
	err := e.wait(&e.forConn, w, now)
	return w.conn, err
}

// takeIdle prefers a connection of that loop, so that a request stays on one core.
func (e *Endpoint) takeIdle(loop *task.Loop) *http1Conn {
	last := len(e.idle) - 1
	for i := last; i >= max(last-maxSearch, 0); i-- {
		if e.idle[i].socket.Loop() == loop {
			e.idle[i], e.idle[last] = e.idle[last], e.idle[i]
			break
		}
	}
	c := e.idle[last]
	e.idle[last] = nil
	e.idle = e.idle[:last]
	return c
}

// usable reports whether an idle connection is neither old nor closed. A loop knows
// that of its own connections. A request that must not go twice takes no chance.
func (c *http1Conn) usable(call *Call, now time.Time) bool {
	unsure := now.Sub(c.idleSince) > checkAfterIdle && !call.Task.RunsOn(c.socket.Loop())
	return !c.stale(now) && c.socket.Quiet(unsure || call.Request.Once)
}

func (c *http1Conn) stale(now time.Time) bool {
	return now.Sub(c.idleSince) >= c.idleLimit || !c.expires.IsZero() && now.After(c.expires)
}

// dialPooled fills a place that the caller has taken, or else frees it.
func (e *Endpoint) dialPooled(call *Call) (c *http1Conn, err error) {
	switch {
	case call.needsHTTP1:
		c, err = e.dialHTTP1(call, e.offerHTTP1)
	case e.multiplexed.Load():
		err = errSwitched
	default:
		c, err = e.dialHTTP1(call, e.offerBoth)
	}
	if err != nil {
		e.freePlace()
		return nil, err
	}
	c.endpoint, c.idleLimit, c.expires = e, e.opts.Idle, e.expiry(time.Now())
	return c, nil
}

// expiry returns when a new connection is too old, or zero. The jitter keeps
// connections that were dialled together from ending together.
func (e *Endpoint) expiry(now time.Time) time.Time {
	if e.opts.TTL == 0 {
		return time.Time{}
	}
	return now.Add(e.opts.TTL - rand.N(e.opts.TTL/5+1))
}

// put takes back a connection whose exchange is complete, or reports false.
func (e *Endpoint) put(c *http1Conn) (kept bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case e.closed || c.stale(c.idleSince):
		return false
	case e.handOver(c):
	default:
		e.idle = append(e.idle, c)
		if !e.reaping {
			endpointsWithIdle.Store(e, nil)
			e.scheduleReap()
		}
	}
	return true
}

// handOver gives c, or with nil a place, to the call whose turn it is, if any waits.
func (e *Endpoint) handOver(c *http1Conn) bool {
	w := e.forConn.next()
	if w != nil {
		w.conn = c
		e.forConn.serve(w)
	}
	return w != nil
}

// freePlace frees the place of a connection that is closed or was never made.
func (e *Endpoint) freePlace() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.handOver(nil) {
		e.taken--
	}
}

// takeFreePlace is for a connection that had left its own.
func (e *Endpoint) takeFreePlace() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.taken >= e.opts.Size {
		return false
	}
	e.taken++
	return true
}

func (e *Endpoint) scheduleReap() {
	every := e.opts.Idle
	if e.opts.TTL > 0 {
		every = min(every, e.opts.TTL)
	}
	e.reaping = true
	if e.reaper == nil {
		e.reaper = time.AfterFunc(every/4, e.reap)
	} else {
		e.reaper.Reset(every / 4)
	}
}

func (e *Endpoint) reap() {
	now := time.Now()
	var old []*http1Conn
	e.mu.Lock()
	e.idle = slices.DeleteFunc(e.idle, func(c *http1Conn) bool {
		if !e.closed && !c.stale(now) {
			return false
		}
		old = append(old, c)
		return true
	})
	e.reaping = false
	if len(e.idle) > 0 {
		e.scheduleReap()
	} else if e.reaper != nil {
		e.reaper.Stop()
		endpointsWithIdle.Delete(e)
	}
	e.mu.Unlock()
	for _, c := range old {
		c.discard()
	}
}

// endpointsWithIdle is the set of each *Endpoint that may have an idle connection.
// It is of the whole process, as the limit on descriptors is.
var endpointsWithIdle sync.Map

// CloseIdle closes one HTTP/1.1 connection to any endpoint that has been idle
// for at least d, to free its descriptor. It reports whether there was one.
func CloseIdle(d time.Duration) bool {
	for e := range endpointsWithIdle.Range {
		if c := e.(*Endpoint).takeOldest(d); c != nil {
			c.discard()
			return true
		}
	}
	return false
}

func (e *Endpoint) takeOldest(d time.Duration) *http1Conn {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.idle) == 0 || time.Since(e.idle[0].idleSince) < d {
		return nil
	}
	c := e.idle[0]
	e.idle = slices.Delete(e.idle, 0, 1)
	return c
}
