package proxy

import (
	"slices"
	"time"

	"github.com/gw/gw/internal/action"
	"github.com/gw/gw/internal/action/await"
	"github.com/gw/gw/internal/action/enqueue"
	"github.com/gw/gw/internal/upstream"
)

// Runtime is what outlives a gateway's configs.
type Runtime struct {
	action.Runtime
	removals upstream.Removals
}

func (r *Runtime) waiters() *await.Waiters { return action.Kept[await.Waiters](&r.Runtime) }

// EndWaits gives each waiting client its endpoint's 202, and holds no more clients.
func (r *Runtime) EndWaits() { r.waiters().End() }

// AdoptLeftovers has the signals sent that the new process of a failed upgrade accepted.
func (r *Runtime) AdoptLeftovers() { enqueue.AdoptLeftovers(&r.Runtime) }

// commandPoll is how often a drain looks whether the last command has ended.
const commandPoll = 5 * time.Millisecond

// OutlastCommands reports whether a listener that is to stop must stay open
// until AwaitCommands returns, because commands in flight may wait for what it
// takes. If so, it takes no new commands from now on, so that the wait ends.
// After an upgrade there is no need, since the new process has the socket.
func (l *Listener) OutlastCommands() bool {
	if !l.runtime.Draining.Load() || l.runtime.Replaced.Load() || !l.runtime.hasCommands() {
		return false
	}
	b := l.binding.Load()
	needed := slices.ContainsFunc(b.routes, func(r *route) bool {
		return r.traits.Awaited && !r.Config.Internal && r.isOn(b.name) && !b.settings.TCP
	})
	l.outlasting.Store(needed)
	return needed
}

// hasCommands reads in the order in which a command that begins to wait changes the two.
func (r *Runtime) hasCommands() bool { return r.Inflight.Load() > 0 || r.waiters().Count() > 0 }

// AwaitCommands returns when no command is in flight or waits for a reply, or the drain's time is up.
func (r *Runtime) AwaitCommands() {
	for r.hasCommands() && r.ShutdownDeadline.Err() == nil {
		time.Sleep(commandPoll)
	}
}
