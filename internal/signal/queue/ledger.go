package queue

import (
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
	Invalid     // by signal.schema or signal.id
	numRejections
)

var rejections = [numRejections]string{
	"queue_full", "too_slow", "too_many_origins", "too_large", "closed", "unstored", "malformed", "forbidden", "unsupported", "buffer_full", "invalid",
}

// Drop is an accepted signal that will not be delivered.
type Drop struct {
	Route, Origin, Reason string
	Signal                []byte // without its envelope; valid during the call; nil if it is damaged
}

// ledger changes only under the queue's lock, so that it always balances.
type ledger struct {
	accepted, delivered, pending, retrying, retries uint64

	dropped   [numReasons]uint64
	dropCause *sink.Cause
	parked    int64 // of the pending ones in memory alone; the spool counts its own
}

func (l *ledger) allDropped() (sum uint64) {
	for _, n := range l.dropped {
		sum += n
	}
	return sum
}

// Reject counts a request that was refused before its signals were known, as one.
func (q *Queue) Reject(reason Rejection) { q.rejected[reason].Add(1) }

// dropping is what the signals of one drop share.
type dropping struct {
	sink.Cause // the last, if any
	reason     reason
	at         time.Duration
	file       *deadletter.File // for those that are not stored; or nil
}

// endDelivered ends a signal that the sink has taken. flushSettled must follow.
func (q *Queue) endDelivered(s *signal) {
	q.ledger.delivered++
	s.origin.passedNumber = max(s.origin.passedNumber, s.number)
	q.leaveOrigin(s)
	q.settle(s, Delivered)
	q.store.put(s)
}

// drop ends signals that the caller owns, and lets go of the lock to report them.
// A stored signal ends only once its dead letter is on the disk, and never as closed.
func (q *Queue) drop(signals list, why reason, last *sink.Cause) {
	if signals.len == 0 {
		return
	}
	d := &dropping{reason: why, at: q.now(), file: q.settings.Load().DeadLetter}
	if last != nil {
		d.Cause = *last
	}
	q.unlocked(func() {
		for s := signals.head; s != nil; s = s.next {
			s.drop = d
			if !s.stored() {
				q.report(s)
			}
		}
	})
	fate := Dropped
	if why == expired {
		fate = Expired
	}
	q.ledger.dropCause = last
	for signals.len > 0 {
		s := signals.pop()
		q.leaveOrigin(s)
		switch {
		case !s.stored():
			q.ledger.dropped[why]++
			q.settle(s, fate)
			q.keepLetter(s)
		case why == closed:
			q.unload(s)
			q.rewind() // in case a reload has the signals sent after all
		default:
			q.keepLetter(s)
		}
	}
	// Loading goes on for one signal at a time, and those add up behind a write that hangs.
	if q.letters.err != nil || q.letters.bytes > int64(q.config().QueueBytes)/4*3 {
		q.shedLetters(never, q.letterRoom(), (*signal).stored)
	}
	q.flushSettled()
}

// report tells the log, which never sees a signal's content, and the observer. The lock is not held.
func (q *Queue) report(s *signal) {
	o, d := s.origin, s.drop
	n := o.drops.Add(1)
	level := q.log.Debug
	if n == 1 || n%100 == 0 {
		level = q.log.Warn
	}
	line := level().Str("origin", o.name).Str("reason", reasons[d.reason]).Uint64("drops", n)
	if d.Code != 0 {
		line.Int("status", d.Code)
	}
	line.Err(d.Err).Msg("signal dropped")
	if q.onDrop != nil {
		_, data := s.unwrap()
		q.onDrop(Drop{Route: q.route, Origin: o.name, Reason: reasons[d.reason], Signal: data})
	}
}

// dropDamaged ends stored signals whose bytes are gone. The spool has settled and logged them.
func (q *Queue) dropDamaged(signals int64) {
	q.unlocked(func() {
		for i := int64(0); i < signals && q.onDrop != nil; i++ {
			q.onDrop(Drop{Route: q.route, Reason: reasons[damaged]})
		}
	})
	q.ledger.dropped[damaged] += uint64(signals)
	q.ledger.pending -= uint64(signals)
	q.backlog.pending -= uint64(signals)
	q.noteDrained()
}

func (q *Queue) leaveOrigin(s *signal) {
	s.origin.pending--
	s.origin.bytes -= s.cost()
	s.origin.used = never // the sweeper puts a time to it
	switch {
	case s.parked && !s.stored():
		q.ledger.parked--
	case !s.parked && s.failures > 0:
		q.ledger.retrying--
	}
}

// settle ends a signal. flushSettled must follow before the lock is let go.
func (q *Queue) settle(s *signal, fate Fate) {
	q.ledger.pending--
	if s.stored() {
		q.backlog.noteUnloaded(s)
		q.backlog.settled = append(q.backlog.settled, spool.Settled{Number: s.number, Bytes: s.size() - int(s.start)})
	}
	s.receipt.settle(fate)
	s.receipt = nil
}

// flushSettled tells the spool of the signals that have ended, and acts on the room that signals have left.
func (q *Queue) flushSettled() {
	if b := &q.backlog; len(b.settled) > 0 {
		b.spool.Settle(b.settled)
		b.pending -= uint64(len(b.settled))
		b.settled = b.settled[:0]
	}
	q.resumeLoading()
	q.noteDrained()
}

// Status returns the state of the queue at one moment.
func (q *Queue) Status() status.Queue {
	st := status.Queue{
		Route:     q.route,
		Dropped:   make(map[string]uint64, numReasons),
		Rejected:  make(map[string]uint64, numRejections),
		BatchSize: q.batchSize.Histogram(),
		Wait:      q.wait.Histogram(),
	}
	for r, name := range rejections {
		st.Rejected[name] = q.rejected[r].Load()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for r, name := range reasons {
		st.Dropped[name] = q.ledger.dropped[r]
	}
	st.Accepted, st.Delivered = q.ledger.accepted, q.ledger.delivered
	st.Pending, st.Retrying, st.Retries = q.ledger.pending, q.ledger.retrying, q.ledger.retries
	st.Bytes, st.Origins = q.store.held+q.bodyBytes, len(q.origins)
	st.DeadLettered, st.DeadLetterErrors = q.letters.written, q.letters.lost
	if q.letters.err != nil {
		st.DeadLetterError = q.letters.err.Error()
	}
	st.SinkFailure = q.sinkRecord.failure()
	st.Parked, st.DropCause = uint64(q.ledger.parked+q.backlog.parked()), q.ledger.dropCause.String()
	// A backlog on disk is younger than what has been loaded of it.
	now := q.now()
	oldest, sendingSince := now, now
	for _, o := range q.origins {
		if o.hasParked() {
			oldest, st.ParkedCause = min(oldest, o.parking.oldest), o.parking.cause.String()
		}
		for _, l := range o.lanes {
			if l.waiting.len > 0 {
				oldest = min(oldest, l.waiting.head.accepted)
			}
		}
	}
	if l := &q.backlog.lingering; l.signals > 0 {
		oldest, st.Lingering = min(oldest, l.oldest), uint64(l.signals)
	}
	for s := range q.senders {
		if s.lane != nil {
			oldest, sendingSince = min(oldest, s.oldest), min(sendingSince, s.sendingSince)
		}
	}
	if q.letters.done != nil {
		oldest = min(oldest, q.letters.oldest)
	}
	st.OldestAge, st.SendingAge = (now - oldest).Seconds(), (now - sendingSince).Seconds()
	if sp := q.backlog.spool; sp != nil {
		st.SpoolBytes, st.SpoolMaxBytes, st.Paused = sp.Bytes(), spool.Room(int64(q.config().SpoolBytes)), sp.End() == 0
		foreign := uint64(sp.Foreign())
		st.Accepted, st.Pending = st.Accepted+foreign, st.Pending+foreign
		if err := sp.Err(); err != nil {
			st.SpoolError = err.Error()
		}
	}
	return st
}
