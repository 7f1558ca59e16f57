package queue

import (
	"net/http"
	"slices"
	"time"

	"github.com/gw/gw/internal/upstream/retry"
)

const (
	// maxRefusalText is how much of a sink's answer goes into a dead letter.
	maxRefusalText = 512
	// untimedAttempt bounds an attempt that neither attempt_timeout nor a ttl does.
	untimedAttempt = 30 * time.Second
)

// delivery is a sender's work on the signals that it has taken.
type delivery struct {
	lane *lane
	held []*signal // not settled yet, in order
	size int       // how many of them the next attempt has, at most

	last       cause
	avoid      string // the endpoint of the last failure
	waits      int    // since the last success
	retryAt    time.Duration
	moved      chan struct{} // of the settings under which retryAt was set
	storedOnly bool          // the attempt under way has no other signals
	search     search
}

// attempt is one request, as planned.
type attempt struct {
	*Settings
	part    []*signal
	bytes   int // at most, before gzip
	asArray bool
	number  uint64 // orders it among the route's attempts
	// witnessed says that the endpoint that refused the first signal alone has
	// taken another since.
	witnessed bool
}

// deliver settles every signal that the sender holds, in order.
func (s *sender) deliver() {
	o, d := s.owner, &s.delivery
	began, signals, delivered := o.now(), len(d.held), 0
	for len(d.held) > 0 {
		a := s.plan(0, d.size)
		now := o.now()
		deadline, whole := s.prune(&a, now)
		switch {
		case !whole:
		case now < d.retryAt && a.moved == d.moved:
			s.pause(min(d.retryAt, deadline)-now, a.moved)
		default:
			delivered += s.judge(&a, s.send(&a))
		}
	}
	if delivered > 0 {
		s.notePace(began, signals)
	}
}

// plan returns an attempt at up to n held signals, from an index on.
func (s *sender) plan(from, n int) attempt {
	o, q, d := s.owner, s.queue, &s.delivery
	o.mu.Lock()
	o.attempts++
	a := attempt{Settings: o.settings.Load(), asArray: q.learned.arrays, number: o.attempts, bytes: 1}
	a.witnessed = d.search.suspects > 0 && q.learned.passed[d.search.endpoint] > d.search.since
	limit := q.limit()
	s.oldest = d.held[0].accepted
	o.mu.Unlock()

	fit := 0
	for _, sig := range d.held[from:min(len(d.held), from+min(n, limit.signals))] {
		if fit > 0 && a.bytes+len(sig.data)+limit.framing > limit.bytes+1 {
			break
		}
		fit, a.bytes = fit+1, a.bytes+len(sig.data)+limit.framing
	}
	a.part = d.held[from : from+fit]
	return a
}

// prune drops the signals of an attempt that must not be sent, and reports
// whether there were none. deadline is then the first of their deadlines.
func (s *sender) prune(a *attempt, now time.Duration) (deadline time.Duration, whole bool) {
	o, d := s.owner, &s.delivery
	stopped, keeping := o.stopped(), o.backlog.keeping.Load()
	var ended [numReasons]list
	deadline, whole = never, true
	for i, sig := range a.part {
		switch {
		case sig.deadline <= now:
			ended[expired].push(sig)
		case stopped, keeping && sig.stored():
			ended[closed].push(sig)
		case a.Signal.MaxAttempts > 0 && int(sig.failures) >= a.Signal.MaxAttempts:
			ended[failed].push(sig)
		default:
			deadline = min(deadline, sig.deadline)
			continue
		}
		a.part[i], whole = nil, false
	}
	if whole {
		return deadline, true
	}
	d.compact(len(a.part))
	d.endSearch()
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

// send makes an attempt. The body lives only that long, so that a batch in
// backoff takes no more memory than its signals.
func (s *sender) send(a *attempt) Answer {
	o, d, b := s.owner, &s.delivery, &s.batch
	b.Lane, b.Avoid, b.Endpoint = d.lane.index, d.avoid, ""
	if d.search.pinned {
		b.Endpoint = d.search.endpoint
	}
	latest := -never
	d.storedOnly = true
	for _, sig := range a.part {
		latest = max(latest, sig.deadline)
		d.storedOnly = d.storedOnly && sig.stored()
	}
	now := o.now()
	switch timeout := a.Signal.AttemptTimeout; {
	case timeout > 0:
		latest = min(latest, now+timeout)
	case latest-now > noTTL/2:
		latest = now + untimedAttempt
	}
	b.Deadline = o.epoch.Add(latest)

	body := encode(b, &a.Signal, a.part, a.bytes, a.asArray)
	if body != nil {
		o.addBodyBytes(cap(body.B))
	}
	answer := a.Send(b)
	b.Body = nil
	if body != nil {
		o.addBodyBytes(-cap(body.B))
		putBody(body)
	}
	if cap(b.Scratch) > letterBytes {
		b.Scratch = nil
	}
	if !answer.Postponed {
		o.batchSize.Record(int64(len(a.part)), 1)
		if a.part[0].failures > 0 {
			o.ledger.retries.Add(1)
		}
	}
	return answer
}

// judge acts on the answer to the first held signals, and returns how many it delivered.
func (s *sender) judge(a *attempt, answer Answer) (delivered int) {
	d := &s.delivery
	if answer.Postponed {
		s.waitFor(a, answer.RetryAfter)
		return 0
	}
	if answer.Status/100 == 2 {
		return s.passed(a, answer)
	}
	d.last = causeOf(answer)
	retried, split := a.kindOf(answer)
	switch {
	case retried && split:
		s.suspect(a, answer)
	case retried:
		d.search.acquit()
		s.retry(a, answer)
	case split && len(a.part) > 1:
		s.halve(a, answer.Status)
	default:
		return s.refused(a, answer)
	}
	return 0
}

// kindOf says which of the route's lists an answer other than 2xx is in.
func (a *attempt) kindOf(answer Answer) (retried, split bool) {
	return answer.Status == 0 || slices.Contains(a.Signal.RetryOn, answer.Status), slices.Contains(a.Signal.SplitOn, answer.Status)
}

func causeOf(answer Answer) cause {
	return cause{status: answer.Status, text: string(answer.Body[:min(len(answer.Body), maxRefusalText)]), err: answer.Err}
}

// passed acts on a 2xx for the first held signals.
func (s *sender) passed(a *attempt, answer Answer) (delivered int) {
	d := &s.delivery
	sent := len(a.part)
	delivered, again := s.settleAccepted(a, answer)
	d.compact(sent)
	if len(again) > 0 {
		d.endSearch()
		d.size = len(again)
		s.owner.markFailed(again, d.last)
		s.backOff(a, 0)
		return delivered
	}
	d.waits, d.avoid = 0, ""
	s.narrow(sent)
	return delivered
}

// settleAccepted settles what a 2xx has decided, and sets those entries of
// a.part to nil. It returns the signals that must go again.
func (s *sender) settleAccepted(a *attempt, answer Answer) (delivered int, again []*signal) {
	s.notePass(a, answer.Endpoint)
	if a.Signal.Format == "bulk" && !bulkTookAll(answer.Body) {
		return s.settleBulk(a, answer)
	}
	s.owner.delivered(a.part)
	clear(a.part)
	return len(a.part), nil
}

// refused drops signals after a final answer. A lone one is first tried as an
// array, since some sinks read nothing else.
func (s *sender) refused(a *attempt, answer Answer) (delivered int) {
	o, d := s.owner, &s.delivery
	ofContent := answer.Status == http.StatusBadRequest || answer.Status == http.StatusUnprocessableEntity
	if ofContent && len(a.part) == 1 && !a.asArray && a.Signal.Format == "json" {
		if a.part[0].deadline <= o.now() {
			return 0 // it ends as expired
		}
		a.asArray = true
		d.search.spent++
		second := s.send(a)
		retried, split := a.kindOf(second)
		switch {
		case second.Postponed:
			s.waitFor(a, second.RetryAfter)
			return 0
		case second.Status/100 == 2:
			s.learnArrays()
			return s.passed(a, second)
		case retried && !split:
			s.retry(a, second)
			return 0
		}
	}
	s.dropFirst(a)
	return 0
}

// dropFirst drops the signals of an attempt as refused.
func (s *sender) dropFirst(a *attempt) {
	d := &s.delivery
	var signals list
	for _, sig := range a.part {
		signals.push(sig)
	}
	d.held = d.held[len(a.part):]
	s.owner.drop(signals, refused, d.last)
	s.widen(a)
}

// retry has the same signals sent again later, if possible to another endpoint.
func (s *sender) retry(a *attempt, answer Answer) {
	d := &s.delivery
	d.size = len(a.part)
	if !d.lane.keyed() {
		d.avoid = answer.Endpoint
	}
	s.owner.markFailed(a.part, causeOf(answer))
	s.backOff(a, answer.RetryAfter)
}

func (s *sender) backOff(a *attempt, least time.Duration) {
	d := &s.delivery
	backoff := retry.Backoff{Base: a.Signal.RetryBackoff, Max: a.Signal.MaxRetryBackoff}
	s.waitFor(a, max(backoff.Wait(d.waits), least))
	d.waits++
	d.search.spent, d.search.permitted = 0, false
}

func (s *sender) waitFor(a *attempt, wait time.Duration) {
	s.delivery.retryAt, s.delivery.moved = s.owner.now()+min(wait, noTTL), a.moved
}

func (o *Queue) addBodyBytes(n int) {
	o.mu.Lock()
	o.bodyBytes += int64(n)
	o.mu.Unlock()
}
