package queue

import (
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/observe/status"
	"github.com/gw/gw/internal/signal/deadletter"
	"github.com/gw/gw/internal/signal/sink"
	"github.com/gw/gw/internal/signal/spool"
)

// reason is why an accepted signal was dropped.
type reason uint8

const (
	expired reason = iota // its time ran out
	refused               // by the sink, or it still failed after park_for
	failed                // max_attempts were used up
	closed                // the drain ran out of time
	damaged               // its record in the spool could not be read
	numReasons
)

var reasons = [numReasons]string{"expired", "refused", "failed", "closed", "damaged"}

// Rejection is why signals were never accepted.
type Rejection uint8

// The rejections. Reserve and Wait count the first six themselves, once for each signal.
const (
	QueueFull Rejection = iota
	TooSlow
	TooManyOrigins
	TooLarge
	Closing
	Unstored // the disk failed
	Malformed
	Forbidden
	Unsupported // a method or an encoding
	BufferFull  // no room in limits.buffer_bytes
	numRejections
)

var rejections = [numRejections]string{
	"queue_full", "too_slow", "too_many_origins", "too_large", "closed", "unstored", "malformed", "forbidden", "unsupported", "buffer_full",
}

// Drop is an accepted signal that will not be delivered.
type Drop struct {
	Route, Origin, Reason string
	Signal                []byte // without its envelope; valid during the call; nil if it is damaged
}

// ledger changes only under the queue's lock, so that it always balances.
type ledger struct {
	accepted, delivered, pending, retrying uint64
	dropped                                [numReasons]uint64
	parked                                 int64 // of the pending ones in memory alone; the spool counts its own
	retries                                atomic.Uint64
	dropCause                              *sink.Cause
}

// Reject counts a request that was refused before its signals were known, as one.
func (o *Queue) Reject(reason Rejection) { o.rejected[reason].Add(1) }

// dropping is what the signals of one drop share.
type dropping struct {
	sink.Cause // the last, if any
	reason     reason
	at         time.Duration
	file       *deadletter.File // for those that are not stored; or nil
}

// delivered ends the signals that a sender's attempt has passed.
func (o *Queue) delivered(by *sender, a *attempt) {
	if len(by.passed) == 0 {
		return
	}
	now, q := o.now(), by.queue
	for _, s := range by.passed {
		o.wait.Record(int64(max(now-s.accepted, 0)), 1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ledger.delivered += uint64(len(by.passed))
	o.sinkTakes = true
	q.passedAttempt = max(q.passedAttempt, a.number)
	q.passedNumber = max(q.passedNumber, by.passed[len(by.passed)-1].number)
	if len(a.part) > 1 {
		q.learned.trust = 2
	}
	for _, s := range by.passed {
		o.leaveQueue(s)
		o.settle(s, Delivered)
		o.store.put(s)
	}
	clear(by.passed)
	o.flushSettled()
}

// drop ends signals that the caller owns. It must not hold the lock. A stored
// signal ends only once its dead letter is on the disk, and never as closed.
func (o *Queue) drop(signals list, why reason, last *sink.Cause) {
	if signals.len == 0 {
		return
	}
	d := &dropping{reason: why, at: o.now(), file: o.settings.Load().DeadLetter}
	if last != nil {
		d.Cause = *last
	}
	for s := signals.head; s != nil; s = s.next {
		s.drop = d
		if !s.stored() {
			o.report(s)
		}
	}
	fate := Dropped
	if why == expired {
		fate = Expired
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ledger.dropCause = last
	for signals.len > 0 {
		s := signals.pop()
		o.leaveQueue(s)
		switch {
		case !s.stored():
			o.ledger.dropped[why]++
			o.settle(s, fate)
			o.keepLetter(s)
		case why == closed:
			o.unload(s)
			o.rewind() // in case a reload has the signals sent after all
		default:
			o.keepLetter(s)
		}
	}
	// Loading goes on for one signal at a time, and those add up behind a write that hangs.
	if o.letters.err != nil || o.letters.bytes > int64(o.config().QueueBytes)/4*3 {
		o.shedLetters(never, o.letterRoom(), (*signal).stored)
	}
	o.flushSettled()
}

// report tells the log, which never sees a signal's content, and the observer.
func (o *Queue) report(s *signal) {
	q, d := s.queue, s.drop
	n := q.drops.Add(1)
	level := o.log.Debug
	if n == 1 || n%100 == 0 {
		level = o.log.Warn
	}
	line := level().Str("route", o.route).Str("origin", q.origin).Str("reason", reasons[d.reason]).Uint64("drops", n)
	if d.Code != 0 {
		line.Int("status", d.Code)
	}
	line.Err(d.Err).Msg("signal dropped")
	if o.onDrop != nil {
		_, data := s.unwrap()
		o.onDrop(Drop{Route: o.route, Origin: q.origin, Reason: reasons[d.reason], Signal: data})
	}
}

// reportDamaged tells the observer of signals whose bytes are gone. The spool has logged them.
func (o *Queue) reportDamaged(signals int64) {
	if o.onDrop == nil {
		return
	}
	for range signals {
		o.onDrop(Drop{Route: o.route, Reason: reasons[damaged]})
	}
}

func (o *Queue) leaveQueue(s *signal) {
	s.queue.pending--
	s.queue.bytes -= s.cost()
	s.queue.used = never // the sweeper puts a time to it
	switch {
	case s.parked && !s.stored():
		o.ledger.parked--
	case !s.parked && s.failures > 0:
		o.ledger.retrying--
	}
}

// settle ends a signal. flushSettled must follow before the lock is let go.
func (o *Queue) settle(s *signal, fate Fate) {
	o.ledger.pending--
	if s.stored() {
		o.backlog.noteUnloaded(s)
		o.backlog.settled = append(o.backlog.settled, spool.Settled{Number: s.number, Bytes: len(s.data) - int(s.start)})
	}
	s.receipt.settle(fate)
	s.receipt = nil
}

func (o *Queue) flushSettled() {
	if b := &o.backlog; len(b.settled) > 0 {
		b.spool.Settle(b.settled)
		b.pending -= uint64(len(b.settled))
		b.settled = b.settled[:0]
	}
	o.resumeLoading()
	o.noteDrained()
}

// markFailed counts an attempt against signals that will go again.
func (o *Queue) markFailed(part []*signal, last *sink.Cause) {
	o.mu.Lock()
	o.sinkTakes = false
	for _, s := range part {
		if s.failures == 0 && !s.parked {
			o.ledger.retrying++
		}
		s.countFailure()
	}
	o.mu.Unlock()
	if part[0].failures >= strikes && o.sinkLog.due(o.now()) {
		o.log.Warn().Str("route", o.route).Str("origin", part[0].queue.origin).Int("status", last.Code).Err(last.Err).
			Msg("the sink does not take a batch; gw goes on trying")
	}
}

// Status returns the state of the queue at one moment.
func (o *Queue) Status() status.Queue {
	st := status.Queue{
		Route:     o.route,
		Dropped:   make(map[string]uint64, numReasons),
		Rejected:  make(map[string]uint64, numRejections),
		Retries:   o.ledger.retries.Load(),
		BatchSize: o.batchSize.Histogram(),
		Wait:      o.wait.Histogram(),
	}
	for r, name := range rejections {
		st.Rejected[name] = o.rejected[r].Load()
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for r, name := range reasons {
		st.Dropped[name] = o.ledger.dropped[r]
	}
	st.Accepted, st.Delivered = o.ledger.accepted, o.ledger.delivered
	st.Pending, st.Retrying = o.ledger.pending, o.ledger.retrying
	st.Bytes, st.Origins = o.store.held+o.bodyBytes.Load(), len(o.queues)
	st.DeadLettered, st.DeadLetterErrors = o.letters.written, o.letters.lost
	if o.letters.err != nil {
		st.DeadLetterError = o.letters.err.Error()
	}
	if oldest := o.oldest(); oldest != never {
		st.OldestAge = max(o.now()-oldest, 0).Seconds()
	}
	st.Parked, st.DropCause = uint64(o.ledger.parked+o.backlog.parked()), o.ledger.dropCause.String()
	for _, q := range o.queues {
		if q.hasParked() {
			st.ParkedCause = q.parking.cause.String()
		}
	}
	for s := range o.senders {
		st.SendingAge = max(st.SendingAge, (o.now() - time.Duration(s.sendingSince.Load())).Seconds())
	}
	if sp := o.backlog.spool; sp != nil {
		st.SpoolBytes, st.SpoolMaxBytes, st.Paused = sp.Bytes(), spool.Room(int64(o.config().SpoolBytes)), sp.End() == 0
		foreign := uint64(sp.Foreign())
		st.Accepted, st.Pending = st.Accepted+foreign, st.Pending+foreign
		if err := sp.Err(); err != nil {
			st.SpoolError = err.Error()
		}
	}
	return st
}

// oldest returns when the oldest pending signal was accepted, or never. A
// backlog on disk is younger than what has been loaded of it.
func (o *Queue) oldest() time.Duration {
	oldest := never
	for _, q := range o.queues {
		if q.hasParked() {
			oldest = min(oldest, q.parking.oldest)
		}
		for _, l := range q.lanes {
			if l.waiting.len > 0 {
				oldest = min(oldest, l.waiting.head.accepted)
			}
		}
	}
	for s := range o.senders {
		oldest = min(oldest, s.oldest)
	}
	if l := &o.letters; l.done != nil {
		oldest = min(oldest, l.oldest)
	}
	return oldest
}
