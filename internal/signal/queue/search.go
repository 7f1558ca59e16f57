package queue

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

const (
	// searchBudget is how many failures a search may cause between two waits.
	searchBudget = 32
	// strikes is how often a batch fails before gw looks for a cause in its signals.
	strikes = 3
	// shortRun is how many signals in a row fail alone before gw takes them for a run.
	shortRun = 4
	// longRun is how far gw follows a run one by one, to keep the order of what comes after it.
	longRun = 64
	// maxRunBatches is how many batches of a run are parked for one failure each.
	maxRunBatches = 1024
	// runPause is how soon after one such batch the next must be taken, to count as the same run.
	runPause = time.Second
)

// search finds the signals that a sink refuses or fails, by halving. It sends
// the first held signals, so that the good ones keep their order.
type search struct {
	active bool
	span   int // how many of the first held signals failed together
	spent  int // failures since the last wait
	streak int // signals that have passed since the last that failed alone

	// The last batch that was halved for Split.
	cause          *sink.Cause
	signals, bytes int

	// For Suspect.
	strikes   int
	since     uint64 // the latest attempt that had begun at the first strike
	trials    int    // rounds of them
	proven    bool   // the sink works, so what fails alone is parked
	run       int    // signals in a row that have failed alone
	runEnds   bool   // the last held signal has passed, so the run ends before it
	backwards bool   // held is reversed, to reach the signals after a long run
}

// halve has the first half of a failed batch sent next.
func (s *sender) halve(a *attempt, r result) {
	d, f := &s.delivery, &s.delivery.search
	f.active, f.span, d.size = true, r.left, max(r.left/2, 1)
	f.cause, f.signals, f.bytes = nil, r.left, a.bytes
	if r.verdict == sink.Split {
		f.cause = r.cause
	}
	s.spend(a)
}

func (s *sender) spend(a *attempt) {
	f := &s.delivery.search
	f.spent++
	if f.spent >= searchBudget {
		s.backOff(a, 0)
	}
}

// narrow sizes the next attempt after n signals have passed.
func (s *sender) narrow(n int) {
	d, f := &s.delivery, &s.delivery.search
	f.streak += n
	f.run = 0
	switch {
	case f.span > n:
		f.span -= n
		d.size = max(f.span/2, 1)
	case f.span > 0:
		s.learnFromBatch()
		f.active, f.span, d.size = false, 0, len(d.held)
	case f.active:
		d.size = 2 * f.streak
	default:
		d.size = len(d.held)
	}
}

// widen sizes the next attempt after a signal has failed alone. It starts from the distance
// between the last two, so that a batch with many bad signals is not sent whole for each.
func (s *sender) widen(a *attempt) {
	d, f := &s.delivery, &s.delivery.search
	d.size = len(d.held)
	if f.active {
		d.size = max(2*f.streak, 1)
	}
	f.span, f.streak = 0, 0
	s.spend(a)
}

// suspect acts on a failure that may mean a bad signal or an outage. Until the
// sink has taken another signal, the batch is retried whole and holds its place.
func (s *sender) suspect(a *attempt, r result) {
	d, f := &s.delivery, &s.delivery.search
	f.strikes++
	inRun := f.strikes == 1 && s.noteFirstStrike()
	f.proven = f.proven || inRun || d.lane.isParked() || f.strikes >= strikes && (a.proven || d.delivered > 0 && r.cause.Itemized)
	switch {
	case !f.proven, r.retryAfter > 0:
		s.retry(a, r)
		if f.strikes >= strikes && r.retryAfter == 0 && s.tryOthers() {
			s.waitFor(a, 0)
		}
	case r.cause.Itemized:
		s.park(r.left, true)
		s.widen(a)
	case r.left == 1:
		s.park(1, true)
		s.widen(a)
		f.run++
		s.skipRun()
	case inRun && !s.tryLast():
		s.park(len(d.held), false)
	default:
		r.left = min(r.left, len(d.held))
		s.halve(a, r)
	}
}

// noteFirstStrike reports whether the batch belongs to a run: all of the one
// before it was parked, and the sink has taken a later signal.
func (s *sender) noteFirstStrike() (inRun bool) {
	o, d := s.owner, &s.delivery
	o.mu.Lock()
	defer o.mu.Unlock()
	d.search.since = o.attempts
	return d.lane.runBatches%maxRunBatches > 0 && d.lane.takenAt < d.lane.runUntil && s.queue.passedNumber > d.held[len(d.held)-1].number
}

// skipRun spares a run of bad signals a request each. It parks the rest of the
// batch, unless good signals end it. Each round of parked signals looks twice as far.
func (s *sender) skipRun() {
	d, f := &s.delivery, &s.delivery.search
	patience := shortRun
	if d.lane.isParked() {
		patience = s.parkedPatience()
	}
	switch {
	case f.run < patience || len(d.held) <= 1:
	case !f.runEnds && s.tryLast():
	case !f.runEnds || f.backwards:
		s.park(len(d.held), false)
	case f.run >= longRun:
		slices.Reverse(d.held)
		f.backwards, f.run = true, 0
	}
}

// tryLast sends the last held signal alone, and reports whether the run ends before it.
func (s *sender) tryLast() bool {
	d := &s.delivery
	d.search.runEnds = s.tryHeld(len(d.held) - 1)
	return d.search.runEnds
}

// learnFromBatch draws the lesson from a refused batch whose signals were then
// all taken: the fault lay in the batch, not in a signal.
func (s *sender) learnFromBatch() {
	o, f, l := s.owner, &s.delivery.search, &s.queue.learned
	var news bool
	o.mu.Lock()
	switch {
	case f.cause == nil:
	case f.cause.TooLarge:
		if l.maxBytes == 0 || f.bytes/2 < l.maxBytes {
			l.maxBytes = f.bytes/2 + 1
		}
	case f.signals <= 3: // so few went singly
		news = l.trust == 0 && !l.singles
		l.singles = l.trust == 0
		l.trust = max(l.trust-1, 0)
	}
	o.mu.Unlock()
	if news {
		o.log.Info().Str("route", o.route).Str("origin", s.queue.origin).Msg("the sink refuses batches; sending one signal per request")
	}
}
