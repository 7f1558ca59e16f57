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
	g.swap.Lock()
	g.draining.Store(true)
	g.swap.Unlock()

	gen := g.current.Load()
	outboxes, before := g.outboxes(gen), map[string]drops{}
	for route, box := range outboxes {
		before[route] = box.Status().Dropped
	}
	defer context.AfterFunc(ctx, g.giveUp)()
	g.log.Info().Msg("draining")
	for _, f := range gen.fronts {
		f.server.LastCall()
	}
	if !replaced {
		select {
		case <-time.After(gen.cfg.Shutdown.Delay):
		case <-g.patience.Done():
		}
	}
	defer time.AfterFunc(gen.cfg.Shutdown.Timeout, g.giveUp).Stop()
	g.retire(gen, parts{})
	g.janitor.Wait()

	var dropped uint64
	for route, box := range outboxes {
		lost := dropsSince(box, before[route])
		if gen.outboxes[route] != nil { // flush logs those of a removed route
			g.logDrops(route, lost)
		}
		for _, n := range lost {
			dropped += n
		}
	}
	if cut := g.cutOff.Load(); cut > 0 || dropped > 0 {
		return fmt.Errorf("the drain cut off %d connections and dropped %d signals", cut, dropped)
	}
	g.log.Info().Msg("stopped")
	return nil
}
