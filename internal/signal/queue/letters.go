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
	// slowDiskAfter is how long dropped signals may crowd the queue while they
	// wait for the disk, and how long Close waits for one write.
	slowDiskAfter = 2 * time.Second
	// flushTimeout is how long Close waits for all of them.
	flushTimeout = 5 * time.Second
)

var errSlowDisk = errors.New("the disk does not keep up with the dead letters")

// letters are dropped signals, other than stored ones, on their way to the dead-letter file. They keep
// their memory until written, so even a whole queue dropped at once reaches a
// sound disk. The queue's lock guards all but buf.
type letters struct {
	waiting list
	bytes   int64         // the cost of waiting
	writing int           // letters in the write under way
	began   time.Duration // of that write
	done    chan struct{} // not nil while the writer runs; closed when it ends
	buf     []byte        // the writer's

	stored, lost uint64
	err          error         // why the last ones were lost, until a write succeeds
	quietUntil   time.Duration // for the log
}

// keepLetter takes over a dropped signal.
func (o *Queue) keepLetter(s *signal) {
	file := o.settings.Load().DeadLetter
	if file == nil {
		o.store.put(s)
		return
	}
	l := &o.letters
	l.waiting.push(s)
	l.bytes += s.cost()
	if l.done == nil {
		l.done, l.began = make(chan struct{}), o.now()
		go o.writeLetters(file)
	}
}

// writeLetters is the only goroutine that waits for the disk. It ends when no letter waits.
func (o *Queue) writeLetters(file *deadletter.File) {
	l := &o.letters
	o.mu.Lock()
	defer o.mu.Unlock()
	for l.waiting.len > 0 {
		file = cmp.Or(o.settings.Load().DeadLetter, file)
		var taken list
		for size := int64(0); l.waiting.len > 0 && size < letterBytes; size += taken.tail.cost() {
			taken.push(l.waiting.pop())
			l.bytes -= taken.tail.cost()
		}
		l.writing, l.began = taken.len, o.now()
		o.mu.Unlock()

		l.buf = o.appendLetters(l.buf[:0], taken)
		o.mu.Lock()
		for taken.len > 0 { // before the write, which may hang
			o.store.put(taken.pop())
		}
		o.mu.Unlock()
		stored, err := file.Write(l.buf)

		o.mu.Lock()
		if n := l.writing; n > 0 { // else Close has written them off
			l.stored += uint64(stored)
			l.writing, l.err = 0, nil
			o.loseLetters(n-stored, err)
		}
	}
	close(l.done)
	l.done = nil
}

func (o *Queue) appendLetters(dst []byte, signals list) []byte {
	for s := signals.head; s != nil; s = s.next {
		letter := deadletter.Letter{
			Time: time.Now().Add(s.drop.at - o.now()), Route: o.route, Origin: s.queue.origin,
			Reason: reasons[s.drop.reason], Status: s.drop.status, Answer: s.drop.text,
		}
		letter.Envelope, letter.Signal = s.unwrap()
		dst = letter.Append(dst)
	}
	return dst
}

// shedLetters gives up letters that have waited too long for the disk, until
// the rest hold no more than room.
func (o *Queue) shedLetters(droppedBefore time.Duration, room int64) {
	l := &o.letters
	n := 0
	for ; l.bytes > room && l.waiting.head.drop.at < droppedBefore; n++ {
		s := l.waiting.pop()
		l.bytes -= s.cost()
		o.store.put(s)
	}
	o.loseLetters(n, errSlowDisk)
}

// loseLetters counts letters that were not stored. It lets go of the lock to log.
func (o *Queue) loseLetters(n int, err error) {
	if n == 0 {
		return
	}
	l := &o.letters
	l.lost += uint64(n)
	l.err = err
	if now, lost := o.now(), l.lost; now >= l.quietUntil {
		l.quietUntil = now + time.Minute
		o.mu.Unlock()
		o.log.Error().Str("route", o.route).Uint64("lost", lost).Err(err).Msg("dead letters not written")
		o.mu.Lock()
	}
}

// flushLetters waits for the writer while the disk answers. One that hangs in
// the kernel cannot be ended, and is left behind.
func (o *Queue) flushLetters() {
	l := &o.letters
	o.mu.Lock()
	defer o.mu.Unlock()
	for end := o.now() + flushTimeout; l.done != nil; {
		done, wait := l.done, min(end, l.began+slowDiskAfter)-o.now()
		if wait <= 0 {
			n := l.writing
			l.writing, l.quietUntil = 0, 0
			o.shedLetters(never, 0)
			o.loseLetters(n, errSlowDisk)
			return
		}
		o.mu.Unlock()
		select {
		case <-done:
		case <-time.After(wait):
		}
		o.mu.Lock()
	}
}
