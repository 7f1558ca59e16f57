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
	resting   lane // those in memory that wait for the next round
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
	o, q, d, p := s.owner, s.queue, &s.delivery, &s.queue.parking
	part := d.held[:n]
	d.held, d.parked = d.held[n:], d.parked+n
	if d.search.backwards {
		slices.Reverse(part)
	}
	var overdue, left list
	o.mu.Lock()
	now, parkFor := o.now(), o.config().ParkFor
	p.cause = d.last
	for _, sig := range part {
		switch {
		case alone && p.overdue(sig, parkFor, now):
			overdue.push(sig)
		case o.stopped.Load():
			left.push(sig)
		default:
			q.park(sig, parkFor, now)
		}
	}
	o.resumeLoading()
	o.noteDrained()
	o.mu.Unlock()
	o.drop(overdue, refused, d.last)
	o.drop(left, closed, d.last)
	if !d.lane.isParked() && o.parkLog.due(now) {
		o.log.Warn().Str("route", o.route).Str("origin", q.origin).Stringer("sink", d.last).
			Msg("the sink fails some signals and takes others; they are parked, and gw goes on trying")
	}
}

func (q *originQueue) park(sig *signal, parkFor, now time.Duration) {
	o, p := q.owner, &q.parking
	if !sig.parked {
		p.noteNew(sig, parkFor, now)
		if sig.failures > 0 {
			o.ledger.retrying--
		}
		if sig.stored() {
			o.backlog.parkedLoaded++
		} else {
			o.ledger.parked++
		}
		sig.parked = true
	}
	sig.countFailure()
	p.oldest, p.nextOldest = min(p.oldest, sig.accepted), min(p.nextOldest, sig.accepted)
	if !sig.stored() {
		p.resting.push(sig)
		return
	}
	o.leaveQueue(sig)
	o.unload(sig)
}

// hasParked reports whether any signal of the origin is parked.
func (q *originQueue) hasParked() bool {
	l := q.lane(parkedLane)
	return l.waiting.len+l.sending+q.parking.resting.waiting.len > 0 || q.origin == "" && q.owner.backlog.parked() > 0
}

// advanceRounds ends a round that has had all its signals, and starts one that is due.
func (q *originQueue) advanceRounds(now time.Duration) {
	o, p, l := q.owner, &q.parking, q.lane(parkedLane)
	unread := q.origin == "" && o.backlog.parked() > 0 && o.backlog.cursors[parkedLane].Number <= p.roundEnd
	switch {
	case !q.hasParked():
		*p = parking{}
	case p.inRound && l.waiting.len+l.sending == 0 && !unread:
		p.inRound, p.oldest = false, p.nextOldest
		p.wait = min(2*p.wait, maxRoundWait)
		p.nextRound = min(p.nextRound, now+p.wait)
	case !p.inRound && now >= p.nextRound:
		p.inRound, p.roundEnd, p.nextRound, p.nextOldest = true, p.newest, never, never
		p.rounds++
		for p.resting.waiting.len > 0 {
			l.push(p.resting.pop())
		}
		if q.origin == "" {
			o.backlog.cursors[parkedLane], l.blocked = spool.Position{}, false
		}
		q.wakeSender()
	}
}

// parkedPatience returns how many parked signals in a row may fail alone before
// the rest of their batch is left to the next round.
func (s *sender) parkedPatience() int {
	o, d, p := s.owner, &s.delivery, &s.queue.parking
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(d.held) > 0 && p.overdue(d.held[0], o.config().ParkFor, o.now()) {
		return math.MaxInt
	}
	return shortRun << min(max(p.rounds-1, 0), 20)
}

// takeTurn reports whether parked signals may be sent now. If not, it books the route's next turn.
func (s *sender) takeTurn(a *attempt) bool {
	o := s.owner
	if s.hasTurn {
		return true
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	wait := max(o.nextTurn-o.now(), 0)
	o.nextTurn = o.now() + wait + turnInterval
	s.hasTurn = true
	s.waitFor(a, wait)
	return wait == 0
}

// endTurn gives back the turn of a request that has passed, so that a mended
// sink gets its parked signals at full speed, and the next round soon.
func (s *sender) endTurn(a *attempt, passed bool) {
	o := s.owner
	s.hasTurn = false
	if !passed {
		s.waitFor(a, turnInterval) // other lanes get the place, however slow the failure was
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.nextTurn -= turnInterval
	s.queue.parking.wait = firstRoundWait / 2
}
