package queue

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/observe/status"
)

// reason is why an accepted signal was dropped.
type reason uint8

const (
	expired reason = iota // its time ran out
	refused               // the receiver gave a final answer other than 2xx
	failed                // max_attempts were used up
	closed                // the drain ran out of time
	damaged               // its record in the spool could not be read
	numReasons
)

var reasons = [numReasons]string{"expired", "refused", "failed", "closed", "damaged"}

// Rejection is why signals were never accepted.
type Rejection uint8

// The rejections. Submit counts the first six itself, once for each signal.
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
	retries                                atomic.Uint64
}

// Reject counts a request that was refused before its signals were known, as one.
func (o *Queue) Reject(reason Rejection) { o.rejected[reason].Add(1) }

// cause is the last answer to signals that are dropped.
type cause struct {
	status int
	text   string // the start of its body, which may quote a signal
	err    error
}

// dropping is what the signals of one drop share.
type dropping struct {
	cause
	reason reason
	at     time.Duration
}

// delivered ends signals that a sender owns.
func (o *Queue) delivered(part []*signal) {
	now := o.now()
	for _, s := range part {
		o.wait.Record(int64(max(now-s.accepted, 0)), 1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ledger.delivered += uint64(len(part))
	for _, s := range part {
		o.leaveQueue(s)
		o.settle(s, Delivered)
		o.store.put(s)
	}
	o.flushSettled()
}

// drop ends signals that the caller owns. It must not hold the lock. A stored
// signal ends only once its dead letter is on the disk, and never as closed.
func (o *Queue) drop(signals list, why reason, last cause) {
	if signals.len == 0 {
		return
	}
	d := &dropping{cause: last, reason: why, at: o.now()}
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
			o.keepStoredLetter(s)
		}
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
	if d.status != 0 {
		line.Int("status", d.status)
	}
	line.Err(d.err).Msg("signal dropped")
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
	if s.failures > 0 {
		o.ledger.retrying--
	}
}

// settle ends a signal. flushSettled must follow before the lock is let go.
func (o *Queue) settle(s *signal, fate Fate) {
	o.ledger.pending--
	if s.stored() {
		o.backlog.settled = append(o.backlog.settled, s.number)
	}
	s.receipt.settle(fate)
	s.receipt = nil
}

func (o *Queue) flushSettled() {
	if b := &o.backlog; len(b.settled) > 0 {
		b.spool.Settle(b.settled)
		b.pending -= uint64(len(b.settled))
		b.loaded -= len(b.settled)
		b.settled = b.settled[:0]
	}
	o.resumeLoading()
	o.noteDrained()
}

// markFailed counts an attempt against signals that will go again.
func (o *Queue) markFailed(part []*signal, last cause) {
	o.mu.Lock()
	for _, s := range part {
		if s.failures == 0 {
			o.ledger.retrying++
		}
		s.failures = min(s.failures+1, math.MaxInt32-1)
	}
	o.mu.Unlock()
	if part[0].failures >= strikes && o.sinkLog.due(o.now()) {
		o.log.Warn().Str("route", o.route).Str("origin", part[0].queue.origin).Int("status", last.status).Err(last.err).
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
	st.Bytes, st.Origins = o.store.held+o.bodyBytes, len(o.queues)
	st.DeadLettered, st.DeadLetterErrors = o.letters.stored, o.letters.lost
	if o.letters.err != nil {
		st.DeadLetterError = o.letters.err.Error()
	}
	if oldest := o.oldest(); oldest != never {
		st.OldestAge = max(o.now()-oldest, 0).Seconds()
	}
	if sp := o.backlog.spool; sp != nil {
		st.SpoolBytes = sp.Bytes()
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
		for _, l := range q.lanes {
			if l.waiting.len > 0 {
				oldest = min(oldest, l.waiting.head.accepted)
			}
		}
	}
	for s := range o.senders {
		oldest = min(oldest, s.oldest)
	}
	if l := &o.backlog.letters; l.done != nil {
		oldest = min(oldest, l.oldest)
	}
	return oldest
}
