package server

import (
	"container/list"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/task"
)

const (
	// leastReserve is the smallest number of descriptors that clients leave free.
	leastReserve = 64
	// countEvery is the least time between two counts of the open descriptors.
	countEvery = 100 * time.Millisecond
	// countPause is that time for each descriptor, since a count of many takes long.
	countPause = 20 * time.Microsecond
	// closeWait is how long a new connection waits before it looks for another to close.
	closeWait = 20 * time.Millisecond
)

// Gate holds the limits that all listeners share: on connections, on file
// descriptors, and on memory.
type Gate struct {
	Open, Max atomic.Int64
	Refused   atomic.Uint64
	overUDP   atomic.Int64 // of Open; they take no descriptor
	// Descriptors is the limit of the process, or 0 for none.
	Descriptors atomic.Int64
	// Shortages counts the connections and commands that found only the reserve
	// free, and Reclaimed the connections that were closed for them.
	Shortages, Reclaimed atomic.Uint64

	// CloseIdleEndpoint closes a connection to an endpoint that has been idle so long, if there
	// is one.
	CloseIdleEndpoint func(time.Duration) bool

	Budget budget.Budget

	mu     sync.Mutex
	idle   list.List     // of idleConn; the longest idle first
	closed chan struct{} // nil unless somebody waits for a connection to close

	countMu    sync.Mutex
	countAgain time.Time
	others     int64 // descriptors that were not clients' or endpoints', at the last count
}

// idleConn is a connection with no request.
type idleConn struct {
	conn  *conn
	since time.Time
}

// DescriptorLimit returns how many descriptors the process may open, or 0 if that is not known.
func DescriptorLimit() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int64(min(limit.Cur, 1<<31))
}

// Reserve returns how many descriptors are kept for endpoints, probes, files and the admin port.
func (g *Gate) Reserve() int64 {
	limit := g.Descriptors.Load()
	return min(max(limit/8, leastReserve), limit/2)
}

// short reports whether only the reserve is free.
func (g *Gate) short(t *task.Task) bool {
	limit := g.Descriptors.Load()
	g.countMu.Lock()
	defer g.countMu.Unlock()
	if start := time.Now(); start.After(g.countAgain) {
		t.Leave()
		all := countDescriptors(limit)
		g.others = max(all-g.sockets(), 0)
		g.countAgain = start.Add(max(countEvery, time.Duration(all)*countPause))
	}
	return g.sockets()+g.others >= limit-g.Reserve()
}

// sockets counts the connections of clients and to endpoints.
func (g *Gate) sockets() int64 { return g.Open.Load() - g.overUDP.Load() + netloop.Dialled() }

func countDescriptors(limit int64) int64 {
	dir, err := os.Open("/dev/fd")
	if errors.Is(err, syscall.EMFILE) {
		return limit
	} else if err != nil {
		return 0
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // a part is the best guess there is
	return int64(len(names))
}

// awaitDescriptor holds a new connection back until it leaves the reserve whole, or stop is closed.
func (g *Gate) awaitDescriptor(t *task.Task, stop <-chan struct{}) {
	// Clients always get as many as the reserve, which also spares most gateways the count.
	short := func() bool { return g.Descriptors.Load() > 0 && g.Open.Load() >= g.Reserve() && g.short(t) }
	if !short() {
		return
	}
	t.Leave()
	g.Shortages.Add(1)
	for closed := g.nextClose(); short(); closed = g.nextClose() {
		g.reclaim()
		select {
		case <-closed:
		case <-time.After(closeWait):
		case <-stop:
			return
		}
	}
}

// HasDescriptor reports whether a command may open a connection to an endpoint.
// inflight counts it too. It closes an idle connection if it must.
func (r *Request) HasDescriptor(inflight int64) bool {
	if inflight <= leastReserve/4 {
		return true
	}
	g := r.Peer.conn.server.Gate
	limit, reserve := g.Descriptors.Load(), g.Reserve()
	if limit == 0 || inflight <= reserve/4 || g.sockets() < limit-reserve {
		return true
	}
	g.Shortages.Add(1)
	closed := g.nextClose()
	switch {
	case g.closeIdleClient():
	case g.CloseIdleEndpoint(0):
		for g.sockets() > limit-reserve && g.CloseIdleEndpoint(0) {
			continue // another command has taken the descriptor that was freed
		}
		return true
	case !g.closeSlowestUpload():
		return false
	}
	select { // a client's close takes a moment, which a burst would outrun
	case <-closed:
	case <-time.After(closeWait):
	}
	return true
}

// reclaim begins to close a connection for the sake of a new client, and reports whether there was one.
func (g *Gate) reclaim() bool {
	return g.closeIdleClient() || g.CloseIdleEndpoint(parkAfter) || g.closeSlowestUpload()
}

// closeIdleClient begins to close the connection that has been idle longest.
func (g *Gate) closeIdleClient() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	first := g.idle.Front()
	if first == nil || time.Since(first.Value.(idleConn).since) < parkAfter {
		return false
	}
	c := g.idle.Remove(first).(idleConn).conn
	c.unwanted.Store(true)
	c.task.Abort(task.Cancelled)
	g.Reclaimed.Add(1)
	return true
}

func (g *Gate) closeSlowestUpload() bool {
	ok := g.Budget.EvictSlowest(func(owner budget.Owner) bool {
		t, ownsConn := owner.(*http1Request)
		if ownsConn {
			t.conn.unwanted.Store(true)
		}
		return ownsConn
	})
	if ok {
		g.Reclaimed.Add(1)
	}
	return ok
}

// markIdle offers c to reclaim, until markBusy. Calls of the two for one connection must not overlap.
func (g *Gate) markIdle(c *conn, since time.Time) {
	if c.idleEntry == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		c.idleEntry = g.idle.PushBack(idleConn{c, since})
	}
}

func (g *Gate) markBusy(c *conn) {
	if c.idleEntry != nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.idle.Remove(c.idleEntry) // harmless if reclaim has
		c.task.Withdraw(task.Cancelled)
		c.idleEntry = nil
	}
}

func (g *Gate) nextClose() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed == nil {
		g.closed = make(chan struct{})
	}
	return g.closed
}

// leave follows the close of a connection.
func (g *Gate) leave(c *conn) {
	g.markBusy(c)
	c.memory.Close()
	g.Open.Add(-1)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed != nil {
		close(g.closed)
		g.closed = nil
	}
}
