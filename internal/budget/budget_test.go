package budget

import (
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gw/gw/internal/task"
)

// limited has 100 bytes in each share.
func limited() *Budget {
	const size = 100
	b := new(Budget)
	b.SetLimits(Limits{size, size, size, size, size})
	return b
}

func open(b *Budget) *Account {
	a := new(Account)
	a.Open(b, nil)
	return a
}

func TestFullShareRefusesAfterASecondAndLeavesTheOthersAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := limited()
		first, second := open(b), open(b)
		if err := first.Take(Bodies, 70); err != nil {
			t.Fatal(err)
		}
		start := time.Now()
		err := second.Take(Bodies, 31)
		if waited := time.Since(start); !errors.Is(err, ErrNoRoom) || waited != time.Second {
			t.Errorf("got %v after %v", err, waited)
		}
		if err := second.Take(Queues, 100); err != nil {
			t.Errorf("another share: %v", err)
		}
		if got, want := b.Usage(Bodies), (Usage{Used: 70, Max: 100, Refused: 1}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	})
}

func TestWhoMayPassTheLimit(t *testing.T) {
	b := limited()
	a := open(b)
	got := [...]bool{
		a.TakeSpare(Bodies, 51), a.TakeSpare(Bodies, 50),
		a.TryTake(Queues, 150), a.TryTake(Queues, 1),
		a.Take(Bodies, 500) == nil, open(b).Overdraw(Bodies, 1),
	}
	if want := [...]bool{false, true, true, false, true, false}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestSlowestStalledClientMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := limited()
		var evicted []string
		for _, name := range []string{"slowest", "slow"} {
			a, waiter := open(b), new(task.Task)
			a.Overdraw(Responses, 50)
			a.BeginWait(waiter, time.Now())
			defer waiter.Wake()
			go func() {
				waiter.Block()
				if a.EndWait(0) {
					evicted = append(evicted, name)
					a.Close()
				}
			}()
			time.Sleep(100 * time.Millisecond)
		}
		time.Sleep(time.Second)
		if err := open(b).Take(Responses, 50); err != nil || len(evicted) != 1 || evicted[0] != "slowest" {
			t.Errorf("got %v, and evicted %v", err, evicted)
		}
	})
}

func TestConcurrentAccountsNeverPassTheLimit(t *testing.T) {
	b := limited()
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			a := open(b)
			for range 500 {
				_ = a.Take(Bodies, 40) // a refusal takes nothing
				if used := b.Usage(Bodies).Used; used > 100 {
					t.Errorf("%d bytes are used", used)
				}
				a.Give(Bodies, 10)
				a.Close()
			}
		})
	}
	all.Wait()
	if used := b.Usage(Bodies).Used; used != 0 {
		t.Errorf("%d bytes stay", used)
	}
}

func TestUsualPathNeitherAllocatesNorLocks(t *testing.T) {
	b := limited()
	a := open(b)
	b.mu.Lock()
	defer b.mu.Unlock()
	allocs := testing.AllocsPerRun(100, func() {
		_ = a.Take(Bodies, 10)
		a.TryTake(Queues, 10)
		a.Give(Bodies, 5)
		a.Close()
	})
	if allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
