package h2client

import (
	"slices"
	"time"
)

// A request that the endpoint did not process goes again until it has spent
// its tries. A GOAWAY from an endpoint that served other streams is routine,
// and may meet the same request many times.
const (
	maxSpent    = 32
	costRoutine = 1
	costRefusal = 8
)

func (c *Client) queueOf(s *stream) *queue {
	if s.signal {
		return &c.signals
	}
	return &c.commands
}

func (c *Client) waiting() bool { return c.commands.first != nil || c.signals.first != nil }

// live counts the connections that take new streams, or soon will.
func (c *Client) live() (n int) {
	for _, cn := range c.conns {
		if !cn.retired {
			n++
		}
	}
	return n
}

// canSpareOne reports whether new streams would still have somewhere to go if a connection retired.
func (c *Client) canSpareOne() bool { return len(c.conns) < c.opts.Size || c.live() > 1 }

// pick returns the oldest connection with room for s, or nil. Filling one
// before the next makes the largest writes and lets the spare ones idle out.
func (c *Client) pick(s *stream) *conn {
	for _, cn := range c.conns {
		if cn != s.refuser && cn.hasRoom(s) {
			return cn
		}
	}
	if s.refuser != nil && s.refuser.hasRoom(s) && len(c.conns) >= c.opts.Size {
		return s.refuser
	}
	return nil
}

// dispatch places waiting calls, closes the connections that are done, and
// dials if calls still wait. Whatever frees a stream or retires a connection
// calls it before it unlocks.
func (c *Client) dispatch() {
	c.place(&c.signals)
	c.place(&c.commands)

	paused := false
	for i := len(c.conns) - 1; i >= 0; i-- {
		cn := c.conns[i]
		if len(cn.streams) == 0 && (cn.retired || c.closed && !c.waiting()) {
			cn.shut()
		} else if !cn.retired && cn.maxStreams() == 0 {
			paused = true // more connections would only be told the same
		}
	}

	switch {
	case !c.waiting():
		if len(c.conns) == 0 && c.timer != nil {
			c.timer.Stop()
			c.sweepAt = never
		}
	case !c.dialing && !paused && len(c.conns) < c.opts.Size:
		c.dialing = true
		go c.dial()
	}
}

func (c *Client) place(q *queue) {
	for s := c.nextWaiting(q); s != nil; s = c.nextWaiting(q) {
		cn := c.pick(s)
		if cn == nil {
			return
		}
		if s.endWait() {
			cn.open(s)
		}
	}
}

func (c *Client) dial() {
	deadline := time.Now().Add(c.opts.Connect)
	nc, err := c.opts.Dial(deadline)

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.dialed(err)
	} else {
		c.start(nc, deadline)
	}
	c.dispatch()
}

// dialed ends the one dial under way. Its failure is that of every waiting
// call, which is then free to try another endpoint.
func (c *Client) dialed(err error) {
	c.dialing = false
	if err == nil {
		return
	}
	for _, q := range [...]*queue{&c.signals, &c.commands} {
		for q.first != nil {
			q.first.fail(err)
		}
	}
}

func (c *Client) forget(cn *conn) {
	if i := slices.Index(c.conns, cn); i >= 0 {
		c.conns = slices.Delete(c.conns, i, i+1)
	}
}

// again takes a stream that the endpoint says it did not process off its
// connection and puts it first in line for another, or fails it with cause.
func (c *Client) again(s *stream, cost int, cause error) {
	s.conn.detach(s)
	if s.answered { // the endpoint contradicts itself
		s.fail(cause)
		return
	}
	s.sent = false
	s.spent += cost
	if s.spent >= maxSpent || !s.repeatable {
		s.fail(cause)
		return
	}
	c.queueOf(s).pushFront(s)
}
