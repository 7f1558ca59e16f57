package queue

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/signal/spool"
)

const (
	// How much memory a lane's waiting signals take before the rest stay on disk.
	// A lane can always fill one batch.
	readAhead      = 4 << 20
	keyedReadAhead = 256 << 10
	// readRetry is the wait after the spool could not be read.
	readRetry = time.Second
	// lastAttemptGrace is how long an attempt goes on once its signals should stay in the spool.
	lastAttemptGrace = 5 * time.Second
)

// backlog loads the spool's signals into the queue that has no origin, as far
// as there is room. The queue's lock guards all but the atomic fields.
type backlog struct {
	spool   *spool.Spool // nil until the route has one
	pending uint64       // of the ledger's, those that are stored
	loaded  int          // of those, the ones in memory
	// cursors have, for each lane, where its first signal that is not loaded may be.
	cursors [1 + keyLanes]spool.Position
	loading bool // the loader has been started
	wake    chan struct{}
	settled []int64 // scratch for flushSettled
	letters storedLetters

	keeping   atomic.Bool // Settings.KeepStoredFrom has passed
	abandoned atomic.Bool // and so has lastAttemptGrace
}

// attach starts the first spool that settings bring, and keeps it in later ones.
func (o *Queue) attach(s *Settings) {
	old := o.settings.Load()
	s.Spool, s.StoredLetters = cmp.Or(old.Spool, s.Spool), cmp.Or(s.StoredLetters, old.StoredLetters)
	if s.Spool == nil {
		return
	}
	s.Spool.SetLimits(spool.Limits{Bytes: int64(s.Signal.SpoolBytes), Buffer: int64(s.Signal.QueueBytes) / 8})
	if old.Spool != nil {
		return
	}
	o.mu.Lock()
	o.backlog.spool = s.Spool
	o.mu.Unlock()
	s.Spool.Start((*spoolObserver)(o))
}

type spoolObserver Queue

func (v *spoolObserver) Stored(signals int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ledger.accepted += uint64(signals)
	v.ledger.pending += uint64(signals)
	v.backlog.pending += uint64(signals)
}

func (v *spoolObserver) Readable(fresh *spool.Chunk) {
	o := (*Queue)(v)
	o.mu.Lock()
	defer o.mu.Unlock()
	if fresh != nil {
		o.load(fresh)
	}
	o.resumeLoading()
}

// cursors returns those in use. Without a key all signals go to lane 0.
func (o *Queue) cursors() []spool.Position {
	if o.config().Key == "" {
		return o.backlog.cursors[:1]
	}
	return o.backlog.cursors[:]
}

// rewind has the spool read again from its start, for signals that were given back to it.
func (o *Queue) rewind() { clear(o.backlog.cursors[:]) }

// load takes from a chunk what the lanes have room for, and moves their cursors.
func (o *Queue) load(c *spool.Chunk) {
	b := &o.backlog
	if b.keeping.Load() || o.stopped() {
		return
	}
	q, cursors := o.queueFor(nil), o.cursors()
	var open [1 + keyLanes]bool
	for i, at := range cursors {
		open[i] = c.From.Number <= at.Number && at.Number <= c.To.Number
	}
	wall, now := time.Now().UnixNano(), o.now()
	limit, queueBytes := q.limit(), int64(o.config().QueueBytes)
	b.spool.Offer(c, func(stored *spool.Signal) bool {
		i := int(stored.Lane) % len(cursors)
		if !open[i] || stored.Number < cursors[i].Number {
			return false
		}
		l, size := q.lane(i), wrappedLen(stored.Envelope, stored.Data)
		if !o.hasRoom(q, l, limit, costOf(size)) {
			open[i], cursors[i], l.blocked = false, stored.Position, true
			return false
		}
		sig := o.store.get(size, queueBytes)
		sig.wrap(stored.Envelope, stored.Data, stored.Index)
		sig.number, sig.id = stored.Number, stored.ID
		sig.accepted = now - min(max(time.Duration(wall-stored.Accepted), 0), noTTL/4)
		sig.deadline = sig.accepted + cmp.Or(stored.TTL, noTTL)
		q.add(l, sig)
		b.loaded++
		return true
	})
	for i := range cursors {
		if open[i] {
			cursors[i] = c.To
			q.lane(i).blocked = false
		}
	}
	q.wakeSender()
}

// hasRoom keeps loaded signals within half of queue_bytes. The rest is for the
// bodies of their batches, and for the spool's buffers.
func (o *Queue) hasRoom(q *originQueue, l *lane, limit batchLimit, cost int64) bool {
	free := int64(o.config().QueueBytes)/2 - o.store.held - cost
	switch {
	case q.pending == 0:
		return true
	case free < 0, l.keyed() && l.cost > free: // stuck keys leave room for the others
		return false
	}
	return l.cost < l.readAhead() || !l.fills(limit)
}

func (l *lane) readAhead() int64 {
	if l.keyed() {
		return keyedReadAhead
	}
	return readAhead
}

// resumeLoading has the spool read for the lanes that have made room. It waits
// until they have made much, so that each read brings many signals.
func (o *Queue) resumeLoading() {
	b := &o.backlog
	if o.settings.Load().Spool == nil || b.pending == uint64(b.loaded) {
		return
	}
	if q := o.queues[""]; q != nil {
		limit, roomy := q.limit(), o.store.held < int64(o.config().QueueBytes)/8*3
		for _, l := range q.lanes {
			if l.blocked && (l.waiting.len == 0 || roomy && (l.cost < l.readAhead()/2 || !l.fills(limit))) {
				l.blocked = false
			}
		}
	}
	if _, ok := o.nextRead(); !ok {
		return
	}
	if !b.loading {
		b.loading = true
		o.workers.Go(o.loadUntilStopped)
	}
	notify(b.wake)
}

// nextRead returns the first cursor of the lanes that want more.
func (o *Queue) nextRead() (first spool.Position, ok bool) {
	b, q := &o.backlog, o.queues[""]
	if b.keeping.Load() || o.stopped() {
		return first, false
	}
	end := b.spool.End()
	for i, at := range o.cursors() {
		blocked := q != nil && i < len(q.lanes) && q.lanes[i].blocked
		if !blocked && at.Number < end {
			first, end, ok = at, at.Number, true
		}
	}
	return first, ok
}

// loadUntilStopped is the only goroutine that reads the spool from the disk.
func (o *Queue) loadUntilStopped() {
	var errorLog everyMinute
	for reader := o.backlog.spool.NewReader(); ; {
		var retry <-chan time.Time
		wake := o.backlog.wake
		if err := o.loadWanted(reader); err != nil {
			retry, wake = time.After(readRetry), nil
			if errorLog.due(o.now()) {
				o.log.Error().Str("route", o.route).Err(err).Msg("the spool cannot be read; gw goes on trying")
			}
		}
		select {
		case <-wake:
		case <-retry:
		case <-o.stop:
			return
		}
	}
}

func (o *Queue) loadWanted(reader *spool.Reader) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for {
		from, ok := o.nextRead()
		if !ok {
			return nil
		}
		o.mu.Unlock()
		chunk, lost, err := reader.Read(from)
		o.reportDamaged(lost)
		o.mu.Lock()
		if err != nil {
			return err
		}
		o.ledger.dropped[damaged] += uint64(lost)
		o.ledger.pending -= uint64(lost)
		o.backlog.pending -= uint64(lost)
		o.load(chunk)
		o.noteDrained()
	}
}

// unload forgets a stored signal, which stays pending in the spool.
func (o *Queue) unload(s *signal) {
	o.backlog.spool.Return(s.number)
	o.backlog.loaded--
	o.store.put(s)
}

// noteKeeping stops or resumes the sending of stored signals, as the settings and the time say.
func (o *Queue) noteKeeping() {
	b, from := &o.backlog, o.settings.Load().KeepStoredFrom
	keeping := !from.IsZero() && time.Since(from) >= 0
	b.abandoned.Store(keeping && time.Since(from) >= lastAttemptGrace)
	wasKeeping := b.keeping.Swap(keeping)
	if wasKeeping || !keeping {
		return
	}
	if q := o.queues[""]; q != nil {
		var stored list
		q.remove(&stored, (*signal).stored)
		for stored.len > 0 {
			s := stored.pop()
			o.leaveQueue(s)
			o.unload(s)
		}
	}
	o.endWaits()
	o.noteDrained()
}
