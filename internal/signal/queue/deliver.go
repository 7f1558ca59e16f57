package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/upstream/retry"
)

// untimedAttempt bounds an attempt that neither attempt_timeout nor a ttl does.
const untimedAttempt = 30 * time.Second

// delivery is a sender's work on the signals that it has taken.
type delivery struct {
	lane *lane     // nil between deliveries
	held []*signal // neither settled nor parked yet, in order
	size int       // how many of them the next attempt has, at most

	delivered, parked int
	oldest            time.Duration // when the first signal was accepted
	sendingSince      time.Duration // when the attempt under way began, or never

	lastFailure *sink.Cause
	repeating   bool // the next attempt repeats the one that failed
	backoffs    int  // since the last success
	retryAt     time.Duration
	skipWait    bool // a reload has ended the wait for retryAt
	hasTurn     bool // to send parked signals
	search      search
}

// attempt is one batch, and what became of it.
type attempt struct {
	part  []*signal // an entry becomes nil when its signal ends
	bytes int       // with their framing
	// sinkWorks says that the sink took a signal between the first failure of these and this attempt.
	sinkWorks bool

	delivered  int
	left       int          // signals that have not ended
	verdict    sink.Verdict // the highest of theirs
	cause      *sink.Cause
	retryAfter time.Duration
}

// deliver settles or parks every signal that the sender holds, in order.
func (s *sender) deliver() {
	began, signals := s.queue.now(), len(s.held)
	for len(s.held) > 0 {
		a := s.plan(s.held[:min(s.size, len(s.held))])
		now := s.queue.now()
		deadline, whole := s.prune(a.part, now)
		switch {
		case !whole:
		case now < s.retryAt && !s.skipWait:
			s.pause(min(s.retryAt, deadline) - now)
		case s.lane.isParked() && !s.hasTurn:
			s.hasTurn, s.retryAt = true, s.queue.bookTurns(1)
		default:
			s.skipWait = false
			s.send(&a)
			s.compact(len(a.part))
			s.chooseNext(&a)
		}
	}
	if s.delivered > 0 && !s.lane.isParked() {
		s.origin.rate.record(began, s.queue.now(), signals, s.retryAt != 0)
	}
}

// plan returns an attempt at as many of these signals as fit in a batch.
func (s *sender) plan(signals []*signal) attempt {
	room := s.origin.emptyBatch()
	for _, sig := range signals {
		if !room.add(sig) {
			break
		}
	}
	sinkWorks := s.search.failures > 0 && s.origin.passedAttempt > s.search.since
	return attempt{part: signals[:room.signals], bytes: room.bytes, sinkWorks: sinkWorks}
}

// mustEnd says why a signal may not be sent.
func (q *Queue) mustEnd(sig *signal, now time.Duration) (why reason, ends bool) {
	switch {
	case sig.deadline <= now:
		return expired, true
	case q.stopped, sig.stored() && q.backlog.keeping:
		return closed, true
	}
	most := q.config().MaxAttempts
	return failed, most > 0 && int(sig.failures) >= most
}

// prune drops those of the first held signals that must not be sent, and reports
// whether there were none. deadline is then the first of their deadlines.
func (s *sender) prune(part []*signal, now time.Duration) (deadline time.Duration, whole bool) {
	var ended [numReasons]list
	deadline, whole = never, true
	for i, sig := range part {
		if why, ends := s.queue.mustEnd(sig, now); ends {
			ended[why].push(sig)
			part[i], whole = nil, false
		}
		deadline = min(deadline, sig.deadline)
	}
	if whole {
		return deadline, true
	}
	s.compact(len(part))
	s.size, s.search.span = len(s.held), 0
	for why, signals := range ended {
		s.queue.drop(signals, reason(why), s.lastFailure)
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

// send makes an attempt, and ends the signals that the sink has taken or refused.
func (s *sender) send(a *attempt) {
	q, o := s.queue, s.origin
	q.attempts++
	number, retried := q.attempts, a.part[0].failures > 0
	s.callSink(a)
	var refusals []int
	for i, outcome := range s.outcomes {
		switch {
		case outcome.Verdict == sink.Delivered:
			q.endDelivered(a.part[i])
			a.part[i] = nil
			a.delivered++
		case outcome.Verdict == sink.Refused, outcome.Verdict == sink.Split && len(a.part) == 1:
			refusals = append(refusals, i)
		default:
			a.left++
			if outcome.Verdict > a.verdict {
				a.verdict, a.cause = outcome.Verdict, outcome.Cause
			}
		}
	}
	if a.verdict != sink.Postponed {
		q.batchSize.Record(int64(len(a.part)), 1)
		q.sinkRecord.note(a.delivered > 0, s.outcomes[0].Cause)
		if retried {
			q.ledger.retries++
		}
	}
	if a.delivered > 0 {
		q.sinkTakes, o.passedAttempt = true, max(o.passedAttempt, number)
		if len(a.part) > 1 {
			o.learned.trust = 2
		}
		q.flushSettled()
	}
	for _, i := range refusals {
		q.drop(listOf(a.part[i]), refused, s.outcomes[i].Cause)
		a.part[i] = nil
	}
}

// callSink fills s.outcomes.
func (s *sender) callSink(a *attempt) {
	q, b, settings := s.queue, &s.batch, s.queue.settings.Load()
	*b = sink.Batch{Signals: slices.Grow(b.Signals[:0], len(a.part))[:len(a.part)], Origin: s.origin.name, Lane: int(a.part[0].lane)}
	if s.repeating {
		b.Failure, b.Failures = s.lastFailure, int(a.part[0].failures)
	}
	latest, ctx := -never, q.backlog.sending
	for i, sig := range a.part {
		sig.lendTo(&b.Signals[i])
		latest = max(latest, sig.deadline)
		if sig.stored() {
			b.Stored = true
		} else {
			ctx = q.running
		}
	}
	now := q.now()
	switch timeout := settings.Signal.AttemptTimeout; {
	case timeout > 0:
		latest = min(latest, now+timeout)
	case latest-now > noTTL/2:
		latest = now + untimedAttempt
	}
	b.Deadline = q.epoch.Add(latest)
	s.outcomes = slices.Grow(s.outcomes[:0], len(a.part))[:len(a.part)]

	q.bodyBytes += int64(a.bytes)
	s.sendingSince = now
	q.unlocked(func() {
		a.retryAfter = settings.Sink.Send(ctx, b, s.outcomes)
		clear(b.Signals)
		s.recordWaits(a.part)
	})
	s.sendingSince = never
	q.bodyBytes -= int64(a.bytes)
	if s.repeating && q.now() >= a.part[0].deadline {
		s.keepLastCause()
	}
}

// keepLastCause is for an attempt that the signals' ttl has cut short, which says nothing new of the sink.
func (s *sender) keepLastCause() {
	for i, outcome := range s.outcomes {
		if outcome.Verdict == sink.Retry && errors.Is(outcome.Cause.Err, context.DeadlineExceeded) {
			s.outcomes[i].Cause = s.lastFailure
		}
	}
}

// recordWaits counts the delivered signals of one request together.
func (s *sender) recordWaits(part []*signal) {
	ended, delivered := s.queue.now(), 0
	for i, sig := range part {
		if s.outcomes[i].Verdict == sink.Delivered {
			delivered++
		}
		if delivered > 0 && (i == len(part)-1 || part[i+1].accepted != sig.accepted) {
			s.queue.wait.Record(int64(max(ended-sig.accepted, 0)), delivered)
			delivered = 0
		}
	}
}

// chooseNext decides how to go on after an attempt, whose signals that are left are now the first held.
func (s *sender) chooseNext(a *attempt) {
	if a.verdict == sink.Postponed {
		s.waitFor(a.retryAfter)
		return
	}
	s.repeating = false
	s.delivered += a.delivered
	if a.left > 0 {
		s.lastFailure = a.cause
	}
	if s.lane.isParked() {
		s.endTurn(a.delivered > 0 && a.left == 0)
	}
	switch {
	case a.verdict == sink.Retry:
		s.retry(a)
	case a.verdict == sink.Suspect:
		s.suspect(a)
	case a.verdict == sink.Split:
		s.halve(a)
	case a.delivered > 0:
		s.backoffs = 0
		s.narrow(a.delivered)
	default:
		s.widen()
	}
}

// retry counts an attempt against the signals that it left, and has them sent again after a wait.
func (s *sender) retry(a *attempt) {
	q := s.queue
	s.size, s.repeating, q.sinkTakes = a.left, true, false
	for _, sig := range s.held[:a.left] {
		if sig.failures == 0 && !sig.parked {
			q.ledger.retrying++
		}
		sig.countFailure()
	}
	s.backOff(a.retryAfter)
	if s.held[0].failures >= failuresBeforeSearch {
		line := q.sinkLog.Warn().Str("origin", s.origin.name).Int("status", a.cause.Code).Err(a.cause.Err)
		q.logUnlocked(line, "the sink does not take a batch; gw goes on trying")
	}
}

func (s *sender) backOff(least time.Duration) {
	cfg := s.queue.config()
	backoff := retry.Backoff{Base: cfg.RetryBackoff, Max: cfg.MaxRetryBackoff}
	s.waitFor(max(backoff.Wait(s.backoffs), least))
	s.backoffs++
	s.search.spent = 0
}

func (s *sender) waitFor(wait time.Duration) { s.retryAt = s.queue.now() + min(wait, noTTL) }
