package task

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type runFunc func()

func (f runFunc) Run()   { f() }
func (f runFunc) Flush() { f() }

func startOn(l *Loop, run func(*Task)) *Task {
	t := new(Task)
	t.Start(l, runFunc(func() { run(t) }))
	t.Wake()
	return t
}

func TestNoWakeIsLostAndNoRunOverlaps(t *testing.T) {
	const wakers, wakes = 4, 5000
	var sent atomic.Int64
	var inside atomic.Bool
	done := make(chan struct{})
	runs := 0
	counter := startOn(NewLoop(nil), func(own *Task) {
		if inside.Swap(true) {
			t.Error("two runs at once")
		}
		defer inside.Store(false)
		if runs++; runs%7 == 0 {
			own.Leave()
		}
		if sent.Load() == wakers*wakes {
			own.Stop()
			close(done)
		}
	})
	var group sync.WaitGroup
	for range wakers {
		group.Go(func() {
			for range wakes {
				sent.Add(1)
				counter.Wake()
			}
		})
	}
	group.Wait()
	<-done
}

func TestSlowTaskDelaysNoOther(t *testing.T) {
	for name, tc := range map[string]struct {
		slow func(*Task)
		most time.Duration
	}{
		"that leaves":       {func(own *Task) { own.Leave(); time.Sleep(time.Second) }, 0},
		"that waits":        {func(own *Task) { _ = own.Wait(time.Now().Add(time.Second)) }, 0},
		"that says nothing": {func(*Task) { time.Sleep(time.Second) }, 2 * watchEvery},
	} {
		synctest.Test(t, func(t *testing.T) {
			loop, began, waited := NewLoop(nil), time.Now(), make(chan time.Duration)
			startOn(loop, tc.slow)
			startOn(loop, func(*Task) { waited <- time.Since(began) })
			if got := <-waited; got > tc.most {
				t.Errorf("a task %s held up the next for %v", name, got)
			}
			time.Sleep(2 * time.Second)
		})
	}
}

func TestFlushFollowsAllTasksOfTheRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		loop := NewLoop(nil)
		var order []string
		startOn(loop, func(*Task) {
			loop.AtRoundEnd(runFunc(func() { order = append(order, "flush") }))
			startOn(loop, func(*Task) { order = append(order, "second") })
			order = append(order, "first")
		})
		synctest.Wait()
		if !slices.Equal(order, []string{"first", "second", "flush"}) {
			t.Errorf("order %v", order)
		}
	})
}

func TestEachAbortEndsAWaitAtOnce(t *testing.T) {
	for want, arrange := range map[Cause]func(*Task){
		ClientLeft: func(own *Task) { time.AfterFunc(time.Second, func() { own.Abort(ClientLeft) }) },
		Revoked:    func(own *Task) { time.AfterFunc(time.Second, func() { own.Abort(Shutdown | Revoked) }) },
		Deadline:   func(own *Task) { own.AbortAt(time.Now().Add(time.Second)) },
		Cancelled: func(own *Task) {
			done := make(chan struct{})
			own.CancelOn(done)
			time.AfterFunc(time.Second, func() { close(done) })
		},
	} {
		for name, wait := range map[string]func(*Task, time.Time) error{
			"Wait":  (*Task).Wait,
			"Sleep": func(own *Task, until time.Time) error { return own.Sleep(until, nil) },
		} {
			synctest.Test(t, func(t *testing.T) {
				own, began := new(Task), time.Now()
				defer own.Close()
				arrange(own)
				var err error
				for err == nil && time.Since(began) < time.Minute {
					err = wait(own, began.Add(time.Minute))
				}
				if !errors.Is(err, want) || time.Since(began) != time.Second {
					t.Errorf("%s: %v after %v, want %v", name, err, time.Since(began), want)
				}
			})
		}
	}
}

func TestResetKeepsADeadlineFromTheNextRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := new(Task)
		own.AbortAt(time.Now().Add(time.Second))
		own.Abort(Overtaken)
		own.Reset()
		time.Sleep(2 * time.Second)
		if err := own.Aborted(); err != nil {
			t.Error(err)
		}
	})
}
