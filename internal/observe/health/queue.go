package health

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gw/gw/config"
	"github.com/gw/gw/internal/observe/status"
)

const (
	// spoolDegradedAt is the percentage of its limit from which a spool is near it.
	spoolDegradedAt = 80
	// hangingAfter is how long a batch may wait for a sink that takes no other meanwhile.
	hangingAfter = 5 * time.Second
)

// queue is what samples have shown of one signal route.
type queue struct {
	component                                      Component
	troubled                                       uint64 // signals that await a retry or were dead-lettered
	delivered, deadLettered, dropped, lost, noRoom windowCounter
}

func (q *queue) sample(now time.Time, s *status.Queue, limits config.Health) {
	c := Component{Kind: Signals, Name: s.Route, Status: Up}
	if s.Pending >= uint64(limits.LagDegradedAt)+s.Lingering {
		c.note(Impaired, fmt.Sprintf("%d signals are pending", s.Pending))
	}

	// Dead letters count for one window only, or gw would stay DEGRADED for letters that nobody wants.
	troubled := s.Retrying + q.deadLettered.increase(now, s.DeadLettered, limits.Window)
	switch {
	case troubled >= uint64(limits.ParkedDegradedAt):
		c.note(Impaired, fmt.Sprintf("%d signals await a retry or were dead-lettered", troubled))
	case troubled > q.troubled:
		c.note(Impaired, fmt.Sprintf("signals that await a retry or were dead-lettered grew from %d to %d", q.troubled, troubled))
	}
	q.component, q.troubled = c, troubled
}

// judge joins the last sample with what counts at once.
func (q *queue) judge(now time.Time, s *status.Queue, limits config.Health) Component {
	c := Component{Kind: Signals, Name: s.Route, Status: Up}
	q.judgeRoom(now, &c, s, limits.Window)
	if s.Parked > 0 {
		c.note(Impaired, fmt.Sprintf("%d signals are parked: the sink %s", s.Parked, cmp.Or(s.ParkedCause, "fails them")))
	}
	if n := q.dropped.increase(now, s.DroppedInAll(), limits.Window); n > 0 {
		c.note(Losing, fmt.Sprintf("%d signals were dropped in the last %v", n, limits.Window))
	}
	q.judgeDelivery(now, &c, s, limits)
	if q.component.Reason != "" {
		c.note(q.component.Harm, q.component.Reason)
	}
	return c
}

// judgeRoom looks at the queue, the spool and the dead-letter file.
func (q *queue) judgeRoom(now time.Time, c *Component, s *status.Queue, window time.Duration) {
	refused := s.Rejected["queue_full"] + s.Rejected["too_slow"] + s.Rejected["too_many_origins"]
	if n := q.noRoom.increase(now, refused, window); n > 0 {
		c.note(Losing, fmt.Sprintf("%d signals got 429 for lack of room in the last %v", n, window))
	}
	if s.SpoolMaxBytes > 0 && 100*s.SpoolBytes/s.SpoolMaxBytes >= spoolDegradedAt {
		c.note(Impaired, "the spool holds "+s.SpoolUse())
	}
	if s.SpoolError != "" {
		c.note(Outage, "signals get 503, because the spool cannot be written: "+s.SpoolError)
	}
	if n := q.lost.increase(now, s.DeadLetterErrors, window); n > 0 {
		c.note(Losing, fmt.Sprintf("%d dead letters could not be written: %s", n, s.DeadLetterError))
	}
	if s.DeadLetterError != "" && s.DeadLetterErrors == 0 {
		c.note(Impaired, "refused signals stay in the spool, because their dead letters cannot be written: "+s.DeadLetterError)
	}
}

// judgeDelivery says why signals wait. Parked ones go on failing, which says nothing of the sink.
func (q *queue) judgeDelivery(now time.Time, c *Component, s *status.Queue, limits config.Health) {
	failure, sending := s.SinkFailure, time.Duration(s.SendingAge*float64(time.Second))
	delivers := q.delivered.increase(now, s.Delivered, hangingAfter) > 0
	switch {
	case s.Paused && s.Pending > 0:
		c.note(Impaired, fmt.Sprintf("delivery is paused until the former process has drained, with %d waiting", s.Pending))
	case !failure.Since.IsZero() && s.Pending > s.Parked:
		harm := Losing
		if failure.Last.Sub(failure.Since) >= *limits.DownAfter {
			harm = Outage
		}
		c.note(harm, fmt.Sprintf("the sink %s; nothing is delivered for %s, with %d waiting",
			failure.Cause, roundDuration(age(now, failure.Since)), s.Pending))
	case sending >= hangingAfter && !delivers:
		c.note(Losing, fmt.Sprintf("the sink has not responded to a batch for %s, with %d waiting", roundDuration(sending), s.Pending))
	case failure.Cause != "" && s.Parked == 0 && max(c.Harm, q.component.Harm) > Harmless && age(now, failure.Last) <= limits.Window:
		c.note(Harmless, fmt.Sprintf("the sink %s, %s ago", failure.Cause, roundDuration(age(now, failure.Last))))
	}
}

// judgeOrphan is for signals that got 202, and that nothing sends until someone acts.
func judgeOrphan(o status.Orphan) Component {
	c := Component{Kind: Spool, Name: o.Route, Status: Up}
	c.note(Impaired, fmt.Sprintf("%d signals wait in %s for a route that the config no longer has; add it again, or see gw spool --help", o.Signals, o.Path))
	return c
}

// windowCounter turns a counter into its increase within a window. It holds at most one
// step for each second of that window.
type windowCounter struct {
	total uint64
	steps []step
}

type step struct {
	at time.Time
	by uint64
}

func (r *windowCounter) increase(now time.Time, total uint64, window time.Duration) (sum uint64) {
	if total < r.total { // the route was removed and came back
		*r = windowCounter{}
	}
	if total > r.total {
		if len(r.steps) == 0 || now.Sub(r.steps[len(r.steps)-1].at) >= time.Second {
			r.steps = append(r.steps, step{at: now})
		}
		r.steps[len(r.steps)-1].by += total - r.total
		r.total = total
	}
	for len(r.steps) > 0 && now.Sub(r.steps[0].at) > window {
		r.steps = r.steps[1:]
	}
	for _, s := range r.steps {
		sum += s.by
	}
	return sum
}
