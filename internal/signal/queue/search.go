package queue

import (
	"sort"
	"time"

	"github.com/gw/gw/internal/signal/sink"
)

const (
	// searchBudget is how many failures a search may cause between two waits.
	searchBudget = 32
	// failuresBeforeSearch is how often a batch fails before gw looks for a cause in its signals.
	failuresBeforeSearch = 3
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
	span   int     // how many of the first held signals failed together
	halved attempt // in which they did
	spent  int     // failures since the last wait
	streak int     // signals that have passed since the last that failed alone

	// For Suspect.
	failures  int
	since     uint64 // the latest attempt that had begun at the first failure
	trials    int    // rounds of them
	sinkWorks bool   // so what fails alone is parked
	run       int    // signals in a row that have failed alone
	runEnds   bool   // the last held signal has passed, so the run ends before it
}

// halve has the first half of a failed batch sent next.
func (s *sender) halve(a *attempt) {
	f := &s.search
	f.active, f.span, f.halved = true, min(a.left, len(s.held)), *a
	s.size = max(f.span/2, 1)
	s.spend()
}

func (s *sender) spend() {
	s.search.spent++
	if s.search.spent >= searchBudget {
		s.backOff(0)
	}
}

// narrow sizes the next attempt after n signals have passed.
func (s *sender) narrow(n int) {
	f := &s.search
	f.streak += n
	f.run = 0
	switch {
	case f.span > n:
		f.span -= n
		s.size = max(f.span/2, 1)
	case f.span > 0:
		s.learnFrom(&f.halved)
		f.active, f.span, s.size = false, 0, len(s.held)
	case f.active:
		s.size = 2 * f.streak
	default:
		s.size = len(s.held)
	}
}

// widen sizes the next attempt after a signal has failed alone. It starts from the distance
// between the last two, so that a batch with many bad signals is not sent whole for each.
func (s *sender) widen() {
	f := &s.search
	s.size = len(s.held)
	if f.active {
		s.size = max(2*f.streak, 1)
	}
	f.span, f.streak = 0, 0
	s.spend()
}

// suspect acts on a failure that may mean a bad signal or an outage. Until the
// sink has taken another signal, the batch is retried whole and holds its place.
func (s *sender) suspect(a *attempt) {
	f := &s.search
	f.failures++
	if f.failures == 1 {
		f.since = s.queue.attempts
	}
	inRun := f.failures == 1 && s.continuesRun()
	failsOften := f.failures >= failuresBeforeSearch
	othersPass := a.sinkWorks || s.delivered > 0 && a.cause.Itemized
	f.sinkWorks = f.sinkWorks || inRun || s.lane.isParked() || failsOften && othersPass
	switch {
	case !f.sinkWorks, a.retryAfter > 0:
		s.retry(a)
		if failsOften && a.retryAfter == 0 && s.tryOthers() {
			s.waitFor(0)
		}
	case a.cause.Itemized:
		s.park(a.left, true)
		s.widen()
	case a.left == 1:
		s.park(1, true)
		s.widen()
		f.run++
		s.skipRun()
	case inRun && !s.tryLast():
		s.park(len(s.held), false)
	default:
		s.halve(a)
	}
}

// continuesRun reports whether all of the batch before this one was parked, and the sink has taken a later signal.
func (s *sender) continuesRun() bool {
	l := s.lane
	return l.runBatches%maxRunBatches > 0 && l.takenAt < l.runUntil && s.origin.passedNumber > s.held[len(s.held)-1].number
}

// skipRun spares a run of bad signals a request each. It parks the rest of the
// batch, or if good signals end that, as much as trials show to be in the run.
func (s *sender) skipRun() {
	f := &s.search
	switch {
	case len(s.held) <= 1 || f.run < s.runLength():
	case !f.runEnds && !s.tryLast():
		s.park(len(s.held), false)
	case f.run >= longRun:
		s.park(sort.Search(len(s.held), s.tryHeld), false)
		f.run = 0
	}
}

// tryLast sends the last held signal alone, and reports whether the run ends before it.
func (s *sender) tryLast() bool {
	s.search.runEnds = s.tryHeld(len(s.held) - 1)
	return s.search.runEnds
}

// learnFrom takes a failed batch whose signals were then all taken. If the sink
// had refused it, the fault lay in the batch and not in a signal.
func (s *sender) learnFrom(a *attempt) {
	l := &s.origin.learned
	switch {
	case a.verdict != sink.Split:
	case a.cause.TooLarge:
		if l.maxBytes == 0 || a.bytes/2 < l.maxBytes {
			l.maxBytes = a.bytes/2 + 1
		}
	case a.left > 3: // some went together
	case l.trust > 0:
		l.singles = false
		l.trust--
	case !l.singles:
		l.singles = true
		s.queue.logUnlocked(s.queue.log.Info().Str("origin", s.origin.name), "the sink refuses batches; sending one signal per request")
	}
}
