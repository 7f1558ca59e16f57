package exchange

import (
	"time"
)

// overhead is the time that gw adds to a command: from the request's head to the
// first attempt, in the line for a connection, and from the response's head until
// that is passed on. Its times count from the request's start.
//
// A small command reads the clock once for it, before it is sent. Nothing else
// marks that moment.
type overhead struct {
	uploading time.Duration // the client's time, before sent
	sent      time.Duration
	responded bool
	passedOn  time.Duration // 0 if the response left in one write, as the request ended
}

// noteSent is called before each pool is tried.
func (x *Exchange) noteSent() {
	if x.overhead.sent == 0 {
		x.overhead.sent = time.Since(x.Req.Start)
	}
}

// NotePassedOn is called before gw waits for more of a response, or for its reply.
func (x *Exchange) NotePassedOn() {
	if x.overhead.responded && x.overhead.passedOn == 0 {
		x.overhead.passedOn = time.Since(x.Req.Start)
	}
}

// recordOverhead counts a command that its endpoint responded to.
func (x *Exchange) recordOverhead(took time.Duration) {
	o, transaction := &x.overhead, &x.Command.Transaction
	if !o.responded {
		return
	}
	if o.passedOn > 0 {
		took = o.passedOn
	}
	added := o.sent - o.uploading + transaction.Queued + took - transaction.Answered.Sub(x.Req.Start)
	x.Metrics.overhead.Record(int64(max(added, 0)), 1)
}
