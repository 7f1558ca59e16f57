package queue

import (
	"time"

	"github.com/rs/zerolog"
)

// unlocked lets go of the lock for something that may take long.
func (q *Queue) unlocked(f func()) {
	q.mu.Unlock()
	defer q.mu.Lock()
	f()
}

// logUnlocked keeps a slow log from holding up the route. A line that is not wanted is nil.
func (q *Queue) logUnlocked(line *zerolog.Event, message string) {
	if line != nil {
		q.unlocked(func() { line.Msg(message) })
	}
}

// sleep waits unlocked for d, the end of the queue, or wake, which may be nil.
func (q *Queue) sleep(timer *time.Timer, d time.Duration, wake <-chan struct{}) (woken bool) {
	q.unlocked(func() {
		timer.Reset(d)
		defer timer.Stop()
		select {
		case <-wake:
			woken = true
		case <-timer.C:
		case <-q.running.Done():
		}
	})
	return woken
}

// await waits unlocked until done is closed, for at most d.
func (q *Queue) await(done <-chan struct{}, d time.Duration) {
	q.unlocked(func() {
		select {
		case <-done:
		case <-time.After(d):
		}
	})
}

// notify wakes whoever waits on c, now or next.
func notify(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
