package proxy

import (
	"errors"
	"slices"
	"time"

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
func detach(x *exchange) *detachedClient {
	c := &detachedClient{timeout: x.timeout}
	x.task, x.req.Once, x.timeout = &c.task, true, 0
	if c.timeout == 0 {
		return c
	}
	x.req.Fields = slices.Clone(x.req.Fields).Without(wire.GwTimeout) // or the next hop would cut the command
	x.id()
	// The command keeps x and this goroutine, so the 504 needs others.
	late := &exchange{arrival: x.arrival, filters: x.filters}
	late.task = x.req.Task
	late.binding, late.filters.x, late.filters.request.Caller = nil, late, &late.filters
	late.filters.bodyRefusal = timedOut // the body is the command's, so no editor may read it
	c.status = make(chan int, 1)
	c.timer = time.AfterFunc(c.timeout-time.Since(x.req.Start), func() { c.respondTimedOut(late) })
	return c
}

func (c *detachedClient) respondTimedOut(x *exchange) {
	defer func() { c.status <- x.status }()
	defer x.survive(func() {}) // an editor may panic
	if x.req.Version != "2" {
		x.req.Fault = errStillRunning // this closes the connection, whose next request would wait for the command
	}
	respond(x, nil, x.refuse(timedOut, errStillRunning))
}

// attach reports whether the client has had its response meanwhile.
func (c *detachedClient) attach(x *exchange) (responded bool) {
	responded = c.timer != nil && !c.timer.Stop()
	if responded {
		x.status = <-c.status
		x.refuse(timedOut, errStillRunning)
	}
	c.task.Close()
	x.task, x.req.Once, x.timeout = x.req.Task, false, c.timeout
	x.command.transaction.Task = x.task
	return responded
}
