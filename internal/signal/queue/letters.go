package queue

import (
	"cmp"
	"errors"
	"time"

	"github.com/gw/gw/internal/signal/deadletter"
)

const (
	// letterBytes is about the most that goes to the file in one write.
	letterBytes = 256 << 10
	// letterRetry is the wait after letters could not be written.
	letterRetry = time.Second
	// slowDiskAfter is how long dropped signals may crowd the queue while they
	// wait for the disk, and how long Close waits for one write.
	slowDiskAfter = 2 * time.Second
	// flushTimeout is how long Close waits for all of them.
	flushTimeout = 5 * time.Second
)

var errSlowDisk = errors.New("the disk does not keep up with the dead letters")

// letters are dropped signals on their way to a dead-letter file. One that is
// only in memory has ended, and its letter may be lost. A stored one stays
// pending until its letter is synced. The queue's lock guards them.
type letters struct {
	waiting list
	bytes   int64         // the cost of waiting
	writing int           // letters in the write under way that are only in memory
	began   time.Duration // of that write
	oldest  time.Duration // when the first stored one was accepted, while the writer runs
	done    chan struct{} // not nil while the writer runs; closed when it ends
	// unloaded says that some were left to the spool alone, to make room. They
	// go to the sink again once the file takes letters.
	unloaded bool

	written, lost uint64
	err           error // of the last write or loss
}

// keepLetter takes over a dropped signal.
func (q *Queue) keepLetter(s *signal) {
	l := &q.letters
	if !s.stored() && s.drop.file == nil {
		q.store.put(s)
		return
	}
	if l.done == nil {
		l.done, l.began, l.oldest = make(chan struct{}), q.now(), never
		go q.writeLetters()
	}
	if s.stored() {
		l.oldest = min(l.oldest, s.accepted)
	}
	l.waiting.push(s)
	l.bytes += s.cost()
}

// writeLetters is the only goroutine that waits for the file. It ends when no letter waits.
func (q *Queue) writeLetters() {
	l := &q.letters
	var buf []byte
	q.mu.Lock()
	defer q.mu.Unlock()
	for l.waiting.len > 0 {
		var stuck bool
		buf, stuck = q.writeSomeLetters(buf[:0])
		switch {
		case !stuck:
		case q.stopped || q.backlog.keeping:
			q.shedLetters(never, 0, (*signal).stored)
		default:
			q.shedLetters(never, q.letterRoom(), (*signal).stored)
			q.sleep(time.NewTimer(never), letterRetry, nil)
		}
	}
	if l.unloaded {
		l.unloaded = false
		q.rewind()
	}
	q.flushSettled()
	close(l.done)
	l.done = nil
}

// writeSomeLetters makes one write, for which it lets go of the lock. It reports
// whether stored signals must wait for another try.
func (q *Queue) writeSomeLetters(buf []byte) (_ []byte, stuck bool) {
	l := &q.letters
	stored, file := l.waiting.head.stored(), l.waiting.head.drop.file
	if stored {
		file = q.settings.Load().StoredLetters
	}
	most := max(min(letterBytes, q.letterRoom()), 1)
	var taken list
	for size := int64(0); l.waiting.len > 0 && l.waiting.head.stored() == stored && size < most; size += taken.tail.cost() {
		taken.push(l.waiting.pop())
		l.bytes -= taken.tail.cost()
	}
	l.began = q.now()
	if !stored {
		l.writing = taken.len
	}

	var written int
	var err error
	q.unlocked(func() {
		buf = q.appendLetters(buf, taken)
		written, err = file.Write(buf)
		if stored {
			q.backlog.spool.YieldReserve(err)
			for s, n := taken.head, 0; n < written; s, n = s.next, n+1 {
				q.report(s)
			}
		}
		if err != nil {
			q.letterLog.Error().Err(err).Bool("signals_stay_in_the_spool", stored).Msg("dead letters not written")
		}
	})
	if stored || l.writing > 0 { // else Close has written them off
		l.written += uint64(written)
		l.lost += uint64(max(l.writing-written, 0))
		l.writing, l.err = 0, err
	}
	for n := 0; taken.len > 0 && (n < written || !stored); n++ {
		s := taken.pop()
		if stored {
			q.ledger.dropped[s.drop.reason]++
			q.settle(s, Dropped)
		}
		q.store.put(s)
	}
	q.flushSettled()
	for s := taken.head; s != nil; s = s.next {
		l.bytes += s.cost()
	}
	l.waiting.prepend(taken)
	if l.waiting.len > 0 && l.waiting.head.stored() && !l.unloaded {
		l.oldest = l.waiting.head.accepted
	}
	return buf, taken.len > 0
}

func (q *Queue) appendLetters(dst []byte, signals list) []byte {
	for s := signals.head; s != nil; s = s.next {
		letter := deadletter.Letter{
			Time: time.Now().Add(s.drop.at - q.now()), Route: q.route, Origin: s.origin.name,
			Reason: reasons[s.drop.reason], Status: s.drop.Code, ResponseText: s.drop.Text, SenderID: s.senderID(),
		}
		letter.Envelope, letter.Signal = s.unwrap()
		dst = letter.Append(dst)
	}
	return dst
}

// letterRoom is the memory that letters may keep while the file does not take them.
func (q *Queue) letterRoom() int64 { return min(int64(q.config().QueueBytes)/8, q.window()/4) }

// shedLetters gives up letters that match and were dropped before a moment, until
// the rest hold no more than room. Above 0, that keeps one to try the file with.
func (q *Queue) shedLetters(droppedBefore time.Duration, room int64, match func(*signal) bool) {
	l := &q.letters
	for prev := (*signal)(nil); l.bytes > room && (room == 0 || l.waiting.len > 1); {
		s := l.waiting.after(prev)
		if s == nil || s.drop.at >= droppedBefore {
			break
		}
		if !match(s) {
			prev = s
			continue
		}
		l.bytes -= l.waiting.removeAfter(prev).cost()
		if s.stored() {
			l.unloaded = true
			q.unload(s)
		} else {
			l.lost, l.err = l.lost+1, cmp.Or(l.err, errSlowDisk)
			q.store.put(s)
		}
	}
	q.resumeLoading()
}

// flushLetters waits for the writer while the disk responds. One that hangs in
// the kernel cannot be ended, and is left behind.
func (q *Queue) flushLetters() {
	l := &q.letters
	for end := q.now() + flushTimeout; l.done != nil; {
		wait := min(end, l.began+slowDiskAfter) - q.now()
		if wait <= 0 {
			l.lost, l.writing, l.err = l.lost+uint64(l.writing), 0, errSlowDisk
			q.shedLetters(never, 0, everySignal)
			q.logUnlocked(q.log.Error().Uint64("lost", l.lost).Err(errSlowDisk), "dead letters not written")
			return
		}
		q.await(l.done, wait)
	}
}
