package h2client

import (
	"math"
	"time"

	"github.com/gw/gw/internal/proto/h2"
	"github.com/gw/gw/internal/proto/wire"
)

const (
	never = time.Duration(math.MaxInt64)

	// sweepEvery lets each wait look at its caller within wire.Tick, though not
	// before half of that.
	sweepEvery = wire.Tick / 2
	// minSweepGap makes deadlines that fall close together share a sweep.
	minSweepGap = time.Millisecond

	pingAfter = 2 * time.Second // of silence, with streams open
	// An endpoint that leaves a PING unanswered may only be busy, so it loses
	// new streams well before it loses those it has.
	retireAfter = 3 * time.Second
	deadAfter   = time.Minute
	// gRPC servers end a connection for a third PING within 5 minutes of the one
	// before, unless they sent headers or data in between.
	freePings  = 2
	politePing = 5*time.Minute + 10*time.Second
)

func after(t, d time.Duration) time.Duration { return t + min(d, never-t) }

// watch is what the sweep knows of a connection. The request path only sets
// flags in it, and so never reads the clock.
type watch struct {
	// Since the last sweep:
	used    bool // a stream opened
	heard   bool // bytes arrived
	served  bool // headers or data arrived
	granted bool // the connection's send window grew

	// starved is set while bodies that the endpoint does not read have used up
	// the connection's send window.
	starved bool

	expires    time.Duration
	busy       bool          // it had streams at the last sweep
	busyAt     time.Duration // when it last had streams
	quietSince time.Duration // since when an answer is due, or never
	pingAt     time.Duration // of the last PING
	pinging    bool          // nothing was heard since
	asked      bool          // a stream opened since
	pings      int           // since it last served
	wrote      int64         // conn.written at wroteAt
	wroteAt    time.Duration
}

func newWatch(now time.Duration) watch {
	return watch{expires: never, quietSince: never, busyAt: now, wroteAt: now}
}

// sweepBy makes sure of a sweep at or before a moment.
func (c *Client) sweepBy(at time.Duration) {
	if at >= c.sweepAt {
		return
	}
	c.sweepAt = at
	d := max(at-time.Since(c.epoch), minSweepGap)
	if c.timer == nil {
		c.timer = time.AfterFunc(d, c.sweep)
	} else {
		c.timer.Reset(d)
	}
}

// sweep is the client's one timer. It wakes the waits that are due and looks
// after the connections.
func (c *Client) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, next := time.Since(c.epoch), never
	for _, q := range [...]*queue{&c.signals, &c.commands} {
		for s := q.first; s != nil; s = s.next {
			next = min(next, s.nudge(now))
		}
	}
	for _, cn := range c.conns {
		for _, open := range cn.streams {
			next = min(next, open.Stream.nudge(now))
		}
		next = min(next, cn.tend(now))
	}
	c.sweepAt = never
	c.sweepBy(next)
	c.dispatch()
}

// nudge wakes the stream's caller if that is due, and returns when to look again.
func (s *stream) nudge(now time.Duration) time.Duration {
	next := now + sweepEvery
	switch {
	case s.wakeAt > next:
	case s.exact && s.wakeAt > now:
		return s.wakeAt
	default:
		s.wake.Signal()
	}
	return next
}

// tend retires or ends the connection if that is due, and returns when to
// look again.
func (cn *conn) tend(now time.Duration) time.Duration {
	if cn.fresh || cn.closing {
		return now + sweepEvery // the socket's deadline bounds these
	}
	busy := len(cn.streams) > 0
	if busy || cn.busy || cn.used {
		cn.busyAt = now
	}
	cn.starved = cn.sendWindow <= 0 && !cn.granted
	cn.checkAlive(now, busy)
	cn.sendResets(now)
	cn.busy, cn.used, cn.heard, cn.served, cn.granted = busy, false, false, false, false

	next := cn.expires
	if idle := cn.client.opts.Idle; idle > 0 && !busy {
		next = min(next, after(cn.busyAt, idle))
	}
	if next <= now {
		// One long stream must not shut the endpoint, so age alone waits for a replacement.
		cn.retired, next = cn.retired || !busy || cn.client.canSpareOne(), never
	}
	if busy || cn.pinging {
		next = min(next, now+sweepEvery)
	}
	return next
}

func (cn *conn) checkAlive(now time.Duration, busy bool) {
	if cn.written != cn.wrote || cn.written == cn.taken || !cn.busy {
		cn.wrote, cn.wroteAt = cn.written, now
	} else if now-cn.wroteAt >= deadAfter {
		cn.cut(errNotReading)
		return
	}

	if cn.served && !cn.pinging {
		cn.pings = 0
	}
	cn.asked = cn.asked || cn.used
	if cn.heard {
		cn.quietSince, cn.pinging = never, false
	}
	if busy || cn.used && !cn.heard {
		cn.quietSince = min(cn.quietSince, now)
	}

	sincePing := now - cn.pingAt
	switch {
	case cn.pinging && sincePing >= deadAfter:
		cn.cut(errDead)
	case cn.pinging:
		cn.retired = cn.retired || sincePing >= retireAfter
	case !busy || now-cn.quietSince < pingAfter:
	case cn.pings == 0, cn.pings < freePings && cn.asked, sincePing >= politePing:
		cn.sendWords(h2.FramePing, 0, 0, 0)
		cn.pingAt, cn.pinging, cn.asked = now, true, false
		cn.pings++
	case cn.asked:
		// It cannot be asked whether it lives, so new streams go elsewhere.
		cn.retired = true
	}
}
