package upstream

import (
	"errors"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/task"
	"github.com/gw/gw/internal/upstream/transport"
	"github.com/gw/gw/pool"
)

// hedge sends a command to a second endpoint when the first is slow. The first
// attempt runs on the caller's goroutine, the second on the timer's. A Transaction keeps
// its hedge, so only a second attempt allocates.
type hedge struct {
	timer *time.Timer
	done  chan struct{} // receives once for each run
	task  task.Task     // of the second attempt

	race
}

// race is the part of a hedge that belongs to one command.
type race struct {
	// Set before the timer starts.
	command command
	request wire.Request
	first   *pool.Endpoint[*endpoint]
	silence time.Duration

	// Set by run.
	second *Transaction              // nil if none was sent
	other  *pool.Endpoint[*endpoint] // where it went
	open   bool                      // it has a response, which needs its Finish
	won    bool                      // that response is good
}

// mayHedge reports whether a first attempt may get a second beside it. Only a safe
// method may: the loser of a write could reach its endpoint after a later write, and undo that.
func (c *command) mayHedge() bool {
	r := c.Request
	return c.cfg.Retry.Hedge > 0 && c.Attempts == 0 && r.Safe() && c.safeToRepeat() &&
		r.Upload == nil && len(r.Upgrade) == 0 && !c.Unbounded && !c.bound && c.Login == wire.NoLogin
}

// attemptWithHedge is Transaction.attempt with a hedge. When it returns, the loser has ended.
func (c *command) attemptWithHedge(k pool.Pick[*endpoint]) (time.Time, error) {
	t := c.Transaction
	if t.hedge == nil {
		t.hedge = &hedge{done: make(chan struct{}, 1)}
	}
	h := t.hedge
	h.race = race{command: *c, request: *t.Request, first: k.Endpoint, silence: t.Silence}
	defer func() { h.race = race{} }()
	h.task.Reset()
	if h.timer == nil {
		h.timer = time.AfterFunc(forever, h.run)
	}
	h.timer.Reset(c.cfg.Retry.Hedge)

	now, err := t.attempt(t.usePick(k), c.now, c.setDeadline())
	if h.timer.Stop() {
		return now, err
	}
	err = h.settle(c, err)
	return time.Now(), err
}

// run makes the second attempt, if an endpoint and the budget allow it.
func (h *hedge) run() {
	defer func() { h.done <- struct{}{} }()
	c, first := h.command, h.command.Transaction
	c.now = time.Now()
	k, ok := c.pool.pickUnburdened(c.now, first.Key, h.first)
	if !ok {
		return
	}
	if !c.pool.budget.Withdraw(c.now) {
		c.pool.denied.Add(1)
		k.Done()
		return
	}
	h.first.Value().hedges.Add(1)

	request := h.request
	c.Transaction = &Transaction{Call: transport.Call{Request: &request, Memory: first.Memory, Silence: h.silence, Task: &h.task}}
	c.Tracer, c.Attempts = first.Tracer, 1
	h.second, h.other = c.Transaction, k.Endpoint
	_, err := c.attempt(c.usePick(k), c.now, c.setDeadline())
	h.open = err == nil
	h.won = h.open && !c.faulted && !c.refuses(c.Response.Status)
	if h.won {
		first.Task.Abort(task.Overtaken)
	}
}

// settle waits for run, and leaves the better of the two results in c.Transaction.
// err is that of the first attempt.
func (h *hedge) settle(c *command, err error) error {
	t := c.Transaction
	firstStands := err == nil && !c.refuses(t.Response.Status)
	if firstStands || clientsFault(err) && !errors.Is(err, task.Overtaken) {
		h.task.Abort(task.Overtaken)
	}
	h.await(t.Task)
	second := h.second
	if second == nil {
		return err
	}
	t.Attempts++
	t.Sent, t.MayHaveRun = t.Sent || second.Sent, t.MayHaveRun || second.MayHaveRun
	t.tried = append(t.tried, h.other)
	switch {
	case !h.open:
	case firstStands || err == nil && !h.won:
		second.Finish(false)
	default:
		if err == nil {
			t.Finish(false)
		}
		t.adopt(second)
		return nil
	}
	return err
}

// await waits for run, and hastens it if the first attempt's task is aborted.
func (h *hedge) await(first *task.Task) {
	first.Withdraw(task.Overtaken)
	first.Leave()
	select {
	case <-h.done:
	case <-first.Done():
		if !errors.Is(first.Aborted(), task.Overtaken) {
			h.task.Abort(task.Overtaken)
		}
		<-h.done
	}
	first.Withdraw(task.Overtaken)
}

// adopt makes the open response of a second attempt the transaction's own.
func (t *Transaction) adopt(second *Transaction) {
	second.Task = t.Task
	t.Response, t.BodySent = second.Response, second.BodySent
	t.Response.Body = &adoptedBody{Download: second.Response.Body, owner: t, call: &second.Call}
	t.current, t.pick, t.faulted, t.streaming = second.current, second.pick, second.faulted, second.streaming
	t.Endpoint, t.Answered, t.GRPCStatus = second.Endpoint, second.Answered, second.GRPCStatus
}

// adoptedBody is a body that arrives on another call than its owner's.
type adoptedBody struct {
	wire.Download
	owner *Transaction
	call  *transport.Call
}

func (b *adoptedBody) Next() ([]byte, error) {
	b.call.Silence, b.call.Task = b.owner.Silence, b.owner.Task // which may change once the head has been seen
	return b.Download.Next()
}
