package server

import (
	"fmt"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/proto/buffer"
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

// holdsMessage reports whether a request holds more than every request does.
func holdsMessage(a *budget.Account) bool {
	return a.Held(budget.Bodies) > 0 || a.Held(budget.Responses) > 0
}

// admitConn counts a new connection. If there is no room, it takes the place of an idle one.
func (g *Gate) admitConn(c *conn, settings *Settings) bool {
	cost := plainConnCost
	if settings.TLS != nil {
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

// Evict implements budget.Owner, for a head that is still arriving.
func (c *conn) Evict() { c.sock.StopRead() }
