package queue

import (
	"cmp"
	"context"
	"slices"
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
// as there is room. The queue's lock guards it.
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

	lingering lingering

	keeping       bool            // Settings.KeepStoredFrom has passed
	sending       context.Context // of the attempts that have only stored signals
	cancelSending context.CancelFunc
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
func (q *Queue) attach(s *Settings) {
	old := q.settings.Load()
	s.Spool, s.StoredLetters = cmp.Or(old.Spool, s.Spool), cmp.Or(s.StoredLetters, old.StoredLetters)
	if s.Spool == nil {
		return
	}
	s.Spool.SetLimits(spool.Limits{Bytes: int64(s.Signal.SpoolBytes), Buffer: int64(s.Signal.QueueBytes) / 8})
	if old.Spool != nil {
		return
	}
	q.mu.Lock()
	q.backlog.spool = s.Spool
	q.mu.Unlock()
	s.Spool.Start((*spoolObserver)(q))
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
	q := (*Queue)(v)
	q.mu.Lock()
	defer q.mu.Unlock()
	if fresh != nil && !q.leaveOnDisk(fresh) {
		q.load(fresh)
	}
	q.resumeLoading()
}

// cursors returns those in use. Without a key all signals go to the plain lane.
func (q *Queue) cursors() []spool.Position {
	if q.config().Key == "" {
		return q.backlog.cursors[:plainLane+1]
	}
	return q.backlog.cursors[:]
}

// rewind has the spool read again from its start, for signals that were given back to it.
func (q *Queue) rewind() { clear(q.backlog.cursors[:]) }

// load takes from a chunk what the lanes have room for, and moves their cursors.
func (q *Queue) load(c *spool.Chunk) {
	b := &q.backlog
	if b.keeping || q.stopped {
		return
	}
	o, cursors := q.originFor(nil), q.cursors()
	var open [numLanes]bool
	for i, at := range cursors {
		open[i] = c.From.Number <= at.Number && at.Number <= c.To.Number
	}
	open[parkedLane] = open[parkedLane] && o.parking.inRound
	now, empty, window := time.Now(), o.emptyBatch(), q.window()
	current := b.spool.Offer(c, func(stored *spool.Signal) bool {
		i := laneIndex(q.laneOfStored(stored))
		if stored.Parked {
			i = parkedLane
		}
		if !open[i] || stored.Number < cursors[i].Number || stored.Parked && stored.Number > o.parking.roundEnd {
			return false
		}
		l := o.lane(i)
		if !q.hasRoom(o, l, empty, window-q.store.held-costOf(wrappedLen(stored.Envelope, stored.SenderID, stored.Data)), 1) {
			open[i], cursors[i], l.blocked = false, stored.Position, true
			return false
		}
		l.push(q.loadSignal(o, stored, now))
		return true
	})
	for i := range cursors {
		if open[i] && current {
			cursors[i] = c.To
			o.lane(i).blocked = false
		}
	}
	q.countMemory()
	o.wakeSender()
}

func (q *Queue) laneOfStored(stored *spool.Signal) uint8 {
	if q.config().Key == "" {
		return 0
	}
	return stored.Lane % (1 + keyLanes)
}

// loadSignal copies a signal that the spool offers.
func (q *Queue) loadSignal(o *originQueue, stored *spool.Signal, now time.Time) *signal {
	sig := q.store.get(wrappedLen(stored.Envelope, stored.SenderID, stored.Data), int64(q.config().QueueBytes))
	sig.wrap(stored.Envelope, stored.SenderID, stored.Data, stored.Index)
	sig.number, sig.id, sig.lane, sig.parked = stored.Number, stored.ID, q.laneOfStored(stored), stored.Parked
	sig.accepted = now.Sub(q.epoch) - min(max(time.Duration(now.UnixNano()-stored.Accepted), 0), noTTL/4)
	sig.received, sig.deadline = stored.Accepted, sig.accepted+cmp.Or(stored.TTL, noTTL)
	if sig.parked {
		q.backlog.parkedLoaded++
		sig.failures = failuresBeforeSearch
		if in := o.parking.periodOf(sig.number); in != nil { // each round since then has been an attempt
			sig.failures += int32(o.parking.rounds - 1 - in.round)
		}
	}
	o.add(sig)
	q.backlog.loaded++
	return sig
}

// hasRoom reports whether a lane may take one more signal, which would leave so
// much of the window free. A lane holds no more than it leaves free, divided by
// margin, so that stuck keys leave room for the others.
func (q *Queue) hasRoom(o *originQueue, l *lane, empty batchRoom, free, margin int64) bool {
	switch {
	case o.pending == 0:
		return true
	case free < 0:
		return l.waiting.len+l.sending == 0 && q.store.held < int64(q.config().QueueBytes)/2 && q.fitsBudget(0)
	case l.index > plainLane:
		return l.cost*margin <= free
	}
	return l.cost*margin*2 <= free || !l.fills(empty)
}

// resumeLoading has the spool read for the lanes that have made room. It waits
// until they have made much, so that each read brings many signals.
func (q *Queue) resumeLoading() {
	b := &q.backlog
	if q.settings.Load().Spool == nil {
		return
	}
	if o := q.origins[""]; o != nil {
		empty, free := o.emptyBatch(), q.window()/8*7-q.store.held
		for _, l := range o.lanes {
			l.blocked = l.blocked && !q.hasRoom(o, l, empty, free, 2)
		}
	}
	if b.pending == uint64(b.loaded) && b.parkedLoaded == 0 {
		return
	}
	if _, ok := q.nextRead(); !ok {
		return
	}
	if !b.loading {
		b.loading = true
		q.workers.Go(q.loadUntilIdle)
	}
	notify(b.wake)
}

// nextRead returns the first cursor of the lanes that want more.
func (q *Queue) nextRead() (first spool.Position, ok bool) {
	b := &q.backlog
	if b.keeping || q.stopped {
		return first, false
	}
	o, end := q.originFor(nil), b.spool.End()
	keysWait := q.keysHaveEnough(o)
	for i, at := range q.cursors() {
		wanted := !keysWait && i != restingLane && b.lingering.signals == 0
		if i == parkedLane {
			wanted = o.parking.inRound && at.Number <= o.parking.roundEnd
		}
		if wanted && at.Number < end && !o.lane(i).blocked {
			first, end, ok = at, at.Number, true
		}
	}
	return first, ok
}

// keysHaveEnough keeps the lanes of keys at one place in the spool, so that it is
// read once and not once for each. None reads ahead while those that keep up
// hold much. One that has stalled, or holds a quarter of the window, is left behind.
func (q *Queue) keysHaveEnough(o *originQueue) bool {
	if len(o.lanes) <= plainLane+1 {
		return false
	}
	window, stalledBefore := q.window(), q.now()-stallAfter-4*o.rate.batchTime
	var moving int64
	for _, l := range o.lanes[plainLane+1:] {
		if l.cost <= window/4 && (l.sending == 0 || l.takenAt > stalledBefore) {
			moving += l.cost
		}
	}
	return moving > max(window-q.store.held, 0)
}

// isBehind reports whether a stored signal that keeps its order with any of these lanes is not loaded yet.
func (q *Queue) isBehind(lanes []uint8) bool {
	b := &q.backlog
	if b.unloaded() <= 0 && b.spool.Foreign() == 0 {
		return false
	}
	end := b.spool.End()
	behind := func(lane uint8) bool { return end == 0 || b.cursors[laneIndex(lane)].Number < end }
	return slices.ContainsFunc(lanes, behind) || len(lanes) == 0 && q.config().Concurrency == 1 && behind(0)
}

// loadUntilIdle is the only goroutine that reads the spool in order.
func (q *Queue) loadUntilIdle() {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := &q.backlog
	reader, timer := b.spool.NewReader(), time.NewTimer(never)
	for active := true; active; {
		from, wanted := q.nextRead()
		if !wanted {
			active = q.sleep(timer, loaderIdle, b.wake)
		} else if err := q.loadChunk(reader, from); err != nil {
			q.logUnlocked(q.readLog.Error().Err(err), "the spool cannot be read; gw goes on trying")
			q.sleep(timer, readRetry, nil)
		}
	}
	reader.Release()
	b.loading, b.readerBytes = false, 0
	q.resumeLoading()
}

// loadChunk keeps the reader's buffer for the next call if there is memory to spare.
func (q *Queue) loadChunk(reader *spool.Reader, from spool.Position) (err error) {
	var chunk *spool.Chunk
	var lost int64
	q.startReading(func() { chunk, lost, err = reader.Read(from) })
	if err == nil {
		q.load(chunk)
	}
	if q.store.held+reader.Size() > q.spareMemory() {
		reader.Release()
	}
	endReading()
	q.backlog.readerBytes = reader.Size()
	q.countMemory()
	q.dropDamaged(lost)
	return err
}

func (b *backlog) noteUnloaded(s *signal) {
	b.loaded--
	if s.parked {
		b.parkedLoaded--
	}
}

// unload forgets a stored signal, which stays pending in the spool.
func (q *Queue) unload(s *signal) {
	q.backlog.spool.Return(s.number, s.parked)
	q.backlog.noteUnloaded(s)
	q.store.put(s)
}

// noteKeeping stops or resumes the sending of stored signals, as the settings and the time say.
func (q *Queue) noteKeeping() {
	b, from := &q.backlog, q.settings.Load().KeepStoredFrom
	keeping := !from.IsZero() && time.Since(from) >= 0
	if keeping && time.Since(from) >= lastAttemptGrace {
		b.cancelSending()
	}
	wasKeeping := b.keeping
	b.keeping = keeping
	if wasKeeping || !keeping {
		return
	}
	if o := q.origins[""]; o != nil {
		var stored list
		o.remove(&stored, (*signal).stored)
		for stored.len > 0 {
			s := stored.pop()
			q.leaveOrigin(s)
			q.unload(s)
		}
	}
	q.endWaits()
	q.noteDrained()
}
