package queue

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gw/gw/internal/signal/spool"
)

const (
	// A lane has stalled when its batch has taken this much longer than is usual.
	stallAfter = 100 * time.Millisecond
	// loaderIdle is how long the loader keeps its buffer with nothing to read.
	loaderIdle = time.Second
	// readRetry is the wait after the spool could not be read.
	readRetry = time.Second
	// lastAttemptGrace is how long an attempt goes on once its signals should stay in the spool.
	lastAttemptGrace = 5 * time.Second
)

// backlog loads the spool's signals into the queue that has no origin, as far
// as there is room. The queue's lock guards all but the atomic fields.
type backlog struct {
	spool        *spool.Spool // nil until the route has one
	pending      uint64       // of the ledger's, those that are stored
	loaded       int          // of those, the ones in memory
	parkedLoaded int64        // and of those, the ones that the spool counts as parked
	// cursors have, for each lane, where its first signal that is not loaded may be.
	cursors     [numLanes]spool.Position
	readerBytes int64 // of the buffer that the loader keeps between reads
	loading     bool  // the loader runs
	wake        chan struct{}
	settled     []spool.Settled // scratch for flushSettled

	keeping atomic.Bool        // Settings.KeepStoredFrom has passed
	abandon context.CancelFunc // ends Settings.storedSending
}

func (b *backlog) parked() int64 {
	if b.spool == nil {
		return 0
	}
	return b.spool.Parked()
}

// unloaded returns about how many signals wait on the disk alone, parked ones aside.
func (b *backlog) unloaded() int64 {
	return int64(b.pending) - int64(b.loaded) - b.parked() + b.parkedLoaded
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

// cursors returns those in use. Without a key all signals go to the plain lane.
func (o *Queue) cursors() []spool.Position {
	if o.config().Key == "" {
		return o.backlog.cursors[:plainLane+1]
	}
	return o.backlog.cursors[:]
}

// rewind has the spool read again from its start, for signals that were given back to it.
func (o *Queue) rewind() { clear(o.backlog.cursors[:]) }

// load takes from a chunk what the lanes have room for, and moves their cursors.
func (o *Queue) load(c *spool.Chunk) {
	b := &o.backlog
	if b.keeping.Load() || o.stopped.Load() {
		return
	}
	q, cursors := o.queueFor(nil), o.cursors()
	var open [numLanes]bool
	for i, at := range cursors {
		open[i] = c.From.Number <= at.Number && at.Number <= c.To.Number
	}
	open[parkedLane] = open[parkedLane] && q.parking.inRound
	now, limit, window := time.Now(), q.limit(), o.window()
	current := b.spool.Offer(c, func(stored *spool.Signal) bool {
		i := laneIndex(o.laneOfStored(stored))
		if stored.Parked {
			i = parkedLane
		}
		if !open[i] || stored.Number < cursors[i].Number || stored.Parked && stored.Number > q.parking.roundEnd {
			return false
		}
		l := q.lane(i)
		if !o.hasRoom(q, l, limit, window-o.store.held-costOf(wrappedLen(stored.Envelope, stored.Data)), 1) {
			open[i], cursors[i], l.blocked = false, stored.Position, true
			return false
		}
		l.push(o.loadSignal(q, stored, now))
		return true
	})
	for i := range cursors {
		if open[i] && current {
			cursors[i] = c.To
			q.lane(i).blocked = false
		}
	}
	o.countMemory()
	q.wakeSender()
}

func (o *Queue) laneOfStored(stored *spool.Signal) uint8 {
	if o.config().Key == "" {
		return 0
	}
	return stored.Lane % (1 + keyLanes)
}

// loadSignal copies a signal that the spool offers.
func (o *Queue) loadSignal(q *originQueue, stored *spool.Signal, now time.Time) *signal {
	sig := o.store.get(wrappedLen(stored.Envelope, stored.Data), int64(o.config().QueueBytes))
	sig.wrap(stored.Envelope, stored.Data, stored.Index)
	sig.number, sig.id, sig.lane, sig.parked = stored.Number, stored.ID, o.laneOfStored(stored), stored.Parked
	sig.accepted = now.Sub(o.epoch) - min(max(time.Duration(now.UnixNano()-stored.Accepted), 0), noTTL/4)
	sig.deadline = sig.accepted + cmp.Or(stored.TTL, noTTL)
	if sig.parked {
		o.backlog.parkedLoaded++
		sig.failures = strikes
		if in := q.parking.periodOf(sig.number); in != nil { // each round since then has been an attempt
			sig.failures += int32(q.parking.rounds - 1 - in.round)
		}
	}
	q.add(sig)
	o.backlog.loaded++
	return sig
}

// hasRoom reports whether a lane may take one more signal, which would leave so
// much of the window free. A lane holds no more than it leaves free, divided by
// margin, so that stuck keys leave room for the others.
func (o *Queue) hasRoom(q *originQueue, l *lane, limit batchLimit, free, margin int64) bool {
	switch {
	case q.pending == 0:
		return true
	case free < 0:
		return l.waiting.len+l.sending == 0 && o.store.held < int64(o.config().QueueBytes)/2 && o.fitsBudget(0)
	case l.index > plainLane:
		return l.cost*margin <= free
	}
	return l.cost*margin*2 <= free || !l.fills(limit)
}

// resumeLoading has the spool read for the lanes that have made room. It waits
// until they have made much, so that each read brings many signals.
func (o *Queue) resumeLoading() {
	b := &o.backlog
	if o.settings.Load().Spool == nil {
		return
	}
	if q := o.queues[""]; q != nil {
		limit, free := q.limit(), o.window()/8*7-o.store.held
		for _, l := range q.lanes {
			l.blocked = l.blocked && !o.hasRoom(q, l, limit, free, 2)
		}
	}
	if b.pending == uint64(b.loaded) && b.parkedLoaded == 0 {
		return
	}
	if _, ok := o.nextRead(); !ok {
		return
	}
	if !b.loading {
		b.loading = true
		o.workers.Go(o.loadUntilIdle)
	}
	notify(b.wake)
}

// nextRead returns the first cursor of the lanes that want more.
func (o *Queue) nextRead() (first spool.Position, ok bool) {
	b := &o.backlog
	if b.keeping.Load() || o.stopped.Load() {
		return first, false
	}
	q, end := o.queueFor(nil), b.spool.End()
	keysWait := o.keysHaveEnough(q)
	for i, at := range o.cursors() {
		wanted := !keysWait
		if i == parkedLane {
			wanted = q.parking.inRound && at.Number <= q.parking.roundEnd
		}
		if wanted && at.Number < end && !q.lane(i).blocked {
			first, end, ok = at, at.Number, true
		}
	}
	return first, ok
}

// keysHaveEnough keeps the lanes of keys at one place in the spool, so that it is
// read once and not once for each. None reads ahead while those that keep up
// hold much. One that has stalled, or holds a quarter of the window, is left behind.
func (o *Queue) keysHaveEnough(q *originQueue) bool {
	if len(q.lanes) <= plainLane+1 {
		return false
	}
	window, stalledBefore := o.window(), o.now()-stallAfter-4*q.pace.batchTime
	var moving int64
	for _, l := range q.lanes[plainLane+1:] {
		if l.cost <= window/4 && (l.sending == 0 || l.takenAt > stalledBefore) {
			moving += l.cost
		}
	}
	return moving > max(window-o.store.held, 0)
}

// isBehind reports whether a stored signal that keeps its order with any of these lanes is not loaded yet.
func (o *Queue) isBehind(lanes []uint8) bool {
	b := &o.backlog
	if b.unloaded() <= 0 && b.spool.Foreign() == 0 {
		return false
	}
	end := b.spool.End()
	behind := func(lane uint8) bool { return end == 0 || b.cursors[laneIndex(lane)].Number < end }
	return slices.ContainsFunc(lanes, behind) || len(lanes) == 0 && o.config().Concurrency == 1 && behind(0)
}

// loadUntilIdle is the only goroutine that reads the spool in order.
func (o *Queue) loadUntilIdle() {
	b := &o.backlog
	idle := time.NewTimer(never)
	defer idle.Stop()
	for reader := b.spool.NewReader(); ; {
		wake, wait := b.wake, loaderIdle
		if err := o.loadWanted(reader); err != nil {
			wake, wait = nil, readRetry
			if o.readLog.due(o.now()) {
				o.log.Error().Str("route", o.route).Err(err).Msg("the spool cannot be read; gw goes on trying")
			}
		}
		idle.Reset(wait)
		select {
		case <-wake:
			continue
		case <-idle.C:
		case <-o.running.Done():
		}
		o.mu.Lock()
		reader.Release()
		b.loading, b.readerBytes = false, 0
		o.resumeLoading()
		o.mu.Unlock()
		return
	}
}

func (o *Queue) loadWanted(reader *spool.Reader) error {
	for {
		o.mu.Lock()
		from, ok := o.nextRead()
		o.mu.Unlock()
		if !ok {
			return nil
		}
		lost, err := o.loadChunk(reader, from)
		if err != nil {
			return err
		}
		o.reportDamaged(lost)
		o.mu.Lock()
		o.ledger.dropped[damaged] += uint64(lost)
		o.ledger.pending -= uint64(lost)
		o.backlog.pending -= uint64(lost)
		o.noteDrained()
		o.mu.Unlock()
	}
}

// loadChunk keeps the reader's buffer for the next call if there is memory to spare.
func (o *Queue) loadChunk(reader *spool.Reader, from spool.Position) (lost int64, err error) {
	reading <- struct{}{}
	defer func() { <-reading }()
	chunk, lost, err := reader.Read(from)
	o.mu.Lock()
	defer o.mu.Unlock()
	if err == nil {
		o.load(chunk)
	}
	if o.store.held+reader.Size() > o.spareMemory() {
		reader.Release()
	}
	o.backlog.readerBytes = reader.Size()
	o.countMemory()
	return lost, err
}

func (b *backlog) noteUnloaded(s *signal) {
	b.loaded--
	if s.parked {
		b.parkedLoaded--
	}
}

// unload forgets a stored signal, which stays pending in the spool.
func (o *Queue) unload(s *signal) {
	o.backlog.spool.Return(s.number, s.parked)
	o.backlog.noteUnloaded(s)
	o.store.put(s)
}

// noteKeeping stops or resumes the sending of stored signals, as the settings and the time say.
func (o *Queue) noteKeeping() {
	b, from := &o.backlog, o.settings.Load().KeepStoredFrom
	keeping := !from.IsZero() && time.Since(from) >= 0
	if keeping && time.Since(from) >= lastAttemptGrace {
		b.abandon()
	}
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
