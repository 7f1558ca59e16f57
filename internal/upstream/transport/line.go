package transport

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport/backlog"
)

// line is the calls that wait for a connection, or for a stream of one. Endpoint.mu guards it.
type line struct {
	first, last *waiter
	room        *atomic.Int64
	counted     int // of the waiters, in room
	backlog     backlog.Monitor
	// dialing is set while a dial is under way for them all. That wait is the endpoint's time, not gw's.
	dialing bool
}

// waiter is a call in line. It is its own list node, so that waiting allocates nothing.
type waiter struct {
	call       *Call
	prev, next *waiter
	counted    bool
	ticket     backlog.Ticket // once it is counted

	// How the wait has ended: with an error, a connection, an open stream, or else a place to dial in.
	ended bool
	err   error
	conn  *http1Conn
}

// join puts a call at the line's end or, with early, behind only the batches at its front.
func (l *line) join(call *Call, early bool) *waiter {
	if call.waiter == nil {
		call.waiter = new(waiter)
	}
	w := call.waiter
	*w = waiter{call: call, prev: l.last}
	if early {
		w.prev, w.next = nil, l.first
		for w.next != nil && w.next.call.Share > 0 {
			w.prev, w.next = w.next, w.next.next
		}
	}
	l.link(w.prev, w)
	l.link(w, w.next)
	return w
}

// link makes neighbours of a and b, of which nil is an end of the line.
func (l *line) link(a, b *waiter) {
	if a == nil {
		l.first = b
	} else {
		a.next = b
	}
	if b == nil {
		l.last = a
	} else {
		b.prev = a
	}
}

// count gives w a place among pool_waiters, or ends its wait.
func (l *line) count(w *waiter, now time.Time) {
	l.shedOldest(now)
	if l.room.Add(-1) < 0 {
		l.room.Add(1)
		l.end(w, wire.ErrBusy)
		return
	}
	call := w.call
	w.ticket = l.backlog.Join(backlog.Call{Deadline: call.Deadline, Latency: call.Latency, Batch: call.Share > 0}, now, l.counted == 0)
	w.counted = true
	l.counted++
}

// wait returns when w's wait has ended. It lets go of e.mu meanwhile.
func (e *Endpoint) wait(l *line, w *waiter, now time.Time) error {
	call := w.call
	for !w.ended {
		if !w.counted && !l.dialing && call.refusals == 0 {
			l.count(w, now)
			continue
		}
		deadline := call.deadline(now)
		e.mu.Unlock()
		err := call.Task.Wait(task.Earliest(deadline, now.Add(lookEvery)))
		now = time.Now()
		e.mu.Lock()
		switch {
		case w.ended:
		case err != nil:
			l.end(w, err)
		case !l.shed(w, now) && !now.Before(deadline):
			l.end(w, wire.ErrTimeout)
		}
	}
	return w.err
}

// next returns the waiter whose turn it is, or nil. It first refuses those that have waited too long.
func (l *line) next() *waiter {
	if l.counted == 0 {
		return l.first
	}
	now := time.Now()
	l.shedOldest(now)
	for l.first != nil {
		if w := l.choose(now); !l.shed(w, now) {
			return w
		}
	}
	return nil
}

func (l *line) choose(now time.Time) *waiter {
	if l.first.call.Share > 0 {
		return l.first
	}
	if l.backlog.UploadsLast(now) {
		for w := l.last; w != nil; w = w.prev {
			if w.call.Request.Upload == nil {
				return w
			}
		}
	}
	if l.backlog.Standing(now) {
		return l.last
	}
	return l.first
}

// serve ends the wait of one whose turn has come.
func (l *line) serve(w *waiter) {
	if w.counted {
		l.backlog.Serve()
		w.call.Queued += w.ticket.Waited(time.Now())
	}
	l.end(w, nil)
}

func (l *line) end(w *waiter, err error) {
	l.link(w.prev, w.next)
	if w.counted {
		l.counted--
		l.room.Add(1)
	}
	w.ended, w.err, w.prev, w.next = true, err, nil, nil
	w.call.Task.Wake()
}

func (l *line) shedOldest(now time.Time) {
	for l.first != nil && l.shed(l.first, now) {
		continue
	}
}

// shed refuses w if the backlog says so, and reports whether it did.
func (l *line) shed(w *waiter, now time.Time) bool {
	if !w.counted || !l.backlog.Sheds(&w.ticket, now) {
		return false
	}
	l.end(w, wire.ErrShed)
	return true
}

// noteStall reports whether anybody waits for what a stalled upload holds.
func (l *line) noteStall(now time.Time) bool {
	if l.counted > 0 {
		l.backlog.NoteStall(now)
	}
	return l.counted > 0
}
