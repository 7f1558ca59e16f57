// Package task runs each message to completion on the loop that read it.
//
// A Task is a connection or a request. Its Runner works until it has to wait, and
// returns; a Wake has it run again. Code that cannot return in the middle calls
// Wait or Leave instead: the loop then moves to a new goroutine, and the task keeps
// the old one. Every wake may be spurious, so a task looks at its own state.
package task

import (
	"sync/atomic"
	"time"
)

// Runner is the work of a task. It never runs twice at once.
type Runner interface{ Run() }

// The bits of Task.state.
const (
	started = 1 << iota // a Wake runs it
	running             // or about to
	woken               // since it last looked
	blocked
)

// Task is one line of work, with the reasons why it must stop. The zero value
// serves a goroutine that only needs to Wait. Any goroutine may call Wake and
// Abort; the other methods are the task's own.
type Task struct {
	state  atomic.Uint32
	runner Runner
	home   *Loop
	loop   *Loop  // that runs it now, or nil
	turn   uint64 // of that loop
	news   chan struct{}
	cancel <-chan struct{}
	abort
	alarm
}

// Start makes each Wake from now on run r, on home unless another loop reads the news.
func (t *Task) Start(home *Loop, r Runner) {
	t.home, t.runner = home, r
	t.state.Or(started)
}

// Stop is called by the runner. The task may then be started again, even before Run has returned.
func (t *Task) Stop() {
	t.state.And(^uint32(started))
	t.wakeAt.Store(0)
}

// Home returns the loop of a task that was started, or else nil.
func (t *Task) Home() *Loop { return t.home }

// RunsOn reports whether the task is holding up that loop.
func (t *Task) RunsOn(l *Loop) bool { return t.loop == l }

// Wake has the task look at its state again. A nil task is fine.
func (t *Task) Wake() {
	if t != nil && t.claim() {
		t.home.post(t)
	}
}

// claim notes a wake, and reports whether the caller must have the task run.
func (t *Task) claim() bool {
	for {
		switch s := t.state.Load(); {
		case s&blocked != 0:
			if t.state.CompareAndSwap(s, s&^blocked) {
				t.unblock()
				return false
			}
		case s&(started|running) == started:
			if t.state.CompareAndSwap(s, started|running) {
				return true
			}
		case s&woken != 0, t.state.CompareAndSwap(s, s|woken):
			return false
		}
	}
}

func (t *Task) unblock() {
	if t.home != nil {
		t.home.unblocked.Add(1)
	}
	t.news <- struct{}{}
}

// run is called by the loop that has claimed t.
func (t *Task) run(l *Loop, turn uint64) {
	t.loop, t.turn = l, turn
	t.takeWake()
	t.runner.Run()
	t.loop = nil
	if t.state.And(^uint32(running))&woken != 0 {
		t.Wake()
	}
}

func (t *Task) takeWake() bool {
	if t.state.Load()&woken == 0 {
		return false
	}
	t.state.And(^uint32(woken))
	return true
}

// Leave comes before work that may take long, or that waits in some other way than
// Wait. The task has its goroutine to itself until its runner returns.
func (t *Task) Leave() {
	if l := t.loop; l != nil {
		t.loop = nil
		l.replaceGoroutine(t.turn)
	}
}

// Block waits for the next wake, without returning to the loop.
func (t *Task) Block() {
	for !t.takeWake() {
		t.Leave()
		if t.news == nil {
			t.news = make(chan struct{}, 1)
		}
		s := t.state.Load() &^ woken
		if t.state.CompareAndSwap(s, s|blocked) {
			t.receiveWake()
			return
		}
	}
}

// CancelOn aborts the task's waits with Cancelled once done is closed. Nil is never.
func (t *Task) CancelOn(done <-chan struct{}) { t.cancel = done }

func (t *Task) receiveWake() {
	if t.cancel != nil {
		select {
		case <-t.news:
			return
		case <-t.cancel:
			t.cancel = nil
			t.Abort(Cancelled)
		}
	}
	<-t.news
}

// Wait is Block until a time at the latest, which is zero for no limit. It
// returns the Cause at once if the task has been aborted.
func (t *Task) Wait(until time.Time) error {
	if err := t.Aborted(); err != nil {
		return err
	}
	t.WakeAt(until)
	t.Block()
	return nil
}

// Sleep waits until a time, or until done is closed or receives. Its error is a Cause.
func (t *Task) Sleep(until time.Time, done <-chan struct{}) error {
	t.Leave()
	timer := time.NewTimer(time.Until(until))
	defer timer.Stop()
	select {
	case <-done:
		return nil
	case <-timer.C:
		return nil
	case <-t.cancel:
		t.Abort(Cancelled)
		return Cancelled
	case <-t.Done():
		return t.Aborted()
	}
}
