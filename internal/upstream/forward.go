package upstream

import (
	"errors"
	"slices"
	"time"

	"github.com/gw/gw/internal/proto/wire"
	"github.com/gw/gw/internal/upstream/retry"
	"github.com/gw/gw/internal/upstream/transport"
	"github.com/gw/gw/pool"
)

const (
	// maxSweep is the attempts after which an unsent command passes over the
	// endpoints that are out, so that an outage of a large pool stays cheap.
	maxSweep = 32
	// maxEndpoints is the most endpoints that a command tries in one round.
	maxEndpoints = 256
	// lastChance is the most time kept back from a backoff for a last attempt.
	lastChance = 100 * time.Millisecond
	forever    = 100 * 365 * 24 * time.Hour
)

// ErrNoEndpoints means that the pool's names have given it no members.
var ErrNoEndpoints = errors.New("the pool has no endpoints")

// Forward sends a command, begun at now, and repeats it as the pool's rules
// allow. The caller sets t.Request, t.Task and t.Silence.
//
// With no error, t.Response is the endpoint's response, whatever its status, and
// the caller must call t.Finish. With one, t.MayHaveRun says whether any
// endpoint may have seen the command.
func (p *Pool) Forward(t *Transaction, now time.Time) error {
	err := p.Begin(t, now)
	for transport.IsPending(err) {
		t.Task.Block()
		err = t.Resume()
	}
	return err
}

// Begin is Forward that returns transport.ErrPending in place of waiting for a
// response. Resume must then follow each time that t.Task is woken.
func (p *Pool) Begin(t *Transaction, now time.Time) error {
	c := &t.command
	*c = command{Transaction: t, pool: p, Settings: p.view.Load().Settings, now: now}
	c.limit = c.cfg.Transport.Call
	if t.Timeout > 0 && (t.Unbounded || t.Timeout < c.limit) {
		c.limit = t.Timeout
	}
	c.end = now.Add(c.limit)
	t.tried = t.tried[:0]
	p.budget.Deposit(c.cfg.Retry.Budget)
	if t.Logins != nil {
		if pinned, err := c.forwardPinned(); pinned {
			return err
		}
	}
	k, err := c.chooseFirst()
	if err != nil {
		return err
	}
	return c.proceed(c.try(k))
}

// Resume goes on with a command that was pending, and returns as Begin does.
func (t *Transaction) Resume() (err error) {
	t.command.now, err = t.resumeAttempt()
	return t.command.proceed(err)
}

func (c *command) try(k pool.Pick[*endpoint]) (err error) {
	c.picked = k.Endpoint
	if c.mayHedge() {
		c.now, err = c.attemptWithHedge(k)
	} else {
		c.now, err = c.beginAttempt(c.usePick(k), c.now, c.setDeadline())
	}
	return err
}

// proceed takes the result of an attempt, and makes more while the rules allow.
func (c *command) proceed(err error) error {
	for !transport.IsPending(err) {
		if err == nil && !c.refuses(c.Response.Status) {
			return nil
		}
		c.tried = append(c.tried, c.picked)
		next, wait, again := c.plan(err)
		if !again {
			return err
		}
		c.picked.Value().retries.Add(1)
		if err == nil {
			c.Finish(false)
		}
		if next.Endpoint == nil {
			next, err = c.backOff(wait)
			if err != nil {
				return err
			}
		}
		err = c.try(next)
	}
	return err
}

// command is the state of one Forward.
type command struct {
	*Transaction
	*Settings
	pool     *Pool
	now, end time.Time
	limit    time.Duration // for all attempts
	backoffs int
	picked   *pool.Endpoint[*endpoint] // for the latest attempt
	bound    bool                      // affinity chose its first endpoint
}

// setDeadline bounds the next attempt, and reports whether running out of that
// time is the endpoint's fault: not if the client cut it short, or if earlier
// attempts used most of it.
func (c *command) setDeadline() (fair bool) {
	if c.Unbounded {
		wait := forever
		if c.Silence > 0 {
			wait = c.Silence
		}
		c.Deadline = c.now.Add(wait)
		if c.Timeout > 0 && c.end.Before(c.Deadline) {
			c.Deadline = c.end
		}
		return false
	}
	left := c.end.Sub(c.now)
	if each := c.cfg.Retry.AttemptTimeout; each > 0 && each < left {
		c.Deadline = c.now.Add(each)
		return true
	}
	c.Deadline = c.end
	return c.limit == c.cfg.Transport.Call && left >= c.limit/2
}

// refuses reports whether a response is one after which a command may go again.
func (c *command) refuses(status int) bool {
	return c.retryAll && status/100 != 2 || slices.Contains(c.cfg.Retry.On, status)
}

func (c *command) safeToRepeat() bool {
	return c.cfg.Retry.NonIdempotent && !c.Request.Once || c.Request.Idempotent()
}

// plan decides what follows an attempt that failed, or with a nil err was
// refused: an untried endpoint at once, a wait if next is zero, or nothing.
// It runs while a refused response is still whole, and can be passed on.
func (c *command) plan(err error) (next pool.Pick[*endpoint], wait time.Duration, again bool) {
	rules, left := &c.cfg.Retry, c.end.Sub(c.now)
	spent := !rules.UntilCall && c.Attempts >= rules.Attempts
	switch {
	case left <= 0 || clientsFault(err) || !c.Repeatable():
		return next, 0, false
	case err == nil && c.Request.Upload != nil: // the open exchange may yet take a piece of the body
		return next, 0, false
	case c.Sent && (spent || !c.safeToRepeat()):
		return next, 0, false
	case !c.Sent && errors.Is(err, wire.ErrShed):
		// One other endpoint may have room. More tries would only add to the load.
		if c.Attempts == 1 && !c.bound && left >= c.limit/2 {
			next, again = c.pool.pickUnburdened(c.now, c.Key, c.tried...)
		}
		return next, 0, again
	}

	next = c.untried(spent)
	if next.Endpoint == nil {
		wait = c.backoff()
		// A full waiting room sheds load; waiting here would undo that.
		if spent || wait <= 0 || errors.Is(err, wire.ErrBusy) {
			return next, 0, false
		}
	}
	if !c.Sent || rules.UntilCall || c.pool.budget.Withdraw(c.now) {
		return next, wait, true
	}
	c.pool.denied.Add(1)
	if next.Endpoint != nil {
		next.Done()
	}
	return next, 0, false
}

// untried picks an endpoint that has not been tried since the last backoff, if
// there is one. An unsent command goes on when its attempts are spent, but only
// in its first round.
func (c *command) untried(spent bool) (none pool.Pick[*endpoint]) {
	if spent && c.backoffs > 0 || len(c.tried) >= maxEndpoints {
		return none
	}
	k, err := c.pool.health.Pick(c.now, c.Key, c.tried...)
	if err != nil {
		return none
	}
	if slices.Contains(c.tried, k.Endpoint) || len(c.tried) >= maxSweep && isOut(k.Endpoint) {
		k.Done()
		return none
	}
	return k
}

// backoff returns the next wait, shortened to leave time for an attempt. It is
// 0 or less when there is no such time.
func (c *command) backoff() time.Duration {
	wait := retry.Backoff{Base: c.cfg.Retry.Backoff, Max: c.cfg.Retry.MaxBackoff}.Wait(c.backoffs)
	return min(max(wait, 1), c.end.Sub(c.now)-min(c.limit/10, lastChance))
}

// backOff waits and begins a new round, with any endpoint but the last one.
func (c *command) backOff(wait time.Duration) (k pool.Pick[*endpoint], err error) {
	c.backoffs++
	c.tried = append(c.tried[:0], c.tried[len(c.tried)-1])
	c.now, err = c.sleep(c.now.Add(wait), nil)
	if err != nil {
		return k, err
	}
	return c.choose()
}

// choose picks an endpoint. Under until_call it waits for an empty pool to fill.
func (c *command) choose() (k pool.Pick[*endpoint], err error) {
	for {
		v := c.pool.view.Load()
		k, c.now, err = c.pool.pick(c.Transaction, c.now, c.end)
		if err == nil || !c.cfg.Retry.UntilCall || !errors.Is(err, ErrNoEndpoints) {
			return k, err
		}
		c.now, err = c.sleep(c.end, v.replaced)
		if err != nil {
			return k, err
		}
		if !c.now.Before(c.end) {
			return k, ErrNoEndpoints
		}
	}
}

// pick picks an endpoint for t, and returns the time by then. An empty pool
// whose first look-up still runs is waited for, within connect and end.
func (p *Pool) pick(t *Transaction, now, end time.Time) (k pool.Pick[*endpoint], _ time.Time, err error) {
	for start := now; ; {
		v := p.view.Load()
		if k, err = p.health.Pick(now, t.Key, t.tried...); err == nil {
			return k, now, nil
		}
		if now, err = p.awaitLookup(t, v, start, now, end); err != nil {
			return k, now, err
		}
	}
}

// pickUnburdened picks an endpoint for an attempt that can be done without: one
// that is in, not overloaded, and not in avoid.
func (p *Pool) pickUnburdened(now time.Time, key uint64, avoid ...*pool.Endpoint[*endpoint]) (pool.Pick[*endpoint], bool) {
	k, ok := p.health.PickOther(now, key, avoid...)
	if ok && k.Endpoint.Value().client.Load().conns.Overloaded(now) {
		k.Done()
		return pool.Pick[*endpoint]{}, false
	}
	return k, ok
}

// awaitLookup waits for the view after v, if a look-up promises one.
func (p *Pool) awaitLookup(t *Transaction, v *view, start, now, end time.Time) (time.Time, error) {
	if limit := start.Add(v.cfg.Transport.Connect); limit.Before(end) {
		end = limit
	}
	// A reload empties the health pool a moment before it publishes its view.
	p.mu.Lock()
	replaced := p.view.Load() != v
	p.mu.Unlock()
	switch {
	case replaced:
		return now, nil
	case !v.resolving || !now.Before(end) || p.ctx.Err() != nil:
		return now, ErrNoEndpoints
	}
	return t.sleep(end, v.replaced)
}
