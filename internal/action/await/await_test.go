package await

import (
	"encoding/json"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gw/gw/internal/budget"
	"github.com/gw/gw/internal/task"
)

func TestStatusOfAReply(t *testing.T) {
	for text, want := range map[string]int{"200": 200, "599": 599, "null": 200, "199": 0, "600": 0, `"402"`: 0, "402.5": 0, "-402": 0, "{}": 0} {
		reply, err := ParseReply([]byte(`{"waitId": "a", "result": {"status": 500}, "status" : ` + text + " }"))
		if reply.Status != want || (err != nil) != (want == 0) {
			t.Errorf("%s gave %d and %v, want %d", text, reply.Status, err, want)
		}
	}
}

func FuzzParseReply(f *testing.F) {
	f.Add([]byte(`{"waitId": "a", "status": 402, "result": [1]}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		if !json.Valid(value) {
			return
		}
		reply, err := ParseReply(value)
		if err == nil && (reply.Status < 200 || reply.Status > 599 || !json.Valid(reply.Result)) {
			t.Errorf("%s gave %+v", value, reply)
		}
	})
}

func TestResultCountsUntilItsClientIsDone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b budget.Budget
		var first, second, worker budget.Account
		var all Waiters
		b.SetLimits(budget.Limits{budget.Responses: 1 << 20})
		for _, account := range []*budget.Account{&first, &second, &worker} {
			account.Open(&b, nil)
		}
		deliver := func(w *Waiter, want error) {
			t.Helper()
			delivered, err := all.Deliver(Reply{WaitID: w.ID(), Status: 200, Result: make([]byte, 1<<20)}, &worker)
			if !errors.Is(err, want) || delivered != (want == nil) {
				t.Fatalf("got %v and %v, want %v", delivered, err, want)
			}
		}
		deliver(all.Join(2, &first), nil)
		w := all.Join(2, &second)
		deliver(w, budget.ErrNoRoom)
		first.Close()
		deliver(w, nil)
		if event := w.Wait(new(task.Task), time.Now(), nil); event != Replied {
			t.Errorf("the wait ended with %v", event)
		}
		if used := b.Usage(budget.Responses).Used; used != 1<<20 {
			t.Errorf("one result counts as %d", used)
		}
	})
}
