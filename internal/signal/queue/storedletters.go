package queue

import "time"

// letterRetry is the wait after dead letters of stored signals could not be written.
const letterRetry = time.Second

// storedLetters are stored signals that were dropped. They stay pending, and in
// the spool, until their dead letters are synced. The queue's lock guards them.
type storedLetters struct {
	waiting list
	bytes   int64         // the cost of waiting
	oldest  time.Duration // when the first of them was accepted
	failing bool          // the last write did
	// unloaded says that some were left to the spool alone, to make room. They
	// go to the sink again once the file takes letters.
	unloaded bool
	done     chan struct{} // not nil while the writer runs; closed when it ends
}

// keepStoredLetter takes over a dropped signal.
func (o *Queue) keepStoredLetter(s *signal) {
	l := &o.backlog.letters
	if l.done == nil {
		l.done, l.oldest = make(chan struct{}), never
		go o.writeStoredLetters()
	}
	l.oldest = min(l.oldest, s.accepted)
	l.waiting.push(s)
	l.bytes += s.cost()
	// Loading stops at half of queue_bytes, but for one signal at a time. Those
	// add up behind a write that hangs.
	queueBytes := int64(o.config().QueueBytes)
	if l.failing || l.bytes > queueBytes/4*3 {
		o.unloadLetters(queueBytes/8, 1)
	}
}

// unloadLetters frees memory for signals that the sink may take, down to so
// many bytes but no fewer than so many letters.
func (o *Queue) unloadLetters(bytes int64, letters int) {
	l := &o.backlog.letters
	for l.bytes > bytes && l.waiting.len > letters {
		s := l.waiting.pop()
		l.bytes -= s.cost()
		l.unloaded = true
		o.unload(s)
	}
}

// writeStoredLetters ends when no letter waits.
func (o *Queue) writeStoredLetters() {
	l := &o.backlog.letters
	var buf []byte
	o.mu.Lock()
	defer o.mu.Unlock()
	for l.waiting.len > 0 {
		buf = o.writeSomeStoredLetters(buf[:0])
		switch {
		case !l.failing:
		case o.stopped() || o.backlog.keeping.Load():
			o.unloadLetters(0, 0)
		default:
			o.unloadLetters(int64(o.config().QueueBytes)/8, 1)
			o.resumeLoading()
			o.mu.Unlock()
			select {
			case <-time.After(letterRetry):
			case <-o.stop:
			}
			o.mu.Lock()
		}
	}
	if l.unloaded {
		l.unloaded = false
		o.rewind()
	}
	o.flushSettled()
	close(l.done)
	l.done = nil
}

// writeSomeStoredLetters makes one write, for which it lets go of the lock.
func (o *Queue) writeSomeStoredLetters(buf []byte) []byte {
	l := &o.backlog.letters
	var taken list
	for size := int64(0); l.waiting.len > 0 && size < letterBytes; size += taken.tail.cost() {
		taken.push(l.waiting.pop())
	}
	o.mu.Unlock()

	buf = o.appendLetters(buf, taken)
	stored, err := o.settings.Load().StoredLetters.Write(buf)
	for s, n := taken.head, 0; n < stored; s, n = s.next, n+1 {
		o.report(s)
	}
	if err != nil && o.letterLog.due(o.now()) {
		o.log.Error().Str("route", o.route).Err(err).Msg("dead letters not written; their signals stay in the spool")
	}

	o.mu.Lock()
	for range stored {
		s := taken.pop()
		l.bytes -= s.cost()
		o.ledger.dropped[s.drop.reason]++
		o.settle(s, Dropped)
		o.store.put(s)
	}
	o.flushSettled()
	l.waiting.prepend(taken)
	if l.waiting.len > 0 && !l.unloaded {
		l.oldest = l.waiting.head.accepted
	}
	l.failing = taken.len > 0
	o.letters.stored += uint64(stored)
	o.letters.err = err
	return buf
}

// flushStoredLetters waits a while for the writer. What it leaves stays in the spool.
func (o *Queue) flushStoredLetters() {
	o.mu.Lock()
	done := o.backlog.letters.done
	o.mu.Unlock()
	if done != nil {
		select {
		case <-done:
		case <-time.After(slowDiskAfter):
		}
	}
}
