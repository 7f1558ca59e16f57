package transport

import (
	"time"

	"github.com/gw/gw/internal/task"
)

const (
	// sweepEvery is how often a connection with streams is checked.
	sweepEvery = 125 * time.Millisecond

	pingAfter = 2 * time.Second // of silence, with streams open
	// An endpoint that does not reply to a PING may only be busy, so it loses
	// new streams well before it loses those it has.
	retireAfter = 3 * time.Second
	deadAfter   = time.Minute
	// gRPC servers end a connection for a third PING within 5 minutes of the one
	// before, unless they sent headers or data in between.
	freePings  = 2
	politePing = 5*time.Minute + 10*time.Second
)

// watch is what the sweep knows of a connection. A request only sets flags in it.
type watch struct {
	failed bool // nothing more is read. The connection's task owns it

	// Since the last sweep:
	used  bool // a stream opened
	heard bool // bytes arrived

	// As of the last sweep:
	nextSweep     time.Time // or zero
	busy          bool      // it had streams
	starved       bool      // bodies that the endpoint does not read had used up the connection's window
	dataSent      int64
	messageFrames uint64

	expires    time.Time // or zero
	busyAt     time.Time // when it last had streams
	quietSince time.Time // since when a response is due, or zero
	pingAt     time.Time // of the last PING
	pinging    bool      // nothing was heard since
	asked      bool      // a stream opened since
	pings      int       // since the endpoint last sent headers or data
}

// sweep retires or ends the connection if that is due, and returns when to look again.
func (c *http2Conn) sweep(now time.Time) time.Time {
	switch {
	case c.fresh || c.closing:
		return time.Time{} // closeBy bounds these
	case c.nextSweep.IsZero() || now.Before(c.nextSweep):
		if c.used || c.nextSweep.IsZero() {
			c.nextSweep = task.Earliest(c.nextSweep, now.Add(sweepEvery))
		}
		return c.nextSweep
	}
	busy := c.places > 0
	if busy || c.busy || c.used {
		c.busyAt = now
	}
	c.starved = c.WindowShut() && c.DataSent() == c.dataSent
	c.checkAlive(now, busy)
	c.sendResets(now)
	c.Send()
	c.busy, c.used, c.heard, c.dataSent, c.messageFrames = busy, false, false, c.DataSent(), c.MessageFrames

	c.nextSweep = c.expires
	if !busy {
		c.nextSweep = task.Earliest(c.nextSweep, c.busyAt.Add(c.endpoint.opts.Idle))
	}
	if !c.nextSweep.IsZero() && !now.Before(c.nextSweep) {
		// One long stream must not shut the endpoint, so age alone waits for a replacement.
		c.retired, c.nextSweep = c.retired || !busy || c.endpoint.canSpareOne(), time.Time{}
	}
	if busy || c.pinging {
		c.nextSweep = task.Earliest(c.nextSweep, now.Add(sweepEvery))
	}
	return c.nextSweep
}

func (c *http2Conn) checkAlive(now time.Time, busy bool) {
	if c.MessageFrames != c.messageFrames && !c.pinging {
		c.pings = 0
	}
	c.asked = c.asked || c.used
	if c.heard {
		c.quietSince, c.pinging = time.Time{}, false
	}
	if busy || c.used && !c.heard {
		c.quietSince = task.Earliest(c.quietSince, now)
	}

	sincePing := now.Sub(c.pingAt)
	switch {
	case c.pinging && sincePing >= deadAfter:
		c.cut(errDead)
	case c.pinging:
		c.retired = c.retired || sincePing >= retireAfter
	case !busy || now.Sub(c.quietSince) < pingAfter:
	case c.pings == 0, c.pings < freePings && c.asked, sincePing >= politePing:
		c.Ping()
		c.pingAt, c.pinging, c.asked = now, true, false
		c.pings++
	case c.asked:
		// It cannot be asked whether it lives, so new streams go elsewhere.
		c.retired = true
	}
}
