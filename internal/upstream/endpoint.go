package upstream

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/gw/gw/pool"
	"github.com/gw/gw/probe"
)

// endpoint is what a pool keeps of a member beside its place in the health pool.
type endpoint struct {
	id      string
	binding Binding
	client  atomic.Pointer[endpointClient]
	member  *pool.Endpoint[*endpoint] // set before a view lists the endpoint
	health

	attempts, failures, retries atomic.Uint64
	hedges, shed                atomic.Uint64
	direct                      atomic.Int64 // batches in flight that named it as their origin
	tunnels                     atomic.Int64 // among the picker's calls in flight

	stopProbe context.CancelFunc // guarded by Pool.mu; nil with no probe
	judged    bool               // guarded by Pool.mu: a probe has passed it or taken it out
}

// statusError is a response that counts as a failure.
type statusError int

func (e statusError) Error() string { return fmt.Sprintf("responded with %d", int(e)) }

func (e *endpoint) fail(now time.Time, cause error) {
	e.failures.Add(1)
	e.Fail(now, cause)
}

func isOut(member *pool.Endpoint[*endpoint]) bool {
	state := member.Stats().State
	return state == pool.Ejected || state == pool.Down
}

// setProbe replaces e's probe with that of s, if s has one. An endpoint that
// is down stays so until the new probe passes. p.mu is held.
func (p *Pool) setProbe(e *endpoint, s *Settings) {
	e.endProbe()
	c := s.cfg.Probe
	if c == nil {
		e.member.SetDown(false, "the pool has no probe now")
		return
	}
	ctx, stop := context.WithCancel(p.ctx)
	e.stopProbe = stop
	to := e.client.Load().destination
	check := func(ctx context.Context) error { return s.check(ctx, to) }
	p.running.Go(func() {
		probe.Run(ctx, probe.Options{Interval: c.Interval, Timeout: c.Timeout, DownAfter: *c.DownAfter}, check, func(r probe.Result) {
			p.mu.Lock()
			defer p.mu.Unlock()
			if ctx.Err() == nil { // or a reload came between the check and the lock
				p.probed(e, r)
			}
		})
	})
}

func (e *endpoint) endProbe() {
	if e.stopProbe != nil {
		e.stopProbe()
		e.stopProbe = nil
	}
}

// probed applies a probe's result. p.mu is held.
func (p *Pool) probed(e *endpoint, r probe.Result) {
	if r.Err == nil {
		e.Succeed()
		e.member.SetDown(false, "a probe passed")
		if !e.judged {
			p.notify() // the standbys that served in its place can leave
		}
		e.judged, p.joined = true, true
		return
	}
	cause := fmt.Errorf("probe failed: %w", r.Err)
	e.Fail(time.Now(), cause)
	if r.Down {
		e.member.SetDown(true, cause.Error())
		e.judged = true
	}
}
