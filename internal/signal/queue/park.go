package queue

import (
	"math"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

const (
	// The wait between two rounds of parked signals doubles within these bounds.
	firstRoundWait = time.Second
	maxRoundWait   = time.Minute
	// turnInterval keeps a route's failing requests for parked signals below 20 a second.
	turnInterval = 55 * time.Millisecond
	// periodsPerParkFor is how finely gw remembers when signals were parked.
	periodsPerParkFor = 16
)

// parking is the signals of one origin that the sink fails while it takes others.
// They go again in rounds, through a lane of their own. Between rounds the stored
// ones are only in the spool. The queue's lock guards it.
type parking struct {
	inRound   bool
	rounds    int
	wait      time.Duration // before the round after the next
	nextRound time.Duration
	cause     *sink.Cause
	// periods stand for a time in each signal, which a spool has no memory for.
	periods []period

	newest, roundEnd   int64         // the highest number, now and when the round began
	oldest, nextOldest time.Duration // the first acceptance, and that of those parked in this round
}

// period says that signals between two numbers were first parked until a moment.
type period struct {
	from, to     int64
	began, ended time.Duration
	round        int
}

// periodOf returns the latest one in which a signal may have been parked, or nil if that was before all.
func (p *parking) periodOf(number int64) *period {
	for i := len(p.periods) - 1; i >= 0; i-- {
		if p.periods[i].from <= number && number <= p.periods[i].to {
			return &p.periods[i]
		}
	}
	return nil
}

// overdue reports whether a signal has been parked for park_for. It errs towards no.
func (p *parking) overdue(sig *signal, parkFor, now time.Duration) bool {
	in := p.periodOf(sig.number)
	return sig.parked && (in == nil || now-in.ended >= parkFor)
}

// noteNew records that a signal is parked for the first time.
func (p *parking) noteNew(sig *signal, parkFor, now time.Duration) {
	if len(p.periods) == 0 {
		p.rounds, p.nextRound, p.newest, p.oldest, p.nextOldest = 0, never, sig.number, never, never
	}
	if len(p.periods) == 0 || now-p.periods[len(p.periods)-1].began > parkFor/periodsPerParkFor {
		p.periods = slices.DeleteFunc(p.periods, func(old period) bool { return now-old.ended >= parkFor })
		p.periods = append(p.periods, period{from: sig.number, to: sig.number, began: now})
	}
	last := &p.periods[len(p.periods)-1]
	last.from, last.to, last.ended, last.round = min(last.from, sig.number), max(last.to, sig.number), now, p.rounds
	p.newest = max(p.newest, sig.number)
	p.wait, p.nextRound = firstRoundWait, min(p.nextRound, now+firstRoundWait)
}

// park sets the first n held signals aside. One that has failed alone after
// park_for is dropped instead, which is the only way for a suspect to end so.
func (s *sender) park(n int, alone bool) {
	q, o := s.queue, s.origin
	now, parkFor := q.now(), q.config().ParkFor
	var overdue, left list
	for _, sig := range s.held[:n] {
		switch {
		case alone && o.parking.overdue(sig, parkFor, now):
			overdue.push(sig)
		case q.stopped:
			left.push(sig)
		default:
			o.park(sig, parkFor, now)
		}
	}
	s.held, s.parked, o.parking.cause = s.held[n:], s.parked+n, s.lastFailure
	q.flushSettled()
	q.drop(overdue, refused, s.lastFailure)
	q.drop(left, closed, s.lastFailure)
	if !s.lane.isParked() {
		line := q.parkLog.Warn().Str("origin", o.name).Stringer("sink", s.lastFailure)
		q.logUnlocked(line, "the sink fails some signals and takes others; they are parked, and gw goes on trying")
	}
}

func (o *originQueue) park(sig *signal, parkFor, now time.Duration) {
	q, p := o.queue, &o.parking
	if !sig.parked {
		p.noteNew(sig, parkFor, now)
		if sig.failures > 0 {
			q.ledger.retrying--
		}
		if sig.stored() {
			q.backlog.parkedLoaded++
		} else {
			q.ledger.parked++
		}
		sig.parked = true
	}
	sig.countFailure()
	p.oldest, p.nextOldest = min(p.oldest, sig.accepted), min(p.nextOldest, sig.accepted)
	if !sig.stored() {
		o.lanes[restingLane].push(sig)
		return
	}
	q.leaveOrigin(sig)
	q.unload(sig)
}

// parkedWaiting returns how many parked signals are in the lanes.
func (o *originQueue) parkedWaiting() int {
	return o.lanes[restingLane].waiting.len + o.lanes[parkedLane].waiting.len
}

// hasParked reports whether any signal of the origin is parked.
func (o *originQueue) hasParked() bool {
	return o.parkedWaiting()+o.lanes[parkedLane].sending > 0 || o.name == "" && o.queue.backlog.parked() > 0
}

// advanceRounds ends a round that has had all its signals, and starts one that is due.
func (o *originQueue) advanceRounds(now time.Duration) {
	q, p, l := o.queue, &o.parking, o.lanes[parkedLane]
	unread := o.name == "" && q.backlog.parked() > 0 && q.backlog.cursors[parkedLane].Number <= p.roundEnd
	switch {
	case !o.hasParked():
		*p = parking{}
	case p.inRound && l.waiting.len+l.sending == 0 && !unread:
		p.inRound, p.oldest = false, p.nextOldest
		p.wait = min(2*p.wait, maxRoundWait)
		p.nextRound = min(p.nextRound, now+p.wait)
	case !p.inRound && now >= p.nextRound:
		p.inRound, p.roundEnd, p.nextRound, p.nextOldest = true, p.newest, never, never
		p.rounds++
		for resting := o.lanes[restingLane]; resting.waiting.len > 0; {
			l.push(resting.pop())
		}
		if o.name == "" {
			q.backlog.cursors[parkedLane], l.blocked = spool.Position{}, false
		}
		o.wakeSender()
	}
}

// runLength returns how many signals in a row may fail alone before the rest of
// their batch is parked untried. Each round of parked signals looks twice as far.
func (s *sender) runLength() int {
	q, p := s.queue, &s.origin.parking
	switch {
	case !s.lane.isParked():
		return shortRun
	case p.overdue(s.held[0], q.config().ParkFor, q.now()):
		return math.MaxInt
	}
	return shortRun << min(max(p.rounds-1, 0), 20)
}

// bookTurns counts requests against the route's limit of failing ones, and returns when the first may go.
func (q *Queue) bookTurns(n int) (first time.Duration) {
	first = max(q.nextTurn, q.now())
	q.nextTurn = first + time.Duration(n)*turnInterval
	return first
}

// endTurn gives back the turn of a request that has passed, so that a mended
// sink gets its parked signals at full speed, and the next round soon.
func (s *sender) endTurn(passed bool) {
	s.hasTurn = false
	if !passed {
		s.waitFor(turnInterval) // other lanes get the place, however slow the failure was
		return
	}
	s.queue.nextTurn -= turnInterval
	s.origin.parking.wait = firstRoundWait / 2
}
