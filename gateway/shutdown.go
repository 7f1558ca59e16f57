package gateway

import (
	"context"
	"fmt"
	"time"
)

// Shutdown fails /readyz, serves on for shutdown.delay, and then gives commands
// and signals shutdown.timeout to finish; the end of ctx cuts both short. The
// error says what was cut off or dropped. Later calls return the same result.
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

func (g *Gateway) drain(ctx context.Context, replaced bool) error {
	defer g.sink.Close()
	defer g.admin.Close()
	defer g.giveUp()
	if replaced {
		g.admin.Close() // before /readyz would fail on a port that a healthy process shares
	}
	g.change.Lock()
	g.draining.Store(true)
	g.change.Unlock()

	gen := g.current.Load()
	g.log.Info().Msg("draining")
	for _, f := range gen.fronts {
		f.server.LastCall()
	}
	if !replaced {
		select {
		case <-time.After(gen.cfg.Shutdown.Delay):
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(ctx, gen.cfg.Shutdown.Timeout)
	defer cancel()
	defer context.AfterFunc(ctx, g.giveUp)()
	g.retire(gen.users, gen.parts)
	g.janitor.Wait()

	if cut, dropped := g.lost.connections.Load(), g.lost.signals.Load(); cut+dropped > 0 {
		return fmt.Errorf("the drain cut off %d connections and dropped %d signals", cut, dropped)
	}
	g.log.Info().Msg("stopped")
	return nil
}
