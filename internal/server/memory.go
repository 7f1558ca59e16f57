package server

import (
	"fmt"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/task"
)

// What the parts with no buffer of their own to measure count as: stacks, state and
// small buffers. bench/ measures them.
const (
	plainConnCost = 8 << 10
	tlsConnCost   = 20 << 10
	baseCost      = 16 << 10 // of a request
	// headCopies is how often a head is in memory: as it came, parsed, rewritten, and on its way out.
	headCopies = 4
)

// ErrEvicted is the ErrSlow of a request that was ended to make room.
var ErrEvicted = fmt.Errorf("%w, and others need its share of limits.buffer_bytes, its other memory or its descriptor", ErrSlow)

// requestCost is what a request counts as in budget.Requests, whoever responds to it.
func requestCost(headSize int) int { return baseCost + headCopies*headSize }

// countedSize is what a buffer of a connection or stream counts as. A small one is
// part of what any request costs, and leaves the budget alone.
func countedSize(size int) int {
	if size <= buffer.ReadSize {
		return 0
	}
	return size
}

// admitConn counts a new connection. If there is no room, it takes the place of an idle one.
func (g *Gate) admitConn(c *conn, settings *Settings) bool {
	cost := plainConnCost
	if settings.TLS != nil || settings.Tunnels != nil && !settings.TCP { // either reads a ClientHello
		cost = tlsConnCost
	}
	c.memory.Open(&g.Budget, c)
	if c.memory.TryTake(budget.Connections, cost) {
		return true
	}
	if !g.closeIdleClient() {
		g.Budget.CountRefusal(budget.Connections)
		return false
	}
	c.memory.Overdraw(budget.Connections, cost)
	return true
}

// Leave implements budget.Owner.
func (c *conn) Leave() { c.task.Leave() }

// awaitClient waits until t is woken for more of a request, or returns why it must not.
// An EndWait must follow, with what has come.
func awaitClient(t *task.Task, memory *budget.Account, until time.Time) error {
	now := time.Now()
	memory.BeginWait(t, now)
	if !now.Before(until) {
		return ErrSlow
	}
	return t.Wait(until)
}
