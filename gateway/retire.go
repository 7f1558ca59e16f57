package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// usersPoll is how often a release looks whether the last user has ended.
// Polling keeps the request's side to one atomic add.
const usersPoll = 10 * time.Millisecond

// retiree is what a reload or a drain has left without a config.
type retiree struct {
	parts
	users   *atomic.Int64
	since   time.Time
	drained sync.WaitGroup // its fronts
}

// losses are what a drain cut off or dropped.
type losses struct{ connections, signals atomic.Int64 }

// retire closes the listeners at once and has the janitor release the rest.
func (g *Gateway) retire(users *atomic.Int64, gone parts) {
	r := &retiree{parts: gone, users: users, since: time.Now()}
	timeout := g.current.Load().cfg.Shutdown.Timeout
	for _, f := range gone.fronts {
		f.server.Stop()
		r.drained.Go(func() {
			ctx, cancel := context.WithTimeout(g.patience, timeout)
			defer cancel()
			if cut := f.server.Drain(ctx); cut > 0 {
				g.log.Error().Stringer("address", f.server.Addr()).Int("connections", cut).Msg("requests cut off by shutdown.timeout")
				g.lose(&g.lost.connections, cut)
			}
		})
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.retiring = append(g.retiring, r); len(g.retiring) == 1 {
		g.janitor.Go(func() { g.releaseFrom(r) })
	}
}

func (g *Gateway) lose(count *atomic.Int64, n int) {
	if g.draining.Load() {
		count.Add(int64(n))
	}
}

// releaseFrom goes in order, because an older generation's users and signals
// may need a pool that only a later reload removed.
func (g *Gateway) releaseFrom(r *retiree) {
	for r != nil {
		g.release(r)
		g.mu.Lock()
		g.retiring[0], r = nil, nil
		if g.retiring = g.retiring[1:]; len(g.retiring) > 0 {
			r = g.retiring[0]
		}
		g.mu.Unlock()
	}
}

func (g *Gateway) release(r *retiree) {
	r.drained.Wait()
	for r.users.Load() > 0 && g.patience.Err() == nil {
		time.Sleep(usersPoll)
	}
	var flushing sync.WaitGroup
	for name, box := range r.outboxes {
		flushing.Go(func() {
			before := box.Status().Dropped
			if box.Close(g.patience) == 0 {
				return
			}
			for reason, n := range box.Status().Dropped {
				if n -= before[reason]; n > 0 {
					g.log.Error().Str("route", name).Str("reason", reason).Uint64("signals", n).Msg("signals dropped while the route closed")
					g.lose(&g.lost.signals, int(n))
				}
			}
		})
	}
	flushing.Wait()
	for _, hosts := range r.hosts {
		hosts.close()
	}
	for _, pool := range r.pools {
		pool.Close()
	}
	for path, file := range r.letters {
		if err := file.Close(); err != nil {
			g.log.Error().Err(err).Str("file", path).Msg("dead letters may not have reached the disk")
		}
	}
}
