package idempotency

import (
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/exchange"
	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
)

var errStillRunning = errors.New("the endpoint did not respond within Gw-Timeout; the command goes on, so ask again with the same key")

// detachedClient stands in for the client while a keyed command runs. The command
// belongs to its key, so it goes on when the client leaves or its Gw-Timeout ends.
type detachedClient struct {
	task    task.Task // the command's
	timeout time.Duration
	timer   *time.Timer // nil without a timeout
	status  chan int    // gets what the client was told when that ended
}

// detach must be followed by attach.
func detach(x *exchange.Exchange) *detachedClient {
	c := &detachedClient{timeout: x.Timeout}
	x.Task, x.Req.Once, x.Timeout = &c.task, true, 0
	if c.timeout == 0 {
		return c
	}
	x.Req.Fields = slices.Clone(x.Req.Fields).Without(wire.GwTimeout) // or the next hop would cut the command
	x.ID()
	// The command keeps x and this goroutine, so the 504 needs others.
	refuse := x.Phases.StandIn()
	c.status = make(chan int, 1)
	c.timer = time.AfterFunc(c.timeout-time.Since(x.Req.Start), func() { c.status <- refuse(exchange.TimedOut, errStillRunning) })
	return c
}

// attach reports whether the client has had its response meanwhile.
func (c *detachedClient) attach(x *exchange.Exchange) (responded bool) {
	responded = c.timer != nil && !c.timer.Stop()
	if responded {
		x.Status = <-c.status
		x.Refuse(exchange.TimedOut, errStillRunning)
	}
	c.task.Close()
	x.Task, x.Req.Once, x.Timeout = x.Req.Task, false, c.timeout
	x.Command.Transaction.Task = x.Task
	return responded
}
