package queue

import (
	"net/http"
)

const (
	// searchBudget is how many refusals a search may cause between two waits.
	searchBudget = 32
	// strikes is how often a batch fails before gw looks for a cause in its signals.
	strikes = 3
	// maxWitnessTrials is how many later signals are tried alone between two waits.
	maxWitnessTrials = 8
	// A suspect is dropped after this many more failures, once its endpoint has
	// taken another signal. Each suspect that passed after all adds one, up to maxDoubt.
	confirmations = 2
	maxDoubt      = 8
	// maxPassed bounds the endpoints whose last success a queue remembers.
	maxPassed = 4096
)

// search finds the signals that a sink refuses, by halving. It always sends the
// first held signals, so their order holds. The exception is a witness: a later
// signal that shows that the sink works, while the first ones fail alone.
type search struct {
	active bool
	span   int // how many of the first held signals were refused together
	spent  int // refusals since the last wait
	streak int // signals that have passed since the last drop

	// The last batch that was halved.
	status, signals, bytes int

	// For a status in both retry_on and split_on.
	strikes   int
	permitted bool   // to spend requests on a sink that takes nothing, until the next wait
	suspects  int    // how many of the first held signals have failed alone
	endpoint  string // where they did
	since     uint64 // the attempt in which the last of them did
	confirmed int    // failures of the first, since a witness passed
	rounds    int    // waits without a witness
	pinned    bool   // the next attempt goes to endpoint
}

// acquit forgets the suspects, whose failures an outage may explain.
func (f *search) acquit() { f.suspects, f.confirmed, f.rounds, f.pinned = 0, 0, 0, false }

// endSearch has all the held signals sent together again.
func (d *delivery) endSearch() { d.size, d.search = len(d.held), search{spent: d.search.spent} }

// halve has the first half of a refused batch sent next.
func (s *sender) halve(a *attempt, status int) {
	d, f := &s.delivery, &s.delivery.search
	f.active, f.span, d.size = true, len(a.part), len(a.part)/2
	f.status, f.signals, f.bytes = status, len(a.part), a.bytes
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
	f.strikes = 0
	f.streak += n
	switch {
	case f.suspects > 0:
		s.learn(func(l *learned) { l.doubt = min(l.doubt+1, maxDoubt) })
		d.endSearch()
	case f.span > n:
		f.span -= n
		d.size = max(f.span/2, 1)
	case f.span > 0:
		s.learnFromBatch()
		d.endSearch()
	case f.active:
		d.size = 2 * f.streak
	default:
		d.size = len(d.held)
	}
}

// widen sizes the next attempt after a drop. It starts from the distance between
// the last two, so that a batch with many bad signals is not sent whole for each.
func (s *sender) widen(a *attempt) {
	d, f := &s.delivery, &s.delivery.search
	f.suspects = max(f.suspects-len(a.part), 0)
	f.confirmed, f.rounds, f.pinned = 0, 0, f.suspects > 0
	d.size = max(2*f.streak, 1)
	if f.suspects > 0 {
		d.size = 1
	}
	if !f.active {
		d.size = len(d.held)
	}
	f.span, f.streak = 0, 0
	s.spend(a)
}

// suspect acts on a status that may mean a bad signal or an outage.
func (s *sender) suspect(a *attempt, answer Answer) {
	d, f := &s.delivery, &s.delivery.search
	f.strikes++
	switch {
	case !f.active && f.strikes < strikes, answer.RetryAfter > 0 && len(a.part) > 1:
		s.retry(a, answer)
		return
	case len(a.part) > 1 && s.maySearch(a):
		s.halve(a, answer.Status)
		return
	case len(a.part) > 1:
		s.retry(a, answer)
		return
	}

	f.active, f.pinned, d.size, d.avoid = true, true, 1, ""
	if f.suspects == 0 || answer.Endpoint != f.endpoint {
		f.suspects, f.endpoint, f.confirmed = 1, answer.Endpoint, 0
		s.noteLoneFailure()
	} else if a.witnessed {
		s.confirm(a)
		return
	}
	if answer.RetryAfter == 0 && s.findWitness(a) {
		return
	}
	s.retry(a, answer)
	// Ever more rarely, see whether the fault is this endpoint's alone.
	f.rounds++
	if f.rounds&(f.rounds-1) == 0 {
		f.pinned, d.avoid = false, f.endpoint
	}
}

func (s *sender) confirm(a *attempt) {
	f := &s.delivery.search
	var doubt int
	s.learn(func(l *learned) { doubt = l.doubt })
	f.confirmed++
	if f.confirmed >= confirmations+doubt {
		s.dropFirst(a)
	} else {
		s.spend(a)
	}
}

// noteLoneFailure has only attempts that begin from now on count as witnesses.
func (s *sender) noteLoneFailure() {
	s.learn(func(l *learned) {
		s.delivery.search.since = s.owner.attempts
		if l.passed == nil {
			l.passed = map[string]uint64{}
		}
	})
}

// maySearch lets one sender at a time search while the sink takes nothing, so
// that an outage costs few more requests than the retries do.
func (s *sender) maySearch(a *attempt) bool {
	f := &s.delivery.search
	s.learn(func(l *learned) {
		if now := s.owner.now(); !f.permitted && now >= l.searchAt {
			f.permitted, l.searchAt = true, now+min(a.Signal.MaxRetryBackoff, noTTL)
		}
	})
	return f.permitted
}

// findWitness sends the signals after the suspects, one by one, to their
// endpoint, and reports whether one has passed.
func (s *sender) findWitness(first *attempt) bool {
	o, d, f := s.owner, &s.delivery, &s.delivery.search
	for range maxWitnessTrials {
		if !s.hasLaterSignal() || !s.maySearch(first) || !s.holdLaterSignal() {
			return false
		}
		a := s.plan(f.suspects, 1)
		if sig := a.part[0]; sig.deadline <= o.now() || a.Signal.MaxAttempts > 0 && int(sig.failures) >= a.Signal.MaxAttempts {
			f.suspects++ // it is dropped when its turn comes
			continue
		}
		answer := s.send(&a)
		retried, split := a.kindOf(answer)
		switch {
		case answer.Status/100 == 2:
			s.settleAccepted(&a, answer)
			d.compact(f.suspects + 1)
			d.waits = 0
			return true
		case retried && !split, answer.Endpoint != f.endpoint:
			return false
		}
		f.suspects++
		s.noteLoneFailure()
	}
	return false
}

func (s *sender) hasLaterSignal() bool {
	o, d := s.owner, &s.delivery
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.stopped() && !o.backlog.keeping.Load() && (len(d.held) > d.search.suspects || d.lane.waiting.len > 0)
}

// holdLaterSignal takes one more signal from the lane, if all that are held are suspects.
func (s *sender) holdLaterSignal() bool {
	o, d := s.owner, &s.delivery
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(d.held) == d.search.suspects && d.lane.waiting.len > 0 {
		d.held = append(d.held, d.lane.pop())
	}
	return len(d.held) > d.search.suspects
}

// learn reads or changes what the queue knows of its receiver.
func (s *sender) learn(use func(*learned)) {
	s.owner.mu.Lock()
	defer s.owner.mu.Unlock()
	use(&s.queue.learned)
}

func (s *sender) notePass(a *attempt, endpoint string) {
	s.learn(func(l *learned) {
		l.searchAt = 0
		if len(a.part) > 1 {
			l.trust = 2
		}
		if len(l.passed) >= maxPassed {
			clear(l.passed)
		}
		if l.passed != nil {
			l.passed[endpoint] = max(l.passed[endpoint], a.number)
		}
	})
}

func (s *sender) learnArrays() {
	s.learn(func(l *learned) { l.arrays, l.singles = true, false })
	s.owner.log.Info().Str("route", s.owner.route).Str("origin", s.queue.origin).
		Msg("the receiver refuses a lone object; sending arrays")
}

// learnFromBatch draws the lesson from a refused batch whose signals were then
// all taken: the fault lay in the batch, not in a signal.
func (s *sender) learnFromBatch() {
	f := &s.delivery.search
	var news bool
	s.learn(func(l *learned) {
		switch {
		case f.status == http.StatusRequestEntityTooLarge && (l.maxBytes == 0 || f.bytes/2 < l.maxBytes):
			l.maxBytes = f.bytes/2 + 1
		case f.status == http.StatusBadRequest && f.signals <= 3 && !l.arrays: // so few went singly
			news = l.trust == 0 && !l.singles
			l.singles = l.trust == 0
			l.trust = max(l.trust-1, 0)
		}
	})
	if news {
		s.owner.log.Info().Str("route", s.owner.route).Str("origin", s.queue.origin).
			Msg("the receiver refuses batches; sending one signal per request")
	}
}
