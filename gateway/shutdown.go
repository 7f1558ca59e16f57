package gateway

import (
	"context"
	"fmt"
	"time"
)

// Shutdown fails /readyz, serves on for shutdown.delay, and then gives commands
// and signals shutdown.timeout to finish; the end of ctx cuts both short. The
// error says what was cut off or dropped; stored signals that are left stay in the
// spool, which is no error. Later calls return the same result.
func (g *Gateway) Shutdown(ctx context.Context) error {
	g.stop.Do(func() { g.stopErr = g.drain(ctx, false) })
	return g.stopErr
}

// Leave is Shutdown for a gateway whose sockets another process has taken
// over: it stops accepting at once, on the admin port too.
func (g *Gateway) Leave(ctx context.Context) error {
	g.stop.Do(func() { g.stopErr = g.drain(ctx, true) })
	return g.stopErr
}

// Stay is for a gateway whose replacement has ended without taking over. It
// sends the signals that the other process stored.
func (g *Gateway) Stay() { g.runtime.AdoptLeftovers() }

func (g *Gateway) drain(ctx context.Context, replaced bool) error {
	defer g.sink.Close()
	defer g.admin.Close()
	defer g.giveUp()
	if replaced {
		g.admin.Close() // before /readyz would fail on a port that a healthy process shares
	}
	g.swap.Lock()
	g.runtime.Replaced.Store(replaced)
	g.runtime.Draining.Store(true)
	g.swap.Unlock()

	current := g.current.Load()
	defer context.AfterFunc(ctx, g.giveUp)()
	g.log.Info().Msg("draining")
	for _, l := range current.listeners {
		l.server.LastCall()
		if http3 := l.http3.Load(); http3 != nil {
			http3.LastCall()
		}
	}
	if !replaced {
		select {
		case <-time.After(current.cfg.Shutdown.Delay):
		case <-g.runtime.ShutdownDeadline.Done():
		}
	}
	defer time.AfterFunc(current.cfg.Shutdown.Timeout, g.giveUp).Stop()
	// After an upgrade, replies go to the other process. Otherwise a 202 is still better than a cut.
	if replaced {
		g.runtime.EndWaits()
	}
	timeout := current.cfg.Shutdown.Timeout
	defer time.AfterFunc(timeout-min(time.Second, timeout/2), g.runtime.EndWaits).Stop()
	defer context.AfterFunc(g.runtime.ShutdownDeadline, g.runtime.EndWaits)()
	g.parts.Retire()

	cut, dropped := g.cutOff.Load(), g.runtime.DroppedInDrain.Load()
	if cut > 0 || dropped > 0 {
		return fmt.Errorf("the drain cut off %d connections and dropped %d signals", cut, dropped)
	}
	g.log.Info().Msg("stopped")
	return nil
}
