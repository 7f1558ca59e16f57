package server

import (
	"errors"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/netloop"
	"github.com/gw/gw/internal/proto/buffer"
	"github.com/gw/gw/internal/proto/http1"
	"github.com/gw/gw/internal/task"
)

// maxPipelined is how many requests of one connection are served in one round.
const maxPipelined = 16

var errLeft = errors.New("the client left")

// connAction is what becomes of an HTTP/1 connection next.
type connAction uint8

const (
	keepOpen connAction = iota
	wait                // for its task's next wake
	closeNow            // the client has nothing more to send
	linger              // close; the client may still be sending
	reset               // close so that the response does not look whole
	switchToHTTP2
)

// serveHTTP1 serves requests until the connection must wait, or ends.
func (c *conn) serveHTTP1() {
	next := keepOpen
	for served := 0; next == keepOpen; served++ {
		if served == maxPipelined {
			c.task.WakeAtRoundEnd()
			return
		}
		if c.request == nil {
			next = c.readRequest(served > 0)
		}
		if c.request != nil {
			next = c.request.serve()
		}
	}
	switch next {
	case wait:
		return
	case switchToHTTP2:
		c.multiplexed = true
		c.serveHTTP2()
		return
	case closeNow:
		_ = c.socket.Finish(&c.task, c.server.Settings().BodyTimeout) // it closes either way
	case linger:
		c.linger()
	case reset:
		c.socket.Flush()
		c.socket.Break(true)
	}
	c.close()
}

// readRequest sets c.request if one has begun. justServed says that c.idleSince is the present.
func (c *conn) readRequest(justServed bool) connAction {
	settings := c.server.Settings()
	head, fault := c.in.Head(settings.MaxHeaderBytes)
	if len(c.in.Buffered()) == 0 {
		if !c.socket.WatchInput(&c.task) {
			return c.idle(settings, justServed)
		}
		if err := c.in.Fill(&c.socket, buffer.ReadSize); err != nil && !netloop.WouldBlock(err) {
			return closeNow
		}
		head, fault = c.in.Head(settings.MaxHeaderBytes)
	}
	start := time.Now()
	if len(c.in.Buffered()) == 0 {
		if start.Sub(c.idleSince) >= c.idleLimit(settings) { // blank lines are no request
			return closeNow
		}
		return keepOpen
	}
	c.server.Gate.markBusy(c)
	c.task.Reset()
	if head == nil && fault == nil {
		head, fault = c.awaitHead(settings, start.Add(settings.HeaderTimeout))
		start = time.Now() // a slow client's time must not be taken from the endpoint's
	}
	switch {
	case fault != nil && errors.Is(fault, errLeft):
		return closeNow
	case !c.used && !c.peer.TLS && string(head) == http1.Preface:
		return switchToHTTP2
	case !c.admit(&c.task, settings):
		return reset
	}
	c.request = c.newHTTP1Request(settings, start, head, fault)
	return keepOpen
}

func (c *conn) idleLimit(settings *Settings) time.Duration {
	if c.used {
		return settings.IdleTimeout
	}
	return settings.HeaderTimeout
}

// idle waits for the next request with no buffer, or ends the connection.
func (c *conn) idle(settings *Settings, justServed bool) connAction {
	c.in.Release()
	c.admit(&c.task, settings)
	limit, idled := c.idleLimit(settings), time.Duration(0)
	if !justServed {
		idled = time.Since(c.idleSince)
	}
	switch {
	case idled >= limit, c.task.AbortedBy(task.Shutdown|task.Cancelled) != nil:
		return closeNow
	case idled < parkAfter:
		limit = min(limit, parkAfter)
	case c.server.draining.Load() || c.dismissed.Load():
		return closeNow
	default:
		c.server.Gate.markIdle(c, c.idleSince)
	}
	c.task.WakeAt(c.idleSince.Add(limit))
	return wait
}

// awaitHead waits for the rest of a head, which counts as a request from its first wait on.
func (c *conn) awaitHead(settings *Settings, until time.Time) (head []byte, err error) {
	defer func() { c.memory.Give(budget.Requests, c.memory.Held(budget.Requests)) }()
	for head == nil && err == nil {
		size := max(c.in.Size(), buffer.ReadSize)
		if len(c.in.Buffered()) == size {
			size *= 2
		}
		if more := baseCost + size - c.memory.Held(budget.Requests); more > 0 {
			err = c.memory.Take(budget.Requests, more)
		}
		if err == nil {
			err = c.fill(&c.task, &c.memory, size, until)
		}
		if err == nil {
			head, err = c.in.Head(settings.MaxHeaderBytes)
		}
		if err == nil && head == nil && !time.Now().Before(until) {
			err = ErrSlow
		}
	}
	if errors.Is(err, ErrCut) || task.IsAbort(err) {
		return nil, errLeft
	}
	return head, err
}

// fill reads more of a request. Its error is ErrSlow, ErrEvicted, ErrCut or a task.Cause.
func (c *conn) fill(t *task.Task, memory *budget.Account, size int, until time.Time) error {
	for {
		var err error
		before, waits := len(c.in.Buffered()), !c.socket.WatchInput(t)
		if waits {
			err = awaitClient(t, memory, until)
		}
		if err == nil {
			err = c.in.Fill(&c.socket, size)
		}
		switch {
		case waits && memory.EndWait(len(c.in.Buffered())-before):
			return ErrEvicted
		case netloop.WouldBlock(err):
		case err == nil, errors.Is(err, ErrSlow), task.IsAbort(err):
			return err
		default:
			return ErrCut
		}
	}
}
