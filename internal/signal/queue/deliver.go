package queue

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/upstream/retry"
)

// untimedAttempt bounds an attempt that neither attempt_timeout nor a ttl does.
const untimedAttempt = 30 * time.Second

// delivery is a sender's work on the signals that it has taken.
type delivery struct {
	lane *lane
	held []*signal // neither settled nor parked yet, in order
	size int       // how many of them the next attempt has, at most

	delivered, parked int

	last    *sink.Cause // of the last failure
	again   bool        // the next attempt repeats that one
	waits   int         // since the last success
	retryAt time.Duration
	moved   chan struct{} // of the settings under which retryAt was set
	search  search
}

// attempt is one batch, as planned.
type attempt struct {
	*Settings
	part   []*signal
	bytes  int    // with their framing
	number uint64 // orders it among the route's attempts
	// proven says that the sink has taken a signal since it first failed these.
	proven bool
}

// result is what an attempt has left to do.
type result struct {
	verdict    sink.Verdict // the highest of those that did not end their signal
	left       int          // such signals, which are now the first of the part
	delivered  int
	cause      *sink.Cause
	retryAfter time.Duration
}

// deliver settles or parks every signal that the sender holds, in order.
func (s *sender) deliver() {
	o, d := s.owner, &s.delivery
	began, signals := o.now(), len(d.held)
	for len(d.held) > 0 {
		a := s.plan(d.held[:min(d.size, len(d.held))])
		now := o.now()
		deadline, whole := s.prune(&a, now)
		switch {
		case !whole:
		case now < d.retryAt && a.moved == d.moved:
			s.pause(min(d.retryAt, deadline)-now, a.moved)
		case d.lane.isParked() && !s.takeTurn(&a):
		default:
			r := s.send(&a)
			d.compact(len(a.part))
			s.judge(&a, r)
		}
	}
	if d.delivered > 0 && !d.lane.isParked() {
		s.notePace(began, signals)
	}
}

// plan returns an attempt at as many of these signals as fit in a batch.
func (s *sender) plan(signals []*signal) attempt {
	o, q, d := s.owner, s.queue, &s.delivery
	o.mu.Lock()
	o.attempts++
	a := attempt{Settings: o.settings.Load(), number: o.attempts, bytes: 1}
	a.proven = d.search.strikes > 0 && q.passedAttempt > d.search.since
	limit := q.limit()
	o.mu.Unlock()

	fit := 0
	for _, sig := range signals[:min(len(signals), limit.signals)] {
		if fit > 0 && a.bytes+len(sig.data)+limit.framing > limit.bytes+1 {
			break
		}
		fit, a.bytes = fit+1, a.bytes+len(sig.data)+limit.framing
	}
	a.part = signals[:fit]
	return a
}

// mustEnd says why a signal may not be sent.
func (o *Queue) mustEnd(sig *signal, a *attempt, now time.Duration) (why reason, ends bool) {
	switch {
	case sig.deadline <= now:
		return expired, true
	case o.stopped.Load(), sig.stored() && o.backlog.keeping.Load():
		return closed, true
	}
	return failed, a.Signal.MaxAttempts > 0 && int(sig.failures) >= a.Signal.MaxAttempts
}

// prune drops the signals of an attempt that must not be sent, and reports
// whether there were none. deadline is then the first of their deadlines.
func (s *sender) prune(a *attempt, now time.Duration) (deadline time.Duration, whole bool) {
	o, d := s.owner, &s.delivery
	var ended [numReasons]list
	deadline, whole = never, true
	for i, sig := range a.part {
		if why, ends := o.mustEnd(sig, a, now); ends {
			ended[why].push(sig)
			a.part[i], whole = nil, false
		}
		deadline = min(deadline, sig.deadline)
	}
	if whole {
		return deadline, true
	}
	d.compact(len(a.part))
	d.size, d.search.span = len(d.held), 0
	for why, signals := range ended {
		o.drop(signals, reason(why), d.last)
	}
	return deadline, false
}

// compact removes the nil entries among the first n held signals.
func (d *delivery) compact(n int) {
	first := n
	for _, sig := range slices.Backward(d.held[:n]) {
		if sig != nil {
			first--
			d.held[first] = sig
		}
	}
	d.held = d.held[first:]
}

// send makes an attempt, and ends the signals that the sink has taken or
// refused. Their entries in a.part become nil.
func (s *sender) send(a *attempt) (r result) {
	o, d := s.owner, &s.delivery
	retried := a.part[0].failures > 0
	if d.search.backwards { // a batch keeps its order whichever end the search works from
		slices.Reverse(a.part)
		defer slices.Reverse(a.part)
	}
	r.retryAfter = s.callSink(a)
	s.passed = s.passed[:0]
	for i, outcome := range s.outcomes {
		sig := a.part[i]
		switch {
		case outcome.Verdict == sink.Delivered:
			s.passed, a.part[i] = append(s.passed, sig), nil
		case outcome.Verdict == sink.Refused, outcome.Verdict == sink.Split && len(a.part) == 1:
			o.drop(list{head: sig, tail: sig, len: 1}, refused, outcome.Cause)
			a.part[i] = nil
		default:
			r.left++
			if outcome.Verdict > r.verdict {
				r.verdict, r.cause = outcome.Verdict, outcome.Cause
			}
		}
	}
	if r.verdict != sink.Postponed {
		o.batchSize.Record(int64(len(a.part)), 1)
		if retried {
			o.ledger.retries.Add(1)
		}
	}
	r.delivered = len(s.passed)
	d.delivered += r.delivered
	o.delivered(s, a)
	return r
}

// callSink fills s.outcomes.
func (s *sender) callSink(a *attempt) (retryAfter time.Duration) {
	o, d, b := s.owner, &s.delivery, &s.batch
	*b = sink.Batch{Signals: b.Signals[:0], Origin: s.queue.origin, Lane: int(a.part[0].lane)}
	if d.again {
		b.Failure, b.Failures = d.last, int(a.part[0].failures)
	}
	latest, ctx := -never, a.storedSending
	for _, sig := range a.part {
		b.Signals = append(b.Signals, sink.Signal{Data: sig.data, ID: sig.envelopeID(), Serial: sig.id})
		latest = max(latest, sig.deadline)
		if sig.stored() {
			b.Stored = true
		} else {
			ctx = o.running
		}
	}
	now := o.now()
	switch timeout := a.Signal.AttemptTimeout; {
	case timeout > 0:
		latest = min(latest, now+timeout)
	case latest-now > noTTL/2:
		latest = now + untimedAttempt
	}
	b.Deadline = o.epoch.Add(latest)
	s.outcomes = slices.Grow(s.outcomes[:0], len(a.part))[:len(a.part)]

	o.bodyBytes.Add(int64(a.bytes))
	s.sendingSince.Store(int64(now))
	retryAfter = a.Sink.Send(ctx, b, s.outcomes)
	s.sendingSince.Store(int64(never))
	o.bodyBytes.Add(-int64(a.bytes))
	clear(b.Signals)
	return retryAfter
}

// judge decides how to go on after an attempt at the first held signals.
func (s *sender) judge(a *attempt, r result) {
	d := &s.delivery
	if r.verdict == sink.Postponed {
		s.waitFor(a, r.retryAfter)
		return
	}
	d.again = false
	if r.left > 0 {
		d.last = r.cause
	}
	if d.lane.isParked() {
		s.endTurn(a, r.delivered > 0 && r.left == 0)
	}
	switch {
	case r.verdict == sink.Retry:
		s.retry(a, r)
	case r.verdict == sink.Suspect:
		s.suspect(a, r)
	case r.verdict == sink.Split:
		s.halve(a, r)
	case r.delivered > 0:
		d.waits = 0
		s.narrow(r.delivered)
	default:
		s.widen(a)
	}
}

// retry has the signals that an attempt left sent again after a wait.
func (s *sender) retry(a *attempt, r result) {
	d := &s.delivery
	d.size, d.again = r.left, true
	s.owner.markFailed(d.held[:r.left], r.cause)
	s.backOff(a, r.retryAfter)
}

func (s *sender) backOff(a *attempt, least time.Duration) {
	d := &s.delivery
	backoff := retry.Backoff{Base: a.Signal.RetryBackoff, Max: a.Signal.MaxRetryBackoff}
	s.waitFor(a, max(backoff.Wait(d.waits), least))
	d.waits++
	d.search.spent = 0
}

func (s *sender) waitFor(a *attempt, wait time.Duration) {
	s.delivery.retryAt, s.delivery.moved = s.owner.now()+min(wait, noTTL), a.moved
}
